//! What a running job has been doing, gathered from one `sstat` after another.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::time::Duration;

use super::hostlist::Hostlist;
use super::units::Bytes;
use super::usage::{GpuLoad, StepUse};

/// CPU times are whole seconds, so looks that are closer than this are not compared.
const SHORTEST_SPAN: Duration = Duration::from_secs(10);
/// The number of busy CPUs that is about one.
const ONE_CPU: RangeInclusive<f64> = 0.5..=1.5;

/// The steps of one job at one moment.
#[derive(Debug, Clone, PartialEq)]
pub struct Look {
    /// On the steady clock.
    pub at: Duration,
    /// How long the job had run.
    pub ran: Duration,
    pub steps: Vec<StepUse>,
}

impl Look {
    pub fn cpu_time(&self) -> Duration {
        let times = self.steps.iter().filter_map(|step| step.cpu_time);
        times.fold(Duration::ZERO, Duration::saturating_add)
    }

    /// The CPU time of the task that has used most.
    pub fn busiest_task(&self) -> Duration {
        self.steps.iter().filter_map(StepUse::busiest_task).max().unwrap_or_default()
    }

    pub fn memory(&self) -> Option<Bytes> {
        let used = self.steps.iter().filter_map(|step| step.memory);
        used.reduce(|sum, used| Bytes(sum.0.saturating_add(used.0)))
    }

    pub fn gpus(&self) -> GpuLoad {
        self.steps.iter().map(|step| step.gpus).sum()
    }

    /// The peaks of each step's busiest task, added up. Only zero, and a rise, mean anything.
    pub fn gpu_peak(&self) -> GpuLoad {
        self.steps.iter().map(|step| step.gpu_peak).sum()
    }

    /// Whether its steps reach this many nodes.
    pub fn reaches(&self, nodes: u32) -> bool {
        let lists = self.steps.iter().filter_map(|step| step.node_list.parse::<Hostlist>().ok());
        let mut names = HashSet::new();
        for hosts in lists {
            if hosts.count() >= nodes.into() {
                return true;
            }
            names.extend(hosts.names());
        }
        names.len() >= nodes as usize
    }

    pub fn has_extern_step(&self) -> bool {
        self.steps.iter().any(|step| step.step == "extern")
    }

    /// Whether the numbers of its steps show that an earlier one has ended.
    pub fn lacks_a_step(&self) -> bool {
        let numbers = || self.steps.iter().filter_map(|step| step.step.parse::<usize>().ok());
        numbers().max().is_some_and(|last| last >= numbers().count())
    }

    /// The steps that have done anything. A glance from outside, such as `nvidia-smi`, is not one.
    fn working_steps(&self) -> HashSet<&str> {
        let working = self.steps.iter().filter(|step| step.cpu_time > Some(Duration::ZERO));
        working.map(|step| step.step.as_str()).filter(|step| step.parse::<u32>().is_ok()).collect()
    }

    /// How many CPUs were busy since an earlier look, unless a step has come or gone.
    fn busy_cpus_since(&self, earlier: &Self) -> Option<f64> {
        if self.working_steps() != earlier.working_steps() {
            return None;
        }
        let used = self.cpu_time().checked_sub(earlier.cpu_time())?;
        Some(used.as_secs_f64() / self.at.saturating_sub(earlier.at).as_secs_f64())
    }
}

/// A row of looks that all found a job's GPUs at rest.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct GpuRest {
    pub span: Duration,
    pub looks: u32,
    /// The most CPUs that were busy between two of the looks.
    pub busy_cpus: f64,
}

/// The latest look at a job, and what the earlier ones add to it.
#[derive(Debug, Clone, PartialEq)]
pub struct Activity {
    latest: Look,
    /// Between the last two looks.
    busy_cpus: Option<f64>,
    on_one_cpu: Duration,
    gpu_rest: Option<GpuRest>,
    has_unseen_gpu_work: bool,
}

impl Activity {
    pub fn new(look: Look) -> Self {
        Self {
            busy_cpus: None,
            on_one_cpu: Duration::ZERO,
            gpu_rest: first_rest(&look),
            has_unseen_gpu_work: false,
            latest: look,
        }
    }

    pub fn add(&mut self, look: Look) {
        let span = look.at.saturating_sub(self.latest.at);
        if span < SHORTEST_SPAN {
            return;
        }
        self.busy_cpus = look.busy_cpus_since(&self.latest);
        self.on_one_cpu = match self.busy_cpus {
            Some(busy) if ONE_CPU.contains(&busy) => self.on_one_cpu + span,
            _ => Duration::ZERO,
        };
        // A peak that has risen shows work between the looks.
        let rests = look.gpus().percent == Some(0) && look.gpu_peak() == self.latest.gpu_peak();
        self.gpu_rest = match (self.gpu_rest, self.busy_cpus) {
            (Some(rest), Some(busy)) if rests => Some(GpuRest {
                span: rest.span + span,
                looks: rest.looks + 1,
                busy_cpus: rest.busy_cpus.max(busy),
            }),
            _ => first_rest(&look),
        };
        self.latest = look;
    }

    /// Takes note that the GPUs themselves say that they are busy.
    pub fn note_busy_gpus(&mut self) {
        self.gpu_rest = None;
        self.has_unseen_gpu_work |= self.latest.gpu_peak().percent == Some(0);
    }

    pub fn latest(&self) -> &Look {
        &self.latest
    }

    /// How many CPUs were busy between the last two looks.
    pub fn busy_cpus(&self) -> Option<f64> {
        self.busy_cpus
    }

    /// For how long, up to the latest look, about one CPU has been busy.
    pub fn on_one_cpu(&self) -> Duration {
        self.on_one_cpu
    }

    /// Whether the last two looks show more or fewer than about one busy CPU.
    pub fn has_left_one_cpu(&self) -> bool {
        self.busy_cpus.is_some_and(|busy| !ONE_CPU.contains(&busy))
    }

    pub fn gpu_rest(&self) -> Option<GpuRest> {
        self.gpu_rest
    }

    /// Whether its GPUs have been busy with work of which Slurm has seen nothing.
    pub fn has_unseen_gpu_work(&self) -> bool {
        self.has_unseen_gpu_work && self.latest.gpu_peak().percent == Some(0)
    }
}

fn first_rest(look: &Look) -> Option<GpuRest> {
    if look.gpus().percent != Some(0) {
        return None;
    }
    Some(GpuRest { span: Duration::ZERO, looks: 1, busy_cpus: 0.0 })
}
