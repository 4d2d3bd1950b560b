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

const OLDEST: Version = Version(20, 11);
const NEWEST: Version = Version(26, 5);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DoctorVerdict {
    Ok,
    /// Something will be missing, and the rest works.
    Limited,
    /// Not even the user's jobs can be shown.
    Failed,
}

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
    pub fn ok(name: &'static str, detail: impl Into<String>) -> Self {
        Self { name, verdict: DoctorVerdict::Ok, detail: detail.into(), missing: None, took: None }
    }

    pub fn lacking(name: &'static str, why: impl Into<String>, missing: &'static str) -> Self {
        let verdict =
            if missing == EVERYTHING { DoctorVerdict::Failed } else { DoctorVerdict::Limited };
        Self { verdict, missing: Some(missing), ..Self::ok(name, why) }
    }
}

const EVERYTHING: &str = "everything but --demo and --replay";

pub fn command(tool: Tool, asked: &Path, found: Option<&Path>) -> DoctorCheck {
    let missing = match tool {
        Tool::Squeue => EVERYTHING,
        Tool::Sinfo => "the partitions' load",
        Tool::Sacct => "history, and the outcomes of jobs that the controller has forgotten",
        Tool::Scontrol => "nodes, free room, launches, and holding or requeueing",
        Tool::Sacctmgr => "the limits of accounts and QoS in explanations",
        Tool::Sshare => "fair share",
        Tool::Scancel => "cancelling",
        Tool::Srun => "shells, and live GPU use",
        Tool::Sbatch => "launches",
        Tool::Sstat => "live CPU and memory use, and the memory alert",
    };
    match found {
        Some(path) => DoctorCheck::ok(tool.name(), path.display().to_string()),
        None => DoctorCheck::lacking(
            tool.name(),
            format!(
                "there is no program {asked:?}; load Slurm's module, or name it under [commands]"
            ),
            missing,
        ),
    }
}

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
    missing: &'static str,
}

pub fn probes(user: &str, now: Timestamp) -> Vec<DoctorProbe> {
    let limits = "the figures of limits, in `why`, `free` and launches";
    [
        (Query::Jobs(Scope::Mine), "own jobs", EVERYTHING),
        (Query::Settings, "settings", "launches, and the checks of the site below"),
        (Query::Partitions, "partitions", "the partitions' load"),
        (Query::PartitionRules, "partition limits", "`free`, launches, and some causes in `why`"),
        (Query::Nodes, "nodes", "`nodes`, `free` and launches"),
        (Query::Jobs(Scope::Everyone), "all jobs", "others' jobs, and places in line"),
        (
            Query::History(Scope::Mine, now - 60 * MINUTE),
            "accounting",
            "history, efficiency, and the outcome of a job that nobody saw end",
        ),
        (Query::Qos, "QoS limits", limits),
        (Query::Associations(user.to_owned()), "account limits", limits),
        (Query::FairShare, "fair share", "your fair share in `users`"),
    ]
    .into_iter()
    .map(|(query, name, missing)| DoctorProbe { query, name, missing })
    .collect()
}

impl DoctorProbe {
    pub fn check(&self, result: &Result<Answer, Failure>, took: Option<Duration>) -> DoctorCheck {
        let check = match result.as_ref().map(Answer::rows) {
            Err(failure) => DoctorCheck::lacking(self.name, &failure.message, self.missing),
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

pub fn site(settings: &ClusterSettings) -> [DoctorCheck; 3] {
    let gpus = match (settings.has_gpus, settings.accounts_for_gpus) {
        (false, _) => DoctorCheck::ok("GPU tracking", "the cluster has no GPUs"),
        (true, true) => DoctorCheck::ok("GPU tracking", "gres/gpu is in AccountingStorageTRES"),
        (true, false) => DoctorCheck::lacking(
            "GPU tracking",
            "gres/gpu is not in AccountingStorageTRES",
            "GPUs and GPU-hours in history; queued jobs show the GPUs that they asked for",
        ),
    };
    let usage = match settings.measures_jobs {
        true => DoctorCheck::ok("measured use", "JobAcctGatherType is set"),
        false => DoctorCheck::lacking(
            "measured use",
            "JobAcctGatherType is not set",
            "efficiency, live use and the memory alert",
        ),
    };
    let others = match settings.private_jobs {
        false => DoctorCheck::ok("other users' jobs", "visible"),
        true => DoctorCheck::lacking(
            "other users' jobs",
            PRIVATE_JOBS,
            "others' jobs, waiting counts and places in line",
        ),
    };
    [gpus, usage, others]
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
