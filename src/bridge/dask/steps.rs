//! Workers that are steps of the enclosing job, or processes on this machine if there is none.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};

use crate::bridge::Channel;
use crate::host::exec;
use crate::host::journal::host;
use crate::launch::dask::Contact;
use crate::launch::dask::allocation::{AllocationOptions, WorkerGroup};
use crate::model::error::BadRequest;
use crate::model::node::NodeShare;
use crate::model::units::Bytes;
use crate::plan::dask::DaskCluster;
use crate::query::Query;
use crate::query::store::Store;
use crate::scheduler::CommandExit;
use crate::scheduler::slurm::{self, Tool, allocation};
use crate::submit::{Launcher, Submission};
use crate::text::{plural, printable};

const QUOTED_LINES: usize = 15;

/// What Dask finds this process to have, within its control group.
#[derive(Deserialize)]
pub struct Machine {
    cpus: u32,
    memory: u64,
}

pub struct Steps {
    launcher: Launcher,
    name: String,
    options: AllocationOptions,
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
        let job = caller
            .variable("SLURM_JOB_ID")
            .map(str::parse::<u32>)
            .transpose()
            .context("SLURM_JOB_ID is no job's id")?;
        let (groups, warnings) = match job {
            Some(job) => {
                let shares = shares(&launcher, job).await?;
                let host = host();
                let entry = caller.variable("SLURMD_NODENAME").or(host.split('.').next());
                (options.spread(&shares, entry).map_err(BadRequest::from)?, Vec::new())
            }
            None => {
                let lists = ["CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"]
                    .map(|name| caller.variable(name));
                let gpus = lists
                    .into_iter()
                    .flatten()
                    .map(|list| list.split(',').count() as u32)
                    .max()
                    .unwrap_or(0);
                let share = NodeShare {
                    node: "this machine".into(),
                    cpus: machine.cpus,
                    memory: Bytes(machine.memory),
                    gpus,
                };
                let (group, warnings) = options.locally(&share).map_err(BadRequest::from)?;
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
        json!({"suffixes": suffixes, "local": self.job.is_none(), "lines": self.lines(), "warnings": self.warnings})
    }

    pub fn lines(&self) -> Vec<String> {
        let line = |WorkerGroup { nodes, shape }: &WorkerGroup| {
            let place = match (&nodes[..], self.job) {
                ([_], None) => nodes.concat(),
                ([node], Some(job)) => format!("{node}, in job {job}"),
                (_, job) => format!("each of {} nodes of job {}", nodes.len(), job.unwrap_or(0)),
            };
            let gpus = (shape.gpus > 0)
                .then(|| format!(", sharing out {}", plural(shape.gpus.into(), "GPU")));
            let (workers, threads) =
                (plural(shape.workers.into(), "worker"), plural(shape.threads.into(), "thread"));
            let memory = shape.memory;
            format!("{workers} of {threads} and {memory} on {place}{}", gpus.unwrap_or_default())
        };
        self.groups.iter().map(line).collect()
    }

    pub async fn begin(&mut self) -> Result<String> {
        let cluster = DaskCluster { manager: None, script: String::new() };
        let prepared = self.launcher.dask(&self.name, cluster).await?;
        let submission = Submission::begin(&self.launcher.source, prepared).await?;
        Ok(self.submission.insert(submission).run().to_owned())
    }

    fn command(&self, group: &WorkerGroup, contact: &Contact) -> Result<(PathBuf, Vec<String>)> {
        let script = self.options.script(&self.name, group.shape, contact);
        let Some(job) = self.job else {
            return Ok(("bash".into(), vec!["-c".into(), script]));
        };
        let cluster = self.launcher.source.cluster().context("a replay starts nothing")?;
        let step = allocation::step(job, &group.nodes, group.shape.gpus, &script, &cluster.target);
        Ok((cluster.path(Tool::Srun).to_owned(), step.args))
    }

    /// Their output goes to `channel`. The future says how they ended, once all have or one has failed.
    pub fn start(
        &mut self,
        contact: &Contact,
        channel: Channel,
    ) -> Result<impl Future<Output = String> + use<>> {
        let caller = &self.launcher.caller;
        // The shape of the job's own tasks must not become that of the step.
        let mut variables = caller.variables.clone();
        variables.retain(|name: &OsString, _| {
            !slurm::is_job_variable(&name.to_string_lossy()) && name != "SLURMD_NODENAME"
        });
        let (endings, mut ended) = mpsc::unbounded_channel();
        for group in &self.groups {
            let (program, args) = self.command(group, contact)?;
            let child =
                exec::Helper::start(Path::new(&program), &args, &caller.folder, &variables)?;
            let (endings, mut stop) = (endings.clone(), self.stop.subscribe());
            tokio::spawn(async move {
                let mut last = VecDeque::new();
                let pass_on = |line: String| {
                    channel.send(&line);
                    last.push_back(printable(&line).into_owned());
                    last.drain(..last.len().saturating_sub(QUOTED_LINES));
                };
                let status = child.follow(pass_on, async { _ = stop.changed().await }).await;
                let _ = endings.send((status, last));
            });
        }
        drop(endings);
        Ok(async move {
            while let Some((status, last)) = ended.recv().await {
                if status != 0 {
                    let quoted: String = last.iter().map(|line| format!("\n  | {line}")).collect();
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

async fn shares(launcher: &Launcher, job: u32) -> Result<Vec<NodeShare>> {
    let (source, caller) = (&launcher.source, &launcher.caller);
    let cluster = source.cluster().context("a replay starts nothing")?;
    let output = cluster.run(&allocation::command(job, &cluster.target)).await;
    ensure!(
        output.ending == CommandExit::Exited(0),
        "cannot read the allocation of job {job}: {}",
        output.stderr.trim()
    );
    let stdout = String::from_utf8_lossy(&output.stdout);
    let mut shares = allocation::shares(&stdout);
    ensure!(
        stdout.contains("JobState=RUNNING") && !shares.is_empty(),
        "SLURM_JOB_ID names job {job}, which is not running; unset it for a local cluster"
    );
    let counts = caller.variable("SLURM_JOB_CPUS_PER_NODE").and_then(allocation::cpus_per_node);
    if let Some(counts) = counts.filter(|counts| counts.len() == shares.len()) {
        shares.iter_mut().zip(counts).for_each(|(share, cpus)| share.cpus = share.cpus.min(cpus));
    }
    // Where Slurm does not allocate memory, the job's part of a node is taken to go with its CPUs.
    if shares.iter().any(|share| share.memory.0 == 0) {
        let mut store = Store::default();
        source.fetch(&mut store, [Query::Nodes]).await;
        for share in shares.iter_mut().filter(|share| share.memory.0 == 0) {
            let node = store
                .nodes()
                .and_then(|nodes| nodes.rows.iter().find(|node| node.name == share.node));
            let node =
                node.with_context(|| format!("cannot learn the memory of {}", share.node))?;
            share.memory =
                Bytes(node.memory.0 / u64::from(node.cpus.max(1)) * u64::from(share.cpus));
        }
    }
    Ok(shares)
}
