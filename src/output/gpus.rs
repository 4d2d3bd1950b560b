//! What jobs do with their GPUs, in words.

use crate::insight::health::idle::LiveUse;

/// A running job's use of its GPUs, for a cell of a table.
pub fn brief_use(live: LiveUse) -> String {
    if !live.has_gpu_figures {
        return String::new();
    }
    let percent = live.gpu_percent.map_or("?".into(), |percent| format!("{percent}%"));
    match live.gpu_memory {
        Some(memory) => format!("{percent} {memory}"),
        None => percent,
    }
}

/// The same for a job's detail.
pub fn full_use(live: LiveUse) -> Option<String> {
    if !live.has_gpu_figures {
        return None;
    }
    let mut parts = Vec::new();
    if let Some(percent) = live.gpu_percent {
        parts.push(format!("{percent}% busy"));
    }
    if let Some(memory) = live.gpu_memory {
        parts.push(format!("{memory} in use"));
    }
    if parts.is_empty() {
        return Some("unknown: Slurm may not measure these GPUs".into());
    }
    Some(format!("{}, at the last look", parts.join(", ")))
}
