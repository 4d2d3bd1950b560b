//! slurmtop itself, started for a user on another host. `host::relayed` is its side of the socket.
//! Dropping it closes that socket, and leaves it to the child whether to finish.

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::process::Stdio;

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::process::{Child, ChildStderr, ChildStdout, Command};

use super::process::{spawn, status_of};
use super::trace::CommandTrace;
use crate::host::{relayed, system};

/// A longer line is passed on in pieces.
const LONGEST_LINE: u64 = 2 << 20;

/// One thing that the child has said.
pub enum Utterance {
    Output(String),
    Errors(String),
    Event(Value),
    Ended(u8),
}

/// The running child.
pub struct RelayedChild {
    child: Child,
    trace: CommandTrace,
    output: Lines<ChildStdout>,
    errors: Lines<ChildStderr>,
    events: tokio::io::Lines<BufReader<OwnedReadHalf>>,
    input: OwnedWriteHalf,
}

impl RelayedChild {
    pub fn start(words: &[OsString]) -> io::Result<Self> {
        let (ours, its) = std::os::unix::net::UnixStream::pair()?;
        let mut command = Command::new(system::own_program()?);
        command.arg0(relayed::NAME).args(words).stdin(OwnedFd::from(its));
        let (mut child, trace) =
            spawn(command.stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0))?;
        let (output, errors) =
            child.stdout.take().zip(child.stderr.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        ours.set_nonblocking(true)?;
        let (events, input) = UnixStream::from_std(ours)?.into_split();
        let events = BufReader::new(events).lines();
        Ok(Self {
            child,
            trace,
            output: Lines::of(output),
            errors: Lines::of(errors),
            events,
            input,
        })
    }

    pub async fn tell(&mut self, word: &Value) -> io::Result<()> {
        self.input.write_all(format!("{word}\n").as_bytes()).await
    }

    /// Waits for what it says next. What it has printed comes before a question that follows it.
    /// Dropping the future loses nothing.
    pub async fn next(&mut self) -> io::Result<Utterance> {
        tokio::select! {
            biased;
            Some(text) = self.output.next() => return Ok(Utterance::Output(text)),
            Some(text) = self.errors.next() => return Ok(Utterance::Errors(text)),
            Ok(Some(line)) = self.events.next_line() => {
                return Ok(Utterance::Event(serde_json::from_str(&line)?));
            }
            else => {}
        }
        let status = self.child.wait().await?;
        self.trace.exited(status, "");
        Ok(Utterance::Ended(status_of(status)))
    }
}

/// Whole lines, so that no colour or character is cut in two.
struct Lines<R> {
    from: BufReader<R>,
    line: Vec<u8>,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    fn of(from: R) -> Self {
        Self { from: BufReader::new(from), line: Vec::new() }
    }

    async fn next(&mut self) -> Option<String> {
        let room = LONGEST_LINE.saturating_sub(self.line.len() as u64);
        (&mut self.from).take(room).read_until(b'\n', &mut self.line).await.ok()?;
        let whole = match std::str::from_utf8(&self.line) {
            Err(torn) if torn.error_len().is_none() && torn.valid_up_to() > 0 => torn.valid_up_to(),
            _ => self.line.len(),
        };
        let line: Vec<u8> = self.line.drain(..whole).collect();
        if line.is_empty() { None } else { Some(String::from_utf8_lossy(&line).into_owned()) }
    }
}
