//! Compares what a job asks for with each rule, and with what other jobs use of it.

use super::sources::LimitSource;
use super::{Breach, LimitStanding};
use crate::model::filter::Scope;
use crate::model::job::Job;
use crate::model::policy::{Measure, PartitionRules, Qos, Reach, Rule};
use crate::model::reason::Reason;
use crate::model::state::Phase;
use crate::query::Query;
use crate::query::readings::Readings;
use crate::scheduler::slurm::reasons::QosFlag;

/// Finds the partition's own limits that the job breaks, and that its QoS does not lift.
pub fn with_partition(job: &Job, partition: &PartitionRules, qos: Option<&Qos>) -> Vec<Breach> {
    let mut breaches = Vec::new();
    let mut compare = |rule: Rule, lifted_by: QosFlag| {
        if qos.is_some_and(|qos| lifted_by.is_set_on(qos)) {
            return;
        }
        let holder = format!("partition {}", partition.name);
        if let Some(breach) = judge(job, &holder, &rule, Vec::new) {
            breaches.push(breach);
        }
    };
    if let Some(time) = partition.max_time.duration() {
        let limit = time.as_secs() / 60;
        let rule = Rule { reach: Reach::Job, measure: Measure::Wall, limit, used: None };
        compare(rule, QosFlag::LiftsMaxTime);
    }
    if let Some(nodes) = partition.max_nodes {
        compare(node_rule(Reach::Job, nodes), QosFlag::LiftsMaxNodes);
    }
    compare(node_rule(Reach::JobMinimum, partition.min_nodes), QosFlag::LiftsMinNodes);
    breaches
}

fn node_rule(reach: Reach, nodes: u32) -> Rule {
    Rule { reach, measure: Measure::Tres("node".into()), limit: nodes.into(), used: None }
}

/// Finds the limits that stand in the job's way. The `sources` are in order of precedence.
pub fn with_sources(
    job: &Job,
    sources: &[LimitSource<'_>],
    readings: &Readings<'_>,
) -> Vec<Breach> {
    let mut settled: Vec<&Rule> = Vec::new();
    let mut breaches = Vec::new();
    for source in sources {
        for rule in source.rules {
            // The first source to set a limit overrides the others; but every group's limit holds.
            let overridden = settled
                .iter()
                .any(|first| first.reach == rule.reach && first.measure == rule.measure);
            if overridden && !matches!(rule.reach, Reach::Group | Reach::Budget) {
                continue;
            }
            settled.push(rule);
            let fillers = || fillers(job, source, rule, readings);
            if let Some(breach) = judge(job, &source.name, rule, fillers) {
                breaches.push(breach);
            }
        }
    }
    breaches
}

/// Lists the running jobs that take a part of a limit that `job` shares with them.
fn fillers<'a>(
    job: &Job,
    source: &LimitSource<'_>,
    rule: &Rule,
    readings: &Readings<'a>,
) -> Vec<&'a Job> {
    let jobs = match rule.reach {
        Reach::User => readings.jobs_of_owner(job),
        _ => readings.rows(Query::Jobs(Scope::Everyone)),
    };
    jobs.unwrap_or_default()
        .iter()
        .filter(|other| other.phase() == Phase::Running && (source.covers)(other))
        .filter(|other| match rule.reach {
            Reach::User => other.uid == job.uid,
            Reach::Account => other.account == job.account,
            _ => true,
        })
        .filter(|other| amount(other, rule) > Some(0))
        .collect()
}

/// Compares the job with one rule. `fillers` is only called if it matters, as it may cost a query.
fn judge<'a>(
    job: &Job,
    holder: &str,
    rule: &Rule,
    fillers: impl FnOnce() -> Vec<&'a Job>,
) -> Option<Breach> {
    let asked = asked(job, rule)?;
    let breach = |standing| Breach {
        standing,
        holder: holder.to_owned(),
        rule: rule.clone(),
        asked,
        used: 0,
        fillers: Vec::new(),
    };
    match rule.reach {
        Reach::JobMinimum if asked < rule.limit => Some(breach(LimitStanding::Never)),
        Reach::JobMinimum => None,
        Reach::Budget if is_spent(job, rule, asked) => {
            Some(Breach { used: rule.used?, ..breach(LimitStanding::Spent) })
        }
        Reach::Budget => None,
        _ if asked > rule.limit => Some(breach(LimitStanding::Never)),
        Reach::Job | Reach::JobMinutes | Reach::Node => None,
        Reach::User | Reach::Account | Reach::Group => {
            let has_room = |used: u64| used <= rule.limit - asked;
            if asked == 0 || rule.used.is_some_and(has_room) {
                return None;
            }
            let fillers = fillers();
            let used = match rule.used {
                Some(used) => used,
                None => fillers
                    .iter()
                    .filter_map(|other| amount(other, rule))
                    .fold(0, u64::saturating_add),
            };
            if has_room(used) {
                return None;
            }
            let fillers = fillers.iter().map(|other| other.id.clone()).collect();
            Some(Breach { used, fillers, ..breach(LimitStanding::Full) })
        }
    }
}

/// Gives how much the job takes of what the rule counts, or `None` if that is not known.
fn amount(job: &Job, rule: &Rule) -> Option<u64> {
    rule.measure.of(&job.resources, job.time_limit)
}

/// Gives what the job asks for in the rule's own terms: per node, say, or times its minutes.
fn asked(job: &Job, rule: &Rule) -> Option<u64> {
    let amount = amount(job, rule)?;
    let minutes = Measure::Wall.of(&job.resources, job.time_limit);
    Some(match rule.reach {
        Reach::Node => amount.div_ceil(job.resources.nodes?.max(1).into()),
        Reach::JobMinutes => amount.saturating_mul(minutes?),
        Reach::Budget => amount.saturating_mul(minutes.unwrap_or(1)),
        _ => amount,
    })
}

/// Whether too little is left of a budget for the job to start.
fn is_spent(job: &Job, budget: &Rule, asked: u64) -> bool {
    let Some(used) = budget.used else { return false };
    // Only some sites refuse a job that would merely overrun the budget, and Slurm then says so.
    let is_refused = used.saturating_add(asked) > budget.limit
        && job.reason.as_ref().is_some_and(Reason::is_minutes_limit);
    asked > 0 && (used >= budget.limit || is_refused)
}
