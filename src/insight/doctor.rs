//! What `slurmtop doctor` concludes: for each thing that slurmtop relies on, whether it works here, and
//! what will be missing if not.

use std::path::Path;
use std::time::Duration;

use crate::model::cluster::ClusterSettings;
use crate::model::filter::Scope;
use crate::model::units::{MINUTE, Timestamp};
use crate::query::store::PRIVATE_JOBS;
use crate::query::{Answer, Failure, Query};
use crate::scheduler::slurm::{Tool, Version};
use crate::text::plural;

// The releases of Slurm that have been tried.
const OLDEST: Version = Version(20, 11);
const NEWEST: Version = Version(26, 5);

/// How well one thing that slurmtop relies on works here.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DoctorVerdict {
    Ok,
    /// Something will be missing, and the rest works.
    Limited,
    /// Not even the user's jobs can be shown.
    Failed,
}

/// One line of the report: a thing that slurmtop relies on, and what was found.
#[derive(Debug, Clone)]
pub struct DoctorCheck {
    pub name: &'static str,
    pub verdict: DoctorVerdict,
    pub detail: String,
    /// What will not work.
    pub missing: Option<&'static str>,
    pub took: Option<Duration>,
}

impl DoctorCheck {
    /// Reports something that works.
    pub fn ok(name: &'static str, detail: impl Into<String>) -> Self {
        Self { name, verdict: DoctorVerdict::Ok, detail: detail.into(), missing: None, took: None }
    }

    /// Reports something that does not work, and what will be `missing` without it.
    pub fn lacking(name: &'static str, why: impl Into<String>, missing: &'static str) -> Self {
        Self { verdict: DoctorVerdict::Limited, missing: Some(missing), ..Self::ok(name, why) }
    }
}

/// What rests on a command or a query.
#[derive(Clone, Copy)]
enum Stake {
    Everything,
    Only(&'static str),
}

impl Stake {
    /// Reports that the command or query does not work.
    fn lost(self, name: &'static str, why: impl Into<String>) -> DoctorCheck {
        match self {
            Self::Everything => DoctorCheck {
                verdict: DoctorVerdict::Failed,
                ..DoctorCheck::lacking(name, why, "everything but --demo and --replay")
            },
            Self::Only(missing) => DoctorCheck::lacking(name, why, missing),
        }
    }
}

/// Checks one of Slurm's commands, which was looked for as `asked`.
pub fn command(tool: Tool, asked: &Path, found: Option<&Path>) -> DoctorCheck {
    if let Some(path) = found {
        return DoctorCheck::ok(tool.name(), path.display().to_string());
    }
    let stake = match tool {
        Tool::Squeue => Stake::Everything,
        Tool::Sinfo => Stake::Only("the partitions' load"),
        Tool::Sacct => {
            Stake::Only("history, and the outcomes of jobs that the controller has forgotten")
        }
        Tool::Scontrol => Stake::Only("nodes, free room, launches, and holding or requeueing"),
        Tool::Sacctmgr => Stake::Only("the limits of accounts and QoS in explanations"),
        Tool::Sshare => Stake::Only("fair share"),
        Tool::Scancel => Stake::Only("cancelling"),
        Tool::Srun => Stake::Only("shells, and live GPU use"),
        Tool::Sbatch => Stake::Only("launches"),
        Tool::Sstat => Stake::Only("live CPU and memory use, and the memory alert"),
    };
    let why =
        format!("there is no program {asked:?}; load Slurm's module, or name it under [commands]");
    stake.lost(tool.name(), why)
}

/// Checks Slurm's release against those that have been tried.
pub fn version(version: Option<Version>) -> DoctorCheck {
    match version {
        Some(version) if version < OLDEST => DoctorCheck::lacking(
            "version",
            format!("Slurm {version} is older than {OLDEST}"),
            "perhaps any field, since it has not been tried",
        ),
        Some(version) if version > NEWEST => DoctorCheck::ok(
            "version",
            format!("Slurm {version}, newer than any that has been tried ({NEWEST})"),
        ),
        Some(version) => DoctorCheck::ok("version", format!("Slurm {version}")),
        None => DoctorCheck::lacking(
            "version",
            "squeue --version names no version",
            "log paths and submit lines from accounting",
        ),
    }
}

/// A query, with the name of its check and what rests on it.
pub struct DoctorProbe {
    pub query: Query,
    name: &'static str,
    stake: Stake,
}

/// Lists the queries to try, in the order of the report.
pub fn probes(user: &str, now: Timestamp) -> Vec<DoctorProbe> {
    let probe = |query, name, missing| DoctorProbe { query, name, stake: Stake::Only(missing) };
    let limits = "the figures of limits, in `why`, `free` and launches";
    vec![
        DoctorProbe { query: Query::Jobs(Scope::Mine), name: "own jobs", stake: Stake::Everything },
        probe(Query::Settings, "settings", "launches, and the checks of the site below"),
        probe(Query::Partitions, "partitions", "the partitions' load"),
        probe(
            Query::PartitionRules,
            "partition limits",
            "`free`, launches, and some causes in `why`",
        ),
        probe(Query::Nodes, "nodes", "`nodes`, `free` and launches"),
        probe(Query::Jobs(Scope::Everyone), "all jobs", "others' jobs, and places in line"),
        probe(
            Query::History(Scope::Mine, now - 60 * MINUTE),
            "accounting",
            "history, efficiency, and the outcome of a job that nobody saw end",
        ),
        probe(Query::Qos, "QoS limits", limits),
        probe(Query::Associations(user.to_owned()), "account limits", limits),
        probe(Query::GroupLimits(user.to_owned()), "budgets", limits),
        probe(Query::Reservations, "reservations", "maintenances in `free`, `why` and launches"),
        probe(Query::FairShare, "fair share", "your fair share in `users`"),
    ]
}

impl DoctorProbe {
    /// Judges what the query gave.
    pub fn check(&self, result: &Result<Answer, Failure>, took: Option<Duration>) -> DoctorCheck {
        let check = match result.as_ref().map(Answer::rows) {
            Err(failure) => self.stake.lost(self.name, &failure.message),
            Ok(Some((rows, 0))) => DoctorCheck::ok(self.name, plural(rows as u64, "row")),
            Ok(Some((rows, unreadable))) => DoctorCheck::lacking(
                self.name,
                format!("{unreadable} of {} rows cannot be read", rows + unreadable),
                "those rows; please report it, with `slurmtop doctor --record DIR --redact`",
            ),
            Ok(None) => DoctorCheck::ok(self.name, "read"),
        };
        DoctorCheck { took, ..check }
    }
}

/// Checks the site's settings for what they keep from slurmtop.
pub fn site(settings: &ClusterSettings) -> [DoctorCheck; 3] {
    [gpu_tracking(settings), measured_use(settings), others_jobs(settings)]
}

fn gpu_tracking(settings: &ClusterSettings) -> DoctorCheck {
    let name = "GPU tracking";
    if !settings.has_gpus {
        return DoctorCheck::ok(name, "the cluster has no GPUs");
    }
    if settings.accounts_for_gpus {
        return DoctorCheck::ok(name, "gres/gpu is in AccountingStorageTRES");
    }
    let missing = "GPUs and GPU-hours in history; queued jobs show the GPUs that they asked for";
    DoctorCheck::lacking(name, "gres/gpu is not in AccountingStorageTRES", missing)
}

fn measured_use(settings: &ClusterSettings) -> DoctorCheck {
    let name = "measured use";
    if settings.measures_jobs {
        return DoctorCheck::ok(name, "JobAcctGatherType is set");
    }
    let missing = "efficiency, live use and the memory alert";
    DoctorCheck::lacking(name, "JobAcctGatherType is not set", missing)
}

fn others_jobs(settings: &ClusterSettings) -> DoctorCheck {
    let name = "other users' jobs";
    if !settings.private_jobs {
        return DoctorCheck::ok(name, "visible");
    }
    DoctorCheck::lacking(name, PRIVATE_JOBS, "others' jobs, waiting counts and places in line")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_release_that_is_too_old_or_unknown_is_a_limit() {
        let verdicts = [None, Some(Version(19, 5)), Some(OLDEST), Some(Version(27, 5))]
            .map(|own| version(own).verdict);
        assert_eq!(
            verdicts,
            [DoctorVerdict::Limited, DoctorVerdict::Limited, DoctorVerdict::Ok, DoctorVerdict::Ok]
        );
    }
}
