//! The Python package's end of the binary: one long-lived child that takes requests as JSON Lines,
//! and serves them side by side. The protocol is private to the package, and may change with it.
//!
//! Each request has an `id`. It is answered by any number of `event` lines, and then by one `result`
//! or `error`.

mod dask;
mod follow;
mod launch;
mod tracker;
mod watch;

use std::collections::HashMap;
use std::io::{self, BufRead};
use std::time::Duration;

use anyhow::{Context, Result};
use nix::unistd::getppid;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};

use self::tracker::Tracker;
use crate::host::signals::ExitSignals;
use crate::model::error::BadRequest;
use crate::model::exit_status::ExitStatus;
use crate::output::json as lines;
use crate::query::schedule::Timing;
use crate::source::Live;
use crate::submit::Launcher;

#[derive(Deserialize)]
struct Request {
    id: u64,
    #[serde(flatten)]
    operation: Operation,
}

#[derive(Deserialize)]
#[serde(tag = "operation", rename_all = "snake_case")]
enum Operation {
    Launch(Box<launch::Request>),
    States {
        jobs: Vec<String>,
    },
    Cancel {
        job: String,
    },
    Watch(watch::Request),
    Dask(Box<dask::Request>),
    Follow {
        run: String,
        screen: watch::Screen,
    },
    /// Drops the request with the same id.
    Stop,
}

/// Where one request's events go.
#[derive(Clone, Copy)]
struct Channel(u64);

impl Channel {
    /// A reader that has gone is noticed on standard input.
    fn send(self, event: impl Serialize) {
        let _ = lines::print(&json!({"id": self.0, "event": event}));
    }

    fn close(self, result: Result<Value>) {
        let _ = lines::print(&match result {
            Ok(result) => json!({"id": self.0, "result": result}),
            Err(error) => {
                let unfit = error.downcast_ref::<BadRequest>();
                let key = unfit.and_then(|unfit| Some(unfit.option.as_ref()?.replace('-', "_")));
                let error =
                    json!({"message": format!("{error:#}"), "unfit": unfit.is_some(), "key": key});
                json!({"id": self.0, "error": error})
            }
        });
    }
}

#[derive(Clone)]
struct Services {
    launcher: Launcher,
    timing: Timing,
    tracker: Tracker,
    clusters: dask::Clusters,
}

/// Serves until standard input closes or the parent dies. A fork of the parent can keep the first
/// from happening.
pub async fn serve(launcher: Launcher, timing: Timing) -> Result<ExitStatus> {
    let tracker = Tracker::start(launcher.source.clone(), timing);
    let services = Services { launcher, timing, tracker, clusters: dask::Clusters::default() };
    let served = serve_requests(&services).await;
    services.clusters.close_all().await;
    served
}

async fn serve_requests(services: &Services) -> Result<ExitStatus> {
    let mut exit_signals = ExitSignals::listen_with_hangup()?;
    let (parent, mut input) = (getppid(), read_input());
    let (mut tasks, mut open) = (JoinSet::new(), HashMap::<u64, AbortHandle>::new());
    let mut pulse = tokio::time::interval(Duration::from_secs(1));
    Channel(0).close(Ok(Value::Null));
    loop {
        let line = tokio::select! {
            line = input.recv() => line,
            Some(finished) = tasks.join_next() => {
                if let Some(panic) = finished.err().and_then(|error| error.try_into_panic().ok()) {
                    std::panic::resume_unwind(panic);
                }
                open.retain(|_, task| !task.is_finished());
                continue;
            }
            _ = exit_signals.next() => None,
            _ = pulse.tick() => if getppid() == parent { continue } else { None },
        };
        let Some(line) = line else { break };
        let Request { id, operation } =
            serde_json::from_str(&line).context("the package sent a request of another version")?;
        if let Operation::Stop = operation {
            open.remove(&id).inspect(AbortHandle::abort);
            continue;
        }
        let is_stoppable =
            !matches!(&operation, Operation::Launch(request) if request.is_seen_through());
        let (services, channel) = (services.clone(), Channel(id));
        let task =
            tasks.spawn(async move { channel.close(services.perform(operation, channel).await) });
        open.extend(is_stoppable.then_some((id, task)));
    }
    open.values().for_each(AbortHandle::abort);
    while tasks.join_next().await.is_some() {}
    Ok(ExitStatus::Done)
}

impl Services {
    async fn perform(self, operation: Operation, channel: Channel) -> Result<Value> {
        if !matches!(operation, Operation::Dask(_)) {
            self.launcher.source.cluster().map(Live::require_slurm).transpose()?;
        }
        match operation {
            Operation::Dask(request) => self.clusters.serve(self.clone(), *request, channel).await,
            Operation::Launch(request) => launch::run(&self, *request, channel).await,
            Operation::States { jobs } => self.tracker.states(&jobs).await,
            Operation::Cancel { job } => self.tracker.cancel(&job).await,
            Operation::Watch(request) => watch::run(&self, request, channel).await,
            Operation::Follow { run, screen } => follow::run(&self, &run, screen, channel).await,
            Operation::Stop => Ok(Value::Null),
        }
    }
}

/// A thread of its own, since a blocked read would keep the runtime from ending.
fn read_input() -> mpsc::UnboundedReceiver<String> {
    let (sender, receiver) = mpsc::unbounded_channel();
    std::thread::spawn(move || {
        io::stdin().lock().lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
    });
    receiver
}
