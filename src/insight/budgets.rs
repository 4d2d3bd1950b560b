//! Budgets: the minutes of a resource that an account, a user or a QoS may use in all.

use super::limits::{self, Bound, Claim, LimitHolder, Limits, Shared, Terms};
use crate::model::cluster::ClusterSettings;
use crate::model::job::Job;
use crate::model::limits::{Measure, Qos, Reach, Renewal};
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

    /// What running jobs will still use if they run to their time limits. Slurm keeps no such figure for `wall`.
    pub fn held_minutes(&self) -> Option<u64> {
        self.bound.rule.held
    }

    /// What is neither used nor held.
    pub fn left_minutes(&self) -> u64 {
        self.limit_minutes()
            .saturating_sub(self.used_minutes())
            .saturating_sub(self.held_minutes().unwrap_or(0))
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

/// Lists the budgets that any of the user's jobs may be charged to.
pub fn of_user(readings: &Readings<'_>) -> Vec<Budget> {
    among(&limits::of_user(readings), readings)
}

/// Lists the budgets that a job is, or was, charged to.
pub fn of_job(job: &Job, readings: &Readings<'_>) -> Vec<Budget> {
    let limits =
        job.partitions().find_map(|name| Limits::of_job(job, name, Shared::Include, readings));
    limits.map(|limits| among(&limits.bounds, readings)).unwrap_or_default()
}

pub fn among(bounds: &[Bound], readings: &Readings<'_>) -> Vec<Budget> {
    bounds.iter().filter_map(|bound| Budget::new(bound, readings)).collect()
}
