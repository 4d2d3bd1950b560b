//! Works out what a run still needs: the jobs that failed, and those that never went in.

use std::collections::HashSet;
use std::fs;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::origin;
use super::prepare::{Launcher, Prepared, with_image_found};
use crate::insight::efficiency;
use crate::insight::run::{Item, Standing, Status};
use crate::journal::format::Event;
use crate::launch::settings::Settings;
use crate::model::job::Job;
use crate::model::state::{JobState, Phase};
use crate::model::units::between;
use crate::output::describe;
use crate::text::plural;

/// What a retry takes besides the jobs that failed or never went in.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Again {
    pub cancelled: bool,
    pub unknown: bool,
}

impl Launcher {
    pub async fn retry(&self, id: &str, changes: Settings, again: Again) -> Result<Prepared> {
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
        let unknown = |item: &Item| {
            item.standing == Standing::InDoubt
                || item.job().is_some_and(|job| job.phase() == Phase::Lost)
        };
        let is_chosen = |item: &&Item| match item.job() {
            _ if unknown(item) => again.unknown,
            Some(job) => job.phase() == Phase::Failed && (again.cancelled || !by_user(job)),
            None => true,
        };
        let chosen: HashSet<(usize, Option<u32>)> =
            status.items.iter().filter(is_chosen).map(|item| (item.spec, item.point)).collect();
        let mut notes: Vec<String> = suggestion(&status)
            .filter(|_| changes.time.is_none() && changes.mem.is_none())
            .into_iter()
            .collect();
        let changes = with_image_found(changes, &self.caller)?;
        let settings = earlier.clone().overridden_by(changes);
        let mut prepared = self
            .prepare(&header.plan.work, &settings, header.origin.clone(), |spec, point| {
                chosen.contains(&(spec, point))
            })
            .await?;
        let left_out = [
            (
                status.jobs().filter(|job| by_user(job) && !again.cancelled).count(),
                "cancelled by you or by nobody on record; --cancelled takes them too",
            ),
            (
                status.items.iter().filter(|item| unknown(item) && !again.unknown).count(),
                "whose outcome is unknown; --unknown takes them too, though they may have run",
            ),
        ];
        notes.extend(
            left_out
                .iter()
                .filter(|(count, _)| *count > 0)
                .map(|(count, why)| format!("leaving out {} {why}", plural(*count as u64, "job"))),
        );
        notes.extend(origin::drift(&header.origin).await.filter(|_| !chosen.is_empty()));
        prepared.warnings.extend(notes);
        prepared.attempt = Some((id.to_owned(), status.run.attempts + 1));
        prepared.restore = origin::restoring_lines(&header.origin, &self.caller);
        let in_doubt = status.items.iter().any(|item| item.standing == Standing::InDoubt);
        prepared.settled.extend(status.unsettled.into_iter().filter_map(|(tag, _, id)| {
            match id {
                Some(id) => Some(Event::Submitted { tag, id }),
                None => (!in_doubt)
                    .then(|| Event::Refused { tag, message: "no job carries this tag".into() }),
            }
        }));
        Ok(prepared)
    }

    /// The run's status, once any `sbatch` that a killed launch left behind has had its say.
    async fn settled_status(&self, id: &str) -> Result<Status> {
        let status = self.source.run_status(id).await?;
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

/// New resources that would help the jobs that ran out of time or memory.
pub fn suggestion(status: &Status) -> Option<String> {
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
    let options = Some(describe::suggestion(&wanted)).filter(|options| !options.is_empty())?;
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
