//! One ssh's streams, each with a thread, and the calls that are under way on them.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, PipeReader, Read};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::Builder;

use tokio::sync::{mpsc, oneshot};

use super::start::LACKS;
use super::wire::{GREETING, Message, Reader, Writer};
use crate::host::debug_log::OrLog;
use crate::host::exec::ssh::SshPipes;

/// How much start-up files may print, in lines of at most `LONGEST_LINE`.
const MOST_CHATTER: usize = 100_000;
const LONGEST_LINE: u64 = 16 << 10;
const KEPT_ERROR_LINES: usize = 200;
/// How many messages of one call may wait to be taken.
const WAITING_MESSAGES: usize = 8;

/// The first line from the far side that is not chatter, without its mark.
pub enum FirstLine {
    Greeting(String),
    Lacks(String),
}

/// Whether a call goes on waiting while the far side is silent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CallPatience {
    UntilSilence,
    UntilClosed,
}

/// The sending and receiving of one ssh.
pub struct Connection {
    outgoing: mpsc::UnboundedSender<Message>,
    inbox: Arc<Inbox>,
}

/// What the threads hand over.
#[derive(Default)]
struct Inbox {
    calls: Mutex<HashMap<u64, (mpsc::Sender<Message>, CallPatience)>>,
    has_heard: AtomicBool,
    /// The last lines of ssh's standard error that have not been taken.
    errors: Mutex<Vec<String>>,
}

/// What a connection tells of itself, once each.
pub struct Milestones {
    pub opened: oneshot::Receiver<FirstLine>,
    /// With the fault, if what came could not be read.
    pub closed: oneshot::Receiver<Option<io::Error>>,
}

impl Connection {
    pub fn over(SshPipes { input, output, errors }: SshPipes) -> io::Result<(Self, Milestones)> {
        let inbox = Arc::new(Inbox::default());
        let (outgoing, mut unsent) = mpsc::unbounded_channel();
        let (open, opened) = oneshot::channel();
        let (close, closed) = oneshot::channel();
        Builder::new().spawn(move || {
            let mut writer = Writer::new(input);
            while unsent.blocking_recv().is_some_and(|message| writer.write(message).is_ok()) {}
        })?;
        let receiving = Arc::clone(&inbox);
        Builder::new().spawn(move || drop(close.send(receiving.receive(output, open).err())))?;
        let listening = Arc::clone(&inbox);
        Builder::new().spawn(move || listening.keep_errors(errors).or_log("read ssh's errors"))?;
        Ok((Self { outgoing, inbox }, Milestones { opened, closed }))
    }

    pub fn send(&self, message: Message) {
        self.outgoing.send(message).or_log("send a message");
    }

    /// Gives the messages that will come for a call. They end when it is given up.
    pub fn listen(&self, id: u64, patience: CallPatience) -> mpsc::Receiver<Message> {
        let (sender, receiver) = mpsc::channel(WAITING_MESSAGES);
        self.inbox.calls().insert(id, (sender, patience));
        receiver
    }

    pub fn forget(&self, id: u64) {
        self.inbox.calls().remove(&id);
    }

    /// Gives up the calls that do not wait through a silence.
    pub fn give_up_impatient(&self) {
        self.inbox.calls().retain(|_, (_, patience)| *patience == CallPatience::UntilClosed);
    }

    pub fn give_up_all(&self) {
        self.inbox.calls().clear();
    }

    pub fn has_calls(&self) -> bool {
        !self.inbox.calls().is_empty()
    }

    /// Whether any byte has come since this was last asked.
    pub fn has_heard(&self) -> bool {
        self.inbox.has_heard.swap(false, Relaxed)
    }

    /// The lines that ssh, or the far side's start-up files, have printed since this was last asked.
    pub fn take_errors(&self) -> Vec<String> {
        std::mem::take(&mut self.inbox.errors.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Inbox {
    fn calls(&self) -> MutexGuard<'_, HashMap<u64, (mpsc::Sender<Message>, CallPatience)>> {
        self.calls.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn receive(&self, output: PipeReader, open: oneshot::Sender<FirstLine>) -> io::Result<()> {
        let mut output = BufReader::new(Heard { output, has_heard: &self.has_heard });
        let Some(first_line) = skip_chatter(&mut output)? else { return Ok(()) };
        if open.send(first_line).is_err() {
            return Ok(());
        }
        let mut reader = Reader::new(output);
        while let Some(message) = reader.read()? {
            let call = self.calls().get(&message.id).map(|(sender, _)| sender.clone());
            if let Some(call) = call {
                call.blocking_send(message).or_log("hand a message over");
            }
        }
        Ok(())
    }

    fn keep_errors(&self, errors: PipeReader) -> io::Result<()> {
        let mut errors = BufReader::new(errors);
        while let Some(line) = read_line(&mut errors)? {
            let mut kept = self.errors.lock().unwrap_or_else(PoisonError::into_inner);
            if kept.len() == KEPT_ERROR_LINES {
                kept.remove(0);
            }
            kept.push(line);
        }
        Ok(())
    }
}

fn skip_chatter(output: &mut impl BufRead) -> io::Result<Option<FirstLine>> {
    for _ in 0..MOST_CHATTER {
        let Some(line) = read_line(output)? else { return Ok(None) };
        if let Some(greeting) = line.strip_prefix(GREETING) {
            return Ok(Some(FirstLine::Greeting(greeting.to_owned())));
        }
        if let Some(said) = line.strip_prefix(LACKS) {
            return Ok(Some(FirstLine::Lacks(said.to_owned())));
        }
    }
    Err(io::Error::other("its start-up files print without end"))
}

fn read_line(from: &mut impl BufRead) -> io::Result<Option<String>> {
    let mut line = Vec::new();
    if from.take(LONGEST_LINE).read_until(b'\n', &mut line)? == 0 {
        return Ok(None);
    }
    Ok(Some(String::from_utf8_lossy(line.trim_ascii_end()).into_owned()))
}

/// Notes each read, so that a long message on a slow link does not pass for silence.
struct Heard<'a> {
    output: PipeReader,
    has_heard: &'a AtomicBool,
}

impl Read for Heard<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.output.read(buffer)?;
        self.has_heard.store(true, Relaxed);
        Ok(count)
    }
}
