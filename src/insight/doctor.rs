//! What `slurmtop doctor` concludes: for each thing that slurmtop relies on, whether it works here, and
//! what will be missing if not.

use std::path::Path;
use std::time::Duration;

use crate::model::cluster::Settings;
use crate::model::filter::Scope;
use crate::model::units::{MINUTE, Timestamp};
use crate::query::store::PRIVATE_JOBS;
use crate::query::{Answer, Failure, Query};
use crate::scheduler::slurm::{Tool, Version};
use crate::text::plural;

const OLDEST: Version = Version(20, 11);
const NEWEST: Version = Version(26, 5);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Ok,
    /// Something will be missing, and the rest works.
    Limited,
    /// Not even the user's jobs can be shown.
    Failed,
}

#[derive(Debug, Clone)]
pub struct Check {
    pub name: &'static str,
    pub verdict: Verdict,
    pub detail: String,
    /// What will not work.
    pub missing: Option<&'static str>,
    pub took: Option<Duration>,
}

impl Check {
    pub fn ok(name: &'static str, detail: impl Into<String>) -> Self {
        Self { name, verdict: Verdict::Ok, detail: detail.into(), missing: None, took: None }
    }

    pub fn lacking(name: &'static str, why: impl Into<String>, missing: &'static str) -> Self {
        let verdict = if missing == EVERYTHING { Verdict::Failed } else { Verdict::Limited };
        Self { verdict, missing: Some(missing), ..Self::ok(name, why) }
    }
}

const EVERYTHING: &str = "everything but --demo and --replay";

pub fn command(tool: Tool, asked: &Path, found: Option<&Path>) -> Check {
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
        Some(path) => Check::ok(tool.name(), path.display().to_string()),
        None => Check::lacking(
            tool.name(),
            format!(
                "there is no program {asked:?}; load Slurm's module, or name it under [commands]"
            ),
            missing,
        ),
    }
}

pub fn version(version: Option<Version>) -> Check {
    match version {
        Some(version) if version < OLDEST => Check::lacking(
            "version",
            format!("Slurm {version} is older than {OLDEST}"),
            "perhaps any field, since it has not been tried",
        ),
        Some(version) if version > NEWEST => Check::ok(
            "version",
            format!("Slurm {version}, newer than any that has been tried ({NEWEST})"),
        ),
        Some(version) => Check::ok("version", format!("Slurm {version}")),
        None => Check::lacking(
            "version",
            "squeue --version names no version",
            "log paths and submit lines from accounting",
        ),
    }
}

/// A query, with the name of its check and what rests on it.
pub struct Probe {
    pub query: Query,
    name: &'static str,
    missing: &'static str,
}

pub fn probes(user: &str, now: Timestamp) -> Vec<Probe> {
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
    .map(|(query, name, missing)| Probe { query, name, missing })
    .collect()
}

impl Probe {
    pub fn check(&self, result: &Result<Answer, Failure>, took: Option<Duration>) -> Check {
        let check = match result.as_ref().map(Answer::rows) {
            Err(failure) => Check::lacking(self.name, &failure.message, self.missing),
            Ok(Some((rows, 0))) => Check::ok(self.name, plural(rows as u64, "row")),
            Ok(Some((rows, unreadable))) => Check::lacking(
                self.name,
                format!("{unreadable} of {} rows cannot be read", rows + unreadable),
                "those rows; please report it, with `slurmtop doctor --record DIR --redact`",
            ),
            Ok(None) => Check::ok(self.name, "read"),
        };
        Check { took, ..check }
    }
}

pub fn site(settings: &Settings) -> [Check; 3] {
    let gpus = match (settings.has_gpus, settings.accounts_for_gpus) {
        (false, _) => Check::ok("GPU tracking", "the cluster has no GPUs"),
        (true, true) => Check::ok("GPU tracking", "gres/gpu is in AccountingStorageTRES"),
        (true, false) => Check::lacking(
            "GPU tracking",
            "gres/gpu is not in AccountingStorageTRES",
            "GPUs and GPU-hours in history; queued jobs show the GPUs that they asked for",
        ),
    };
    let usage = match settings.measures_jobs {
        true => Check::ok("measured use", "JobAcctGatherType is set"),
        false => Check::lacking(
            "measured use",
            "JobAcctGatherType is not set",
            "efficiency, live use and the memory alert",
        ),
    };
    let others = match settings.private_jobs {
        false => Check::ok("other users' jobs", "visible"),
        true => Check::lacking(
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
        assert_eq!(verdicts, [Verdict::Limited, Verdict::Limited, Verdict::Ok, Verdict::Ok]);
    }
}
