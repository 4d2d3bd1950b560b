//! Why a job waits, and whether it ever will start. Slurm's reason code is only the start.

use super::Outlook::{NeedsAction, Never, Unknown, WillStart};
use super::{Explanation, dependency, room};
use crate::insight::limits::{self, Breach, LimitCheck, LimitStanding, Shared};
use crate::model::job::Job;
use crate::model::policy::{Measure, Reach};
use crate::model::reason::{Obstacle, Reason};
use crate::query::readings::Readings;
use crate::scheduler::slurm::reasons::{HeldBy, ReasonKind};

/// Explains a job that waits. `links` is how many more dependencies may be followed.
pub fn explain(job: &Job, readings: &Readings<'_>, links: u32) -> Explanation {
    let kind = job.reason.as_ref().map_or(ReasonKind::Other, Reason::kind);
    if kind == ReasonKind::DependencyFailed {
        return dependency::failed(job, readings, links);
    }
    let obstacle = job.obstacle();
    // Slurm holds a job whose reservation is deleted, but releasing it would not help.
    if obstacle == Some(Obstacle::Held) && kind != ReasonKind::ReservationDeleted {
        return held(job, readings);
    }
    let check = mildest_check(job, readings);
    let breach = check.breaches.first();
    if let Some(breach) = breach
        && breach.standing == LimitStanding::Never
    {
        return breaks_limit(job, breach);
    }
    if let Some(explanation) = by_kind(job, kind, readings, links) {
        return explanation;
    }
    if obstacle == Some(Obstacle::Impossible) {
        return refused(job);
    }
    if let Some(breach) = breach {
        return at_limit(breach);
    }
    if job.waits_for_room() {
        return room::out_of_service(job, readings).unwrap_or_else(|| room::in_line(job, readings));
    }
    unexplained(job, kind, &check)
}

/// Explains a job whose kind of reason settles the matter. Returns `None` for the other kinds.
fn by_kind(
    job: &Job,
    kind: ReasonKind,
    readings: &Readings<'_>,
    links: u32,
) -> Option<Explanation> {
    let will_start = |predicate| Explanation::new(WillStart, predicate);
    let needs_action = |predicate| Explanation::new(NeedsAction, predicate);
    Some(match kind {
        ReasonKind::Dependency => dependency::open(job, readings, links),
        ReasonKind::BeginTime => begin_time(job, readings),
        ReasonKind::Maintenance => {
            will_start("would run into a maintenance, so it waits until that is over")
                .short("after maintenance")
                .advice(shorten(job))
        }
        ReasonKind::NodesUnavailable => {
            room::out_of_service(job, readings).unwrap_or_else(|| nodes_unavailable(job))
        }
        ReasonKind::PartitionNodeLimit => {
            room::out_of_service(job, readings).unwrap_or_else(|| refused(job))
        }
        ReasonKind::ArrayTaskLimit => {
            will_start("waits for other tasks of its array, which limits how many run at once")
        }
        ReasonKind::Licenses => will_start("waits for a licence that is in use"),
        ReasonKind::Prolog => will_start("is starting: its nodes are being set up"),
        ReasonKind::Cleaning => will_start("waits for its previous run to be cleaned up"),
        ReasonKind::FederationLock => {
            will_start("waits for the clusters of the federation to agree")
        }
        ReasonKind::MpiPortsBusy => will_start("waits for MPI ports that are in use"),
        ReasonKind::BurstBufferFull => will_start("waits for space in the burst buffer"),
        ReasonKind::BurstBufferStagingIn => will_start("waits for its data to be staged in"),
        ReasonKind::Reservation => {
            will_start("waits for its reservation to begin, or to have room")
        }
        ReasonKind::BurstBufferFailed => needs_action("is stopped because staging its data failed"),
        ReasonKind::PartitionDown => {
            needs_action("is in a partition that is down, until an administrator brings it up")
        }
        ReasonKind::PartitionInactive => {
            needs_action("is in a partition that is inactive, until an administrator brings it up")
        }
        ReasonKind::BadConstraints => never(job, "no set of nodes meets its constraints"),
        ReasonKind::PartitionConfig => {
            never(job, "it asks for more than the nodes of its partition have")
        }
        ReasonKind::InvalidAccount => never(job, "its account is gone, or closed to its owner"),
        ReasonKind::InvalidQos => never(job, "its QoS is gone, or closed to its account"),
        ReasonKind::AccountNotAllowed => never(job, "its partition does not admit its account"),
        ReasonKind::QosNotAllowed => never(job, "its partition does not admit its QoS"),
        ReasonKind::ReservationDeleted => never(job, "its reservation was deleted"),
        ReasonKind::DependencyFailed
        | ReasonKind::BookedTimeLimit
        | ReasonKind::Limit
        | ReasonKind::Other => return None,
    })
}

/// Checks the job's limits in the partition where it stands best. A job that asks for several
/// partitions needs only one of them.
fn mildest_check(job: &Job, readings: &Readings<'_>) -> LimitCheck {
    let blames_group = job.reason.as_ref().is_some_and(Reason::is_group_limit);
    let shared = if blames_group { Shared::Include } else { Shared::Skip };
    job.partitions()
        .map(|partition| limits::check(job, partition, shared, readings))
        .max_by_key(|check| {
            let worst = check.breaches.first().map(|breach| breach.standing);
            (worst.is_none(), worst)
        })
        .unwrap_or_default()
}

fn reason_code(job: &Job) -> &str {
    job.reason.as_ref().map_or("", Reason::code)
}

fn reason_text(job: &Job) -> &str {
    job.reason.as_ref().map_or("", Reason::text)
}

/// Writes the job's id as `scontrol` takes it.
fn target(job: &Job) -> String {
    if job.id.tasks().is_some() { job.id.base.to_string() } else { job.id.to_string() }
}

fn resubmit(job: &Job) -> String {
    format!(
        "Cancel it with `slurmtop cancel {}`, and submit it again with another request.",
        target(job)
    )
}

fn shorten(job: &Job) -> String {
    format!(
        "A shorter limit may let it start sooner: `scontrol update job={} timelimit=MINUTES`.",
        target(job)
    )
}

/// Explains a job that Slurm's reason alone rules out.
fn never(job: &Job, why: &str) -> Explanation {
    Explanation::new(Never, format!("can never start: {why}"))
        .short(format!("never: {}", reason_code(job)))
        .advice(resubmit(job))
}

fn refused(job: &Job) -> Explanation {
    never(job, &format!("its request breaks a limit ({})", reason_code(job)))
}

/// Explains a job that breaks a limit all by itself.
fn breaks_limit(job: &Job, breach: &Breach) -> Explanation {
    let advice = match (&breach.rule.measure, breach.rule.reach) {
        (Measure::Wall, Reach::Job) => format!(
            "Lower it with `scontrol update job={} timelimit={}`.",
            target(job),
            breach.rule.limit
        ),
        _ => resubmit(job),
    };
    Explanation::new(Never, format!("can never start: {}", breach.describe()))
        .short(format!("never: {}", breach.short()))
        .advice(advice)
}

/// Explains a job whose limit other jobs have filled or spent.
fn at_limit(breach: &Breach) -> Explanation {
    let figures = breach.describe();
    let explanation = if breach.standing == LimitStanding::Spent {
        Explanation::new(NeedsAction, format!("cannot start: {figures}"))
            .advice("Ask the administrators for more, or charge another account.")
    } else {
        Explanation::new(WillStart, format!("will start when other jobs end: {figures}"))
    };
    explanation.short(breach.short())
}

fn nodes_unavailable(job: &Job) -> Explanation {
    let text = reason_text(job);
    Explanation::new(
        Unknown,
        format!("waits for nodes that are out of service or reserved ({text})"),
    )
}

/// Says what little is known where no reading accounts for Slurm's reason.
fn unexplained(job: &Job, kind: ReasonKind, check: &LimitCheck) -> Explanation {
    let code = reason_code(job);
    let unknown = |predicate| Explanation::new(Unknown, predicate);
    match kind {
        ReasonKind::BookedTimeLimit => {
            unknown(format!("waits at a limit on the run time that is booked at once ({code})"))
                .advice(shorten(job))
        }
        ReasonKind::Limit if check.thorough => unknown(format!(
            "was last stopped by a limit ({code}), but none that slurmtop can see is reached now; \
             Slurm may not have looked again yet"
        )),
        ReasonKind::Limit => unknown(format!(
            "is stopped by a limit ({code}); without its figures, there is no telling whether it \
             will clear"
        )),
        _ => {
            unknown(format!("waits for a reason that slurmtop does not know: {}", reason_text(job)))
        }
    }
}

fn held(job: &Job, readings: &Readings<'_>) -> Explanation {
    let reason = job.reason.as_ref();
    let why = match reason.map_or(HeldBy::Owner, Reason::held_by) {
        HeldBy::Administrator => return held_by_admin(job, "by an administrator"),
        HeldBy::TooManyRequeues => return held_by_admin(job, "after too many requeues"),
        HeldBy::Owner => String::new(),
        HeldBy::Other => format!(" ({})", reason_text(job)),
    };
    let verb =
        if reason.is_some_and(Reason::holds_only_some_tasks) { "has tasks that are" } else { "is" };
    let who =
        if readings.is_mine(job) { "You".to_owned() } else { format!("Its owner, {},", job.user) };
    Explanation::new(NeedsAction, format!("{verb} held{why}"))
        .short(format!("held{why}"))
        .advice(format!("{who} can release it with `scontrol release {}`.", target(job)))
}

fn held_by_admin(job: &Job, why: &str) -> Explanation {
    let advice =
        format!("Only an administrator can release it, with `scontrol release {}`.", target(job));
    Explanation::new(NeedsAction, format!("is held {why}")).short("held by admin").advice(advice)
}

fn begin_time(job: &Job, readings: &Readings<'_>) -> Explanation {
    let detail = readings.detail(job);
    let was_requeued = detail.is_some_and(|detail| detail.restarts > Some(0));
    let requeued = if was_requeued { "was requeued, and " } else { "" };
    let Some(earliest) = detail.and_then(|detail| detail.eligible).or(job.expected_start) else {
        return Explanation::new(WillStart, format!("{requeued}waits for its start time"));
    };
    let time = readings.zone.brief(earliest, readings.now);
    Explanation::new(WillStart, format!("{requeued}may not start before {time}"))
        .short(format!("not before {time}"))
}
