//! A limit that stands in a job's way, and the words for it.

use super::Bound;
use crate::model::id::JobId;
use crate::model::limits::{Measure, Reach};

/// How many of the jobs that fill a limit are named.
const FILLERS_NAMED: usize = 8;

/// How lasting a breach is. The order is from the worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum LimitStanding {
    /// The job alone breaks the limit.
    Never,
    /// Too little is left of a budget.
    Spent,
    /// Other jobs fill the limit for now.
    Full,
}

/// A limit that stands in a job's way, with the figures that show it.
#[derive(Debug, Clone, PartialEq)]
pub struct Breach {
    pub standing: LimitStanding,
    pub bound: Bound,
    pub asked: u64,
    pub used: u64,
    /// The running jobs that count against the limit, where they are known.
    pub fillers: Vec<JobId>,
    /// For a limit in minutes of a resource: the longest time limit, in minutes, that it would let start now.
    pub minutes_that_fit: Option<u64>,
}

impl Breach {
    pub fn is_budget(&self) -> bool {
        self.bound.rule.reach == Reach::Budget
    }

    /// Whether it is the job's time limit alone that is too long.
    pub fn is_time_limit(&self) -> bool {
        self.bound.rule.measure == Measure::Wall
    }

    /// A limit on submitted jobs only keeps new ones out.
    pub fn holds_up_a_queued_job(&self) -> bool {
        self.bound.rule.measure != Measure::Submitted
    }

    /// States the limit, and how the job stands against it.
    pub fn describe(&self) -> String {
        let bound = &self.bound;
        let asked = bound.amount(self.asked);
        let limit = bound.describe();
        if self.standing == LimitStanding::Never {
            return format!("it asks for {asked}, and {limit}");
        }
        let mut text = format!("{limit}, with {} used", bound.amount(self.used));
        if let Some(held @ 1..) = bound.rule.held {
            text += &format!(" and {} held", bound.amount(held));
        }
        match self.fillers.as_slice() {
            [] if bound.rule.held > Some(0) => text += " by running jobs",
            [] => {}
            [id] => text += &format!(" by job {id}"),
            ids => text += &format!(" by jobs {}", first_few(ids)),
        }
        if self.is_budget() || !matches!(bound.rule.measure, Measure::Jobs | Measure::Submitted) {
            text += &format!(", and it needs {asked}");
        }
        text
    }

    /// Sums the breach up in a few words, for a list.
    pub fn short(&self) -> String {
        let limit = self.bound.amount(self.bound.rule.limit);
        match self.standing {
            LimitStanding::Never if self.is_budget() => "over budget".into(),
            LimitStanding::Never if self.bound.rule.reach == Reach::JobMinimum => {
                format!("needs {limit}")
            }
            LimitStanding::Never => format!("max {limit}"),
            LimitStanding::Spent => "budget spent".into(),
            LimitStanding::Full if self.is_budget() => "budget held".into(),
            LimitStanding::Full => format!("at limit: {limit}"),
        }
    }
}

fn first_few(ids: &[JobId]) -> String {
    let mut named: Vec<String> = ids.iter().take(FILLERS_NAMED).map(ToString::to_string).collect();
    if ids.len() > FILLERS_NAMED {
        named.push(format!("and {} more", ids.len() - FILLERS_NAMED));
    }
    named.join(", ")
}
