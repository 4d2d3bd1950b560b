//! The early warnings, each with its evidence and what to do.

use std::time::Duration;

use super::crash::TIME_TO_HANG;
use super::metric_names::is_loss;
use super::metrics::diverged;
use super::{Alert, AlertKind, Progress, Signs};
use crate::model::digest::{Counter, Crash, Digest, Metric, Rhythm};
use crate::model::units::{Bytes, between, brief};

/// A job that fails ends by itself, given this long.
pub const TIME_TO_DIE: Duration = Duration::from_secs(10);
/// A log that has grown this many times has a rhythm.
const STEADY_BEATS: u32 = 5;
const GAPS_IN_A_STALL: f64 = 10.0;
/// `srun` holds back an unfinished line until it has 1 KiB, which is up to 25 redraws of a bar.
const GAPS_OF_A_BAR: f64 = 30.0;

/// Lists a job's alerts, the gravest first.
pub fn of(signs: &Signs<'_>, progress: Option<&Progress>, metrics: &[Metric]) -> Vec<Alert> {
    // An error explains a stall, and the pace of a job that has stopped says nothing.
    let alerts = if let Some(error) = error_in_log(signs) {
        [Some(error), not_a_number(signs, metrics), near_memory_limit(signs)]
    } else {
        let slow = stalled(signs, progress, metrics).or_else(|| will_time_out(signs, progress?));
        [not_a_number(signs, metrics), slow, near_memory_limit(signs)]
    };
    alerts.into_iter().flatten().collect()
}

fn cancel(signs: &Signs<'_>) -> String {
    format!("`slurmtop cancel {}`", signs.job.id)
}

fn silence(signs: &Signs<'_>) -> Option<Duration> {
    signs.digests.iter().map(|digest| between(digest.modified, signs.read_at)).min()
}

/// Gives the rhythm of the log that grows most often.
fn rhythm(signs: &Signs<'_>) -> Option<Rhythm> {
    let steady = signs
        .digests
        .iter()
        .map(|digest| digest.rhythm)
        .filter(|rhythm| rhythm.beats >= STEADY_BEATS);
    steady.max_by_key(|rhythm| rhythm.beats)
}

/// Whether the job has written nothing since this log's error, for longer than it would take to end
/// or to go on.
fn has_been_silent_since(signs: &Signs<'_>, digest: &Digest, crash: &Crash) -> bool {
    let (since, allowed) = match crash.died_at {
        Some(time) => (time, TIME_TO_HANG),
        None => (digest.modified, Duration::from_secs(2)),
    };
    let was_written_last =
        signs.digests.iter().all(|other| between(since, other.modified) < allowed);
    let usual_gap = rhythm(signs).map_or(0.0, |rhythm| rhythm.span / f64::from(rhythm.beats));
    let patience =
        TIME_TO_DIE.max(Duration::try_from_secs_f64(2.0 * usual_gap).unwrap_or_default());
    was_written_last && silence(signs).is_some_and(|silence| silence >= patience)
}

fn error_in_log(signs: &Signs<'_>) -> Option<Alert> {
    let crash = signs.digests.iter().find_map(|digest| {
        digest.crash.as_ref().filter(|crash| {
            let is_fatal = crash.uncaught || crash.died_at.is_some();
            !crash.open
                && (crash.certain || (is_fatal && has_been_silent_since(signs, digest, crash)))
        })
    })?;
    Some(Alert {
        alert: AlertKind::ErrorInLog,
        evidence: format!("A process has died, and the job still holds its nodes: {}", crash.line),
        advice: format!(
            "If the others wait for it, end the job with {}. `srun --kill-on-bad-exit` does that \
             by itself.",
            cancel(signs)
        ),
    })
}

fn not_a_number(signs: &Signs<'_>, metrics: &[Metric]) -> Option<Alert> {
    let metric = diverged(metrics)?;
    let Metric { name, latest, .. } = metric;
    let before = metric.values.last().map(|value| format!(", after {value}")).unwrap_or_default();
    let evidence = if metric.was_shown_as_zero {
        format!(
            "The latest {name} is 0{before}, and its gradient is not a number. That is how the \
             Trainer prints NaN."
        )
    } else {
        format!("The latest {name} is {latest}{before}.")
    };
    let cancel = cancel(signs);
    if !is_loss(name) {
        let advice =
            format!("It will not recover: {cancel}, and check its input and the size of its step.");
        return Some(Alert { alert: AlertKind::BlownUp, evidence, advice });
    }
    let advice = format!(
        "Training seldom recovers: {cancel}, and resume from a checkpoint with a lower learning \
         rate."
    );
    Some(Alert { alert: AlertKind::NotANumber, evidence, advice })
}

fn step_counters<'a>(signs: &Signs<'a>) -> impl Iterator<Item = &'a Counter> {
    signs.digests.iter().flat_map(|digest| [&digest.bar, &digest.steps, &digest.custom]).flatten()
}

/// Gives the longest silence, in seconds, that is not yet a stall.
fn allowed_silence(signs: &Signs<'_>, rhythm: Rhythm) -> f64 {
    let has_bar = signs.digests.iter().any(|digest| digest.bar.is_some());
    let gaps = if has_bar { GAPS_OF_A_BAR } else { GAPS_IN_A_STALL };
    let allowed = signs.stall_after.as_secs_f64().max(gaps * rhythm.longest_gap);
    if signs.digests.iter().any(|digest| digest.pausing) { 3.0 * allowed } else { allowed }
}

fn stalled(signs: &Signs<'_>, progress: Option<&Progress>, metrics: &[Metric]) -> Option<Alert> {
    let silence = silence(signs)?;
    let rhythm = rhythm(signs)?;
    // A workflow is silent for as long as its longest step.
    if signs.digests.iter().any(|digest| digest.workflow.is_some()) {
        return None;
    }
    // Chatter at start-up is no rhythm, and work that is over has a right to be quiet.
    let was_working = progress.is_some()
        || metrics.iter().any(|metric| metric.count >= STEADY_BEATS)
        || step_counters(signs).next().is_some()
        || signs.digests.iter().any(|digest| digest.open_steps.is_some())
        || rhythm.span >= signs.stall_after.as_secs_f64();
    let is_over = match progress {
        Some(progress) => progress.fraction >= 1.0,
        None => step_counters(signs).any(|counter| counter.fraction() >= 1.0),
    };
    if !was_working || is_over || silence.as_secs_f64() <= allowed_silence(signs, rhythm) {
        return None;
    }
    Some(Alert {
        alert: AlertKind::Stalled,
        evidence: format!(
            "Its log has been silent for {}, and had never paused for more than {}.",
            brief(silence),
            brief(Duration::from_secs(rhythm.longest_gap.ceil() as u64))
        ),
        advice: format!(
            "Look inside with `slurmtop shell {}`, or end it with {}.",
            signs.job.id,
            cancel(signs)
        ),
    })
}

fn will_time_out(signs: &Signs<'_>, progress: &Progress) -> Option<Alert> {
    let job = signs.job;
    // Elapsed time leaves out suspensions, but is as old as the last poll.
    let ran = job.elapsed.or(job.started.map(|started| between(started, signs.read_at)))?;
    let time_left = job.time_limit.duration()?.saturating_sub(ran);
    let least = progress.least_left?;
    let likely = progress.left?.max(least);
    if least <= time_left.mul_f64(1.1) + Duration::from_secs(15) {
        return None;
    }
    let enough = limit_for(ran + likely);
    Some(Alert {
        alert: AlertKind::WillTimeOut,
        evidence: format!(
            "At {:.0}%, it needs about {} more, and its limit leaves {}.",
            (progress.fraction * 100.0).floor(),
            brief(likely),
            brief(time_left)
        ),
        advice: format!(
            "A limit of {enough} would do. Ask an administrator to raise it, or make sure that the \
             job saves checkpoints."
        ),
    })
}

/// Suggests a time limit, with some to spare, for a job that needs this long.
fn limit_for(needed: Duration) -> String {
    let minutes = needed.mul_f64(1.15).as_secs().div_ceil(60);
    let minutes = if minutes > 120 { minutes.next_multiple_of(30) } else { minutes };
    format!("{}:{:02}:00", minutes / 60, minutes % 60)
}

/// Warns of a job that uses nearly all its memory. Slurm adds up the memory of a job's processes,
/// so it may count the pages that they share once for each. A job that lives on above its limit
/// shows that the count is not what is enforced.
fn near_memory_limit(signs: &Signs<'_>) -> Option<Alert> {
    let used = signs.memory?;
    let resources = &signs.job.resources;
    let nodes = u64::from(resources.nodes.unwrap_or(1).max(1));
    let held = Bytes(resources.memory?.0 / nodes);
    if used.0 <= held.0 / 10 * 9 || used.0 > (held.0 / 4).saturating_mul(5) {
        return None;
    }
    // The advice is half as much again, in whole mebibytes.
    let each = Bytes((used.0.max(held.0) >> 21).saturating_mul(3 << 20));
    let place = if nodes > 1 { "its fullest node" } else { "its node" };
    Some(Alert {
        alert: AlertKind::NearMemoryLimit,
        evidence: format!("Slurm counts about {used} on {place}, where it has {held} of memory."),
        advice: format!(
            "Pages that its processes share may be counted more than once. If they share few, it \
             may run out: next time, ask for --mem {each}."
        ),
    })
}
