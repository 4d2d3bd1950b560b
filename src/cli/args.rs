//! The command line, as it is typed. The rest of the program sees only validated values.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Parser, Subcommand};

use super::act::ActArgs;
use super::check::CheckArgs;
use super::dask::DaskCommand;
use super::edit::EditArgs;
use super::filter::FilterArgs;
use super::history::HistoryArgs;
use super::launch::{PipelineArgs, RetryArgs, SubmitArgs, SweepArgs};
use super::logs::LogsArgs;
use super::open::OpenArgs;
use super::options::{GlobalArgs, WatchArgs};
use super::remote::serve::ServeArgs;
use super::runs::RunsArgs;
use super::shell::ShellArgs;
use crate::model::units::parse_period;
use crate::request::resources::ResourceArgs;

const EXAMPLES: &str = "\
Examples:
  slurmtop                                 the dashboard
  slurmtop --name Imagenet --until-empty   watch those jobs, and return when they are gone
  slurmtop why 123                         why it waits, or why it failed
  slurmtop free --gpus 4 --time 2h         where that would start now
  slurmtop limits                          budgets, limits and coming maintenance
  slurmtop check job.sh                    what would go wrong with a batch script
  slurmtop sweep --gpus 1,2,4 train.py     three jobs, followed as one run
  slurmtop -H jz,mila                      your jobs on two clusters, over ssh
  slurmtop jobs --all --json               everyone's jobs, for a script
  slurmtop --demo                          try it without a cluster

Exit status:
  0    done; every job waited for completed
  1    a job waited for failed, timed out or was cancelled
  2    slurmtop could not do all that was asked
  3    the jobs left the queue, but an outcome cannot be learnt
  124  --timeout passed
  130  interrupted";

/// A terminal dashboard for Slurm clusters
#[derive(Debug, Parser)]
#[command(version, bin_name = "slurmtop", after_help = EXAMPLES, max_term_width = 100)]
// As with sbatch, the last of an option holds, so that advice can be added to a command.
#[command(args_override_self = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub filter: FilterArgs,
    #[command(flatten)]
    pub watch: WatchArgs,
    /// Exit with 2 if no job matches at the start
    #[arg(long, requires = "until_empty")]
    pub require_match: bool,
    #[command(flatten)]
    pub global: GlobalArgs,
}

/// The subcommands.
#[derive(Debug, Subcommand)]
pub enum Command {
    /// List the jobs in the queue
    Jobs {
        /// Add the progress and the alerts of your running jobs, from their logs
        #[arg(long)]
        progress: bool,
        #[command(flatten)]
        filter: FilterArgs,
    },
    /// Show how full each partition is
    Partitions(FilterArgs),
    /// List the nodes, with their load and their jobs
    Nodes(FilterArgs),
    /// Show who holds how much, by user and by account
    Users(FilterArgs),
    /// List finished jobs, with what they used of what they asked for
    History(HistoryArgs),
    /// Show which partitions have room for a request now
    Free(ResourceArgs),
    /// Show your budgets, limits and fair share, and coming maintenance
    Limits {
        /// List every account, QoS, partition and reservation, not only those that matter most
        #[arg(short, long)]
        all: bool,
    },
    /// Explain why a job waits, or why it ended
    Why {
        /// A job id, such as 123 or 123_4, or a run: its id, its name or `last` [default: your latest job]
        #[arg(value_name = "JOB|RUN")]
        job: Option<String>,
    },
    /// Print the end of a job's log
    Logs(LogsArgs),
    /// Open a shell inside a running job, or in a new allocation
    Shell(ShellArgs),
    /// Start Jupyter on a compute node, and print the address to open
    Open(Box<OpenArgs>),
    /// Say what would go wrong with a batch script, and what it costs
    Check(CheckArgs),
    /// Submit one job
    Submit(Box<SubmitArgs>),
    /// Submit a job for each GPU count, command and set of parameters
    Sweep(Box<SweepArgs>),
    /// Submit the steps of a pipeline file, each as a job
    ///
    /// Resources that are given here replace those under [defaults] in the file.
    Pipeline(Box<PipelineArgs>),
    /// Start a Dask cluster, in an allocation or as Slurm or OAR jobs
    #[command(subcommand)]
    Dask(Box<DaskCommand>),
    /// List what you launched, or show one run
    Runs(RunsArgs),
    /// Run a job again, or the failed part of an array or a run
    Retry(Box<RetryArgs>),
    /// Cancel jobs, by id or by filter; --name compares whole names
    Cancel(ActArgs),
    /// Change jobs that wait: their time, partition, QoS, memory and more
    Edit(Box<EditArgs>),
    /// Keep waiting jobs from starting, by id or by filter
    Hold(ActArgs),
    /// Let held jobs start, by id or by filter
    Release(ActArgs),
    /// Put jobs that have started back in the queue, by id or by filter
    Requeue(ActArgs),
    /// For administrators: read the cluster once for a whole login node
    Publish {
        /// The folder to write, which the site's configuration names under [published]
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// Time between polls, such as 10s or 1m [default: 5s]
        #[arg(long, value_name = "T", value_parser = parse_period)]
        interval: Option<Duration>,
    },
    /// Check what works on this cluster, and say why the rest does not
    Doctor,
    /// Print a completion script
    Completions {
        /// The shell to print it for
        shell: clap_complete::Shell,
    },
    /// Print the manual page
    Man,
    /// Serve the Python package
    #[command(hide = true)]
    PythonBridge,
    /// Serve slurmtop on another host, which has logged in with -H
    #[command(hide = true)]
    Serve(ServeArgs),
}

impl Cli {
    /// The options that choose the jobs to show, if the subcommand has them.
    pub(super) fn filter(&self) -> Option<&FilterArgs> {
        match &self.command {
            None => Some(&self.filter),
            Some(
                Command::Jobs { filter, .. }
                | Command::Partitions(filter)
                | Command::Nodes(filter)
                | Command::Users(filter),
            ) => Some(filter),
            Some(Command::History(args)) => Some(&args.filter),
            Some(_) => None,
        }
    }

    /// Whether it asks once and changes nothing, so that a floor holds for it. `doctor` must try Slurm itself.
    pub(super) fn only_looks(&self) -> bool {
        match &self.command {
            Some(Command::Logs(args)) => !args.follow,
            Some(
                Command::Jobs { .. }
                | Command::Partitions(_)
                | Command::Nodes(_)
                | Command::Users(_)
                | Command::History(_)
                | Command::Free(_)
                | Command::Limits { .. }
                | Command::Why { .. }
                | Command::Check(_)
                | Command::Runs(_),
            ) => true,
            Some(_) => false,
            None => !self.watch.until_empty && !self.watch.has_dashboard(self.global.json),
        }
    }

    /// The options of a wait, wherever they were given.
    pub fn watch(&self) -> &WatchArgs {
        match &self.command {
            Some(Command::Submit(args)) => &args.launch.watch,
            Some(Command::Sweep(args)) => &args.launch.watch,
            Some(Command::Pipeline(args)) => &args.launch.watch,
            Some(Command::Retry(args)) => &args.launch.watch,
            _ => &self.watch,
        }
    }
}
