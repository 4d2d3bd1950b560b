//! How long a job may run.

use std::time::Duration;

use crate::insight::limits::{Claim, Limits, SharedLimits, Terms};
use crate::model::cluster::ClusterSettings;
use crate::model::demand::Demand;
use crate::model::job::Resources;
use crate::model::policy::PartitionRules;
use crate::model::units::Limit;
use crate::query::readings::Readings;
use crate::scheduler::slurm::reasons::QosFlag;

/// The limit that the job asks for or the partition gives it. With neither, its QoS has a say.
pub fn without_qos(demand: &Demand, rules: &PartitionRules) -> Option<Limit> {
    demand.time.or(rules.default_time.map(Limit::Of))
}

/// Finds the longest time limit that the job may get in any of its partitions.
pub fn limit(demand: &Demand, partitions: &[&PartitionRules], readings: &Readings<'_>) -> Limit {
    // Slurm takes the default of one partition, or its lack of one, into whichever the job runs in.
    let mut limits = Vec::new();
    for first in partitions {
        let given = without_qos(demand, first);
        limits.extend(partitions.iter().map(|rules| in_partition(given, demand, rules, readings)));
    }
    longest(limits.into_iter())
}

/// Finds the time limit that the job would have in one partition. The QoS is read only if it
/// matters, since accounting is slow to answer.
fn in_partition(
    given: Option<Limit>,
    demand: &Demand,
    rules: &PartitionRules,
    readings: &Readings<'_>,
) -> Limit {
    if let Some(given) = given
        && (demand.least_time.is_none() || shorter(given, rules.max_time) == given)
    {
        return given;
    }
    let limits =
        Limits::of(Terms::of_demand(demand, rules, readings), SharedLimits::Skip, readings);
    if !limits.terms.is_qos_known {
        return given.unwrap_or(Limit::Unknown);
    }
    let of_any_size = Claim::new(Resources::default(), rules, None);
    let Some(wanted) = given.or(limits.default_time(&of_any_size)) else { return rules.max_time };
    if limits.terms.has(QosFlag::LiftsMaxTime) { wanted } else { shorter(wanted, rules.max_time) }
}

pub fn overtime(rules: &PartitionRules, settings: Option<&ClusterSettings>) -> Limit {
    let of_cluster = settings.and_then(|settings| settings.overtime);
    rules.overtime.or(of_cluster).unwrap_or(Limit::Of(Duration::ZERO))
}

pub fn longest(limits: impl Iterator<Item = Limit>) -> Limit {
    limits.max_by_key(|limit| rank(*limit)).unwrap_or_default()
}

fn shorter(left: Limit, right: Limit) -> Limit {
    std::cmp::min_by_key(left, right, |limit| rank(*limit))
}

/// Orders limits as upper bounds, of which one that is not known is as bad as none.
fn rank(limit: Limit) -> Duration {
    limit.duration().unwrap_or(Duration::MAX)
}
