//! Works out what a run still needs: the jobs that failed, and those that never went in.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::prepare::{Launcher, Prepared, find_image};
use super::{Sent, origin};
use crate::insight::efficiency;
use crate::insight::failures::Member;
use crate::insight::run::{RunItem, RunStatus, Slot, Standing};
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::model::state::{JobState, Phase};
use crate::model::units::{Timestamp, between};
use crate::plan::Work;
use crate::plan::run::JournalEvent;
use crate::plan::settings::LaunchSettings;
use crate::text::plural;

/// What a retry takes besides the jobs that failed or never went in.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct RetryChoice {
    /// If there are any, only the failures with one of these causes are taken.
    pub causes: Vec<String>,
    pub cancelled: bool,
    pub unknown: bool,
}

/// Whoever has mended a pipeline's file expects a retry to use it.
fn edited_file(status: &RunStatus) -> Option<String> {
    let header = &status.run.header;
    let place = header.plan.pipeline()?.nodes.first()?.place.as_ref()?;
    let path = header.origin.folder.join(place.file.file_name()?);
    let edited = Timestamp::from(path.metadata().ok()?.modified().ok()?);
    (edited > status.run.launched).then(|| {
        format!(
            "{} has changed since the launch, and a retry does not read it; `slurmtop pipeline FILE --from NODE` does",
            path.display()
        )
    })
}

impl Launcher {
    pub async fn retry(
        &self,
        id: &str,
        mut changes: LaunchSettings,
        again: RetryChoice,
    ) -> Result<Prepared> {
        let status = self.settled_status(id).await?;
        let header = &status.run.header;
        let earlier = &header.plan.settings;
        ensure!(
            changes.gpus.is_empty() || changes.gpus.len() == earlier.gpus.len().max(1),
            "--gpus must give one count for each that the run has"
        );
        ensure!(
            !changes.snapshot || earlier.snapshot,
            "a retry runs from the same folder as its run, so it cannot begin a snapshot"
        );
        ensure!(
            header.origin.work_dir.is_dir() || self.source.is_replay(),
            "its folder, {}, is gone",
            header.origin.work_dir.display()
        );
        let me = self.source.user.uid;
        let by_user = |job: &Job| {
            job.state == JobState::Cancelled
                && job.cancelled_by.is_none_or(|uid| uid == me)
                && !job
                    .reason
                    .as_ref()
                    .is_some_and(|reason| reason.code().starts_with("Dependency"))
        };
        let unknown = |item: &RunItem| {
            item.standing == Standing::InDoubt
                || item.job().is_some_and(|job| job.phase() == Phase::Lost)
        };
        let of_cause = self.of_causes(&status, &again.causes).await?;
        let is_chosen = |item: &&RunItem| match item.job() {
            _ if item.skipped_for.is_some() => true,
            job if !again.causes.is_empty() => {
                job.is_some_and(|job| of_cause.contains(&job.id.to_string()))
            }
            _ if unknown(item) => again.unknown,
            Some(job) => job.phase() == Phase::Failed && (again.cancelled || !by_user(job)),
            None => true,
        };
        let (chosen, blocked) = with_sound_parents(&status, |item| is_chosen(&item));
        let is_taken = |item: &&RunItem| chosen.contains(&(item.spec, item.point));
        let mut notes: Vec<String> = suggestion(&status)
            .filter(|_| changes.time.is_none() && changes.mem.is_none())
            .into_iter()
            .collect();
        find_image(&mut changes, &self.caller)?;
        // A job that has run shows that the parents completed, which Slurm may have forgotten since.
        let is_free = changes.after.is_empty()
            && status.jobs().any(|job| job.node_list.is_some() && job.phase() != Phase::Waiting);
        let (work, mut settings) = changed(&status, changes, status.items.iter().filter(is_taken));
        settings.after.retain(|_| !is_free);
        let mut prepared = self
            .prepare(&work, &settings, header.origin.clone(), |spec, point| {
                chosen.contains(&(spec, point))
            })
            .await?;
        let own_faults = || {
            status.items.iter().filter(|item| item.skipped_for.is_none() && again.causes.is_empty())
        };
        let left_out = [
            (
                own_faults()
                    .filter(|item| item.job().is_some_and(by_user) && !again.cancelled)
                    .count(),
                "cancelled by you or by nobody on record; --cancelled takes them too",
            ),
            (
                own_faults().filter(|item| unknown(item) && !again.unknown).count(),
                "whose outcome is unknown; --unknown takes them too, though they may have run",
            ),
            (blocked, "that would have to come after one that is left out"),
        ];
        notes.extend(
            left_out
                .iter()
                .filter(|(count, _)| *count > 0)
                .map(|(count, why)| format!("leaving out {} {why}", plural(*count as u64, "job"))),
        );
        notes.extend(origin::drift(&header.origin).await.filter(|_| !chosen.is_empty()));
        notes.extend(
            edited_file(&status).filter(|_| !chosen.is_empty() && !self.source.is_replay()),
        );
        prepared.warnings.extend(notes);
        prepared.attempt = Some((id.to_owned(), status.run.attempts + 1));
        prepared.restore = origin::restoring_lines(&header.origin, &self.caller);
        let live = |item: &RunItem| item.job().filter(|job| !job.is_finished()).cloned();
        prepared.replaced = status.items.iter().filter(is_taken).filter_map(live).collect();
        prepared.unfinished = unfinished(&status, |item| !is_taken(&item));
        prepared.held = still_held(&status);
        prepared.held.retain(|sent| !prepared.replaced.iter().any(|job| job.id.base == sent.id));
        let in_doubt = status.items.iter().any(|item| item.standing == Standing::InDoubt);
        prepared.settled.extend(status.unsettled.into_iter().filter_map(|(tag, _, id)| match id {
            Some(id) => Some(JournalEvent::Submitted { tag, id }),
            None => {
                (!in_doubt).then(|| JournalEvent::Refused {
                    tag,
                    message: "no job carries this tag".into(),
                })
            }
        }));
        Ok(prepared)
    }

    /// The ids of the jobs that failed with one of `causes`.
    async fn of_causes(&self, status: &RunStatus, causes: &[String]) -> Result<HashSet<String>> {
        let members = if causes.is_empty() { Vec::new() } else { Member::of_run(status) };
        let groups = self.source.failures(&members).await;
        let known: Vec<&str> = groups.iter().map(|group| group.cause.cause.as_str()).collect();
        if let Some(unknown) = causes.iter().find(|cause| !known.contains(&cause.as_str())) {
            let known = if known.is_empty() {
                "none has failed".into()
            } else {
                format!("its causes are {}", known.join(", "))
            };
            bail!("none of its jobs failed with the cause {unknown:?}; {known}");
        }
        let chosen = groups.iter().filter(|group| causes.contains(&group.cause.cause));
        Ok(chosen.flat_map(|group| group.jobs.clone()).collect())
    }

    /// The run's status, once any `sbatch` that a killed launch left behind has had its say.
    async fn settled_status(&self, id: &str) -> Result<RunStatus> {
        let status = self.source.run_status(id).await?;
        ensure!(
            status.run.header.plan.dask().is_none(),
            "it is a Dask cluster, whose workers need their scheduler; start another"
        );
        if let Some(writer) = &status.run.busy {
            bail!("{writer} is submitting it now");
        }
        let recent = |time| between(time, self.source.clock.now()) < Duration::from_secs(600);
        let open: Vec<&String> = status
            .unsettled
            .iter()
            .filter(|(_, time, id)| id.is_none() && recent(*time))
            .map(|(tag, ..)| tag)
            .collect();
        if open.is_empty() {
            return Ok(status);
        }
        while open.iter().any(|tag| is_on_a_command_line(tag)) {
            tokio::time::sleep(Duration::from_millis(300)).await;
        }
        tokio::time::sleep(Duration::from_secs(3)).await;
        let later = self.source.run_status(id).await?;
        ensure!(later.run.attempts == status.run.attempts, "another process has begun to retry it");
        Ok(later)
    }
}

/// The slots of the `wanted` items whose parents have completed, may yet complete, or are taken too;
/// and how many wanted items that leaves out.
fn with_sound_parents(
    status: &RunStatus,
    wanted: impl Fn(&RunItem) -> bool,
) -> (HashSet<Slot>, usize) {
    let (mut chosen, mut unsound, mut blocked) = (HashSet::new(), HashSet::new(), 0);
    for item in &status.items {
        let parents = status.run.header.plan.parents_of(item.spec);
        let is_blocked = parents.iter().any(|parent| unsound.contains(parent));
        let is_on_course =
            item.job().is_some_and(|job| !job.is_finished() || job.phase() == Phase::Completed);
        match (wanted(item), is_blocked) {
            (true, false) => _ = chosen.insert((item.spec, item.point)),
            (false, _) if is_on_course => {}
            (is_wanted, _) => {
                blocked += usize::from(is_wanted);
                unsound.insert(item.spec);
            }
        }
    }
    (chosen, blocked)
}

/// In a pipeline, new resources go to the nodes that failed, and not to those that they held up.
fn changed<'a>(
    status: &RunStatus,
    changes: LaunchSettings,
    taken: impl Iterator<Item = &'a RunItem> + Clone,
) -> (Work, LaunchSettings) {
    let plan = &status.run.header.plan;
    let Some(mut pipeline) = plan.pipeline().cloned() else {
        return (plan.work.clone(), plan.settings.clone().overridden_by(changes));
    };
    let has_failed = |item: &RunItem| item.skipped_for.is_none() && item.job().is_some();
    let any_failed = taken.clone().any(has_failed);
    let nodes: HashSet<usize> =
        taken.filter(|item| has_failed(item) || !any_failed).map(|item| item.spec).collect();
    let own = LaunchSettings { name: None, after: Vec::new(), ..changes.clone() };
    for index in nodes {
        let settings = &mut pipeline.nodes[index].settings;
        *settings = std::mem::take(settings).overridden_by(own.clone());
    }
    let whole =
        LaunchSettings { name: changes.name, after: changes.after, ..LaunchSettings::default() };
    (Work::Pipeline(pipeline), plan.settings.clone().overridden_by(whole))
}

/// For each spec, the ids of its `kept` jobs that are still in the queue. One that has completed is
/// not named, since Slurm forgets it and then rejects the dependency.
fn unfinished(status: &RunStatus, kept: impl Fn(&RunItem) -> bool) -> HashMap<usize, Vec<JobId>> {
    let mut ids: HashMap<usize, Vec<JobId>> = HashMap::new();
    for item in status.items.iter().filter(|item| kept(item)) {
        let job = item.job().filter(|job| !job.is_finished());
        ids.entry(item.spec).or_default().extend(job.map(|job| job.id.clone()));
    }
    ids
}

fn still_held(status: &RunStatus) -> Vec<Sent> {
    let sent = |event: &JournalEvent| {
        let JournalEvent::Intent { tag, batch, log, .. } = event else { return None };
        let id = *status.held.get(tag)?;
        Some(Sent { batch: batch.clone(), id, tag: tag.clone(), log: log.clone(), held: true })
    };
    status.run.events.iter().filter_map(sent).collect()
}

/// New resources that would help the jobs that ran out of time or memory.
pub fn suggestion(status: &RunStatus) -> Option<String> {
    let starved: Vec<&Job> = status
        .jobs()
        .filter(|job| matches!(job.state, JobState::Timeout | JobState::OutOfMemory))
        .collect();
    let spec_time = status
        .run
        .header
        .plan
        .specs
        .iter()
        .filter_map(|spec| spec.time)
        .max()
        .map(|time| time.duration() * 2);
    let suggestions: Vec<_> = starved.iter().map(|job| efficiency::of(job).suggestion).collect();
    let timed_out = starved.iter().any(|job| job.state == JobState::Timeout);
    let wanted = efficiency::Suggestion {
        time: suggestions
            .iter()
            .filter_map(|suggestion| suggestion.time)
            .max()
            .or(spec_time.filter(|_| timed_out)),
        memory: suggestions.iter().filter_map(|suggestion| suggestion.memory).max(),
        cpus: None,
    };
    let options = Some(wanted.options()).filter(|options| !options.is_empty())?;
    Some(format!(
        "{} ran out of time or memory; consider: slurmtop retry {} {options}",
        plural(starved.len() as u64, "job"),
        status.run.id
    ))
}

fn is_on_a_command_line(tag: &str) -> bool {
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    let mut lines = processes.filter_map(|process| fs::read(process.path().join("cmdline")).ok());
    lines.any(|line| line.split(|byte| b"\0 =".contains(byte)).any(|word| word == tag.as_bytes()))
}
