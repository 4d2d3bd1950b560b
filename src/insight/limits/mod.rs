//! Compares a job with the limits that apply to it. One reason code from Slurm covers both a
//! limit that other jobs fill for now and one that this job can never meet; this tells them apart.

mod bound;
mod breach;
mod claim;
mod compare;
mod sources;
mod terms;

pub use self::bound::{Bound, LimitHolder, resource_noun};
pub use self::breach::{Breach, LimitStanding};
pub use self::claim::Claim;
pub use self::sources::of_user;
pub use self::terms::{Terms, association_in, associations, lineage};
use crate::model::job::Job;
use crate::model::limits::{Measure, Reach};
use crate::model::policy::PartitionRules;
use crate::model::units::{Limit, MINUTE};
use crate::query::Query;
use crate::query::readings::Readings;
use crate::scheduler::slurm::reasons::QosFlag;

/// Whether to read the limits that a group of jobs shares.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SharedLimits {
    Include,
    /// Leaves out budgets and the limits of groups, which take another call to read.
    Skip,
}

/// The limits that hold for a job on certain terms, without those that another overrides.
pub struct Limits<'a> {
    pub terms: Terms<'a>,
    pub bounds: Vec<Bound>,
    /// Whether every QoS and account limit could be read.
    pub thorough: bool,
}

impl<'a> Limits<'a> {
    pub fn of(terms: Terms<'a>, shared: SharedLimits, readings: &Readings<'a>) -> Self {
        let mut bounds = Vec::new();
        // A QoS may lift the partition's limits, so they only count once that can be ruled out.
        if terms.is_qos_known {
            bounds = sources::of_partition(&terms);
        }
        let thorough = sources::add_accounting(&mut bounds, &terms, shared, readings);
        Self { terms, bounds, thorough }
    }

    /// Gathers the limits of a job in the queue, in one of its partitions.
    pub fn of_job(
        job: &Job,
        partition: &str,
        shared: SharedLimits,
        readings: &Readings<'a>,
    ) -> Option<Self> {
        let terms = Terms::of_job(job, partition_rules(partition, readings)?, readings);
        let is_qos_known = terms.is_qos_known;
        let mut limits = Self::of(terms, shared, readings);
        if !is_qos_known && job.reason.as_ref().is_some_and(|reason| reason.blames_partition()) {
            limits.bounds = sources::of_partition(&limits.terms);
        }
        Some(limits)
    }

    /// Finds the limits that stand in the way, the worst first.
    pub fn breaches(&self, claim: &Claim, readings: &Readings<'_>) -> Vec<Breach> {
        let judge = |bound| compare::judge(bound, claim, &self.terms, readings);
        let mut breaches: Vec<Breach> = self.bounds.iter().filter_map(judge).collect();
        breaches.sort_by_key(|breach| breach.standing);
        breaches
    }

    /// Lists the running jobs that count against one of the limits.
    pub fn fillers(&self, bound: &Bound, readings: &Readings<'a>) -> Vec<&'a Job> {
        compare::fillers(bound, &self.terms, readings)
    }

    /// The time limit that accounting gives a job which has none, and whose partition has no default.
    pub fn default_time(&self, claim: &Claim) -> Option<Limit> {
        let refuses = self.terms.either_has(QosFlag::RefusesAtLimit);
        let minutes = |bound: &Bound| match (bound.rule.reach, &bound.rule.measure) {
            _ if matches!(bound.holder, LimitHolder::Partition(_)) => None,
            (Reach::Job, Measure::Wall) | (Reach::Budget, Measure::Jobs) => Some(bound.rule.limit),
            (Reach::JobMinutes | Reach::Booked(_) | Reach::Budget, measure) if refuses => {
                bound.rule.limit.checked_div(claim.amount(measure)?)
            }
            _ => None,
        };
        let shortest = self.bounds.iter().filter_map(minutes).min()?;
        Some(
            u32::try_from(shortest).map_or(Limit::Unlimited, |minutes| Limit::Of(MINUTE * minutes)),
        )
    }
}

/// Looks up the rules of the partition with this name.
pub fn partition_rules<'a>(name: &str, readings: &Readings<'a>) -> Option<&'a PartitionRules> {
    readings.rows::<PartitionRules>(Query::PartitionRules)?.iter().find(|rules| rules.name == name)
}
