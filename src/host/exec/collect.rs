//! Gathers what a command prints, within limits of time and size, and leaves no child behind.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, Command};
use tokio::time::timeout;

use super::process::{ProcessGroup, spawn};
use super::trace::CommandTrace;
use crate::model::units::{Bytes, brief};
use crate::scheduler::{CommandExit, LARGEST_REPLY, Output};

/// Of standard error, this much of the end is kept, where the cause stands.
const KEPT_ERRORS: usize = 64 << 10;
const TIME_TO_DIE: Duration = Duration::from_secs(1);

/// Children that were killed and have not ended, as on a file system that has stalled. Their
/// programs are not started again meanwhile, or they would pile up.
static STUCK: Mutex<Vec<(PathBuf, Child)>> = Mutex::new(Vec::new());

/// Runs a command to its end or its deadline, or until its standard error holds the words of
/// `stop_at`. `program` is its name in messages.
pub async fn collect(
    mut command: Command,
    program: &Path,
    deadline: Duration,
    stop_at: Option<&str>,
) -> Output {
    if let Some(pid) = stuck(program) {
        let problem = format!("an earlier call (process {pid}) is stuck, and cannot be killed");
        CommandTrace::begin(&command).not_started(&problem);
        return without_output(CommandExit::Killed, problem);
    }
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // A group of its own takes in a wrapper script's children, and keeps Ctrl-C away from them.
    let (mut child, mut trace) = match spawn(command.process_group(0)) {
        Ok(started) => started,
        Err(error) => {
            // A login node that is short of processes or memory recovers; a missing file does not.
            let lasting = matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied);
            let ending = if lasting { CommandExit::NotStarted } else { CommandExit::Killed };
            return without_output(ending, format!("cannot run {}: {error}", program.display()));
        }
    };
    let group = ProcessGroup::led_by(&child);
    let problem = match timeout(deadline, read(&mut child, stop_at)).await {
        Ok(Ok((status, stdout, stderr))) => {
            group.spare();
            trace.exited(status, &stderr);
            return match status.code() {
                Some(code) => Output { ending: CommandExit::Exited(code), stdout, stderr },
                None => without_output(CommandExit::Killed, format!("ended by {status}")),
            };
        }
        Ok(Err(error)) => error.to_string(),
        Err(_) => format!("no reply within {}", brief(deadline)),
    };
    drop(group);
    trace.killed(&problem);
    if timeout(TIME_TO_DIE, child.wait()).await.is_err() {
        STUCK.lock().unwrap_or_else(PoisonError::into_inner).push((program.to_owned(), child));
    }
    without_output(CommandExit::Killed, problem)
}

/// The process id of a stuck child that runs this program, if there is one.
fn stuck(program: &Path) -> Option<u32> {
    let mut stuck = STUCK.lock().unwrap_or_else(PoisonError::into_inner);
    stuck.retain_mut(|(_, child)| matches!(child.try_wait(), Ok(None)));
    stuck.iter().find(|(own, _)| own == program)?.1.id()
}

async fn read(
    child: &mut Child,
    stop_at: Option<&str>,
) -> io::Result<(ExitStatus, Vec<u8>, String)> {
    let pipes = child.stdout.take().zip(child.stderr.take());
    let (stdout, stderr) = pipes.ok_or_else(|| io::Error::other("cannot read its output"))?;
    let (stdout, stderr) = tokio::try_join!(read_stdout(stdout), read_stderr(stderr, stop_at))?;
    Ok((child.wait().await?, stdout, stderr))
}

async fn read_stdout(pipe: impl AsyncRead + Unpin) -> io::Result<Vec<u8>> {
    let mut pipe = pipe.take(LARGEST_REPLY);
    let mut bytes = Vec::new();
    pipe.read_to_end(&mut bytes).await?;
    if pipe.limit() == 0 {
        return Err(io::Error::other(format!(
            "its reply is too large: {} or more",
            Bytes(LARGEST_REPLY)
        )));
    }
    Ok(bytes)
}

/// Reads all of standard error, and keeps its end. At the words of `stop_at`, that end is the error.
pub async fn read_stderr(
    mut pipe: impl AsyncRead + Unpin,
    stop_at: Option<&str>,
) -> io::Result<String> {
    let mut bytes = Vec::new();
    while pipe.read_buf(&mut bytes).await? > 0 {
        bytes.drain(..bytes.len().saturating_sub(KEPT_ERRORS));
        let text = String::from_utf8_lossy(&bytes);
        if stop_at.is_some_and(|words| text.contains(words)) {
            return Err(io::Error::other(text.into_owned()));
        }
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn without_output(ending: CommandExit, stderr: String) -> Output {
    Output { ending, stdout: Vec::new(), stderr }
}
