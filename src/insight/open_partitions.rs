//! The partitions that the user may send a job to, and the limits that those set themselves.

use super::limits::{Bound, LimitHolder, associations, lineage};
use crate::model::cluster::ClusterSettings;
use crate::model::limits::{Association, LimitGroup, Measure, Reach, Rule};
use crate::model::policy::{Access, PartitionRules};
use crate::query::readings::Readings;
use crate::query::{Local, Query};

/// Lists the partitions that are not hidden, without those that are known to be closed to the user.
pub fn of_user<'a>(readings: &Readings<'a>) -> Vec<&'a PartitionRules> {
    let all = readings.rows::<PartitionRules>(Query::PartitionRules).unwrap_or_default();
    all.iter().filter(|rules| !rules.hidden && is_open(rules, readings)).collect()
}

fn is_open(rules: &PartitionRules, readings: &Readings<'_>) -> bool {
    if readings.me.uid == 0 {
        return true;
    }
    if rules.root_only {
        return false;
    }
    if rules.groups != Access::All
        && let Some(own) = readings.need::<Vec<String>>(Query::Local(Local::Groups))
        && !own.iter().any(|group| rules.groups.admits(group))
    {
        return false;
    }
    let Some(settings) = readings.need::<ClusterSettings>(Query::Settings) else { return true };
    if !settings.enforces_associations {
        return true;
    }
    let Some(own) = associations(&readings.me.name, readings) else { return true };
    own.iter().any(|association| {
        association.partition.as_ref().is_none_or(|only| *only == rules.name)
            && admits_account(rules, association, settings, readings)
            && (!settings.enforces_qos || association.qos.iter().any(|qos| rules.qos.admits(qos)))
    })
}

fn admits_account(
    rules: &PartitionRules,
    association: &Association,
    settings: &ClusterSettings,
    readings: &Readings<'_>,
) -> bool {
    if rules.accounts == Access::All || !settings.admits_sub_accounts {
        return rules.accounts.admits(&association.account);
    }
    // The accounts above the user's may be the ones that are let in.
    match readings.rows::<LimitGroup>(Query::GroupLimits(readings.me.name.clone())) {
        Some(groups) if !settings.private_usage => {
            rules.accounts.admits_lineage(&lineage(&association.account, groups))
        }
        _ => true,
    }
}

/// Lists what a partition allows a job, before any QoS lifts that.
pub fn bounds(rules: &PartitionRules) -> Vec<Bound> {
    let tres = |name: &str| Measure::Tres(name.into());
    let least_nodes = if rules.min_nodes > 1 { Some(rules.min_nodes.into()) } else { None };
    let limits = [
        (Reach::Job, Measure::Wall, rules.max_time.duration().map(|time| time.as_secs() / 60)),
        (Reach::Job, tres("node"), rules.max_nodes.map(u64::from)),
        (Reach::JobMinimum, tres("node"), least_nodes),
        (Reach::Node, tres("cpu"), rules.most_cpus_per_node.map(u64::from)),
        (Reach::Node, tres("mem"), rules.most_memory_per_node.map(|bytes| bytes.0 >> 20)),
    ];
    let mut bounds = Vec::new();
    for (reach, measure, limit) in limits {
        if let Some(limit) = limit {
            let holder = LimitHolder::Partition(rules.name.clone());
            bounds.push(Bound { holder, rule: Rule::new(reach, measure, limit) });
        }
    }
    bounds
}
