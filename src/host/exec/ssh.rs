//! The user's own `ssh`. It runs in a process group of its own, as a shell's background job does. So
//! Ctrl-C does not reach it, and it stops when it wants to prompt, until it is given the terminal.

use std::fs::{File, Permissions};
use std::io::{self, PipeReader, PipeWriter};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use nix::sys::signal::{SigSet, Signal, kill, killpg};
use nix::sys::termios::{SetArg, Termios, tcgetattr, tcsetattr};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{Pid, getpgrp, tcsetpgrp};
use tempfile::TempDir;
use tokio::process::{Child, Command};

use super::attend::attend;
use super::collect::collect;
use super::process::{pid_of, spawn};
use crate::host::debug_log::OrLog;
use crate::scheduler::{CommandExit, Output};

const SSH: &str = "ssh";
/// ssh's own status for a failure.
pub const SSH_FAILED: i32 = 255;
const CONTROL_DEADLINE: Duration = Duration::from_secs(20);
/// Turns off what the user's configuration may hold for their own logins, and would get in the way.
const COMMON: [&str; 4] = ["-o", "RemoteCommand=none", "-o", "ClearAllForwardings=yes"];

/// How ssh may get in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SshEntry {
    AnyWay,
    WithoutPrompts,
    /// Only through a connection that the user has open already.
    ThroughTheirMaster,
}

/// The socket through which shells and forwards share a connection.
pub enum Master {
    /// The user's configuration names it, so it may be there before this and stay after.
    Theirs(PathBuf),
    /// A socket's path must be short, so it is in the system's own folder for temporary files.
    Own(TempDir),
}

impl Master {
    /// Takes the user's, if their configuration would use or make one.
    pub async fn choose(host: &str) -> io::Result<Self> {
        let settings = run(&["-G", "--", host]).await.stdout;
        let settings = String::from_utf8_lossy(&settings);
        let value = |key: &str| settings.lines().find_map(|line| line.strip_prefix(key));
        if let Some(path) = value("controlpath ")
            && (value("controlmaster ") != Some("false") || Path::new(path).exists())
        {
            return Ok(Self::Theirs(path.into()));
        }
        let private = Permissions::from_mode(0o700);
        Ok(Self::Own(
            tempfile::Builder::new().prefix("slurmtop-").permissions(private).tempdir_in("/tmp")?,
        ))
    }

    fn socket(&self) -> String {
        match self {
            Self::Theirs(path) => path.display().to_string(),
            Self::Own(folder) => folder.path().join("ssh").display().to_string(),
        }
    }

    /// Adds or takes away a forward, such as `127.0.0.1:8888:node:20000`. It never logs in.
    pub async fn control(&self, request: &str, forward: &str) -> Result<()> {
        // The configuration's own forwards would be added or taken away with it.
        let words =
            ["-F", "/dev/null", "-S", &self.socket(), "-O", request, "-L", forward, "master"];
        let output = run(&words).await;
        if output.ending != CommandExit::Exited(0) {
            bail!("{}", output.stderr.lines().next().unwrap_or("ssh gave no reason"));
        }
        Ok(())
    }

    /// Runs a line on the host with the user's terminal, and returns its exit status. It is the master that
    /// reads the terminal, so both are put in the foreground, in the `group` of the link's own ssh.
    pub async fn attach(&self, host: &str, line: &str, group: SshGroup) -> Result<u8> {
        let mut command = Command::new(SSH);
        command.args(COMMON).args([
            "-t",
            "-o",
            "LogLevel=error",
            "-S",
            &self.socket(),
            "--",
            host,
            line,
        ]);
        command.process_group(group.0.as_raw());
        let _lent = group.lend_terminal()?;
        attend(command).await
    }
}

async fn run(words: &[&str]) -> Output {
    let mut command = Command::new(SSH);
    command.args(words);
    collect(command, Path::new(SSH), CONTROL_DEADLINE, None).await
}

/// What has become of an ssh since it was last looked at.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SshState {
    Running,
    WantsTerminal,
    Exited(i32),
    Interrupted,
}

/// A running ssh. Dropping it ends it.
pub struct Ssh {
    /// Only `state` waits for it, since tokio does not tell when a child stops.
    _child: Child,
    pid: Pid,
    ended: Option<SshState>,
    /// The user's master may outlive this, and with it the ssh to a jump host.
    pub spares_group: bool,
}

/// The three streams of an ssh.
pub struct SshPipes {
    pub input: PipeWriter,
    pub output: PipeReader,
    pub errors: PipeReader,
}

impl Ssh {
    pub fn start(
        host: &str,
        line: &str,
        master: &Master,
        entry: SshEntry,
    ) -> io::Result<(Self, SshPipes)> {
        let mut command = Command::new(SSH);
        command.args(COMMON).args(["-T", "-x"]);
        if let Master::Own(_) = master {
            command.args([
                "-o",
                "ControlMaster=yes",
                "-o",
                "ControlPersist=no",
                "-S",
                &master.socket(),
            ]);
        }
        if entry != SshEntry::AnyWay {
            command.args(["-o", "BatchMode=yes"]).env("SSH_ASKPASS_REQUIRE", "never");
        }
        if entry == SshEntry::ThroughTheirMaster {
            // Where the master has gone, ssh would otherwise log in anew.
            command.args(["-o", "ProxyCommand=false", "-S", &master.socket()]);
        }
        let (its_input, input) = io::pipe()?;
        let (output, its_output) = io::pipe()?;
        let (errors, its_errors) = io::pipe()?;
        command.args(["--", host, line]).stdin(its_input).stdout(its_output).stderr(its_errors);
        let (child, trace) = spawn(command.process_group(0))?;
        trace.announce();
        let pid = pid_of(&child).ok_or(io::ErrorKind::NotFound)?;
        let ssh = Self { _child: child, pid, ended: None, spares_group: false };
        Ok((ssh, SshPipes { input, output, errors }))
    }

    pub fn state(&mut self) -> SshState {
        if let Some(ended) = self.ended {
            return ended;
        }
        let ended = match waitpid(self.pid, Some(WaitPidFlag::WNOHANG | WaitPidFlag::WUNTRACED)) {
            Ok(WaitStatus::Stopped(..)) => return SshState::WantsTerminal,
            Ok(WaitStatus::Exited(_, status)) => SshState::Exited(status),
            Ok(WaitStatus::Signaled(_, Signal::SIGINT, _)) => SshState::Interrupted,
            Ok(WaitStatus::Signaled(_, signal, _)) => SshState::Exited(128 + signal as i32),
            _ => return SshState::Running,
        };
        self.ended = Some(ended);
        ended
    }

    pub fn group(&self) -> SshGroup {
        SshGroup(self.pid)
    }

    pub fn resume(&self) {
        killpg(self.pid, Signal::SIGCONT).or_log("let ssh go on");
    }
}

impl Drop for Ssh {
    fn drop(&mut self) {
        if self.ended.is_some() {
            return;
        }
        let send = |signal| {
            if self.spares_group { kill(self.pid, signal) } else { killpg(self.pid, signal) }
        };
        // One that is stopped takes the first only after the second.
        send(Signal::SIGTERM).and_then(|()| send(Signal::SIGCONT)).or_log("end ssh");
    }
}

/// The process group of an ssh.
#[derive(Debug, Clone, Copy)]
pub struct SshGroup(Pid);

impl SshGroup {
    /// Gives it the terminal, until the result is dropped.
    pub fn lend_terminal(self) -> io::Result<LentTerminal> {
        let terminal = File::open("/dev/tty")?;
        let modes = tcgetattr(&terminal)?;
        tcsetpgrp(&terminal, self.0)?;
        Ok(LentTerminal { terminal, modes })
    }
}

/// The terminal, while an ssh has it.
pub struct LentTerminal {
    terminal: File,
    /// An ssh that waited its turn restores what it saw at another's prompt, which is no echo.
    modes: Termios,
}

impl Drop for LentTerminal {
    fn drop(&mut self) {
        // This process is in the background now, and would be stopped for either call.
        let stop = SigSet::from(Signal::SIGTTOU);
        stop.thread_block().or_log("hold back a signal");
        tcsetpgrp(&self.terminal, getpgrp()).or_log("take the terminal back from ssh");
        tcsetattr(&self.terminal, SetArg::TCSANOW, &self.modes).or_log("restore the terminal");
        stop.thread_unblock().or_log("let a signal through");
    }
}
