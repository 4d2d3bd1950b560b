//! Works a launch out, and checks it in full, before anything is submitted.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};

use super::bash;
use super::layout::{self, Pool};
use super::own_script::script_spec;
use super::shape::{Shaper, starts_ranks};
use super::site::Site;
use crate::model::cluster;
use crate::model::error::{BadRequest, bad_request};
use crate::model::node::{Node, NodeState};
use crate::model::policy::PartitionRules;
use crate::plan::pipeline;
use crate::plan::pipeline::Pipeline;
use crate::plan::settings::LaunchSettings;
use crate::plan::values::{Mebibytes, Minutes};
use crate::plan::{MOST_JOBS, Plan, Spec, Work};
use crate::query::Query;
use crate::query::readings::Readings;
use crate::query::{Failure, NoAnswer};
use crate::text::fit;

const SWEEP_TIME: Minutes = Minutes(120);
/// What a pipeline's node gets where nothing else is said.
const NODE_TIME: Minutes = Minutes(60);
const NODE_CPUS: u32 = 4;
const NODE_MEMORY: Mebibytes = Mebibytes(10 << 10);

pub struct Planned {
    pub plan: Plan,
    pub warnings: Vec<String>,
}

pub fn plan(
    work: &Work,
    given: &LaunchSettings,
    site: &Site,
    readings: &Readings<'_>,
) -> Result<Planned, NoAnswer> {
    let cluster = readings.require::<cluster::ClusterSettings>(Query::Settings)?;
    let mut context = Context { site, readings, usual_time: None, warnings: BTreeSet::new() };
    let specs = context.specs(work, given)?;
    let log_name = site.log_name.clone().unwrap_or_else(|| cluster.name.clone());
    let plan = Plan {
        work: work.clone(),
        settings: given.clone(),
        cluster: cluster.name.clone(),
        log_name,
        specs,
    };
    check_size(plan.job_count())?;
    plan.check_cluster()?;
    Ok(Planned { plan, warnings: context.warnings.into_iter().collect() })
}

struct Context<'a> {
    site: &'a Site,
    readings: &'a Readings<'a>,
    /// The time limit of a job that names none, unless its partition allows less.
    usual_time: Option<Minutes>,
    warnings: BTreeSet<String>,
}

impl Context<'_> {
    fn specs(&mut self, work: &Work, given: &LaunchSettings) -> Result<Vec<Spec>, NoAnswer> {
        let Self { site, readings, .. } = *self;
        given.check()?;
        let points = grid_size(work, given)?;
        let settings = with_site_defaults(given, site)?;
        let partitions = readings.rows::<PartitionRules>(Query::PartitionRules);
        match work {
            Work::Pipeline(pipeline) => return self.node_specs(pipeline, given),
            Work::Script { file_name, text, .. } => {
                let partitions = partitions.unwrap_or_default();
                return Ok(vec![script_spec(file_name, text, given, &settings, partitions)?]);
            }
            _ => {}
        }
        let partitions =
            partitions.ok_or_else(|| readings.store.failure(&Query::PartitionRules))?;
        let nodes = readings.rows::<Node>(Query::Nodes).ok_or_else(|| {
            let failure = readings.store.failure(&Query::Nodes);
let message = format!("the layout needs the nodes, and they cannot be read ({failure}); use submit --script");
Failure { message, ..failure }
        })?;
        let usual_time = self.usual_time.or((*work == Work::Sweep).then_some(SWEEP_TIME));
        let shaper = Shaper { work, settings: &settings, site, readings, points, usual_time };
        let pools =
            partitions.iter().map(|rules| Pool::new(rules, nodes, &settings, site)).collect();
        let needs_gpus = shaper.counts().iter().any(|&gpus| gpus > 0);
        let named = settings
            .partition
            .as_deref()
            .or(site.default_partition.as_deref().filter(|_| needs_gpus));
        let pool = layout::choose(pools, named, needs_gpus, |pool| shaper.specs(pool).map(|_| ()))?;
        self.warnings.extend(crowding(&pool, nodes, needs_gpus));
        Ok(shaper.specs(&pool)?)
    }

    /// Most nodes differ only in their command, so each shape is laid out once.
    fn node_specs(
        &mut self,
        pipeline: &Pipeline,
        whole: &LaunchSettings,
    ) -> Result<Vec<Spec>, NoAnswer> {
        self.usual_time = Some(NODE_TIME);
        let mut shapes: HashMap<(LaunchSettings, bool), Spec> = HashMap::new();
        let mut spec_of = |node: &pipeline::PipelineNode| {
            let Work::Line { .. } = node.work else {
                return Ok(self.specs(&node.work, &node.settings)?.swap_remove(0));
            };
            let mut settings = node.settings.clone();
            settings.cpus.get_or_insert(NODE_CPUS);
            settings.mem =
                settings.mem.or((self.site.allow_mem != Some(false)).then_some(NODE_MEMORY));
            settings.check()?;
            grid_size(&node.work, &settings)?;
            let command = settings.commands.concat();
            let own_ranks = starts_ranks(&bash::words(&command));
            let shape = match shapes
                .entry((LaunchSettings { commands: Vec::new(), ..settings.clone() }, own_ranks))
            {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(self.specs(&node.work, &settings)?.swap_remove(0)),
            };
            Ok::<_, NoAnswer>(Spec { command, ..shape.clone() })
        };
        let named = |node: &pipeline::PipelineNode| {
            let name = whole.name.clone().unwrap_or_else(|| fit(&node.name, 200, '~').into_owned());
            match spec_of(node) {
                Ok(spec) => Ok(Spec { name, ..spec }),
                Err(NoAnswer::BadRequest(problem)) => Err(node
                    .blame(BadRequest { message: as_keys(&problem.message), ..problem })
                    .into()),
                Err(unread) => Err(unread),
            }
        };
        pipeline.nodes.iter().map(named).collect()
    }
}

/// A node's settings are keys of a file, so `--own-ranks` is `own_ranks` there.
fn as_keys(problem: &str) -> String {
    let as_key = |word: &str| match word.strip_prefix("--").filter(|name| !name.contains('=')) {
        Some(name) => name.replace('-', "_"),
        None => word.to_owned(),
    };
    problem.split(' ').map(as_key).collect::<Vec<_>>().join(" ")
}

fn check_size(jobs: u64) -> Result<(), BadRequest> {
    if jobs > MOST_JOBS {
        return Err(bad_request!("the plan has {jobs} jobs, and the limit is {MOST_JOBS}"));
    }
    Ok(())
}

fn grid_size(work: &Work, settings: &LaunchSettings) -> Result<Option<u64>, BadRequest> {
    match work {
        Work::Sweep => {}
        _ if settings.gpus.len() > 1 => return Err("--gpus takes a list only in a sweep".into()),
        Work::Line { logs } => logs.as_deref().map_or(Ok(()), check_log_folder)?,
        _ => return Ok(None),
    }
    if settings.commands.is_empty() {
        return Err("there is no command to run".into());
    }
    let points = settings.points();
    check_size(
        points.saturating_mul((settings.gpus.len().max(1) * settings.commands.len()) as u64),
    )?;
    let unused = |index: &usize| {
        !settings.commands.iter().any(|command| bash::fill(command, &settings.params).1[*index])
    };
    if let Some(index) = (0..settings.params.len()).find(unused) {
        return Err(bad_request!(
            "no command uses {{{}}}, so every value would run the same thing",
            settings.params[index].name
        ));
    }
    Ok((!settings.params.is_empty()).then_some(points))
}

/// The folder must be made before the job starts, so its name must be known by then.
fn check_log_folder(pattern: &str) -> Result<(), BadRequest> {
    let plain = pattern.replace("%%", "");
    let is_known = |rest: &str| {
        rest.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with(['j', 'x', 'u'])
    };
    if plain.contains(|c: char| c == '\\' || c.is_control())
        || !plain.split('%').skip(1).all(is_known)
    {
        return Err(bad_request!(
            "the path of the logs, {pattern:?}, may hold %j, %x, %u and %%, but no other % and no backslash"
        ));
    }
    Ok(())
}

fn with_site_defaults(given: &LaunchSettings, site: &Site) -> Result<LaunchSettings, BadRequest> {
    if let Some(most) = site.max_gpus.filter(|most| given.gpus.iter().any(|gpus| gpus > most)) {
        return Err(bad_request!("this site allows at most {most} GPUs for a job"));
    }
    if given.mem.is_some() && site.allow_mem == Some(false) {
        return Err(
            "this site does not take --mem: memory follows the CPUs, so ask for more of those"
                .into(),
        );
    }
    let mut settings = given.clone();
    if let Some(account) = site.account(given.account.as_deref()) {
        settings.partition = settings.partition.or(account.partition.clone());
        settings.constraint = match (settings.constraint, &account.constraint) {
            (Some(own), Some(site)) if own != *site => Some(format!("({own})&{site}")),
            (own, site) => own.or(site.clone()),
        };
        settings.modules.splice(0..0, account.module.clone());
    }
    settings.modules.extend(site.container_module.clone().filter(|_| given.image.is_some()));
    Ok(settings)
}

fn crowding(pool: &Pool<'_>, nodes: &[Node], needs_gpus: bool) -> Option<String> {
    let rules = pool.rules;
    let has_room = |node: &Node| {
        let (used, total) = node.gpus_of(None);
        node.is_in(&rules.name)
            && !matches!(node.state, NodeState::Unavailable | NodeState::Allocated)
            && (!needs_gpus || used < total)
    };
    let state = if rules.state == "up" {
        (!nodes.iter().any(has_room)).then_some("full")
    } else {
        Some(rules.state.as_str())
    };
    state.map(|state| format!("partition {} is {state}, so the jobs will wait", rules.name))
}
