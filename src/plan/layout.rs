//! How a job's GPUs and tasks lie over its nodes.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    pub nodes: u32,
    pub gpus_per_node: u32,
    pub tasks_per_node: u32,
    pub cpus_per_task: Option<u32>,
}

impl Layout {
    pub fn gpus(&self) -> u32 {
        self.nodes * self.gpus_per_node
    }
}
