//! What every kind of child needs: being started, signalled and killed, and its status.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use nix::errno::Errno;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::process::{Child, Command};

use super::trace::CommandTrace;
use crate::host::debug_log::OrLog;

/// Starts a command, and its entry in the debug log.
pub fn spawn(command: &mut Command) -> io::Result<(Child, CommandTrace)> {
    let mut trace = CommandTrace::begin(command);
    match command.spawn() {
        Ok(child) => Ok((child, trace)),
        Err(error) => {
            trace.not_started(&error);
            Err(error)
        }
    }
}

/// The status as a shell reports it.
pub fn status_of(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
}

pub fn pid_of(child: &Child) -> Option<Pid> {
    child.id().and_then(|id| id.try_into().ok()).map(Pid::from_raw)
}

/// A child's process group, which is killed when this is dropped, unless it was spared.
pub struct ProcessGroup(Option<Pid>);

impl ProcessGroup {
    pub fn led_by(child: &Child) -> Self {
        Self(pid_of(child))
    }

    /// Lets whatever is left of the group live on.
    pub fn spare(mut self) {
        self.0 = None;
    }

    pub fn signal(&self, signal: Signal) {
        let Some(leader) = self.0 else { return };
        match killpg(leader, signal) {
            // All of it has ended already.
            Err(Errno::ESRCH) => {}
            sent => sent.or_log("signal a command and its children"),
        }
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.signal(Signal::SIGKILL);
    }
}
