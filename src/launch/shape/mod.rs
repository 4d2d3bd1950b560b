//! Gives each job of a launch a shape that fits the partitions it may run in, and the options that ask for it.

mod fitting;

use std::collections::BTreeSet;

use super::bash;
use super::layout::{Pool, Tasks};
use super::options::{batch_signal, common_options, pre_limit_signal, push_option, stem};
use super::site::Site;
use super::starter::starts_ranks;
use crate::insight::fit;
use crate::model::error::{BadRequest, bad_request};
use crate::model::policy::PartitionRules;
use crate::plan::layout::TaskLayout;
use crate::plan::settings::LaunchSettings;
use crate::plan::values::Minutes;
use crate::plan::{Spec, Work};
use crate::query::readings::Readings;
use crate::scheduler::slurm::GpuOption;
use crate::scheduler::slurm::directives::Directives;
use crate::text::plural;

/// A launch with a generated script, ready to be tried in any partition.
pub struct Shaper<'a> {
    pub work: &'a Work,
    pub settings: &'a LaunchSettings,
    pub site: &'a Site,
    pub readings: &'a Readings<'a>,
    /// The size of the grid, if there is one.
    pub points: Option<u64>,
    /// The time limit of a job that names none, unless its partition allows less.
    pub usual_time: Option<Minutes>,
}

/// The specs of a launch, and a warning for each partition that some of them cannot use.
pub struct Shaped {
    pub specs: Vec<Spec>,
    pub warnings: Vec<String>,
}

/// The size of a job, and the time limit that it asks for.
#[derive(Debug, Clone, Copy)]
struct Shape {
    layout: TaskLayout,
    time: Option<Minutes>,
}

impl Shape {
    /// The smaller CPUs and time of two shapes that are otherwise alike.
    fn within(self, other: Self) -> Self {
        let cpus = [self.layout.cpus_per_task, other.layout.cpus_per_task];
        Self {
            layout: TaskLayout { cpus_per_task: cpus.into_iter().flatten().min(), ..self.layout },
            time: [self.time, other.time].into_iter().flatten().min(),
        }
    }

    /// The longest that the job can run in a partition.
    fn longest_in(self, rules: &PartitionRules) -> Option<Minutes> {
        self.time.or(rules.default_time.or(rules.max_time.duration()).map(Minutes::of))
    }
}

impl<'a> Shaper<'a> {
    /// Lists the counts of GPUs to run with. Where none is given, a sweep or a job that names a
    /// type gets one GPU on each node.
    pub fn gpu_counts(&self) -> Vec<u32> {
        if !self.settings.gpus.is_empty() {
            self.settings.gpus.clone()
        } else if *self.work == Work::Sweep || self.settings.gpu_type.is_some() {
            vec![self.settings.nodes.unwrap_or(1)]
        } else {
            vec![0]
        }
    }

    /// Makes a spec for each count of GPUs and each command, to run in any of these partitions.
    pub fn specs(&self, pools: &[Pool<'_>]) -> Result<Shaped, BadRequest> {
        let commands = match self.work {
            Work::Program(words) => vec![words.join(" ")],
            _ => self.settings.commands.clone(),
        };
        let mut specs = Vec::new();
        let mut warnings = Vec::new();
        for gpus in self.gpu_counts() {
            // Commands differ only in whether they start their own ranks, so two layouts serve them all.
            let mut with_own_ranks = None;
            let mut without = None;
            for command in &commands {
                let words = bash::words(command);
                let own_ranks = self.settings.own_ranks || starts_ranks(command);
                let known = if own_ranks { &mut with_own_ranks } else { &mut without };
                let template: &Spec = match known {
                    Some(template) => template,
                    None => {
                        let tasks = self.usual_tasks(own_ranks);
                        let shape = self.shape(pools, gpus, tasks)?;
                        warnings.extend(self.lowered(pools, shape, tasks));
                        warnings.extend(self.unusable(pools, shape));
                        known.insert(self.template(pools, shape, own_ranks)?)
                    }
                };
                let name = self.job_name(&words);
                specs.push(Spec { name, command: command.clone(), ..template.clone() });
            }
        }
        Ok(Shaped { specs, warnings })
    }

    /// Names a job as the settings say, or else after its Python script, or else after its program.
    fn job_name(&self, words: &[String]) -> String {
        if let Some(name) = &self.settings.name {
            return name.clone();
        }
        let script = words.iter().find(|word| word.ends_with(".py")).or(words.first());
        stem(script.map_or("", String::as_str))
    }

    /// Finds the shape that the most partitions can hold, on the fewest nodes. A job has only one
    /// size, so it gets the CPUs and the default time of the partition that gives the least.
    fn shape(&self, pools: &[Pool<'_>], gpus: u32, tasks: Tasks) -> Result<Shape, BadRequest> {
        if gpus == 0 && self.settings.mem_per_gpu.is_some() {
            let problem = bad_request!("--mem-per-gpu needs GPUs, and the job has none");
            return Err(problem.of_option("mem-per-gpu"));
        }
        let shape_in = |pool: &Pool<'_>, nodes| {
            self.fitted(pool, self.usual_shape(pools, pool, nodes, gpus, tasks)?)
        };
        let counts: BTreeSet<u32> =
            pools.iter().filter_map(|pool| pool.node_count(gpus).ok()).collect();
        let mut best = Vec::new();
        for nodes in counts {
            let shapes: Vec<Shape> =
                pools.iter().filter_map(|pool| shape_in(pool, nodes).ok()).collect();
            if shapes.len() > best.len() {
                best = shapes;
            }
        }
        best.into_iter().reduce(Shape::within).ok_or_else(|| {
            let problem =
                |pool| Pool::node_count(pool, gpus).and_then(|nodes| shape_in(pool, nodes));
            joint_refusal(pools.iter().filter_map(|pool| problem(pool).err()).collect())
        })
    }

    /// The time limit to ask for in one partition.
    fn time_in(&self, rules: &PartitionRules, usual: Option<Minutes>) -> Option<Minutes> {
        if self.settings.time.is_some() {
            return self.settings.time;
        }
        let mut time = usual?;
        if let Some(most) = rules.max_time.duration() {
            time = time.min(Minutes::of(most));
        }
        Some(self.settings.time_min.map_or(time, |least| least.max(time)))
    }

    /// Says why a partition cannot hold a job of this shape, if it cannot.
    fn check(&self, pool: &Pool<'_>, shape: Shape) -> Result<(), BadRequest> {
        let least_time = self.settings.time_min;
        self.check_signal(least_time.or(shape.longest_in(pool.rules)))?;
        if self.settings.force {
            return Ok(());
        }
        let options = self.options(std::slice::from_ref(pool), pool.name(), shape)?;
        // An option that cannot be read here is left for sbatch to judge.
        let Ok(demand) = Directives::default().with(&options).first().demand() else {
            return Ok(());
        };
        match fit::forecast(&demand, self.readings).barred.pop() {
            Some((_, problem)) => Err(problem),
            None => Ok(()),
        }
    }

    /// The shape that a job gets in one of its partitions, before any rule is applied.
    fn usual_shape(
        &self,
        pools: &[Pool<'_>],
        pool: &Pool<'_>,
        nodes: u32,
        gpus: u32,
        tasks: Tasks,
    ) -> Result<Shape, BadRequest> {
        let usual_time = self.usual_time.or_else(|| time_for_all(pools));
        Ok(Shape {
            layout: pool.layout(nodes, gpus, tasks)?,
            time: self.time_in(pool.rules, usual_time),
        })
    }

    /// Warns of each partition that is named and cannot hold a job of this shape.
    fn unusable(&self, pools: &[Pool<'_>], shape: Shape) -> Vec<String> {
        let jobs = match shape.layout.gpus() {
            0 => "a job".to_owned(),
            gpus => format!("a job of {}", plural(gpus.into(), "GPU")),
        };
        let warning = |pool: &Pool<'_>| {
            let problem = self.check(pool, shape).err()?;
            Some(format!("{jobs} cannot use partition {}: {}", pool.name(), problem.message))
        };
        pools.iter().filter_map(warning).collect()
    }

    /// Makes a spec that lacks only its name and its command.
    fn template(
        &self,
        pools: &[Pool<'_>],
        shape: Shape,
        own_ranks: bool,
    ) -> Result<Spec, BadRequest> {
        let settings = self.settings;
        let partition = pools.iter().map(Pool::name).collect::<Vec<_>>().join(",");
        let longest: Option<Vec<Minutes>> =
            pools.iter().map(|pool| shape.longest_in(pool.rules)).collect();
        Ok(Spec {
            name: String::new(),
            command: String::new(),
            layout: Some(shape.layout),
            gpus: Some(shape.layout.gpus()),
            options: self.options(pools, &partition, shape)?,
            partition: Some(partition),
            time: longest.and_then(|times| times.into_iter().max()),
            own_ranks,
            purge_modules: self.site.purge_modules && !settings.modules.is_empty(),
            modules: settings.modules.clone(),
            points: self.points.map(|points| format!("0-{}", points - 1)),
        })
    }

    fn usual_tasks(&self, own_ranks: bool) -> Tasks {
        if own_ranks {
            Tasks::PerNode
        } else if *self.work == Work::Sweep {
            Tasks::PerGpu
        } else {
            Tasks::Once
        }
    }

    fn options(
        &self,
        pools: &[Pool<'_>],
        partition: &str,
        Shape { layout, time }: Shape,
    ) -> Result<Vec<String>, BadRequest> {
        let settings = self.settings;
        let has_gpus = layout.gpus_per_node > 0;
        let mut options = vec![
            format!("--partition={partition}"),
            format!("--nodes={}", layout.nodes),
            format!("--ntasks-per-node={}", layout.tasks_per_node),
        ];
        push_option(&mut options, "cpus-per-task", layout.cpus_per_task);
        if has_gpus {
            options.extend(self.gpu_options(pools, layout));
        }
        push_option(&mut options, "time", time);
        // The share of a GPU is counted in cores, which Slurm would otherwise take for threads.
        let takes_share = has_gpus && settings.cpus.is_none();
        if takes_share && pools.iter().any(Pool::has_threads) && self.site.directives.is_empty() {
            options.push("--hint=nomultithread".into());
        }
        if let Some(signal) = pre_limit_signal(settings) {
            // With `B:` the signal goes to the batch script, which passes it on.
            options.push(format!("--signal=B:{}", batch_signal(signal)));
        }
        if settings.requeue.is_some() {
            options.push("--requeue".into());
        }
        options.extend(self.site.directives_for(settings));
        options.extend(common_options(settings)?);
        Ok(options)
    }

    fn gpu_options(&self, pools: &[Pool<'_>], layout: TaskLayout) -> Vec<String> {
        let TaskLayout { nodes, gpus_per_node, .. } = layout;
        let mut ways = vec![self.site.gpu_option];
        // Slurm spreads a total as it finds room, and each node's tasks need their share.
        let may_be_uneven =
            nodes > 1 && pools.iter().any(|pool| pool.has_node_with_more_than(gpus_per_node));
        if self.site.gpu_option == GpuOption::Gpus && may_be_uneven {
            ways.push(GpuOption::GpusPerNode);
        }
        let kind = self.settings.gpu_type.as_deref();
        ways.into_iter().map(|way| way.asking(kind, gpus_per_node, nodes)).collect()
    }

    fn check_signal(&self, longest: Option<Minutes>) -> Result<(), BadRequest> {
        if let Some(signal) = pre_limit_signal(self.settings)
            && let Some(time) = longest
            && u64::from(signal.seconds) >= time.0 * 60
        {
            let problem = bad_request!(
                "the signal {signal} would come before the job starts, with a time limit of \
                 {time}; set --signal"
            );
            return Err(problem.of_option("signal"));
        }
        Ok(())
    }
}

/// Finds a time limit for a job that names several partitions and would otherwise ask for none.
/// Slurm gives it the default of one of them, which may be more than another allows.
fn time_for_all(pools: &[Pool<'_>]) -> Option<Minutes> {
    let default = pools.iter().filter_map(|pool| pool.rules.default_time).max()?;
    let allowed = pools.iter().filter_map(|pool| pool.rules.max_time.duration()).min()?;
    if pools.len() > 1 && default > allowed { Some(Minutes::of(default)) } else { None }
}

/// Makes one refusal of those of several partitions.
pub(super) fn joint_refusal(mut problems: Vec<BadRequest>) -> BadRequest {
    problems.dedup();
    if problems.len() == 1 {
        return problems.swap_remove(0);
    }
    let messages: Vec<String> = problems.into_iter().map(|problem| problem.message).collect();
    bad_request!("no partition fits: {}", messages.join("; "))
}
