//! The QoS and the account that a request would run under, as far as they decide what it gets.

use std::time::Duration;

use super::{Terms, associations, qos_named, sources};
use crate::model::cluster::ClusterSettings;
use crate::model::demand::Demand;
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::model::policy::{Measure, PartitionRules, Qos, Reach};
use crate::query::Query;
use crate::query::readings::Readings;
use crate::scheduler::slurm::reasons::QosFlag;

/// What accounting adds to a partition's rules for one of the user's requests.
#[derive(Default)]
pub struct JobTerms<'a> {
    qos: Option<&'a Qos>,
    /// The longest time allowed, which a job gets if neither it nor its partition names one.
    pub longest: Option<Duration>,
}

impl<'a> JobTerms<'a> {
    /// Gives `None` if they cannot be read.
    pub fn of(demand: &Demand, rules: &PartitionRules, readings: &Readings<'a>) -> Option<Self> {
        let settings = readings.need::<ClusterSettings>(Query::Settings)?;
        if !settings.enforces_associations && demand.qos.is_none() {
            return Some(Self::default());
        }
        // Both are asked for before either is missed, so that they are fetched together.
        let all_qos = readings.rows::<Qos>(Query::Qos);
        let association = associations(&readings.me.name, readings)?.into_iter().find(|own| {
            demand.account.as_ref().is_none_or(|account| *account == own.account)
                && own.partition.as_ref().is_none_or(|partition| *partition == rules.name)
        });
        let name = demand.qos.as_deref().or(association.map(|own| own.default_qos()));
        let qos = qos_named(name, all_qos?)?;
        if !settings.enforces_limits {
            return Some(Self { qos: Some(qos), longest: None });
        }
        let terms = Terms {
            job: &Job::unknown(JobId::whole(0)),
            partition: &rules.name,
            qos,
            partition_qos: qos_named(rules.own_qos.as_deref(), all_qos?),
            association,
        };
        let longest = sources::by_precedence(&terms, readings)
            .iter()
            .flat_map(|source| source.rules)
            .find(|rule| rule.reach == Reach::Job && rule.measure == Measure::Wall)
            .map(|rule| Duration::from_secs(rule.limit.saturating_mul(60)));
        Some(Self { qos: Some(qos), longest })
    }

    pub fn has(&self, flag: QosFlag) -> bool {
        self.qos.is_some_and(|qos| flag.is_set_on(qos))
    }
}
