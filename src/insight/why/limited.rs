//! Explains a job that a limit or a budget keeps waiting.

use super::Explanation;
use super::Outlook::{NeedsAction, Never, Unknown, WillStart};
use super::waiting::{resubmit, target};
use crate::insight::budgets::Budget;
use crate::insight::fit::Queued;
use crate::insight::limits::{
    Breach, Claim, LimitHolder, LimitStanding, Limits, SharedLimits, partition_rules,
};
use crate::model::cluster::ClusterSettings;
use crate::model::job::Job;
use crate::model::reason::Reason;
use crate::query::Query;
use crate::query::readings::{Depth, Readings};
use crate::scheduler::slurm::reasons::ReasonKind;

/// How a job stands in one of its partitions.
#[derive(Default)]
pub struct PartitionStanding {
    /// Why the partition will not admit it, or its nodes cannot hold it.
    pub bar: Option<String>,
    pub worst: Option<Breach>,
    /// What it takes for the job to start, where a limit may rule that out. The words follow `only if`.
    pub condition: Option<String>,
    /// It would be given more than it asks for, such as whole nodes.
    pub is_enlarged: bool,
    /// Whether every QoS and account limit could be read.
    pub thorough: bool,
    /// Whether the partition's own rules could be read.
    pub is_judged: bool,
}

impl PartitionStanding {
    pub fn is_hopeless(&self) -> bool {
        self.bar.is_some()
            || self.worst.as_ref().is_some_and(|breach| breach.standing == LimitStanding::Never)
    }

    /// Orders standings from the worst. A limit's figures say more than a bar does.
    pub fn mildness(&self) -> (bool, bool, Option<LimitStanding>) {
        let limit = self.worst.as_ref().map(|breach| breach.standing);
        (self.bar.is_none(), limit.is_none(), limit)
    }
}

/// Compares a waiting job with the rules and the limits of one of its partitions.
pub fn standing_in(partition: &str, job: &Job, readings: &Readings<'_>) -> PartitionStanding {
    // A list makes do with the owner's running jobs, which are fresher than the controller's counts.
    let is_blamed = job.reason.as_ref().is_some_and(Reason::is_group_limit);
    let shared = if is_blamed || readings.depth == Depth::Full {
        SharedLimits::Include
    } else {
        SharedLimits::Skip
    };
    let Some(limits) = Limits::of_job(job, partition, shared, readings) else {
        return PartitionStanding::default();
    };
    let queued = Queued::new(job, limits.terms.partition, readings);
    let worst = |claim| {
        let mut breaches = limits.breaches(&claim, readings);
        let is_waived = breaches.iter().any(|breach| shows_waiver(job, breach));
        breaches.retain(|breach| {
            breach.holds_up_a_queued_job() && !(is_waived && breach.is_time_limit())
        });
        breaches.into_iter().next()
    };
    let mut claim = queued.claim();
    // The queue does not show the defaults that a job gets for its GPUs, but Slurm's reason may,
    // unless it can be about a limit that could not be read.
    let with_defaults = queued.with_gpu_defaults().map(|queued| queued.claim());
    if let Some(larger) = &with_defaults
        && limits.thorough
        && job.reason.as_ref().is_some_and(Reason::limits_cpus_or_memory)
        && worst(claim.clone()).is_none()
    {
        claim = larger.clone();
    }
    let is_enlarged =
        claim.resources.gpus > job.resources.gpus || claim.resources.cpus > job.resources.cpus;
    let never = |claim| worst(claim).filter(|breach| breach.standing == LimitStanding::Never);
    // The queue shows the partition's maximum for a job that has no time limit of its own.
    let rules = limits.terms.partition;
    let may_lack_time = rules.default_time.is_none()
        && rules.max_time == job.time_limit
        && limits.default_time(&claim).is_none();
    let condition = if let Some(breach) = never(queued.dearest_claim()) {
        Some(format!("Slurm picks its smaller nodes: on the largest, {}", breach.describe()))
    } else if let Some(breach) = with_defaults.and_then(never) {
        Some(format!(
            "it asked for less than the default for its GPUs: with that, {}",
            breach.describe()
        ))
    } else if let Some(other) = sticky_partition(job, partition, readings)
        && let Some(breach) = never(queued.claim_of_whole_nodes())
    {
        Some(format!(
            "Slurm has not tried it in partition {other}, after which it takes whole nodes anywhere: then {}",
            breach.describe()
        ))
    } else if may_lack_time && let Some(breach) = never(Claim { lacks_time: true, ..claim.clone() })
    {
        Some(format!("it was given a time limit of its own, since {}", breach.bound.describe()))
    } else {
        None
    };
    PartitionStanding {
        bar: queued
            .not_admitted()
            .or_else(|| queued.too_large())
            .or_else(|| queued.outside_reservation()),
        worst: worst(claim),
        condition,
        is_enlarged,
        thorough: limits.thorough,
        is_judged: true,
    }
}

/// Finds another of the job's partitions that leaves it with whole nodes, once it has been tried there.
fn sticky_partition<'j>(job: &'j Job, besides: &str, readings: &Readings<'_>) -> Option<&'j str> {
    let is_exclusive = |name| partition_rules(name, readings).is_some_and(|rules| rules.exclusive);
    let other = job.partitions().find(|name| *name != besides && is_exclusive(name))?;
    let settings = readings.need::<ClusterSettings>(Query::Settings)?;
    if settings.exclusive_sticks { Some(other) } else { None }
}

/// Whether an administrator must have set the job's time limit, which frees it from every maximum.
/// Nothing in the queue shows that, except that Slurm has gone on to a later check.
fn shows_waiver(job: &Job, breach: &Breach) -> bool {
    let Some(reason) = &job.reason else { return false };
    let has_got_to_nodes = job.waits_for_room()
        || matches!(reason.kind(), ReasonKind::Maintenance | ReasonKind::NodesUnavailable);
    let is_past_partition =
        reason.is_limit() && matches!(breach.bound.holder, LimitHolder::Partition(_));
    breach.is_time_limit()
        && job.partitions().count() == 1
        && (has_got_to_nodes || is_past_partition)
}

/// Explains a job that breaks a limit all by itself.
pub fn breaks_limit(job: &Job, breach: &Breach) -> Explanation {
    let figures = breach.describe();
    let advice = lower_time(job, breach).unwrap_or_else(|| resubmit(job));
    // Until the scheduler's next pass, Slurm does not say which of the partition's rules is broken.
    let is_blamed = job.reason.as_ref().is_some_and(|reason| {
        reason.blames_time_limit() || reason.kind() == ReasonKind::PartitionConfig
    });
    if breach.is_time_limit() && !is_blamed {
        let predicate = format!("can only start if an administrator set its time limit: {figures}");
        return Explanation::new(Unknown, predicate).short(breach.short()).advice(advice);
    }
    Explanation::new(Never, format!("can never start: {figures}"))
        .short(format!("never: {}", breach.short()))
        .advice(advice)
}

fn lower_time(job: &Job, breach: &Breach) -> Option<String> {
    let minutes = breach.minutes_that_fit?;
    Some(format!("Lower its time limit with `slurmtop edit {} --time {minutes}`.", target(job)))
}

/// Explains a job whose limit other jobs have filled or spent.
pub fn at_limit(job: &Job, breach: &Breach, readings: &Readings<'_>) -> Explanation {
    let figures = breach.describe();
    let mut advice = lower_time(job, breach);
    let explanation = match (Budget::new(&breach.bound, readings), breach.standing) {
        (Some(budget), LimitStanding::Spent) => {
            let more = "Ask the administrators for more, or charge another account.";
            advice = Some(advice.map_or(more.to_owned(), |lower| format!("{lower} Or: {more}")));
            let until =
                if budget.renewal.ever_happens() { " until past use is forgiven" } else { "" };
            Explanation::new(NeedsAction, format!("cannot start{until}: {figures}"))
        }
        // What running jobs hold of a budget only comes back if they end early.
        (Some(budget), _) if !budget.renewal.ever_happens() => Explanation::new(
            Unknown,
            format!("can only start if running jobs end well before their limits: {figures}"),
        ),
        (Some(_), _) => Explanation::new(
            WillStart,
            format!("will start when running jobs end early, or past use is forgiven: {figures}"),
        ),
        (None, _) => {
            Explanation::new(WillStart, format!("will start when other jobs end: {figures}"))
        }
    };
    Explanation { advice, ..explanation }.short(breach.short())
}
