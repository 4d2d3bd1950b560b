//! Why a job waits, and whether it ever will start. Slurm's reason code is only the start.

use super::Outlook::{NeedsAction, Never, Unknown, WillStart};
use super::{Explanation, Outlook, dependency};
use crate::insight::limits::{self, Breach, LimitCheck, Shared, Standing};
use crate::model::cluster::{Backlog, ClusterSettings};
use crate::model::job::Job;
use crate::model::node::{Node, NodeState};
use crate::model::policy::{Measure, Reach};
use crate::model::reason::{Obstacle, Reason};
use crate::query::Query;
use crate::query::readings::Readings;
use crate::query::store::PRIVATE_JOBS;
use crate::text::plural;

/// Reasons that need no figures.
const PLAIN_REASONS: &[(&str, Outlook, &str)] = &[
    (
        "JobArrayTaskLimit",
        WillStart,
        "waits for other tasks of its array, which limits how many run at once",
    ),
    ("Licenses", WillStart, "waits for a licence that is in use"),
    ("Prolog", WillStart, "is starting: its nodes are being set up"),
    ("Cleaning", WillStart, "waits for its previous run to be cleaned up"),
    ("FedJobLock", WillStart, "waits for the clusters of the federation to agree"),
    ("MpiPortsBusy", WillStart, "waits for MPI ports that are in use"),
    ("BurstBufferResources", WillStart, "waits for space in the burst buffer"),
    ("BurstBufferStageIn", WillStart, "waits for its data to be staged in"),
    ("Reservation", WillStart, "waits for its reservation to begin, or to have room"),
    ("BurstBufferOperation", NeedsAction, "is stopped because staging its data failed"),
    (
        "PartitionDown",
        NeedsAction,
        "is in a partition that is down, until an administrator brings it up",
    ),
    (
        "PartitionInactive",
        NeedsAction,
        "is in a partition that is inactive, until an administrator brings it up",
    ),
    ("BadConstraints", Never, "can never start: no set of nodes meets its constraints"),
    (
        "PartitionConfig",
        Never,
        "can never start: it asks for more than the nodes of its partition have",
    ),
    ("InvalidAccount", Never, "can never start: its account is gone, or closed to its owner"),
    ("InvalidQOS", Never, "can never start: its QoS is gone, or closed to its account"),
    ("AccountNotAllowed", Never, "can never start: its partition does not admit its account"),
    ("QOSNotAllowed", Never, "can never start: its partition does not admit its QoS"),
    ("ReservationDeleted", Never, "can never start: its reservation was deleted"),
];

pub fn explain(job: &Job, readings: &Readings<'_>, links: u32) -> Explanation {
    let (code, text) =
        job.reason.as_ref().map_or(("", ""), |reason| (Reason::code(reason), reason.text()));
    if code == "DependencyNeverSatisfied" {
        return dependency::failed(job, readings, links);
    }
    if job.obstacle() == Some(Obstacle::Held) && code != "ReservationDeleted" {
        return held(job, text, readings);
    }
    let at_limit = job.reason.as_ref().is_some_and(Reason::is_limit);
    let check = mildest_check(
        job,
        if code.contains("Grp") { Shared::Include } else { Shared::Skip },
        readings,
    );
    let breach = check.breaches.first();
    if let Some(breach) = breach.filter(|breach| breach.standing == Standing::Never) {
        return never(job, breach);
    }
    if let Some((_, outlook, predicate)) = PLAIN_REASONS.iter().find(|(known, ..)| *known == code) {
        let explanation = Explanation::new(*outlook, *predicate);
        return if *outlook == Never {
            explanation.short(format!("never: {code}")).advice(resubmit(job))
        } else {
            explanation
        };
    }
    match (code, breach) {
        _ if job.obstacle() == Some(Obstacle::Impossible) && code == "PartitionNodeLimit" => {
            out_of_service(job, readings).unwrap_or_else(|| refused(job, code))
        }
        _ if job.obstacle() == Some(Obstacle::Impossible) => refused(job, code),
        ("Dependency", _) => dependency::open(job, readings, links),
        ("BeginTime", _) => begin_time(job, readings),
        ("ReqNodeNotAvail", _) if text.contains("maintenance") => Explanation::new(
            WillStart,
            "would run into a maintenance, so it waits until that is over",
        )
        .short("after maintenance")
        .advice(shorten(job)),
        ("ReqNodeNotAvail" | "NodeDown", _) => out_of_service(job, readings).unwrap_or_else(|| {
            Explanation::new(
                Unknown,
                format!("waits for nodes that are out of service or reserved ({text})"),
            )
        }),
        (_, Some(breach)) if breach.standing == Standing::Spent => {
            Explanation::new(NeedsAction, format!("cannot start: {}", breach.describe()))
                .short(breach.short())
                .advice("Ask the administrators for more, or charge another account.")
        }
        (_, Some(breach)) => Explanation::new(
            WillStart,
            format!("will start when other jobs end: {}", breach.describe()),
        )
        .short(breach.short()),
        _ if job.waits_for_room() => {
            out_of_service(job, readings).unwrap_or_else(|| in_line(job, readings))
        }
        _ if at_limit && code.contains("RunMin") => Explanation::new(
            Unknown,
            format!("waits at a limit on the run time that is booked at once ({code})"),
        )
        .advice(shorten(job)),
        _ if at_limit && check.thorough => Explanation::new(
            Unknown,
            format!(
                "was last stopped by a limit ({code}), but none that slurmtop can see is reached now; Slurm may not have looked again yet"
            ),
        ),
        _ if at_limit => Explanation::new(
            Unknown,
            format!(
                "is stopped by a limit ({code}); without its figures, there is no telling whether it will clear"
            ),
        ),
        _ => Explanation::new(
            Unknown,
            format!("waits for a reason that slurmtop does not know: {text}"),
        ),
    }
}

/// A job that asks for several partitions needs only one of them.
fn mildest_check(job: &Job, shared: Shared, readings: &Readings<'_>) -> LimitCheck {
    let checks = job.partitions().map(|partition| limits::check(job, partition, shared, readings));
    checks
        .max_by_key(|check| check.breaches.first().map_or(u8::MAX, |breach| breach.standing as u8))
        .unwrap_or_default()
}

/// The id as `scontrol` takes it.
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

fn refused(job: &Job, code: &str) -> Explanation {
    Explanation::new(Never, format!("can never start: its request breaks a limit ({code})"))
        .short(format!("never: {code}"))
        .advice(resubmit(job))
}

fn never(job: &Job, breach: &Breach) -> Explanation {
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

fn held(job: &Job, reason: &str, readings: &Readings<'_>) -> Explanation {
    let command = format!("`scontrol release {}`", target(job));
    if reason.contains("JobHeldAdmin") || reason.contains("JobHoldMaxRequeue") {
        let why = if reason.contains("MaxRequeue") {
            "after too many requeues"
        } else {
            "by an administrator"
        };
        return Explanation::new(NeedsAction, format!("is held {why}"))
            .short("held by admin")
            .advice(format!("Only an administrator can release it, with {command}."));
    }
    let why = if reason.contains("JobHeldUser") || reason.is_empty() {
        String::new()
    } else {
        format!(" ({reason})")
    };
    let some = if reason.contains(",JobHeld") || reason.contains("JobHeldUser,") {
        "has tasks that are"
    } else {
        "is"
    };
    let who =
        if readings.is_mine(job) { "You".to_owned() } else { format!("Its owner, {},", job.user) };
    Explanation::new(NeedsAction, format!("{some} held{why}"))
        .short(format!("held{why}"))
        .advice(format!("{who} can release it with {command}."))
}

fn begin_time(job: &Job, readings: &Readings<'_>) -> Explanation {
    let detail = readings.detail(job);
    let requeued = if detail.is_some_and(|detail| detail.restarts > Some(0)) {
        "was requeued, and "
    } else {
        ""
    };
    match detail
        .and_then(|detail| detail.eligible)
        .or(job.expected_start)
        .map(|time| readings.zone.brief(time, readings.now))
    {
        Some(time) => Explanation::new(WillStart, format!("{requeued}may not start before {time}"))
            .short(format!("not before {time}")),
        None => Explanation::new(WillStart, format!("{requeued}waits for its start time")),
    }
}

/// For a job that needs more nodes than its partition has in service.
fn out_of_service(job: &Job, readings: &Readings<'_>) -> Option<Explanation> {
    let needed = job.resources.nodes? as usize;
    let nodes = readings
        .rows::<Node>(Query::Nodes)?
        .iter()
        .filter(|node| job.partitions().any(|partition| node.is_in(partition)));
    let (out, usable): (Vec<&Node>, Vec<&Node>) =
        nodes.partition(|node| node.state == NodeState::Unavailable);
    let reserved = readings.detail(job).is_some_and(|detail| detail.reservation.is_some());
    if usable.len() >= needed || usable.len() + out.len() < needed || reserved {
        return None;
    }
    let named: Vec<String> = out
        .iter()
        .take(3)
        .map(|node| {
            format!("{} ({})", node.name, node.reason.as_deref().unwrap_or(&node.state_text))
        })
        .collect();
    let predicate = format!(
        "needs {}, and {} has {} in service; it waits for the return of {}{}",
        plural(needed as u64, "node"),
        job.partition,
        usable.len(),
        named.join(", "),
        if out.len() > named.len() { " or others" } else { "" }
    );
    Some(Explanation::new(Unknown, predicate).short("nodes out of service"))
}

fn in_line(job: &Job, readings: &Readings<'_>) -> Explanation {
    let private = readings
        .need::<ClusterSettings>(Query::Settings)
        .is_some_and(|settings| settings.private_jobs);
    if private {
        readings.note_gap("its place in line", PRIVATE_JOBS);
    }
    let backlog = if private { None } else { readings.need::<Backlog>(Query::Backlog) };
    let place = backlog.and_then(|backlog| {
        job.partitions()
            .filter_map(|partition| Some((backlog.ahead_of(job, partition)?, partition)))
            .min()
    });
    let (standing, short) = match place {
        Some((0, partition)) => (
            format!("is first in line in {partition}, and waits for room"),
            "next in line".to_owned(),
        ),
        Some((ahead, partition)) => (
            format!(
                "is number {} in line in {partition}, with {} ahead of it",
                ahead + 1,
                plural(ahead, "job")
            ),
            format!("{ahead} ahead"),
        ),
        None => (
            format!("waits its turn in {}", job.partition),
            job.reason.as_ref().map_or("waiting", Reason::code).to_owned(),
        ),
    };
    match job.expected_start.map(|time| readings.zone.brief(time.max(readings.now), readings.now)) {
        Some(time) => {
            let predicate = format!(
                "{standing}. Slurm's estimate for its start is {time}, if every job uses all its time"
            );
            Explanation::new(WillStart, predicate).short(format!("{short} · ~{time}"))
        }
        None => Explanation::new(
            WillStart,
            format!("{standing}. Slurm has no estimate for its start yet"),
        )
        .short(short),
    }
}
