//! What a launch will submit. Plans are kept in journals, so their fields are only ever added to.

pub mod batch;
pub mod dask;
pub mod edits;
pub mod layout;
pub mod node_files;
pub mod pipeline;
pub mod points;
pub mod run;
pub mod script_text;
pub mod settings;
pub mod stored;
pub mod values;

use serde::{Deserialize, Serialize};

use crate::model::tasks::TaskSet;
use crate::plan::layout::TaskLayout;
use crate::plan::pipeline::{Pipeline, PipelineNode};
use crate::plan::script_text::ScriptText;
use crate::plan::settings::LaunchSettings;
use crate::plan::values::Minutes;

/// A larger launch is refused before it is expanded.
pub const MOST_JOBS: u64 = 100_000;

/// What the jobs run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    /// The shell lines in the settings.
    Sweep,
    /// The one shell line in the settings, run once. `logs` is a folder, which may have `%j` in it.
    Line { logs: Option<String> },
    /// A program and its arguments, each already quoted for bash.
    Program(Vec<String>),
    /// The user's own batch script.
    Script { file_name: String, text: ScriptText, args: Vec<String> },
    /// Its nodes have work and settings of their own.
    Pipeline(#[serde(deserialize_with = "stored::pipeline")] Pipeline),
    /// Its one spec goes in any number of times, each with a number of its own.
    Dask(dask::DaskCluster),
}

/// The jobs of a launch, fitted to a cluster, and the request that they were made from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    #[serde(deserialize_with = "stored::work")]
    pub work: Work,
    /// As the user gave them, so that a retry can change some and plan again.
    #[serde(deserialize_with = "stored::settings")]
    pub settings: LaunchSettings,
    pub cluster: String,
    pub log_name: String,
    /// GPU counts outermost, then commands.
    pub specs: Vec<Spec>,
}

/// One job, or one for each point of the grid.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    pub name: String,
    pub command: String,
    /// `None` for the user's own script, which lays itself out.
    pub layout: Option<TaskLayout>,
    pub gpus: Option<u32>,
    pub partition: Option<String>,
    /// The longest that one run can last, if anything bounds it.
    pub time: Option<Minutes>,
    pub own_ranks: bool,
    /// For sbatch, as `--key=value`.
    pub options: Vec<String>,
    pub purge_modules: bool,
    pub modules: Vec<String>,
    /// The indices of the points, such as `0-11`, if it goes in as arrays.
    pub points: Option<String>,
}

impl Spec {
    pub fn point_set(&self) -> Option<TaskSet> {
        Some(TaskSet::parse(self.points.as_deref()?).ok()?.1)
    }
}

impl Plan {
    pub fn name(&self) -> &str {
        if self.settings.name.is_none()
            && let Some(pipeline) = self.pipeline()
        {
            return &pipeline.name;
        }
        self.specs.first().map_or("", |spec| &spec.name)
    }

    pub fn job_count(&self) -> u64 {
        self.specs.iter().map(|spec| spec.point_set().map_or(1, |set| u64::from(set.count()))).sum()
    }

    /// Whether its size and its indices are in range. Those of a plan from a file may not be.
    pub fn is_sound(&self) -> bool {
        let is_ordered = |(index, node): (usize, &PipelineNode)| {
            node.parents.iter().chain(&node.row_parents).all(|parent| *parent < index)
        };
        self.job_count() <= MOST_JOBS
            && self.pipeline().is_none_or(|Pipeline { nodes, .. }| {
                nodes.len() == self.specs.len() && nodes.iter().enumerate().all(is_ordered)
            })
    }

    pub fn pipeline(&self) -> Option<&Pipeline> {
        if let Work::Pipeline(pipeline) = &self.work { Some(pipeline) } else { None }
    }

    pub fn dask(&self) -> Option<&dask::DaskCluster> {
        if let Work::Dask(cluster) = &self.work { Some(cluster) } else { None }
    }

    /// Whether the ids in its journal are Slurm's.
    pub fn has_slurm_jobs(&self) -> bool {
        self.dask().is_none_or(|cluster| cluster.manager == Some(dask::Manager::Slurm))
    }

    pub fn work_of(&self, spec: usize) -> &Work {
        self.pipeline().map_or(&self.work, |pipeline| &pipeline.nodes[spec].work)
    }

    /// The user's own script, if that is what a spec runs.
    pub fn script_of(&self, spec: usize) -> Option<&ScriptText> {
        if let Work::Script { text, .. } = self.work_of(spec) { Some(text) } else { None }
    }

    pub fn settings_of(&self, spec: usize) -> &LaunchSettings {
        self.pipeline().map_or(&self.settings, |pipeline| &pipeline.nodes[spec].settings)
    }

    /// How many of a spec's tasks may run at once.
    pub fn throttle(&self, spec: usize) -> Option<u32> {
        self.settings_of(spec).max_running.or_else(|| self.specs[spec].point_set()?.throttle())
    }

    /// The specs that must complete before this one starts.
    pub fn parents_of(&self, spec: usize) -> &[usize] {
        self.pipeline().map_or(&[], |pipeline| &pipeline.nodes[spec].parents)
    }

    /// Those of them of which each row waits only for the same row.
    pub fn row_parents_of(&self, spec: usize) -> &[usize] {
        self.pipeline().map_or(&[], |pipeline| &pipeline.nodes[spec].row_parents)
    }

    pub fn node_name(&self, spec: usize) -> Option<&str> {
        Some(&self.pipeline()?.nodes[spec].name)
    }

    pub fn values(&self, spec: usize, point: u32) -> Vec<(&str, &str)> {
        self.settings_of(spec).values_at(point)
    }

    /// Writes a point's values, as in `lr=0.1 seed=2`, if it has any.
    pub fn values_text(&self, spec: usize, point: u32) -> Option<String> {
        let values = self.values(spec, point);
        let pairs: Vec<String> =
            values.iter().map(|(name, value)| format!("{name}={value}")).collect();
        if pairs.is_empty() { None } else { Some(pairs.join(" ")) }
    }

    /// Names what a version must know, to read this plan rightly.
    pub fn needs(&self) -> Vec<String> {
        let mut needs = Vec::new();
        if (0..self.specs.len()).any(|spec| self.settings_of(spec).paired) {
            needs.push(stored::PAIRED_VALUES.to_owned());
        }
        needs
    }
}
