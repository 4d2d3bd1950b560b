//! Reads `scontrol show nodes`.

use compact_str::CompactString;

use super::{REASON, Record, first_of, records};
use crate::model::listing::Listing;
use crate::model::node::Node;
use crate::model::units::Bytes;
use crate::scheduler::slurm::{gres, node_state, values};

/// Keys that may follow a node's reason, and so end it.
const AFTER_REASON: [&str; 4] = [" Comment=", " Extra=", " InstanceId=", " ReservationName="];

pub fn nodes(stdout: &[u8]) -> Listing<Node> {
    records(stdout, &["NodeName="], node)
}

fn node(record: &Record<'_>) -> Option<Node> {
    let memory = |key| values::memory(record.get(key));
    let cpus = record.count("CPUEfctv").or(record.count("CPUTot"))?;
    let system_memory = memory("MemSpecLimit").map_or(0, |bytes| bytes.0);
    Some(Node {
        name: record.get("NodeName").into(),
        state: node_state::read(record.get("State")),
        state_text: CompactString::from_str_to_lowercase(record.get("State")),
        service: node_state::service(record.get("State")),
        is_reserved: node_state::is_reserved(record.get("State")),
        is_owned: record.optional("Owner").or(record.optional("MCS_label")).is_some(),
        partitions: record.list("Partitions"),
        features: record.optional("AvailableFeatures").unwrap_or_default(),
        cpus,
        cores: cores(record).unwrap_or(cpus).min(cpus),
        sockets: record.count("Sockets").unwrap_or(1),
        cpus_used: record.count("CPUAlloc")?,
        memory: Bytes(memory("RealMemory")?.0.saturating_sub(system_memory)),
        memory_used: memory("AllocMem")?,
        gpus: gres::node_gpus(record.get("Gres"), record.get("GresUsed")),
        reason: node_reason(record.free_text).map(str::to_owned),
    })
}

/// A node's cores, without those set aside for the system.
fn cores(record: &Record<'_>) -> Option<u32> {
    let all = record.count("Sockets")?.saturating_mul(record.count("CoresPerSocket")?);
    Some(all.saturating_sub(record.count("CoreSpecCount").unwrap_or(0)))
}

/// The administrator's words on why a node is out of service.
pub(super) fn node_reason(free_text: &str) -> Option<&str> {
    let (_, rest) = free_text.split_once(REASON)?;
    let reason = rest[..first_of(&AFTER_REASON, rest)].trim_end();
    // Slurm appends `[user@time]`.
    match reason.rsplit_once(" [") {
        Some((words, stamp)) if stamp.contains('@') => Some(words),
        _ => Some(reason),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::node::NodeState;

    #[test]
    fn a_drain_reason_cannot_change_another_field() {
        let generated = "NodeName=n1 CPUAlloc=2 CPUTot=8 OS=Linux 6.1 #1 SMP RealMemory=1024 AllocMem=0 State=IDLE+DRAIN \
                         Partitions=a,b Reason=fan State=IDLE\nGres=gpu:9 [root@1800000000] Comment=x\nNodeName=n2 CPUTot=oops\n";
        let listing = nodes(generated.as_bytes());
        let node = &listing.rows[0];
        assert_eq!(
            (node.state, node.gpus.len(), node.partitions.len()),
            (NodeState::Unavailable, 0, 2)
        );
        assert_eq!(
            (node.reason.as_deref(), listing.broken_rows),
            (Some("fan State=IDLE\nGres=gpu:9"), 1)
        );
    }
}
