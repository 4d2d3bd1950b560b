//! The account, the association and the qualities of service that a job runs under.

use crate::model::cluster::{ClusterSettings, User};
use crate::model::demand::Demand;
use crate::model::interned::Interned;
use crate::model::job::Job;
use crate::model::limits::{Association, GroupOf, LimitGroup, Qos};
use crate::model::policy::PartitionRules;
use crate::query::Query;
use crate::query::readings::Readings;
use crate::scheduler::slurm::reasons::QosFlag;

/// How many parents of an account are followed, in case they form a circle.
const DEEPEST_ACCOUNT: usize = 64;

/// Whose a job is, and what it runs under in one partition.
#[derive(Debug, Clone)]
pub struct Terms<'a> {
    pub user: Interned,
    pub uid: Option<u32>,
    pub partition: &'a PartitionRules,
    pub account: Option<Interned>,
    pub association: Option<&'a Association>,
    pub qos: Option<&'a Qos>,
    pub partition_qos: Option<&'a Qos>,
    /// It has no QoS, or that has been read.
    pub is_qos_known: bool,
}

impl<'a> Terms<'a> {
    /// Finds the terms of a job that the user would submit. What is not named is the user's default.
    pub fn of_request(
        account: Option<&str>,
        qos: Option<&str>,
        partition: &'a PartitionRules,
        readings: &Readings<'a>,
    ) -> Self {
        let User { name, uid } = readings.me;
        let settings = readings.need::<ClusterSettings>(Query::Settings);
        let has_defaults = settings.is_some_and(|settings| settings.enforces_associations);
        let mut association = None;
        if has_defaults {
            // It is asked for now, so that it is fetched together with the associations.
            readings.rows::<Qos>(Query::Qos);
            association = associations(name, readings)
                .and_then(|own| association_in(&own, account, &partition.name));
        }
        let qos = qos.or(association.map(Association::default_qos));
        let account = account.or(association.map(|own| own.account.as_str()));
        let mut terms = Self::new(name, Some(*uid), account, qos, partition, readings);
        terms.association = association;
        terms.is_qos_known &= settings.is_some() && (qos.is_some() || !has_defaults);
        terms
    }

    pub fn of_demand(
        demand: &Demand,
        partition: &'a PartitionRules,
        readings: &Readings<'a>,
    ) -> Self {
        Self::of_request(demand.account.as_deref(), demand.qos.as_deref(), partition, readings)
    }

    pub fn of_job(job: &Job, partition: &'a PartitionRules, readings: &Readings<'a>) -> Self {
        let account = job.account.as_deref();
        let mut terms =
            Self::new(&job.user, job.uid, account, job.qos.as_deref(), partition, readings);
        let settings = readings.need::<ClusterSettings>(Query::Settings);
        if account.is_some() && settings.is_some_and(|settings| settings.enforces_limits) {
            terms.association = associations(&job.user, readings)
                .and_then(|own| association_in(&own, account, &partition.name));
        }
        terms
    }

    fn new(
        user: &str,
        uid: Option<u32>,
        account: Option<&str>,
        qos: Option<&str>,
        partition: &'a PartitionRules,
        readings: &Readings<'a>,
    ) -> Self {
        let all = match qos {
            Some(_) => readings.rows::<Qos>(Query::Qos).unwrap_or_default(),
            None => &[],
        };
        let named = |name: &str| all.iter().find(|qos| qos.name.eq_ignore_ascii_case(name));
        Self {
            user: user.into(),
            uid,
            partition,
            account: account.map(|name| name.to_lowercase().into()),
            association: None,
            qos: qos.and_then(named),
            partition_qos: partition.own_qos.as_deref().and_then(named),
            is_qos_known: qos.is_none_or(|name| named(name).is_some()),
        }
    }

    /// Whether the job's own QoS has the flag.
    pub fn has(&self, flag: QosFlag) -> bool {
        self.qos.is_some_and(|qos| flag.is_set_on(qos))
    }

    /// Whether the job's QoS or the partition's has the flag.
    pub fn either_has(&self, flag: QosFlag) -> bool {
        self.qos_by_precedence().iter().any(|qos| flag.is_set_on(qos))
    }

    /// Lists the partition's QoS and the job's, the one whose limits win first.
    pub fn qos_by_precedence(&self) -> Vec<&'a Qos> {
        let mut both: Vec<&Qos> = self.partition_qos.into_iter().chain(self.qos).collect();
        both.dedup_by_key(|qos| qos.name.clone());
        if self.has(QosFlag::OverridesPartitionQos) {
            both.reverse();
        }
        both
    }

    /// What each minute of the job is charged as.
    pub fn usage_factor(&self) -> f64 {
        self.qos.and_then(|qos| qos.usage_factor).unwrap_or(1.0)
    }
}

/// Lists the user's associations on this cluster, the default account's first.
pub fn associations<'a>(user: &str, readings: &Readings<'a>) -> Option<Vec<&'a Association>> {
    // Both are asked for before either is missed, so that they are fetched together.
    let all = readings.rows::<Association>(Query::Associations(user.to_owned()));
    let cluster = &readings.need::<ClusterSettings>(Query::Settings)?.name;
    let mut own: Vec<&Association> =
        all?.iter().filter(|association| association.cluster == *cluster).collect();
    own.sort_by_key(|association| !association.is_default);
    Some(own)
}

/// Finds the association of an account, or of the default one. One that is for this very partition
/// takes the place of the general one.
pub fn association_in<'a>(
    own: &[&'a Association],
    account: Option<&str>,
    partition: &str,
) -> Option<&'a Association> {
    own.iter()
        .copied()
        .filter(|each| {
            account.map_or(each.is_default, |name| each.account.eq_ignore_ascii_case(name))
        })
        .filter(|each| each.partition.as_ref().is_none_or(|own| own == partition))
        .min_by_key(|each| each.partition.is_none())
}

/// Lists an account and those above it, as far as the `groups` show them.
pub fn lineage<'a>(account: &'a str, groups: &'a [LimitGroup]) -> Vec<&'a str> {
    // Where the site hides accounts, the user's own record still has their names.
    if let Some(group) =
        groups.iter().find(|group| group.accounts.last().is_some_and(|own| own == account))
    {
        return group.accounts.iter().rev().map(Interned::as_str).collect();
    }
    let parent_of = |account: &&str| {
        groups.iter().find_map(|group| match &group.of {
            GroupOf::Account { name, parent } if name == account => parent.as_deref(),
            _ => None,
        })
    };
    std::iter::successors(Some(account), parent_of).take(DEEPEST_ACCOUNT).collect()
}
