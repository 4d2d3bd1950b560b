//! The options of `slurmtop dask`. Those that are serialised go to the driver as they are.

use std::ffi::OsString;
use std::ops::Not;
use std::path::PathBuf;

use clap::{Args, Subcommand};
use serde::Serialize;

/// The subcommands of `dask`.
#[derive(Debug, Subcommand)]
pub enum DaskCommand {
    /// Run a program once, with a Dask cluster on the nodes of this allocation, or on this machine
    Run(RunArgs),
    /// Keep a Dask cluster of Slurm or OAR jobs until interrupted
    Start(StartArgs),
    /// Print the script of a worker job
    Script(JobArgs),
}

/// The options that every `dask` subcommand has.
#[derive(Debug, Args, Serialize)]
pub struct Common {
    /// The Python that has Dask [default: python or python3, on PATH]
    #[arg(long, value_name = "PROGRAM")]
    #[serde(skip)]
    pub python: Option<PathBuf>,
    /// The network interface, such as ib0
    #[arg(long, value_name = "NAME")]
    interface: Option<String>,
    /// Where the scheduler serves HTTP [default: on loopback]
    #[arg(long, value_name = "HOST:PORT")]
    dashboard_address: Option<String>,
    /// Turn TLS off; whoever can reach the scheduler can then run code as you
    #[arg(long)]
    no_tls: bool,
}

/// The options of `dask run`.
#[derive(Debug, Args, Serialize)]
pub struct RunArgs {
    /// Nodes to put workers on [default: all of the allocation's]
    #[arg(long, value_name = "N")]
    nodes: Option<u32>,
    /// [default: as many as the threads and memory allow, or else as Dask would choose]
    #[arg(long, value_name = "N")]
    workers_per_node: Option<u32>,
    /// [default: the node's CPUs, shared out]
    #[arg(long, value_name = "N")]
    threads_per_worker: Option<u32>,
    /// Such as 4GB (decimal) or 4GiB; auto shares the node's memory out, and 0 lets each have it all
    #[arg(long, value_name = "SIZE", default_value = "auto")]
    memory_per_worker: String,
    /// Dask's resources, such as GPU=1,MEM=10e9
    #[arg(long, value_name = "PAIRS")]
    resources_per_worker: Option<String>,
    /// Where workers spill data; variables such as $TMPDIR are those of the node
    #[arg(long, visible_alias = "scratch", value_name = "DIR")]
    worker_scratch_directory: Option<String>,
    /// Put no workers on the node that runs the scheduler
    #[arg(long)]
    no_entry_node: bool,
    /// Of the scheduler and the workers: a name such as info, or a number
    #[arg(long, visible_alias = "silence-logs", value_name = "LEVEL", default_value = "warning")]
    log_level: String,
    /// The cluster's name, which begins those of its workers
    #[arg(short, long)]
    name: Option<String>,
    /// The option that hands the program the scheduler's address
    #[arg(
        long,
        value_name = "OPTION",
        default_value = "--dask-scheduler",
        allow_hyphen_values = true
    )]
    #[serde(skip)]
    pub scheduler_option: String,
    /// Add no option; DASK_SCHEDULER_ADDRESS is always set
    #[arg(long, conflicts_with = "scheduler_option")]
    #[serde(skip)]
    pub no_scheduler_option: bool,
    #[command(flatten)]
    #[serde(flatten)]
    pub common: Common,
    /// The program and its arguments, after --
    #[arg(last = true, required = true, value_name = "PROGRAM")]
    #[serde(skip)]
    pub words: Vec<OsString>,
}

/// What is not given comes from jobqueue.yaml.
#[derive(Debug, Args, Serialize)]
pub struct JobArgs {
    /// Submit to OAR, and not to Slurm
    #[arg(long)]
    oar: bool,
    /// The cores of each job
    #[arg(long, value_name = "N")]
    cores: Option<u32>,
    /// The memory of each job, such as 24GB (decimal) or 24GiB
    #[arg(long, value_name = "SIZE")]
    memory: Option<String>,
    /// The workers of each job [default: as Dask would choose]
    #[arg(long, value_name = "N")]
    processes: Option<u32>,
    /// The partition, or OAR's queue
    #[arg(short = 'p', long, visible_alias = "partition", value_name = "NAME")]
    queue: Option<String>,
    /// The account, or OAR's project
    #[arg(short = 'A', long, visible_alias = "project", value_name = "NAME")]
    account: Option<String>,
    /// The time limit of each job [default: 00:30:00]
    #[arg(long, visible_alias = "time", value_name = "T")]
    walltime: Option<String>,
    /// The least time that will do; Slurm may cut the limit to this, to start a job sooner
    #[arg(long, value_name = "T", conflicts_with = "oar")]
    time_min: Option<String>,
    /// Ask Slurm for this memory for each CPU, such as 2G, and not for --memory
    #[arg(long, value_name = "SIZE", conflicts_with_all = ["oar", "mem_per_gpu"])]
    mem_per_cpu: Option<String>,
    /// Ask Slurm for this memory for each GPU, and not for --memory
    #[arg(long, value_name = "SIZE", conflicts_with = "oar")]
    mem_per_gpu: Option<String>,
    /// The reservation to run in
    #[arg(long, value_name = "NAME", conflicts_with = "oar")]
    reservation: Option<String>,
    /// Go on waiting for a job that slurmtop thinks can never start
    #[arg(long, conflicts_with = "oar")]
    #[serde(skip_serializing_if = "Not::not")]
    force: bool,
    /// The name of the jobs [default: dask-worker]
    #[arg(short = 'n', long = "name", value_name = "NAME")]
    job_name: Option<String>,
    /// OAR's resources [default: /nodes=1/core=CORES]
    #[arg(long, value_name = "SPEC", requires = "oar")]
    resource_spec: Option<String>,
    /// Another option for sbatch or oarsub, such as --directive=--gres=gpu:1
    #[arg(long = "directive", value_name = "OPTION", allow_hyphen_values = true)]
    job_extra_directives: Vec<String>,
    /// Leave out the directives that hold this text, such as --skip-directive=--mem
    #[arg(long = "skip-directive", value_name = "TEXT", allow_hyphen_values = true)]
    job_directives_skip: Vec<String>,
    /// Shell lines to run before the workers
    #[arg(long = "setup", value_name = "LINES")]
    job_script_prologue: Vec<String>,
    /// Shell words to add to the workers' command
    #[arg(long = "worker-args", value_name = "WORDS", allow_hyphen_values = true)]
    worker_extra_args: Vec<String>,
    /// Where the jobs' logs go [default: the current folder]
    #[arg(long, value_name = "DIR")]
    log_directory: Option<String>,
    /// Where workers spill data; variables such as $TMPDIR are those of the node
    #[arg(long, value_name = "DIR")]
    local_directory: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    pub common: Common,
}

/// The options of `dask start`.
#[derive(Debug, Args, Serialize)]
pub struct StartArgs {
    /// Keep this many jobs [default: 1]
    #[arg(long, value_name = "N", conflicts_with_all = ["min_jobs", "max_jobs"])]
    jobs: Option<u32>,
    /// Adapt to the work, with at most this many jobs
    #[arg(long, value_name = "N")]
    max_jobs: Option<u32>,
    /// Adapt, with at least this many [default: 0]
    #[arg(long, value_name = "N", requires = "max_jobs")]
    min_jobs: Option<u32>,
    #[command(flatten)]
    #[serde(flatten)]
    pub job: JobArgs,
}
