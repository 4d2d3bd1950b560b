//! What a job takes, in the terms that limits count.

use std::time::Duration;

use crate::model::cluster::{Billing, ClusterSettings};
use crate::model::job::Resources;
use crate::model::limits::{Measure, amount_of};
use crate::model::policy::PartitionRules;
use crate::model::units::Limit;

/// The resources and the time that a job would be counted with.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Claim {
    pub resources: Resources,
    pub billing: Option<u64>,
    /// The amounts are those that it would get, and not merely the least that it could.
    pub is_exact: bool,
    pub time: Limit,
    /// Slurm may lower the time limit to this.
    pub least_time: Option<Duration>,
    /// It has no time limit until it starts, and till then Slurm takes its cost to have no end.
    pub lacks_time: bool,
    /// It is past the checks that Slurm makes only at submission.
    pub is_queued: bool,
}

impl Claim {
    /// Claims exactly these resources, for a time that is not known.
    pub fn new(
        resources: Resources,
        rules: &PartitionRules,
        settings: Option<&ClusterSettings>,
    ) -> Self {
        let mode = settings.map(|settings| settings.billing).unwrap_or_default();
        Self {
            billing: billing(&resources, rules, mode),
            resources,
            is_exact: true,
            time: Limit::Unknown,
            least_time: None,
            lacks_time: false,
            is_queued: false,
        }
    }

    /// How much of something it takes, or `None` if that is not known.
    pub fn amount(&self, measure: &Measure) -> Option<u64> {
        match measure {
            Measure::Jobs | Measure::Submitted => Some(1),
            Measure::Wall => minutes(self.time),
            Measure::Tres(name) if name == "billing" => self.billing,
            Measure::Tres(name) => amount_of(name, &self.resources),
        }
    }

    /// The fewest minutes that it would start with.
    pub fn least_minutes(&self) -> Option<u64> {
        minutes(self.least_time.map_or(self.time, Limit::Of))
    }
}

fn minutes(time: Limit) -> Option<u64> {
    match time {
        Limit::Of(time) => Some(time.as_secs().div_ceil(60)),
        Limit::Unlimited => Some(u64::MAX),
        Limit::Unknown => None,
    }
}

/// Weighs the resources as the partition does. Those whose amount is not known count as none.
fn billing(resources: &Resources, rules: &PartitionRules, mode: Billing) -> Option<u64> {
    if rules.billing_weights.is_empty() {
        return resources.cpus.map(u64::from);
    }
    let mut sum = 0.0;
    let mut largest: f64 = 0.0;
    for (name, weight) in &rules.billing_weights {
        let weighted = amount_of(name, resources).unwrap_or(0) as f64 * weight;
        match mode {
            Billing::Sum => sum += weighted,
            Billing::LargestAndGpus if name.starts_with("gres/") => sum += weighted,
            Billing::Largest | Billing::LargestAndGpus => largest = largest.max(weighted),
        }
    }
    Some((sum + largest) as u64)
}
