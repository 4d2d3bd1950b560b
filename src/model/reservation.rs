//! Nodes that are set aside for a time: for a maintenance, or for certain users.

use super::hostlist::Hostlist;
use super::interned::Interned;
use super::policy::Access;
use super::units::Timestamp;

/// One reservation. For one that recurs, the times are those of its present or next turn, which is
/// the only one that Slurm schedules around.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Reservation {
    pub name: Interned,
    pub start: Timestamp,
    pub end: Timestamp,
    /// As Slurm wrote it. One that holds only licences has none.
    pub node_list: Option<String>,
    pub nodes: Hostlist,
    /// How many cores it holds of each node that it does not hold whole.
    pub cores: Vec<(String, u32)>,
    /// Where its jobs go if they name no partition.
    pub partition: Option<Interned>,
    pub is_maintenance: bool,
    /// It is always as far ahead as now, and so only keeps long jobs off its nodes.
    pub floats: bool,
    /// Its jobs may run before it begins, and on other nodes.
    pub is_flexible: bool,
    /// Its jobs may run on any node.
    pub takes_any_nodes: bool,
    /// It takes in jobs that could use it, without their asking.
    pub is_magnetic: bool,
    /// Its jobs may use nodes that other reservations hold too.
    pub overlaps: bool,
    /// How it recurs, such as `daily`.
    pub repeats: Option<Interned>,
    pub users: Access,
    pub groups: Access,
    pub accounts: Access,
    pub qos: Access,
    pub partitions: Access,
}

impl Reservation {
    pub fn is_active(&self, now: Timestamp) -> bool {
        self.start <= now && now < self.end
    }

    /// The cores that it holds of one of its nodes, unless it holds all of that node.
    pub fn cores_on(&self, node: &str) -> Option<u32> {
        self.cores.iter().find(|(name, _)| name == node).map(|(_, cores)| *cores)
    }
}
