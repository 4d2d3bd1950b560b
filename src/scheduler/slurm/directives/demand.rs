//! Turns the options that size a job into a `Demand`.

use super::Component;
use crate::model::demand::{Demand, GpuDemand, Holding, Memory};
use crate::model::hostlist::Hostlist;
use crate::model::units::{Bytes, Limit, MINUTE};
use crate::scheduler::slurm::{gres, values};

/// Why the size of a job cannot be told from its options.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum UnreadOption {
    #[error("slurmtop cannot read --{name}={value}")]
    Value { name: &'static str, value: String },
    #[error("its nodes are listed in a file; give them with --nodelist")]
    NodesInFile,
}

impl Component<'_> {
    pub fn demand(&self) -> Result<Demand, UnreadOption> {
        if self.has("nodefile") {
            return Err(UnreadOption::NodesInFile);
        }
        let (least_nodes, most_nodes) = self.read("nodes", node_range)?.unzip();
        let partitions = self.get("partition").unwrap_or_default().split(',');
        let mut demand = Demand {
            partitions: partitions.filter(|name| !name.is_empty()).map(str::to_owned).collect(),
            reservation: self.get("reservation").filter(|name| !name.is_empty()).map(str::to_owned),
            account: self.get("account").map(str::to_lowercase),
            qos: self.get("qos").map(str::to_lowercase),
            least_nodes,
            // A range that ends in 0 has no end.
            most_nodes: most_nodes.filter(|most| *most > 0),
            named_nodes: self.named_nodes()?,
            // A list that cannot be read excludes nothing, which can only widen the result.
            excluded_nodes: self
                .get("exclude")
                .and_then(|list| list.parse().ok())
                .unwrap_or_default(),
            holding: self.holding(),
            spreads: self.has("spread-job"),
            tasks: self.count("ntasks")?,
            tasks_per_node: self.count("ntasks-per-node")?,
            tasks_per_gpu: self.count("ntasks-per-gpu")?.or(self.count("ntasks-per-tres")?),
            slots_per_node: self.slots_per_node(),
            cpus_per_node: self.count("mincpus")?,
            cpus_per_task: self.count("cpus-per-task")?,
            cpus_per_gpu: self.count("cpus-per-gpu")?,
            overcommits: self.has("overcommit"),
            skips_threads: self.get("threads-per-core") == Some("1")
                || matches!(
                    self.get("hint"),
                    Some("nomultithread" | "compute_bound" | "memory_bound")
                ),
            excludes_other_users: self
                .get("exclusive")
                .is_some_and(|kind| kind.eq_ignore_ascii_case("user")),
            memory: self.memory(),
            time: self.read("time", time_limit)?,
            least_time: self.read("time-min", time_limit)?.and_then(Limit::duration),
            ..Demand::default()
        };
        // Nodes with the preferred features need not meet the constraint.
        if !self.has("prefer") {
            demand.constraint = self.get("constraint").and_then(|text| text.parse().ok());
        }
        self.add_gpus(&mut demand);
        Ok(demand)
    }

    fn read<T>(
        &self,
        name: &'static str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, UnreadOption> {
        let Some(value) = self.get(name) else { return Ok(None) };
        match parse(value.trim()) {
            Some(parsed) => Ok(Some(parsed)),
            None => Err(UnreadOption::Value { name, value: value.to_owned() }),
        }
    }

    /// Reads a count. Slurm takes one of zero for none given.
    fn count(&self, name: &'static str) -> Result<Option<u32>, UnreadOption> {
        Ok(self.read(name, values::count)?.filter(|count| *count > 0))
    }

    fn named_nodes(&self) -> Result<Hostlist, UnreadOption> {
        if self.get("nodelist").is_some_and(|list| list.contains('/')) {
            return Err(UnreadOption::NodesInFile);
        }
        // Braces hold features, which stand for all the nodes that have them.
        let hostlist = |list: &str| if list.contains('{') { None } else { list.parse().ok() };
        Ok(self.read("nodelist", hostlist)?.unwrap_or_default())
    }

    /// A size of zero asks for all that a node has, and so may one that cannot be read.
    fn memory(&self) -> Option<Memory> {
        let option = self.last_of(&["mem", "mem-per-cpu", "mem-per-gpu"])?;
        let size = values::memory(self.get(option)?.trim_end_matches(['b', 'B']));
        Some(match (option, size) {
            (_, None | Some(Bytes(0))) => Memory::Whole,
            ("mem-per-cpu", Some(size)) => Memory::PerCpu(size),
            ("mem-per-gpu", Some(size)) => Memory::PerGpu(size),
            (_, Some(size)) => Memory::PerNode(size),
        })
    }

    fn holding(&self) -> Holding {
        if self.last_of(&["exclusive", "oversubscribe"]) == Some("exclusive") {
            match self.get("exclusive").map(str::to_ascii_lowercase).as_deref() {
                None | Some("exclusive" | "allocation") => return Holding::Whole,
                Some("user" | "mcs" | "oversubscribe") => {}
                Some(_) => return Holding::PerhapsWhole,
            }
        }
        // Where the site lets jobs set cores aside, those that do get their nodes to themselves.
        if self.has("core-spec") || self.has("thread-spec") {
            return Holding::PerhapsWhole;
        }
        Holding::Part
    }

    fn slots_per_node(&self) -> Option<u32> {
        let together = self.get("extra-node-info").unwrap_or_default().split(':');
        let apart = ["sockets-per-node", "cores-per-socket", "threads-per-core"];
        let counts = together.chain(apart.into_iter().filter_map(|name| self.get(name)));
        counts
            .filter_map(|count| values::count(count.split('-').next()?))
            .reduce(u32::saturating_mul)
    }

    /// Of two counts of the same kind and type, the later one holds, in this order of options.
    fn add_gpus(&self, demand: &mut Demand) {
        type Field = fn(&mut GpuDemand) -> &mut u32;
        let options: [(&str, Field); 6] = [
            ("gpus", |gpus| &mut gpus.per_job),
            ("gpus-per-node", |gpus| &mut gpus.per_node),
            ("gres", |gpus| &mut gpus.per_node),
            ("gpus-per-socket", |gpus| &mut gpus.per_socket),
            ("tres-per-task", |gpus| &mut gpus.per_task),
            ("gpus-per-task", |gpus| &mut gpus.per_task),
        ];
        for (name, field) in options {
            let Some(value) = self.get(name) else { continue };
            let list = if name.starts_with("gpus") {
                format!("gpu:{}", value.replace(',', ",gpu:"))
            } else {
                value.to_owned()
            };
            for gpus in gres::each_requested(&list) {
                *field(demand.gpus_of(gpus.kind)) = gpus.count;
            }
        }
    }
}

/// Reads `4`, `2-8`, or the sizes to choose from, as in `1,2,4` and `2-8:2`.
fn node_range(text: &str) -> Option<(u32, u32)> {
    let mut counts = Vec::new();
    for range in text.split(',') {
        let without_step = range.split(':').next()?;
        for count in without_step.split('-') {
            counts.push(gres::gres_count(count)?);
        }
    }
    if text.contains(',') {
        counts.sort_unstable();
    }
    Some((*counts.first()?, *counts.last()?))
}

pub(super) fn time_limit(text: &str) -> Option<Limit> {
    if ["-1", "infinite", "unlimited"].contains(&text.to_ascii_lowercase().as_str()) {
        return Some(Limit::Unlimited);
    }
    let minutes = match values::count(text) {
        Some(minutes) => minutes,
        None => u32::try_from(values::duration(text)?.as_secs().div_ceil(60)).ok()?,
    };
    Some(if minutes == 0 { Limit::Unlimited } else { Limit::Of(MINUTE * minutes) })
}
