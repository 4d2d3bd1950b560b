//! Explains a job that waits for room: behind other jobs, or for nodes that are out of service.

use super::{Explanation, Outlook};
use crate::model::backlog::Backlog;
use crate::model::cluster::ClusterSettings;
use crate::model::job::Job;
use crate::model::node::{Node, Service};
use crate::model::reason::Reason;
use crate::query::Query;
use crate::query::readings::Readings;
use crate::query::store::PRIVATE_JOBS;
use crate::text::plural;

/// How many of the nodes that are out of service are named.
const NODES_NAMED: usize = 3;

/// Explains a job that needs more nodes than its partition has in service, if it is one.
pub fn out_of_service(job: &Job, readings: &Readings<'_>) -> Option<Explanation> {
    let needed = job.resources.nodes? as usize;
    let (out, usable): (Vec<&Node>, Vec<&Node>) = readings
        .rows::<Node>(Query::Nodes)?
        .iter()
        .filter(|node| job.partitions().any(|partition| node.is_in(partition)))
        .partition(|node| node.service == Service::Out);
    let reserved = readings.detail(job).is_some_and(|detail| detail.reservation.is_some());
    if usable.len() >= needed || usable.len() + out.len() < needed || reserved {
        return None;
    }
    let named: Vec<String> = out.iter().take(NODES_NAMED).map(|node| with_reason(node)).collect();
    let predicate = format!(
        "needs {}, and {} has {} in service; it waits for the return of {}{}",
        plural(needed as u64, "node"),
        job.partition,
        usable.len(),
        named.join(", "),
        if out.len() > named.len() { " or others" } else { "" }
    );
    Some(Explanation::new(Outlook::Unknown, predicate).short("nodes out of service"))
}

fn with_reason(node: &Node) -> String {
    format!("{} ({})", node.name, node.reason.as_deref().unwrap_or(&node.state_text))
}

/// Explains a job that waits only for its turn.
pub fn in_line(job: &Job, readings: &Readings<'_>) -> Explanation {
    let (standing, short) = match best_place(job, readings) {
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
    let Some(start) = job.expected_start else {
        let predicate = format!("{standing}. Slurm has no estimate for its start yet");
        return Explanation::new(Outlook::WillStart, predicate).short(short);
    };
    let time = readings.zone.brief(start.max(readings.now), readings.now);
    let predicate = format!(
        "{standing}. Slurm's estimate for its start is {time}, if every job uses all its time"
    );
    Explanation::new(Outlook::WillStart, predicate).short(format!("{short} · ~{time}"))
}

/// Finds the fewest jobs that are ahead of this one in any of its partitions, and that partition.
fn best_place<'a>(job: &'a Job, readings: &Readings<'_>) -> Option<(u64, &'a str)> {
    let settings = readings.need::<ClusterSettings>(Query::Settings);
    if settings.is_some_and(|settings| settings.private_jobs) {
        readings.note_gap("its place in line", PRIVATE_JOBS);
        return None;
    }
    let backlog = readings.need::<Backlog>(Query::Backlog)?;
    job.partitions()
        .filter_map(|partition| Some((backlog.ahead_of(job, partition)?, partition)))
        .min()
}
