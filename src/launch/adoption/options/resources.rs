//! Takes a job's nodes, CPUs, GPUs and memory from the controller's account of its request, or else
//! from accounting's totals.

use super::{Options, demand_of, is_memory};
use crate::launch::adoption::recovery::Traces;
use crate::model::demand::Memory;
use crate::model::detail::Detail;
use crate::model::policy::DefaultMemory;
use crate::model::units::Bytes;
use crate::plan::values::Mebibytes;
use crate::scheduler::slurm::directives::Directives;
use crate::scheduler::slurm::directives::submit_line::SbatchOption;
use crate::scheduler::slurm::job_request::{self, JobRequest};

const GPU_OPTIONS: [&str; 5] =
    ["gres", "gpus", "gpus-per-node", "gpus-per-socket", "gpus-per-task"];
/// With any of these, Slurm works out the number of tasks itself.
const IMPLY_TASKS: [&str; 3] = ["ntasks-per-node", "ntasks-per-gpu", "ntasks-per-socket"];
/// With any of these, a job's CPUs are not simply its tasks times the CPUs of each.
const SHAPE_CPUS: [&str; 9] = [
    "cpus-per-gpu",
    "ntasks-per-gpu",
    "gpus-per-task",
    "mincpus",
    "exclusive",
    "overcommit",
    "hint",
    "threads-per-core",
    "ntasks-per-core",
];

impl Options {
    /// Takes the controller's account of the request. Where the command line is known, that is left to
    /// say what the controller may have derived or filled in.
    pub(super) fn take_request(
        &mut self,
        request: &JobRequest,
        traces: &Traces<'_>,
        asked: &Directives,
    ) {
        let has_line = traces.submit_line.is_some();
        let demand = demand_of(asked);
        let words: Vec<String> = request.options.iter().map(SbatchOption::word).collect();
        let recorded = Directives::default().with(&words);
        let record = demand_of(&recorded);
        let has_other_gpus = demand.gpus != record.gpus
            && !record.gpus.is_empty()
            && (demand.gpus.is_empty() || !has_line);
        if has_other_gpus {
            self.removed.extend(GPU_OPTIONS);
            self.added.retain(|option| !GPU_OPTIONS.contains(&option.name.as_str()));
        }
        let implies_tasks =
            [asked, &recorded].iter().any(|said| said.last_of(&IMPLY_TASKS).is_some());
        for option in &request.options {
            let name = option.name.as_str();
            let differs = asked.get(name) != option.value.as_deref() || !asked.has(name);
            let is_wanted = match name {
                _ if is_memory(option) => {
                    demand.memory != record.memory
                        && (demand.memory.is_some()
                            || !is_default(record.memory, traces.default_memory))
                }
                _ if GPU_OPTIONS.contains(&name) => {
                    has_other_gpus || (!has_line && !asked.has(name) && demand.gpus.is_empty())
                }
                "cpus-per-task" => {
                    record.cpus_per_task != demand.cpus_per_task.or(Some(1))
                        && !asked.has("cpus-per-gpu")
                        && !recorded.has("cpus-per-gpu")
                }
                "ntasks" if demand.tasks.is_some() => differs,
                "ntasks" => !has_line && !implies_tasks && record.tasks > record.least_nodes,
                "nodes" => {
                    let least = demand.least_nodes.unwrap_or(1);
                    let most = demand.most_nodes.unwrap_or(1);
                    let fits =
                        record.least_nodes.is_none_or(|count| (least..=most).contains(&count));
                    !fits && (!has_line || asked.has("nodes"))
                }
                "exclude" | "nice" => differs,
                _ => differs && !has_line,
            };
            if is_wanted {
                self.set(option.clone());
            }
        }
    }

    /// Takes the totals that accounting has, where the options do not come to them.
    pub(super) fn take_totals(&mut self, traces: &Traces<'_>, detail: &Detail, asked: &Directives) {
        let demand = demand_of(asked);
        let totals = job_request::totals(traces.job, detail);
        let nodes = totals.nodes.unwrap_or(1).max(1);
        if nodes > 1 && !asked.has("nodes") && traces.submit_line.is_none() {
            self.set(SbatchOption::new("nodes", nodes));
        }
        if let Some(gpus @ 1..) = totals.gpus
            && demand.gpus.is_empty()
            && !asked.has("exclusive")
        {
            let kind =
                totals.gpu_type.as_deref().map(|kind| format!("{kind}:")).unwrap_or_default();
            self.set(SbatchOption::new("gpus", format!("{kind}{gpus}")));
        }
        let tasks =
            demand.tasks.unwrap_or(nodes.saturating_mul(demand.tasks_per_node.unwrap_or(1)));
        let Some(cpus @ 1..) = totals.cpus else { return };
        if asked.last_of(&SHAPE_CPUS).is_none()
            && cpus.is_multiple_of(tasks)
            && cpus / tasks != demand.cpus_per_task.unwrap_or(1)
        {
            self.set(SbatchOption::new("cpus-per-task", cpus / tasks));
        }
        let Some(Bytes(memory @ 1..)) = totals.memory else { return };
        let per_cpu = Bytes(memory / u64::from(cpus));
        let per_node = Bytes(memory / u64::from(nodes));
        let mebibytes = |size: Bytes| format!("{}M", Mebibytes::of(size).0);
        // Some sites refuse `--mem`, so it is added only where the default cannot explain the record.
        let may_be_default = match traces.default_memory {
            _ if traces.has_default_per_gpu && totals.gpus > Some(0) => true,
            DefaultMemory::PerCpu(size) => size == per_cpu,
            DefaultMemory::PerNode(size) => size == per_node,
            DefaultMemory::Unset => true,
        };
        match demand.memory {
            Some(Memory::PerCpu(size)) if size != per_cpu => {
                self.set(SbatchOption::new("mem-per-cpu", mebibytes(per_cpu)));
            }
            Some(Memory::PerNode(size)) if size != per_node => {
                self.set(SbatchOption::new("mem", mebibytes(per_node)));
            }
            None if !may_be_default => {
                self.set(SbatchOption::new("mem", mebibytes(per_node)));
            }
            _ => {}
        }
    }
}

fn is_default(memory: Option<Memory>, default: DefaultMemory) -> bool {
    match (memory, default) {
        (Some(Memory::PerCpu(size)), DefaultMemory::PerCpu(usual))
        | (Some(Memory::PerNode(size)), DefaultMemory::PerNode(usual)) => size == usual,
        (Some(Memory::Whole), DefaultMemory::Unset) | (None, _) => true,
        _ => false,
    }
}
