//! Everything that happens before the first job is submitted: planning, and every check.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use tokio::sync::Mutex;

use super::dependencies::Parents;
use super::{Sent, origin};
use crate::config::sites;
use crate::host::caller::Caller;
use crate::launch::planner::{self, Planned};
use crate::launch::script::{self, Script, ScriptContext};
use crate::model::error::BadRequest;
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::model::units::MINUTE;
use crate::plan::batch::{Batch, batches};
use crate::plan::run::{JournalEvent, Origin};
use crate::plan::settings::LaunchSettings;
use crate::plan::{Plan, Work};
use crate::query::NoAnswer;
use crate::query::Query;
use crate::query::store::Store;
use crate::scheduler::slurm::sbatch::{self, Directives};
use crate::source::Source;
use crate::text;

const CLUSTER: [Query; 2] = [Query::Nodes, Query::PartitionRules];

#[derive(Clone)]
pub struct Launcher {
    pub source: Arc<Source>,
    pub site: Option<String>,
    pub max_gpu_hours: Option<f64>,
    pub caller: Arc<Caller>,
    pub recent: Arc<Mutex<Recent>>,
}

/// What the last minute's launches learnt, so that a loop of them asks Slurm for little but `sbatch`.
#[derive(Default)]
pub struct Recent {
    since: Duration,
    store: Store,
    /// The options that `sbatch --test-only` had nothing against.
    tried: HashSet<Vec<String>>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Prepared {
    pub plan: Plan,
    pub origin: Origin,
    pub caller: Arc<Caller>,
    pub batches: Vec<Batch>,
    /// The jobs that must complete first.
    pub after: Vec<JobId>,
    pub warnings: Vec<String>,
    /// For a retry: the run, and the number of this attempt.
    pub attempt: Option<(String, u32)>,
    /// Results of earlier calls that were in doubt, for the journal.
    pub settled: Vec<JournalEvent>,
    pub restore: Vec<String>,
    /// For each node, its jobs from earlier attempts that have yet to complete.
    pub unfinished: HashMap<usize, Vec<JobId>>,
    /// Jobs that wait for a parent's failed try, and are to be cancelled first.
    pub replaced: Vec<Job>,
    /// What an earlier attempt held, and did not live to release.
    pub held: Vec<Sent>,
}

impl Prepared {
    /// With nothing to submit yet.
    pub(super) fn of(plan: Plan, origin: Origin, caller: Arc<Caller>) -> Self {
        Self {
            plan,
            origin,
            caller,
            batches: Vec::new(),
            after: Vec::new(),
            warnings: Vec::new(),
            attempt: None,
            settled: Vec::new(),
            restore: Vec::new(),
            unfinished: HashMap::new(),
            replaced: Vec::new(),
            held: Vec::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.batches.is_empty() && self.held.is_empty()
    }

    pub fn job_count(&self) -> u64 {
        self.batches.iter().map(Batch::job_count).sum()
    }

    pub fn gpu_hours(&self) -> Option<f64> {
        self.batches
            .iter()
            .map(|batch| Some(self.plan.gpu_hours(batch.spec)? * batch.job_count() as f64))
            .sum()
    }

    pub fn script(&self, batch: &Batch, source: &Source) -> Script {
        let datetime = source.zone.at(source.clock.now()).format("%Y-%m-%d_%H:%M:%S").to_string();
        script::write(
            &self.plan,
            batch,
            &ScriptContext {
                folder: &self.origin.folder,
                work_dir: &self.origin.work_dir,
                datetime: &datetime,
                restore: &self.restore,
            },
        )
    }
}

impl Launcher {
    pub fn new(source: Arc<Source>, site: Option<String>, max_gpu_hours: Option<f64>) -> Self {
        let caller = Arc::new(Caller::this_process());
        Self { source, site, max_gpu_hours, caller, recent: Arc::default() }
    }

    pub async fn launch(&self, mut work: Work, mut settings: LaunchSettings) -> Result<Prepared> {
        let complete = |work: &Work, settings: &mut LaunchSettings| {
            take_defaults_from_environment(work, settings, &self.caller);
            find_image(settings, &self.caller)
        };
        match &mut work {
            Work::Pipeline(pipeline) => pipeline.nodes.iter_mut().try_for_each(|node| {
                complete(&node.work, &mut node.settings).map_err(|unfit| node.blame(unfit.message))
            })?,
            work => complete(work, &mut settings)?,
        }
        let origin = origin::of(&self.caller).await?;
        ensure!(
            !settings.snapshot || origin.git.is_some(),
            "--snapshot copies what git tracks, and this folder is in no repository with a commit"
        );
        self.prepare(&work, &settings, origin, |_, _| true).await
    }

    pub(super) async fn prepare(
        &self,
        work: &Work,
        settings: &LaunchSettings,
        origin: Origin,
        chosen: impl Fn(usize, Option<u32>) -> bool,
    ) -> Result<Prepared> {
        settings.check().map_err(BadRequest::from)?;
        let (source, mut memory) = (&self.source, self.recent.lock().await);
        // It is put back only after a success, so that a failed reading is not remembered.
        let mut recent = std::mem::take(&mut *memory);
        if source.clock.uptime() > recent.since + MINUTE || recent.store.settings().is_none() {
            recent = Recent { since: source.clock.uptime(), ..Recent::default() };
            source.fetch(&mut recent.store, [Query::Settings]).await;
            // Each of accounting's answers takes a third of a second, so they are asked for together.
            let enforced =
                recent.store.settings().is_some_and(|cluster| cluster.enforces_associations);
            let limits = [Query::Associations(source.user.name.clone()), Query::Qos];
            let limits =
                limits.into_iter().filter(|_| enforced && !matches!(work, Work::Script { .. }));
            source.fetch(&mut recent.store, CLUSTER.into_iter().chain(limits)).await;
        }
        let store = &mut recent.store;
        let cluster = store
            .settings()
            .cloned()
            .ok_or_else(|| anyhow!("{}", store.why_missing(&Query::Settings)))?;
        let site = sites::choose(self.site.as_deref(), &cluster.name)?;
        let planned =
            source.answer(store, |readings| planner::plan(work, settings, &site, readings)).await;
        let informed = CLUSTER.iter().all(|query| store.error(query).is_none());
        let Planned { plan, warnings } = match planned {
            Ok(planned) => planned,
            Err(NoAnswer::BadRequest(problem)) if informed => bail!(problem),
            Err(other) => bail!("{other}"),
        };
        let batches = batches(&plan, &cluster, chosen)?;
        let after = if batches.is_empty() {
            Vec::new()
        } else {
            Parents::find(source, &settings.after).await?.unfinished()?
        };
        let prepared = Prepared {
            batches,
            after,
            warnings,
            ..Prepared::of(plan, origin, Arc::clone(&self.caller))
        };
        match (self.max_gpu_hours, prepared.gpu_hours()) {
            (Some(most), Some(cost)) if cost > most => {
                bail!("it may cost {} GPU-hours, and max_gpu_hours is {most}", text::hours(cost))
            }
            (Some(most), None) => bail!(
                "max_gpu_hours is {most}, and its cost cannot be bounded; give --gpus and --time"
            ),
            _ => {}
        }
        self.ask_slurm_first(&prepared, &mut recent.tried).await?;
        *memory = recent;
        Ok(prepared)
    }

    /// Only Slurm knows its accounts and the site's submit filter. One trial serves all jobs of a shape.
    async fn ask_slurm_first(
        &self,
        prepared: &Prepared,
        tried: &mut HashSet<Vec<String>>,
    ) -> Result<()> {
        let Some(cluster) = self.source.cluster() else {
            return Ok(());
        };
        let is_new = |batch: &&Batch| {
            let mut request = prepared.plan.specs[batch.spec].options.clone();
            if let Work::Script { text, .. } = prepared.plan.work_of(batch.spec) {
                request.push(text.clone());
            }
            tried.insert(request)
        };
        for batch in prepared.batches.iter().filter(is_new) {
            let script = prepared.script(&Batch { tasks: None, ..batch.clone() }, &self.source);
            let file = tempfile::NamedTempFile::new()
                .and_then(|file| fs::write(&file, &script.text).map(|()| file))
                .context("cannot write a temporary file")?;
            let args = ["--test-only".to_owned()]
                .into_iter()
                .chain(script.options)
                .chain([file.path().display().to_string()]);
            let objection = sbatch::objection(
                &cluster.sbatch(args.collect(), &prepared.origin, &self.caller).await,
            );
            // Slurm says this of nodes that are merely down, and the layout has been checked against them all.
            let laid_out = prepared.plan.specs[batch.spec].layout.is_some();
            if let Some(words) = objection.filter(|words| {
                !(laid_out && words.contains("node configuration is not available"))
            }) {
                let problem = format!("Slurm would refuse it: {words}");
                let node = prepared.plan.pipeline().map(|pipeline| &pipeline.nodes[batch.spec]);
                bail!(node.map_or(problem.clone().into(), |node| node.blame(problem)));
            }
        }
        Ok(())
    }
}

/// Sites set these on purpose. They become part of the plan, since `sbatch` is run without them.
pub(super) fn take_defaults_from_environment(
    work: &Work,
    settings: &mut LaunchSettings,
    caller: &Caller,
) {
    let own = if let Work::Script { text, .. } = work { Directives::of(text).ok() } else { None };
    let default = |name: &str, short| {
        let value = caller.variable(&format!("SBATCH_{}", name.to_uppercase())).map(str::to_owned);
        value.filter(|_| own.as_ref().is_none_or(|own| own.get(name, short).is_none()))
    };
    settings.account = settings.account.take().or(default("account", 'A'));
    settings.qos = settings.qos.take().or(default("qos", 'q'));
    settings.partition = settings.partition.take().or(default("partition", 'p'));
    settings
        .directives
        .splice(0..0, default("reservation", ' ').map(|name| format!("--reservation={name}")));
}

pub(super) fn find_image(settings: &mut LaunchSettings, caller: &Caller) -> Result<(), BadRequest> {
    let Some(image) = settings.image.as_mut().filter(|image| !image.contains("://")) else {
        return Ok(());
    };
    let allowed = caller.variable("SINGULARITY_ALLOWED_DIR").filter(|_| !image.contains('/'));
    let path = caller.folder.join(allowed.unwrap_or(".")).join(&image);
    let path = std::path::absolute(&path).unwrap_or(path);
    *image = path.display().to_string();
    let missing =
        || BadRequest::from(format!("the image {image} does not exist")).of_option("image");
    path.exists().then_some(()).ok_or_else(missing)
}

/// The text of a batch script that the user wrote.
pub fn own_script(path: &Path) -> Result<String> {
    ensure!(
        path.metadata().is_ok_and(|file| file.is_file() && file.len() <= 4 << 20),
        "{} is not a file of at most 4 MiB",
        path.display()
    );
    fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}
