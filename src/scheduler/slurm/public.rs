//! What of a reply may be shown to every user. Only fields that are listed are kept, so one that a later
//! release of Slurm adds stays out.

use std::collections::HashMap;
use std::hash::BuildHasher;

use foldhash::fast::FixedState;

use super::frame::ReplyLayout;
use super::{Tool, body, redact, scontrol};
use crate::query::Query;

/// Besides the impersonal ones. They say who may use a partition or a node.
const ACCESS: [&str; 7] =
    ["State", "AllowGroups", "DenyGroups", "AllowAccounts", "DenyAccounts", "Owner", "MCS_label"];
/// These move while a job stays as it is.
const RESTLESS: [&str; 5] = ["TimeUsed", "PriorityLong", "StartTime", "EndTime", "SchedNodes"];

/// Rewrites a reply that has been read without fault. A site's banner is left out too.
pub fn stdout(tool: Tool, query: &Query, layout: &ReplyLayout, stdout: &[u8]) -> Option<Vec<u8>> {
    let rows = body::of(tool, layout, stdout).ok()?;
    match query {
        Query::PublicJobs | Query::Partitions => {
            Some([layout.line(str::to_owned).as_bytes(), rows].concat())
        }
        Query::Nodes | Query::PartitionRules => {
            let is_public = |key: &str| redact::is_impersonal(key) || ACCESS.contains(&key);
            Some(scontrol::only(rows, is_public).into_bytes())
        }
        _ => None,
    }
}

/// For each user id in a reply of `squeue`, a number that changes when that user's jobs do.
pub fn fingerprints(layout: &ReplyLayout, stdout: &[u8]) -> Option<HashMap<u32, u64>> {
    let lasting = layout.columns.iter().filter(|name| !RESTLESS.contains(&name.as_str()));
    let columns: Vec<_> = lasting.map(|name| layout.column(name)).collect();
    let owner = layout.column("UserID");
    let mut users: HashMap<u32, u64> = HashMap::new();
    let mut fields = Vec::new();
    let listing = layout.rows(body::of(Tool::Squeue, layout, stdout).ok()?, |row| {
        fields.clear();
        fields.extend(columns.iter().map(|&column| row.bytes(column)));
        let sum = users.entry(row.get(owner).parse().ok()?).or_default();
        *sum = sum.wrapping_add(FixedState::default().hash_one(&fields));
        Some(())
    });
    if listing.broken_rows == 0 { Some(users) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_keeps_why_it_is_drained_and_loses_its_comment() {
        let generated = "NodeName=n1 CPUTot=8 OS=Linux 6.1 NodeAddr=10.0.0.1 State=IDLE+DRAIN \
                         Reason=fan [root@1800000000] Comment=see /etc/x Extra=y\n";
        let public =
            stdout(Tool::Scontrol, &Query::Nodes, &ReplyLayout::default(), generated.as_bytes());
        assert_eq!(public.unwrap(), b"NodeName=n1 CPUTot=8 State=IDLE+DRAIN Reason=fan\n");
    }

    #[test]
    fn only_the_owner_of_a_job_that_changes_gets_another_fingerprint() {
        let layout = ReplyLayout::new(&["UserID", "State", "TimeUsed"], &["Name"], "T");
        let of = |state: &str, time: &str| {
            let rows = format!("1\x1f{state}\x1f{time}\x1fa~T\n2\x1fRUNNING\x1f{time}\x1fb~T\n");
            fingerprints(&layout, rows.as_bytes()).unwrap()
        };
        let (before, later, ended) = (of("RUNNING", "1"), of("RUNNING", "2"), of("FAILED", "2"));
        assert_eq!(before, later);
        assert_eq!((before[&1] == ended[&1], before[&2] == ended[&2]), (false, true));
    }
}
