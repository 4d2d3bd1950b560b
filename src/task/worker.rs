//! Does tasks on this machine's cluster. Planning and launching read and write files, so they run
//! apart from the keys.

use anyhow::{Context, Result, bail};

use super::proposals::{Proposal, Proposals};
use super::{Details, Done, Task};
use crate::host::apart::apart;
use crate::insight::edit::EditPlan;
use crate::insight::why::{FixAction, explain};
use crate::model::action::Verb;
use crate::model::edit::Change;
use crate::model::id::JobId;
use crate::model::identity::is_same;
use crate::model::job::Job;
use crate::model::state::Phase;
use crate::output::{acting, edit, runs};
use crate::plan::Work;
use crate::plan::edits::settings_of;
use crate::plan::settings::LaunchSettings;
use crate::query::store::Store;
use crate::request::edit::parse_line;
use crate::request::sweep::SweepRequest;
use crate::session::Session;
use crate::session::act::ActionOutcome;
use crate::submit::{Asking, Launcher, Prepared, RetryChoice, Submission};
use crate::text::plural;

/// A message has room to name this many jobs. More are listed in a table.
const NAMED_IN_A_NOTICE: usize = 8;

/// A launcher, with the plans that it has made.
pub struct Worker {
    launcher: Launcher,
    proposals: Proposals,
    guest: Option<Guest>,
}

/// What differs for a user on another host, who sends only enough of a job to find it by.
pub struct Guest {
    /// Why the folder that they named cannot be worked in, if it cannot.
    pub bad_folder: Option<String>,
}

impl Worker {
    pub fn new(launcher: Launcher, guest: Option<Guest>) -> Self {
        Self { launcher, proposals: Proposals::default(), guest }
    }

    fn session(&self) -> &Session {
        &self.launcher.session
    }

    pub async fn run(&self, task: Task) -> Done {
        self.try_run(task).await.unwrap_or_else(|error| Done::Said(vec![format!("{error:#}")]))
    }

    async fn try_run(&self, task: Task) -> Result<Done> {
        let launcher = self.launcher.clone();
        match task {
            Task::Act(verb, jobs) => Ok(self.act(verb, jobs).await),
            Task::PlanEdit(jobs, line) => {
                self.plan_edit(jobs, parse_line(&line)?, Vec::new()).await
            }
            Task::PlanFix(job, turn) => self.plan_fix(self.with_details(*job).await?, turn).await,
            Task::FindForgotten(arrays) => {
                Ok(Done::Forgotten(self.session().beyond_requeue(&arrays).await))
            }
            Task::Plan(words) => {
                if let Some(Guest { bad_folder: Some(why) }) = &self.guest {
                    bail!(why.clone());
                }
                self.plan_launch(async move { plan(&launcher, &words).await }).await
            }
            Task::PlanRetry(run, cause) => {
                let choice =
                    RetryChoice { causes: Vec::from_iter(cause), ..RetryChoice::default() };
                self.plan_launch(async move {
                    launcher.retry(&run, LaunchSettings::default(), choice).await
                })
                .await
            }
            Task::PlanRetryOf(job) => {
                self.plan_launch(async move { plan_retry(&launcher, &job.id, &job, &[]).await })
                    .await
            }
            Task::Confirm(ticket) => match self.proposals.take(ticket) {
                Some(Proposal::Act(verb, job)) => Ok(self.act(verb, vec![*job]).await),
                Some(Proposal::Edit(plan)) => self.edit(plan).await.context("nothing was changed"),
                Some(Proposal::Launch(prepared)) => {
                    let launched = apart(async move { launch(&launcher.session, *prepared).await });
                    launched.await.context("nothing was submitted")
                }
                None => bail!(
                    "nothing was changed, since the plan is from before the link was lost; \
                     make it again"
                ),
            },
        }
    }

    /// Gives all that is known of a job, of which a guest sends only a part.
    async fn with_details(&self, job: Job) -> Result<Job> {
        if self.guest.is_none() {
            return Ok(job);
        }
        let rows = self.session().find(&job.id, &mut Store::default()).await?;
        let row = rows.into_iter().find(|row| is_same(&job, row));
        row.with_context(|| format!("the id {} now belongs to another job", job.id))
    }

    async fn act(&self, verb: Verb, jobs: Vec<Job>) -> Done {
        let report = self.session().act(verb, jobs).await;
        let headline = acting::headline(&report);
        let all_done = report.count(|outcome| *outcome != ActionOutcome::Done) == 0;
        if all_done && report.results.len() <= NAMED_IN_A_NOTICE {
            let ids: Vec<String> =
                report.results.iter().map(|(job, _)| job.id.to_string()).collect();
            return Done::Said(vec![format!("{headline}: {}", ids.join(", "))]);
        }
        if !report.rehearsed.is_empty() {
            return Done::Said(vec![headline]);
        }
        Done::Reported {
            headline,
            details: Details { table: acting::results(&report), remarks: Vec::new() },
        }
    }

    async fn edit(&self, plan: Box<EditPlan>) -> Result<Done> {
        let session = self.session().clone();
        let report = apart(async move { session.edit(&plan).await }).await??;
        let headline = edit::headline(&report);
        if !report.rehearsed.is_empty() {
            return Ok(Done::Said(vec![headline]));
        }
        let remarks = [edit::left_out(&report.left_out), report.troubles.clone()].concat();
        Ok(Done::Reported { headline, details: Details { table: edit::results(&report), remarks } })
    }

    async fn plan_edit(
        &self,
        jobs: Vec<Job>,
        changes: Vec<Change>,
        more_remarks: Vec<String>,
    ) -> Result<Done> {
        let session = self.session().clone();
        let plan = apart(async move { session.plan_edit(&jobs, &changes).await }).await??;
        if let Some(problem) = plan.objection {
            bail!(problem);
        }
        if plan.entries.is_empty() {
            return Ok(Done::Said(edit::left_out(&plan.left_out)));
        }
        Ok(Done::Proposed {
            question: edit::question(&plan),
            details: Details {
                table: edit::plan(&plan),
                remarks: [edit::remarks(&plan), more_remarks].concat(),
            },
            notices: Vec::new(),
            ticket: self.proposals.keep(Proposal::Edit(Box::new(plan))),
        })
    }

    async fn plan_fix(&self, job: Job, turn: usize) -> Result<Done> {
        let fixes = self.session().ask(|readings| explain(&job, readings).fixes).await;
        if fixes.is_empty() {
            bail!("no fix is known for job {}", job.id);
        }
        let number = turn % fixes.len();
        let mut remarks = Vec::new();
        if fixes.len() > 1 {
            remarks.push(format!(
                "This is fix {} of {}; F shows the next.",
                number + 1,
                fixes.len()
            ));
        }
        match fixes[number].action.clone() {
            FixAction::Edit(changes) => self.plan_edit(vec![job], changes, remarks).await,
            FixAction::Release => self.plan_action(Verb::Release, job, remarks).await,
            FixAction::Cancel => self.plan_action(Verb::Cancel, job, remarks).await,
            FixAction::Retry(changes) => {
                // As its command does, it takes all the failed tasks of an array.
                let whole = JobId::whole(job.id.base);
                let launcher = self.launcher.clone();
                self.plan_launch(async move { plan_retry(&launcher, &whole, &job, &changes).await })
                    .await
            }
        }
    }

    async fn plan_action(&self, verb: Verb, job: Job, remarks: Vec<String>) -> Result<Done> {
        if let Some(why) = verb.does_not_apply(&job) {
            bail!("nothing to {}: {why}", verb.name());
        }
        let jobs = std::slice::from_ref(&job);
        let named = self.session().point_names(jobs).await.all_named(jobs);
        Ok(Done::Proposed {
            question: acting::question(verb, jobs),
            details: Details { table: acting::targets(&named), remarks },
            notices: Vec::new(),
            ticket: self.proposals.keep(Proposal::Act(verb, Box::new(job))),
        })
    }

    async fn plan_launch(
        &self,
        prepare: impl Future<Output = Result<Prepared>> + Send + 'static,
    ) -> Result<Done> {
        let prepared = apart(prepare).await??;
        let mut remarks = prepared.remarks();
        if prepared.is_empty() {
            remarks.push("there is nothing to retry".into());
            return Ok(Done::Said(remarks));
        }
        // What has to be read before a yes stands in the question.
        let notices = if prepared.asking == Asking::IfSeveral {
            std::mem::take(&mut remarks)
        } else {
            Vec::new()
        };
        if self.guest.is_some() {
            remarks.insert(0, format!("It runs in {}.", prepared.origin.work_dir.display()));
        }
        Ok(Done::Proposed {
            question: format!("Submit {}?", runs::cost(&prepared)),
            details: Details { table: runs::plan(&prepared), remarks },
            notices,
            ticket: self.proposals.keep(Proposal::Launch(Box::new(prepared))),
        })
    }
}

async fn plan(launcher: &Launcher, words: &[String]) -> Result<Prepared> {
    let request = SweepRequest::from_words(words)?;
    match request.as_pipeline()? {
        Some(pipeline) => pipeline.prepare(launcher).await,
        None => request.prepare(launcher, Work::Sweep).await,
    }
}

async fn plan_retry(
    launcher: &Launcher,
    id: &JobId,
    shown: &Job,
    changes: &[Change],
) -> Result<Prepared> {
    let choice = RetryChoice { again: shown.phase() == Phase::Completed, ..RetryChoice::default() };
    let prepared = launcher.retry_job(id, Some(shown), settings_of(changes), choice).await;
    prepared.with_context(|| format!("cannot retry job {id}"))
}

async fn launch(session: &Session, prepared: Prepared) -> Done {
    if session.rehearses() {
        return Done::Said(vec!["This is a replay, so nothing was submitted.".into()]);
    }
    let mut submission = match Submission::begin(session, prepared).await {
        Ok(submission) => submission,
        Err(error) => return Done::Said(vec![format!("nothing was submitted: {error:#}")]),
    };
    let sent = submission.send_all(|_, _| {}).await;
    let count = plural(submission.jobs_sent(), "job");
    let message = match sent {
        Ok(()) => format!("{count} submitted"),
        Err(error) => format!("{count} went in, and R sends the rest: {error:#}"),
    };
    Done::Launched { run: submission.run().to_owned(), message }
}
