//! What a retry does that the user may not expect: logs that it writes over, jobs that it leaves stranded,
//! and arrays that do not go in as they were.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use super::Prepared;
use super::replace::named;
use crate::insight::run::{RunItem, RunStatus, Slot};
use crate::launch::options::appends_to_logs;
use crate::launch::script::array_extent;
use crate::launch::sending::unfinished_of;
use crate::model::detail::LogPatterns;
use crate::model::fate::RowIndex;
use crate::model::filter::Scope;
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::model::log::Stream;
use crate::model::state::Phase;
use crate::plan::batch::Batch;
use crate::query::readings::Readings;
use crate::query::{Failure, Query};
use crate::scheduler::slurm::log_path;
use crate::text::plural;

/// Stands for the id of a job that has yet to be made. No log on the disk is named after it.
const NEW_ID: u32 = u32::MAX - 2;

/// Says which logs on the disk the new jobs would empty. Only the user's own script can name such a log.
pub fn overwritten_logs(prepared: &Prepared, status: &RunStatus, user: &str) -> Option<String> {
    let mut paths: BTreeSet<PathBuf> = BTreeSet::new();
    for batch in &prepared.batches {
        let directives = prepared.plan.directives(batch.spec);
        if appends_to_logs(&directives) || prepared.plan.script_of(batch.spec).is_none() {
            continue;
        }
        let path = |name| directives.get(name).map(PathBuf::from);
        let patterns = LogPatterns { stdout: path("output"), stderr: path("error") };
        let folder = status.run.header.origin.work_dir.join(path("chdir").unwrap_or_default());
        for (_, task) in batch.slots() {
            let job = Job {
                name: prepared.plan.specs[batch.spec].name.as_str().into(),
                user: user.into(),
                ..Job::unknown(task.map_or(JobId::whole(NEW_ID), |task| JobId::task(NEW_ID, task)))
            };
            for stream in [Stream::Stdout, Stream::Stderr] {
                paths.extend(log_path::resolve(&job, &folder, &patterns, stream, None));
            }
        }
    }
    paths.retain(|path| path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0));
    let first = paths.first()?.display();
    let others = match paths.len() - 1 {
        0 => String::new(),
        more => format!(" and {}", plural(more as u64, "other log")),
    };
    Some(format!(
        "it will overwrite {first}{others}; --directive=--open-mode=append keeps what is there"
    ))
}

/// Says how some tasks of the user's own array run otherwise than they did among the rest.
pub fn of_arrays(prepared: &Prepared) -> Vec<String> {
    let plan = &prepared.plan;
    let mut notes = BTreeSet::new();
    for batch in &prepared.batches {
        if let Some(text) = plan.script_of(batch.spec)
            && array_extent::is_part(&plan.specs[batch.spec], batch)
            && !array_extent::is_shell_script(text)
        {
            let note = "SLURM_ARRAY_TASK_COUNT, _MIN and _MAX will be those of the tasks that go \
                in again, and not of the whole array";
            notes.insert(note.to_owned());
        }
        if let Some(most) = plan.throttle(batch.spec)
            && let Some(id) = unfinished_of(&prepared.unfinished, batch.spec).next()
        {
            notes.insert(format!(
                "it waits until the rest of job {} has ended, so that no more than {most} run at \
                 once",
                id.base
            ));
        }
    }
    notes.into_iter().collect()
}

/// Says in what the tasks that go in again differ, as after an edit. One array gives all the same.
pub fn unlike_tasks(
    prepared: &Prepared,
    status: &RunStatus,
    readings: &Readings<'_>,
) -> Option<String> {
    let slots: HashSet<Slot> =
        prepared.batches.iter().flat_map(Batch::slots).map(|(slot, _)| slot).collect();
    let taken = status.items.iter().filter(|item| slots.contains(&(item.spec, item.point)));
    let taken: Vec<&Job> = taken.filter_map(RunItem::job).collect();
    let base = taken.get(1)?.id.base;
    let is_waiting = |job: &&Job| job.phase() == Phase::Waiting;
    // The queue joins tasks that wait, whatever they ask for, unless it is told not to.
    let (waiting, ended): (Vec<&Job>, Vec<&Job>) = taken.into_iter().partition(is_waiting);
    let ids: HashSet<&JobId> = waiting.iter().map(|job| &job.id).collect();
    let each = if ids.is_empty() { None } else { readings.rows::<Job>(Query::Tasks(vec![base])) };
    let waiting: Vec<&Job> =
        each.into_iter().flatten().filter(|job| ids.contains(&job.id)).collect();
    let (what, one, other) = difference(&waiting).or_else(|| difference(&ended))?;
    Some(format!(
        "tasks {} and {} differ in their {what}, and the new ones will all be alike; --dry-run \
         shows how",
        one.id, other.id
    ))
}

fn difference<'a>(tasks: &[&'a Job]) -> Option<(&'static str, &'a Job, &'a Job)> {
    let waits = |job: &Job| job.phase() == Phase::Waiting;
    let dependencies = |job: &'a Job| job.detail.as_ref()?.dependencies.as_ref();
    let least_time = |job: &Job| job.detail.as_ref()?.least_time;
    let (&first, others) = tasks.split_first()?;
    others.iter().find_map(|&other| {
        // A job that has started shows what it was given, which may differ though the request did not.
        let differences = [
            ("time limit", first.time_limit != other.time_limit && least_time(first).is_none()),
            ("QoS", first.qos != other.qos),
            ("account", first.account != other.account),
            ("partition", waits(first) && first.partition != other.partition),
            ("dependencies", waits(first) && dependencies(first) != dependencies(other)),
            ("memory", first.resources.memory != other.resources.memory),
            ("CPUs", first.resources.cpus != other.resources.cpus),
        ];
        let (what, _) = differences.into_iter().find(|(_, differs)| *differs)?;
        Some((what, first, other))
    })
}

/// Names a condition that an old job waits for and the new ones would not, as after an edit.
pub fn lost_dependency(old: &[Job], prepared: &Prepared, status: &RunStatus) -> Option<String> {
    let mut kept: BTreeSet<u32> = status.calls.iter().map(|call| call.job.id.base).collect();
    kept.extend(prepared.after.iter().map(|id| id.base));
    for batch in &prepared.batches {
        let directives = prepared.plan.directives(batch.spec);
        let numbers =
            directives.get("dependency").unwrap_or_default().split([':', ',', '?', '_', '+']);
        kept.extend(numbers.filter_map(|number| number.parse::<u32>().ok()));
    }
    let dependencies = old.iter().filter_map(|job| job.detail.as_ref()?.dependencies.as_ref());
    let open = dependencies.flat_map(|all| &all.conditions).filter(|condition| !condition.failed);
    let lost = open
        .filter_map(|condition| condition.parent.as_ref())
        .find(|id| !kept.contains(&id.base))?;
    Some(format!("it waits for job {lost}, and the new job will not; --after {lost} makes it wait"))
}

/// Names the user's jobs that wait for one that is to be cancelled, and are not replaced themselves.
pub fn dependants(old: &[Job], readings: &Readings<'_>) -> Result<Option<String>, Failure> {
    let queue = readings.require::<Listing<Job>>(Query::Jobs(Scope::Mine))?;
    let replaced = RowIndex::of(old);
    let is_old = |parent: &JobId| {
        old.iter().any(|job| parent.includes(&job.id) || *parent == JobId::whole(job.raw_id))
    };
    let depends = |job: &&Job| {
        let dependencies = job.detail.as_ref().and_then(|detail| detail.dependencies.as_ref());
        let mut parents = dependencies.into_iter().flat_map(|all| &all.conditions);
        parents.any(|condition| condition.parent.as_ref().is_some_and(is_old))
    };
    let waiting = queue.rows.iter().filter(|job| !job.is_finished()).filter(depends);
    let left: Vec<Job> =
        waiting.filter_map(|job| Some(Job { id: replaced.lacks(job)?, ..job.clone() })).collect();
    if left.is_empty() {
        return Ok(None);
    }
    Ok(Some(format!(
        "{} depends on what is cancelled, and will not wait for the new job: with afterok it can \
         never start, and with afterany or afternotok it starts at once. Hold it first, then give \
         it the new id with `slurmtop edit`",
        named(&left)
    )))
}
