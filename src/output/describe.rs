//! The words for a job or a partition, shared by tables and the dashboard.
//! They may quote text from the cluster, so they are made printable where they are shown.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use crate::config::Role;
use crate::insight::efficiency;
use crate::insight::fit::{Fit, FitVerdict, GpuRoom};
use crate::insight::load::{Capacity, Load, Totals};
use crate::insight::time_out::{self, TimeOut};
use crate::model::job::{Exit, Job, Tally};
use crate::model::limits::FairShare;
use crate::model::listing::Listing;
use crate::model::state::{JobState, Phase};
use crate::model::units::{Limit, brief};
use crate::query::Failure;
use crate::text::{hours, plural};

pub fn role(phase: Phase) -> Role {
    match phase {
        Phase::Running => Role::Running,
        Phase::Waiting => Role::Waiting,
        Phase::Completed => Role::Completed,
        Phase::Failed => Role::Failed,
        Phase::Unrecognised | Phase::Unknown => Role::Warning,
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

/// Gives the time used against the limit: `38m/2h`.
pub fn time(job: &Job) -> String {
    let never_ran =
        job.started.is_none() && job.phase() != Phase::Running && job.phase() != Phase::Unknown;
    let used = if never_ran { "-".into() } else { or_unknown(job.elapsed.map(brief)) };
    format!("{used}/{}", limit(job.time_limit))
}

/// Gives the nodes of a running job, the reason of a waiting one, or how a finished one ended.
pub fn where_or_why(job: &Job) -> String {
    let nodes = job.node_list.as_deref().unwrap_or_default();
    let interactive = if job.interactive { "interactive: " } else { "" };
    match &job.state {
        _ if job.is_skipped() => "skipped: a job before it did not complete".into(),
        JobState::Gone => "left the queue; outcome unknown".into(),
        JobState::Lost => "left the queue without starting".into(),
        JobState::Revoked => "on another cluster".into(),
        JobState::Running => [interactive, nodes].concat(),
        JobState::Completed => nodes.into(),
        _ if job.phase() == Phase::Waiting => {
            let reason = job.reason.as_ref().map_or("", |reason| reason.text());
            [interactive, reason].concat()
        }
        state => {
            let words = state_in_words(job);
            let nodes_matter = !job.is_finished() || *state == JobState::NodeFail;
            if nodes_matter && !nodes.is_empty() { format!("{words} on {nodes}") } else { words }
        }
    }
}

/// Words the state of a job that is not simply waiting, running or completed.
fn state_in_words(job: &Job) -> String {
    match (&job.state, job.exit) {
        (JobState::Other(word), _) => word.to_string(),
        (JobState::Failed, Some(exit)) if exit != Exit::Code(0) => exit.to_string(),
        (JobState::Timeout, _) if time_out::of(job) == TimeOut::Early => "stopped early".into(),
        (JobState::Timeout, _) => "time limit".into(),
        (JobState::NodeFail, _) => "node failure".into(),
        (JobState::Cancelled, _) if !job.has_run() => "cancelled before it started".into(),
        (JobState::Cancelled, _) if job.started.is_none() => "cancelled after a requeue".into(),
        (state, _) => state.word().to_lowercase().replace('_', " "),
    }
}

/// Lists the phases that have any jobs, each with its count and its word.
pub fn counts(tally: &Tally) -> impl Iterator<Item = (Phase, u64, &'static str)> {
    let of = |phase, word| (phase, tally.get(phase), word);
    [
        of(Phase::Running, "running"),
        of(Phase::Waiting, "waiting"),
        of(Phase::Unrecognised, "in another state"),
        of(Phase::Completed, "completed"),
        (Phase::Failed, tally.failed(), "failed"),
        (Phase::Failed, tally.lost, "lost"),
        (Phase::Failed, tally.cancelled, "cancelled"),
        (Phase::Unknown, tally.skipped(), "skipped"),
        (Phase::Unknown, tally.unknown(), "unknown"),
    ]
    .into_iter()
    .filter(|(_, count, _)| *count > 0)
}

/// Words each of `counts`: `4 running`, `76 waiting`.
pub fn count_phrases(tally: &Tally) -> Vec<String> {
    counts(tally).map(|(_, count, word)| format!("{count} {word}")).collect()
}

/// Gives used, free, unavailable and total, in the order of `sinfo`'s A/I/O/T.
pub fn capacity(capacity: Capacity) -> String {
    format!("{}/{}/{}/{}", capacity.used, capacity.free, capacity.unavailable, capacity.total())
}

/// Returns what is free of the scarce resource, by type: `8/64 v100`, `88/160 cpu`.
pub fn free(load: &Load) -> Vec<(Capacity, &str)> {
    if !load.has_gpus() {
        return vec![(load.cpus, "cpu")];
    }
    load.gpu_types
        .iter()
        .map(|(kind, capacity)| (*capacity, kind.as_deref().unwrap_or("gpu")))
        .collect()
}

/// Says what is free in the whole cluster, the scarcest first.
pub fn free_in_total(totals: &Totals) -> Vec<String> {
    let load = &totals.load;
    let mut phrases = Vec::new();
    let mut add = |prefix: &str, capacity: Capacity, noun: &str| {
        if capacity.total() > 0 {
            phrases.push(format!("{prefix}{}/{} {noun}", capacity.free, capacity.total()));
        }
    };
    add("", load.gpus, "GPUs");
    add(if totals.cpus_estimated { "~" } else { "" }, load.cpus, "CPUs");
    add("", load.nodes, "nodes");
    phrases
}

/// Writes a fraction as a percentage, which is 0% only if the fraction is zero.
pub fn percent(share: f64) -> String {
    if share > 0.0 && share < 0.005 { "<1%".into() } else { format!("{:.0}%", share * 100.0) }
}

/// Sums up finished jobs: `3 jobs: 2 completed, 1 failed, 4.5 GPU-hours`.
pub fn history_total(jobs: &[&Job]) -> String {
    let tally: Tally = jobs.iter().copied().collect();
    let mut parts = count_phrases(&tally);
    parts.push(format!("{} GPU-hours", total_gpu_hours(jobs)));
    let unused = jobs.iter().filter(|job| efficiency::gpus_of(job).was_never_used()).count();
    if unused > 0 {
        parts.push(format!("{unused} never used a GPU"));
    }
    format!("{}: {}", plural(tally.total(), "job"), parts.join(", "))
}

/// Adds up the GPU-hours of the jobs that ran, and says so if some are not known.
fn total_gpu_hours(jobs: &[&Job]) -> String {
    let mut total = None;
    let mut some_unknown = false;
    for used in jobs.iter().map(|job| efficiency::of(job)) {
        match used.gpu_hours {
            _ if used.ran == Some(Duration::ZERO) => {}
            Some(used) => total = Some(total.unwrap_or(0.0) + used),
            None => some_unknown = true,
        }
    }
    if !some_unknown {
        return hours(total.unwrap_or(0.0));
    }
    or_unknown(total.map(|total| format!("at least {}", hours(total))))
}

/// Says how many GPUs of each type are free, if there are any GPUs.
pub fn free_gpus(gpus: &GpuRoom) -> Option<String> {
    if gpus.is_empty() {
        return None;
    }
    let mut kinds = Vec::new();
    for (kind, room) in gpus {
        let kind = kind.as_deref().unwrap_or("untyped");
        let mut text = format!("{}/{} {kind}", room.free, room.total);
        if room.most_on_one_node < room.free {
            text += &format!(" (at most {} on a node)", room.most_on_one_node);
        }
        kinds.push(text);
    }
    Some(format!("Free GPUs: {}", kinds.join(", ")))
}

/// Sums up where a request would start first, given the best partition of the clusters that
/// answered.
pub fn first_start(host: &str, best: &Fit, have_all_answered: bool) -> String {
    let place = format!("{} on {host}", best.partition);
    let sentence = match best.verdict {
        FitVerdict::Now => return format!("It would start now in {place}."),
        FitVerdict::Likely => format!("It is likely to start now in {place}"),
        FitVerdict::Queue => {
            format!("It would start nowhere now. There is room in {place}, but others wait for it")
        }
        FitVerdict::Full => format!(
            "It would start nowhere now. Of the full partitions, {place} has the shortest line"
        ),
        FitVerdict::Limit => "A limit keeps it from starting anywhere now".to_owned(),
        FitVerdict::Never => "It would never start anywhere".to_owned(),
    };
    sentence + if have_all_answered { "." } else { ", of the clusters that answered." }
}

/// Gives the user's fair-share factor in each account, or says why it is not known.
pub fn fair_share(shares: &Result<Arc<Listing<FairShare>>, Failure>) -> String {
    let shares = match shares {
        Ok(shares) => shares,
        Err(failure) => return format!("Your fair share is not known: {failure}"),
    };
    let mut accounts = Vec::new();
    for share in &shares.rows {
        let factor = or_unknown(share.factor.map(|factor| format!("{factor:.2}")));
        accounts.push(format!("{} {factor}", share.account));
    }
    if accounts.is_empty() {
        return "Slurm keeps no fair share for you.".into();
    }
    format!("Your fair share (1 is best): {}", accounts.join(", "))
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
