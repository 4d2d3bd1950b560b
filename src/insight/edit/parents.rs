//! Checks the jobs that a new dependency names. Slurm drops a condition on a job that it does not know,
//! with no word, and the job that was to wait then starts.

use std::slice;

use crate::model::detail::Condition;
use crate::model::edit::Change;
use crate::model::error::{BadRequest, bad_request};
use crate::model::filter::Scope;
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::model::state::Phase;
use crate::query::Query;
use crate::query::readings::Readings;
use crate::scheduler::slurm::dependency;
use crate::scheduler::slurm::reasons::Awaited;

/// Refuses a dependency on a job that is not in the queue, or that has ended the wrong way.
pub fn check(changes: &[Change], readings: &Readings<'_>) -> Result<(), BadRequest> {
    let Some(Change::Dependency(text)) =
        changes.iter().find(|change| matches!(change, Change::Dependency(_)))
    else {
        return Ok(());
    };
    let conditions = dependency::typed(text);
    let ids: Vec<JobId> = conditions.iter().filter_map(|each| each.parent.clone()).collect();
    if ids.is_empty() {
        return Ok(());
    }
    let Some(queue) = readings.rows::<Job>(Query::Jobs(Scope::Jobs(ids))) else { return Ok(()) };
    let mut hopeless = Vec::new();
    for condition in &conditions {
        let Some(id) = &condition.parent else { continue };
        let named = |job: &&Job| job.named_by(slice::from_ref(id)).is_some();
        let rows: Vec<&Job> = queue.iter().filter(named).collect();
        if rows.is_empty() {
            let problem = bad_request!(
                "there is no job {id} in the queue, so Slurm would not wait for it; --dependency \
                 none waits for nothing"
            );
            return Err(problem.of_option("dependency"));
        }
        hopeless.extend(ended_wrongly(condition, &rows));
    }
    let has_other_way = text.contains('?') && hopeless.len() < conditions.len();
    match hopeless.first() {
        Some(job) if !has_other_way => {
            let problem = bad_request!("it would never start: job {} is {}", job.id, job.word());
            Err(problem.of_option("dependency"))
        }
        _ => Ok(()),
    }
}

fn ended_wrongly<'a>(condition: &Condition, rows: &[&'a Job]) -> Option<&'a Job> {
    // With `aftercorr`, each task depends on only one of the other array's.
    if condition.kind == "aftercorr" {
        return None;
    }
    match Awaited::by(condition) {
        Awaited::Success => rows.iter().copied().find(|job| job.phase() == Phase::Failed),
        Awaited::Failure if rows.iter().all(|job| job.phase() == Phase::Completed) => Some(rows[0]),
        _ => None,
    }
}
