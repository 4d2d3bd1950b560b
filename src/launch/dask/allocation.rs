//! Workers on nodes that are already held: how many on each, how large, and the script that starts them.

use serde::Deserialize;

use super::size::Size;
use super::{Contact, ON_LOOPBACK, WORKER_MODULE, folder_word, usual_processes};
use crate::launch::bash::quote;
use crate::model::error::{BadRequest, bad_request};
use crate::model::node::NodeShare;
use crate::text::plural;

/// A worker that has imported Dask and nothing else takes about this much.
const LEAST_MEMORY: Size = Size(64 << 20);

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

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shape {
    pub workers: u32,
    pub threads: u32,
    pub memory: Size,
    pub gpus: u32,
}

/// Nodes whose workers have the same shape, and so can be started by one step.
#[derive(Debug, Clone, PartialEq)]
pub struct WorkerGroup {
    pub nodes: Vec<String>,
    pub shape: Shape,
}

impl AllocationOptions {
    /// `entry` is the node that this process is on, if it is one of the allocation's.
    pub fn spread(
        &self,
        shares: &[NodeShare],
        entry: Option<&str>,
    ) -> Result<Vec<WorkerGroup>, BadRequest> {
        self.check()?;
        let (own, others): (Vec<&NodeShare>, Vec<&NodeShare>) =
            shares.iter().partition(|share| Some(share.node.as_str()) == entry);
        let usable: Vec<&NodeShare> =
            own.into_iter().filter(|_| self.use_entry_node).chain(others).collect();
        let wanted = self.nodes.map_or(usable.len().max(1), |nodes| nodes as usize);
        if wanted > usable.len() {
            let less = if usable.len() < shares.len() {
                format!(", which leaves {} without the entry node", usable.len())
            } else {
                String::new()
            };
            let (wanted, held) = (plural(wanted as u64, "node"), shares.len());
            return Err(bad_request!(
                "the workers need {wanted}, and the allocation has {held}{less}"
            ));
        }
        let mut groups: Vec<WorkerGroup> = Vec::new();
        for share in &usable[..wanted] {
            let shape = self.shape(share)?;
            shape.fits_cpus(share)?;
            match groups.iter_mut().find(|group| group.shape == shape) {
                Some(group) => group.nodes.push(share.node.clone()),
                None => groups.push(WorkerGroup { nodes: vec![share.node.clone()], shape }),
            }
        }
        Ok(groups)
    }

    /// The same workers on this machine, and warnings. Threads may share its CPUs, so that a command
    /// written for a cluster can be tried on a laptop.
    pub fn locally(&self, machine: &NodeShare) -> Result<(WorkerGroup, Vec<String>), BadRequest> {
        self.check()?;
        let shape = self.shape(machine)?;
        let nodes = self.nodes.filter(|&nodes| nodes > 1).map(|nodes| {
            format!("there is no allocation, so the workers of 1 node start here, and not those of {nodes}")
        });
        let warnings = nodes
            .into_iter()
            .chain(shape.fits_cpus(machine).err().map(|error| error.message))
            .collect();
        Ok((WorkerGroup { nodes: vec![machine.node.clone()], shape }, warnings))
    }

    fn check(&self) -> Result<(), BadRequest> {
        let counts = [
            ("nodes", self.nodes),
            ("workers_per_node", self.workers_per_node),
            ("threads_per_worker", self.threads_per_worker),
        ];
        if let Some((name, _)) = counts.iter().find(|(_, count)| *count == Some(0)) {
            return Err(bad_request!("{name} must be at least 1"));
        }
        let is_pair = |pair: &str| {
            pair.split_once('=')
                .is_some_and(|(name, count)| !name.is_empty() && count.parse::<f64>().is_ok())
        };
        let resources = self.resources_per_worker.as_deref().unwrap_or_default();
        match resources.split([',', ' ']).find(|pair| !pair.is_empty() && !is_pair(pair)) {
            Some(pair) => Err(bad_request!(
                "resources_per_worker takes pairs such as GPU=2,MEM=10e9, not {pair:?}"
            )),
            None => Ok(()),
        }
    }

    fn shape(&self, share: &NodeShare) -> Result<Shape, BadRequest> {
        let (cpus, total) = (share.cpus, Size(share.memory.0));
        let asked = self.memory_per_worker.as_deref().unwrap_or("0");
        let each: Option<Size> = match asked {
            "auto" | "0" => None,
            size => Some(size.parse().map_err(|problem| format!("memory_per_worker: {problem}"))?),
        };
        let by_memory = each.map(|each| (total.0 / each.0).min(cpus.into()) as u32);
        let by_threads = self.threads_per_worker.map(|threads| cpus / threads);
        let most = by_memory.into_iter().chain(by_threads).min();
        let workers = self.workers_per_node.or(most).unwrap_or(usual_processes(cpus)).max(1);
        let fair = Size(total.0 / u64::from(workers));
        let needed = each.unwrap_or(LEAST_MEMORY);
        if needed > fair {
            return Err(bad_request!(
                "{} x {needed} = {} of memory, and {} has {total}",
                plural(workers.into(), "worker"),
                Size(needed.0.saturating_mul(workers.into())),
                share.node
            ));
        }
        Ok(Shape {
            workers,
            threads: self.threads_per_worker.unwrap_or(cpus / workers).max(1),
            memory: each.unwrap_or(if asked == "auto" { fair } else { total }),
            gpus: share.gpus,
        })
    }

    /// What one node runs. It fails as soon as a worker does.
    pub fn script(&self, cluster_name: &str, shape: Shape, contact: &Contact) -> String {
        let Shape { workers, threads, memory, .. } = shape;
        let option = |name: &str, value: &Option<String>| {
            Some(format!("--{name} {}", quote(value.as_ref()?)))
        };
        let scratch = self.worker_scratch_directory.as_deref().map(folder_word);
        let words = [
            Some(format!("{} -m {WORKER_MODULE} {}", quote(&self.python), quote(&contact.address))),
            Some(format!(
                "--nthreads {threads} --memory-limit {} --death-timeout 60 {ON_LOOPBACK}",
                memory.0
            )),
            scratch.map(|folder| format!("--local-directory {folder}")),
            option("resources", &self.resources_per_worker),
            option("interface", &self.interface),
            (self.interface.is_none() && contact.address.contains("//127.0.0.1:"))
                .then(|| "--host 127.0.0.1".into()),
        ];
        let worker =
            words.into_iter().flatten().chain(contact.tls_options()).collect::<Vec<_>>().join(" ");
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

impl Shape {
    fn fits_cpus(self, share: &NodeShare) -> Result<(), BadRequest> {
        let needed = u64::from(self.workers) * u64::from(self.threads);
        if needed <= share.cpus.into() {
            return Ok(());
        }
        let (workers, threads) =
            (plural(self.workers.into(), "worker"), plural(self.threads.into(), "thread"));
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
