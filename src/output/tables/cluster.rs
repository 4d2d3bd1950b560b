//! Partitions, nodes, and who holds them.

use std::collections::HashMap;

use crate::config::Role;
use crate::insight::load::PartitionLoad;
use crate::insight::users::Holder;
use crate::model::backlog::Backlog;
use crate::model::id::JobId;
use crate::model::node::{Node, NodeState};
use crate::output::describe::{self, or_unknown};
use crate::output::table::Align::{Capped, Left, Right};
use crate::output::table::{Cell, Column, Table};

pub fn partitions(loads: &[PartitionLoad], backlog: Option<&Backlog>) -> Table {
    let columns = &[
        Column("PARTITION", Left, 0),
        Column("AVAIL", Left, 1),
        Column("LIMIT", Right, 5),
        Column("LOAD", Right, 0),
        Column("NODES A/I/O/T", Right, 2),
        Column("CPUS A/I/O/T", Right, 3),
        Column("GPUS A/I/O/T", Right, 4),
        Column("WAITING", Right, 0),
        Column("FREE", Left, 0),
    ];
    Table { columns, rows: loads.iter().map(|load| partition_row(load, backlog)).collect() }
}

fn partition_row(
    PartitionLoad { partition, load }: &PartitionLoad,
    backlog: Option<&Backlog>,
) -> Vec<Cell> {
    let free: Vec<String> = describe::free(load)
        .into_iter()
        .map(|(capacity, kind)| format!("{} {kind}", capacity.free))
        .collect();
    let cells = [
        format!("{}{}", partition.name, if partition.is_default { "*" } else { "" }),
        partition.availability.to_string(),
        describe::limit(partition.time_limit),
        load.scarce().percent_used().map(|percent| format!("{percent}%")).unwrap_or_default(),
        describe::capacity(load.nodes),
        describe::capacity(load.cpus),
        if load.has_gpus() { describe::capacity(load.gpus) } else { String::new() },
        or_unknown(backlog.map(|backlog| backlog.waiting_in(&partition.name))),
        free.join(", "),
    ];
    cells.map(Cell::from).into()
}

/// Lists nodes. `jobs` has the jobs on each by the node's name, if they are known.
pub fn nodes(nodes: &[&Node], jobs: Option<&HashMap<String, Vec<&JobId>>>) -> Table {
    let columns = &[
        Column("NODE", Left, 0),
        Column("STATE", Capped, 0),
        Column("CPUS", Right, 0),
        Column("MEMORY", Right, 2),
        Column("GPUS", Left, 0),
        Column("PARTITIONS", Capped, 3),
        Column("JOBS", Capped, 1),
        Column("REASON", Left, 0),
    ];
    Table { columns, rows: nodes.iter().map(|node| node_row(node, jobs)).collect() }
}

fn node_row(node: &Node, jobs: Option<&HashMap<String, Vec<&JobId>>>) -> Vec<Cell> {
    let role = match node.state {
        NodeState::Idle | NodeState::PoweredDown => Role::Low,
        NodeState::Mixed | NodeState::Allocated => Role::High,
        NodeState::Unavailable => Role::Failed,
    };
    let gpus: Vec<String> = node
        .gpus
        .iter()
        .map(|gpus| {
            format!("{}/{} {}", gpus.used, gpus.total, gpus.kind.as_deref().unwrap_or("gpu"))
        })
        .collect();
    let jobs = match jobs {
        Some(jobs) => job_ids(jobs.get(node.name.as_str()).map_or(&[], Vec::as_slice)),
        None => Cell::text("?"),
    };
    let reason = match &node.reason {
        Some(reason) => Cell::text(reason).role(Role::Failed),
        None => Cell::text("-"),
    };
    vec![
        Cell::text(&node.name),
        Cell::text(&node.state_text).role(role),
        Cell::from(format!("{}/{}", node.cpus_used, node.cpus)).keyed(Some(node.cpus_used.into())),
        Cell::from(format!("{}/{}", node.memory_used, node.memory)).keyed(Some(node.memory_used.0)),
        Cell::from(gpus.join(", ")).keyed(Some(node.gpus_of(None).used.into())),
        node.partitions.join(",").into(),
        jobs,
        reason,
    ]
}

/// Returns a cell that lists `ids`, and sorts by how many there are.
fn job_ids(ids: &[&JobId]) -> Cell {
    let texts: Vec<String> = ids.iter().map(ToString::to_string).collect();
    Cell::from(texts.join(",")).keyed(Some(ids.len() as u64))
}

macro_rules! holder_columns {
    ($first:literal) => {
        &[
            Column($first, Capped, 0),
            Column("RUNNING", Right, 0),
            Column("GPUS", Right, 0),
            Column("CPUS", Right, 0),
            Column("WAITING", Right, 0),
            Column("GPUS ASKED", Right, 1),
            Column("CPUS ASKED", Right, 2),
        ]
    };
}
pub const USERS: &[Column] = holder_columns!("USER");
pub const ACCOUNTS: &[Column] = holder_columns!("ACCOUNT");

/// Lists users or accounts with what they hold and ask for. The row named `own` stands out.
pub fn holders(columns: &'static [Column], holders: &[Holder<'_>], own: Option<&str>) -> Table {
    let row = |Holder { name, running, waiting }: &Holder<'_>| {
        let role = if own == Some(*name) { Some(Role::Accent) } else { None };
        vec![
            Cell::text(name).role(role),
            Cell::number(running.jobs),
            Cell::number(running.gpus),
            Cell::number(running.cpus),
            Cell::number(waiting.jobs),
            Cell::number(waiting.gpus),
            Cell::number(waiting.cpus),
        ]
    };
    Table { columns, rows: holders.iter().map(row).collect() }
}
