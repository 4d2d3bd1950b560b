//! Work that the dashboard starts and does not wait for: acting on jobs, planning and submitting.

use anyhow::{Context, Result};

use crate::model::action::Verb;
use crate::model::job::Job;
use crate::plan::Work;
use crate::plan::settings::LaunchSettings;
use crate::request::sweep::SweepRequest;
use crate::session::act;
use crate::session::act::ActionReport;
use crate::submit::{Launcher, Prepared, RetryChoice, Submission};
use crate::text::plural;

#[derive(Debug, Clone, PartialEq)]
pub enum Task {
    Act(Verb, Vec<Job>),
    /// The arguments of `slurmtop sweep`.
    Plan(Vec<String>),
    /// The run, and the one cause to take, if not all.
    PlanRetry(String, Option<String>),
    Launch(Box<Prepared>),
}

pub enum Done {
    Acted(ActionReport),
    Planned(Result<Box<Prepared>>),
    /// The run, if one was begun, and what to say.
    Launched(Option<String>, String),
}

impl Task {
    pub async fn run(self, launcher: Launcher) -> Done {
        match self {
            Self::Act(verb, jobs) => Done::Acted(act::perform(&launcher.source, verb, jobs).await),
            Self::Plan(words) => {
                let plan = async {
                    let request = SweepRequest::from_words(&words)?;
                    match request.as_pipeline()? {
                        Some(pipeline) => pipeline.prepare(&launcher).await,
                        None => launcher.launch(Work::Sweep, request.to_settings()?).await,
                    }
                };
                Done::Planned(plan.await.map(Box::new))
            }
            Self::PlanRetry(run, cause) => {
                let again = RetryChoice { causes: Vec::from_iter(cause), ..RetryChoice::default() };
                Done::Planned(
                    launcher.retry(&run, LaunchSettings::default(), again).await.map(Box::new),
                )
            }
            Self::Launch(_) if launcher.source.is_replay() => {
                Done::Launched(None, "This is a replay, so nothing was submitted.".into())
            }
            Self::Launch(prepared) => match Submission::begin(&launcher.source, *prepared).await {
                Ok(mut submission) => {
                    let sent = submission.send_all(|_, _| {}).await;
                    let count = plural(submission.jobs_sent(), "job");
                    let message = sent
                        .with_context(|| format!("{count} went in, and R sends the rest"))
                        .map_or_else(
                            |error| format!("{error:#}"),
                            |()| format!("{count} submitted"),
                        );
                    Done::Launched(Some(submission.run().to_owned()), message)
                }
                Err(error) => Done::Launched(None, format!("nothing was submitted: {error:#}")),
            },
        }
    }
}
