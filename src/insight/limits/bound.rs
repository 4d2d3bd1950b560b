//! A limit together with what sets it, and the words for both.

use std::fmt;
use std::time::Duration;

use crate::model::interned::Interned;
use crate::model::limits::{Among, Measure, Reach, Rule};
use crate::model::units::{Bytes, brief};
use crate::text::{hours, plural};

/// What sets a limit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum LimitHolder {
    Partition(Interned),
    Qos(Interned),
    /// For all its users, and the accounts below it.
    Account(Interned),
    /// One user's part of an account, perhaps in only one partition.
    Association {
        user: Interned,
        account: Interned,
        partition: Option<Interned>,
    },
}

impl fmt::Display for LimitHolder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Partition(name) => write!(f, "partition {name}"),
            Self::Qos(name) => write!(f, "QoS {name}"),
            Self::Account(name) => write!(f, "account {name}"),
            Self::Association { user, account, partition: None } => {
                write!(f, "{user}'s share of account {account}")
            }
            Self::Association { user, account, partition: Some(partition) } => {
                write!(f, "{user}'s share of account {account} in {partition}")
            }
        }
    }
}

/// A limit that binds a job or a user.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Bound {
    pub holder: LimitHolder,
    pub rule: Rule,
}

impl Bound {
    /// Writes a count of what the rule measures, with its unit.
    pub fn amount(&self, count: u64) -> String {
        let counts_minutes =
            matches!(self.rule.reach, Reach::JobMinutes | Reach::Booked(_) | Reach::Budget);
        match &self.rule.measure {
            _ if count == u64::MAX => "unlimited time".into(),
            Measure::Wall => hours_and_minutes(count),
            measure if counts_minutes => minutes_of(measure, count),
            Measure::Jobs => plural(count, "running job"),
            Measure::Submitted => plural(count, "queued job"),
            Measure::Tres(name) if name == "mem" => {
                format!("{} of memory", Bytes(count.saturating_mul(1 << 20)))
            }
            Measure::Tres(name) if name == "billing" => plural(count, "billing unit"),
            Measure::Tres(name) => plural(count, &resource_noun(name)),
        }
    }

    /// States the limit, as in `QoS two_gpus allows 2 GPUs per user`.
    pub fn describe(&self) -> String {
        let (verb, reach) = match self.rule.reach {
            Reach::JobMinimum => ("needs at least", " per job"),
            Reach::Job if self.rule.measure == Measure::Wall => ("allows", ""),
            Reach::Job | Reach::JobMinutes => ("allows", " per job"),
            Reach::Node => ("allows", " per node"),
            Reach::Held(Among::User) => ("allows", " per user"),
            Reach::Held(Among::Account) => ("allows", " per account"),
            Reach::Held(Among::Group) => ("allows", " in all"),
            Reach::Booked(Among::User) => ("lets running jobs book", " per user"),
            Reach::Booked(Among::Account) => ("lets running jobs book", " per account"),
            Reach::Booked(Among::Group) => ("lets running jobs book", " in all"),
            Reach::Budget => ("has a budget of", ""),
        };
        format!("{} {verb} {}{reach}", self.setter(), self.amount(self.rule.limit))
    }

    /// Names what sets the limit. An association's limits for each job or user mostly come from its account.
    fn setter(&self) -> String {
        match &self.holder {
            LimitHolder::Association { account, .. } if !is_of_group(&self.rule) => {
                format!("account {account}")
            }
            holder => holder.to_string(),
        }
    }
}

/// Whether all the jobs under whatever sets a limit count against it together.
pub fn is_of_group(rule: &Rule) -> bool {
    matches!(rule.reach, Reach::Held(Among::Group) | Reach::Booked(Among::Group) | Reach::Budget)
}

/// Gives the everyday word for one of Slurm's trackable resources.
pub fn resource_noun(name: &str) -> String {
    if let Some(kind) = name.strip_prefix("gres/gpu:") {
        return format!("{kind} GPU");
    }
    match name {
        "cpu" => "CPU".to_owned(),
        "gres/gpu" => "GPU".to_owned(),
        "mem" => "MiB".to_owned(),
        _ => name.to_owned(),
    }
}

/// Writes Slurm's minutes of a resource. Large counts read better as hours.
fn minutes_of(measure: &Measure, minutes: u64) -> String {
    const MOST_MINUTES: u64 = 6000;
    let noun = match measure {
        Measure::Tres(name) => resource_noun(name),
        _ => "job".to_owned(),
    };
    if minutes < MOST_MINUTES {
        return plural(minutes, &format!("{noun}-minute"));
    }
    format!("{} {noun}-hours", hours(minutes as f64 / 60.0))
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
