//! Why does a job wait, or why did it end?

use super::Subject;
use super::health::MemoryUse;
use super::runs::jobs_of;
use crate::insight::arrays::WholeJob;
use crate::insight::failures::{FailureGroup, Member};
use crate::insight::health::{Alert, idle};
use crate::insight::why::{Explanation, add_record, explain, most_telling};
use crate::model::error::bad_request;
use crate::model::job::Job;
use crate::monitor::health::timed_out;
use crate::query::NoAnswer;
use crate::query::readings::Readings;
use crate::query::store::Store;
use crate::session::Session;

/// The explanation of a job, an array or a run.
pub struct Why {
    pub subject: Subject,
    pub rows: Vec<Job>,
    /// Whether they are certainly all, and not only the tasks that the controller still has.
    pub is_whole: bool,
    /// The most telling of `rows`, which the rest is about.
    pub job: Job,
    /// Its parameters, if it is a task of a sweep.
    pub values: Option<String>,
    pub explanation: Explanation,
    pub alerts: Vec<Alert>,
    /// Among all of `rows`.
    pub failures: Vec<FailureGroup>,
    /// What could not be read, each with the reason.
    pub unchecked: Vec<String>,
}

impl Session {
    /// Explains the most telling job of a subject, and groups the failures of all of them.
    pub async fn why(&self, subject: &Subject) -> Result<Why, NoAnswer> {
        let mut store = Store::default();
        let mut rows_gap = None;
        let (rows, failures) = match subject {
            Subject::Job(id) => {
                let WholeJob { rows, gap } = self.find_whole(id, &mut store).await?;
                rows_gap = gap;
                let members: Vec<Member<'_>> = rows.iter().map(Member::of_job).collect();
                let failures = self.failures(&members).await;
                (rows, failures)
            }
            Subject::Run(id) => {
                let status = self.run_status(id).await?;
                (jobs_of(&status)?, self.failures(&Member::of_run(&status)).await)
            }
        };
        let mut job =
            most_telling(&rows).ok_or_else(|| bad_request!("there is no {subject}"))?.clone();
        self.logs_of(&timed_out([&job], self.user()), None).await.note_time_needed(&mut job);
        let explained = |readings: &Readings<'_>| {
            let mut explanation = explain(&job, readings);
            add_record(&mut explanation, &job, readings);
            (explanation, readings.gaps())
        };
        let (explanation, mut unchecked) = self.ask_with(&mut store, explained).await;
        if let Some(why) = &rows_gap {
            unchecked.insert(0, format!("the tasks that Slurm has forgotten ({why})"));
        }
        let is_whole = rows_gap.is_none();
        let alerts = self.alerts(&job).await;
        let values = self.point_names(std::slice::from_ref(&job)).await.values(&job);
        Ok(Why {
            values,
            subject: subject.clone(),
            rows,
            is_whole,
            job,
            explanation,
            alerts,
            failures,
            unchecked,
        })
    }

    async fn alerts(&self, job: &Job) -> Vec<Alert> {
        if job.is_finished() {
            return Vec::new();
        }
        let may_be_idle = idle::may_be_idle(job, self.patience.idle_after);
        let memory = if may_be_idle { MemoryUse::Ask } else { MemoryUse::Skip };
        let tracker = self.health(&[job], memory).await;
        tracker.health(job).map(|health| health.alerts.clone()).unwrap_or_default()
    }
}
