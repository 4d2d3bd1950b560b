//! Gathers what is left of a job that slurmtop did not launch, and prepares its first retry.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};

use super::retry_job::submit_line;
use super::{Asking, Launcher, Prepared, origin, own_script};
use crate::host::caller::Caller;
use crate::host::journal;
use crate::insight::questions::run_ids;
use crate::insight::reservations;
use crate::insight::run::{self, RunStatus};
use crate::launch::adoption;
use crate::launch::adoption::recovery::{self, Recovered, ScriptFile, ScriptKeeper, Traces};
use crate::launch::retry::{NamedJob, RetryChoice};
use crate::model::cluster::ClusterSettings;
use crate::model::error::bad_request;
use crate::model::id::{JobId, Part};
use crate::model::identity::{is_same, run_of};
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::model::policy::{DefaultMemory, PartitionRules};
use crate::model::state::Phase;
use crate::model::units::{MINUTE, between};
use crate::plan::Plan;
use crate::plan::run::Run;
use crate::plan::script_text::ScriptText;
use crate::plan::settings::LaunchSettings;
use crate::query::readings::Readings;
use crate::query::store::Store;
use crate::query::{FailureKind, Query};
use crate::scheduler::slurm::job_request;

/// With their pauses, these outlast the few seconds that accounting takes to hear of a job.
const TRIES_FOR_A_RECORD: u32 = 4;

/// What accounting says of how a job was submitted.
enum LineSearch {
    Known(String),
    NotKept,
    /// It may have the line, and cannot be asked.
    Unread(String),
}

impl Launcher {
    /// Makes a run of a job, in memory, and finds where it stands.
    pub(super) async fn adopted(
        &self,
        job: &Job,
        rows: &[Job],
        cluster: &ClusterSettings,
        store: &mut Store,
    ) -> Result<(RunStatus, recovery::Remarks)> {
        let session = &self.session;
        let detail = session.ask_with(store, |readings| readings.detail(job).cloned()).await;
        let job = &Job { detail: detail.map(Box::new), ..job.clone() };
        let mut traces =
            session.ask_with(store, |readings| traces(job, rows, cluster, readings)).await;
        let mut guesses = Vec::new();
        if traces.submit_line.is_none() {
            match self.submit_line(job).await {
                LineSearch::Known(line) => traces.submit_line = Some(line),
                LineSearch::NotKept => {}
                LineSearch::Unread(why) => {
                    guesses.push(format!("its command line cannot be read ({why})"))
                }
            }
        }
        if let Some(run) = run_of(job) {
            guesses.push(format!(
                "it is of run {run}, whose journal is not here, so it may have been retried already"
            ));
        }
        let folder = job.detail.as_ref().map(|detail| detail.work_dir.clone()).unwrap_or_default();
        self.check_folder(&folder)?;
        let open = |path: &str| self.script_file(&folder.join(path));
        let Recovered { work, settings, mut remarks } = recovery::recover(&traces, &open)?;
        remarks.guesses.extend(guesses);

        let caller = Caller { folder, variables: self.caller.variables.clone() };
        let origin =
            if session.rehearses() { origin::bare(&caller) } else { origin::of(&caller).await? };
        let listed = session.ask(|readings| run_ids(readings).to_vec()).await;
        let id = adoption::run_ids(&cluster.name, job.id.base)
            .into_iter()
            .find(|id| !listed.contains(id));
        let id = id.ok_or_else(|| anyhow!("too many earlier jobs with its id have runs"))?;
        // A run that has appeared since the search may be this job's.
        ensure!(
            self.home_of(job.id.base, rows, &cluster.name).await?.is_none(),
            "another process has just begun to retry it"
        );
        let plan = adoption::plan(work, settings, &cluster.name)?;
        remarks.notes.push(self.environment_note(&plan));
        remarks.guesses.extend(self.missing_variable(&plan));
        let events = adoption::events(&id, &plan, rows, session.now());
        let run = Run::of_one_attempt(id, journal::header(origin, plan, session.now()), events);
        Ok((session.ask(|readings| run::status(&run, readings)).await?, remarks))
    }

    pub(super) async fn first_retry(
        &self,
        status: &RunStatus,
        remarks: recovery::Remarks,
        id: JobId,
        changes: LaunchSettings,
        choice: RetryChoice,
    ) -> Result<Prepared> {
        let job = status.calls.first().map(|call| NamedJob { id, tag: call.tag.clone() });
        let mut prepared =
            self.next_attempt(status, changes, RetryChoice { job, ..choice }).await?;
        if prepared.is_empty() {
            // There is no run to wait for, so success would stand for the job's own.
            if status.jobs().any(|job| job.phase() != Phase::Completed) {
                let why: String = prepared.warnings.iter().map(|why| format!("; {why}")).collect();
                bail!(bad_request!("there is nothing to retry{why}"));
            }
            return Ok(Prepared { attempt: None, ..prepared });
        }
        prepared.warnings.splice(0..0, remarks.notes);
        for guess in remarks.guesses {
            prepared.guess(guess);
        }
        prepared.asking = prepared.asking.max(Asking::OnTerminal);
        prepared.adopted = Some(Box::new(status.clone()));
        Ok(prepared)
    }

    async fn submit_line(&self, job: &Job) -> LineSearch {
        let query = Query::Record(job.id.clone());
        let mut tries = self.session.tries(TRIES_FOR_A_RECORD);
        while tries.next().await {
            let records =
                self.session.ask(|readings| readings.shared::<Listing<Job>>(query.clone()));
            let records = match records.await {
                Ok(records) => records,
                Err(failure) if failure.kind == FailureKind::Outage => {
                    return LineSearch::Unread(failure.message);
                }
                Err(_) => return LineSearch::NotKept,
            };
            if let Some(record) = records.rows.iter().find(|record| is_same(record, job)) {
                return submit_line(record)
                    .map_or(LineSearch::NotKept, |line| LineSearch::Known(line.into()));
            }
            let is_young =
                job.submitted.is_some_and(|time| between(time, self.session.now()) < MINUTE);
            if !is_young || self.session.rehearses() {
                break;
            }
        }
        if self.session.rehearses() {
            LineSearch::NotKept
        } else {
            LineSearch::Unread("accounting has no record of the job yet".into())
        }
    }

    /// The files that a recording names are not this machine's.
    fn script_file(&self, path: &Path) -> Option<ScriptFile> {
        if self.session.rehearses() {
            return None;
        }
        let text = own_script(path).ok().filter(|text| text.as_bytes().starts_with(b"#!"))?;
        let file = path.metadata().ok()?;
        Some(ScriptFile {
            path: path.components().collect(),
            text,
            modified: file.modified().ok()?.into(),
            is_users_own: [0, self.session.user().uid].contains(&file.uid()),
        })
    }

    /// Names a variable that `--export` takes from the shell, and that this shell lacks.
    fn missing_variable(&self, plan: &Plan) -> Option<String> {
        let directives = plan.directives(0);
        let is_missing = |name: &&str| {
            let is_keyword = ["ALL", "NONE", "NIL"].contains(&name.to_uppercase().as_str());
            !is_keyword && !name.contains('=') && self.caller.variable(name).is_none()
        };
        let name = directives.get("export")?.split(',').find(is_missing)?;
        Some(format!("its --export takes {name} from the shell, and this one does not set that"))
    }

    fn environment_note(&self, plan: &Plan) -> String {
        if let Some(export) = plan.directives(0).get("export")
            && !export.to_uppercase().starts_with("ALL")
        {
            return format!("its environment is what --export={export} gives it, from this shell");
        }
        let active =
            ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().find_map(|name| self.caller.variable(name));
        let active = active.map(|path| format!(", with {path} active")).unwrap_or_default();
        format!(
            "it runs in the environment of this shell{active}, and not in the one that the job had"
        )
    }
}

/// Asks Slurm for all that it has kept of a job's submission.
fn traces<'a>(
    job: &'a Job,
    rows: &'a [Job],
    cluster: &ClusterSettings,
    readings: &Readings<'_>,
) -> Traces<'a> {
    let script = |query| {
        readings.need::<ScriptText>(query).filter(|text| text.as_bytes().starts_with(b"#!"))
    };
    // Only a row of the queue says whether it is a batch job. A task's script lasts as long as any task does.
    let queued = [job].into_iter().chain(rows).find(|row| row.batch.is_some());
    let first = rows.iter().find(|row| row.id.part == Part::Component(0));
    let queued = first.filter(|row| row.batch.is_some()).or(queued);
    let request = queued.and_then(|row| {
        job_request::read(readings.need::<String>(Query::Request(row.raw_id))?, row.raw_id)
    });
    let kept_script = queued
        .and_then(|row| {
            Some((ScriptKeeper::Controller, script(Query::Script(row.raw_id))?.clone()))
        })
        .or_else(|| {
            // Until accounting hears of a job, it gives the script of an earlier one with that id.
            readings.record(job)?;
            Some((ScriptKeeper::Accounting, script(Query::StoredScript(job.id.base))?.clone()))
        });
    let partitions = readings.rows::<PartitionRules>(Query::PartitionRules).unwrap_or_default();
    let partition =
        partitions.iter().find(|rules| job.partitions().any(|name| *name == *rules.name));
    let own_default = partition
        .map(|rules| rules.default_memory)
        .filter(|memory| *memory != DefaultMemory::Unset);
    let reservation = job.detail.as_ref().and_then(|detail| detail.reservation.as_deref());
    let has_reservation = reservation.is_some_and(|name| {
        reservations::all(readings).unwrap_or_default().iter().any(|known| *known.name == *name)
    });
    let line = request.as_ref().and_then(|request| request.submit_line.clone());
    Traces {
        rows,
        job: first.unwrap_or(job),
        submit_line: line.or_else(|| submit_line(job).map(str::to_owned)),
        request,
        kept_script,
        default_memory: own_default.unwrap_or(cluster.default_memory),
        has_default_per_gpu: partition
            .and_then(|rules| rules.gpu_defaults.memory)
            .or(cluster.gpu_defaults.memory)
            .is_some(),
        default_time: partition.and_then(|rules| rules.default_time.or(rules.max_time.duration())),
        has_reservation,
        now: readings.now,
    }
}
