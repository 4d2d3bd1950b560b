//! The most that the jobs of a plan can cost, by what Slurm would allocate to each.

use std::collections::HashMap;

use crate::insight::allocation::{self, Allocation, Unbounded};
use crate::model::demand::CountRange;
use crate::model::units::Limit;
use crate::plan::values::Minutes;
use crate::plan::{Plan, Spec};
use crate::query::readings::Readings;
use crate::scheduler::slurm::batch_script;
use crate::scheduler::slurm::directives::{Directives, UnreadOption};

/// Why a job has no highest cost.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum NoBound {
    #[error(transparent)]
    Allocation(#[from] Unbounded),
    #[error(transparent)]
    Option(#[from] UnreadOption),
    #[error("SLURM_HOSTFILE lists its nodes in a file; unset that")]
    HostFile,
    #[error("it calls `scontrol requeue`, and so may run any number of times")]
    RequeuesItself,
    #[error("a Dask cluster has no fixed size")]
    NoFixedSize,
}

/// What one job of a spec may hold and cost.
#[derive(Debug, Clone, PartialEq)]
pub struct JobCost {
    /// One for each of its components.
    allocations: Result<Vec<Allocation>, NoBound>,
    runs: Runs,
}

/// How often a job can run to its time limit by its own doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Runs {
    AtMost(u32),
    /// It is signalled before its limit, and nothing counts its requeues. Some programs, such as
    /// Lightning, then requeue the job without being asked.
    OnceUnlessRequeued,
    Endless,
}

impl JobCost {
    pub fn gpu_hours(&self) -> Result<f64, NoBound> {
        let allocations = self.allocations.as_ref().map_err(Clone::clone)?;
        let once = allocations.iter().map(Allocation::gpu_hours).sum::<Result<f64, _>>()?;
        match self.runs {
            Runs::AtMost(runs) => Ok(once * f64::from(runs)),
            Runs::Endless if once > 0.0 => Err(NoBound::RequeuesItself),
            Runs::Endless | Runs::OnceUnlessRequeued => Ok(once),
        }
    }

    /// Whether its program could requeue it, and so cost more than is counted.
    pub fn may_requeue_itself(&self) -> bool {
        self.runs == Runs::OnceUnlessRequeued && self.gpus().is_some_and(|gpus| gpus.most > 0)
    }

    pub fn gpus(&self) -> Option<CountRange> {
        self.allocations.as_ref().ok()?.iter().map(|each| each.size.gpus).reduce(CountRange::plus)
    }

    fn time(&self) -> Option<Minutes> {
        let limits = self.allocations.as_ref().ok()?.iter().map(|each| each.time);
        let times: Option<Vec<_>> = limits.map(Limit::duration).collect();
        times?.into_iter().max().map(Minutes::of)
    }

    /// Writes down in the spec what its job will get. A count that Slurm may choose is not written.
    pub fn note_in(&self, spec: &mut Spec) {
        let exact = self.gpus().and_then(CountRange::exact);
        spec.gpus = exact.or(spec.layout.map(|layout| layout.gpus()));
        if self.allocations.is_ok() {
            spec.time = self.time();
        }
    }
}

/// Works out the cost of one job of each spec. `has_host_file` says whether `sbatch` will find a
/// file of nodes in its environment.
pub fn of_jobs(plan: &Plan, has_host_file: bool, readings: &Readings<'_>) -> Vec<JobCost> {
    // Most specs of a large plan differ only in their command.
    let mut known = HashMap::new();
    let mut costs = Vec::with_capacity(plan.specs.len());
    for (index, spec) in plan.specs.iter().enumerate() {
        let script = plan.script_of(index);
        let (directives, allocations) = known.entry((script, &spec.options)).or_insert_with(|| {
            let directives = plan.directives(index);
            let allocations = allocations(&directives, has_host_file, readings);
            (directives, allocations)
        });
        costs.push(JobCost {
            allocations: allocations.clone(),
            runs: runs(plan, index, directives),
        });
    }
    costs
}

fn allocations(
    directives: &Directives,
    has_host_file: bool,
    readings: &Readings<'_>,
) -> Result<Vec<Allocation>, NoBound> {
    let mut allocations = Vec::new();
    for component in directives.components() {
        if has_host_file && !component.has("nodelist") && !component.has("nodes") {
            return Err(NoBound::HostFile);
        }
        allocations.push(allocation::resolve(&component.demand()?, readings)?);
    }
    Ok(allocations)
}

fn runs(plan: &Plan, spec: usize, directives: &Directives) -> Runs {
    let settings = plan.settings_of(spec);
    if let Some(requeues) = settings.requeue {
        return Runs::AtMost(requeues.saturating_add(1));
    }
    if directives.last_of(&["requeue", "no-requeue"]) == Some("no-requeue") {
        return Runs::AtMost(1);
    }
    let calls_requeue = match plan.script_of(spec) {
        Some(text) => batch_script::calls_requeue(&text.to_text()),
        None => {
            let mut lines = settings.setup.iter().chain([&plan.specs[spec].command]);
            lines.any(|lines| batch_script::calls_requeue(lines))
        }
    };
    if calls_requeue {
        Runs::Endless
    } else if directives.has("signal") {
        Runs::OnceUnlessRequeued
    } else {
        Runs::AtMost(1)
    }
}
