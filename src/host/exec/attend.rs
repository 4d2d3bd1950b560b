//! Runs a command on the user's terminal, with no deadline, and passes signals on to it.

use std::fs::File;

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{getpgrp, tcgetpgrp};
use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::process::{pid_of, spawn, status_of};
use crate::host::debug_log::OrLog;

const PASSED_ON: [Signal; 5] =
    [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGUSR1, Signal::SIGUSR2];

/// Runs the command to its end, and returns its exit status.
pub async fn attend(mut command: Command) -> Result<u8> {
    let (sender, mut signals) = mpsc::unbounded_channel();
    let mut listeners = JoinSet::new();
    for passed in PASSED_ON {
        let mut listener = signal(SignalKind::from_raw(passed as i32))?;
        let sender = sender.clone();
        listeners.spawn(async move {
            while listener.recv().await.is_some() && sender.send(passed).is_ok() {}
        });
    }
    let (mut child, mut trace) = spawn(&mut command)
        .with_context(|| format!("cannot run {}", command.as_std().get_program().display()))?;
    trace.announce();
    let pid = pid_of(&child);
    let status = loop {
        let signal = tokio::select! {
            status = child.wait() => break status?,
            Some(signal) = signals.recv() => signal,
        };
        // A terminal sends Ctrl-C to the child itself.
        if signal == Signal::SIGINT && is_in_foreground() {
            continue;
        }
        if let Some(pid) = pid {
            kill(pid, signal).or_log("pass a signal on");
        }
    };
    trace.exited(status, "");
    Ok(status_of(status))
}

/// Whether this process has a terminal of its own, whatever its streams are.
pub fn has_terminal() -> bool {
    File::open("/dev/tty").is_ok()
}

pub fn is_in_foreground() -> bool {
    File::open("/dev/tty").is_ok_and(|terminal| tcgetpgrp(terminal) == Ok(getpgrp()))
}
