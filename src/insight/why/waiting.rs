//! Why a job waits, and whether it ever will start. Slurm's reason code is only the start.

use super::Outlook::{NeedsAction, Never, Unknown, WillStart};
use super::limited::{self, PartitionStanding};
use super::{Explanation, dependency, reserved, room};
use crate::insight::limits::partition_rules;
use crate::model::job::Job;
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
    // A job that asks for several partitions needs only one of them.
    let mut standings: Vec<(&str, PartitionStanding)> =
        job.partitions().map(|name| (name, limited::standing_in(name, job, readings))).collect();
    let usable: Vec<&str> =
        standings.iter().filter(|(_, each)| !each.is_hopeless()).map(|(name, _)| *name).collect();
    standings.sort_by_key(|(_, standing)| standing.mildness());
    let (_, best) = standings.pop().unwrap_or_default();
    match (&best.bar, &best.worst) {
        (Some(why), _) => return never(job, why),
        (None, Some(breach)) if best.is_hopeless() => return limited::breaks_limit(job, breach),
        _ => {}
    }
    // The reason is that of the last partition tried.
    let is_about_all = job.partitions().count() == 1
        || !job.reason.as_ref().is_some_and(Reason::is_about_one_partition);
    // A job that is blamed for asking too little may still be given enough.
    let is_in_doubt = kind == ReasonKind::Limit
        && (best.condition.is_some()
            || (best.is_enlarged && job.reason.as_ref().is_some_and(Reason::is_minimum)));
    let narrowed = Job { partition: usable.join(",").into(), ..job.clone() };
    let explanation =
        if is_about_all && let Some(explanation) = by_kind(&narrowed, kind, readings, links) {
            explanation
        } else if obstacle == Some(Obstacle::Impossible) && !is_in_doubt {
            refused(job)
        } else if let Some(breach) = &best.worst {
            limited::at_limit(job, breach, readings)
        } else if job.waits_for_room() || (!is_about_all && best.is_judged) {
            for_nodes(&narrowed, readings, || room::in_line(&narrowed, readings))
        } else {
            unexplained(job, kind, &best, readings)
        };
    match &best.condition {
        Some(condition) if matches!(explanation.outlook, WillStart | Unknown) => {
            let predicate = format!("{}. It can start only if {condition}", explanation.predicate);
            Explanation { outlook: Unknown, predicate, ..explanation }
        }
        _ => explanation,
    }
}

/// Explains a job that waits for nodes. `otherwise` is for when they are in service, and not reserved.
fn for_nodes(
    job: &Job,
    readings: &Readings<'_>,
    otherwise: impl FnOnce() -> Explanation,
) -> Explanation {
    let explanation =
        room::out_of_service(job, readings).or_else(|| reserved::shut_out(job, readings));
    reserved::with_forgotten(explanation.unwrap_or_else(otherwise), job, readings)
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
        ReasonKind::Maintenance => for_nodes(job, readings, || {
            reserved::kept_from_room(job, readings).unwrap_or_else(|| {
                will_start("would run into a maintenance, so it waits until that is over")
                    .short("after maintenance")
                    .advice(shorten(job))
            })
        }),
        ReasonKind::NodesUnavailable => for_nodes(job, readings, || {
            reserved::kept_from_room(job, readings).unwrap_or_else(|| nodes_unavailable(job))
        }),
        ReasonKind::PartitionNodeLimit => {
            room::out_of_service(job, readings).unwrap_or_else(|| too_many_nodes(job, readings))
        }
        ReasonKind::ArrayTaskLimit => {
            will_start("waits for other tasks of its array, which limits how many run at once")
        }
        ReasonKind::Licenses => licences(job, readings),
        ReasonKind::Prolog => will_start("is starting: its nodes are being set up"),
        ReasonKind::Cleaning => will_start("waits for its previous run to be cleaned up"),
        ReasonKind::FederationLock => {
            will_start("waits for the clusters of the federation to agree")
        }
        ReasonKind::MpiPortsBusy => will_start("waits for MPI ports that are in use"),
        ReasonKind::BurstBufferFull => will_start("waits for space in the burst buffer"),
        ReasonKind::BurstBufferStagingIn => will_start("waits for its data to be staged in"),
        ReasonKind::Reservation => reserved::for_own(job, readings),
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

fn reason_code(job: &Job) -> &str {
    job.reason.as_ref().map_or("", Reason::code)
}

fn reason_text(job: &Job) -> &str {
    job.reason.as_ref().map_or("", Reason::text)
}

/// Writes the job's id as a command takes it.
pub(super) fn target(job: &Job) -> String {
    if job.id.tasks().is_some() { job.id.base.to_string() } else { job.id.to_string() }
}

pub(super) fn resubmit(job: &Job) -> String {
    format!(
        "Cancel it with `slurmtop cancel {}`, and submit it again with another request.",
        target(job)
    )
}

fn shorten(job: &Job) -> String {
    format!("A shorter limit may let it start sooner: `slurmtop edit {} --time T`.", target(job))
}

/// Explains a job that Slurm's reason alone rules out.
fn never(job: &Job, why: &str) -> Explanation {
    Explanation::new(Never, format!("can never start: {why}"))
        .short(match job.obstacle() {
            Some(Obstacle::Impossible) => format!("never: {}", reason_code(job)),
            _ => "never: does not fit".to_owned(),
        })
        .advice(resubmit(job))
}

fn refused(job: &Job) -> Explanation {
    never(job, &format!("its request breaks a limit ({})", reason_code(job)))
}

/// Slurm gives this reason also to a job that only lacks nodes which are out of service.
fn too_many_nodes(job: &Job, readings: &Readings<'_>) -> Explanation {
    let in_all = partition_rules(&job.partition, readings).and_then(|rules| rules.node_count);
    match (job.resources.nodes, in_all) {
        (Some(nodes), Some(in_all)) if nodes > in_all => never(
            job,
            &format!("it asks for {nodes} nodes, and partition {} has {in_all}", job.partition),
        ),
        _ => Explanation::new(
            Unknown,
            "asks for more nodes than its partition allows, or has in service",
        ),
    }
}

fn licences(job: &Job, readings: &Readings<'_>) -> Explanation {
    let Some(names) = readings.detail(job).and_then(|detail| detail.licenses.as_ref()) else {
        return Explanation::new(WillStart, "waits for a licence that is in use");
    };
    Explanation::new(
        WillStart,
        format!("waits for a licence that is in use or reserved: it asks for {names}"),
    )
    .short(format!("licence {names}"))
}

fn nodes_unavailable(job: &Job) -> Explanation {
    let text = reason_text(job);
    Explanation::new(
        Unknown,
        format!("waits for nodes that are out of service or reserved ({text})"),
    )
}

/// Says what little is known where no reading accounts for Slurm's reason.
fn unexplained(
    job: &Job,
    kind: ReasonKind,
    standing: &PartitionStanding,
    readings: &Readings<'_>,
) -> Explanation {
    let code = reason_code(job);
    let unknown = |predicate| Explanation::new(Unknown, predicate);
    let counts_minutes = job.reason.as_ref().is_some_and(Reason::is_minutes_limit);
    let lacks_default = partition_rules(&job.partition, readings)
        .is_some_and(|rules| rules.default_time.is_none() && rules.max_time == job.time_limit);
    match kind {
        // The queue shows the partition's maximum for a job that has no time limit of its own.
        _ if counts_minutes && standing.thorough && lacks_default => {
            let predicate = format!(
                "is stopped by a budget or a limit in minutes ({code}), which no job without a \
                 time limit of its own can meet"
            );
            Explanation::new(NeedsAction, predicate)
                .short("needs a time limit")
                .advice(format!("Give it one with `slurmtop edit {} --time T`.", target(job)))
        }
        _ if job.may_be_shortened() => Explanation::new(
            WillStart,
            "waits for backfill to lower its time limit, and to find room for it",
        ),
        ReasonKind::BookedTimeLimit => {
            unknown(format!("waits at a limit on the run time that is booked at once ({code})"))
                .advice(shorten(job))
        }
        ReasonKind::Limit if standing.thorough => unknown(format!(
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
        .advice(format!("{who} can release it with `slurmtop release {}`.", target(job)))
}

fn held_by_admin(job: &Job, why: &str) -> Explanation {
    let advice =
        format!("Only an administrator can release it, with `scontrol release {}`.", target(job));
    Explanation::new(NeedsAction, format!("is held {why}")).short("held by admin").advice(advice)
}

fn begin_time(job: &Job, readings: &Readings<'_>) -> Explanation {
    let detail = readings.detail(job);
    let Some(earliest) = detail.and_then(|detail| detail.eligible).or(job.expected_start) else {
        return Explanation::new(WillStart, "waits for its start time");
    };
    let time = readings.zone.brief(earliest, readings.now);
    Explanation::new(WillStart, format!("may not start before {time}"))
        .short(format!("not before {time}"))
}
