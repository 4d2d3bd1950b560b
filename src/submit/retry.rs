//! Prepares the next attempt of a run, once no earlier call of `sbatch` can still make a job.

use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::defaults::find_image;
use super::{Launcher, Prepared, dependencies, origin};
use crate::insight::failures::Member;
use crate::insight::run::{MoreResources, RunStatus};
use crate::launch::retry::{self, Retry, RetryChoice};
use crate::model::error::bad_request;
use crate::model::units::{Timestamp, between, brief};
use crate::plan::settings::LaunchSettings;
use crate::query::schedule::{Pace, Want};
use crate::query::{Answer, FailureKind, Local, Query};
use crate::session::follow::Followed;

/// `sbatch` tries for two minutes when the controller is busy, so one that is older than this is stuck.
const LONGEST_CALL: Duration = Duration::from_secs(180);
/// After a call that is younger than this, the controller gets a moment to list its job.
const RECENT: Duration = Duration::from_secs(600);
const TIME_TO_APPEAR: Duration = Duration::from_secs(3);

impl Launcher {
    /// Plans what a run still needs, with `changes` to its settings.
    pub async fn retry(
        &self,
        id: &str,
        mut changes: LaunchSettings,
        choice: RetryChoice,
    ) -> Result<Prepared> {
        let status = self.settled_status(id).await?;
        let origin = &status.run.header.origin;
        retry::check_changes(&status, &changes)?;
        ensure!(
            origin.work_dir.is_dir() || self.session.rehearses(),
            "its folder, {}, is gone",
            origin.work_dir.display()
        );
        let members = if choice.causes.is_empty() { Vec::new() } else { Member::of_run(&status) };
        let failures = self.session.failures(&members).await;
        let retry = Retry::choose(&status, &choice, &failures, self.session.user().uid)?;
        let warnings = self.warnings(&status, &retry, &changes).await;
        find_image(&mut changes, &self.caller)?;
        dependencies::fix_names(&self.session, &mut changes.after).await?;
        let (work, settings) = retry.changed(changes);
        let is_taken = |spec, point| retry.takes((spec, point));
        let prepared = self.prepare(&work, &settings, origin.clone(), is_taken).await?;
        Ok(Prepared {
            warnings: [prepared.warnings, warnings].concat(),
            attempt: Some((id.to_owned(), status.run.attempts + 1)),
            restore: origin::restoring_lines(origin, &self.caller),
            replaced: retry.replaced(),
            unfinished: retry.unfinished(),
            held: retry.still_held(),
            settled: retry.settled(),
            barred: retry.marks_to_bar(),
            ..prepared
        })
    }

    async fn warnings(
        &self,
        status: &RunStatus,
        retry: &Retry<'_>,
        changes: &LaunchSettings,
    ) -> Vec<String> {
        let mut warnings = Vec::new();
        if changes.time.is_none()
            && !changes.asks_for_memory()
            && let Some(more) = MoreResources::of(status)
        {
            warnings.push(more.to_string());
        }
        warnings.extend_from_slice(&retry.left_out);
        if retry.is_empty() {
            return warnings;
        }
        if !status.run.unknown_settings.is_empty() {
            warnings.push(format!(
                "a newer slurmtop launched it, with settings that this one will not apply: {}",
                status.run.unknown_settings.join(", ")
            ));
        }
        if let Some(drift) = origin::drift(&status.run.header.origin).await {
            warnings.push(drift);
        }
        if !self.session.rehearses()
            && let Some(edit) = edited_file(status)
        {
            warnings.push(edit);
        }
        warnings
    }

    /// The run's status, once any `sbatch` that a killed launch left behind has had its say.
    async fn settled_status(&self, id: &str) -> Result<RunStatus> {
        let status = self.session.run_status(id).await?;
        if status.run.header.plan.dask().is_some() {
            bail!(bad_request!(
                "it is a Dask cluster, whose workers need their scheduler; start another"
            ));
        }
        if let Some(writer) = &status.run.busy {
            bail!("{writer} is submitting it now");
        }
        let mut may_have_changed = false;
        for call in status.calls.iter().filter(|call| !call.is_journalled && call.id().is_none()) {
            self.await_end_of_call(&call.tag, call.asked).await?;
            may_have_changed |= between(call.asked, self.session.now()) < RECENT;
        }
        if !may_have_changed {
            return Ok(status);
        }
        self.session.pause(TIME_TO_APPEAR).await;
        let later = self.session.run_status(id).await?;
        ensure!(later.run.attempts == status.run.attempts, "another process has begun to retry it");
        Ok(later)
    }

    /// Returns once no process on this machine has the tag on its command line, or fails if one stays.
    async fn await_end_of_call(&self, tag: &str, began: Timestamp) -> Result<()> {
        let session = &self.session;
        let query = Query::Local(Local::ProcessesWith(tag.to_owned()));
        let processes =
            match session.ask(|readings| readings.shared::<Vec<String>>(query.clone())).await {
                Ok(ids) if ids.is_empty() => return Ok(()),
                Ok(ids) => ids.join(", "),
                Err(failure) if failure.kind == FailureKind::NotRecorded => return Ok(()),
                Err(failure) => {
                    bail!(failure.about("cannot tell whether an earlier sbatch still runs"))
                }
            };
        let patience = LONGEST_CALL.saturating_sub(between(began, session.now()));
        if !patience.is_zero() {
            let most = brief(patience);
            session.warn(&format!(
                "an earlier launch is still submitting (process {processes}); waiting up to {most} for it to end"
            ));
            let deadline = session.clock().uptime() + patience;
            let is_over = |answer: &Answer| matches!(answer, Answer::Names(ids) if ids.is_empty());
            if session.follow_query(Want(query, Pace::Following), deadline, is_over).await?
                == Followed::Done
            {
                return Ok(());
            }
        }
        bail!(
            "process {processes} still has {tag} on its command line, so it may yet submit that job; \
             end it, and retry again"
        )
    }
}

/// Whoever has mended a pipeline's file expects a retry to use it.
fn edited_file(status: &RunStatus) -> Option<String> {
    let header = &status.run.header;
    let place = header.plan.pipeline()?.nodes.first()?.place.as_ref()?;
    let path = header.origin.folder.join(place.file.file_name()?);
    if Timestamp::from(path.metadata().ok()?.modified().ok()?) <= status.run.launched {
        return None;
    }
    Some(format!(
        "{} has changed since the launch, and a retry does not read it; `slurmtop pipeline FILE --from NODE` does",
        path.display()
    ))
}
