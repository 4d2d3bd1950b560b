//! Runs the user's own shell line, such as the command for notifications.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Result, bail};
use tokio::io::AsyncWriteExt;
use tokio::process::{ChildStderr, ChildStdin, Command};
use tokio::time::timeout;

use super::collect::read_stderr;
use super::process::{ProcessGroup, spawn, status_of};
use crate::host::debug_log::OrLog;
use crate::model::units::brief;

const DEADLINE: Duration = Duration::from_secs(30);

/// Runs a shell line with `input`. The error says how it failed.
pub async fn run_hook(line: &str, input: String) -> Result<()> {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", line]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
    let (mut child, mut trace) = spawn(command.process_group(0))?;
    let group = ProcessGroup::led_by(&child);
    let writing = feed(child.stdin.take(), &input);
    let reading = errors_in(child.stderr.take());
    let ending = async { tokio::join!(writing, reading, child.wait()) };
    let Ok(((), stderr, status)) = timeout(DEADLINE, ending).await else {
        let problem = format!("it did not end within {}", brief(DEADLINE));
        trace.killed(&problem);
        bail!(problem);
    };
    let status = status?;
    group.spare();
    trace.exited(status, &stderr);
    if !status.success() {
        bail!("status {}: {}", status_of(status), stderr.lines().last().unwrap_or("no message"));
    }
    Ok(())
}

/// Writes the input and closes the pipe. A command that does not read it has not failed.
async fn feed(pipe: Option<ChildStdin>, input: &str) {
    if let Some(mut pipe) = pipe {
        pipe.write_all(input.as_bytes()).await.or_log("give a hook its input");
    }
}

async fn errors_in(pipe: Option<ChildStderr>) -> String {
    let Some(pipe) = pipe else { return String::new() };
    read_stderr(pipe, None).await.ok_or_log("read the errors of a hook").unwrap_or_default()
}
