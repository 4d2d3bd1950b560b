//! Finds the qualities of service, accounts and groups whose limits apply to a job.

use super::Terms;
use crate::model::job::Job;
use crate::model::policy::{Association, GroupOf, LimitGroup, PartitionRules, Qos, Rule};
use crate::query::Query;
use crate::query::readings::Readings;
use crate::scheduler::slurm::reasons::QosFlag;

/// How many parents of an account are followed, in case they form a circle.
const DEEPEST_ACCOUNT: usize = 64;

/// A QoS, an account or a group that sets limits.
pub struct LimitSource<'a> {
    /// Such as `QoS two_gpus`.
    pub name: String,
    pub rules: &'a [Rule],
    /// Whether a running job counts against the rules.
    pub covers: Box<dyn Fn(&Job) -> bool + 'a>,
}

impl<'a> LimitSource<'a> {
    fn new(name: String, rules: &'a [Rule], covers: impl Fn(&Job) -> bool + 'a) -> Self {
        Self { name, rules, covers: Box::new(covers) }
    }

    /// Takes the limits of a QoS. They also cover every job in a partition that has this QoS.
    fn of_qos(qos: &'a Qos, partitions: &'a [PartitionRules]) -> Self {
        Self::new(format!("QoS {}", qos.name), &qos.rules, move |other| {
            other.qos.as_ref() == Some(&qos.name)
                || partitions.iter().any(|rules| {
                    rules.name == other.partition && rules.own_qos.as_ref() == Some(&qos.name)
                })
        })
    }

    fn of_association(association: &'a Association, job: &'a Job) -> Self {
        Self::new(format!("account {}", association.account), &association.rules, move |other| {
            other.account == job.account
                && association.partition.as_ref().is_none_or(|own| *own == other.partition)
        })
    }

    /// Takes the limits of a group, if the job is in it. `accounts` are the job's and those above.
    fn of_group(group: &'a LimitGroup, terms: &Terms<'a>, accounts: &[&str]) -> Option<Self> {
        let job = terms.job;
        match &group.of {
            GroupOf::Qos(name)
                if job.qos.as_ref() == Some(name)
                    || terms.partition_qos.is_some_and(|qos| qos.name == *name) =>
            {
                let covers = move |other: &Job| other.qos.as_ref() == Some(name);
                Some(Self::new(format!("QoS {name}"), &group.rules, covers))
            }
            GroupOf::Account { name, .. } if accounts.contains(&name.as_str()) => {
                let covers = move |other: &Job| {
                    other.account.as_ref() == Some(name) || other.account == job.account
                };
                Some(Self::new(format!("account {name}"), &group.rules, covers))
            }
            GroupOf::UserInAccount { user, account, partition }
                if *user == job.user
                    && Some(account) == job.account.as_ref()
                    && partition.as_ref().is_none_or(|own| own == terms.partition) =>
            {
                let covers =
                    move |other: &Job| other.uid == job.uid && other.account == job.account;
                let name = format!("{user}'s share of account {account}");
                Some(Self::new(name, &group.rules, covers))
            }
            _ => None,
        }
    }
}

/// Lists the partition's QoS, the job's QoS and its account, in Slurm's order of precedence.
pub fn by_precedence<'a>(terms: &Terms<'a>, readings: &Readings<'a>) -> Vec<LimitSource<'a>> {
    let partitions = readings.rows::<PartitionRules>(Query::PartitionRules).unwrap_or_default();
    let mut sources = Vec::new();
    if let Some(qos) = terms.partition_qos {
        sources.push(LimitSource::of_qos(qos, partitions));
    }
    sources.push(LimitSource::of_qos(terms.qos, partitions));
    if QosFlag::OverridesPartitionQos.is_set_on(terms.qos) {
        sources.reverse();
    }
    if let Some(association) = terms.association {
        sources.push(LimitSource::of_association(association, terms.job));
    }
    sources
}

/// Lists those of the `groups` that the job is in.
pub fn of_groups<'a>(terms: &Terms<'a>, groups: &'a [LimitGroup]) -> Vec<LimitSource<'a>> {
    let accounts: Vec<&str> =
        std::iter::successors(terms.job.account.as_deref(), |account| parent_of(account, groups))
            .take(DEEPEST_ACCOUNT)
            .collect();
    groups.iter().filter_map(|group| LimitSource::of_group(group, terms, &accounts)).collect()
}

fn parent_of<'a>(account: &str, groups: &'a [LimitGroup]) -> Option<&'a str> {
    groups.iter().find_map(|group| match &group.of {
        GroupOf::Account { name, parent } if name == account => parent.as_deref(),
        _ => None,
    })
}
