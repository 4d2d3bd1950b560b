//! `slurmtop serve`: the far side of `-H`. It does only what it is asked, and ends when its input does.

pub mod command;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result, bail};
use serde::Serialize;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::config::Config;
use crate::host::caller::current_user;
use crate::host::debug_log::OrLog;
use crate::host::link::wire::{GREETING, MORE, Message, PING, Reader, UNKNOWN, Writer};
use crate::host::link::{GO_AHEAD_WITHIN, NO_GO_AHEAD};
use crate::host::signals::ExitSignals;
use crate::insight::health::Pattern;
use crate::plan::dask::Manager;
use crate::query::schedule::Timing;
use crate::scheduler::slurm::Target;
use crate::session::Session;
use crate::source::remote::{ASK, Ask, Greeting, KEEP, Keep, OPEN, Opening, series};
use crate::source::{Clock, Live, Source};
use crate::submit::Launcher;
use crate::task::remote::{TASK, TaskStage};
use crate::task::{Done, Guest, Task, Worker};

/// A laptop that has gone to sleep closes nothing. It is given up on after this long without a message.
const LONGEST_SILENCE: Duration = Duration::from_secs(15 * 60);
const WAITING_MESSAGES: usize = 64;

/// Serves one link, on standard input and output.
pub async fn run(config: Config) -> Result<()> {
    greet(&config)?;
    let mut signals = ExitSignals::listen_with_hangup()?;
    let (outgoing, mut incoming) = start_threads()?;
    let Ok(Some(first)) = timeout(LONGEST_SILENCE, incoming.recv()).await else { return Ok(()) };
    if first.kind != OPEN {
        bail!("this command is for slurmtop -H, not for people");
    }
    let mut server = Server::new(config, first.body()?, outgoing)?;
    loop {
        tokio::select! {
            message = timeout(LONGEST_SILENCE, incoming.recv()) => match message {
                Ok(Some(message)) => server.take(message),
                Ok(None) | Err(_) => break,
            },
            _ = signals.next() => break,
        }
    }
    // A launch that has begun is finished, so that its user finds it whole.
    let Server { session, mut work, changes, calls, .. } = server;
    drop(calls);
    work.shutdown().await;
    changes.join_all().await;
    session.finish().await;
    Ok(())
}

fn greet(config: &Config) -> Result<()> {
    let user = current_user();
    let slurm = Live::new(config, Target::default()).require(Manager::Slurm);
    let greeting = Greeting {
        version: env!("CARGO_PKG_VERSION").into(),
        machine: env::consts::ARCH.into(),
        user: user.name,
        uid: user.uid,
        time: Clock::real().now(),
        interval: config.interval,
        floor: config.floor(),
        is_floor_set: config.configured_floor().is_some(),
        lacks: slurm.err().map(|failure| failure.message),
    };
    // What came before may not have ended its line.
    write!(io::stdout(), "\n{GREETING}{}\n", serde_json::to_string(&greeting)?)?;
    Ok(io::stdout().flush()?)
}

/// Starts the threads that write and read messages. A link that is frozen holds up only these two.
fn start_threads() -> io::Result<(mpsc::Sender<Message>, mpsc::Receiver<Message>)> {
    let (outgoing, mut unsent) = mpsc::channel(WAITING_MESSAGES);
    thread::Builder::new().spawn(move || {
        let mut writer = Writer::new(BufWriter::new(io::stdout()));
        while unsent.blocking_recv().is_some_and(|message| writer.write(message).is_ok()) {}
    })?;
    let (received, incoming) = mpsc::channel(WAITING_MESSAGES);
    thread::Builder::new().spawn(move || {
        let mut reader = Reader::new(io::stdin().lock());
        while let Some(Some(message)) = reader.read().ok_or_log("read a message")
            && received.blocking_send(message).is_ok()
        {}
    })?;
    Ok((outgoing, incoming))
}

/// Makes the folder that a user has named the current one. It is taken from their home.
pub fn enter(folder: Option<&str>) -> Result<()> {
    let Some(folder) = folder else { return Ok(()) };
    let within = if folder == "~" { "" } else { folder.strip_prefix("~/").unwrap_or(folder) };
    let path = PathBuf::from(env::var_os("HOME").unwrap_or_default()).join(within);
    env::set_current_dir(&path).with_context(|| {
        format!(
            "cannot work in {} on the cluster (a folder is the cluster's, and is taken from your \
             home there)",
            path.display()
        )
    })
}

/// The calls of one link, and the session that answers them.
struct Server {
    session: Session,
    worker: Arc<Worker>,
    /// Why the folder that the user named cannot be entered, if it cannot.
    bad_folder: Option<String>,
    outgoing: mpsc::Sender<Message>,
    /// The way to each call that takes further messages.
    calls: HashMap<u64, mpsc::UnboundedSender<Message>>,
    /// What is dropped when the link ends.
    work: JoinSet<()>,
    /// What is finished even then.
    changes: JoinSet<()>,
}

/// The serving end of one call.
struct Exchange {
    id: u64,
    outgoing: mpsc::Sender<Message>,
    more: mpsc::UnboundedReceiver<Message>,
}

impl Exchange {
    async fn send(&self, body: &impl Serialize) {
        self.send_whole(Message::new(self.id, MORE, body)).await;
    }

    async fn send_whole(&self, message: Message) {
        self.outgoing.send(message).await.or_log("answer");
    }
}

impl Server {
    fn new(mut config: Config, opening: Opening, outgoing: mpsc::Sender<Message>) -> Result<Self> {
        let Opening { cluster, hidden_partitions, site, folder, patterns, max_gpu_hours } = opening;
        let patterns = patterns
            .into_iter()
            .filter_map(|text| Pattern::try_from(text).ok_or_log("use a pattern"));
        config.patterns.splice(0..0, patterns);
        config.lower_ceiling(max_gpu_hours);
        let live = Live::new(&config, Target { cluster, hidden_partitions, ..Target::default() });
        let floor = config.floor();
        let timing = Timing {
            interval: config.interval.max(floor),
            floor,
            is_floor_set: config.configured_floor().is_some(),
            keeps_interval: false,
        };
        let session =
            Session::new(Source::live(live, None)?.for_serving(), timing, config.patience);
        let bad_folder = enter(folder.as_deref()).err().map(|error| format!("{error:#}"));
        let launcher = Launcher::new(session.clone(), site, config.max_gpu_hours);
        let worker =
            Arc::new(Worker::new(launcher, Some(Guest { bad_folder: bad_folder.clone() })));
        let work = JoinSet::new();
        let changes = JoinSet::new();
        Ok(Self { session, worker, bad_folder, outgoing, calls: HashMap::new(), work, changes })
    }

    fn take(&mut self, message: Message) {
        while self.work.try_join_next().or_else(|| self.changes.try_join_next()).is_some() {}
        self.calls.retain(|_, call| !call.is_closed());
        if message.kind == MORE {
            if let Some(call) = self.calls.get(&message.id) {
                call.send(message).or_log("pass a message on");
            }
            return;
        }
        let id = message.id;
        if self.begin(&message).ok_or_log("read a call").is_none() {
            let exchange = self.exchange(id);
            self.work
                .spawn(async move { exchange.send_whole(Message::new(id, UNKNOWN, &())).await });
        }
    }

    fn exchange(&mut self, id: u64) -> Exchange {
        let (sender, more) = mpsc::unbounded_channel();
        self.calls.insert(id, sender);
        Exchange { id, outgoing: self.outgoing.clone(), more }
    }

    fn begin(&mut self, first: &Message) -> Result<()> {
        let exchange = self.exchange(first.id);
        let session = self.session.clone();
        match first.kind.as_str() {
            PING => self.work.spawn(async move { exchange.send(&()).await }),
            ASK => self.work.spawn(answer(session, first.body()?, exchange)),
            KEEP => {
                let Keep { run, outcomes } = first.body()?;
                self.work.spawn(async move {
                    session.keep_outcomes(&run, &outcomes).await;
                    exchange.send(&()).await;
                })
            }
            TASK => {
                let task: Task = first.body()?;
                let set = if task.changes_something() { &mut self.changes } else { &mut self.work };
                set.spawn(work_on(Arc::clone(&self.worker), task, exchange))
            }
            command::COMMAND => {
                self.work.spawn(command::run(first.body()?, self.bad_folder.clone(), exchange))
            }
            other => bail!("there is no call {other:?}"),
        };
        Ok(())
    }
}

async fn answer(session: Session, ask: Ask, exchange: Exchange) {
    let message = match session.serve(&ask).await {
        Some((reply, stdout)) => {
            Message::new(exchange.id, MORE, &reply).with_bytes(stdout).in_series(series(&ask.query))
        }
        None => Message::new(exchange.id, UNKNOWN, &()),
    };
    exchange.send_whole(message).await;
}

async fn work_on(worker: Arc<Worker>, task: Task, mut exchange: Exchange) {
    let mut may_go_ahead = true;
    if task.changes_something() {
        let asking = async {
            exchange.send(&TaskStage::Ready).await;
            exchange.more.recv().await
        };
        may_go_ahead = matches!(timeout(GO_AHEAD_WITHIN, asking).await, Ok(Some(_)));
    }
    let done =
        if may_go_ahead { worker.run(task).await } else { Done::Said(vec![NO_GO_AHEAD.into()]) };
    timeout(LONGEST_SILENCE, exchange.send(&TaskStage::Done(done))).await.or_log("report a task");
}
