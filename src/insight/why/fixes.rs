//! The commands that would mend what an explanation tells of.

use std::time::Duration;

use super::waiting::target;
use super::{Explanation, Outlook, causes, sooner};
use crate::insight::edit::PastRuns;
use crate::insight::efficiency;
use crate::model::edit::{self, Change};
use crate::model::id::Part;
use crate::model::job::Job;
use crate::model::reason::{Obstacle, Reason};
use crate::model::state::Phase;
use crate::query::readings::Readings;
use crate::scheduler::slurm::reasons::{HeldBy, ReasonKind};

/// One command, and what it would bring.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fix {
    pub action: FixAction,
    /// A whole line, which takes `--yes`.
    pub command: String,
    pub effect: String,
    /// When the job would then start. Only an edit that has been tried out has this.
    pub start: Option<Start>,
}

/// What a fix does to its job.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum FixAction {
    Edit(Vec<Change>),
    Release,
    Cancel,
    Retry(Vec<Change>),
}

/// When a job would start after an edit. The order is from the best.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Start {
    Now,
    /// That rests on an estimate, or on something that could not be read.
    LikelyNow,
    Later,
}

impl Fix {
    pub(super) fn new(
        job: &Job,
        action: FixAction,
        effect: impl Into<String>,
        start: Option<Start>,
    ) -> Self {
        let (verb, changes) = match &action {
            FixAction::Edit(changes) => ("edit", changes.as_slice()),
            FixAction::Retry(changes) => ("retry", changes.as_slice()),
            FixAction::Release => ("release", &[][..]),
            FixAction::Cancel => ("cancel", &[][..]),
        };
        let id = match (&action, job.id.tasks()) {
            // Given an array's id, it takes each task that failed.
            (FixAction::Retry(_), _) => job.id.base.to_string(),
            // The array's own id would also take the tasks that run.
            (FixAction::Cancel, Some(_)) => format!("'{}'", job.id),
            _ => target(job),
        };
        let command = format!("slurmtop {verb} {id} {}", edit::options(changes));
        Self { action, command: command.trim_end().to_owned(), effect: effect.into(), start }
    }

    pub fn sentence(&self) -> String {
        format!("`{}`: {}.", self.command, self.effect)
    }

    /// The shortest time that the job may be left with, if the fix cuts that.
    pub fn shortest_time(&self) -> Option<Duration> {
        let FixAction::Edit(changes) = &self.action else { return None };
        edit::shortest_time(changes)
    }
}

/// Lists the fixes for one of the user's jobs, the best first.
pub fn of(job: &Job, explanation: &Explanation, readings: &Readings<'_>) -> Vec<Fix> {
    match job.phase() {
        Phase::Waiting => for_waiting(job, explanation.outlook, readings),
        Phase::Failed if job.batch != Some(false) => {
            Vec::from_iter(for_failed(job, explanation, readings))
        }
        _ => Vec::new(),
    }
}

fn for_waiting(job: &Job, outlook: Outlook, readings: &Readings<'_>) -> Vec<Fix> {
    let kind = job.reason.as_ref().map_or(ReasonKind::Other, Reason::kind);
    if job.obstacle() == Some(Obstacle::Held) && outlook == Outlook::NeedsAction {
        return match job.reason.as_ref().map_or(HeldBy::Owner, Reason::held_by) {
            HeldBy::Administrator | HeldBy::TooManyRequeues => Vec::new(),
            HeldBy::Owner | HeldBy::Other => {
                vec![Fix::new(job, FixAction::Release, "it waits its turn again", None)]
            }
        };
    }
    let has_other_cause = job.obstacle() == Some(Obstacle::Held)
        || job.detail.as_ref().is_some_and(|detail| detail.dependencies.is_some())
        || job.begins_after(readings.now)
        || matches!(job.id.part, Part::Component(_))
        || matches!(
            kind,
            ReasonKind::BeginTime
                | ReasonKind::ArrayTaskLimit
                | ReasonKind::Licenses
                | ReasonKind::Prolog
                | ReasonKind::Cleaning
                | ReasonKind::BadConstraints
        );
    let mut fixes = Vec::new();
    if !has_other_cause {
        fixes = sooner::edits(job, outlook, readings);
    }
    if outlook == Outlook::Never && kind == ReasonKind::DependencyFailed {
        let free = FixAction::Edit(vec![Change::Dependency(String::new())]);
        fixes.push(Fix::new(job, FixAction::Cancel, "it leaves the queue", None));
        fixes.push(Fix::new(job, free, "it runs without what it was waiting for", None));
    } else if outlook == Outlook::Never {
        fixes.push(Fix::new(job, FixAction::Cancel, "it leaves the queue", None));
    }
    fixes
}

fn for_failed(job: &Job, explanation: &Explanation, readings: &Readings<'_>) -> Option<Fix> {
    let (more, lacked) = match explanation.cause.as_deref()? {
        causes::TIME_LIMIT => (Change::Time(efficiency::of(job).suggestion.time?), "time"),
        causes::HOST_MEMORY => (Change::MemoryPerNode(efficiency::more_memory(job)?), "memory"),
        causes::NODE_FAILURE | causes::PREEMPTED | causes::LOST => {
            let as_it_was = FixAction::Retry(Vec::new());
            return Some(Fix::new(job, as_it_was, "it runs again, as it was", None));
        }
        _ => return None,
    };
    let changes = sooner::way_to_more(job, more.clone(), readings)?;
    let effect = if changes.contains(&more) {
        format!("it runs again, with more {lacked}")
    } else {
        format!("it runs again, with the most {lacked} that it may have")
    };
    Some(Fix::new(job, FixAction::Retry(changes), effect, None))
}

/// Puts the user's earlier runs beside each fix that cuts the job's time, and those that cut it
/// below them last.
pub fn add_record(explanation: &mut Explanation, job: &Job, readings: &Readings<'_>) {
    if explanation.fixes.iter().all(|fix| fix.shortest_time().is_none()) {
        return;
    }
    let Some(past) = PastRuns::of(job, readings) else { return };
    let is_advised = explanation.advice == explanation.fixes.first().map(Fix::sentence);
    for fix in &mut explanation.fixes {
        if let Some(time) = fix.shortest_time() {
            fix.effect += &format!("; {}", past.beside(time));
        }
    }
    let is_too_short = |fix: &Fix| fix.shortest_time().is_some_and(|time| past.is_more_than(time));
    explanation.fixes.sort_by_key(|fix| (fix.action == FixAction::Cancel, is_too_short(fix)));
    if is_advised {
        explanation.advice = explanation.fixes.first().map(Fix::sentence);
    }
}
