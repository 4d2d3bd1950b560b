//! Prepares the next attempt of a run, once no earlier call of `sbatch` can still make a job.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::defaults::{find_image, record_variables};
use super::{Asking, Launcher, Prepared, consequences, dependencies, origin, replace};
use crate::insight::failures::Member;
use crate::insight::run::{MoreResources, RunStatus};
use crate::launch::adoption::recovery::edited_since;
use crate::launch::bash::quote;
use crate::launch::earlier_work::EarlierWork;
use crate::launch::retry::{self, Retry, RetryChoice};
use crate::model::error::bad_request;
use crate::model::job::Job;
use crate::model::reason::Obstacle;
use crate::model::units::{Timestamp, between, brief};
use crate::plan::Work;
use crate::plan::batch::Batch;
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
        changes: LaunchSettings,
        choice: RetryChoice,
    ) -> Result<Prepared> {
        let status = self.settled_status(id).await?;
        let mut prepared = self.next_attempt(&status, changes, choice).await?;
        if !prepared.batches.is_empty() {
            prepared.warnings.extend(self.changes_since(&status).await);
        }
        Ok(prepared)
    }

    pub(super) async fn next_attempt(
        &self,
        status: &RunStatus,
        changes: LaunchSettings,
        choice: RetryChoice,
    ) -> Result<Prepared> {
        self.check_changes(status, &changes)?;
        let members = if choice.causes.is_empty() { Vec::new() } else { Member::of_run(status) };
        let failures = self.session.failures(&members).await;
        let retry = Retry::choose(status, &choice, &failures, self.session.user().uid)?;
        let warnings = advice(status, &retry, &changes, &choice);
        self.attempt(status, &retry, changes, warnings).await
    }

    pub(super) fn check_changes(&self, status: &RunStatus, changes: &LaunchSettings) -> Result<()> {
        retry::check_changes(status, changes)?;
        self.check_folder(&status.run.header.origin.work_dir)
    }

    /// Refuses a folder that is gone. Those that a recording names are not this machine's.
    pub(super) fn check_folder(&self, folder: &Path) -> Result<()> {
        ensure!(
            folder.is_dir() || self.session.rehearses(),
            "its folder, {}, is gone",
            folder.display()
        );
        Ok(())
    }

    /// Plans an attempt that sends what `retry` takes.
    pub(super) async fn attempt(
        &self,
        status: &RunStatus,
        retry: &Retry<'_>,
        mut changes: LaunchSettings,
        warnings: Vec<String>,
    ) -> Result<Prepared> {
        let origin = &status.run.header.origin;
        record_variables(&mut changes, &self.caller)?;
        find_image(&mut changes, &self.caller)?;
        dependencies::fix_names(&self.session, &mut changes.after).await?;
        let (work, settings) = retry.changed(changes);
        let is_taken = |spec, point| retry.takes((spec, point));
        let prepared = self.prepare(&work, &settings, origin.clone(), is_taken).await?;
        let mut prepared = Prepared {
            displaced: retry.displaced(),
            warnings: [prepared.warnings, warnings].concat(),
            attempt: Some((status.run.id.clone(), status.run.attempts + 1)),
            restore: origin::restoring_lines(origin, &self.caller),
            replaced: retry.replaced(),
            unfinished: retry.unfinished(),
            held: retry.still_held(),
            settled: retry.settled(),
            barred: retry.marks_to_bar(),
            ..prepared
        };
        prepared.divide_by_rows();
        self.check_later_runs(&mut prepared, status).await?;
        self.add_consequences(&mut prepared, status).await?;
        Ok(prepared)
    }

    /// Refuses to repeat rows that a later run has taken over. Other pipelines only get a warning, since
    /// running one again while an earlier run is mended can be meant.
    async fn check_later_runs(&self, prepared: &mut Prepared, status: &RunStatus) -> Result<()> {
        let header = &status.run.header;
        let Some(pipeline) = header.plan.pipeline() else { return Ok(()) };
        let runs = self.session.pipelines_from(&header.origin.folder).await?;
        let slots = prepared.batches.iter().flat_map(Batch::slots).map(|(slot, _)| slot);
        let Some(overlap) = EarlierWork::of(&runs).overtaken(status, slots) else { return Ok(()) };
        if !prepared.plan.settings.force
            && pipeline.nodes.iter().any(|node| node.for_each.is_some())
        {
            bail!(bad_request!("{overlap}, and --force retries all the same"));
        }
        prepared.warnings.push(overlap);
        Ok(())
    }

    async fn add_consequences(&self, prepared: &mut Prepared, status: &RunStatus) -> Result<()> {
        let session = &self.session;
        if !session.rehearses()
            && let Some(logs) =
                consequences::overwritten_logs(prepared, status, &session.user().name)
        {
            prepared.warnings.push(logs);
            prepared.asking = prepared.asking.max(Asking::OnTerminal);
        }
        prepared.warnings.extend(consequences::of_arrays(prepared));
        if status.run.is_adopted()
            && let Some(unlike) =
                session.ask(|readings| consequences::unlike_tasks(prepared, status, readings)).await
        {
            prepared.guess(unlike);
        }
        if !status.displaced.is_empty() {
            let note = "an earlier retry was stopped as it replaced waiting jobs; this one \
                finishes that as it was planned";
            prepared.warnings.push(note.into());
        }
        let old: Vec<Job> =
            prepared.displaced.values().filter(|job| !job.is_finished()).cloned().collect();
        if old.is_empty() {
            return Ok(());
        }
        prepared.asking = prepared.asking.max(Asking::OnTerminal);
        prepared.warnings.push(format!(
            "{} will be cancelled once the new job is in the queue, and its place in line is lost",
            replace::named(&old)
        ));
        if old.iter().any(|job| job.obstacle() == Some(Obstacle::Held))
            && status.displaced.is_empty()
            && !prepared.plan.directives(0).has("hold")
        {
            prepared.warnings.push("it is held, and the new job will not be".into());
        }
        if let Some(lost) = consequences::lost_dependency(&old, prepared, status) {
            prepared.guess(lost);
        }
        if let Some(dependants) =
            session.ask(|readings| consequences::dependants(&old, readings)).await?
        {
            prepared.guess(dependants);
        }
        Ok(())
    }

    /// Says what is no longer as it was at the launch.
    pub(super) async fn changes_since(&self, status: &RunStatus) -> Vec<String> {
        let mut warnings = Vec::new();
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
    pub(super) async fn settled_status(&self, id: &str) -> Result<RunStatus> {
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
                "an earlier launch is still submitting (process {processes}); waiting up to {most} \
                 for it to end"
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
            "process {processes} still has {tag} on its command line, so it may yet submit that \
             job; end it, and retry again"
        )
    }
}

/// Says what is left out, and what would give starved jobs more.
fn advice(
    status: &RunStatus,
    retry: &Retry<'_>,
    changes: &LaunchSettings,
    choice: &RetryChoice,
) -> Vec<String> {
    let mut warnings = Vec::new();
    if changes.time.is_none()
        && !changes.asks_for_memory()
        && !(retry.is_empty() && choice.job.is_some())
        && let Some(mut more) = MoreResources::of(status)
    {
        if let Some(job) = &choice.job {
            more.command = more.command.replacen(&status.run.id, &quote(job.id.to_string()), 1);
        }
        warnings.push(more.to_string());
    }
    warnings.extend_from_slice(&retry.left_out);
    warnings
}

/// Whoever has mended a script, or a pipeline's file, expects a retry to use it.
fn edited_file(status: &RunStatus) -> Option<String> {
    let header = &status.run.header;
    let is_newer = |path: &Path| {
        let modified = path.metadata().and_then(|file| file.modified());
        modified.is_ok_and(|time| Timestamp::from(time) > status.run.launched)
    };
    if let Work::Script { file_name, .. } = &header.plan.work {
        let path = header.origin.folder.join(file_name);
        return if is_newer(&path) { Some(edited_since(&path)) } else { None };
    }
    let place = header.plan.pipeline()?.nodes.first()?.place.as_ref()?;
    let path = header.origin.folder.join(place.file.file_name()?);
    if !is_newer(&path) {
        return None;
    }
    Some(format!(
        "{} has changed since the launch, and a retry does not read it; `slurmtop pipeline FILE \
         --from NODE` does",
        path.display()
    ))
}
