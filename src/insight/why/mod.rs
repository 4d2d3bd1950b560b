//! Why a job waits, or why it ended.

pub(super) mod causes;
mod dependency;
mod ended;
mod failed;
mod fixes;
mod limited;
mod logs;
mod requeued;
mod reserved;
mod room;
mod root;
mod sooner;
#[cfg(test)]
mod tests;
mod timed_out;
mod waiting;

pub use self::fixes::{Fix, FixAction, Start, add_record};
use crate::model::identity::run_of;
use crate::model::job::Job;
use crate::model::reason::{Obstacle, Reason};
use crate::model::state::{JobState, Phase};
use crate::model::units::brief;
use crate::query::readings::{Depth, Readings};

/// What can be expected of a job.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outlook {
    WillStart,
    /// It will not start until somebody does something.
    NeedsAction,
    Never,
    Running,
    Ended,
    Unknown,
}

/// Why a job is where it is, and what to do about it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Explanation {
    pub outlook: Outlook,
    /// A few words for the job list. `None` where there is nothing to add to Slurm's own.
    pub short: Option<String>,
    /// Finishes the sentence "Job 123 ...".
    pub predicate: String,
    pub advice: Option<String>,
    /// A stable name for what ended the job.
    pub cause: Option<String>,
    /// A finer name, where the log tells more than the cause does.
    pub kind: Option<String>,
    /// Lines of the log that show it.
    pub evidence: Vec<String>,
    /// The best first. Only an explanation in full has any.
    pub fixes: Vec<Fix>,
}

impl Explanation {
    fn new(outlook: Outlook, predicate: impl Into<String>) -> Self {
        Self {
            outlook,
            short: None,
            predicate: predicate.into(),
            advice: None,
            cause: None,
            kind: None,
            evidence: Vec::new(),
            fixes: Vec::new(),
        }
    }

    /// Explains a job that was ended by the `cause` of this name.
    fn ended(cause: &str, predicate: impl Into<String>) -> Self {
        Self { cause: Some(cause.to_owned()), ..Self::new(Outlook::Ended, predicate) }
    }

    fn short(self, short: impl Into<String>) -> Self {
        Self { short: Some(short.into()), ..self }
    }

    fn advice(self, advice: impl Into<String>) -> Self {
        Self { advice: Some(advice.into()), ..self }
    }

    fn evidence(self, evidence: Vec<String>) -> Self {
        Self { evidence, ..self }
    }

    /// Gives the advice, and each fix that it does not name already.
    pub fn remedies(&self) -> Vec<String> {
        let is_named = |fix: &&Fix| {
            self.advice
                .as_ref()
                .is_some_and(|advice| advice.contains(&format!("`{}`", fix.command)))
        };
        let others = self.fixes.iter().filter(|fix| !is_named(fix)).map(Fix::sentence);
        self.advice.iter().cloned().chain(others).collect()
    }

    pub fn sentence(&self, job: &Job) -> String {
        format!("Job {} {}.", job.id, self.predicate)
    }
}

/// Explains a job in any state. What could not be checked is noted in the `readings`.
pub fn explain(job: &Job, readings: &Readings<'_>) -> Explanation {
    let mut explanation = explain_within(job, readings, dependency::LONGEST_CHAIN);
    if let Some(earlier) = requeued::earlier_run(job, readings) {
        let link = if job.is_finished() { "then" } else { "now" };
        explanation.predicate = format!("{earlier}, and {link} {}", explanation.predicate);
    }
    if readings.depth == Depth::Full && readings.is_mine(job) {
        explanation.fixes = readings.optionally(|| fixes::of(job, &explanation, readings));
        // Advice to edit or cancel the job is only a stand-in for an edit that has been tried out.
        let is_stand_in = |advice: &String| advice.contains("`slurmtop ");
        if let Some(best) = explanation.fixes.first().filter(|fix| fix.start.is_some())
            && explanation.advice.as_ref().is_none_or(is_stand_in)
        {
            explanation.advice = Some(best.sentence());
        }
    }
    explanation
}

/// Explains a job, following at most `links` dependencies in a row.
fn explain_within(job: &Job, readings: &Readings<'_>, links: u32) -> Explanation {
    match job.phase() {
        _ if job.is_skipped() => ended::skipped(job, readings),
        Phase::Waiting => waiting::explain(job, readings, links),
        Phase::Running => running(job, readings),
        Phase::Failed if job.state == JobState::Lost => lost(job),
        Phase::Completed | Phase::Failed => ended::explain(job, readings),
        Phase::Unrecognised if job.state == JobState::Revoked => Explanation::new(
            Outlook::Unknown,
            "is on another cluster of the federation, which does not say how it stands",
        ),
        Phase::Unknown => Explanation::new(
            Outlook::Unknown,
            "has left the queue, and accounting does not say how it ended",
        ),
        Phase::Unrecognised => Explanation::new(
            Outlook::Unknown,
            format!("is in the state {}, which slurmtop does not know", job.state.word()),
        ),
    }
}

fn lost(job: &Job) -> Explanation {
    let predicate =
        "left the queue without ever starting, as when the controller crashes or loses its state";
    Explanation::ended(causes::LOST, predicate)
        .advice(format!("`slurmtop retry {}` sends it again.", run_of(job).unwrap_or("RUN")))
}

fn running(job: &Job, readings: &Readings<'_>) -> Explanation {
    let nodes = job.node_list.as_deref().unwrap_or("its nodes");
    let doing = match job.state {
        JobState::Configuring => format!("is waiting for {nodes} to start up"),
        JobState::Completing | JobState::StageOut => {
            return Explanation::new(
                Outlook::Running,
                format!("has stopped, and is cleaning up on {nodes}"),
            );
        }
        JobState::Suspended | JobState::Stopped => format!("is paused on {nodes}"),
        _ if job.interactive => format!("is an interactive shell running on {nodes}"),
        _ => format!("is running on {nodes}"),
    };
    let time = match (job.elapsed, job.time_limit.duration()) {
        (Some(used), Some(limit)) => format!(
            ", with {} left of its {} limit",
            brief(limit.saturating_sub(used)),
            brief(limit)
        ),
        (Some(used), None) => format!(", since {} ago, with no time limit known", brief(used)),
        (None, _) => String::new(),
    };
    let but = reserved::cut_short(job, readings)
        .map(|words| format!(", but {words}"))
        .unwrap_or_default();
    Explanation::new(Outlook::Running, doing + &time + &but)
}

/// Picks the row of an array, or of a heterogeneous job, that has most to say: one that is stuck,
/// or else the first in the order of the job list.
pub fn most_telling<'a>(rows: impl IntoIterator<Item = &'a Job>) -> Option<&'a Job> {
    rows.into_iter().min_by_key(|job| {
        let rank = match job.obstacle() {
            Some(Obstacle::Impossible) => RowRank::Impossible,
            Some(Obstacle::Held) => RowRank::Held,
            None if job.phase() == Phase::Waiting
                && job.reason.as_ref().is_some_and(Reason::is_rule) =>
            {
                RowRank::HeldUp
            }
            None => RowRank::In(job.phase()),
        };
        (rank, job.id.key())
    })
}

/// How much a row has to say. The order is from the most.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum RowRank {
    Impossible,
    Held,
    /// It waits for more than its turn.
    HeldUp,
    In(Phase),
}
