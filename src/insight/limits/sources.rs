//! Gathers the limits of partitions, qualities of service and accounts, in Slurm's order of precedence.

use super::bound::is_of_group;
use super::{Bound, LimitHolder, SharedLimits, Terms, associations, lineage};
use crate::insight::open_partitions;
use crate::model::cluster::ClusterSettings;
use crate::model::interned::Interned;
use crate::model::limits::{
    Among, Association, GroupOf, LimitGroup, Measure, MemberName, Qos, Reach, Rule,
};
use crate::model::node::Node;
use crate::model::policy::PartitionRules;
use crate::query::Query;
use crate::query::readings::Readings;
use crate::scheduler::slurm::reasons::QosFlag;

const PRIVATE_USAGE: &str = "this site keeps the use of accounts private";

/// Lists the partition's own limits, without those that the job's QoS lifts.
pub fn of_partition(terms: &Terms<'_>) -> Vec<Bound> {
    let partition = terms.partition;
    let nodes = || Measure::Tres("node".into());
    let minutes = partition.max_time.duration().map(|time| time.as_secs() / 60);
    let limits = [
        (Reach::Job, Measure::Wall, minutes, QosFlag::LiftsMaxTime),
        (Reach::Job, nodes(), partition.max_nodes.map(u64::from), QosFlag::LiftsMaxNodes),
        (Reach::JobMinimum, nodes(), Some(partition.min_nodes.into()), QosFlag::LiftsMinNodes),
    ];
    let mut bounds = Vec::new();
    for (reach, measure, limit, lifted_by) in limits {
        if let Some(limit) = limit
            && !terms.has(lifted_by)
        {
            let holder = LimitHolder::Partition(partition.name.clone());
            bounds.push(Bound { holder, rule: Rule::new(reach, measure, limit) });
        }
    }
    bounds
}

/// Adds the limits of the job's qualities of service and accounts. Tells whether all could be read.
pub fn add_accounting(
    bounds: &mut Vec<Bound>,
    terms: &Terms<'_>,
    shared: SharedLimits,
    readings: &Readings<'_>,
) -> bool {
    let Some(settings) = readings.need::<ClusterSettings>(Query::Settings) else { return false };
    if !settings.enforces_limits {
        return true;
    }
    let groups = match shared {
        SharedLimits::Include => groups(&terms.user, readings),
        SharedLimits::Skip => None,
    };
    // Without the job's QoS, it is not known which limit takes precedence.
    if terms.qos.is_none() {
        return false;
    }
    let mut of_qos: Vec<Bound> = Vec::new();
    let both = terms.qos_by_precedence();
    for qos in &both {
        let rules = qos_rules(qos, terms.uid, terms.account.as_ref(), groups, readings);
        for rule in rules {
            if !of_qos.iter().any(|first| first.rule.is_like(&rule)) {
                of_qos.push(Bound { holder: LimitHolder::Qos(qos.name.clone()), rule });
            }
        }
    }
    if let Some(association) = terms.association {
        let factor = both.iter().find_map(|qos| qos.limit_factor);
        for mut bound in of_association(&terms.user, association, groups.unwrap_or_default()) {
            if !of_qos.iter().any(|first| overrides(&first.rule, &bound.rule)) {
                scale(&mut bound.rule, factor);
                bounds.push(bound);
            }
        }
    }
    bounds.append(&mut of_qos);
    terms.association.is_some()
        && (shared == SharedLimits::Skip || (groups.is_some() && !settings.private_usage))
}

/// Lists every limit of accounting that can bind the user, under any of their accounts and QoS.
pub fn of_user(readings: &Readings<'_>) -> Vec<Bound> {
    let me = readings.me;
    let settings = readings.need::<ClusterSettings>(Query::Settings);
    if !settings.is_some_and(|settings| settings.enforces_limits) {
        return Vec::new();
    }
    let groups = groups(&me.name, readings);
    let all_qos = readings.rows::<Qos>(Query::Qos).unwrap_or_default();
    let partitions = open_partitions::of_user(readings);
    let listed = listed_associations(groups.unwrap_or_default());
    let mut bounds: Vec<Bound> = Vec::new();
    for association in associations(&me.name, readings).unwrap_or(listed.iter().collect()) {
        let mut found =
            of_association(&me.name.as_str().into(), association, groups.unwrap_or_default());
        let is_used = |qos: &&Qos| {
            association.qos.contains(&qos.name)
                || partitions.iter().any(|rules| rules.own_qos.as_ref() == Some(&qos.name))
        };
        for qos in all_qos.iter().filter(is_used) {
            for rule in qos_rules(qos, Some(me.uid), Some(&association.account), groups, readings) {
                found.push(Bound { holder: LimitHolder::Qos(qos.name.clone()), rule });
            }
        }
        for bound in found {
            // A QoS's limit for each account comes once for each of the user's; the fullest stands for all.
            match bounds
                .iter_mut()
                .find(|known| known.holder == bound.holder && known.rule.is_like(&bound.rule))
            {
                Some(known) => known.rule.used = known.rule.used.max(bound.rule.used),
                None => bounds.push(bound),
            }
        }
    }
    bounds
}

/// Lists the user's associations as far as the controller shows them, for when the database is away.
fn listed_associations(groups: &[LimitGroup]) -> Vec<Association> {
    let mut listed = Vec::new();
    for group in groups {
        if let GroupOf::UserInAccount { account, partition, .. } = group.of.clone() {
            listed.push(Association { account, partition, ..Association::default() });
        }
    }
    listed
}

/// Reads the limits as the controller holds them.
fn groups<'a>(user: &str, readings: &Readings<'a>) -> Option<&'a [LimitGroup]> {
    let query = Query::GroupLimits(user.to_owned());
    if readings
        .need::<ClusterSettings>(Query::Settings)
        .is_some_and(|settings| settings.private_usage)
    {
        readings.note_gap(query.subject(), PRIVATE_USAGE);
    }
    readings.rows(query)
}

/// Whether a limit of a QoS takes the place of one of an account.
fn overrides(of_qos: &Rule, of_account: &Rule) -> bool {
    let both_count_jobs = of_qos.measure == of_account.measure
        && matches!(of_qos.measure, Measure::Jobs | Measure::Submitted);
    of_qos.is_like(of_account)
        || (both_count_jobs
            && of_qos.reach == Reach::Held(Among::Account)
            && of_account.reach == Reach::Held(Among::User))
}

/// Applies a QoS's `LimitFactor`, which Slurm does only to an account's `GrpTRES` and `MaxTRES`.
fn scale(rule: &mut Rule, factor: Option<f64>) {
    if let (Some(factor), Measure::Tres(_), Reach::Job | Reach::Held(Among::Group)) =
        (factor, &rule.measure, rule.reach)
    {
        rule.limit = (rule.limit as f64 * factor) as u64;
    }
}

/// Puts the controller's figures in the place of accounting's, and adds the limits that only it gave.
fn merge(rules: &mut Vec<Rule>, exact: impl IntoIterator<Item = Rule>) {
    for rule in exact {
        match rules.iter_mut().find(|known| known.is_like(&rule)) {
            Some(known) => *known = rule,
            None => rules.push(rule),
        }
    }
}

/// Lists the limits of an association, and those that it shares with others in the accounts above it.
fn of_association(user: &Interned, association: &Association, groups: &[LimitGroup]) -> Vec<Bound> {
    let Association { account, partition, .. } = association;
    let own = GroupOf::UserInAccount {
        user: user.clone(),
        account: account.clone(),
        partition: partition.clone(),
    };
    let mut rules = association.rules.clone();
    if let Some(group) = groups.iter().find(|group| group.of == own) {
        merge(&mut rules, group.rules.clone());
    }
    let holder = LimitHolder::Association {
        user: user.clone(),
        account: account.clone(),
        partition: partition.clone(),
    };
    let mut bounds: Vec<Bound> =
        rules.into_iter().map(|rule| Bound { holder: holder.clone(), rule }).collect();
    let accounts = lineage(account, groups);
    for group in groups {
        let GroupOf::Account { name, .. } = &group.of else { continue };
        if !accounts.contains(&name.as_str()) {
            continue;
        }
        // An account's other limits are only handed down to its associations.
        for rule in group.rules.iter().filter(|rule| is_of_group(rule)) {
            bounds.push(Bound { holder: LimitHolder::Account(name.clone()), rule: rule.clone() });
        }
    }
    bounds
}

/// Lists the limits of a QoS, with what this user and this account use of them.
fn qos_rules(
    qos: &Qos,
    uid: Option<u32>,
    account: Option<&Interned>,
    groups: Option<&[LimitGroup]>,
    readings: &Readings<'_>,
) -> Vec<Rule> {
    let mut rules = qos.rules.clone();
    if QosFlag::IsRelative.is_set_on(qos) {
        rules = rules.into_iter().filter_map(|rule| absolute(rule, qos, readings)).collect();
    }
    let of = GroupOf::Qos(qos.name.clone());
    let Some(group) = groups.unwrap_or_default().iter().find(|group| group.of == of) else {
        return rules;
    };
    merge(&mut rules, group.rules.clone());
    let Some(members) = &group.members else { return rules };
    // Whoever is not listed uses nothing, and has the same limits as those who are.
    merge(&mut rules, members.iter().flat_map(|member| member.rules.clone()));
    for rule in &mut rules {
        if let Reach::Held(Among::User | Among::Account)
        | Reach::Booked(Among::User | Among::Account) = rule.reach
        {
            rule.used = Some(0);
        }
    }
    let is_own = |who: &MemberName| match who {
        MemberName::User(listed) => Some(*listed) == uid,
        MemberName::Account(listed) => Some(listed) == account,
    };
    merge(
        &mut rules,
        members.iter().filter(|member| is_own(&member.who)).flat_map(|member| member.rules.clone()),
    );
    rules
}

/// Turns a percentage of the QoS's partition, or else of the cluster, into an amount. One that cannot
/// be worked out is left out.
fn absolute(rule: Rule, qos: &Qos, readings: &Readings<'_>) -> Option<Rule> {
    let Measure::Tres(name) = &rule.measure else { return Some(rule) };
    let nodes = readings.rows::<Node>(Query::Nodes)?;
    let partitions = readings.rows::<PartitionRules>(Query::PartitionRules)?;
    let partition = partitions.iter().find(|rules| rules.own_qos.as_ref() == Some(&qos.name));
    let mut total: u64 = 0;
    for node in nodes.iter().filter(|node| partition.is_none_or(|rules| node.is_in(&rules.name))) {
        total = total.saturating_add(match name.as_str() {
            "cpu" => node.cpus.into(),
            "node" => 1,
            "mem" => node.memory.0 >> 20,
            "gres/gpu" => node.gpus_of(None).total.into(),
            typed => node.gpus_of(Some(typed.strip_prefix("gres/gpu:")?)).total.into(),
        });
    }
    Some(Rule { limit: total.saturating_mul(rule.limit.min(100)) / 100, ..rule })
}
