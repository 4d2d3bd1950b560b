//! What a user should know before an edit: its price, and what cannot be undone.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;

use super::PastRuns;
use crate::insight::fit::{self, FitVerdict, Prospect};
use crate::insight::{limits, reservations};
use crate::model::cluster::{ClusterSettings, PreemptBy};
use crate::model::edit::{self, Change};
use crate::model::error::{BadRequest, bad_request};
use crate::model::job::Job;
use crate::model::limits::Qos;
use crate::model::policy::PartitionRules;
use crate::model::units::{Limit, MINUTE, between, brief};
use crate::plan::script_text::ScriptText;
use crate::query::Query;
use crate::query::readings::Readings;

const REPLACES_DEPENDENCIES: &str =
    "This replaces all that the job waits for, so it may start before those jobs end.";
const RENAMES_LOG: &str =
    "A log with %x in its name takes the new name, and filters by the old one no longer match.";

/// A line of a script, other than a comment, that gives `srun` a number of CPUs.
static OWN_CPUS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(
        r"(?m)^[^#\n]*(?:\bsrun\b.* (?:--cpus-per-task[= ]|-c ?)|SRUN_CPUS_PER_TASK=)([0-9]+)",
    )
    .ok()
});

/// Lists whole sentences about one job.
pub fn about(job: &Job, changes: &[Change], readings: &Readings<'_>) -> Vec<String> {
    let mut notes: Vec<String> =
        prices(job, changes, readings).iter().map(|note| sentence(note)).collect();
    let own = job.time_limit.duration().unwrap_or(Duration::MAX);
    for change in changes {
        let shortest = match change {
            Change::Time(time) if *time < own => {
                notes.push(
                    "Once a job has started, only an administrator can give it time back.".into(),
                );
                *time
            }
            Change::Time(time) if *time > own => {
                notes.push(more_time(job, change));
                continue;
            }
            Change::LeastTime(time) if !time.is_zero() => {
                notes.push(format!(
                    "Slurm may cut the limit to {} as the job starts, and it then stays cut, \
                     even after a requeue.",
                    change.value()
                ));
                *time
            }
            Change::Dependency(_)
                if job.detail.as_ref().is_some_and(|detail| detail.dependencies.is_some()) =>
            {
                notes.push(REPLACES_DEPENDENCIES.into());
                continue;
            }
            Change::Name(_) => {
                notes.push(RENAMES_LOG.into());
                continue;
            }
            _ => continue,
        };
        notes.extend(PastRuns::of(job, readings).map(|past| sentence(&past.beside(shortest))));
    }
    if let Some((fixed, new)) = cpus_in_script(job, changes, readings)
        && new > fixed
    {
        notes.push(format!(
            "The script gives srun {fixed} CPUs a task, so its steps will not use the others."
        ));
    }
    notes
}

/// Warns that more time may be refused. Slurm's manual says that only an administrator may raise a
/// limit, and a site's filter can make that so.
fn more_time(job: &Job, change: &Change) -> String {
    format!(
        "Slurm gives more time only to a job that still waits, and a site may forbid that too. \
         `slurmtop retry {} --again {}` then submits it anew.",
        shlex::try_quote(&job.id.to_string()).unwrap_or_default(),
        edit::options(std::slice::from_ref(change))
    )
}

/// Lists what the changes cost a job, each as a clause.
pub fn prices(job: &Job, changes: &[Change], readings: &Readings<'_>) -> Vec<String> {
    let mut prices = Vec::new();
    let settings = readings.need::<ClusterSettings>(Query::Settings);
    let is_new = |change: &&Change| change.value() != change.present_value(job, None);
    let eligible = job.detail.as_ref().and_then(|detail| detail.eligible);
    if changes.iter().filter(is_new).any(Change::costs_age)
        && settings.is_some_and(|settings| settings.moves_cost_age)
        && job.priority != Some(0)
        && let Some(since) = eligible.filter(|since| *since <= readings.now)
    {
        let age = between(since, readings.now).max(MINUTE);
        prices.push(format!(
            "it loses the priority that it has gained in up to {} of waiting",
            brief(age)
        ));
    }
    let preemption = settings.and_then(|settings| settings.preemption);
    for change in changes.iter().filter(is_new) {
        match change {
            Change::Qos(name) => prices.extend(of_qos(job, name, preemption, readings)),
            Change::Partitions(names) => {
                if preemption == Some(PreemptBy::Partition) {
                    prices.extend(of_lower_tier(job, names, readings));
                }
                if !changes.iter().any(Change::is_of_memory) {
                    prices.extend(of_other_default(job, names, readings));
                }
            }
            Change::Account(name) => prices.push(format!("it is charged to {name}")),
            Change::Reservation(name) => {
                let all = reservations::all(readings).unwrap_or_default();
                let time = changes.iter().find_map(|change| match change {
                    Change::Time(time) => Some(Limit::Of(*time)),
                    _ => None,
                });
                let own = all.into_iter().find(|each| each.name == *name);
                prices.extend(own.and_then(|own| {
                    reservations::ends_first(own, time.unwrap_or(job.time_limit), readings)
                }));
            }
            _ => {}
        }
    }
    prices
}

fn of_qos(
    job: &Job,
    name: &str,
    preemption: Option<PreemptBy>,
    readings: &Readings<'_>,
) -> Vec<String> {
    let all = readings.rows::<Qos>(Query::Qos).unwrap_or_default();
    let factor =
        |name: &str| Some(all.iter().find(|qos| qos.name == name)?.usage_factor.unwrap_or(1.0));
    let mut prices = Vec::new();
    if let (Some(new), Some(old)) = (factor(name), job.qos.as_deref().and_then(factor))
        && new != old
    {
        prices.push(format!("its time is charged at a factor of {new}, and not of {old}"));
    }
    let is_preemptible =
        |name: &str| all.iter().any(|qos| qos.preempts.iter().any(|other| other == name));
    if preemption == Some(PreemptBy::Qos)
        && is_preemptible(name)
        && !job.qos.as_deref().is_some_and(is_preemptible)
    {
        prices.push("other jobs may then pre-empt it".into());
    }
    prices
}

fn of_lower_tier(job: &Job, names: &str, readings: &Readings<'_>) -> Option<String> {
    let all = readings.rows::<PartitionRules>(Query::PartitionRules)?;
    let tier = |names: &str| {
        all.iter()
            .filter(|rules| names.split(',').any(|name| name == rules.name))
            .map(|rules| rules.tier)
            .min()
    };
    if tier(names)? < tier(&job.partition)? {
        return Some("jobs of a higher partition may then pre-empt it".into());
    }
    None
}

/// Slurm gives a job that asked for no memory the default of the partition that it moves to.
fn of_other_default(job: &Job, names: &str, readings: &Readings<'_>) -> Option<String> {
    let settings = readings.need::<ClusterSettings>(Query::Settings)?;
    if !settings.schedules_memory || !fit::seems_to_have_asked_for_no_memory(job, readings) {
        return None;
    }
    let default_in = |name: &str| {
        let rules = limits::partition_rules(name, readings)?;
        match rules.gpu_defaults.memory.or(settings.gpu_defaults.memory) {
            Some(each) if job.resources.gpus > Some(0) => Some(format!("{each} a GPU")),
            _ => Some(rules.default_memory_on(Some(settings)).to_string()),
        }
    };
    let old = default_in(job.partitions().next()?)?;
    let new = names.split(',').filter_map(default_in).find(|new| *new != old)?;
    Some(format!("if it asked for no memory, it then gets {new} in place of {old}"))
}

/// Says how a job would fare after an edit, and what it may take of each budget.
pub fn outlook(
    job: &Job,
    changes: &[Change],
    after: &Prospect,
    readings: &Readings<'_>,
) -> Option<String> {
    let keeps_dependencies =
        job.detail.as_ref().is_some_and(|detail| detail.dependencies.is_some());
    // The queue does not always show that only so many of an array's tasks may run.
    let is_kept_otherwise = job.priority == Some(0)
        || job.begins_after(readings.now)
        || job.id.is_array()
        || keeps_dependencies
        || changes.iter().any(|change| matches!(change, Change::Dependency(_)));
    let mut sentences = Vec::new();
    match after.verdict {
        FitVerdict::Never => sentences.push(format!("It may then never start: {}.", after.reason)),
        _ if is_kept_otherwise => {}
        FitVerdict::Now | FitVerdict::Likely => {
            sentences.push(format!("It should then start: {}.", after.reason))
        }
        _ => sentences.push(format!("It will go on waiting: {}.", after.reason)),
    }
    for charge in &after.charges {
        let cost =
            charge.budget.bound.amount(charge.minutes.saturating_mul(job.id.job_count().into()));
        sentences.push(format!("It may cost up to {cost}; {}.", charge.budget.describe()));
    }
    if sentences.is_empty() { None } else { Some(sentences.join(" ")) }
}

/// Refuses fewer CPUs than the job's own script asks `srun` for, since that step would fail.
pub fn check_script(
    job: &Job,
    changes: &[Change],
    readings: &Readings<'_>,
) -> Result<(), BadRequest> {
    match cpus_in_script(job, changes, readings) {
        Some((fixed, new)) if new < fixed => Err(bad_request!(
            "the script of job {} gives srun {fixed} CPUs a task, and would fail with {new}",
            job.id
        )
        .of_option("cpus")),
        _ => Ok(()),
    }
}

/// Gives the most CPUs that the script names for a task, and the new number, if the edit has one.
fn cpus_in_script(job: &Job, changes: &[Change], readings: &Readings<'_>) -> Option<(u32, u32)> {
    let new = changes.iter().find_map(|change| match change {
        Change::CpusPerTask(cpus) => Some(*cpus),
        _ => None,
    })?;
    if job.batch != Some(true) {
        return None;
    }
    let script = readings.need::<ScriptText>(Query::Script(job.raw_id))?.to_text();
    let counts = OWN_CPUS.as_ref()?.captures_iter(&script);
    Some((counts.filter_map(|found| found[1].parse().ok()).max()?, new))
}

fn sentence(clause: &str) -> String {
    let mut letters = clause.chars();
    let initial = letters.next().map(|first| first.to_uppercase().to_string()).unwrap_or_default();
    format!("{initial}{}.", letters.as_str())
}
