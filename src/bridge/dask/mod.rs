//! The Dask clusters of a Python process. What they hold is kept here, so that it is given back
//! however that process ends.

mod keys;
mod queue;
mod steps;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::task::JoinSet;

use self::keys::{Keys, Security};
use self::queue::WorkerJobs;
use self::steps::{Machine, Steps};
use super::caller::CallerContext;
use super::{ReplyChannel, Services};
use crate::host::apart::apart;
use crate::host::journal;
use crate::launch::dask::{Contact, allocation, job};
use crate::model::units::between;
use crate::plan::dask::Manager;
use crate::plan::run::{DaskCounts, DaskReport};
use crate::session::Session;
use crate::submit::Launcher;

/// A report that has not changed is written again this often, to show that the cluster lives.
const HEARTBEAT: Duration = Duration::from_secs(20);
/// With its Python gone, the child tries to cancel through an outage for about ten minutes.
const LAST_TRIES: u32 = 12;

/// Something to do for the cluster with this key.
#[derive(Deserialize)]
pub struct DaskRequest {
    cluster: String,
    #[serde(flatten)]
    action: DaskAction,
}

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
enum DaskAction {
    /// Checks and sizes the workers, and makes the keys. Nothing is started.
    Open {
        caller: CallerContext,
        name: String,
        kind: Box<ClusterKind>,
        security: Security,
        key_folder: Option<PathBuf>,
    },
    /// Gives the script of the first worker job.
    Script {
        contact: Contact,
    },
    /// Begins the cluster's run, and gives its id.
    Begin {
        contact: Contact,
    },
    /// Starts the workers of an allocation, and answers when they have ended.
    RunSteps {
        contact: Contact,
    },
    Submit {
        number: u32,
        replaces: Option<u32>,
    },
    Cancel {
        number: u32,
    },
    /// Brings the run's report up to date, and gives the verdicts on worker jobs.
    /// `connected` has the numbers of the jobs whose workers have ever arrived.
    Poll {
        counts: DaskCounts,
        connected: Vec<u32>,
        explain: bool,
    },
    Close,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum ClusterKind {
    Slurm(job::JobOptions),
    Oar(job::JobOptions),
    Allocation(allocation::AllocationOptions, Machine),
}

/// A cluster's workers, of either kind.
enum Workers {
    Queue(Box<WorkerJobs>),
    Steps(Box<Steps>),
}

impl Workers {
    async fn plan(launcher: Launcher, name: String, kind: ClusterKind) -> Result<Self> {
        Ok(match kind {
            ClusterKind::Slurm(options) => {
                Self::Queue(WorkerJobs::new(launcher, name, Manager::Slurm, options)?.into())
            }
            ClusterKind::Oar(options) => {
                Self::Queue(WorkerJobs::new(launcher, name, Manager::Oar, options)?.into())
            }
            ClusterKind::Allocation(options, machine) => {
                Self::Steps(Steps::plan(launcher, name, options, machine).await?.into())
            }
        })
    }
}

struct ClusterState {
    workers: Workers,
    keys: Option<Keys>,
    /// The run, and what was last written in its folder.
    run: Option<(String, DaskReport)>,
}

struct OpenCluster {
    /// Set before the lock is waited for, so that submissions that are in line for it give up.
    closing: AtomicBool,
    state: Mutex<ClusterState>,
}

/// The open clusters, by the keys that the package gave them.
#[derive(Clone, Default)]
pub struct Clusters(Arc<Mutex<HashMap<String, Arc<OpenCluster>>>>);

impl Clusters {
    pub async fn serve(
        &self,
        services: Services,
        request: DaskRequest,
        channel: ReplyChannel,
    ) -> Result<Value> {
        let DaskRequest { cluster: key, action } = request;
        if let DaskAction::Open { caller, name, kind, security, key_folder } = action {
            let workers = Workers::plan(caller.launcher(&services)?, name, *kind).await?;
            let keys = Keys::make(security, key_folder)?;
            let shape = match &workers {
                Workers::Queue(queue) => queue.describe(),
                Workers::Steps(steps) => steps.describe(),
            };
            let answer = json!({"tls": keys.as_ref().map(|keys| &keys.files), "shape": shape});
            let state = Mutex::new(ClusterState { workers, keys, run: None });
            self.0.lock().await.insert(key, Arc::new(OpenCluster { closing: false.into(), state }));
            return Ok(answer);
        }
        let cluster = self.0.lock().await.get(&key).cloned().context("the cluster is not open")?;
        // A task of its own is not dropped with the request, so the id of a job is never lost.
        tokio::spawn(apart(async move { cluster.act(&services, action, channel).await })).await??
    }

    /// Gives back all that the clusters hold.
    pub async fn close_all(&self, session: &Session) {
        let mut closings = JoinSet::new();
        for (_, cluster) in self.0.lock().await.drain() {
            let session = session.clone();
            closings.spawn(async move {
                let mut tries = session.tries(LAST_TRIES);
                while tries.next().await {
                    let Err(error) = cluster.close().await else { break };
                    log::warn!("cannot close a Dask cluster yet: {error:#}");
                }
            });
        }
        closings.join_all().await;
    }
}

impl OpenCluster {
    async fn act(
        &self,
        services: &Services,
        action: DaskAction,
        channel: ReplyChannel,
    ) -> Result<Value> {
        if let DaskAction::Close = action {
            self.close().await?;
            return Ok(Value::Null);
        }
        let mut state = self.state.lock().await;
        let reads_only = matches!(action, DaskAction::Script { .. });
        ensure!(reads_only || !self.closing.load(Ordering::Relaxed), "the cluster is closed");
        let ClusterState { workers, run, .. } = &mut *state;
        let now = services.session().now();
        match (action, workers) {
            (DaskAction::Script { contact }, Workers::Queue(queue)) => {
                Ok(queue.sample_script(&contact).into())
            }
            (DaskAction::Begin { contact }, workers) => {
                if run.is_none() {
                    let id = match workers {
                        Workers::Queue(queue) => queue.begin(&contact).await?,
                        Workers::Steps(steps) => steps.begin().await?,
                    };
                    let report =
                        DaskReport { time: now, address: contact.address, ..DaskReport::default() };
                    journal::keep_dask_report(&id, &report);
                    *run = Some((id, report));
                }
                Ok(json!(run.as_ref().map(|(id, _)| id)))
            }
            (DaskAction::RunSteps { contact }, Workers::Steps(steps)) => {
                let ending = steps.start(&contact, channel)?;
                drop(state);
                Ok(ending.await.into())
            }
            (DaskAction::Submit { number, replaces }, Workers::Queue(queue)) => {
                queue.submit(number, replaces, services).await
            }
            (DaskAction::Cancel { number }, Workers::Queue(queue)) => {
                queue.cancel(|own| own == number).await?;
                Ok(Value::Null)
            }
            (DaskAction::Poll { counts, connected, explain }, workers) => {
                let (answer, jobs) = match workers {
                    Workers::Queue(queue) => {
                        (queue.poll(services, &connected, explain).await?, queue.lines())
                    }
                    Workers::Steps(steps) => (Value::Null, steps.lines()),
                };
                if let Some((id, report)) = run
                    && (report.counts != counts
                        || report.jobs != jobs
                        || between(report.time, now) >= HEARTBEAT)
                {
                    report.time = now;
                    report.counts = counts;
                    report.jobs = jobs;
                    journal::keep_dask_report(id, report);
                }
                Ok(answer)
            }
            _ => bail!("this kind of cluster cannot do that"),
        }
    }

    async fn close(&self) -> Result<()> {
        self.closing.store(true, Ordering::Relaxed);
        let ClusterState { workers, keys, run } = &mut *self.state.lock().await;
        let closed = match workers {
            Workers::Queue(queue) => queue.close().await,
            Workers::Steps(steps) => {
                steps.close().await;
                Ok(())
            }
        };
        *keys = None;
        if let Some((id, report)) = run.take() {
            journal::keep_dask_report(
                &id,
                &DaskReport { closed: true, jobs: Vec::new(), ..report },
            );
        }
        closed
    }
}
