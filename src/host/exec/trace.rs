//! Puts each command in the debug log. Its variables and its standard output are never written there.

use std::fmt::Display;
use std::os::unix::ffi::OsStrExt;
use std::process::ExitStatus;
use std::time::Instant;

use log::{Level, log_enabled};
use tokio::process::Command;

use crate::launch::bash::quote;

/// The entry of a command that has not ended yet. It holds nothing while the log is off.
pub struct CommandTrace(Option<OpenTrace>);

struct OpenTrace {
    line: String,
    began: Instant,
}

impl CommandTrace {
    pub fn begin(command: &Command) -> Self {
        if !log_enabled!(Level::Info) {
            return Self(None);
        }
        Self(Some(OpenTrace { line: as_typed(command), began: Instant::now() }))
    }

    pub fn is_open(&self) -> bool {
        self.0.is_some()
    }

    /// Logs the start of a command that has no deadline, since its end may be hours away.
    pub fn announce(&self) {
        if let Some(OpenTrace { line, .. }) = &self.0 {
            log::info!("started {line}");
        }
    }

    /// Logs how the command ended, with the last line of `stderr` if it failed.
    pub fn exited(&mut self, status: ExitStatus, stderr: &str) {
        if !self.is_open() {
            return;
        }
        let ending = match status.code() {
            Some(code) => format!("status {code}"),
            None => format!("ended by {status}"),
        };
        match stderr.trim_end().lines().next_back() {
            Some(last) if !status.success() => self.end(format_args!("{ending}: {last}")),
            _ => self.end(ending),
        }
    }

    pub fn not_started(&mut self, reason: impl Display) {
        self.end(format_args!("not started: {reason}"));
    }

    pub fn killed(&mut self, reason: impl Display) {
        self.end(format_args!("killed: {reason}"));
    }

    /// Only the first ending is logged.
    fn end(&mut self, ending: impl Display) {
        if let Some(OpenTrace { line, began }) = self.0.take() {
            log::info!("ran {line} ({:.3}s): {ending}", began.elapsed().as_secs_f64());
        }
    }
}

impl Drop for CommandTrace {
    fn drop(&mut self) {
        self.end("dropped before it ended");
    }
}

fn as_typed(command: &Command) -> String {
    let command = command.as_std();
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    let line = words.map(|word| quote(word.as_bytes())).collect::<Vec<_>>().join(" ");
    match command.get_current_dir() {
        Some(folder) => format!("cd {} && {line}", quote(folder.as_os_str().as_bytes())),
        None => line,
    }
}
