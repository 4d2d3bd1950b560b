//! Builds the command line and environment that answer a query.

use serde::Deserialize;

use super::Version;
use super::frame::ReplyLayout;
use super::{sacct, sacctmgr, sinfo, squeue, srun, usage};
use crate::model::filter::Scope;
use crate::model::id::JobId;
use crate::query::Query;
use crate::scheduler::typed;

/// One of Slurm's programs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tool {
    Squeue,
    Sinfo,
    Sacct,
    Scontrol,
    Sacctmgr,
    Sshare,
    Scancel,
    Srun,
    Sbatch,
    Sstat,
}

impl Tool {
    pub const ALL: [Self; 10] = [
        Self::Squeue,
        Self::Sinfo,
        Self::Sacct,
        Self::Scontrol,
        Self::Sacctmgr,
        Self::Sshare,
        Self::Scancel,
        Self::Srun,
        Self::Sbatch,
        Self::Sstat,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Squeue => "squeue",
            Self::Sinfo => "sinfo",
            Self::Sacct => "sacct",
            Self::Scontrol => "scontrol",
            Self::Sacctmgr => "sacctmgr",
            Self::Sshare => "sshare",
            Self::Scancel => "scancel",
            Self::Srun => "srun",
            Self::Sbatch => "sbatch",
            Self::Sstat => "sstat",
        }
    }
}

/// The cluster that commands are aimed at.
#[derive(Debug, Clone, Default)]
pub struct Target {
    pub cluster: Option<String>,
    pub uid: u32,
    /// Also list partitions that are hidden, or closed to the user's groups.
    pub hidden_partitions: bool,
    /// It is known to be in no federation, so the commands need not ask.
    pub stands_alone: bool,
}

/// A call of one of Slurm's programs, with the layout that its reply will have.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SlurmCommand {
    pub tool: Tool,
    pub args: Vec<String>,
    pub layout: ReplyLayout,
}

/// Times as epoch seconds, and array task lists uncut. Without a `TZ`, the C library looks at
/// /etc/localtime again for every time that it prints.
pub const POLL_ENVIRONMENT: [(&str, &str); 3] =
    [("SLURM_TIME_FORMAT", "%s"), ("SLURM_BITSTR_LEN", "0"), ("TZ", "UTC0")];

/// Whether the variable silently changes what a Slurm command prints or acts on.
pub fn is_filter_variable(name: &str) -> bool {
    name == "SLURM_CLUSTERS"
        || ["SQUEUE_", "SINFO_", "SACCT_", "SCONTROL_", "SCANCEL_"]
            .iter()
            .any(|prefix| name.starts_with(prefix))
}

/// Whether the variable was left by an enclosing job, and would steer a new job or step.
pub fn is_job_variable(name: &str) -> bool {
    let finds_the_cluster = ["SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT"].contains(&name);
    !finds_the_cluster && (name.starts_with("SLURM_") || name.starts_with("SRUN_"))
}

/// The tool that answers a query, or `None` if Slurm is not asked.
pub fn tool(query: &Query) -> Option<Tool> {
    Some(match query {
        Query::Jobs(_)
        | Query::Backlog
        | Query::PublicJobs
        | Query::Roster { .. }
        | Query::Detail(_)
        | Query::Tasks(_)
        | Query::Siblings(_) => Tool::Squeue,
        Query::Partitions => Tool::Sinfo,
        Query::Outcomes(_)
        | Query::Record(_)
        | Query::History(..)
        | Query::Ended(_)
        | Query::StoredScript(_) => Tool::Sacct,
        Query::Settings
        | Query::Script(_)
        | Query::Request(_)
        | Query::Allocation(_)
        | Query::PartitionRules
        | Query::Nodes
        | Query::Reservations
        | Query::GroupLimits(_) => Tool::Scontrol,
        Query::Qos | Query::Associations(_) | Query::Privileges(_) => Tool::Sacctmgr,
        Query::FairShare => Tool::Sshare,
        Query::Steps(_) => Tool::Sstat,
        Query::Gpus(..) => Tool::Srun,
        Query::OarJobs(_) | Query::Local(_) => return None,
    })
}

/// Whether the query's command differs between releases.
pub fn depends_on_version(query: &Query) -> bool {
    matches!(tool(query), Some(Tool::Squeue | Tool::Sacct | Tool::Srun)) || *query == Query::Qos
}

/// Whether the query's command, without `--local`, makes a request of its own to learn of a federation.
pub fn asks_about_federation(query: &Query) -> bool {
    match query {
        Query::Jobs(scope) => *scope != Scope::Everyone,
        Query::Detail(_) | Query::Tasks(_) | Query::Request(_) | Query::Allocation(_) => true,
        _ => false,
    }
}

/// The command that prints the cluster's federation, and nothing if it has none.
pub fn show_federation(target: &Target) -> SlurmCommand {
    SlurmCommand::new(Tool::Scontrol, target).with(["show", "federation"])
}

impl SlurmCommand {
    pub fn new(tool: Tool, target: &Target) -> Self {
        // sacctmgr has no such option: its rows name their cluster.
        let args = match &target.cluster {
            Some(name) if tool != Tool::Sacctmgr => vec![format!("--clusters={name}")],
            _ => Vec::new(),
        };
        Self { tool, args, layout: ReplyLayout::default() }
    }

    pub fn with(mut self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Adds an option if `wanted`.
    pub fn with_if(self, wanted: bool, option: impl Into<String>) -> Self {
        if wanted { self.with([option]) } else { self }
    }

    fn formatted(self, layout: ReplyLayout) -> Self {
        let options = match self.tool {
            Tool::Sacct => vec![
                "--parsable".into(),
                format!("--delimiter={}", layout.token),
                format!("--format={}", layout.columns.join(",")),
            ],
            Tool::Sacctmgr | Tool::Sshare => {
                let option = if self.tool == Tool::Sshare { "--format" } else { "format" };
                vec![format!("{option}={}", layout.columns.join(","))]
            }
            _ => vec![layout.format_option()],
        };
        Self { layout: ReplyLayout { headed: true, ..layout }, ..self.with(options) }
    }

    /// The command as it could be typed.
    pub fn line(&self) -> String {
        typed(self.tool.name(), &self.args)
    }
}

/// The command that answers a query, or `None` if Slurm is not asked. `nonce` must be letters that
/// nobody could have put in a job name beforehand.
pub fn command(
    query: &Query,
    target: &Target,
    version: Option<Version>,
    nonce: &str,
) -> Option<SlurmCommand> {
    let is_local = target.stands_alone && asks_about_federation(query);
    let command = SlurmCommand::new(tool(query)?, target).with_if(is_local, "--local");
    let argument = query.argument();
    let choice = |scope: &Scope, mine: Option<&str>, everyone: Option<&str>| match scope {
        Scope::Mine => mine.map(str::to_owned),
        Scope::Users(_) => Some(format!("--user={argument}")),
        Scope::Jobs(_) => Some(format!("--jobs={argument}")),
        Scope::Everyone => everyone.map(str::to_owned),
    };
    // Without --all, the user's own jobs in a hidden partition are left out.
    let queue = ["--all", "--noconvert", "--sort=i"];
    // Without --duplicates, sacct gives only the last job that had an id.
    let accounting = ["--noconvert", "--duplicates"];
    let barred = ["--parsable"];
    Some(match query {
        Query::Jobs(Scope::Everyone) => {
            command.with(queue).with([every_state(version)]).formatted(squeue::brief_layout(nonce))
        }
        Query::Jobs(scope) => command
            .with(queue)
            .with([every_state(version)])
            .formatted(squeue::full_layout(version, nonce))
            .with(choice(scope, Some("--me"), None)),
        // With --clusters, or with one id, squeue asks no other cluster.
        Query::Siblings(scope) => SlurmCommand::new(Tool::Squeue, &Target::default())
            .with(queue)
            .with([every_state(version), "--sibling"])
            .formatted(squeue::full_layout(version, nonce))
            .with(choice(scope, Some("--me"), None)),
        Query::Detail(_) | Query::Tasks(_) => command
            .with(queue)
            .with_if(matches!(query, Query::Tasks(_)), "--array")
            .with([every_state(version)])
            .formatted(squeue::full_layout(version, nonce))
            .with([format!("--jobs={argument}")]),
        Query::Roster { gpu_requests } => {
            let requests = if *gpu_requests { squeue::GPU_REQUESTS } else { &[] };
            command
                .with(queue)
                .with([every_state(version)])
                .formatted(squeue::roster_layout(requests, nonce))
        }
        Query::PublicJobs => {
            command.with(queue).with([every_state(version)]).formatted(squeue::public_layout(nonce))
        }
        Query::Privileges(user) => command
            .with(barred)
            .with(["show", "user", &format!("name={user}"), "withcoord"])
            .formatted(ReplyLayout::barred(sacctmgr::PRIVILEGES)),
        Query::Backlog => command.with(queue).formatted(squeue::backlog_layout(nonce)),
        Query::Partitions => command
            .with(["--noconvert"])
            .with_if(target.hidden_partitions, "--all")
            .formatted(ReplyLayout::new(sinfo::PLAIN, &["Partition"], nonce)),
        Query::Outcomes(ids) => command
            .with(accounting)
            .with_if(ids.iter().any(|&id| JobId::is_federated(id)), "--federation")
            .with(["--allocations".into(), format!("--jobs={argument}")])
            .formatted(sacct::layout(version, nonce)),
        Query::Record(id) => command
            .with(accounting)
            .with_if(JobId::is_federated(id.base), "--federation")
            .with([format!("--jobs={argument}")])
            .formatted(sacct::layout(version, nonce)),
        Query::History(scope, since) => {
            // sacct shows root everyone's jobs unless it is told whose.
            let mine = format!("--user={}", target.uid);
            let window =
                [format!("--starttime=uts{}", since.timestamp().max(1)), "--endtime=now".into()];
            command
                .with(accounting)
                .with(window)
                .with(choice(scope, Some(&mine), Some("--allusers")))
                .formatted(sacct::layout(version, nonce))
        }
        // With states, sacct goes by when a job ended, and not by when it was eligible.
        Query::Ended(since) => command
            .with(accounting)
            .with(["--state=BF,CA,CD,DL,F,NF,OOM,PR,TO", "--endtime=now"])
            .with([
                format!("--starttime=uts{}", since.timestamp().max(1)),
                format!("--user={}", target.uid),
            ])
            .formatted(sacct::layout(version, nonce)),
        Query::Script(_) => command.with(["write", "batch_script", &argument, "-"]),
        Query::StoredScript(_) => {
            command.with(["--batch-script".into(), format!("--jobs={argument}")])
        }
        Query::Request(_) => command.with(["show", "job", &argument]),
        // A job's variables give its memory only if that was asked for, and its GPUs only on one node.
        Query::Allocation(_) => command.with(["--details", "show", "job", &argument]),
        Query::PartitionRules => command.with(["--oneliner", "--all", "show", "partition"]),
        Query::Nodes => command
            .with(["--oneliner", "--details"])
            .with_if(target.hidden_partitions, "--all")
            .with(["show", "node"]),
        Query::GroupLimits(user) => command.with([
            "--oneliner",
            "show",
            "assoc_mgr",
            "flags=assoc,qos",
            &format!("users={user}"),
        ]),
        // Without --details, older releases leave out the cores that a reservation holds.
        Query::Reservations => command.with(["--oneliner", "--details", "show", "reservation"]),
        Query::Settings => command.with(["show", "config"]),
        // With -M, sstat refuses the option, rather than answer for another job of the same number.
        Query::Steps(_) => command
            .with(["--allsteps", "--noheader", "--parsable2", "--noconvert", usage::SSTAT_FORMAT])
            .with([format!("--jobs={argument}")]),
        Query::Gpus(_, nodes) => command
            .with([
                format!("--jobid={argument}"),
                format!("--nodes={nodes}"),
                format!("--ntasks={nodes}"),
            ])
            .with([
                "--ntasks-per-node=1",
                "--overlap",
                srun::every_gpu(version),
                "--mem=0",
                "--mpi=none",
                "--immediate=10",
                "--time=1",
            ])
            .with([
                "--job-name=slurmtop-gpus",
                "--chdir=/",
                "--export=ALL",
                "sh",
                "-c",
                usage::GPU_SCRIPT,
            ]),
        Query::Qos => command
            .with(barred)
            .with(["show", "qos"])
            .formatted(ReplyLayout::barred(&sacctmgr::qos_columns(version))),
        Query::Associations(user) => command
            .with(barred)
            .with(["show", "user", &format!("name={user}"), "withassoc"])
            .formatted(ReplyLayout::barred(sacctmgr::ASSOCIATION)),
        Query::FairShare => command
            .with(barred)
            .with(["--Users".into(), format!("--users={}", target.uid)])
            .formatted(ReplyLayout::barred(sacctmgr::SHARE)),
        Query::OarJobs(_) | Query::Local(_) => return None,
    })
}

/// The option that lists jobs in any state. Up to 21.08, `all` leaves out jobs that carry most
/// state flags, such as a requeue hold.
fn every_state(version: Option<Version>) -> &'static str {
    if version.is_some_and(|version| version <= Version(21, 8)) {
        "--states=PD,R,S,CD,CA,F,TO,NF,PR,BF,DL,OOM,CG,CF,RV,SE,RQ,RH,RF,RS,SI,SO,ST"
    } else {
        "--states=all"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_releases_are_asked_for_each_state_by_name() {
        let args = |version| {
            command(&Query::Jobs(Scope::Mine), &Target::default(), version, "x")
                .unwrap()
                .args
                .join(" ")
        };
        assert!(args(Some(Version(20, 11))).contains(",RH,"));
        assert!(args(Some(Version(22, 5))).contains("--states=all"));
    }

    #[test]
    fn every_tool_is_aimed_at_the_chosen_cluster() {
        let target = Target { cluster: Some("north".into()), ..Target::default() };
        for query in [
            Query::Jobs(Scope::Mine),
            Query::Backlog,
            Query::Partitions,
            Query::Outcomes(vec![1]),
            Query::Settings,
        ] {
            assert_eq!(command(&query, &target, None, "x").unwrap().args[0], "--clusters=north");
        }
    }
}
