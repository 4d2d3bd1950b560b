//! A Dask cluster as a launch.

use serde::{Deserialize, Serialize};

/// The scheduler that takes the worker jobs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Manager {
    Slurm,
    Oar,
}

/// What a journal keeps of a Dask cluster.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DaskCluster {
    /// `None` where the workers run in an allocation or on this machine, and no job is submitted.
    pub manager: Option<Manager>,
    /// A worker job's script. It takes the job's number in place of `NUMBER`.
    pub script: String,
}
