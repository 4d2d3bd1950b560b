//! The JSON of `slurmtop check`.

use serde::Serialize;

use super::answers::Allocation;
use crate::launch::check::ScriptFinding;
use crate::submit::{Checked, Prepared};

#[derive(Serialize)]
struct Finding<'a> {
    line: usize,
    severity: &'static str,
    message: &'a str,
}

/// What was found in a script. What it gets and costs is `null` if it would be refused or never
/// start.
#[derive(Serialize)]
pub struct Check<'a> {
    file: &'a str,
    findings: Vec<Finding<'a>>,
    job_count: Option<u64>,
    allocation: Option<Allocation>,
    time_limit_seconds: Option<u64>,
    max_gpu_hours: Option<f64>,
    cpu_hours: Option<f64>,
    notices: &'a [String],
    unchecked: &'a [String],
}

impl<'a> Check<'a> {
    pub fn new(file: &'a str, Checked { findings, launch, unchecked }: &'a Checked) -> Self {
        let finding = |ScriptFinding { line, severity, message }: &'a ScriptFinding| Finding {
            line: *line,
            severity: severity.word(),
            message,
        };
        let launch = launch.as_ref();
        Self {
            file,
            findings: findings.iter().map(finding).collect(),
            job_count: launch.map(Prepared::job_count),
            allocation: launch.map(|launch| launch.grants[0].into()),
            time_limit_seconds: launch
                .and_then(|launch| Some(launch.plan.specs[0].time?.duration().as_secs())),
            max_gpu_hours: launch.and_then(|launch| launch.gpu_hours().ok()),
            cpu_hours: launch.and_then(Prepared::cpu_hours),
            notices: launch.map_or(&[], |launch| &launch.notices),
            unchecked,
        }
    }
}
