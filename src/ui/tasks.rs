//! Work that the dashboard starts and does not wait for: acting on jobs, planning and submitting.

use anyhow::{Context, Result, anyhow};

use crate::host::apart::apart;
use crate::insight::edit::EditPlan;
use crate::insight::why::{FixAction, explain};
use crate::model::action::Verb;
use crate::model::edit::Change;
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::model::state::Phase;
use crate::plan::Work;
use crate::plan::edits::settings_of;
use crate::plan::settings::LaunchSettings;
use crate::request::sweep::SweepRequest;
use crate::session::Session;
use crate::session::act::ActionReport;
use crate::session::edit::EditReport;
use crate::submit::{Launcher, Prepared, RetryChoice, Submission};
use crate::text::plural;

/// Something to do while the keys go on working.
#[derive(Debug, Clone, PartialEq)]
pub enum Task {
    Act(Verb, Vec<Job>),
    PlanEdit(Vec<Job>, Vec<Change>),
    /// Plans the fix with this number among a job's, counted round and round.
    PlanFix(Box<Job>, usize),
    Edit(Box<EditPlan>),
    /// Looks for the failed tasks of these arrays that a requeue cannot reach.
    FindForgotten(Vec<u32>),
    /// The arguments of `slurmtop sweep`.
    Plan(Vec<String>),
    /// The run, and the one cause to take, if not all.
    PlanRetry(String, Option<String>),
    /// A job that has ended. If it completed, it is run again.
    PlanRetryOf(Box<Job>),
    Launch(Box<Prepared>),
}

/// What came of a task.
pub enum Done {
    Acted(ActionReport),
    /// With sentences to add to its confirmation, as the next has.
    EditPlanned(Result<Box<EditPlan>>, Vec<String>),
    ActionPlanned(Verb, Box<Job>, Vec<String>),
    Edited(Result<EditReport>),
    /// A sentence for each array that has such tasks, or may have.
    Forgotten(Vec<String>),
    Planned(Result<Box<Prepared>>),
    /// The run, if one was begun, and what to say.
    Launched(Option<String>, String),
}

impl Task {
    /// Planning and launching read and write files, so they run apart from the keys.
    pub async fn run(self, launcher: Launcher) -> Done {
        match self {
            Self::Act(verb, jobs) => Done::Acted(launcher.session.act(verb, jobs).await),
            Self::PlanEdit(jobs, changes) => plan_edit(launcher, jobs, changes, Vec::new()).await,
            Self::PlanFix(job, turn) => plan_fix(launcher, job, turn).await,
            Self::Edit(plan) => {
                let report = apart(async move { launcher.session.edit(&plan).await });
                Done::Edited(async { Ok(report.await??) }.await)
            }
            Self::FindForgotten(arrays) => {
                Done::Forgotten(launcher.session.beyond_requeue(&arrays).await)
            }
            Self::Plan(words) => planned(async move { plan(&launcher, &words).await }).await,
            Self::PlanRetry(run, cause) => {
                let choice =
                    RetryChoice { causes: Vec::from_iter(cause), ..RetryChoice::default() };
                planned(
                    async move { launcher.retry(&run, LaunchSettings::default(), choice).await },
                )
                .await
            }
            Self::PlanRetryOf(job) => {
                planned(async move { plan_retry(&launcher, &job.id, &job, &[]).await }).await
            }
            Self::Launch(prepared) => {
                match apart(async move { launch(&launcher.session, *prepared).await }).await {
                    Ok(done) => done,
                    Err(error) => Done::Launched(None, format!("nothing was submitted: {error}")),
                }
            }
        }
    }
}

async fn plan_edit(
    launcher: Launcher,
    jobs: Vec<Job>,
    changes: Vec<Change>,
    remarks: Vec<String>,
) -> Done {
    let plan = apart(async move { launcher.session.plan_edit(&jobs, &changes).await });
    Done::EditPlanned(async { Ok(Box::new(plan.await??)) }.await, remarks)
}

async fn plan_fix(launcher: Launcher, job: Box<Job>, turn: usize) -> Done {
    let fixes = launcher.session.ask(|readings| explain(&job, readings).fixes).await;
    if fixes.is_empty() {
        return Done::Planned(Err(anyhow!("no fix is known for job {}", job.id)));
    }
    let number = turn % fixes.len();
    let mut remarks = Vec::new();
    if fixes.len() > 1 {
        remarks.push(format!("This is fix {} of {}; F shows the next.", number + 1, fixes.len()));
    }
    match fixes[number].action.clone() {
        FixAction::Edit(changes) => plan_edit(launcher, vec![*job], changes, remarks).await,
        FixAction::Release => Done::ActionPlanned(Verb::Release, job, remarks),
        FixAction::Cancel => Done::ActionPlanned(Verb::Cancel, job, remarks),
        FixAction::Retry(changes) => {
            // As its command does, it takes all the failed tasks of an array.
            let whole = JobId::whole(job.id.base);
            planned(async move { plan_retry(&launcher, &whole, &job, &changes).await }).await
        }
    }
}

async fn planned(prepare: impl Future<Output = Result<Prepared>> + Send + 'static) -> Done {
    Done::Planned(match apart(prepare).await {
        Ok(prepared) => prepared.map(Box::new),
        Err(error) => Err(error.into()),
    })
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
        return Done::Launched(None, "This is a replay, so nothing was submitted.".into());
    }
    let mut submission = match Submission::begin(session, prepared).await {
        Ok(submission) => submission,
        Err(error) => return Done::Launched(None, format!("nothing was submitted: {error:#}")),
    };
    let sent = submission.send_all(|_, _| {}).await;
    let count = plural(submission.jobs_sent(), "job");
    let message = match sent {
        Ok(()) => format!("{count} submitted"),
        Err(error) => format!("{count} went in, and R sends the rest: {error:#}"),
    };
    Done::Launched(Some(submission.run().to_owned()), message)
}
