//! The options that several subcommands share.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use crate::model::error::{BadRequest, bad_request};
use crate::model::units::parse_period;
use crate::output;

/// The options of the dashboard and of a wait.
#[derive(Debug, Args)]
#[command(next_help_heading = "Watching")]
pub struct WatchArgs {
    /// Time between polls, such as 10s or 1m [default: 5s]
    #[arg(long, value_name = "T", value_parser = parse_period)]
    pub interval: Option<Duration>,
    /// Wait for the matching jobs to end, and exit with their outcome
    #[arg(long)]
    pub until_empty: bool,
    /// With --until-empty: end only once no job has matched for this long, as between a workflow's waves
    #[arg(long, value_name = "T", value_parser = parse_period, requires = "until_empty")]
    pub linger: Option<Duration>,
    /// Stop after this long, with exit status 124; the jobs are left alone
    #[arg(long, value_name = "T", value_parser = parse_period)]
    pub timeout: Option<Duration>,
    /// Print text instead of opening the dashboard
    #[arg(long)]
    pub plain: bool,
    /// Ring the bell and send a desktop notification when jobs start, end, fail or get an alert
    #[arg(long)]
    pub notify: bool,
}

/// The options that may stand on either side of any subcommand.
#[derive(Debug, Args)]
#[command(next_help_heading = "Anywhere")]
pub struct GlobalArgs {
    /// Print JSON; a wait prints one object per line
    #[arg(long, global = true)]
    pub json: bool,
    /// Replay a built-in recording; needs no cluster
    #[arg(long, global = true)]
    pub demo: bool,
    /// Replay a recording
    #[arg(long, global = true, value_name = "DIR")]
    pub replay: Option<PathBuf>,
    /// Save Slurm's raw replies in a folder
    #[arg(long, global = true, value_name = "DIR")]
    pub record: Option<PathBuf>,
    /// With --record: replace the names of users, accounts and jobs, and paths; leave out logs
    #[arg(long, global = true)]
    pub redact: bool,
    /// Read this file instead of ~/.config/slurmtop/config.toml
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The site profile for launches, by name or as a file [default: by the cluster's name]
    #[arg(long, global = true, value_name = "NAME")]
    pub site: Option<String>,
    /// Clusters that share accounting with this one, as a comma list [default: $SLURM_CLUSTERS]
    #[arg(short = 'M', long, global = true, value_name = "NAME")]
    pub clusters: Option<String>,
    /// Reach these clusters over ssh, as a comma list; "local" is this machine's
    #[arg(short = 'H', long, global = true, value_name = "HOST")]
    pub host: Vec<String>,
    /// With -H: the folder on the cluster to launch from [default: your home there]
    #[arg(global = true, value_name = "DIR", id = "remote_folder", long = "folder")]
    pub folder: Option<String>,
}

impl WatchArgs {
    pub fn has_dashboard(&self, json: bool) -> bool {
        output::is_terminal() && !self.plain && !json
    }
}

impl GlobalArgs {
    /// Refuses options that do not go together, which clap misses on either side of a subcommand.
    pub fn refuse_conflicts(&self) -> Result<(), BadRequest> {
        let sources = [
            ("demo", self.demo),
            ("replay", self.replay.is_some()),
            ("record", self.record.is_some()),
            ("clusters", self.clusters.is_some()),
            ("host", !self.host.is_empty()),
        ];
        let given: Vec<&str> =
            sources.iter().filter(|(_, is_given)| *is_given).map(|(name, _)| *name).collect();
        if let [first @ ("demo" | "replay"), second, ..] = given[..] {
            return Err(bad_request!("--{first} cannot be used with --{second}").of_option(second));
        }
        if self.redact && self.record.is_none() {
            return Err(bad_request!("--redact needs --record DIR").of_option("redact"));
        }
        Ok(())
    }
}
