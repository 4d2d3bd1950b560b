//! What jobs do with their GPUs, in words.

use super::describe::{or_unknown, percent};
use crate::insight::efficiency::GpuEfficiency;
use crate::insight::health::idle::LiveUse;
use crate::model::units::Bytes;

/// A running job's use of its GPUs, for a cell of a table.
pub fn brief_use(live: LiveUse) -> String {
    if !live.has_gpu_figures {
        return String::new();
    }
    let percent = or_unknown(live.gpu_percent.map(|percent| format!("{percent}%")));
    match live.gpu_memory {
        None | Some(Bytes(0)) => percent,
        Some(memory) => format!("{percent} {memory}"),
    }
}

/// A running job's use of its GPUs, for its detail.
pub fn full_use(live: LiveUse) -> Option<String> {
    if !live.has_gpu_figures {
        return None;
    }
    let mut parts = Vec::new();
    if let Some(percent) = live.gpu_percent {
        parts.push(format!("{percent}% busy"));
    }
    match live.gpu_memory {
        Some(Bytes(0)) => parts.push("no memory in use".into()),
        Some(memory) => parts.push(format!("{memory} in use")),
        None => {}
    }
    if parts.is_empty() {
        return Some("unknown: Slurm may not see it".into());
    }
    Some(format!("{}, at the last look", parts.join(", ")))
}

/// A finished job's use of its GPUs, for a cell of a table.
pub fn brief_past_use(gpus: GpuEfficiency) -> Option<String> {
    match (gpus.was_used, gpus.mean) {
        (Some(false), _) => Some("never".into()),
        (_, Some(mean)) => Some(percent(mean)),
        (Some(true), None) => Some("used".into()),
        (None, None) => None,
    }
}

/// A finished job's use of its GPUs and their memory, for its detail.
pub fn past_use(gpus: GpuEfficiency) -> Option<String> {
    if gpus.was_never_used() {
        return Some("never used a GPU".into());
    }
    let mut parts = Vec::new();
    if let Some(mean) = gpus.mean {
        parts.push(format!("{} busy on average", percent(mean)));
    }
    if let Some(memory) = gpus.peak_memory {
        parts.push(format!("{memory} of memory at the peak"));
    }
    if parts.is_empty() { None } else { Some(parts.join(", ")) }
}
