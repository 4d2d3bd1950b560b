//! Finds a request that is far above what the script's earlier jobs used.

use super::{ScriptFinding, line_of};
use crate::insight::efficiency::{self, Efficiency};
use crate::model::demand::{Demand, Memory};
use crate::model::job::Job;
use crate::model::state::JobState;
use crate::model::units::{Bytes, MINUTE, brief};
use crate::plan::values::Minutes;
use crate::scheduler::slurm::directives::MEMORY_OPTIONS;

/// Fewer runs may all have been trials.
const FEWEST_RUNS: usize = 3;
/// A request is far above use if it is this many times what would do.
const FAR: u32 = 3;

/// `runs` are the script's finished jobs. Only those that completed show what the work needs, and
/// one that ran out of time or of memory shows that the others are no guide to that.
pub fn findings(script: &str, name: &str, demand: &Demand, runs: &[&Job]) -> Vec<ScriptFinding> {
    let completed = runs.iter().filter(|job| job.state == JobState::Completed);
    let completed: Vec<(&Job, Efficiency)> =
        completed.map(|job| (*job, efficiency::of(job))).collect();
    if completed.len() < FEWEST_RUNS {
        return Vec::new();
    }
    let needs_more = |suggests: fn(Efficiency) -> bool| {
        runs.iter().any(|job| job.state != JobState::Completed && suggests(efficiency::of(job)))
    };
    let mut excesses: Vec<(&[&str], Option<String>)> = vec![
        (&["cpus-per-task"], cpus(demand, &completed)),
        (&["gres", "gpus", "gpus-per-node", "gpus-per-task"], gpus(demand, &completed)),
    ];
    if !runs.iter().any(|job| job.state == JobState::Timeout) {
        excesses.push((&["time"], time(demand, &completed)));
    }
    if !needs_more(|used| used.suggestion.memory.is_some()) {
        excesses.push((&MEMORY_OPTIONS, memory(demand, &completed)));
    }
    let finding = |(options, excess): (&[&str], Option<String>)| {
        let message = format!("your last {} runs of {name} {}", completed.len(), excess?);
        Some(ScriptFinding::note(line_of(script, options), message))
    };
    excesses.into_iter().filter_map(finding).collect()
}

/// The highest figure of the runs, if each has one.
fn most<T: Ord>(
    runs: &[(&Job, Efficiency)],
    figure: impl Fn(&Job, &Efficiency) -> Option<T>,
) -> Option<T> {
    let figures: Option<Vec<T>> = runs.iter().map(|(job, used)| figure(job, used)).collect();
    figures?.into_iter().max()
}

fn time(demand: &Demand, runs: &[(&Job, Efficiency)]) -> Option<String> {
    let asked = demand.time?.duration()?;
    let took = most(runs, |_, used| used.ran)?;
    let enough = most(runs, |job, used| used.suggestion.time.or(job.time_limit.duration()))?;
    // Backfill finds room for so short a job anyway.
    if asked < enough * FAR || asked <= MINUTE * 30 {
        return None;
    }
    let Minutes(minutes) = Minutes::of(enough);
    Some(format!(
        "took at most {}, and it asks for {}, so it may wait longer than it need; \
         --time={}:{:02}:00 would do",
        brief(took),
        brief(asked),
        minutes / 60,
        minutes % 60
    ))
}

fn memory(demand: &Demand, runs: &[(&Job, Efficiency)]) -> Option<String> {
    let peak = most(runs, |_, used| used.peak_node_memory)?;
    let enough = most(runs, |_, used| used.suggestion.memory)?;
    let asked = match demand.memory? {
        Memory::PerNode(size) => size,
        Memory::PerCpu(size) => {
            let cpus = demand.cpus_per_task.unwrap_or(1).saturating_mul(tasks_per_node(demand));
            Bytes(size.0.saturating_mul(cpus.into()))
        }
        Memory::PerGpu(_) | Memory::Whole => return None,
    };
    if asked.0 / u64::from(FAR) < enough.0 {
        return None;
    }
    Some(format!(
        "used at most {peak} on a node, and it asks for {asked}, so it may wait longer than it \
         need; --mem={}M would do",
        enough.0 >> 20
    ))
}

fn tasks_per_node(demand: &Demand) -> u32 {
    let spread = demand.tasks.zip(demand.most_nodes).map(|(tasks, nodes)| tasks / nodes);
    demand.tasks_per_node.or(spread).unwrap_or(1)
}

fn cpus(demand: &Demand, runs: &[(&Job, Efficiency)]) -> Option<String> {
    let asked = demand.cpus_per_task?;
    let enough = most(runs, |_, used| Some(used.suggestion.cpus?.per_task))?;
    // The cores that go with a GPU are seldom of use to anyone else.
    if asked / FAR < enough || !demand.gpus.is_empty() {
        return None;
    }
    Some(format!(
        "left most of their CPUs idle, and it asks for {asked} a task, which are charged all the \
         same; --cpus-per-task={enough} would do"
    ))
}

fn gpus(demand: &Demand, runs: &[(&Job, Efficiency)]) -> Option<String> {
    if demand.gpus.is_empty() || !runs.iter().all(|(_, used)| used.suggestion.no_gpus) {
        return None;
    }
    Some("never used their GPUs, which are charged all the same; ask for none".into())
}
