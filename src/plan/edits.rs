//! What a run's journal keeps of the edits that were made to its jobs while they waited.

use serde::{Deserialize, Serialize};

use super::settings::LaunchSettings;
use super::values::{Mebibytes, Minutes};
use crate::model::edit::Change;
use crate::model::id::JobId;
use crate::model::units::Timestamp;

/// The changes that Slurm made to a job, or to some tasks of an array.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct KeptEdit {
    pub id: String,
    /// That of the call which made the job.
    pub tag: String,
    pub time: Timestamp,
    /// As they could be typed.
    pub options: String,
    /// Those of them that a retry carries on.
    pub settings: LaunchSettings,
}

/// Gives the settings that ask a launch for the same resources. A name and dependencies are those of
/// the run, which its logs and its order rest on.
pub fn settings_of(changes: &[Change]) -> LaunchSettings {
    let mut settings = LaunchSettings::default();
    for change in changes {
        match change {
            Change::Time(time) => settings.time = Some(Minutes(time.as_secs() / 60)),
            Change::LeastTime(time) if !time.is_zero() => {
                settings.time_min = Some(Minutes(time.as_secs() / 60))
            }
            Change::Partitions(names) => settings.partition = Some(names.clone()),
            Change::Qos(name) => settings.qos = Some(name.clone()),
            Change::Account(name) => settings.account = Some(name.clone()),
            Change::Reservation(name) => settings.reservation = Some(name.clone()),
            Change::MemoryPerNode(size) => settings.mem = Some(Mebibytes::of(*size)),
            Change::MemoryPerCpu(size) => settings.mem_per_cpu = Some(Mebibytes::of(*size)),
            Change::CpusPerTask(cpus) => settings.cpus = Some(*cpus),
            Change::LeastTime(_)
            | Change::Name(_)
            | Change::Dependency(_)
            | Change::MostRunning(_) => {}
        }
    }
    settings
}

impl KeptEdit {
    /// Whether it was made to this job, which a call with this tag submitted.
    pub fn is_of(&self, tag: &str, job: &JobId) -> bool {
        self.tag == tag && self.id.parse::<JobId>().is_ok_and(|own| own.includes(job))
    }
}
