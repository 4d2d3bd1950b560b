//! Everything that happens before the first job is submitted: planning, and every check.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::sync::Mutex;

use super::dependencies::{self, Parents};
use super::{Prepared, defaults, origin};
use crate::config::sites;
use crate::host::caller::Caller;
use crate::launch::cost::{self, JobCost};
use crate::launch::outlook;
use crate::launch::planner::{self, Planned};
use crate::launch::site::Site;
use crate::model::cluster::ClusterSettings;
use crate::model::demand::CountRange;
use crate::model::error::{BadRequest, bad_request};
use crate::model::id::JobId;
use crate::model::limits::{Association, LimitGroup, Qos};
use crate::model::node::Node;
use crate::model::policy::PartitionRules;
use crate::model::reservation::Reservation;
use crate::model::units::MINUTE;
use crate::plan::batch::batches;
use crate::plan::run::Origin;
use crate::plan::settings::LaunchSettings;
use crate::plan::{Plan, Work};
use crate::query::readings::Readings;
use crate::query::store::Store;
use crate::query::{Failure, NoAnswer, Query};
use crate::session::Session;
use crate::text;

/// Prepares launches for one caller.
#[derive(Clone)]
pub struct Launcher {
    pub session: Session,
    /// The site profile that the user named, if any.
    pub site: Option<String>,
    pub max_gpu_hours: Option<f64>,
    pub caller: Arc<Caller>,
    pub recent: Arc<Mutex<Recent>>,
}

/// What the last minute's launches learnt, so that a loop of them asks Slurm for little but `sbatch`.
#[derive(Default)]
pub struct Recent {
    since: Duration,
    pub(super) store: Store,
    /// The options that `sbatch --test-only` had nothing against.
    pub(super) tried: HashSet<Vec<String>>,
}

impl Launcher {
    pub fn new(session: Session, site: Option<String>, max_gpu_hours: Option<f64>) -> Self {
        let caller = Arc::new(Caller::this_process());
        Self { session, site, max_gpu_hours, caller, recent: Arc::default() }
    }

    /// Finds the site profile that holds on this cluster.
    pub async fn site(&self) -> Result<Site> {
        let cluster = self
            .session
            .ask(|readings| readings.shared::<ClusterSettings>(Query::Settings))
            .await?;
        sites::choose(self.site.as_deref(), &cluster.name)
    }

    /// Plans and checks a new run. Nothing is submitted.
    pub async fn launch(&self, mut work: Work, mut settings: LaunchSettings) -> Result<Prepared> {
        if let Work::Pipeline(pipeline) = &mut work {
            for node in &mut pipeline.nodes {
                let completed = self.complete(&node.work, &mut node.settings);
                completed.map_err(|problem| node.blame(problem.message))?;
            }
        } else {
            self.complete(&work, &mut settings)?;
        }
        dependencies::fix_names(&self.session, &mut settings.after).await?;
        let origin = origin::of(&self.caller).await?;
        if settings.snapshot && origin.git.is_none() {
            let why = origin::why_no_git(&origin.folder).await;
            let problem = bad_request!("--snapshot copies what git tracks, and {why}");
            bail!(problem.of_option("snapshot"));
        }
        let mut prepared = self.prepare(&work, &settings, origin, |_, _| true).await?;
        prepared.divide_by_rows();
        Ok(prepared)
    }

    fn complete(&self, work: &Work, settings: &mut LaunchSettings) -> Result<(), BadRequest> {
        defaults::take_from_environment(work, settings, &self.caller);
        defaults::record_variables(settings, &self.caller)?;
        defaults::find_image(settings, &self.caller)
    }

    /// Plans the `chosen` points of each spec.
    pub(super) async fn prepare(
        &self,
        work: &Work,
        settings: &LaunchSettings,
        origin: Origin,
        chosen: impl Fn(usize, Option<u32>) -> bool,
    ) -> Result<Prepared> {
        settings.check()?;
        let mut remembered = self.recent.lock().await;
        // It is put back only after a success, so that a failed reading is not remembered.
        let mut recent = std::mem::take(&mut *remembered);
        let began = self.session.now();
        let uptime = self.session.clock().uptime();
        if uptime > recent.since + MINUTE || recent.store.settings().is_none() {
            recent = Recent { since: uptime, ..Recent::default() };
            self.recall_limits(&mut recent.store).await;
        }
        let mut prepared = self.prepare_from(&mut recent, work, settings, &origin, &chosen).await;
        if prepared.is_err() && !self.session.rehearses() && recent.store.has_any_before(began) {
            // What stood in its way may have been lifted since.
            recent = Recent { since: uptime, ..Recent::default() };
            prepared = self.prepare_from(&mut recent, work, settings, &origin, &chosen).await;
        }
        if prepared.is_ok() {
            *remembered = recent;
        }
        prepared
    }

    /// Takes accounting's limits from any of the user's processes that has read them in the last minute.
    async fn recall_limits(&self, store: &mut Store) {
        for query in [Query::Qos, Query::Associations(self.session.user().name.clone())] {
            if let Some(update) = self.session.recall(query, MINUTE).await {
                store.apply(update);
            }
        }
    }

    async fn prepare_from(
        &self,
        recent: &mut Recent,
        work: &Work,
        settings: &LaunchSettings,
        origin: &Origin,
        chosen: impl Fn(usize, Option<u32>) -> bool,
    ) -> Result<Prepared> {
        let cluster = self.session.ask_with(&mut recent.store, read_cluster).await?;
        let Planned { mut plan, mut warnings } =
            self.plan(work, settings, &cluster, &mut recent.store).await?;
        let costs = self.costs(&mut plan, &mut recent.store).await;
        let batches = batches(&plan, &cluster, chosen)?;
        let outlook = self
            .session
            .ask_with(&mut recent.store, |readings| outlook::of(&plan, &batches, readings))
            .await;
        warnings.extend(outlook.warnings.into_iter().map(String::from));
        let mut prepared = Prepared {
            grants: outlook.grants,
            unchecked: outlook.unchecked,
            batches,
            costs,
            warnings,
            most_jobs: cluster.most_jobs,
            has_submit_filter: cluster.has_submit_filter,
            steps_cannot_nest: cluster.steps_cannot_nest,
            ..Prepared::of(plan, origin.clone(), Arc::clone(&self.caller))
        };
        if !prepared.batches.is_empty() {
            prepared.after = Parents::find(&self.session, &settings.after).await?.unfinished()?;
        }
        prepared.awaited = self.awaited_by_nodes(&prepared).await?;
        self.check_cost(&prepared)?;
        let notices = self.ask_slurm_first(&prepared, recent).await?;
        prepared.add_notices(notices);
        Ok(prepared)
    }

    async fn awaited_by_nodes(&self, prepared: &Prepared) -> Result<HashMap<usize, Vec<JobId>>> {
        let mut awaited = HashMap::new();
        let Some(pipeline) = prepared.plan.pipeline() else { return Ok(awaited) };
        for batches in prepared.batches.chunk_by(|left, right| left.spec == right.spec) {
            let node = &pipeline.nodes[batches[0].spec];
            let parents = Parents::find(&self.session, &node.settings.after).await?.unfinished();
            let blame = || {
                format!(
                    "use `slurmtop pipeline FILE --missing`, since node {:?} waits for another run",
                    node.name
                )
            };
            awaited.insert(batches[0].spec, parents.with_context(blame)?);
        }
        Ok(awaited)
    }

    async fn plan(
        &self,
        work: &Work,
        settings: &LaunchSettings,
        cluster: &ClusterSettings,
        store: &mut Store,
    ) -> Result<Planned> {
        let site = sites::choose(self.site.as_deref(), &cluster.name)?;
        let planned = self
            .session
            .ask_with(store, |readings| planner::plan(work, settings, &site, readings))
            .await;
        let unread = store.error(&Query::Nodes).or(store.error(&Query::PartitionRules));
        match (planned, unread) {
            // The request may be at fault only because the cluster could not be read.
            (Err(NoAnswer::BadRequest(problem)), Some(failure)) => {
                bail!(Failure { kind: failure.kind, message: problem.to_string() })
            }
            (planned, _) => Ok(planned?),
        }
    }

    /// Works out what each spec's job would get, and notes that in the plan.
    pub(super) async fn costs(&self, plan: &mut Plan, store: &mut Store) -> Vec<JobCost> {
        let has_host_file = self.caller.variable("SLURM_HOSTFILE").is_some();
        let costs = self
            .session
            .ask_with(store, |readings| cost::of_jobs(plan, has_host_file, readings))
            .await;
        for (spec, cost) in plan.specs.iter_mut().zip(&costs) {
            cost.note_in(spec);
        }
        costs
    }

    fn check_cost(&self, prepared: &Prepared) -> Result<(), BadRequest> {
        let Some(most) = self.max_gpu_hours else { return Ok(()) };
        let hours = prepared.gpu_hours().map_err(|why| {
            bad_request!("max_gpu_hours is {most}, and its cost cannot be bounded: {why}")
        })?;
        if hours <= most {
            return Ok(());
        }
        let mut problem =
            format!("it may cost {} GPU-hours, and max_gpu_hours is {most}", text::hours(hours));
        let mut spans = prepared.job_costs().filter_map(JobCost::gpus);
        if let Some(CountRange { least, most }) = spans.find(|gpus| gpus.exact().is_none()) {
            problem += &format!(
                "; Slurm may give a job from {least} to {most} GPUs, which --nodes or --constraint \
                 can narrow"
            );
        }
        Err(problem.into())
    }
}

/// The cluster's settings. Once they have come, it also needs all that planning will, so that this is
/// fetched together: each of accounting's answers takes a third of a second.
pub(super) fn read_cluster(readings: &Readings<'_>) -> Result<Arc<ClusterSettings>, Failure> {
    let cluster = readings.shared::<ClusterSettings>(Query::Settings)?;
    readings.rows::<Node>(Query::Nodes);
    readings.rows::<PartitionRules>(Query::PartitionRules);
    readings.rows::<Reservation>(Query::Reservations);
    if cluster.enforces_limits {
        readings.rows::<LimitGroup>(Query::GroupLimits(readings.me.name.clone()));
    }
    if cluster.enforces_associations {
        readings.rows::<Association>(Query::Associations(readings.me.name.clone()));
        readings.rows::<Qos>(Query::Qos);
    }
    Ok(cluster)
}
