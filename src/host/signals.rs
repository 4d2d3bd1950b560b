//! The signals that ask the program to end.

use std::io;

use tokio::signal::unix::{Signal, SignalKind, signal};

use super::system::ignores_hangup;
use crate::model::exit_status::ExitStatus;

/// Listeners for SIGINT, SIGTERM and SIGHUP.
pub struct ExitSignals {
    interrupt: Signal,
    terminate: Signal,
    hangup: Option<Signal>,
}

impl ExitSignals {
    /// Listens as plain output should. A SIGHUP that was ignored stays so, so that `nohup` keeps working.
    pub fn listen() -> io::Result<Self> {
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hangup: if ignores_hangup() { None } else { Some(signal(SignalKind::hangup())?) },
        })
    }

    /// Listens for SIGHUP even if it was ignored.
    pub fn listen_with_hangup() -> io::Result<Self> {
        Ok(Self { hangup: Some(signal(SignalKind::hangup())?), ..Self::listen()? })
    }

    /// Drops any Ctrl-C that was meant for a program that had the terminal.
    pub fn forget_interrupts(&mut self) -> io::Result<()> {
        self.interrupt = signal(SignalKind::interrupt())?;
        Ok(())
    }

    /// Waits for a signal, and gives the status to exit with.
    pub async fn next(&mut self) -> ExitStatus {
        tokio::select! {
            _ = self.interrupt.recv() => ExitStatus::Interrupted,
            _ = self.terminate.recv() => ExitStatus::Terminated,
            Some(()) = async { self.hangup.as_mut()?.recv().await } => ExitStatus::HungUp,
        }
    }
}
