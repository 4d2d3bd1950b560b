//! Follows errors through a log. One that ordinary output follows was survived, and is forgotten.

use super::rule::{Rule, ascii};
use crate::model::digest::Crash;
use crate::text::fit;

const TRACEBACK: &str = "Traceback (most recent call last)";

static ANY: Rule =
    Rule::new(|| ascii(r"Traceback \(most|CUDA|NCCL|nccl|HIP |Watchdog caught|srun: error"));
static DEVICE: Rule = Rule::new(|| {
    ascii(
        r"(?:CUDA|HIP) (?:error|out of memory)|CUDA_ERROR_|NCCL (?:[Ee]rror|communicator was aborted)|nccl\w+Error|Watchdog caught collective",
    )
});
static SURVIVED: Rule = Rule::new(|| {
    ascii(r"(?i)\bretry|\bskipp|fall(?:ing|s)? ?back|reducing|\bignor|\bwarn|\bhandled")
});
/// What `srun --label` and PyTorch put before a rank's lines.
static PREFIX: Rule = Rule::new(|| ascii(r"^ *(?:\d+: )?(\[rank\d+\]: ?)?"));
static OUTERMOST: Rule =
    Rule::new(|| ascii(r"in (?:<module>|_run_module_as_main|_bootstrap)(?:\s|$)"));
static TASK_DIED: Rule = Rule::new(|| {
    ascii(r"^srun: error: .*tasks? [\d,-]+: (?:Exited with exit code|Aborted|Segmentation)")
});
/// What comes after an error without showing that the program goes on.
static AFTERMATH: Rule = Rule::new(|| {
    ascii(
        r"^(?:\s|srun: |slurmstepd|frame #|During handling|The above exception|terminate called|Exception raised|For debugging|Compile with|Last error|Search for|\[[EW]\d|[EW]\d{4} )",
    )
});

pub fn may_be_in(bytes: &[u8]) -> bool {
    ANY.is_in(bytes)
}

/// Returns whether the line is part of an error.
pub fn follow(state: &mut Option<Crash>, line: &str) -> bool {
    let prefix = PREFIX.find(line.as_bytes()).filter(|found| !found[0].trim_ascii().is_empty());
    let by_torch = prefix.as_ref().is_some_and(|found| found.get(1).is_some());
    let own = &line[prefix.map_or(0, |found| found[0].len())..];
    let (bytes, quoted) = (own.as_bytes(), || fit(own.trim(), 200, '~').into_owned());
    let was_certain = state.as_ref().is_some_and(|crash| crash.certain);
    if own.contains(TRACEBACK) && !was_certain {
        // PyTorch labels only a traceback that ends its process.
        *state = Some(Crash { line: quoted(), certain: by_torch, open: true, ..Crash::default() });
        return true;
    }
    let is_frame = own.starts_with([' ', '│', '╰']) || own.trim().is_empty();
    match state {
        Some(crash) if crash.open && is_frame => {
            if own.contains(" in ") {
                crash.uncaught |= crash.frames == 0 && OUTERMOST.is_in(bytes);
                crash.frames += 1;
            }
        }
        Some(crash) if crash.open => (crash.line, crash.open) = (quoted(), false),
        Some(crash) if TASK_DIED.is_in(bytes) => crash.certain = true,
        Some(crash) if crash.certain => return false,
        _ if DEVICE.is_in(bytes) && !SURVIVED.is_in(bytes) => {
            let crash = state.get_or_insert_with(|| Crash { line: quoted(), ..Crash::default() });
            crash.uncaught |= crash.frames == 0;
        }
        Some(_) if AFTERMATH.is_in(bytes) || own.trim().is_empty() => {}
        _ => {
            *state = None;
            return false;
        }
    }
    true
}
