//! Everything that happens before the first job is submitted: planning, and every check.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::{origin, sites};
use crate::insight::efficiency;
use crate::insight::run::{Item, Standing, Status};
use crate::journal::format::{Event, Origin};
use crate::journal::is_run_id;
use crate::launch::plan::{self, Plan, Planned, Work};
use crate::launch::script::{self, Batch, Place, Script};
use crate::launch::settings::Settings;
use crate::model::cluster;
use crate::model::id::{JobId, Part};
use crate::model::job::Job;
use crate::model::state::{JobState, Phase};
use crate::model::tasks::TaskSet;
use crate::model::units::between;
use crate::output::describe;
use crate::scheduler::Query;
use crate::scheduler::slurm::sbatch::{self, Directives};
use crate::source::Source;
use crate::store::Store;
use crate::text::plural;

/// `sbatch` takes a list of tasks of at most 4096 bytes.
const LONGEST_TASK_LIST: usize = 4000;

#[derive(Clone)]
pub struct Launcher {
    pub source: Arc<Source>,
    pub site: Option<String>,
    pub max_gpu_hours: Option<f64>,
}

/// What a retry takes besides the jobs that failed or never went in.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Again {
    pub cancelled: bool,
    pub unknown: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Prepared {
    pub plan: Plan,
    pub origin: Origin,
    pub batches: Vec<Batch>,
    /// The jobs that must complete first.
    pub after: Vec<JobId>,
    pub warnings: Vec<String>,
    /// For a retry: the run, and the number of this attempt.
    pub attempt: Option<(String, u32)>,
    /// Results of earlier calls that were in doubt, for the journal.
    pub settled: Vec<Event>,
    pub restore: Vec<String>,
}

impl Prepared {
    pub fn job_count(&self) -> u64 {
        self.batches
            .iter()
            .map(|batch| batch.task_set().map_or(1, |tasks| u64::from(tasks.count())))
            .sum()
    }

    pub fn gpu_hours(&self) -> Option<f64> {
        self.batches
            .iter()
            .map(|batch| {
                Some(self.plan.gpu_hours(&self.plan.specs[batch.spec])? * batch.jobs().len() as f64)
            })
            .sum()
    }

    pub fn script(&self, batch: &Batch, source: &Source) -> Script {
        let datetime = source.zone.at(source.clock.now()).format("%Y-%m-%d_%H:%M:%S").to_string();
        script::write(
            &self.plan,
            batch,
            &Place {
                folder: &self.origin.folder,
                work_dir: &self.origin.work_dir,
                datetime: &datetime,
                restore: &self.restore,
            },
        )
    }
}

impl Launcher {
    pub async fn launch(&self, work: Work, mut settings: Settings) -> Result<Prepared> {
        take_defaults_from_environment(&work, &mut settings);
        settings.image = settings.image.as_deref().map(find_image).transpose()?;
        let origin = origin::here().await?;
        ensure!(
            !settings.snapshot || origin.git.is_some(),
            "--snapshot copies what git tracks, and this folder is in no repository with a commit"
        );
        self.prepare(&work, &settings, origin, |_, _| true).await
    }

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
        let changes =
            Settings { image: changes.image.as_deref().map(find_image).transpose()?, ..changes };
        let settings = earlier.clone().overridden_by(changes);
        let mut prepared = self
            .prepare(&header.plan.work, &settings, header.origin.clone(), |spec, point| {
                chosen.contains(&(spec, point))
            })
            .await?;
        let left_out = [
            (
                status.jobs().filter(|job| by_user(job) && !again.cancelled).count(),
                "that you cancelled; --cancelled takes them too",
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
        prepared.restore = origin::restoring_lines(&header.origin);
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

    async fn prepare(
        &self,
        work: &Work,
        settings: &Settings,
        origin: Origin,
        chosen: impl Fn(usize, Option<u32>) -> bool,
    ) -> Result<Prepared> {
        let (source, mut store) = (&self.source, Store::default());
        settings.check().map_err(anyhow::Error::msg)?;
        source.fetch(&mut store, [Query::Settings, Query::Nodes, Query::PartitionRules]).await;
        let cluster = store
            .settings()
            .cloned()
            .ok_or_else(|| anyhow!("{}", store.why_missing(&Query::Settings)))?;
        let site = sites::choose(self.site.as_deref(), &cluster.name)?;
        let planned =
            source.answer(&mut store, |facts| plan::plan(work, settings, &site, facts)).await;
        let Planned { plan, warnings } = planned.map_err(anyhow::Error::msg)?;
        let batches = batches(&plan, &cluster, chosen)?;
        let after = if batches.is_empty() {
            Vec::new()
        } else {
            self.unfinished_parents(&settings.after).await?
        };
        let prepared = Prepared {
            plan,
            origin,
            batches,
            after,
            warnings,
            attempt: None,
            settled: Vec::new(),
            restore: Vec::new(),
        };
        match (self.max_gpu_hours, prepared.gpu_hours()) {
            (Some(most), Some(cost)) if cost > most => bail!(
                "it may cost {} GPU-hours, and max_gpu_hours is {most}",
                describe::hours(cost)
            ),
            (Some(most), None) => bail!(
                "max_gpu_hours is {most}, and its cost cannot be bounded; give --gpus and --time"
            ),
            _ => {}
        }
        self.ask_slurm_first(&prepared).await?;
        Ok(prepared)
    }

    /// Only Slurm knows its accounts and the site's submit filter. One trial serves all jobs of a shape.
    async fn ask_slurm_first(&self, prepared: &Prepared) -> Result<()> {
        let Some(cluster) = self.source.cluster() else {
            return Ok(());
        };
        let mut tried = HashSet::new();
        for batch in prepared
            .batches
            .iter()
            .filter(|batch| tried.insert(&prepared.plan.specs[batch.spec].options))
        {
            let script = prepared.script(&Batch { tasks: None, ..batch.clone() }, &self.source);
            let file = tempfile::NamedTempFile::new()
                .and_then(|file| fs::write(&file, &script.text).map(|()| file))
                .context("cannot write a temporary file")?;
            let args = ["--test-only".to_owned()]
                .into_iter()
                .chain(script.options)
                .chain([file.path().display().to_string()]);
            let objection =
                sbatch::objection(&cluster.sbatch(args.collect(), &prepared.origin).await);
            // Slurm says this of nodes that are merely down, and the layout has been checked against them all.
            let laid_out = prepared.plan.specs[batch.spec].layout.is_some();
            if let Some(words) = objection.filter(|words| {
                !(laid_out && words.contains("node configuration is not available"))
            }) {
                bail!("Slurm would refuse it: {words}");
            }
        }
        Ok(())
    }

    /// Slurm forgets a finished job, and then either rejects a dependency on it or takes it as met.
    async fn unfinished_parents(&self, after: &[String]) -> Result<Vec<JobId>> {
        let mut parents: Vec<Job> = Vec::new();
        // An array may be named whole only if all its tasks count, which is not so after a retry.
        let mut whole = HashSet::new();
        for target in after {
            if is_run_id(target) {
                let status = self.source.run_status(target).await?;
                ensure!(
                    status.not_submitted() == 0,
                    "it is to run after {target}, which has jobs that were never submitted"
                );
                whole.extend(
                    status.jobs().filter(|_| status.run.attempts == 1).map(|job| job.id.base),
                );
                parents.extend(status.jobs().cloned());
            } else {
                let id: JobId = target.parse().map_err(anyhow::Error::msg)?;
                whole.extend((!id.is_array()).then_some(id.base));
                parents.extend(self.source.find(&mut Store::default(), &id).await?);
            }
        }
        if let Some(parent) =
            parents.iter().find(|job| job.is_finished() && job.phase() != Phase::Completed)
        {
            bail!("it is to run after job {}, which is {}", parent.id, parent.state.word());
        }
        let mut ids = Vec::new();
        for JobId { base, part } in
            parents.iter().filter(|job| !job.is_finished()).map(|job| &job.id)
        {
            match part {
                Part::Task(index) if !whole.contains(base) => ids.push(JobId::task(*base, *index)),
                Part::Tasks(tasks) if !whole.contains(base) => {
                    ids.extend(tasks.iter().map(|index| JobId::task(*base, index)))
                }
                _ => ids.push(JobId::whole(*base)),
            }
        }
        ids.sort_by_key(JobId::key);
        ids.dedup();
        Ok(ids)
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

/// Sites set these on purpose. They become part of the plan, since `sbatch` is run without them.
fn take_defaults_from_environment(work: &Work, settings: &mut Settings) {
    let own = if let Work::Script { text, .. } = work { Directives::of(text).ok() } else { None };
    let default = |name: &str, short| {
        let value = env::var(format!("SBATCH_{}", name.to_uppercase()))
            .ok()
            .filter(|value| !value.is_empty());
        value.filter(|_| own.as_ref().is_none_or(|own| own.get(name, short).is_none()))
    };
    settings.account = settings.account.take().or(default("account", 'A'));
    settings.qos = settings.qos.take().or(default("qos", 'q'));
    settings.partition = settings.partition.take().or(default("partition", 'p'));
    settings
        .directives
        .splice(0..0, default("reservation", ' ').map(|name| format!("--reservation={name}")));
}

fn find_image(image: &str) -> Result<String> {
    let allowed = env::var("SINGULARITY_ALLOWED_DIR")
        .ok()
        .filter(|folder| !folder.is_empty() && !image.contains('/'));
    if image.contains("://") {
        return Ok(image.to_owned());
    }
    let path = std::path::absolute(Path::new(allowed.as_deref().unwrap_or(".")).join(image))?;
    ensure!(path.exists(), "the image {} does not exist", path.display());
    Ok(path.display().to_string())
}

fn is_on_a_command_line(tag: &str) -> bool {
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    let mut lines = processes.filter_map(|process| fs::read(process.path().join("cmdline")).ok());
    lines.any(|line| line.split(|byte| b"\0 =".contains(byte)).any(|word| word == tag.as_bytes()))
}

fn batches(
    plan: &Plan,
    cluster: &cluster::Settings,
    chosen: impl Fn(usize, Option<u32>) -> bool,
) -> Result<Vec<Batch>> {
    let mut batches = Vec::new();
    for (index, spec) in plan.specs.iter().enumerate() {
        let Some(points) = spec.point_set() else {
            batches.extend(chosen(index, None).then_some(Batch {
                spec: index,
                tasks: None,
                offset: 0,
            }));
            continue;
        };
        ensure!(cluster.largest_array > 0, "this cluster does not allow job arrays");
        // The user's own script reads its task index itself, so that cannot be shifted.
        let span = if spec.layout.is_some() { cluster.largest_array } else { u32::MAX };
        let points: Vec<u32> = points.iter().filter(|point| chosen(index, Some(*point))).collect();
        for group in points.chunk_by(|left, right| left / span == right / span) {
            let offset = group[0] / span * span;
            let list = |points: &[u32]| {
                TaskSet::of(points.iter().map(|point| point - offset))
                    .map(|tasks| tasks.to_string())
            };
            let size = if list(group).is_some_and(|list| list.len() > LONGEST_TASK_LIST) {
                LONGEST_TASK_LIST / 8
            } else {
                group.len()
            };
            batches.extend(group.chunks(size).map(|points| Batch {
                spec: index,
                tasks: list(points),
                offset,
            }));
        }
    }
    Ok(batches)
}
