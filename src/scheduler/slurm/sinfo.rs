//! Reads groups of like nodes from `sinfo`. A row per node (`-N`) is never asked for:
//! its cost grows with the square of the cluster's size.

use super::frame::{ReplyLayout, ReplyRow};
use super::{gres, node_state, values};
use crate::model::listing::Listing;
use crate::model::node::{NodeGroup, Partition};

/// The columns with a fixed grammar. `StateComplete` shows every flag, but is empty before 21.08.
pub const PLAIN: &[&str] = &[
    "Nodes",
    "StateLong",
    "StateComplete",
    "CPUsState",
    "Gres",
    "GresUsed",
    "Available",
    "Time",
    "NodeList",
];

columns! {
    nodes "Nodes", state "StateLong", flags "StateComplete", cpus "CPUsState", gres "Gres",
    gres_used "GresUsed", available "Available", limit "Time", hosts "NodeList",
    partition "Partition",
}

pub fn groups(layout: &ReplyLayout, stdout: &[u8]) -> Listing<NodeGroup> {
    let columns = Columns::of(layout);
    layout.rows(stdout, |row| columns.group(row))
}

impl Columns {
    fn group(&self, row: &ReplyRow<'_>) -> Option<NodeGroup> {
        let name = values::text(row.bytes(self.partition));
        let cpus: Option<Vec<u32>> = row.get(self.cpus).split('/').map(values::count).collect();
        let &[used, _idle, _other, total] = &cpus?[..] else {
            return None;
        };
        let state = match row.get(self.flags) {
            "" => row.get(self.state),
            complete => complete,
        };
        Some(NodeGroup {
            partition: Partition {
                name: name.trim_end_matches('*').into(),
                is_default: name.ends_with('*'),
                availability: row.get(self.available).into(),
                time_limit: values::limit(row.get(self.limit)),
            },
            // The names of a torus cannot be expanded, but its nodes still count.
            hosts: row.get(self.hosts).parse().unwrap_or_default(),
            nodes: values::count(row.get(self.nodes))?.into(),
            state: node_state::read(state),
            cpus_total: total.into(),
            cpus_used: used.min(total).into(),
            gpus: gres::node_gpus(row.get(self.gres), row.get(self.gres_used)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::node::NodeState;

    #[test]
    fn the_full_state_wins_where_the_release_has_it() {
        let layout = ReplyLayout::new(PLAIN, &["Partition"], "TOKEN");
        let state = |flags| {
            let fields = [
                ("Nodes", "1"),
                ("CPUsState", "2/6/0/8"),
                ("StateLong", "mixed"),
                ("StateComplete", flags),
            ];
            groups(&layout, &layout.print(&fields)).rows[0].state
        };
        assert_eq!(state(""), NodeState::Mixed);
        assert_eq!(state("mixed+reserved"), NodeState::Unavailable);
    }
}
