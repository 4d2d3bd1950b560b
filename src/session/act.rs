//! Acts on exactly the jobs given, and learns what became of each.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::{Result, bail};

use super::{Performed, Session};
use crate::model::action::Verb;
use crate::model::detail::Dependencies;
use crate::model::filter::Scope;
use crate::model::id::JobId;
use crate::model::identity::is_same;
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::model::state::JobState;
use crate::plan::dask::Manager;
use crate::query::{Failure, Query};
use crate::scheduler::slurm::control;
use crate::scheduler::{Call, Complaint, oar};

/// With their pauses, these outlast an outage of a quarter of a minute.
pub const INSISTING_TRIES: u32 = 5;

/// What became of each job that an action was tried on.
#[derive(Debug, Clone, PartialEq)]
pub struct ActionReport {
    pub verb: Verb,
    /// A row of an array is split where its tasks fared differently.
    pub results: Vec<(Job, ActionOutcome)>,
    /// Under a replay: the commands that would have run.
    pub rehearsed: Vec<String>,
}

/// What became of one job.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ActionOutcome {
    Done,
    AlreadyEnded,
    /// The job already is as the action would leave it, in these words.
    Needless(&'static str),
    Refused(String),
    NotRun,
}

impl ActionReport {
    pub fn count(&self, wanted: impl Fn(&ActionOutcome) -> bool) -> u64 {
        self.results
            .iter()
            .filter(|(_, outcome)| wanted(outcome))
            .map(|(job, _)| u64::from(job.id.job_count()))
            .sum()
    }

    pub fn any_refused(&self) -> bool {
        self.count(|outcome| matches!(outcome, ActionOutcome::Refused(_))) > 0
    }
}

impl From<Complaint> for ActionOutcome {
    fn from(complaint: Complaint) -> Self {
        match complaint {
            Complaint::AlreadyEnded => Self::AlreadyEnded,
            Complaint::Refused(words) => Self::Refused(words),
        }
    }
}

impl Session {
    /// Acts on jobs of Slurm, once. Slurm takes only ids, so it first makes sure that they still
    /// belong to these jobs.
    pub async fn act(&self, verb: Verb, jobs: Vec<Job>) -> ActionReport {
        if jobs.is_empty() || self.rehearses() {
            return self.act_on_ids(verb, jobs).await;
        }
        let queue = match self.queue_with(&jobs).await {
            Ok(queue) => queue,
            Err(failure) => {
                let results = alike(jobs, &ActionOutcome::Refused(failure.to_string()));
                return ActionReport { verb, results, rehearsed: Vec::new() };
            }
        };
        let mut rows: HashMap<u32, Vec<&Job>> = HashMap::new();
        for row in &queue.rows {
            rows.entry(row.id.base).or_default().push(row);
        }
        let (present, gone): (Vec<Job>, Vec<Job>) =
            jobs.into_iter().partition(|job| match rows.get(&job.id.base) {
                Some(rows) => rows.iter().any(|row| is_same(job, row)),
                // A row that could not be read may be the job's.
                None => queue.broken_rows > 0,
            });
        let mut report = self.act_on_ids(verb, present).await;
        report.results.extend(alike(gone, &ActionOutcome::AlreadyEnded));
        report
    }

    /// Reads a part of the queue that holds these jobs, if it has them.
    async fn queue_with(&self, jobs: &[Job]) -> Result<Arc<Listing<Job>>, Failure> {
        let mut scope = Scope::Mine;
        if jobs.iter().any(|job| job.uid != Some(self.user().uid)) {
            let owners: BTreeSet<u32> = jobs.iter().filter_map(|job| job.uid).collect();
            scope = Scope::Users(owners.iter().map(u32::to_string).collect());
        }
        self.ask(|readings| readings.shared(Query::Jobs(scope.clone()))).await
    }

    async fn act_on_ids(&self, verb: Verb, jobs: Vec<Job>) -> ActionReport {
        let ids = control::exact_ids(&jobs);
        let mut exceptions = Vec::new();
        let mut rehearsed = Vec::new();
        for (command, ids) in control::batches(verb, &ids, &self.target()) {
            match self.source.run(&Call::Slurm(command)).await {
                Performed::Done(output) => {
                    let complaints = control::complaints(verb, &output, ids).into_iter();
                    exceptions.extend(complaints.map(|(id, complaint)| (id, complaint.into())));
                }
                Performed::Rehearsed(line) => rehearsed.push(line),
            }
        }
        if !rehearsed.is_empty() {
            return ActionReport { verb, results: alike(jobs, &ActionOutcome::NotRun), rehearsed };
        }
        if verb == Verb::Cancel {
            exceptions.extend(self.tasks_that_had_ended(ids).await);
        }
        let results = jobs.iter().flat_map(|job| split(job, &exceptions)).collect();
        ActionReport { verb, results, rehearsed }
    }

    /// Cancels jobs of either scheduler, through a short outage if need be.
    pub async fn cancel_surely(&self, manager: Manager, jobs: Vec<Job>) -> Result<()> {
        self.insist(Insisted::Cancel(manager), jobs).await
    }

    /// Holds jobs, through a short outage if need be.
    pub async fn hold_surely(&self, jobs: Vec<Job>) -> Result<()> {
        self.insist(Insisted::Hold, jobs).await
    }

    /// Releases held jobs, through a short outage if need be.
    pub async fn release_surely(&self, jobs: Vec<Job>) -> Result<()> {
        self.insist(Insisted::Release, jobs).await
    }

    /// Keeps a job of a federation from its other clusters. On release, one of them would start it
    /// at once, whatever it depends on.
    pub async fn keep_on_cluster(&self, id: u32, cluster: &str) -> Result<()> {
        let call = Call::Slurm(control::keeping_on(cluster, id, &self.target()));
        if let Performed::Done(output) = self.source.run(&call).await
            && let Some((_, words)) = control::refusals(&output, &[JobId::whole(id)]).pop()
        {
            bail!("job {id} cannot be kept on the cluster {cluster}: {words}");
        }
        Ok(())
    }

    /// Lets a task start after its own parents alone. If Slurm refuses, it only starts later.
    pub async fn pair(&self, task: &JobId, dependencies: &Dependencies) {
        let Some(command) = control::pairing(task, dependencies, &self.target()) else { return };
        self.source.run(&Call::Slurm(command)).await;
    }

    /// Tries an action again on the jobs for which it was refused.
    async fn insist(&self, action: Insisted, mut jobs: Vec<Job>) -> Result<()> {
        let mut tries = self.tries(INSISTING_TRIES);
        let mut trouble = String::new();
        while !jobs.is_empty() {
            if !tries.next().await {
                bail!(trouble);
            }
            let tried = std::mem::take(&mut jobs);
            let report = match action {
                Insisted::Cancel(Manager::Oar) => self.cancel_on_oar(tried).await,
                Insisted::Cancel(Manager::Slurm) => self.act(Verb::Cancel, tried).await,
                Insisted::Hold => self.act(Verb::Hold, tried).await,
                Insisted::Release => self.act(Verb::Release, tried).await,
            };
            for (job, outcome) in report.results {
                if let ActionOutcome::Refused(words) = outcome
                    && !control::says_finished(&words)
                {
                    if jobs.is_empty() {
                        trouble =
                            format!("job {} cannot be {}: {words}", job.id, report.verb.past());
                    }
                    jobs.push(job);
                }
            }
        }
        Ok(())
    }

    async fn cancel_on_oar(&self, jobs: Vec<Job>) -> ActionReport {
        let ids: Vec<JobId> = jobs.iter().map(|job| job.id.clone()).collect();
        let (outcome, rehearsed) = match self.source.run(&Call::Oar(oar::cancellation(&ids))).await
        {
            Performed::Done(output) => {
                (oar::complaint(&output).map_or(ActionOutcome::Done, Into::into), Vec::new())
            }
            Performed::Rehearsed(line) => (ActionOutcome::NotRun, vec![line]),
        };
        ActionReport { verb: Verb::Cancel, results: alike(jobs, &outcome), rehearsed }
    }

    /// Finds the tasks that had ended before a cancel. `scancel` is silent about such a task, if
    /// another that it was named with had not.
    async fn tasks_that_had_ended(&self, mut ids: Vec<JobId>) -> Vec<(JobId, ActionOutcome)> {
        ids.retain(|id| id.tasks().is_some());
        if ids.is_empty() {
            return Vec::new();
        }
        let query = Query::Jobs(Scope::Jobs(ids));
        self.ask(|readings| {
            let tasks = readings.rows::<Job>(query.clone()).unwrap_or_default().iter();
            let ended = tasks.filter(|job| job.is_finished() && job.state != JobState::Cancelled);
            ended.map(|job| (job.id.clone(), ActionOutcome::AlreadyEnded)).collect()
        })
        .await
    }
}

/// The actions that a launch cannot do without.
#[derive(Clone, Copy)]
enum Insisted {
    Cancel(Manager),
    Hold,
    Release,
}

fn alike(jobs: Vec<Job>, outcome: &ActionOutcome) -> Vec<(Job, ActionOutcome)> {
    jobs.into_iter().map(|job| (job, outcome.clone())).collect()
}

/// What is said in place of acting, under a replay.
pub fn rehearsal(commands: &[String]) -> String {
    format!("This is a replay, so nothing was run. The command would be: {}", commands.join("; "))
}

/// Divides a row among the outcomes of its tasks. Those that no exception names are done.
fn split(job: &Job, exceptions: &[(JobId, ActionOutcome)]) -> Vec<(Job, ActionOutcome)> {
    let mut results = Vec::new();
    let mut rest = Some(job.id.clone());
    for (id, outcome) in
        exceptions.iter().filter(|(id, _)| id.base == job.id.base || id.base == job.raw_id)
    {
        let named = |single: &JobId| {
            id.includes(single) || (*id == JobId::whole(job.raw_id) && job.id.tasks().is_none())
        };
        if let Some(part) = rest.as_ref().and_then(|rest| rest.retain(named)) {
            results.push((Job { id: part, ..job.clone() }, outcome.clone()));
            rest = rest.and_then(|rest| rest.retain(|single| !named(single)));
        }
    }
    if let Some(id) = rest {
        results.push((Job { id, ..job.clone() }, ActionOutcome::Done));
    }
    results
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::job;

    #[test]
    fn tasks_that_fared_differently_are_reported_apart() {
        let exceptions = [
            ("5_[2-3]".parse().unwrap(), ActionOutcome::Refused("no".into())),
            ("6".parse().unwrap(), ActionOutcome::AlreadyEnded),
        ];
        let results: Vec<_> = split(&job("5_[1-4]", "PD"), &exceptions)
            .into_iter()
            .map(|(job, outcome)| (job.id.to_string(), outcome))
            .collect();
        assert_eq!(
            results,
            [
                ("5_[2-3]".into(), ActionOutcome::Refused("no".into())),
                ("5_[1,4]".into(), ActionOutcome::Done)
            ]
        );
    }
}
