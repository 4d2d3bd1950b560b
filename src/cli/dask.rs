//! `slurmtop dask`. The scheduler is Dask's own, so it runs in the user's Python, driven by the copy
//! of the package that is built in.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::{Args, Subcommand};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::interruptible;
use super::options::GlobalArgs;
use crate::host::exec;
use crate::host::exec::Helper;
use crate::host::signals::ExitSignals;
use crate::launch::bash::quote;
use crate::model::exit_status::ExitStatus;
use crate::output::{json, note, print};
use crate::text::printable;

/// Each file of the package, by its path under `python/`.
const PACKAGE: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/package.rs"));
const BOOTSTRAP: &str = include_str!("../../python/bootstrap.py");

#[derive(Debug, Subcommand)]
pub enum DaskCommand {
    /// Run a program once, with a Dask cluster on the nodes of this allocation, or on this machine
    Run(RunArgs),
    /// Keep a Dask cluster of Slurm or OAR jobs until interrupted
    Start(StartArgs),
    /// Print the script of a worker job
    Script(JobArgs),
}

#[derive(Debug, Args, Serialize)]
pub struct Common {
    /// The Python that has Dask [default: python or python3, on PATH]
    #[arg(long, value_name = "PROGRAM")]
    #[serde(skip)]
    python: Option<PathBuf>,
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
    scheduler_option: String,
    /// Add no option; DASK_SCHEDULER_ADDRESS is always set
    #[arg(long, conflicts_with = "scheduler_option")]
    #[serde(skip)]
    no_scheduler_option: bool,
    #[command(flatten)]
    #[serde(flatten)]
    common: Common,
    /// The program and its arguments, after --
    #[arg(last = true, required = true, value_name = "PROGRAM")]
    #[serde(skip)]
    words: Vec<OsString>,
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
    common: Common,
}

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
    job: JobArgs,
}

/// What the driver says, a line at a time.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum DriverMessage {
    Ready(Ready),
    Script(String),
    Error(String),
}

#[derive(Deserialize, Serialize)]
struct Ready {
    address: String,
    run: Option<String>,
    dashboard: String,
    /// What makes `Client()` and `Client(address)` work.
    environment: BTreeMap<String, String>,
}

pub async fn run(command: &DaskCommand, global: &GlobalArgs) -> Result<ExitStatus> {
    let (name, common, options) = match command {
        DaskCommand::Run(args) => ("run", &args.common, json!(args)),
        DaskCommand::Start(args) => ("start", &args.job.common, json!(args)),
        DaskCommand::Script(args) => ("script", &args.common, json!(args)),
    };
    if global.demo || global.replay.is_some() || global.record.is_some() {
        bail!("a Dask cluster can be neither recorded nor replayed");
    }
    let python = python(common)?;
    let program = match command {
        DaskCommand::Run(args) => Some(program(args, &python)?),
        _ => None,
    };
    let mut exit_signals = ExitSignals::listen()?;
    let mut driver = driver(&python, name, options, global).await?;
    let first = tokio::select! {
        word = next_word(&mut driver) => Ok(word),
        status = exit_signals.next() => Err(status),
    };
    let result = match (first, command, program) {
        (Err(status), ..) => Ok(status),
        (Ok(DriverMessage::Error(why)), ..) => Err(anyhow::anyhow!(why)),
        (Ok(DriverMessage::Script(script)), ..) => show_script(&script, global.json),
        (Ok(DriverMessage::Ready(ready)), DaskCommand::Run(args), Some(mut words)) => {
            let option = Some(&args.scheduler_option)
                .filter(|option| !args.no_scheduler_option && !option.is_empty());
            words.extend(
                option.into_iter().flat_map(|option| [option.into(), (&ready.address).into()]),
            );
            exec::wrapped(&words, &ready.environment).await.map(ExitStatus::OfChild)
        }
        (Ok(DriverMessage::Ready(ready)), ..) => {
            interruptible(keep(&mut driver, &ready, global.json)).await
        }
    };
    driver.finish().await;
    result.or_else(|error| {
        // A log's lines stay lines.
        let text = format!("{error:#}");
        let Some((first, rest)) = text.split_once('\n') else { return Err(error) };
        std::iter::once(first).chain(rest.lines()).for_each(note);
        Ok(ExitStatus::Trouble)
    })
}

fn python(common: &Common) -> Result<PathBuf> {
    match &common.python {
        Some(python) => exec::locate(python)
            .with_context(|| format!("--python: there is no program {python:?} to run")),
        None => ["python", "python3"]
            .iter()
            .find_map(|name| exec::locate(name.as_ref()))
            .context("there is no Python on PATH; name one that has Dask with --python"),
    }
}

/// It is looked for before anything is started.
fn program(args: &RunArgs, python: &std::path::Path) -> Result<Vec<OsString>> {
    let first = PathBuf::from(&args.words[0]);
    let is_script = first.extension().is_some_and(|ending| ending == "py") && first.is_file();
    if !is_script && exec::locate(&first).is_none() {
        bail!("there is no program {first:?} to run");
    }
    let opening = [python.into(), "-u".into()].into_iter().filter(|_| is_script);
    Ok(opening.chain(args.words.iter().cloned()).collect())
}

async fn driver(
    python: &std::path::Path,
    command: &str,
    options: Value,
    global: &GlobalArgs,
) -> Result<Helper> {
    let config = global.config.as_ref().map(|file| format!("--config={}", file.display()));
    let cluster = global.clusters.as_ref().map(|name| format!("--clusters={name}"));
    let request = json!({
        "package": PACKAGE.iter().copied().collect::<BTreeMap<_, _>>(),
        "binary": std::env::current_exe()?,
        "binary_options": config.into_iter().chain(cluster).collect::<Vec<_>>(),
        "command": command,
        "options": options,
    });
    Helper::with_request(python, &["-c".into(), BOOTSTRAP.into()], &format!("{request}\n")).await
}

/// A Python may print anything as it starts.
async fn next_word(driver: &mut Helper) -> DriverMessage {
    while let Some(line) = driver.line().await {
        if let Ok(word) = serde_json::from_str(&line) {
            return word;
        }
    }
    DriverMessage::Error("the Python that runs the scheduler has ended".into())
}

fn show_script(script: &str, as_json: bool) -> Result<ExitStatus> {
    match as_json {
        true => json::print(&json!({"script": script}))?,
        false => {
            print(&script.lines().map(|line| format!("{}\n", printable(line))).collect::<String>())?
        }
    }
    Ok(ExitStatus::Done)
}

async fn keep(driver: &mut Helper, ready: &Ready, as_json: bool) -> Result<ExitStatus> {
    let exports: String = ready
        .environment
        .iter()
        .map(|(name, value)| format!("  export {name}={}\n", quote(value)))
        .collect();
    match as_json {
        true => json::print(ready)?,
        false => print(&format!(
            "Scheduler: {}\nDashboard: {}\nRun:       {}\n\nWith these variables set, Client() connects to it:\n\n{exports}\nCtrl-C closes the cluster and cancels its jobs.\n",
            ready.address,
            ready.dashboard,
            ready.run.as_deref().unwrap_or("-"),
        ))?,
    }
    loop {
        if let DriverMessage::Error(why) = next_word(driver).await {
            bail!(why);
        }
    }
}
