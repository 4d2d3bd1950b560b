//! Budgets: the minutes of a resource that an account, a user or a QoS may use in all.

use super::limits::{Bound, Claim, LimitHolder, Limits, SharedLimits, Terms, resource_noun};
use crate::model::cluster::ClusterSettings;
use crate::model::job::Job;
use crate::model::limits::{Measure, Qos, Reach, Renewal, Rule};
use crate::query::Query;
use crate::query::readings::Readings;
use crate::scheduler::slurm::reasons::QosFlag;

/// One budget, and how it stands. Slurm adds to its use every few minutes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Budget {
    pub bound: Bound,
    pub renewal: Renewal,
}

impl Budget {
    /// Gives `None` for a limit of another kind.
    pub fn new(bound: &Bound, readings: &Readings<'_>) -> Option<Self> {
        if bound.rule.reach != Reach::Budget {
            return None;
        }
        let mut renewal = readings.need::<ClusterSettings>(Query::Settings)?.renewal.clone();
        if let LimitHolder::Qos(name) = &bound.holder
            && let Some(all) = readings.rows::<Qos>(Query::Qos)
            && all.iter().any(|qos| qos.name == *name && QosFlag::KeepsUsage.is_set_on(qos))
        {
            renewal.half_life = None;
        }
        Some(Self { bound: bound.clone(), renewal })
    }

    /// What it counts, as Slurm spells that. `wall` is the run time of jobs, whatever their size.
    pub fn resource(&self) -> &str {
        match &self.bound.rule.measure {
            Measure::Tres(name) => name,
            _ => "wall",
        }
    }

    pub fn limit_minutes(&self) -> u64 {
        self.bound.rule.limit
    }

    pub fn used_minutes(&self) -> u64 {
        self.bound.rule.used.unwrap_or(0)
    }

    /// What running jobs will still use if they run to their time limits. Slurm keeps no such
    /// figure for `wall`.
    pub fn held_minutes(&self) -> Option<u64> {
        self.bound.rule.held
    }

    /// What is neither used nor held.
    pub fn left_minutes(&self) -> u64 {
        left_minutes(&self.bound.rule)
    }

    /// What a job is charged if it runs to its time limit. Gives `None` if that is not known.
    pub fn cost_of(&self, claim: &Claim, terms: &Terms<'_>) -> Option<u64> {
        let minutes = claim.time.duration()?.as_secs().div_ceil(60);
        let amount = claim.amount(&self.bound.rule.measure)?;
        Some((amount.saturating_mul(minutes) as f64 * terms.usage_factor()) as u64)
    }

    /// States it, as in `account lab has a budget of 600 GPU-minutes, with 120 GPU-minutes left`.
    pub fn describe(&self) -> String {
        format!("{}, with {} left", self.bound.describe(), self.bound.amount(self.left_minutes()))
    }
}

/// What is neither used nor held of a budget.
pub fn left_minutes(budget: &Rule) -> u64 {
    budget.limit.saturating_sub(budget.used.unwrap_or(0)).saturating_sub(budget.held.unwrap_or(0))
}

/// The part of a budget that is left, rounded down.
pub fn percent_left(budget: &Rule) -> u64 {
    left_minutes(budget).saturating_mul(100).checked_div(budget.limit).unwrap_or(0)
}

/// Whether a tenth of a budget is left, or less.
pub fn is_nearly_spent(budget: &Rule) -> bool {
    left_minutes(budget).saturating_mul(10) <= budget.limit
}

/// Names the hours that a limit in minutes counts, such as `GPU-hours`.
pub fn unit(rule: &Rule) -> String {
    match &rule.measure {
        Measure::Tres(name) => format!("{}-hours", resource_noun(name)),
        _ => "job-hours".to_owned(),
    }
}

/// Lists the budgets that a job is, or was, charged to.
pub fn of_job(job: &Job, readings: &Readings<'_>) -> Vec<Budget> {
    let limits = job
        .partitions()
        .find_map(|name| Limits::of_job(job, name, SharedLimits::Include, readings));
    limits.map(|limits| among(&limits.bounds, readings)).unwrap_or_default()
}

pub fn among(bounds: &[Bound], readings: &Readings<'_>) -> Vec<Budget> {
    bounds.iter().filter_map(|bound| Budget::new(bound, readings)).collect()
}
