//! Workers that are steps of the enclosing job, or processes on this machine if there is none.

use std::collections::VecDeque;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};

use crate::bridge::{ReplyChannel, quote};
use crate::host::caller::Caller;
use crate::host::debug_log::OrLog;
use crate::host::exec::Helper;
use crate::host::journal::host;
use crate::launch::dask::Contact;
use crate::launch::dask::allocation::{AllocationOptions, WorkerGroup};
use crate::model::listing::Listing;
use crate::model::node::{Node, NodeShare};
use crate::model::units::Bytes;
use crate::plan::dask::DaskCluster;
use crate::query::Query;
use crate::scheduler::slurm::{self, allocation};
use crate::session::Performed;
use crate::submit::{Launcher, Submission};
use crate::text::{plural, printable};

const QUOTED_LINES: usize = 15;

/// What Dask finds this process to have, within its control group.
#[derive(Deserialize)]
pub struct Machine {
    cpus: u32,
    memory: u64,
}

impl Machine {
    fn share(&self, caller: &Caller) -> NodeShare {
        let lists = ["CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"]
            .into_iter()
            .filter_map(|name| caller.variable(name));
        let gpus = lists.map(|list| list.split(',').count() as u32).max().unwrap_or(0);
        NodeShare { node: "this machine".into(), cpus: self.cpus, memory: Bytes(self.memory), gpus }
    }
}

/// A cluster's workers, in groups of nodes that are alike.
pub struct Steps {
    launcher: Launcher,
    name: String,
    options: AllocationOptions,
    /// The enclosing job, if there is one.
    job: Option<u32>,
    groups: Vec<WorkerGroup>,
    warnings: Vec<String>,
    /// Keeps the run's journal open.
    submission: Option<Submission>,
    /// Each step holds a receiver until it has ended.
    stop: watch::Sender<bool>,
}

impl Steps {
    pub async fn plan(
        launcher: Launcher,
        name: String,
        options: AllocationOptions,
        machine: Machine,
    ) -> Result<Self> {
        let caller = &launcher.caller;
        let job = caller.variable("SLURM_JOB_ID").map(str::parse::<u32>).transpose();
        let job = job.context("SLURM_JOB_ID is no job's id")?;
        let (groups, warnings) = match job {
            Some(job) => {
                let shares = shares(&launcher, job).await?;
                let host = host();
                let entry = caller.variable("SLURMD_NODENAME").or(host.split('.').next());
                (options.spread(&shares, entry)?, Vec::new())
            }
            None => {
                let (group, warnings) = options.locally(&machine.share(caller))?;
                (vec![group], warnings)
            }
        };
        Ok(Self {
            launcher,
            name,
            options,
            job,
            groups,
            warnings,
            submission: None,
            stop: watch::Sender::new(false),
        })
    }

    pub fn describe(&self) -> Value {
        let suffixes = |group: &WorkerGroup| -> Vec<String> {
            let nodes =
                group.nodes.iter().map(|node| if self.job.is_some() { node } else { "local" });
            nodes
                .flat_map(|node| {
                    (0..group.shape.workers).map(move |index| format!("-{node}-{index}"))
                })
                .collect()
        };
        let suffixes: Vec<String> = self.groups.iter().flat_map(suffixes).collect();
        json!({
            "suffixes": suffixes,
            "local": self.job.is_none(),
            "lines": self.lines(),
            "warnings": self.warnings,
        })
    }

    pub fn lines(&self) -> Vec<String> {
        let line = |WorkerGroup { nodes, shape }: &WorkerGroup| {
            let place = match (&nodes[..], self.job) {
                (_, None) => nodes.concat(),
                ([node], Some(job)) => format!("{node}, in job {job}"),
                (_, Some(job)) => format!("each of {} nodes of job {job}", nodes.len()),
            };
            let workers = plural(shape.workers.into(), "worker");
            let threads = plural(shape.threads.into(), "thread");
            let mut line = format!("{workers} of {threads} and {} on {place}", shape.memory);
            if shape.gpus > 0 {
                line += &format!(", sharing out {}", plural(shape.gpus.into(), "GPU"));
            }
            line
        };
        self.groups.iter().map(line).collect()
    }

    pub async fn begin(&mut self) -> Result<String> {
        let cluster = DaskCluster { manager: None, script: String::new() };
        let prepared = self.launcher.dask(&self.name, cluster).await?;
        let submission = Submission::begin(&self.launcher.session, prepared).await?;
        Ok(self.submission.insert(submission).run().to_owned())
    }

    fn start_group(&self, group: &WorkerGroup, contact: &Contact) -> Result<Helper> {
        let Launcher { session, caller, .. } = &self.launcher;
        // The shape of the job's own tasks must not become that of the step.
        let mut variables = caller.variables.clone();
        variables.retain(|name, _| {
            !slurm::is_job_variable(&name.to_string_lossy()) && name != "SLURMD_NODENAME"
        });
        let script = self.options.script(&self.name, group.shape, contact);
        let Some(job) = self.job else {
            return Helper::start(
                Path::new("bash"),
                &["-c".into(), script],
                &caller.folder,
                &variables,
            );
        };
        let step =
            allocation::step(job, &group.nodes, group.shape.gpus, &script, &session.target());
        match session.start_step(&step, &caller.folder, &variables)? {
            Performed::Done(helper) => Ok(helper),
            Performed::Rehearsed(_) => bail!("a replay starts nothing"),
        }
    }

    /// Starts the workers, whose output goes to `channel`. The future says how they ended, once all
    /// have or one has failed.
    pub fn start(
        &mut self,
        contact: &Contact,
        channel: ReplyChannel,
    ) -> Result<impl Future<Output = String> + use<>> {
        let (endings, mut ended) = mpsc::unbounded_channel();
        for group in &self.groups {
            let child = self.start_group(group, contact)?;
            let endings = endings.clone();
            let mut stop = self.stop.subscribe();
            tokio::spawn(async move {
                let mut last = VecDeque::new();
                let pass_on = |line: String| {
                    channel.send(&line);
                    last.push_back(printable(&line).into_owned());
                    last.drain(..last.len().saturating_sub(QUOTED_LINES));
                };
                let stopped = async { stop.changed().await.or_log("await the order to stop") };
                let status = child.follow(pass_on, stopped).await;
                endings.send((status, last)).or_log("say how workers ended");
            });
        }
        drop(endings);
        Ok(async move {
            while let Some((status, last)) = ended.recv().await {
                if status != 0 {
                    let quoted = quote::lines(&last);
                    return format!("the workers ended with status {status}{quoted}");
                }
            }
            "the workers have all stopped".to_owned()
        })
    }

    pub async fn close(&mut self) {
        self.stop.send_replace(true);
        self.stop.closed().await;
        self.submission = None;
    }
}

/// What the enclosing job holds on each of its nodes.
async fn shares(Launcher { session, caller, .. }: &Launcher, job: u32) -> Result<Vec<NodeShare>> {
    let held = session
        .ask(|readings| readings.require::<Vec<NodeShare>>(Query::Allocation(job)).cloned())
        .await;
    let mut shares = held.with_context(|| format!("cannot read the allocation of job {job}"))?;
    ensure!(
        !shares.is_empty(),
        "SLURM_JOB_ID names job {job}, which is not running; unset it for a local cluster"
    );
    if let Some(counts) =
        caller.variable("SLURM_JOB_CPUS_PER_NODE").and_then(allocation::cpus_per_node)
        && counts.len() == shares.len()
    {
        for (share, cpus) in shares.iter_mut().zip(counts) {
            share.cpus = share.cpus.min(cpus);
        }
    }
    if shares.iter().all(|share| share.memory.0 > 0) {
        return Ok(shares);
    }
    // Where Slurm does not allocate memory, the job's part of a node is taken to go with its CPUs.
    let nodes = session.ask(|readings| readings.shared::<Listing<Node>>(Query::Nodes)).await;
    let nodes = nodes.context("cannot learn the memory of the job's nodes")?;
    for share in shares.iter_mut().filter(|share| share.memory.0 == 0) {
        let node = nodes.rows.iter().find(|node| node.name == share.node);
        let node = node.with_context(|| format!("cannot learn the memory of {}", share.node))?;
        share.memory = Bytes(node.memory.0 / u64::from(node.cpus.max(1)) * u64::from(share.cpus));
    }
    Ok(shares)
}
