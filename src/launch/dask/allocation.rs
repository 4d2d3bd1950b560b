//! Workers on nodes that are already held: how many on each, how large, and the script that starts them.

use serde::Deserialize;

use super::size::Size;
use super::{
    Contact, ON_LOOPBACK, WORKER_MODULE, blame, blame_value, folder_word, push_quoted,
    usual_processes,
};
use crate::launch::bash::quote;
use crate::model::error::{BadRequest, bad_request};
use crate::model::node::NodeShare;
use crate::text::plural;

/// A worker that has imported Dask and nothing else takes about this much.
const LEAST_MEMORY: Size = Size(64 << 20);

/// The parameters of a cluster whose workers run in an allocation, as Python sends them.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AllocationOptions {
    nodes: Option<u32>,
    workers_per_node: Option<u32>,
    threads_per_worker: Option<u32>,
    /// `auto` shares the node's memory out, and `0` or nothing lets each worker have all of it.
    memory_per_worker: Option<String>,
    resources_per_worker: Option<String>,
    worker_scratch_directory: Option<String>,
    use_entry_node: bool,
    log_level: String,
    interface: Option<String>,
    python: String,
}

/// How much memory each worker may use.
#[derive(Clone, Copy)]
enum WorkerMemory {
    WholeNode,
    EqualShare,
    Exactly(Size),
}

/// The workers of one node.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct WorkerShape {
    pub workers: u32,
    /// Of each worker, as is `memory`.
    pub threads: u32,
    pub memory: Size,
    /// Of the node. Its workers share them out.
    pub gpus: u32,
}

/// Nodes whose workers have the same shape, and so can be started by one step.
#[derive(Debug, Clone, PartialEq)]
pub struct WorkerGroup {
    pub nodes: Vec<String>,
    pub shape: WorkerShape,
}

impl AllocationOptions {
    /// Spreads the workers over an allocation. `entry` is the node that this process is on, if it is
    /// one of the allocation's.
    pub fn spread(
        &self,
        shares: &[NodeShare],
        entry: Option<&str>,
    ) -> Result<Vec<WorkerGroup>, BadRequest> {
        self.check()?;
        let mut groups: Vec<WorkerGroup> = Vec::new();
        for share in self.choose_nodes(shares, entry)? {
            let shape = self.shape(share)?;
            shape.fits_cpus(share)?;
            match groups.iter_mut().find(|group| group.shape == shape) {
                Some(group) => group.nodes.push(share.node.clone()),
                None => groups.push(WorkerGroup { nodes: vec![share.node.clone()], shape }),
            }
        }
        Ok(groups)
    }

    /// Chooses the nodes that get workers. The entry node comes first, if it may be used.
    fn choose_nodes<'a>(
        &self,
        shares: &'a [NodeShare],
        entry: Option<&str>,
    ) -> Result<Vec<&'a NodeShare>, BadRequest> {
        let is_entry = |share: &&NodeShare| Some(share.node.as_str()) == entry;
        let mut usable = Vec::new();
        if self.use_entry_node {
            usable.extend(shares.iter().filter(is_entry));
        }
        usable.extend(shares.iter().filter(|share| !is_entry(share)));
        let wanted = self.nodes.map_or(usable.len().max(1), |nodes| nodes as usize);
        if wanted <= usable.len() {
            usable.truncate(wanted);
            return Ok(usable);
        }
        let mut problem = format!(
            "the workers need {}, and the allocation has {}",
            plural(wanted as u64, "node"),
            shares.len()
        );
        if usable.len() < shares.len() {
            problem += &format!(", which leaves {} without the entry node", usable.len());
        }
        Err(if self.nodes.is_some() { blame("nodes", problem) } else { problem.into() })
    }

    /// Puts the same workers on this machine, and returns warnings too. Threads may share its CPUs,
    /// so that a command written for a cluster can be tried on a laptop.
    pub fn locally(&self, machine: &NodeShare) -> Result<(WorkerGroup, Vec<String>), BadRequest> {
        self.check()?;
        let shape = self.shape(machine)?;
        let mut warnings = Vec::new();
        if let Some(nodes @ 2..) = self.nodes {
            warnings.push(format!(
                "there is no allocation, so the workers of 1 node start here, and not those of \
                 {nodes}"
            ));
        }
        if let Err(problem) = shape.fits_cpus(machine) {
            warnings.push(problem.message);
        }
        Ok((WorkerGroup { nodes: vec![machine.node.clone()], shape }, warnings))
    }

    fn check(&self) -> Result<(), BadRequest> {
        let counts = [
            ("nodes", self.nodes),
            ("workers_per_node", self.workers_per_node),
            ("threads_per_worker", self.threads_per_worker),
        ];
        for (name, count) in counts {
            if count == Some(0) {
                return Err(blame(name, format!("{name} must be at least 1")));
            }
        }
        let resources = self.resources_per_worker.as_deref().unwrap_or_default();
        for pair in resources.split([',', ' ']) {
            if !pair.is_empty() && !is_resource(pair) {
                let problem = format!(
                    "resources_per_worker takes pairs such as GPU=2,MEM=10e9, not {pair:?}"
                );
                return Err(blame("resources_per_worker", problem));
            }
        }
        Ok(())
    }

    fn worker_memory(&self) -> Result<WorkerMemory, BadRequest> {
        match self.memory_per_worker.as_deref() {
            None | Some("0") => Ok(WorkerMemory::WholeNode),
            Some("auto") => Ok(WorkerMemory::EqualShare),
            Some(size) => size
                .parse()
                .map(WorkerMemory::Exactly)
                .map_err(|problem| blame_value("memory_per_worker", problem)),
        }
    }

    /// Counts a node's workers: as given, or else as many as fit, or else as Dask would.
    fn worker_count(&self, share: &NodeShare, memory: WorkerMemory) -> u32 {
        let by_memory = match memory {
            WorkerMemory::Exactly(each) => {
                Some((share.memory.0 / each.0).min(share.cpus.into()) as u32)
            }
            WorkerMemory::WholeNode | WorkerMemory::EqualShare => None,
        };
        let by_threads = self.threads_per_worker.map(|threads| share.cpus / threads);
        let most = [by_memory, by_threads].into_iter().flatten().min();
        self.workers_per_node.or(most).unwrap_or(usual_processes(share.cpus)).max(1)
    }

    fn shape(&self, share: &NodeShare) -> Result<WorkerShape, BadRequest> {
        let asked = self.worker_memory()?;
        let workers = self.worker_count(share, asked);
        let total = Size(share.memory.0);
        let fair = Size(total.0 / u64::from(workers));
        let (needed, memory) = match asked {
            WorkerMemory::WholeNode => (LEAST_MEMORY, total),
            WorkerMemory::EqualShare => (LEAST_MEMORY, fair),
            WorkerMemory::Exactly(each) => (each, each),
        };
        if needed > fair {
            return Err(bad_request!(
                "{} x {needed} = {} of memory, and {} has {total}",
                plural(workers.into(), "worker"),
                Size(needed.0.saturating_mul(workers.into())),
                share.node
            ));
        }
        let threads = self.threads_per_worker.unwrap_or(share.cpus / workers).max(1);
        Ok(WorkerShape { workers, threads, memory, gpus: share.gpus })
    }

    /// Writes the command that starts workers, all but their names and their number.
    fn worker_command(&self, shape: WorkerShape, contact: &Contact) -> String {
        let mut words = vec![
            format!("{} -m {WORKER_MODULE} {}", quote(&self.python), quote(&contact.address)),
            format!("--nthreads {}", shape.threads),
            format!("--memory-limit {}", shape.memory.0),
            format!("--death-timeout 60 {ON_LOOPBACK}"),
        ];
        if let Some(folder) = &self.worker_scratch_directory {
            words.push(format!("--local-directory {}", folder_word(folder)));
        }
        push_quoted(&mut words, "resources", self.resources_per_worker.as_deref());
        push_quoted(&mut words, "interface", self.interface.as_deref());
        if self.interface.is_none() && contact.address.contains("//127.0.0.1:") {
            words.push("--host 127.0.0.1".into());
        }
        words.extend(contact.tls_options());
        words.join(" ")
    }

    /// Writes what one node runs. It fails as soon as a worker does.
    pub fn script(&self, cluster_name: &str, shape: WorkerShape, contact: &Contact) -> String {
        let workers = shape.workers;
        let worker = self.worker_command(shape, contact);
        let name = format!("{}-\"${{SLURMD_NODENAME:-local}}\"", quote(cluster_name));
        let opening = format!("export DASK_LOGGING__DISTRIBUTED={}", quote(&self.log_level));
        if shape.gpus == 0 || workers == 1 {
            let number = if workers == 1 { "-0" } else { "" };
            return format!("{opening}\nexec {worker} --nworkers {workers} --name {name}{number}");
        }
        // With fewer GPUs than workers, neighbours share one.
        format!(
            r#"{opening}
for ((i = 0; i < {workers}; i++)); do (
  for variable in CUDA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES GPU_DEVICE_ORDINAL ZE_AFFINITY_MASK; do
    [[ -n ${{!variable}} ]] || continue
    IFS=, read -ra all <<<"${{!variable}}"
    first=$((i * ${{#all[@]}} / {workers})) next=$(((i + 1) * ${{#all[@]}} / {workers}))
    own=("${{all[@]:first:next > first ? next - first : 1}}")
    export "$variable=$(IFS=,; echo "${{own[*]}}")"
  done
  exec {worker} --name {name}-$i
) & done
for ((i = 0; i < {workers}; i++)); do wait -n || exit; done"#
        )
    }
}

/// Whether it is a name and an amount, as in `GPU=2`.
fn is_resource(pair: &str) -> bool {
    let Some((name, amount)) = pair.split_once('=') else { return false };
    !name.is_empty() && amount.parse::<f64>().is_ok()
}

impl WorkerShape {
    fn fits_cpus(self, share: &NodeShare) -> Result<(), BadRequest> {
        let needed = u64::from(self.workers) * u64::from(self.threads);
        if needed <= share.cpus.into() {
            return Ok(());
        }
        let workers = plural(self.workers.into(), "worker");
        let threads = plural(self.threads.into(), "thread");
        Err(bad_request!(
            "{workers} x {threads} = {needed} CPUs, and {} has {}",
            share.node,
            share.cpus
        ))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::units::Bytes;

    fn share(node: &str, cpus: u32) -> NodeShare {
        NodeShare { node: node.into(), cpus, memory: Bytes(24 << 30), gpus: 0 }
    }

    fn shape(
        workers: Option<u32>,
        threads: Option<u32>,
        memory: &str,
    ) -> Result<(u32, u32, u64), BadRequest> {
        let options = json!({"workers_per_node": workers, "threads_per_worker": threads, "memory_per_worker": memory});
        let groups = serde_json::from_value::<AllocationOptions>(options)
            .unwrap()
            .spread(&[share("a", 12)], None)?;
        Ok((groups[0].shape.workers, groups[0].shape.threads, groups[0].shape.memory.0 >> 30))
    }

    #[test]
    fn what_is_not_given_follows_from_what_is() {
        assert_eq!(shape(None, None, "auto"), Ok((4, 3, 6)));
        assert_eq!(shape(None, None, "0"), Ok((4, 3, 24)));
        assert_eq!(shape(Some(5), None, "auto"), Ok((5, 2, 4)));
        assert_eq!(shape(None, Some(5), "auto"), Ok((2, 5, 12)));
        assert_eq!(shape(None, None, "7GiB"), Ok((3, 4, 7)));
        assert_eq!(shape(None, None, "1GiB"), Ok((12, 1, 1)));
        assert_eq!(shape(None, Some(6), "7GiB"), Ok((2, 6, 7)));
    }

    #[test]
    fn a_shape_that_cannot_fit_is_refused_with_the_arithmetic() {
        assert_eq!(
            shape(Some(4), Some(4), "auto").unwrap_err().message,
            "4 workers x 4 threads = 16 CPUs, and a has 12"
        );
        assert_eq!(
            shape(Some(4), None, "7GiB").unwrap_err().message,
            "4 workers x 7.00GiB = 28.00GiB of memory, and a has 24.00GiB"
        );
        assert!(shape(None, Some(13), "auto").is_err() && shape(None, None, "25GiB").is_err());
    }

    #[test]
    fn a_bad_parameter_is_blamed_as_the_command_line_spells_it() {
        let blamed = |workers, memory| shape(Some(workers), None, memory).unwrap_err().option;
        assert_eq!(blamed(0, "auto").as_deref(), Some("workers-per-node"));
        assert_eq!(blamed(1, "lots").as_deref(), Some("memory-per-worker"));
        assert_eq!(blamed(4, "7GiB"), None, "either of the two could give way");
    }

    #[test]
    fn leaving_out_the_entry_node_needs_a_spare_one() {
        let shares = [share("a", 2), share("b", 4), share("c", 2)];
        let spread = |nodes| {
            AllocationOptions { nodes, ..AllocationOptions::default() }.spread(&shares, Some("b"))
        };
        assert!(matches!(&spread(None).unwrap()[..], [only] if only.nodes == ["a", "c"]));
        assert!(
            spread(Some(3))
                .unwrap_err()
                .message
                .ends_with("has 3, which leaves 2 without the entry node")
        );
    }
}
