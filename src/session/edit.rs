//! Changes waiting jobs, reads them back, and tells their runs' journals.

use std::collections::BTreeMap;

use super::act::ActionOutcome;
use super::{Performed, Session};
use crate::insight::edit::{self, EditPlan, Entry};
use crate::model::edit::{Change, options};
use crate::model::id::JobId;
use crate::model::identity::{run_of, tag_of};
use crate::model::job::Job;
use crate::plan::edits::{self, KeptEdit};
use crate::query::Failure;
use crate::scheduler::Call;
use crate::scheduler::slurm::control;

/// What an edit did.
#[derive(Debug, Clone, PartialEq)]
pub struct EditReport {
    pub results: Vec<(Entry, ActionOutcome)>,
    pub left_out: Vec<(Job, String)>,
    /// Why the jobs could not be read back, or a journal not written.
    pub troubles: Vec<String>,
    /// Under a replay: the commands that would have run.
    pub rehearsed: Vec<String>,
}

impl EditReport {
    /// Whether each job that was tried now is as it was asked to be, and in nothing else changed.
    pub fn is_as_asked(&self) -> bool {
        let is_right = |(entry, outcome): &(Entry, ActionOutcome)| {
            !matches!(outcome, ActionOutcome::Refused(_)) && entry.is_as_asked()
        };
        self.troubles.is_empty() && self.results.iter().all(is_right)
    }
}

/// Changes that are sent alike for several jobs.
struct JobUpdate<'a> {
    changes: &'a [Change],
    /// How many tasks each of the jobs has.
    tasks: u32,
    ids: Vec<JobId>,
}

impl Session {
    /// Works out what some changes mean for these jobs, as they are now.
    pub async fn plan_edit(&self, jobs: &[Job], changes: &[Change]) -> Result<EditPlan, Failure> {
        if self.rehearses() {
            return Ok(self.ask(|readings| edit::rehearse(jobs, changes, readings)).await);
        }
        self.ask(|readings| edit::plan(jobs, changes, readings)).await
    }

    /// Makes the changes to those jobs of a plan that still wait. Slurm takes only ids, and would as
    /// readily cut the time of a job that has started since the plan was shown.
    pub async fn edit(&self, shown: &EditPlan) -> Result<EditReport, Failure> {
        let chosen: Vec<Job> = shown.entries.iter().map(|entry| entry.job.clone()).collect();
        let mut plan = shown.clone();
        if !self.rehearses() {
            let fresh =
                self.ask(|readings| edit::still_waiting(&chosen, &shown.changes, readings)).await?;
            plan.entries = fresh.entries;
            plan.left_out.extend(fresh.left_out);
        }
        let mut report = EditReport {
            results: Vec::new(),
            left_out: plan.left_out.clone(),
            troubles: Vec::new(),
            rehearsed: Vec::new(),
        };
        if plan.entries.is_empty() {
            return Ok(report);
        }
        let refusals = self.send_updates(&plan, &mut report.rehearsed).await;
        let as_asked = || plan.entries.iter().map(|entry| entry.as_asked(entry.job.id.clone()));
        if self.rehearses() {
            report.results = as_asked().map(|entry| (entry, ActionOutcome::NotRun)).collect();
            return Ok(report);
        }
        let entries = match self.ask(|readings| edit::read_back(&plan, readings)).await {
            Ok(entries) => entries,
            Err(failure) => {
                report.troubles.push(format!("the jobs could not be read back: {failure}"));
                as_asked().collect()
            }
        };
        for entry in entries {
            let id = &entry.job.id;
            let is_its = |(named, _): &&(JobId, String)| {
                named.base == id.base && id.retain(|single| named.includes(single)).is_some()
            };
            let outcome = match refusals.iter().find(is_its) {
                Some((_, words)) => ActionOutcome::Refused(words.clone()),
                None => ActionOutcome::Done,
            };
            report.results.push((entry, outcome));
        }
        self.tell_journals(&plan.changes, &mut report).await;
        Ok(report)
    }

    /// Sends the changes, and gives the jobs that Slurm refused, each with its words.
    async fn send_updates(
        &self,
        plan: &EditPlan,
        rehearsed: &mut Vec<String>,
    ) -> Vec<(JobId, String)> {
        let (of_arrays, of_jobs): (Vec<Change>, Vec<Change>) = plan
            .changes
            .iter()
            .cloned()
            .partition(|change| matches!(change, Change::MostRunning(_)));
        let mut updates = Vec::new();
        if !of_jobs.is_empty() {
            let mut by_tasks: BTreeMap<u32, Vec<JobId>> = BTreeMap::new();
            for Entry { job, .. } in &plan.entries {
                by_tasks.entry(job.task_count()).or_default().push(job.id.clone());
            }
            for (tasks, ids) in by_tasks {
                updates.push(JobUpdate { changes: &of_jobs, tasks, ids });
            }
        }
        if !of_arrays.is_empty() {
            // It is a setting of the whole array, and some of its tasks do not name that.
            let mut ids: Vec<JobId> =
                plan.entries.iter().map(|entry| JobId::whole(entry.job.id.base)).collect();
            ids.dedup();
            updates.push(JobUpdate { changes: &of_arrays, tasks: 1, ids });
        }
        let mut refusals = Vec::new();
        for JobUpdate { changes, tasks, ids } in &updates {
            for (command, ids) in control::updates(changes, *tasks, ids, &self.target()) {
                match self.source.run(&Call::Slurm(command)).await {
                    Performed::Done(output) => refusals.extend(control::refusals(&output, ids)),
                    Performed::Rehearsed(line) => rehearsed.push(line),
                }
            }
        }
        refusals
    }

    /// Notes in each job's run the changes that took, so that a retry keeps them.
    async fn tell_journals(&self, changes: &[Change], report: &mut EditReport) {
        let mut by_run: BTreeMap<&str, Vec<KeptEdit>> = BTreeMap::new();
        for (Entry { job, fields }, outcome) in &report.results {
            let has_taken = |change: &&Change| {
                let field = fields.iter().find(|field| field.option == change.option());
                field.is_some_and(|field| {
                    field.is_as_asked()
                        && (field.after.is_some() || *outcome == ActionOutcome::Done)
                })
            };
            let taken: Vec<Change> = changes.iter().filter(has_taken).cloned().collect();
            if let (Some(run), Some(tag)) = (run_of(job), tag_of(job))
                && job.uid == Some(self.user().uid)
                && !taken.is_empty()
            {
                by_run.entry(run).or_default().push(KeptEdit {
                    id: job.id.to_string(),
                    tag: tag.to_owned(),
                    time: self.now(),
                    options: options(&taken),
                    settings: edits::settings_of(&taken),
                });
            }
        }
        for (run, edits) in by_run {
            if let Err(error) = self.source.keep_edits(run, edits).await {
                report
                    .troubles
                    .push(format!("a retry of run {run} will not know of this edit: {error:#}"));
            }
        }
    }
}
