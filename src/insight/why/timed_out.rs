//! Why a job ended as TIMEOUT: its time limit, a budget, or the end of its reservation.

use std::time::Duration;

use super::logs::{JobLogs, quote};
use super::{Explanation, causes};
use crate::insight::limits::{Bound, Limits, SharedLimits};
use crate::insight::time_out::{self, TimeOut};
use crate::insight::{budgets, efficiency, run};
use crate::model::job::Job;
use crate::model::limits::{Measure, Reach, amount_of};
use crate::model::units::brief;
use crate::query::readings::{Depth, Readings};
use crate::scheduler::slurm::reasons::{StopNotice, StopReason};

/// Each step gives the notice and the reason, so a reason may stand this far before the last notice.
/// One from further back is of an earlier run.
const LINES_OF_ONE_STOP: usize = 6;

/// Explains a job that timed out. `after` is such as ` after 5m`, or empty.
pub fn explain(job: &Job, after: &str, readings: &Readings<'_>) -> Explanation {
    let logs = JobLogs::read(job, readings);
    let notice = logs.lines.iter().rposition(|line| StopNotice::TimeLimit.is_in(line));
    let around = notice.map_or(&[][..], |at| &logs.lines[at.saturating_sub(LINES_OF_ONE_STOP)..]);
    let stopped = StoppedJob { job, after, readings };
    for line in around.iter().rev() {
        if let Some(reason) = StopReason::in_line(line) {
            return stopped.for_reason(reason).evidence(quote(&[line]));
        }
    }
    if time_out::of(job) == TimeOut::Early {
        return stopped.for_no_given_reason();
    }
    at_limit(job, readings).evidence(notice.map(|at| quote(&[&logs.lines[at]])).unwrap_or_default())
}

fn at_limit(job: &Job, readings: &Readings<'_>) -> Explanation {
    let needed = job.detail.as_ref().and_then(|detail| detail.time_needed);
    let more = match needed.zip(efficiency::of(job).suggestion.time) {
        Some((needed, enough)) => format!(
            "By the progress in its log, it needs about {} in all. Ask for --time {}, or save \
             checkpoints and resume.",
            brief(needed),
            brief(enough)
        ),
        None => "Ask for more with --time, or save checkpoints and resume.".to_owned(),
    };
    let Some(limit) = job.time_limit.duration() else {
        return Explanation::ended(causes::TIME_LIMIT, "reached its time limit").advice(more);
    };
    let predicate = format!("reached its time limit of {}", brief(limit));
    let Some(asked) = asked_time(job, readings).filter(|asked| *asked > limit) else {
        return Explanation::ended(causes::TIME_LIMIT, predicate).advice(more);
    };
    let predicate =
        format!("{predicate}, which was lowered from the {} that it asked for", brief(asked));
    Explanation::ended(causes::TIME_LIMIT, predicate).advice(
        "Slurm lowers the limit of a job with --time-min, to start it sooner: raise that, or \
         leave it out. Otherwise an edit, by you or an administrator, or the site's filter \
         lowered it.",
    )
}

/// Finds the limit that the job was submitted with, from its run or from its command line.
fn asked_time(job: &Job, readings: &Readings<'_>) -> Option<Duration> {
    if readings.depth < Depth::Full {
        return None;
    }
    if readings.is_mine(job)
        && let Some(asked) = run::time_asked_for(job, readings)
    {
        return Some(asked);
    }
    time_out::asked_on_command_line(job)
        .or_else(|| time_out::asked_on_command_line(readings.record(job)?))
}

/// A job that Slurm timed out for another reason than its limit.
struct StoppedJob<'a, 'r> {
    job: &'a Job,
    after: &'a str,
    readings: &'a Readings<'r>,
}

impl StoppedJob<'_, '_> {
    fn for_reason(&self, reason: StopReason) -> Explanation {
        match reason {
            StopReason::SharedBudget => self.by_shared_budget("because", self.spent_budget()),
            StopReason::JobBudget => self.by_job_budget("because", self.exceeded_bound()),
            StopReason::ReservationEnded => self.by_reservation("because"),
        }
    }

    /// Without Slurm's word, the budgets as they stand now are the only evidence.
    fn for_no_given_reason(&self) -> Explanation {
        let link = "most likely because";
        if let Some(figures) = self.exceeded_bound() {
            return self.by_job_budget(link, Some(figures));
        }
        if let Some(figures) = self.spent_budget() {
            return self.by_shared_budget(link, Some(figures));
        }
        if self.reservation().is_some() {
            return self.by_reservation(link);
        }
        Explanation::ended("stopped_early", self.opening())
            .short("stopped before its limit")
            .advice(
                "Slurm does that when a budget is spent, when a reservation ends, or when nothing \
                 answers for an interactive job. A longer time limit would not help.",
            )
    }

    fn opening(&self) -> String {
        format!("was stopped{}, before its time limit", self.after)
    }

    fn by_shared_budget(&self, link: &str, figures: Option<String>) -> Explanation {
        let predicate =
            format!("{}, {link} a budget was spent{}", self.opening(), appended(figures));
        Explanation::ended("budget", predicate).short("budget spent").advice(
            "Use another account or QoS, or ask for the budget to be raised. `slurmtop limits` \
             shows what is left.",
        )
    }

    fn by_job_budget(&self, link: &str, figures: Option<String>) -> Explanation {
        let predicate = format!(
            "{}, {link} it used up the budget for one job{}",
            self.opening(),
            appended(figures)
        );
        Explanation::ended("budget", predicate)
            .short("budget spent")
            .advice("Split the work into smaller jobs, or use another account or QoS.")
    }

    fn by_reservation(&self, link: &str) -> Explanation {
        let name = self.reservation().map(|name| format!(", {name},")).unwrap_or_default();
        let predicate = format!("{}, {link} its reservation{name} ended", self.opening());
        Explanation::ended("reservation_ended", predicate)
            .short("reservation ended")
            .advice("Submit it again without the reservation, or in a longer one.")
    }

    fn reservation(&self) -> Option<&str> {
        self.readings.detail(self.job)?.reservation.as_deref()
    }

    /// States a budget of the job's that is spent now.
    fn spent_budget(&self) -> Option<String> {
        let budgets = budgets::of_job(self.job, self.readings);
        let spent =
            budgets.iter().find(|budget| budget.used_minutes() >= budget.limit_minutes())?;
        Some(spent.describe())
    }

    /// States a limit on one job's minutes that the job had reached.
    fn exceeded_bound(&self) -> Option<String> {
        let job = self.job;
        let minutes = job.elapsed?.as_secs() / 60;
        let is_reached = |bound: &&Bound| {
            let Measure::Tres(name) = &bound.rule.measure else { return false };
            bound.rule.reach == Reach::JobMinutes
                && amount_of(name, &job.resources).is_some_and(|amount| {
                    amount > 0 && amount.saturating_mul(minutes) >= bound.rule.limit
                })
        };
        let limits = Limits::of_job(job, &job.partition, SharedLimits::Include, self.readings)?;
        limits.bounds.iter().find(is_reached).map(Bound::describe)
    }
}

fn appended(figures: Option<String>) -> String {
    figures.map(|figures| format!(": {figures}")).unwrap_or_default()
}
