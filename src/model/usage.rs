//! What a running job is using now.

use std::time::Duration;

use super::units::Bytes;

/// What one step of a running job is using, summed over its tasks.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StepUse {
    /// The controller's own number for the job.
    pub raw_id: u32,
    pub step: String,
    pub tasks: Option<u32>,
    pub cpu_time: Option<Duration>,
    pub memory: Option<Bytes>,
}

/// How busy and how full one GPU is. A device does not report every figure.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct GpuUse {
    pub node: String,
    pub index: u32,
    pub name: String,
    pub percent_busy: Option<u32>,
    pub memory_used: Option<Bytes>,
    pub memory: Option<Bytes>,
}

/// Adds up the memory of a job's steps, or gives `None` if none of them reports any.
pub fn memory_of(raw_id: u32, steps: &[StepUse]) -> Option<Bytes> {
    let amounts = steps.iter().filter(|step| step.raw_id == raw_id).filter_map(|step| step.memory);
    amounts.reduce(|sum, amount| Bytes(sum.0.saturating_add(amount.0)))
}
