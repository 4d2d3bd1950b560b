//! How a job's GPUs and tasks lie over its nodes.

use serde::{Deserialize, Serialize};

/// The shape of one job. Every node gets the same.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskLayout {
    pub nodes: u32,
    pub gpus_per_node: u32,
    pub tasks_per_node: u32,
    pub cpus_per_task: Option<u32>,
}

impl TaskLayout {
    pub fn gpus(&self) -> u32 {
        self.nodes * self.gpus_per_node
    }
}
