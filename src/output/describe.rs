//! The words for a job or a partition, shared by tables and the dashboard.
//! They may quote text from the cluster, so they are made printable where they are shown.

use std::fmt::Display;
use std::time::Duration;

use crate::config::Role;
use crate::insight::efficiency::{self};
use crate::insight::fit::GpuRoom;
use crate::insight::load::{Capacity, Load, Totals};
use crate::model::job::{Exit, Job, Tally};
use crate::model::listing::Listing;
use crate::model::policy::FairShare;
use crate::model::state::{JobState, Phase};
use crate::model::units::{Limit, brief};
use crate::query::Query;
use crate::query::store::Store;
use crate::text::hours;
use crate::text::plural;

pub fn role(phase: Phase) -> Role {
    match phase {
        Phase::Running => Role::Running,
        Phase::Waiting => Role::Waiting,
        Phase::Completed => Role::Completed,
        Phase::Failed => Role::Failed,
        Phase::Unrecognised | Phase::Lost => Role::Warning,
    }
}

pub fn or_unknown(value: Option<impl Display>) -> String {
    value.map_or_else(|| "?".into(), |value| value.to_string())
}

pub fn gpus(job: &Job) -> String {
    if job.resources.gpus == Some(0) { "-".into() } else { or_unknown(job.resources.gpus) }
}

pub fn limit(limit: Limit) -> String {
    if limit == Limit::Unlimited { "inf".into() } else { or_unknown(limit.duration().map(brief)) }
}

/// Time used against the limit: `38m/2h`.
pub fn time(job: &Job) -> String {
    let never_ran =
        job.started.is_none() && job.phase() != Phase::Running && job.phase() != Phase::Lost;
    let used = if never_ran { "-".into() } else { or_unknown(job.elapsed.map(brief)) };
    format!("{used}/{}", limit(job.time_limit))
}

/// The nodes of a running job, the reason of a waiting one, or how a finished one ended.
pub fn where_or_why(job: &Job) -> String {
    let nodes = job.node_list.as_deref().unwrap_or_default();
    let reason = job.reason.as_ref().map_or("", |reason| reason.text());
    let ending = match (&job.state, job.exit) {
        (JobState::Gone, _) => return "left the queue; outcome unknown".into(),
        (JobState::Other(word), _) => word.to_string(),
        _ if job.phase() == Phase::Waiting && job.interactive => {
            return format!("interactive: {reason}");
        }
        _ if job.phase() == Phase::Waiting => return reason.into(),
        (JobState::Running, _) if job.interactive => return format!("interactive: {nodes}"),
        (JobState::Running | JobState::Completed, _) => return nodes.into(),
        (JobState::Failed, Some(Exit::Code(code @ 1..))) => format!("exit code {code}"),
        (JobState::Failed, Some(Exit::Signal(signal))) => format!("signal {signal}"),
        (JobState::Timeout, _) => "time limit".into(),
        (JobState::NodeFail, _) => "node failure".into(),
        (JobState::Cancelled, _) if job.started.is_none() => "cancelled before it started".into(),
        (state, _) => state.word().to_lowercase().replace('_', " "),
    };
    let nodes_matter = !job.is_finished() || job.state == JobState::NodeFail;
    if nodes.is_empty() || !nodes_matter { ending } else { format!("{ending} on {nodes}") }
}

/// The phases that have any jobs, each with its count and its word.
pub fn counts(tally: &Tally) -> impl Iterator<Item = (Phase, u64, &'static str)> {
    let of = |phase, word| (phase, tally.get(phase), word);
    [
        of(Phase::Running, "running"),
        of(Phase::Waiting, "waiting"),
        of(Phase::Unrecognised, "in another state"),
        of(Phase::Completed, "completed"),
        (Phase::Failed, tally.get(Phase::Failed) - tally.cancelled, "failed"),
        (Phase::Failed, tally.cancelled, "cancelled"),
        of(Phase::Lost, "unknown"),
    ]
    .into_iter()
    .filter(|(_, count, _)| *count > 0)
}

/// Used, free, unavailable and total, in the order of `sinfo`'s A/I/O/T.
pub fn capacity(capacity: Capacity) -> String {
    format!("{}/{}/{}/{}", capacity.used, capacity.free, capacity.unavailable, capacity.total())
}

/// What is free of the scarce resource, by type: `8/64 v100`, `88/160 cpu`.
pub fn free(load: &Load) -> Vec<(Capacity, &str)> {
    if !load.has_gpus() {
        return vec![(load.cpus, "cpu")];
    }
    load.gpu_types
        .iter()
        .map(|(kind, capacity)| (*capacity, kind.as_deref().unwrap_or("gpu")))
        .collect()
}

/// What is free in the whole cluster, the scarcest first.
pub fn free_in_total(totals: &Totals) -> Vec<String> {
    let about = if totals.cpus_estimated { "~" } else { "" };
    [
        ("", totals.load.gpus, "GPUs"),
        (about, totals.load.cpus, "CPUs"),
        ("", totals.load.nodes, "nodes"),
    ]
    .into_iter()
    .filter(|(_, capacity, _)| capacity.total() > 0)
    .map(|(about, capacity, noun)| format!("{about}{}/{} {noun}", capacity.free, capacity.total()))
    .collect()
}

pub fn percent(share: f64) -> String {
    if share > 0.0 && share < 0.005 { "<1%".into() } else { format!("{:.0}%", share * 100.0) }
}

pub fn history_total(jobs: &[&Job]) -> String {
    let tally: Tally = jobs.iter().copied().collect();
    let ran = jobs.iter().filter(|job| job.elapsed != Some(Duration::ZERO));
    let each: Vec<Option<f64>> = ran.map(|job| efficiency::of(job).gpu_hours).collect();
    let known = hours(each.iter().flatten().fold(0.0, |sum, hours| sum + hours));
    let gpu_hours = match each.iter().flatten().count() {
        count if count == each.len() => known,
        0 => "?".into(),
        _ => format!("at least {known}"),
    };
    let counts: String =
        counts(&tally).map(|(_, count, word)| format!("{count} {word}, ")).collect();
    format!("{}: {counts}{gpu_hours} GPU-hours", plural(tally.total(), "job"))
}

pub fn free_gpus(gpus: &GpuRoom) -> Option<String> {
    let kinds = gpus.iter().map(|(kind, room)| {
        let spread = if room.most_on_one_node < room.free {
            format!(" (at most {} on a node)", room.most_on_one_node)
        } else {
            String::new()
        };
        format!("{}/{} {}{spread}", room.free, room.total, kind.as_deref().unwrap_or("untyped"))
    });
    (!gpus.is_empty()).then(|| format!("Free GPUs: {}", kinds.collect::<Vec<_>>().join(", ")))
}

pub fn fair_share(store: &Store) -> String {
    let Some(shares) = store.get::<Listing<FairShare>>(&Query::FairShare) else {
        return format!("Your fair share is not known: {}", store.why_missing(&Query::FairShare));
    };
    let shares = shares.rows.iter().map(|share| {
        format!(
            "{} {}",
            share.account,
            or_unknown(share.factor.map(|factor| format!("{factor:.2}")))
        )
    });
    format!(
        "Your fair share (1 is best): {}",
        or_unknown(Some(shares.collect::<Vec<_>>().join(", ")).filter(|list| !list.is_empty()))
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{at, job};

    #[test]
    fn gpu_hours_that_are_not_known_are_not_zero() {
        let [counted, unknown] = [Some(2), None].map(|gpus| {
            let mut job = Job {
                elapsed: Some(Duration::from_secs(3600)),
                started: Some(at(0)),
                ..job("1", "CD")
            };
            job.resources.gpus = gpus;
            job
        });
        assert_eq!(history_total(&[&unknown]), "1 job: 1 completed, ? GPU-hours");
        assert!(history_total(&[&counted, &unknown]).ends_with("at least 2.0 GPU-hours"));
    }
}
