//! Prepares the retry of a job: within its run, or else in a run that is made of it.

use std::cmp::Reverse;

use anyhow::{Result, bail};

use super::{Launcher, Prepared};
use crate::insight::questions::run_ids;
use crate::insight::run::{self, SbatchCall};
use crate::launch::adoption;
use crate::launch::retry::{NamedJob, RetryChoice};
use crate::model::cluster::ClusterSettings;
use crate::model::error::bad_request;
use crate::model::id::{JobId, Part};
use crate::model::identity::{is_same, run_of};
use crate::model::job::Job;
use crate::model::state::Phase;
use crate::plan::settings::LaunchSettings;
use crate::query::Query;
use crate::query::readings::Readings;
use crate::query::store::Store;

/// Journals are read so many at a time.
const PAGE: usize = 32;

/// The run that has a job, and the call that made it.
pub(super) struct Home {
    run: String,
    call: SbatchCall,
}

impl Launcher {
    /// Plans a job again, with `changes`. `shown` is the row that the user chose, if they chose one.
    pub async fn retry_job(
        &self,
        id: &JobId,
        shown: Option<&Job>,
        changes: LaunchSettings,
        choice: RetryChoice,
    ) -> Result<Prepared> {
        let session = &self.session;
        let mut store = Store::default();
        let settings =
            |readings: &Readings<'_>| readings.shared::<ClusterSettings>(Query::Settings);
        let cluster = session.ask_with(&mut store, settings).await?;
        let named = match session.find(id, &mut store).await {
            Err(forgotten) => {
                let home = self.home_of(id.base, &[], &cluster.name).await?.ok_or(forgotten)?;
                let mut prepared = self.retry_within(&home, id.clone(), changes, choice).await?;
                prepared.guess(format!(
                    "Slurm does not tell of job {id}; the last job with that id in your journals \
                     is of run {}",
                    home.run
                ));
                return Ok(prepared);
            }
            Ok(rows) => rows,
        };
        let Some(first) = named.first() else { bail!(bad_request!("there is no job {id}")) };
        if first.uid != Some(session.user().uid) {
            bail!(bad_request!(
                "it belongs to {}, and you can retry only your own jobs",
                first.user
            ));
        }
        if shown.is_some_and(|shown| {
            !named.iter().any(|row| is_same(shown, row) || is_same(row, shown))
        }) {
            bail!("Slurm has given the id {id} to another job since");
        }
        // A task also answers to a number of its own.
        let id = match first.id.part {
            Part::Component(_) => JobId::whole(first.id.base),
            _ if first.id.base == id.base => id.clone(),
            _ => first.id.clone(),
        };
        let rows = session.find_whole(&JobId::whole(id.base), &mut store).await?.rows;
        match self.home_of(id.base, &rows, &cluster.name).await? {
            Some(home) => self.retry_within(&home, id, changes, choice).await,
            None => {
                let job = named.iter().min_by_key(|job| copying_rank(job, &choice));
                let job = job.unwrap_or(first);
                let (status, remarks) = self.adopted(job, &rows, &cluster, &mut store).await?;
                self.first_retry(&status, remarks, id, changes, choice).await
            }
        }
    }

    async fn retry_within(
        &self,
        home: &Home,
        id: JobId,
        changes: LaunchSettings,
        choice: RetryChoice,
    ) -> Result<Prepared> {
        let note = format!("job {id} belongs to run {}", home.run);
        let job = Some(NamedJob { id, tag: home.call.tag.clone() });
        let mut prepared = self.retry(&home.run, changes, RetryChoice { job, ..choice }).await?;
        prepared.warnings.insert(0, note);
        if !prepared.batches.is_empty() {
            let note = "it runs with the run's PATH and virtual environment, and otherwise in the \
                environment of this shell";
            prepared.warnings.push(note.into());
        }
        Ok(prepared)
    }

    /// Finds the run that has the job with these rows. With no rows, it is the last run that had the id.
    pub(super) async fn home_of(
        &self,
        id: u32,
        rows: &[Job],
        cluster: &str,
    ) -> Result<Option<Home>> {
        let session = &self.session;
        let listed = session.ask(|readings| run_ids(readings).to_vec()).await;
        let mut likely = adoption::run_ids(cluster, id);
        likely.extend(rows.iter().find_map(run_of).map(str::to_owned));
        likely.retain(|run| listed.contains(run));
        // No filter changes a command line, so one without a tag is not slurmtop's.
        let has_line = rows.iter().any(|row| submit_line(row).is_some());
        let others = listed.iter().filter(|run| !has_line && !likely.contains(run));
        let runs: Vec<&String> = likely.iter().chain(others).collect();
        let mut latest: Option<Home> = None;
        for page in runs.chunks(PAGE) {
            let calls_of = |readings: &Readings<'_>| -> Vec<_> {
                page.iter().map(|run| run::calls_that_made(id, run, cluster, readings)).collect()
            };
            for (&run, calls) in page.iter().zip(session.ask(calls_of).await) {
                let calls = match calls {
                    Ok(calls) => calls,
                    Err(why) if likely.contains(run) => bail!("it may belong to run {run}: {why}"),
                    Err(_) => continue,
                };
                for call in calls {
                    if rows.iter().any(|row| is_same(&call.job, row)) {
                        return Ok(Some(Home { run: run.clone(), call }));
                    }
                    let is_later = latest.as_ref().is_none_or(|home| home.call.asked < call.asked);
                    if rows.is_empty() && call.id().is_some() && is_later {
                        latest = Some(Home { run: run.clone(), call });
                    }
                }
            }
        }
        Ok(latest)
    }
}

/// Ranks an array's rows, the best first, as the one whose resources are copied. That is a task which
/// would go in again: one that `--again` replaces, or else one that failed.
fn copying_rank(job: &Job, choice: &RetryChoice) -> impl Ord + use<> {
    let is_task = job.id.part != Part::Whole;
    let is_replaced = choice.again && job.phase() == Phase::Waiting;
    let has_failed = job.phase() == Phase::Failed;
    Reverse((is_task, is_replaced, has_failed))
}

pub(super) fn submit_line(job: &Job) -> Option<&str> {
    job.detail.as_ref()?.submit_line.as_deref()
}
