//! Children that run beside the work for as long as it lasts: Dask's scheduler, and its workers.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, killpg};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};

use super::{ProcessGroup, locate, pid_of, status_of};

/// How long a child has to end by itself, once it has been asked to.
const GRACE: Duration = Duration::from_secs(12);
const LONGEST_LINE: u64 = 64 << 10;

/// It has a process group of its own, out of the reach of Ctrl-C, which is killed when this is dropped.
pub struct Helper {
    child: Child,
    group: ProcessGroup,
    output: BufReader<pipe::Receiver>,
    /// The part of a line that has come so far.
    line: Vec<u8>,
}

impl Helper {
    /// Both its outputs are read as one.
    pub fn start(
        program: &Path,
        args: &[String],
        folder: &Path,
        variables: &BTreeMap<OsString, OsString>,
    ) -> Result<Self> {
        let mut command = Command::new(locate(program).unwrap_or_else(|| program.to_owned()));
        command.args(args).current_dir(folder).env_clear().envs(variables).stdin(Stdio::null());
        Self::spawn(command, |command, output| _ = command.stderr(output))
    }

    /// It is given `request`, and is to end when its input does. Its errors go where ours do.
    pub async fn with_request(program: &Path, args: &[String], request: &str) -> Result<Self> {
        let mut command = Command::new(program);
        command.args(args).stdin(Stdio::piped());
        let mut helper = Self::spawn(command, |_, _| {})?;
        if let Some(input) = &mut helper.child.stdin {
            // One that has died at once is found out by its silence.
            let _ = input.write_all(request.as_bytes()).await;
        }
        Ok(helper)
    }

    fn spawn(mut command: Command, errors: impl FnOnce(&mut Command, Stdio)) -> Result<Self> {
        let (reader, writer) = std::io::pipe()?;
        errors(&mut command, writer.try_clone()?.into());
        let child = command.stdout(writer).process_group(0).spawn();
        let child = child
            .with_context(|| format!("cannot run {}", command.as_std().get_program().display()))?;
        let output = BufReader::new(pipe::Receiver::from_owned_fd(reader.into())?);
        Ok(Self { group: ProcessGroup(pid_of(&child)), child, output, line: Vec::new() })
    }

    /// `None` at the end of its output. Dropping the future loses nothing.
    pub async fn line(&mut self) -> Option<String> {
        read_line(&mut self.output, &mut self.line).await
    }

    /// Passes its lines on until it ends, or `stop` does, and returns its exit status.
    pub async fn follow(
        mut self,
        mut pass_on: impl FnMut(String),
        stop: impl Future<Output = ()>,
    ) -> u8 {
        let leader = self.group.0;
        let ending = async {
            let Self { child, output, line, .. } = &mut self;
            let reading = async {
                while let Some(line) = read_line(output, line).await {
                    pass_on(line);
                }
            };
            // What it leaves behind would hold its output open.
            let waiting = async {
                let status = child.wait().await.map_or(1, status_of);
                let _ = leader.map(|leader| killpg(leader, Signal::SIGKILL));
                status
            };
            tokio::join!(waiting, reading).0
        };
        tokio::pin!(ending);
        tokio::select! {
            status = &mut ending => return status,
            () = stop => {}
        }
        let _ = leader.map(|leader| killpg(leader, Signal::SIGTERM));
        tokio::time::timeout(GRACE, ending).await.unwrap_or(137)
    }

    /// Closes its input, and gives it time to clear up.
    pub async fn finish(mut self) {
        drop(self.child.stdin.take());
        let _ = tokio::time::timeout(5 * GRACE, self.child.wait()).await;
    }
}

async fn read_line(output: &mut BufReader<pipe::Receiver>, line: &mut Vec<u8>) -> Option<String> {
    output.take(LONGEST_LINE).read_until(b'\n', line).await.ok()?;
    let line = std::mem::take(line);
    (!line.is_empty()).then(|| String::from_utf8_lossy(line.trim_ascii_end()).into_owned())
}
