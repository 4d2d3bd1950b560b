//! What a retry does to things outside its run: logs that it writes over, and jobs that it leaves stranded.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::Prepared;
use super::replace::named;
use crate::insight::run::RunStatus;
use crate::model::detail::LogPatterns;
use crate::model::fate::RowIndex;
use crate::model::filter::Scope;
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::model::log::Stream;
use crate::plan::Work;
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
        let appends = directives.get("open-mode").is_some_and(|mode| mode.starts_with(['a', 'A']));
        if appends || !matches!(prepared.plan.work_of(batch.spec), Work::Script { .. }) {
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
        "{} depends on what is cancelled, and will not wait for the new job: with afterok it can never start, \
         and with afterany or afternotok it starts at once. Hold it first, then give it the new id with `slurmtop edit`",
        named(&left)
    )))
}
