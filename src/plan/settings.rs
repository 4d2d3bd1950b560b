//! Everything that can be said about a launch. One struct serves the options, the sweep file and
//! the journal, so the three cannot drift apart; its keys are a promise.

use clap::Args;
use serde::{Deserialize, Serialize};

use super::values::{Mebibytes, Minutes, Param, PreLimitSignal, one_or_many, params};
use crate::model::error::{BadRequest, bad_request};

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
    /// The time limit, such as 2h30m; a bare number is minutes [default in a sweep: 2h]
    #[arg(long, value_name = "T")]
    pub time: Option<Minutes>,
    /// The partition [default: the default one, or else the only one that fits]
    #[arg(short, long, value_name = "NAME")]
    pub partition: Option<String>,
    /// The quality of service
    #[arg(short, long, value_name = "NAME")]
    pub qos: Option<String>,
    /// The account to charge
    #[arg(short = 'A', long, value_name = "NAME")]
    pub account: Option<String>,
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

    /// Start one task for this many GPUs [default in a sweep: 1]
    #[arg(long, value_name = "N", help_heading = "Tasks")]
    pub gpus_per_task: Option<u32>,
    /// Start this many tasks on each node
    #[arg(long, value_name = "N", help_heading = "Tasks")]
    pub tasks_per_node: Option<u32>,
    /// The command starts its own ranks, as torchrun does: start it once on each node
    #[arg(long, help_heading = "Tasks")]
    pub own_ranks: bool,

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
    #[arg(skip)]
    pub max_running: Option<u32>,
}

impl LaunchSettings {
    /// These settings, with whatever `newer` sets in their place.
    pub fn overridden_by(self, newer: Self) -> Self {
        self.with(newer, |_| false)
    }

    /// The same, also taking the keys that were `written` with their default value, such as `false`.
    pub fn with(mut self, newer: Self, written: impl Fn(&str) -> bool) -> Self {
        let unset = Self::default();
        macro_rules! take {
            ($($field:ident)*) => {$(
                if newer.$field != unset.$field || written(stringify!($field)) {
                    self.$field = newer.$field;
                }
            )*};
        }
        take!(gpus gpu_type nodes cpus mem time partition qos account constraint exclusive name after snapshot gpus_per_task tasks_per_node);
        take!(own_ranks modules image setup directives verbose email mail_type requeue signal commands max_running);
        for param in newer.params {
            match self.params.iter_mut().find(|own| own.name == param.name) {
                Some(own) => *own = param,
                None => self.params.push(param),
            }
        }
        self
    }

    /// Their names in a file.
    pub fn keys() -> Vec<String> {
        let value = serde_json::to_value(Self::default()).unwrap_or_default();
        value.as_object().into_iter().flat_map(|keys| keys.keys().cloned()).collect()
    }

    /// How many points the grid has: 1 if there is none.
    pub fn points(&self) -> u64 {
        self.params.iter().fold(1, |points, param| points.saturating_mul(param.values.len() as u64))
    }

    /// Finds what is wrong whatever the cluster.
    pub fn check(&self) -> Result<(), BadRequest> {
        let counts = [
            ("nodes", self.nodes),
            ("cpus", self.cpus),
            ("gpus-per-task", self.gpus_per_task),
            ("tasks-per-node", self.tasks_per_node),
            ("max-running", self.max_running),
        ];
        if let Some((name, _)) = counts
            .iter()
            .find(|(_, count)| count.is_some_and(|count| !(1..=1_000_000).contains(&count)))
        {
            return Err(bad_request!("--{name} must be from 1 to 1000000"));
        }
        if self.gpus.iter().any(|&gpus| gpus > 1_000_000) {
            return Err("--gpus must be at most 1000000".into());
        }
        let words = [
            ("name", &self.name),
            ("gpu-type", &self.gpu_type),
            ("partition", &self.partition),
            ("qos", &self.qos),
            ("account", &self.account),
            ("constraint", &self.constraint),
            ("image", &self.image),
            ("email", &self.email),
            ("mail-type", &self.mail_type),
        ];
        let lists = [("module", &self.modules), ("directive", &self.directives)];
        let values =
            words.iter().flat_map(|(name, value)| value.iter().map(move |value| (*name, value)));
        for (name, value) in values.chain(
            lists.iter().flat_map(|(name, values)| values.iter().map(move |value| (*name, value))),
        ) {
            if value.trim().is_empty()
                || value.len() > 1024
                || value.contains(|c: char| c == '\0' || (name != "name" && c.is_control()))
            {
                return Err(bad_request!(
                    "--{name} must be one line of 1 to 1024 bytes, not {value:?}"
                ));
            }
        }
        let lines = self
            .commands
            .iter()
            .chain(&self.setup)
            .chain(self.params.iter().flat_map(|param| &param.values));
        let layouts = [self.gpus_per_task.is_some(), self.tasks_per_node.is_some(), self.own_ranks];
        let repeated = |(index, param): &(usize, &Param)| {
            self.params[..*index].iter().any(|other| other.name == param.name)
        };
        let misnamed = |param: &&Param| {
            param.values.is_empty()
                || param.name.is_empty()
                || !param.name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        Err(match () {
            () if lines.clone().any(|line| line.contains('\0')) => {
                "a command cannot hold a NUL character".into()
            }
            () if self.commands.iter().any(|command| command.trim().is_empty()) => {
                "a command is empty".into()
            }
            () if layouts.iter().filter(|given| **given).count() > 1 => {
                "give only one of --gpus-per-task, --tasks-per-node and --own-ranks".into()
            }
            () if self.max_running.is_some() && self.params.is_empty() => {
                "--max-running limits a grid of parameters, and there is no --param".into()
            }
            () if self.mail_type.is_some() && self.email.is_none() => {
                "--mail-type needs --email".into()
            }
            () => match (
                self.params.iter().find(misnamed),
                self.params.iter().enumerate().find(repeated),
            ) {
                (Some(param), _) => bad_request!(
                    "the parameter {:?} needs a name of letters, digits and _, and at least one value",
                    param.name
                ),
                (_, Some((_, param))) => {
                    bad_request!("the parameter {:?} is given twice", param.name)
                }
                _ => return Ok(()),
            },
        })
    }
}
