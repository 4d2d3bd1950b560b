//! Compares what a job asks for with a limit, and with what other jobs use of it.

use super::{Bound, Breach, Claim, LimitHolder, LimitStanding, Terms, lineage, partition_rules};
use crate::model::cluster::ClusterSettings;
use crate::model::filter::Scope;
use crate::model::job::Job;
use crate::model::limits::{Among, LimitGroup, Measure, Reach, amount_of};
use crate::model::state::Phase;
use crate::query::Query;
use crate::query::readings::Readings;
use crate::scheduler::slurm::reasons::QosFlag;

/// Gives the breach, if the limit stands in the job's way.
pub fn judge(
    bound: &Bound,
    claim: &Claim,
    terms: &Terms<'_>,
    readings: &Readings<'_>,
) -> Option<Breach> {
    let rule = &bound.rule;
    let asked = asked(bound, claim, terms)?;
    let (standing, used) = match rule.reach {
        Reach::JobMinimum if claim.is_exact && asked < rule.limit => (LimitStanding::Never, 0),
        Reach::JobMinimum => return None,
        Reach::Budget => budget(bound, claim, asked, terms, readings)?,
        _ if asked > rule.limit => (LimitStanding::Never, 0),
        Reach::Job | Reach::JobMinutes | Reach::Node => return None,
        Reach::Held(_) | Reach::Booked(_) if asked == 0 => return None,
        Reach::Held(_) | Reach::Booked(_) => {
            let used = rule.used.unwrap_or_else(|| counted(bound, terms, readings));
            if used <= rule.limit - asked {
                return None;
            }
            (LimitStanding::Full, used)
        }
    };
    let is_filled = standing == LimitStanding::Full
        || (standing == LimitStanding::Spent && rule.held > Some(0));
    let fillers = if is_filled { fillers(bound, terms, readings) } else { Vec::new() };
    Some(Breach {
        standing,
        bound: bound.clone(),
        asked,
        used,
        fillers: fillers.iter().map(|job| job.id.clone()).collect(),
        minutes_that_fit: minutes_that_fit(bound, claim, terms),
    })
}

/// What Slurm multiplies a time limit by before it compares it with accounting's limits.
fn time_factor(terms: &Terms<'_>) -> f64 {
    if terms.has(QosFlag::ScalesTimeByUsage) { terms.usage_factor() } else { 1.0 }
}

/// Gives what the job asks for in the rule's own terms: per node, say, or times its minutes.
fn asked(bound: &Bound, claim: &Claim, terms: &Terms<'_>) -> Option<u64> {
    let rule = &bound.rule;
    let amount = claim.amount(&rule.measure)?;
    let scaled = |minutes: u64| match minutes {
        u64::MAX => u64::MAX,
        _ => (minutes as f64 * time_factor(terms)) as u64,
    };
    Some(match (rule.reach, &rule.measure) {
        // Backfill lowers a time limit to suit the partition or a budget, but not to suit a `MaxWall`.
        (_, Measure::Wall) if matches!(bound.holder, LimitHolder::Partition(_)) => {
            claim.least_minutes()?
        }
        (_, Measure::Wall) => scaled(amount),
        (Reach::Budget, Measure::Jobs) => scaled(claim.amount(&Measure::Wall)?),
        (Reach::Node, _) if !claim.is_exact => return None,
        (Reach::Node, _) => amount / u64::from(claim.resources.nodes?.max(1)),
        (Reach::JobMinutes | Reach::Booked(_) | Reach::Budget, _) => {
            let is_endless = claim.lacks_time && claim.least_time.is_none();
            let minutes = if is_endless { u64::MAX } else { claim.least_minutes()? };
            amount.saturating_mul(scaled(minutes))
        }
        _ => amount,
    })
}

/// Rules on a budget, and gives what has been used of it.
fn budget(
    bound: &Bound,
    claim: &Claim,
    asked: u64,
    terms: &Terms<'_>,
    readings: &Readings<'_>,
) -> Option<(LimitStanding, u64)> {
    let rule = &bound.rule;
    if asked == 0 {
        return None;
    }
    let is_safe = readings.need::<ClusterSettings>(Query::Settings)?.has_safe_budgets;
    // Slurm overlooks past use for a job that is charged nothing.
    let is_free = terms.usage_factor() == 0.0 && rule.measure != Measure::Jobs;
    let (used, held) = if is_free { (0, 0) } else { (rule.used?, rule.held.unwrap_or(0)) };
    let whole_cost =
        claim.amount(&rule.measure)?.saturating_mul(claim.amount(&Measure::Wall).unwrap_or(0));
    let is_refused =
        !claim.is_queued && terms.either_has(QosFlag::RefusesAtLimit) && whole_cost > rule.limit;
    let left = rule.limit.saturating_sub(used);
    let standing = if is_refused || rule.limit == 0 || (is_safe && asked > rule.limit) {
        LimitStanding::Never
    } else if left == 0 || (is_safe && asked > left) {
        LimitStanding::Spent
    } else if is_safe && asked.saturating_add(held) > left {
        LimitStanding::Full
    } else {
        return None;
    };
    Some((standing, used))
}

fn minutes_that_fit(bound: &Bound, claim: &Claim, terms: &Terms<'_>) -> Option<u64> {
    let rule = &bound.rule;
    let left = match (rule.reach, &rule.measure) {
        (_, Measure::Wall) if matches!(bound.holder, LimitHolder::Partition(_)) => {
            return Some(rule.limit);
        }
        (_, Measure::Wall) => rule.limit,
        (Reach::JobMinutes | Reach::Booked(_) | Reach::Budget, measure) => {
            let taken = rule.used.unwrap_or(0).saturating_add(rule.held.unwrap_or(0));
            rule.limit.saturating_sub(taken).checked_div(claim.amount(measure)?)?
        }
        _ => return None,
    };
    Some((left as f64 / time_factor(terms)) as u64).filter(|minutes| *minutes > 0)
}

/// Adds up what running jobs hold, for where the controller's own count has not been read.
fn counted(bound: &Bound, terms: &Terms<'_>, readings: &Readings<'_>) -> u64 {
    let amounts = fillers(bound, terms, readings).into_iter().filter_map(|job| held_by(job, bound));
    amounts.fold(0, u64::saturating_add)
}

fn held_by(job: &Job, bound: &Bound) -> Option<u64> {
    match &bound.rule.measure {
        Measure::Tres(name) => amount_of(name, &job.resources),
        _ => Some(1),
    }
}

/// Lists the running jobs that take a part of a limit which the job would share with them.
pub(super) fn fillers<'a>(
    bound: &Bound,
    terms: &Terms<'_>,
    readings: &Readings<'a>,
) -> Vec<&'a Job> {
    let among = match bound.rule.reach {
        Reach::Held(among) | Reach::Booked(among) => among,
        _ => Among::Group,
    };
    let is_one_users =
        among == Among::User || matches!(bound.holder, LimitHolder::Association { .. });
    let scope = if !is_one_users {
        Scope::Everyone
    } else if terms.uid == Some(readings.me.uid) {
        Scope::Mine
    } else {
        Scope::Users(vec![terms.user.to_string()])
    };
    // A limit on submitted jobs is filled by waiting ones too, and there may be thousands.
    if bound.rule.measure == Measure::Submitted {
        return Vec::new();
    }
    let jobs = readings.rows::<Job>(Query::Jobs(scope)).unwrap_or_default();
    jobs.iter()
        .filter(|job| job.phase() == Phase::Running && held_by(job, bound) != Some(0))
        .filter(|job| !is_one_users || job.uid == terms.uid)
        .filter(|job| among != Among::Account || job.account == terms.account)
        .filter(|job| is_under(job, &bound.holder, terms, readings))
        .collect()
}

fn is_under(job: &Job, holder: &LimitHolder, terms: &Terms<'_>, readings: &Readings<'_>) -> bool {
    match holder {
        LimitHolder::Partition(name) => job.partition == *name,
        LimitHolder::Qos(name) => {
            job.qos.as_ref() == Some(name)
                || partition_rules(&job.partition, readings)
                    .is_some_and(|rules| rules.own_qos.as_ref() == Some(name))
        }
        LimitHolder::Account(name) => {
            let groups = readings.rows::<LimitGroup>(Query::GroupLimits(terms.user.to_string()));
            job.account.as_ref().is_some_and(|own| {
                lineage(own, groups.unwrap_or_default()).contains(&name.as_str())
            })
        }
        LimitHolder::Association { account, partition, .. } => {
            job.account.as_ref() == Some(account)
                && partition.as_ref().is_none_or(|own| *own == job.partition)
        }
    }
}
