//! Children that run beside the work for as long as it lasts: Dask's scheduler, and its workers.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sys::signal::Signal;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};
use tokio::time::timeout;

use super::locate;
use super::process::{ProcessGroup, spawn, status_of};
use super::trace::CommandTrace;
use crate::host::debug_log::OrLog;

/// How long a child has to end by itself, once it has been asked to.
const GRACE: Duration = Duration::from_secs(12);
const LONGEST_LINE: u64 = 64 << 10;
/// The status that a shell reports after SIGKILL.
const KILLED: u8 = 137;

/// A child that runs in the background. It has a process group of its own, out of the reach of
/// Ctrl-C, which is killed when this is dropped.
pub struct Helper {
    child: Child,
    group: ProcessGroup,
    trace: CommandTrace,
    output: BufReader<pipe::Receiver>,
    /// The part of a line that has come so far.
    line: Vec<u8>,
}

/// Where a helper's standard error goes.
#[derive(PartialEq)]
enum HelperErrors {
    WithItsOutput,
    WithOurs,
}

impl Helper {
    /// Starts a helper whose two outputs are read as one.
    pub fn start(
        program: &Path,
        args: &[String],
        folder: &Path,
        variables: &BTreeMap<OsString, OsString>,
    ) -> Result<Self> {
        let mut command = Command::new(locate(program).unwrap_or_else(|| program.to_owned()));
        command.args(args).current_dir(folder).env_clear().envs(variables).stdin(Stdio::null());
        Self::spawn(command, HelperErrors::WithItsOutput)
    }

    /// Starts a helper and gives it `request`. It is to end when its input does.
    pub async fn with_request(program: &Path, args: &[String], request: &str) -> Result<Self> {
        let mut command = Command::new(program);
        command.args(args).stdin(Stdio::piped());
        let mut helper = Self::spawn(command, HelperErrors::WithOurs)?;
        if let Some(input) = &mut helper.child.stdin {
            // One that has died at once is found out by its silence.
            input.write_all(request.as_bytes()).await.or_log("give a helper its request");
        }
        Ok(helper)
    }

    fn spawn(mut command: Command, errors: HelperErrors) -> Result<Self> {
        let (reader, writer) = std::io::pipe()?;
        if errors == HelperErrors::WithItsOutput {
            command.stderr(writer.try_clone()?);
        }
        let (child, trace) = spawn(command.stdout(writer).process_group(0))
            .with_context(|| format!("cannot run {}", command.as_std().get_program().display()))?;
        trace.announce();
        let output = BufReader::new(pipe::Receiver::from_owned_fd(reader.into())?);
        Ok(Self { group: ProcessGroup::led_by(&child), child, trace, output, line: Vec::new() })
    }

    /// Reads a line, or `None` at the end of its output. Dropping the future loses nothing.
    pub async fn line(&mut self) -> Option<String> {
        read_line(&mut self.output, &mut self.line).await
    }

    /// Passes its lines on until it ends, or `stop` does, and returns its exit status.
    pub async fn follow(
        mut self,
        mut pass_on: impl FnMut(String),
        stop: impl Future<Output = ()>,
    ) -> u8 {
        let Self { child, group, trace, output, line } = &mut self;
        let reading = async {
            while let Some(line) = read_line(output, line).await {
                pass_on(line);
            }
        };
        let waiting = async {
            let status = wait(child, trace).await;
            // What it leaves behind would hold its output open.
            group.signal(Signal::SIGKILL);
            status
        };
        let overdue = async {
            stop.await;
            group.signal(Signal::SIGTERM);
            tokio::time::sleep(GRACE).await;
        };
        tokio::select! {
            (status, ()) = async { tokio::join!(waiting, reading) } => return status,
            () = overdue => {}
        }
        trace.killed("it did not end when it was asked to");
        KILLED
    }

    /// Closes its input, and gives it time to clear up.
    pub async fn finish(mut self) {
        drop(self.child.stdin.take());
        if timeout(5 * GRACE, wait(&mut self.child, &mut self.trace)).await.is_err() {
            self.trace.killed("it did not end when its input did");
        }
    }
}

impl Drop for Helper {
    /// Logs the status of a helper that has ended with nobody waiting for it.
    fn drop(&mut self) {
        if self.trace.is_open()
            && let Ok(Some(status)) = self.child.try_wait()
        {
            self.trace.exited(status, "");
        }
    }
}

async fn wait(child: &mut Child, trace: &mut CommandTrace) -> u8 {
    let Some(status) = child.wait().await.ok_or_log("wait for a helper") else { return 1 };
    trace.exited(status, "");
    status_of(status)
}

async fn read_line(output: &mut BufReader<pipe::Receiver>, line: &mut Vec<u8>) -> Option<String> {
    output.take(LONGEST_LINE).read_until(b'\n', line).await.ok_or_log("read a helper's output")?;
    let line = std::mem::take(line);
    if line.is_empty() {
        return None;
    }
    Some(String::from_utf8_lossy(line.trim_ascii_end()).into_owned())
}
