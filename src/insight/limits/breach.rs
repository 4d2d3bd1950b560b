//! A limit that stands in a job's way, and the words for it.

use std::time::Duration;

use crate::model::id::JobId;
use crate::model::policy::{Measure, Reach, Rule};
use crate::model::units::{Bytes, brief};
use crate::text::plural;

/// How many of the jobs that fill a limit are named.
const FILLERS_NAMED: usize = 8;

/// How lasting a breach is. The order is from the worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum LimitStanding {
    /// The job alone breaks the limit.
    Never,
    /// A budget is used up.
    Spent,
    /// Other jobs fill the limit for now.
    Full,
}

/// A limit that stands in a job's way, with the figures that show it.
#[derive(Debug, Clone, PartialEq)]
pub struct Breach {
    pub standing: LimitStanding,
    /// What sets the limit, such as `QoS two_gpus`.
    pub holder: String,
    pub rule: Rule,
    pub asked: u64,
    pub used: u64,
    /// The running jobs that count against the limit, where they are known.
    pub fillers: Vec<JobId>,
}

impl Breach {
    /// Writes a count of what the rule measures, with its unit.
    fn amount(&self, count: u64) -> String {
        let name = match &self.rule.measure {
            Measure::Wall if count == u64::MAX => return "unlimited time".into(),
            Measure::Wall => return hours_and_minutes(count),
            Measure::Jobs => return plural(count, "running job"),
            Measure::Tres(name) => name.as_str(),
        };
        let noun = resource_noun(name);
        match self.rule.reach {
            Reach::JobMinutes | Reach::Budget => plural(count, &format!("{noun}-minute")),
            _ if name == "mem" => format!("{} of memory", Bytes(count.saturating_mul(1 << 20))),
            _ => plural(count, &noun),
        }
    }

    /// States the limit, as in `QoS two_gpus allows 2 GPUs per user`.
    pub fn limit(&self) -> String {
        let (verb, reach) = match self.rule.reach {
            Reach::JobMinimum => ("needs at least", " per job"),
            Reach::Job if self.rule.measure == Measure::Wall => ("allows", ""),
            Reach::Job | Reach::JobMinutes => ("allows", " per job"),
            Reach::Node => ("allows", " per node"),
            Reach::User => ("allows", " per user"),
            Reach::Account => ("allows", " per account"),
            Reach::Group => ("allows", " in all"),
            Reach::Budget => ("has a budget of", ""),
        };
        format!("{} {verb} {}{reach}", self.holder, self.amount(self.rule.limit))
    }

    /// States the limit, and how the job stands against it.
    pub fn describe(&self) -> String {
        let asked = self.amount(self.asked);
        let limit = self.limit();
        if self.standing == LimitStanding::Never {
            return format!("it asks for {asked}, and {limit}");
        }
        let mut text = format!("{limit}, with {} used", self.amount(self.used));
        match self.fillers.as_slice() {
            [] => {}
            [id] => text += &format!(" by job {id}"),
            ids => text += &format!(" by jobs {}", first_few(ids)),
        }
        if self.rule.measure != Measure::Jobs {
            text += &format!(", and it needs {asked}");
        }
        text
    }

    /// Sums the breach up in a few words, for a list.
    pub fn short(&self) -> String {
        match self.standing {
            LimitStanding::Never if self.rule.reach == Reach::JobMinimum => {
                format!("needs {}", self.amount(self.rule.limit))
            }
            LimitStanding::Never => format!("max {}", self.amount(self.rule.limit)),
            LimitStanding::Spent => "budget spent".into(),
            LimitStanding::Full => format!("at limit: {}", self.amount(self.rule.limit)),
        }
    }
}

/// Gives the everyday word for one of Slurm's trackable resources.
fn resource_noun(name: &str) -> String {
    if let Some(kind) = name.strip_prefix("gres/gpu:") {
        return format!("{kind} GPU");
    }
    match name {
        "cpu" => "CPU".to_owned(),
        "gres/gpu" => "GPU".to_owned(),
        _ => name.to_owned(),
    }
}

fn first_few(ids: &[JobId]) -> String {
    let mut named: Vec<String> = ids.iter().take(FILLERS_NAMED).map(ToString::to_string).collect();
    if ids.len() > FILLERS_NAMED {
        named.push(format!("and {} more", ids.len() - FILLERS_NAMED));
    }
    named.join(", ")
}

/// Writes a time to the minute, unlike `brief`, so that two times that differ never read the same.
fn hours_and_minutes(minutes: u64) -> String {
    let shown = brief(Duration::from_secs(minutes.saturating_mul(60)));
    if minutes > 24 * 60 && !minutes.is_multiple_of(60) {
        format!("{shown}{:02}m", minutes % 60)
    } else {
        shown
    }
}
