//! What each job must wait for: its pipeline's parents, the jobs of `--after`, and earlier arrays.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::Submission;
use crate::host::journal::is_run_id;
use crate::model::error::BadRequest;
use crate::model::filter::Scope;
use crate::model::id::{JobId, Part};
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::model::state::Phase;
use crate::query::Query;
use crate::query::store::Store;
use crate::source::Source;

/// The jobs that `--after` names.
pub struct Parents {
    jobs: Vec<Job>,
    /// The arrays that may be named whole.
    whole: HashSet<u32>,
}

impl Parents {
    pub async fn find(source: &Arc<Source>, after: &[String]) -> Result<Self> {
        let (mut parents, mut store) = (Vec::<Job>::new(), Store::default());
        // One reading then serves for all the parents that are the user's own.
        source.fetch(&mut store, (after.len() > 1).then_some(Query::Jobs(Scope::Mine))).await;
        // An array may be named whole only if all its tasks count, which is not so after a retry.
        let mut whole = HashSet::new();
        for target in after {
            if is_run_id(target) {
                let status = source.run_status(target).await?;
                ensure!(
                    status.not_submitted() == 0,
                    "it is to run after {target}, which has jobs that were never submitted"
                );
                whole.extend(
                    status.jobs().filter(|_| status.run.attempts == 1).map(|job| job.id.base),
                );
                parents.extend(status.jobs().cloned());
            } else {
                let id: JobId =
                    target.parse().map_err(|problem: BadRequest| problem.of_option("after"))?;
                whole.extend((!id.is_array()).then_some(id.base));
                let found = source.find(&mut store, &id).await;
                let record = Query::Record(id);
                // Accounting was asked and has answered, so there is no such job.
                let is_unknown = store.get::<Listing<Job>>(&record).is_some();
                parents.extend(found.map_err(|error| match is_unknown {
                    true => BadRequest::from(error.to_string()).of_option("after").into(),
                    false => error,
                })?);
            }
        }
        Ok(Self { jobs: parents, whole })
    }

    /// Slurm forgets a finished job, and then either rejects a dependency on it or takes it as met.
    pub fn unfinished(self) -> Result<Vec<JobId>> {
        let Self { jobs: parents, whole } = self;
        if let Some(parent) =
            parents.iter().find(|job| job.is_finished() && job.phase() != Phase::Completed)
        {
            bail!("it is to run after job {}, which is {}", parent.id, parent.state.word());
        }
        let mut ids = Vec::new();
        for JobId { base, part } in
            parents.iter().filter(|job| !job.is_finished()).map(|job| &job.id)
        {
            match part {
                Part::Task(index) if !whole.contains(base) => ids.push(JobId::task(*base, *index)),
                Part::Tasks(tasks) if !whole.contains(base) => {
                    ids.extend(tasks.iter().map(|index| JobId::task(*base, index)))
                }
                _ => ids.push(JobId::whole(*base)),
            }
        }
        ids.sort_by_key(JobId::key);
        ids.dedup();
        Ok(ids)
    }
}

impl Submission {
    /// The ids of this attempt's jobs that a spec comes after. Batches go in in the order of their specs.
    pub(super) fn parents(&self, spec: usize) -> Vec<u32> {
        let of = |&parent: &usize| {
            let later = &self.sent[self.sent.partition_point(|sent| sent.batch.spec < parent)..];
            later.iter().take_while(move |sent| sent.batch.spec == parent).map(|sent| sent.id)
        };
        self.prepared.plan.parents_of(spec).iter().flat_map(of).collect()
    }

    /// The options that hold a spec's next batch back. They take in the user's own dependency.
    pub(super) fn order(&self, spec: usize, parents: &[u32]) -> Vec<String> {
        let (plan, after) = (&self.prepared.plan, &self.prepared.after);
        let earlier =
            plan.parents_of(spec).iter().filter_map(|parent| self.prepared.unfinished.get(parent));
        let needed = earlier.flatten().chain(after.iter().filter(|_| parents.is_empty()));
        let needed: Vec<String> =
            needed.map(JobId::to_string).chain(parents.iter().map(u32::to_string)).collect();
        let turns: Vec<String> = self.arrays_before(spec).iter().map(u32::to_string).collect();
        let mut conditions: Vec<String> = [("afterok", &needed), ("afterany", &turns)]
            .iter()
            .filter(|(_, ids)| !ids.is_empty())
            .map(|(kind, ids)| format!("{kind}:{}", ids.join(":")))
            .collect();
        let dependency = (!conditions.is_empty()).then(|| {
            conditions.extend(plan.directives(spec).get("dependency", 'd').map(str::to_owned));
            format!("--dependency={}", conditions.join(","))
        });
        let kill = (!needed.is_empty()).then(|| "--kill-on-invalid-dep=yes".to_owned());
        let hold = self.holds(spec, parents).then(|| "--hold".to_owned());
        [dependency, kill, hold].into_iter().flatten().collect()
    }

    /// Slurm throttles each array alone, so they take turns, those of earlier attempts first.
    fn arrays_before(&self, spec: usize) -> BTreeSet<u32> {
        let plan = &self.prepared.plan;
        let shares_limit = |other: usize| {
            plan.throttle(spec).is_some() && (plan.pipeline().is_none() || other == spec)
        };
        match self.sent.last().filter(|last| shares_limit(last.batch.spec)) {
            Some(last) => [last.id].into(),
            None => {
                let earlier =
                    self.prepared.unfinished.iter().filter(|(other, _)| shares_limit(**other));
                earlier.flat_map(|(_, ids)| ids).map(|id| id.base).collect()
            }
        }
    }
}
