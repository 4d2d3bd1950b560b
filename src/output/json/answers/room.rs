//! The JSON of `free`.

use serde::Serialize;

use crate::insight::fit::{FitVerdict, GpuRoom, Grant};
use crate::insight::questions::Room;

pub fn verdict_name(verdict: FitVerdict) -> &'static str {
    match verdict {
        FitVerdict::Now => "now",
        FitVerdict::Likely => "backfill",
        FitVerdict::Queue => "queue",
        FitVerdict::Full => "full",
        FitVerdict::Limit => "limit",
        FitVerdict::Never => "never",
    }
}

#[derive(Serialize)]
struct FreeGpus<'a> {
    r#type: Option<&'a str>,
    free: u64,
    total: u64,
    most_free_on_one_node: u64,
}

fn free_gpus(gpus: &GpuRoom) -> Vec<FreeGpus<'_>> {
    let entries = gpus.iter().map(|(kind, room)| FreeGpus {
        r#type: kind.as_deref(),
        free: room.free,
        total: room.total,
        most_free_on_one_node: room.most_on_one_node,
    });
    entries.collect()
}

#[derive(Serialize)]
struct Fit<'a> {
    name: &'a str,
    fits_now: bool,
    verdict: &'static str,
    reason: &'a str,
    needs: &'a [String],
    nodes_with_room: usize,
    free_cpus: u64,
    gpu_types: Vec<FreeGpus<'a>>,
    jobs_in_line: Option<u64>,
    allocation: Allocation,
}

/// What a job would hold in all.
#[derive(Serialize)]
pub struct Allocation {
    nodes: Option<u32>,
    cpus: Option<u32>,
    memory_bytes: Option<u64>,
    gpus: Option<u32>,
}

impl From<Grant> for Allocation {
    fn from(Grant { nodes, cpus, memory, gpus }: Grant) -> Self {
        Self { nodes, cpus, memory_bytes: memory.map(|bytes| bytes.0), gpus }
    }
}

/// The answer of `free`.
#[derive(Serialize)]
pub struct Free<'a> {
    partitions: Vec<Fit<'a>>,
    gpu_types: Vec<FreeGpus<'a>>,
    unchecked: &'a [String],
}

impl<'a> Free<'a> {
    pub fn new(Room { survey, unchecked }: &'a Room) -> Self {
        let partitions = survey.fits.iter().map(|fit| Fit {
            name: &fit.partition,
            fits_now: fit.verdict <= FitVerdict::Likely,
            verdict: verdict_name(fit.verdict),
            reason: &fit.reason,
            needs: &fit.needs,
            nodes_with_room: fit.nodes_with_room,
            free_cpus: fit.free_cpus,
            gpu_types: free_gpus(&fit.gpus),
            jobs_in_line: fit.contenders,
            allocation: fit.grant.into(),
        });
        Self { partitions: partitions.collect(), gpu_types: free_gpus(&survey.gpus), unchecked }
    }
}
