//! The early warnings, each with its evidence and what to do.

use std::time::Duration;

use super::metrics::is_loss;
use super::{Alert, AlertKind, Progress, Signs};
use crate::model::digest::{Metric, Rhythm};
use crate::model::units::{Bytes, between, brief};

/// A job that fails ends by itself, given this long.
pub const TIME_TO_DIE: Duration = Duration::from_secs(10);
/// A log that has grown this many times has a rhythm.
const STEADY_BEATS: u32 = 5;
const GAPS_IN_A_STALL: f64 = 10.0;
/// `srun` holds back an unfinished line until it has 1 KiB, which is up to 25 redraws of a bar.
const GAPS_OF_A_BAR: f64 = 30.0;

pub fn of(signs: &Signs<'_>, progress: Option<&Progress>, metrics: &[Metric]) -> Vec<Alert> {
    let crashed = error_in_log(signs);
    let stalled = stalled(signs, progress, metrics).filter(|_| crashed.is_none());
    let late = progress
        .and_then(|progress| will_time_out(signs, progress))
        .filter(|_| crashed.is_none() && stalled.is_none());
    [crashed, not_a_number(signs, metrics), stalled, late, near_memory_limit(signs)]
        .into_iter()
        .flatten()
        .collect()
}

fn cancel(signs: &Signs<'_>) -> String {
    format!("`slurmtop cancel {}`", signs.job.id)
}

fn silence(signs: &Signs<'_>) -> Option<Duration> {
    signs.digests.iter().map(|digest| between(digest.modified, signs.read_at)).min()
}

/// That of the log which grows most often.
fn rhythm(signs: &Signs<'_>) -> Option<Rhythm> {
    let steady = signs
        .digests
        .iter()
        .map(|digest| digest.rhythm)
        .filter(|rhythm| rhythm.beats >= STEADY_BEATS);
    steady.max_by_key(|rhythm| rhythm.beats)
}

fn error_in_log(signs: &Signs<'_>) -> Option<Alert> {
    let usual = rhythm(signs).map_or(0.0, |rhythm| rhythm.span / f64::from(rhythm.beats));
    let patience = TIME_TO_DIE.max(Duration::try_from_secs_f64(2.0 * usual).unwrap_or_default());
    let crash = signs.digests.iter().find_map(|digest| {
        let is_last_word = signs
            .digests
            .iter()
            .all(|other| between(digest.modified, other.modified) < Duration::from_secs(2));
        let has_lasted = is_last_word && silence(signs).is_some_and(|silence| silence >= patience);
        digest
            .crash
            .as_ref()
            .filter(|crash| !crash.open && (crash.certain || (crash.uncaught && has_lasted)))
    })?;
    Some(Alert {
        alert: AlertKind::ErrorInLog,
        evidence: format!("A process has died, and the job still holds its nodes: {}", crash.line),
        advice: format!(
            "If the others wait for it, end the job with {}. `srun --kill-on-bad-exit` does that by itself.",
            cancel(signs)
        ),
    })
}

fn not_a_number(signs: &Signs<'_>, metrics: &[Metric]) -> Option<Alert> {
    // A validation loss is often shown as infinite until there is one.
    let is_bad = |metric: &&Metric| {
        metric.value().is_nan()
            || (metric.value().is_infinite()
                && (!metric.name.contains("val") || !metric.values.is_empty()))
    };
    let loss = metrics.iter().filter(|metric| is_loss(&metric.name)).find(is_bad)?;
    let before = loss.values.last().map(|value| format!(", after {value}")).unwrap_or_default();
    Some(Alert {
        alert: AlertKind::NotANumber,
        evidence: format!("The latest {} is {}{before}.", loss.name, loss.latest),
        advice: format!(
            "Training seldom recovers: {}, and resume from a checkpoint with a lower learning rate.",
            cancel(signs)
        ),
    })
}

fn stalled(signs: &Signs<'_>, progress: Option<&Progress>, metrics: &[Metric]) -> Option<Alert> {
    let (silence, rhythm) = (silence(signs)?, rhythm(signs)?);
    let counters = || {
        signs
            .digests
            .iter()
            .flat_map(|digest| [&digest.bar, &digest.steps, &digest.custom])
            .flatten()
    };
    // Chatter at start-up is no rhythm, and work that is over has a right to be quiet.
    let was_working = progress.is_some()
        || metrics.iter().any(|metric| metric.count >= STEADY_BEATS)
        || counters().next().is_some()
        || rhythm.span >= signs.stall_after.as_secs_f64();
    let is_over = progress.map_or_else(
        || counters().any(|counter| counter.fraction() >= 1.0),
        |progress| progress.fraction >= 1.0,
    );
    let has_bar = signs.digests.iter().any(|digest| digest.bar.is_some());
    let gaps = if has_bar { GAPS_OF_A_BAR } else { GAPS_IN_A_STALL };
    let allowed = signs.stall_after.as_secs_f64().max(gaps * rhythm.longest_gap);
    let allowed =
        allowed * if signs.digests.iter().any(|digest| digest.pausing) { 3.0 } else { 1.0 };
    (was_working && !is_over && silence.as_secs_f64() > allowed).then(|| Alert {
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
    let (least, likely) = (progress.least_left?, progress.left?);
    if least <= time_left.mul_f64(1.1) + Duration::from_secs(15) {
        return None;
    }
    let minutes = (ran + likely.max(least)).mul_f64(1.15).as_secs().div_ceil(60);
    let minutes = if minutes > 120 { minutes.next_multiple_of(30) } else { minutes };
    let enough = format!("{}:{:02}:00", minutes / 60, minutes % 60);
    Some(Alert {
        alert: AlertKind::WillTimeOut,
        evidence: format!(
            "At {:.0}%, it needs about {} more, and its limit leaves {}.",
            (progress.fraction * 100.0).floor(),
            brief(likely.max(least)),
            brief(time_left)
        ),
        advice: format!(
            "A limit of {enough} would do. Ask an administrator to raise it, or make sure that the job saves checkpoints."
        ),
    })
}

fn near_memory_limit(signs: &Signs<'_>) -> Option<Alert> {
    let (used, held) = (signs.memory?, signs.job.resources.memory.filter(|memory| memory.0 > 0)?);
    let each = Bytes(
        (used.0.max(held.0) / u64::from(signs.job.resources.nodes.unwrap_or(1).max(1)) / 2 * 3)
            .next_multiple_of(1 << 20),
    );
    (used.0 > held.0 / 10 * 9).then(|| Alert {
        alert: AlertKind::NearMemoryLimit,
        evidence: format!("Its steps use {used} of its {held} of memory."),
        advice: format!("It is killed if it needs more. Next time, ask for --mem {each}."),
    })
}
