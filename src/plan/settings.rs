//! Everything that can be said about a launch. One struct serves the options, the sweep file and
//! the journal, so the three cannot drift apart; its keys are a promise.

use std::collections::HashMap;
use std::ops::Not;

use clap::Args;
use serde::{Deserialize, Serialize};

use super::points::RandomSearch;
use super::values::{Mebibytes, Minutes, Param, PreLimitSignal, one_or_many, params};
use crate::model::error::{BadRequest, bad_request};

/// The most that a count such as `--nodes` may be.
const LARGEST_COUNT: u32 = 1_000_000;
/// The settings that slurmtop works out, and that no file may give.
const ONLY_STORED: [&str; 2] = ["paired", "search"];
pub const ONE_KIND_OF_MEMORY: &str = "give only one of --mem, --mem-per-cpu and --mem-per-gpu";

/// The options of a launch, as the user gave them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Args, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[command(next_help_heading = "Resources")]
pub struct LaunchSettings {
    /// GPUs for the job; in a sweep, a list such as 1,2,4,8
    #[arg(long, value_name = "N", value_delimiter = ',')]
    #[serde(deserialize_with = "one_or_many")]
    pub gpus: Vec<u32>,
    /// The type of GPU, such as a100
    #[arg(long, value_name = "TYPE")]
    pub gpu_type: Option<String>,
    /// Nodes [default: as few as hold the GPUs]
    #[arg(long, value_name = "N")]
    pub nodes: Option<u32>,
    /// CPUs for each task [default: the cores that go with its GPUs]
    #[arg(long, visible_alias = "cpus-per-task", value_name = "N")]
    pub cpus: Option<u32>,
    /// Memory on each node, such as 16G
    #[arg(long, value_name = "SIZE")]
    pub mem: Option<Mebibytes>,
    /// Memory for each CPU, in place of --mem
    #[arg(long, value_name = "SIZE")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mem_per_cpu: Option<Mebibytes>,
    /// Memory for each GPU, in place of --mem
    #[arg(long, value_name = "SIZE")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mem_per_gpu: Option<Mebibytes>,
    /// The time limit, such as 2h30m; a bare number is minutes [default in a sweep: 2h]
    #[arg(short, long, value_name = "T")]
    pub time: Option<Minutes>,
    /// The least time that will do; Slurm may cut the limit to this, to start the job sooner
    #[arg(long, value_name = "T")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_min: Option<Minutes>,
    /// The partition [default: the default one, or else the only one that fits]
    #[arg(short, long, value_name = "NAME")]
    pub partition: Option<String>,
    /// The quality of service
    #[arg(short, long, value_name = "NAME")]
    pub qos: Option<String>,
    /// The account to charge
    #[arg(short = 'A', long, value_name = "NAME")]
    pub account: Option<String>,
    /// The reservation to run in; '' for none
    #[arg(long, value_name = "NAME")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reservation: Option<String>,
    /// Node features, such as v100-32g
    #[arg(long, value_name = "FEATURES")]
    pub constraint: Option<String>,
    /// Whole nodes
    #[arg(long)]
    pub exclusive: bool,

    /// The name of the jobs [default: that of the script]
    #[arg(short, long, help_heading = "Launch")]
    pub name: Option<String>,
    /// Start only once these jobs or runs have completed
    #[arg(long, value_name = "JOB|RUN", value_delimiter = ',', help_heading = "Launch")]
    #[serde(deserialize_with = "one_or_many")]
    pub after: Vec<String>,
    /// Run from a copy of the files that git tracks, so that later edits do not reach the jobs
    #[arg(long, help_heading = "Launch")]
    pub snapshot: bool,
    /// Record this variable, with its present value or another, for the jobs and for retries
    #[arg(long, value_name = "NAME[=VALUE]", help_heading = "Launch")]
    #[serde(deserialize_with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    pub env: Vec<String>,
    /// Leave it to Slurm to judge the jobs; the cost ceiling still holds
    #[arg(long, help_heading = "Launch")]
    // It is said anew for each attempt, so neither a file nor a journal has it.
    #[serde(skip)]
    pub force: bool,

    /// Start one task for this many GPUs [default in a sweep: 1]
    #[arg(long, value_name = "N", help_heading = "Tasks")]
    pub gpus_per_task: Option<u32>,
    /// Start this many tasks on each node
    #[arg(long, value_name = "N", help_heading = "Tasks")]
    pub tasks_per_node: Option<u32>,
    /// The command starts its own ranks, as torchrun does: start it once on each node
    #[arg(long, help_heading = "Tasks")]
    pub own_ranks: bool,
    /// Let each task see only its own share of the node's GPUs
    #[arg(long, help_heading = "Tasks")]
    #[serde(skip_serializing_if = "Not::not")]
    pub bind_gpus: bool,
    /// Do not set RANK, LOCAL_RANK and WORLD_SIZE
    #[arg(long, help_heading = "Tasks")]
    #[serde(skip_serializing_if = "Not::not")]
    pub no_ranks: bool,

    /// Load this environment module
    #[arg(long = "module", value_name = "NAME", help_heading = "Script")]
    #[serde(alias = "module", deserialize_with = "one_or_many")]
    pub modules: Vec<String>,
    /// Run in this Singularity or Apptainer image
    #[arg(long, visible_alias = "singularity", value_name = "FILE", help_heading = "Script")]
    pub image: Option<String>,
    /// Shell lines to run before the command
    #[arg(long, value_name = "LINES", help_heading = "Script")]
    #[serde(deserialize_with = "one_or_many")]
    pub setup: Vec<String>,
    /// Another option for sbatch, such as --directive=--nice=10
    #[arg(
        long = "directive",
        value_name = "OPTION",
        allow_hyphen_values = true,
        help_heading = "Script"
    )]
    #[serde(deserialize_with = "one_or_many")]
    pub directives: Vec<String>,
    /// Put NCCL's traces in the log
    #[arg(long, help_heading = "Script")]
    pub verbose: bool,
    /// Have Slurm send mail to this address
    #[arg(long, value_name = "ADDRESS", help_heading = "Script")]
    pub email: Option<String>,
    /// When to send it [default: END,FAIL]
    #[arg(long, value_name = "EVENTS", help_heading = "Script")]
    pub mail_type: Option<String>,
    /// At the time limit, signal the program and requeue the job, at most N times
    #[arg(long, value_name = "N", help_heading = "Script")]
    pub requeue: Option<u32>,
    /// The signal, and how many seconds before the limit [default with --requeue: USR1@300]
    #[arg(long, value_name = "SIG@T", help_heading = "Script")]
    pub signal: Option<PreLimitSignal>,

    #[arg(skip)]
    #[serde(alias = "command", deserialize_with = "one_or_many")]
    pub commands: Vec<String>,
    #[arg(skip)]
    #[serde(with = "params")]
    pub params: Vec<Param>,
    /// The parameters are the columns of a table, with a point in each row, and not the axes of a grid.
    #[arg(skip)]
    #[serde(skip_serializing_if = "Not::not")]
    pub paired: bool,
    #[arg(skip)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub search: Option<RandomSearch>,
    #[arg(skip)]
    pub max_running: Option<u32>,
}

impl LaunchSettings {
    /// The names of all settings, as they are written in a journal.
    pub fn keys() -> Vec<String> {
        // Some are left out while they are unset, since older versions refuse a key they lack.
        let all = Self {
            bind_gpus: true,
            no_ranks: true,
            mem_per_cpu: Some(Mebibytes(1)),
            mem_per_gpu: Some(Mebibytes(1)),
            time_min: Some(Minutes(1)),
            reservation: Some(String::new()),
            env: vec![String::new()],
            paired: true,
            search: Some(RandomSearch { ranges: Vec::new(), seed: 0 }),
            ..Self::default()
        };
        let value = serde_json::to_value(all).unwrap_or_default();
        value.as_object().map(|table| table.keys().cloned().collect()).unwrap_or_default()
    }

    /// The names of those that a file may give.
    pub fn file_keys() -> Vec<String> {
        let mut keys = Self::keys();
        keys.retain(|key| !ONLY_STORED.contains(&key.as_str()));
        keys
    }

    /// The recorded variables, each with its value once that has been taken.
    pub fn variables(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.env.iter().map(|entry| match entry.split_once('=') {
            Some((name, value)) => (name, Some(value)),
            None => (entry.as_str(), None),
        })
    }

    /// The reservation to run in. An empty name takes back that of a file, a variable or an
    /// earlier attempt.
    pub fn named_reservation(&self) -> Option<&str> {
        self.reservation.as_deref().filter(|name| !name.is_empty())
    }

    /// How many points there are: 1 if there is no parameter.
    pub fn points(&self) -> u64 {
        let counts = self.params.iter().map(|param| param.values.len() as u64);
        if self.paired { counts.max().unwrap_or(1) } else { counts.fold(1, u64::saturating_mul) }
    }

    /// The values at a point. In a grid, the first parameter changes slowest.
    pub fn values_at(&self, mut point: u32) -> Vec<(&str, &str)> {
        let mut values = Vec::new();
        for param in self.params.iter().rev().filter(|param| !param.values.is_empty()) {
            let count = param.values.len();
            values.push((param.name.as_str(), param.values[point as usize % count].as_str()));
            if !self.paired {
                point /= count as u32;
            }
        }
        values.reverse();
        values
    }

    /// Finds what is wrong whatever the cluster.
    pub fn check(&self) -> Result<(), BadRequest> {
        self.check_counts()?;
        self.check_words()?;
        self.check_commands()?;
        self.check_combinations()?;
        self.check_variables()?;
        self.check_params()
    }

    fn check_counts(&self) -> Result<(), BadRequest> {
        let counts = [
            ("nodes", self.nodes),
            ("cpus", self.cpus),
            ("gpus-per-task", self.gpus_per_task),
            ("tasks-per-node", self.tasks_per_node),
            ("max-running", self.max_running),
        ];
        for (name, count) in counts {
            if count.is_some_and(|count| !(1..=LARGEST_COUNT).contains(&count)) {
                return Err(
                    bad_request!("--{name} must be from 1 to {LARGEST_COUNT}").of_option(name)
                );
            }
        }
        if self.gpus.iter().any(|&gpus| gpus > LARGEST_COUNT) {
            return Err(bad_request!("--gpus must be at most {LARGEST_COUNT}").of_option("gpus"));
        }
        Ok(())
    }

    /// Checks the values that must each fit on one line of a batch script.
    fn check_words(&self) -> Result<(), BadRequest> {
        let reservation = self.named_reservation().map(str::to_owned);
        let options = [
            ("name", self.name.as_slice()),
            ("gpu-type", self.gpu_type.as_slice()),
            ("partition", self.partition.as_slice()),
            ("qos", self.qos.as_slice()),
            ("account", self.account.as_slice()),
            ("reservation", reservation.as_slice()),
            ("constraint", self.constraint.as_slice()),
            ("image", self.image.as_slice()),
            ("email", self.email.as_slice()),
            ("mail-type", self.mail_type.as_slice()),
            ("module", self.modules.as_slice()),
            ("directive", self.directives.as_slice()),
        ];
        for (name, values) in options {
            let is_forbidden = |c: char| c == '\0' || (name != "name" && c.is_control());
            for value in values {
                if value.trim().is_empty() || value.len() > 1024 || value.contains(is_forbidden) {
                    return Err(bad_request!(
                        "--{name} must be one line of 1 to 1024 bytes, not {value:?}"
                    )
                    .of_option(name));
                }
            }
        }
        Ok(())
    }

    fn check_commands(&self) -> Result<(), BadRequest> {
        let values = self.params.iter().flat_map(|param| &param.values);
        if self.commands.iter().chain(&self.setup).chain(values).any(|text| text.contains('\0')) {
            return Err("a command cannot hold a NUL character".into());
        }
        if self.commands.iter().any(|command| command.trim().is_empty()) {
            return Err("a command is empty".into());
        }
        Ok(())
    }

    fn check_combinations(&self) -> Result<(), BadRequest> {
        let layouts = [self.gpus_per_task.is_some(), self.tasks_per_node.is_some(), self.own_ranks];
        if layouts.iter().filter(|given| **given).count() > 1 {
            return Err("give only one of --gpus-per-task, --tasks-per-node and --own-ranks".into());
        }
        if [self.mem, self.mem_per_cpu, self.mem_per_gpu].iter().flatten().count() > 1 {
            return Err(ONE_KIND_OF_MEMORY.into());
        }
        if let (Some(least), Some(time)) = (self.time_min, self.time)
            && least > time
        {
            let problem = bad_request!("--time-min is {least}, and --time is only {time}");
            return Err(problem.of_option("time-min"));
        }
        if self.max_running.is_some() && self.params.is_empty() {
            return Err(bad_request!(
                "--max-running limits a grid of parameters, and there is no --param"
            )
            .of_option("max-running"));
        }
        if self.mail_type.is_some() && self.email.is_none() {
            return Err(bad_request!("--mail-type needs --email").of_option("mail-type"));
        }
        Ok(())
    }

    fn check_variables(&self) -> Result<(), BadRequest> {
        for (name, value) in self.variables() {
            let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            let problem = if !is_name || value.is_some_and(|value| value.contains('\0')) {
                bad_request!("--env takes NAME or NAME=VALUE, and {name:?} is no variable's name")
            } else if name.starts_with("SBATCH_")
                || ["SLURM_CONF", "SLURM_CLUSTERS"].contains(&name)
            {
                bad_request!("--env cannot set {name}, which would change what sbatch does")
            } else {
                continue;
            };
            return Err(problem.of_option("env"));
        }
        Ok(())
    }

    pub fn check_params(&self) -> Result<(), BadRequest> {
        let mut names = HashMap::new();
        for param in &self.params {
            let name = &param.name;
            let problem = match names.insert(param.variable(), name) {
                _ if param.values.is_empty() || !Param::is_name(name) => bad_request!(
                    "the parameter {name:?} needs a name of letters, digits and _.-, and at least \
                     one value"
                ),
                Some(other) if other == name => {
                    bad_request!("the parameter {name:?} is given twice")
                }
                Some(other) => bad_request!(
                    "the parameters {other:?} and {name:?} would share the variable {}; rename one",
                    param.variable()
                ),
                None => continue,
            };
            return Err(problem.of_option("param"));
        }
        Ok(())
    }
}
