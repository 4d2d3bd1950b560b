//! A command that runs here for a user on another host. `slurmtop serve` starts it, with a socket for its
//! input, over which it asks that user what it would otherwise ask the terminal.

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use anyhow::{Result, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::getpid;
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, mpsc, watch};
use tokio::time::timeout;

use super::debug_log::OrLog;
use super::link::{GO_AHEAD_WITHIN, NO_GO_AHEAD};
use crate::model::id::JobId;
use crate::model::place::Place;

/// The name that such a command is started under. A variable would find its way into jobs.
pub const NAME: &str = "slurmtop-relayed";

static RELAY: OnceLock<Relay> = OnceLock::new();

/// What the command needs to know of its user.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RelayTerms {
    /// As the user names it.
    pub place: Place,
    pub colour: bool,
    pub unicode: bool,
    pub width: Option<usize>,
    pub can_ask: bool,
    /// The user's own ceiling, beside the site's.
    pub max_gpu_hours: Option<f64>,
}

/// What goes from the command to its user.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum FromCommand {
    Output {
        text: String,
    },
    Errors {
        text: String,
    },
    Confirm {
        details: String,
        question: String,
    },
    /// It is about to change something, and waits for a yes.
    Ready {
        run: Option<String>,
    },
    /// The run that it has made or found, and the jobs of others that a wait would cover.
    Launched {
        run: Option<String>,
        others: Vec<JobId>,
    },
    Ended {
        status: u8,
    },
    #[serde(other)]
    Unknown,
}

/// What goes from the user to the command.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToCommand {
    Yes,
    No,
    Interrupt,
    Terminate,
}

/// The command's end of the socket.
pub struct Relay {
    pub terms: RelayTerms,
    socket: UnixStream,
    answers: Mutex<mpsc::UnboundedReceiver<bool>>,
    has_user: watch::Receiver<bool>,
    /// It has been told to go ahead, and finishes even if the user goes.
    is_committed: AtomicBool,
}

/// Takes up the socket, if this process was started as a relayed command.
pub fn start() -> io::Result<()> {
    if std::env::args_os().next().is_none_or(|name| name != NAME) {
        return Ok(());
    }
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut lines = BufReader::new(socket.try_clone()?).lines();
    let terms = serde_json::from_str(&lines.next().unwrap_or(Ok(String::new()))?)?;
    let (answer, answers) = mpsc::unbounded_channel();
    let (user, has_user) = watch::channel(true);
    let relay = RELAY.get_or_init(|| Relay {
        terms,
        socket,
        answers: answers.into(),
        has_user,
        is_committed: false.into(),
    });
    std::thread::Builder::new().spawn(move || {
        for line in lines.map_while(Result::ok) {
            match serde_json::from_str(&line).ok_or_log("read what the user sent") {
                Some(ToCommand::Yes) => answer.send(true).or_log("pass on an answer"),
                Some(ToCommand::No) => answer.send(false).or_log("pass on an answer"),
                Some(ToCommand::Interrupt) => stop(Signal::SIGINT),
                Some(ToCommand::Terminate) => stop(Signal::SIGTERM),
                None => {}
            }
        }
        user.send_replace(false);
        if !relay.is_committed.load(SeqCst) {
            stop(Signal::SIGTERM);
        }
    })?;
    Ok(())
}

fn stop(signal: Signal) {
    kill(getpid(), signal).or_log("stop the command");
}

/// The way to the user, if they are on another host.
pub fn get() -> Option<&'static Relay> {
    RELAY.get()
}

/// Waits for the user's side to confirm a change that is about to be made. So a user who loses the
/// link knows either that nothing was done, or which run was begun; and what was begun is finished.
pub async fn go_ahead(run: Option<&str>) -> Result<()> {
    let Some(relay) = get() else { return Ok(()) };
    relay.is_committed.store(true, SeqCst);
    let ready = FromCommand::Ready { run: run.map(str::to_owned) };
    let is_given = timeout(GO_AHEAD_WITHIN, relay.ask(&ready)).await == Ok(true);
    ensure!(is_given, NO_GO_AHEAD);
    Ok(())
}

/// Returns once the user has gone, which one at this machine's own terminal never does.
pub async fn until_abandoned() {
    let Some(relay) = get() else { return std::future::pending().await };
    relay.has_user.clone().wait_for(|has_user| !has_user).await.map(drop).ok();
}

impl Relay {
    pub fn tell(&self, event: &FromCommand) {
        let line = format!("{}\n", serde_json::json!(event));
        (&self.socket).write_all(line.as_bytes()).or_log("tell the user");
    }

    /// Asks for a yes. A user who has gone says no.
    pub async fn ask(&self, event: &FromCommand) -> bool {
        self.tell(event);
        self.answers.lock().await.recv().await == Some(true)
    }
}
