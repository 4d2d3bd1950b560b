//! Which job did the user submit last? It may have left the queue, while older ones are still there.

use crate::insight::questions::Finding;
use crate::model::error::bad_request;
use crate::model::filter::Scope;
use crate::model::identity::submit_times;
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::model::units::{DAY, Timestamp};
use crate::query::{Failure, NoAnswer, Query};
use crate::session::Session;

/// Accounting is asked further back only while a later job may be there.
const SPANS_IN_DAYS: [u32; 3] = [1, 7, 90];

/// Which of the user's jobs may be taken for the latest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LatestOf {
    All,
    /// Those that have a log, which those of `srun` and `salloc` have not.
    Batch,
}

impl LatestOf {
    fn has(self, job: &Job) -> bool {
        let line = job.detail.as_ref().and_then(|detail| detail.submit_line.as_deref());
        let program = line.and_then(|line| line.split(' ').next()?.rsplit('/').next());
        self == Self::All || job.batch.unwrap_or(!matches!(program, Some("srun" | "salloc")))
    }

    fn latest<'a>(self, jobs: impl Iterator<Item = &'a Job>) -> Option<Job> {
        let jobs = jobs.filter(|job| self.has(job));
        jobs.max_by_key(|job| (first_submitted(job), job.id.base)).cloned()
    }
}

fn first_submitted(job: &Job) -> Option<Timestamp> {
    submit_times(job).map(|(first, _)| first)
}

impl Session {
    /// A row of the job that the user submitted last.
    pub async fn latest_job(&self, among: LatestOf) -> Result<Finding<Job>, NoAnswer> {
        let rows =
            |query: Query| self.ask(move |readings| readings.shared::<Listing<Job>>(query.clone()));
        let queue = rows(Query::Jobs(Scope::Mine)).await;
        let queue = queue.map_err(|failure| failure.about("cannot look for your latest job"))?;
        let mut latest = among.latest(queue.rows.iter());
        for days in SPANS_IN_DAYS {
            let furthest = self.now() - DAY * days;
            let since = latest
                .as_ref()
                .and_then(first_submitted)
                .map_or(furthest, |time| time.max(furthest));
            match rows(Query::History(Scope::Mine, since)).await {
                Ok(records) => {
                    let own = records.rows.iter().filter(|job| job.uid == Some(self.user().uid));
                    latest = among.latest(latest.iter().chain(own));
                }
                Err(failure) => return without_accounting(latest, failure),
            }
            if latest.as_ref().and_then(first_submitted) >= Some(since) {
                break;
            }
        }
        let job = latest.ok_or_else(|| {
            let [.., days] = SPANS_IN_DAYS;
            bad_request!(
                "you have no job in the queue, or in the last {days} days; name a job or a run"
            )
        })?;
        Ok(Finding { value: job, warnings: Vec::new() })
    }
}

fn without_accounting(latest: Option<Job>, failure: Failure) -> Result<Finding<Job>, NoAnswer> {
    let Some(job) = latest else {
        return Err(failure
            .about("you have no job in the queue, and accounting cannot be asked")
            .into());
    };
    Ok(Finding {
        value: job,
        warnings: vec![format!("a later job may have left the queue: {failure}")],
    })
}
