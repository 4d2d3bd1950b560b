//! Works a launch out, and checks it in full, before anything is submitted.

mod ranks;

use std::collections::{BTreeSet, HashMap};

use super::layout::{self, Pool};
use super::own_script::{self, script_spec};
use super::shape::{Shaped, Shaper};
use super::site::Site;
use super::starter::starts_ranks;
use super::{bash, slips};
use crate::model::cluster::ClusterSettings;
use crate::model::error::{BadRequest, bad_request};
use crate::model::node::Node;
use crate::model::policy::PartitionRules;
use crate::model::reservation::Reservation;
use crate::plan::pipeline::{Pipeline, PipelineNode};
use crate::plan::settings::LaunchSettings;
use crate::plan::values::{Mebibytes, Minutes};
use crate::plan::{MOST_JOBS, Plan, Spec, Work};
use crate::query::readings::Readings;
use crate::query::{Failure, NoAnswer, Query};
use crate::text::fit;

const SWEEP_TIME: Minutes = Minutes(120);
/// What a pipeline's node gets where nothing else is said.
const NODE_TIME: Minutes = Minutes(60);
const NODE_CPUS: u32 = 4;
const NODE_MEMORY: Mebibytes = Mebibytes(10 << 10);

/// A plan that has passed every check, and what the user should be told about it.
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
    let cluster = readings.require::<ClusterSettings>(Query::Settings)?;
    let usual_time = match work {
        Work::Sweep => Some(SWEEP_TIME),
        Work::Pipeline(_) => Some(NODE_TIME),
        _ => None,
    };
    let mut planner = Planner {
        site,
        readings,
        usual_time,
        has_submit_filter: cluster.has_submit_filter,
        shapes: HashMap::new(),
        warnings: BTreeSet::new(),
    };
    let specs = planner.specs(work, given)?;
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
    Ok(Planned { plan, warnings: planner.warnings.into_iter().collect() })
}

struct Planner<'a> {
    site: &'a Site,
    readings: &'a Readings<'a>,
    /// The time limit of a job that names none, unless its partition allows less.
    usual_time: Option<Minutes>,
    has_submit_filter: bool,
    /// Most nodes of a pipeline differ only in their command, so each shape is laid out once.
    shapes: HashMap<ShapeKey, Spec>,
    warnings: BTreeSet<String>,
}

/// All that the shape of a pipeline's node depends on.
#[derive(PartialEq, Eq, Hash)]
struct ShapeKey {
    /// Without the command.
    settings: LaunchSettings,
    starts_ranks: bool,
}

impl Planner<'_> {
    /// Plans with every check. If one refuses a launch that is forced, or that a filter may mend, it
    /// plans again without the checks of the scheduler's rules, each of which looks at `force`. So
    /// neither changes a plan that would pass anyway, and the user is told what was overruled.
    fn specs(&mut self, work: &Work, given: &LaunchSettings) -> Result<Vec<Spec>, NoAnswer> {
        if !(given.force || self.has_submit_filter) || matches!(work, Work::Pipeline(_)) {
            return self.specs_as_given(work, given);
        }
        let unforced = LaunchSettings { force: false, ..given.clone() };
        let problem = match self.specs_as_given(work, &unforced) {
            Err(NoAnswer::BadRequest(problem)) => problem,
            other => return other,
        };
        let specs = self.specs_as_given(work, &LaunchSettings { force: true, ..given.clone() })?;
        self.warnings.insert(if given.force {
            format!("without --force it would be refused: {}", problem.message)
        } else {
            format!(
                "unless the site's submit filter changes it, a job can never start: {}",
                problem.message
            )
        });
        Ok(specs)
    }

    fn specs_as_given(
        &mut self,
        work: &Work,
        given: &LaunchSettings,
    ) -> Result<Vec<Spec>, NoAnswer> {
        given.check()?;
        let points = checked_points(work, given)?;
        let settings = self.site.apply_to(given)?;
        let partitions = self.readings.rows::<PartitionRules>(Query::PartitionRules);
        match work {
            Work::Pipeline(pipeline) => self.pipeline_specs(pipeline, given),
            Work::Script { file_name, text, .. } => {
                let spec = script_spec(file_name, text, given, &settings, self.site.gpu_option)?;
                if !settings.force {
                    self.warnings.extend(own_script::check_rules(
                        text,
                        &spec,
                        &settings,
                        self.readings,
                    )?);
                }
                Ok(vec![spec])
            }
            _ => {
                let partitions = partitions
                    .ok_or_else(|| self.readings.store.failure(&Query::PartitionRules))?;
                self.generated_specs(work, &settings, points, partitions)
            }
        }
    }

    /// Chooses a partition for jobs whose script is generated, and lays them out in it.
    fn generated_specs(
        &mut self,
        work: &Work,
        settings: &LaunchSettings,
        points: Option<u64>,
        partitions: &[PartitionRules],
    ) -> Result<Vec<Spec>, NoAnswer> {
        let Self { site, readings, usual_time, .. } = *self;
        let nodes = cluster_nodes(readings)?;
        let shaper = Shaper { work, settings, site, readings, points, usual_time };
        let unlisted = unlisted_partitions(settings, partitions);
        let all = partitions.iter().chain(&unlisted);
        let mut all: Vec<Pool<'_>> =
            all.map(|rules| Pool::new(rules, nodes, settings, site)).collect();
        let reservation = named_reservation(settings, readings);
        if let Some(reservation) = reservation {
            for pool in &mut all {
                pool.keep_to(reservation);
            }
        }
        let needs_gpus = shaper.gpu_counts().iter().any(|&gpus| gpus > 0);
        let fits = |pool: &Pool<'_>| shaper.specs(std::slice::from_ref(pool)).map(drop);
        let pools = if let Some(named) = &settings.partition {
            layout::find_named(&all, named)?
        } else if let Some(own) = reservation.and_then(|reservation| reservation.partition.as_ref())
        {
            layout::find_named(&all, own)?
        } else if let Some(default) = &site.default_partition
            && needs_gpus
            && reservation.is_none()
        {
            layout::find_named(&all, default)?
        } else {
            vec![layout::choose(all, needs_gpus, fits)?]
        };
        let Shaped { specs, warnings } = shaper.specs(&pools)?;
        self.warnings.extend(warnings);
        for spec in &specs {
            self.warnings.extend(ranks::check(spec, settings)?);
        }
        Ok(specs)
    }

    fn pipeline_specs(
        &mut self,
        pipeline: &Pipeline,
        whole: &LaunchSettings,
    ) -> Result<Vec<Spec>, NoAnswer> {
        let mut specs = Vec::with_capacity(pipeline.nodes.len());
        for node in &pipeline.nodes {
            let spec = self.node_spec(node, whole).map_err(|error| blame_node(node, error))?;
            let name = whole.name.clone().unwrap_or_else(|| fit(&node.name, 200, '~').into_owned());
            specs.push(Spec { name, points: node.points.clone().or(spec.points), ..spec });
        }
        Ok(specs)
    }

    fn node_spec(&mut self, node: &PipelineNode, whole: &LaunchSettings) -> Result<Spec, NoAnswer> {
        let mut settings = node.settings.clone();
        settings.force |= whole.force;
        let Work::Line { .. } = node.work else {
            return Ok(self.specs(&node.work, &settings)?.swap_remove(0));
        };
        settings.cpus.get_or_insert(NODE_CPUS);
        if self.site.takes_mem() && !self.site.sets_memory() && !settings.asks_for_memory() {
            settings.mem = Some(NODE_MEMORY);
        }
        // A known shape vouches for all but the command, so that is checked here.
        settings.check()?;
        checked_points(&node.work, &settings)?;
        let command = settings.commands.concat();
        let key = ShapeKey {
            settings: LaunchSettings { commands: Vec::new(), ..settings.clone() },
            starts_ranks: starts_ranks(&command),
        };
        if let Some(shape) = self.shapes.get(&key) {
            let spec = Spec { command, ..shape.clone() };
            self.warnings.extend(ranks::check(&spec, &settings)?);
            return Ok(spec);
        }
        let shape = self.specs(&node.work, &settings)?.swap_remove(0);
        self.shapes.insert(key, shape.clone());
        Ok(Spec { command, ..shape })
    }
}

/// Finds the reservation that the settings name. One that is not listed is left for Slurm to judge.
fn named_reservation<'a>(
    settings: &LaunchSettings,
    readings: &Readings<'a>,
) -> Option<&'a Reservation> {
    let name = settings.named_reservation()?;
    let listed = readings.rows::<Reservation>(Query::Reservations)?;
    listed.iter().find(|reservation| reservation.name == name)
}

/// Stands in for the partitions that a forced launch names and Slurm does not list. A site's filter
/// may know such a name, and put another in its place.
fn unlisted_partitions(
    settings: &LaunchSettings,
    listed: &[PartitionRules],
) -> Vec<PartitionRules> {
    if !settings.force {
        return Vec::new();
    }
    let named = settings.partition.iter().flat_map(|list| list.split(','));
    named
        .filter(|name| !listed.iter().any(|rules| rules.name == *name))
        .map(|name| PartitionRules { name: name.into(), ..PartitionRules::default() })
        .collect()
}

fn cluster_nodes<'a>(readings: &Readings<'a>) -> Result<&'a [Node], Failure> {
    if let Some(nodes) = readings.rows::<Node>(Query::Nodes) {
        return Ok(nodes);
    }
    let failure = readings.store.failure(&Query::Nodes);
    let message = format!(
        "the layout needs the nodes, and they cannot be read ({failure}); use submit --script"
    );
    Err(Failure { message, ..failure })
}

/// Makes a bad request the node's own. A cluster that cannot be read is no fault of the node.
fn blame_node(node: &PipelineNode, error: NoAnswer) -> NoAnswer {
    let NoAnswer::BadRequest(problem) = error else { return error };
    node.blame(BadRequest { message: as_keys(&problem.message), ..problem }).into()
}

/// Rewrites the options in a message as the keys of a file: `--own-ranks` is `own_ranks` there.
fn as_keys(problem: &str) -> String {
    let as_key = |word: &str| match word.strip_prefix("--") {
        Some(name) if !name.contains('=') => name.replace('-', "_"),
        _ => word.to_owned(),
    };
    problem.split(' ').map(as_key).collect::<Vec<_>>().join(" ")
}

fn check_size(jobs: u64) -> Result<(), BadRequest> {
    if jobs > MOST_JOBS {
        return Err(bad_request!("the plan has {jobs} jobs, and the limit is {MOST_JOBS}"));
    }
    Ok(())
}

/// Checks the commands and their grid, and counts the grid's points if there is one.
fn checked_points(work: &Work, settings: &LaunchSettings) -> Result<Option<u64>, BadRequest> {
    if *work != Work::Sweep && settings.gpus.len() > 1 {
        return Err(bad_request!("--gpus takes a list only in a sweep").of_option("gpus"));
    }
    match work {
        Work::Sweep | Work::Line { logs: None } => {}
        Work::Line { logs: Some(pattern) } => check_log_folder(pattern)?,
        _ => return Ok(None),
    }
    if settings.commands.is_empty() {
        return Err("there is no command to run".into());
    }
    let points = settings.points();
    let jobs_per_point = settings.gpus.len().max(1) * settings.commands.len();
    check_size(points.saturating_mul(jobs_per_point as u64))?;
    if settings.params.is_empty() {
        return Ok(None);
    }
    for command in &settings.commands {
        bash::check_values(command, &settings.params)?;
    }
    check_params_are_used(settings)?;
    Ok(Some(points))
}

/// A table may have columns that only describe its rows.
fn check_params_are_used(settings: &LaunchSettings) -> Result<(), BadRequest> {
    let unused = bash::unused(&settings.commands, &settings.params);
    match unused.first() {
        Some(name) if !settings.paired || unused.len() == settings.params.len() => {
            Err(slips::unused_parameter(name))
        }
        _ => Ok(()),
    }
}

/// Refuses a folder whose name is not known before the job starts, since it must be made by then.
fn check_log_folder(pattern: &str) -> Result<(), BadRequest> {
    let plain = pattern.replace("%%", "");
    let is_known = |rest: &str| {
        rest.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with(['j', 'x', 'u'])
    };
    if plain.contains(|c: char| c == '\\' || c.is_control())
        || !plain.split('%').skip(1).all(is_known)
    {
        return Err(bad_request!(
            "the path of the logs, {pattern:?}, may hold %j, %x, %u and %%, but no other % and no \
             backslash"
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests;
