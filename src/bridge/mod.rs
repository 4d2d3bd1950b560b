//! The Python package's end of the binary: one long-lived child that takes requests as JSON Lines,
//! and serves them side by side. The protocol is private to the package, and may change with it.
//!
//! Each request has an `id`. It is answered by any number of `event` lines, and then by one
//! `result` or `error`. A `result` with the id 0 comes first, to say that the child is ready.

mod attach;
mod caller;
mod dask;
mod follow;
mod frame;
mod launch;
mod quote;
mod settings;
mod tracked_jobs;
mod tracker;
mod watch;

use std::collections::HashMap;
use std::io::{self, BufRead};
use std::panic;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::unistd::getppid;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};

use self::tracker::Tracker;
use crate::host::apart::apart;
use crate::host::debug_log::OrLog;
use crate::host::launch_folders::LaunchFolders;
use crate::host::signals::ExitSignals;
use crate::model::exit_status::ExitStatus;
use crate::output;
use crate::output::json::error::bad_request_in;
use crate::plan::dask::Manager;
use crate::session::Session;
use crate::submit::Launcher;

/// One line from the package.
#[derive(Deserialize)]
struct BridgeRequest {
    id: u64,
    #[serde(flatten)]
    operation: Operation,
}

#[derive(Deserialize)]
#[serde(tag = "operation", rename_all = "snake_case")]
enum Operation {
    Launch(Box<launch::LaunchRequest>),
    States {
        jobs: Vec<String>,
    },
    Cancel {
        jobs: Vec<String>,
    },
    Attach {
        run: String,
    },
    /// Makes the folder in which the user's launches from this one keep their files.
    OwnFolder {
        folder: PathBuf,
    },
    Watch(watch::WatchRequest),
    Dask(Box<dask::DaskRequest>),
    Follow {
        run: String,
        screen: frame::ScreenSize,
    },
    /// Drops the request with the same id.
    Stop,
}

/// Where one request's events go.
#[derive(Clone, Copy)]
struct ReplyChannel(u64);

impl ReplyChannel {
    fn send(self, event: impl Serialize) {
        self.write("event", json!(event));
    }

    fn close(self, result: Result<Value>) {
        let error = match result {
            Ok(result) => return self.write("result", result),
            Err(error) => error,
        };
        let blame = bad_request_in(&error);
        // The package knows an option by its key in the settings.
        let key = blame.and_then(|blame| blame.option.as_ref()).map(|name| name.replace('-', "_"));
        self.write(
            "error",
            json!({"message": format!("{error:#}"), "unfit": blame.is_some(), "key": key}),
        );
    }

    /// Prints one reply. A failure is only logged: a lost reader closes standard input too.
    fn write(self, kind: &str, body: Value) {
        output::json::print(&json!({"id": self.0, kind: body})).or_log("answer the Python package");
    }
}

/// What all requests share.
#[derive(Clone)]
struct Services {
    launcher: Launcher,
    slurm_jobs: Tracker,
    oar_jobs: Tracker,
    clusters: dask::Clusters,
}

/// Serves until standard input closes or the parent dies. Both are watched, since a fork of the
/// parent can hold the input open.
pub async fn serve(launcher: Launcher) -> Result<ExitStatus> {
    // Standard error shares a pipe with the replies.
    let session = launcher.session.warning_with(|message| log::warn!("{message}"));
    let services = Services {
        slurm_jobs: Tracker::start(&session, Manager::Slurm),
        oar_jobs: Tracker::start(&session, Manager::Oar),
        clusters: dask::Clusters::default(),
        launcher: Launcher { session, ..launcher },
    };
    let served = serve_requests(&services).await;
    services.clusters.close_all(services.session()).await;
    served
}

async fn serve_requests(services: &Services) -> Result<ExitStatus> {
    let mut signals = ExitSignals::listen_with_hangup()?;
    let parent = getppid();
    let mut input = read_input();
    let mut tasks = JoinSet::new();
    let mut stoppable: HashMap<u64, AbortHandle> = HashMap::new();
    let mut pulse = tokio::time::interval(Duration::from_secs(1));
    ReplyChannel(0).close(Ok(Value::Null));
    loop {
        let line = tokio::select! {
            line = input.recv() => line,
            Some(finished) = tasks.join_next() => {
                if let Some(panic) = finished.err().and_then(|error| error.try_into_panic().ok()) {
                    panic::resume_unwind(panic);
                }
                stoppable.retain(|_, task| !task.is_finished());
                continue;
            }
            _ = signals.next() => None,
            _ = pulse.tick() => if getppid() == parent { continue } else { None },
        };
        let Some(line) = line else { break };
        let BridgeRequest { id, operation } =
            serde_json::from_str(&line).context("the package sent a request of another version")?;
        if let Operation::Stop = operation {
            if let Some(task) = stoppable.remove(&id) {
                task.abort();
            }
            continue;
        }
        let must_finish = matches!(&operation, Operation::Launch(request) if request.must_finish());
        let services = services.clone();
        let channel = ReplyChannel(id);
        let task =
            tasks.spawn(async move { channel.close(services.perform(operation, channel).await) });
        if !must_finish {
            stoppable.insert(id, task);
        }
    }
    for task in stoppable.values() {
        task.abort();
    }
    while tasks.join_next().await.is_some() {}
    Ok(ExitStatus::Done)
}

impl Services {
    fn session(&self) -> &Session {
        &self.launcher.session
    }

    fn tracker(&self, manager: Manager) -> &Tracker {
        match manager {
            Manager::Slurm => &self.slurm_jobs,
            Manager::Oar => &self.oar_jobs,
        }
    }

    async fn perform(self, operation: Operation, channel: ReplyChannel) -> Result<Value> {
        if !matches!(operation, Operation::Dask(_)) {
            self.session().require(Manager::Slurm)?;
        }
        match operation {
            Operation::Dask(request) => self.clusters.serve(self.clone(), *request, channel).await,
            Operation::Launch(request) => {
                apart(async move { launch::run(&self, *request, channel).await }).await?
            }
            Operation::States { jobs } => self.slurm_jobs.states(&jobs).await,
            Operation::Cancel { jobs } => self.slurm_jobs.cancel(&jobs).await,
            Operation::Attach { run } => attach::run(&self, &run).await,
            Operation::OwnFolder { folder } => {
                Ok(json!(folder.join(LaunchFolders::make(&folder)?.own)))
            }
            Operation::Watch(request) => watch::run(self.session(), request, channel).await,
            Operation::Follow { run, screen } => {
                follow::run(self.session(), &run, screen, channel).await
            }
            Operation::Stop => Ok(Value::Null),
        }
    }
}

/// Reads lines on a thread of its own, since a blocked read would keep the runtime from ending.
fn read_input() -> mpsc::UnboundedReceiver<String> {
    let (sender, receiver) = mpsc::unbounded_channel();
    std::thread::spawn(move || {
        io::stdin().lock().lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
    });
    receiver
}
