//! What can be changed of a job that waits.

use std::time::Duration;

use super::demand::Memory;
use super::job::Job;
use super::tasks::TaskSet;
use super::units::{Bytes, brief};

/// One thing to set on a job.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Change {
    Time(Duration),
    /// Zero takes it away.
    LeastTime(Duration),
    /// A comma list.
    Partitions(String),
    Qos(String),
    Account(String),
    Reservation(String),
    MemoryPerNode(Bytes),
    MemoryPerCpu(Bytes),
    CpusPerTask(u32),
    Name(String),
    /// In Slurm's notation. Empty, it takes them all away.
    Dependency(String),
    /// Of an array's tasks. Zero takes the limit away.
    MostRunning(u32),
}

const NONE: &str = "none";

impl Change {
    /// The option that asks for it, without its dashes.
    pub fn option(&self) -> &'static str {
        match self {
            Self::Time(_) => "time",
            Self::LeastTime(_) => "time-min",
            Self::Partitions(_) => "partition",
            Self::Qos(_) => "qos",
            Self::Account(_) => "account",
            Self::Reservation(_) => "reservation",
            Self::MemoryPerNode(_) => "mem",
            Self::MemoryPerCpu(_) => "mem-per-cpu",
            Self::CpusPerTask(_) => "cpus",
            Self::Name(_) => "name",
            Self::Dependency(_) => "dependency",
            Self::MostRunning(_) => "max-running",
        }
    }

    /// The new value, as it is typed.
    pub fn value(&self) -> String {
        match self {
            Self::LeastTime(Duration::ZERO) | Self::MostRunning(0) => NONE.into(),
            Self::Dependency(text) | Self::Reservation(text) if text.is_empty() => NONE.into(),
            Self::Time(time) | Self::LeastTime(time) => exact_time(*time),
            Self::MemoryPerNode(size) | Self::MemoryPerCpu(size) => exact_size(*size),
            Self::CpusPerTask(count) | Self::MostRunning(count) => count.to_string(),
            Self::Partitions(text)
            | Self::Qos(text)
            | Self::Account(text)
            | Self::Reservation(text)
            | Self::Name(text)
            | Self::Dependency(text) => text.clone(),
        }
    }

    /// What a job has in its place now, written as `value` would write it. `memory` is how the job asks for that.
    pub fn present_value(&self, job: &Job, memory: Option<Memory>) -> String {
        let detail = job.detail.as_deref();
        let value = match self {
            Self::Time(_) => job.time_limit.duration().map(exact_time),
            Self::LeastTime(_) => detail.and_then(|detail| detail.least_time).map(exact_time),
            Self::Partitions(_) => Some(job.partition.to_string()),
            Self::Qos(_) => job.qos.as_ref().map(ToString::to_string),
            Self::Account(_) => job.account.as_ref().map(ToString::to_string),
            Self::Reservation(_) => {
                detail.and_then(|detail| detail.reservation.as_deref()).map(str::to_owned)
            }
            Self::MemoryPerNode(_) | Self::MemoryPerCpu(_) => Some(self.memory_of(job, memory)),
            Self::CpusPerTask(_) => {
                Some(detail.and_then(|detail| detail.cpus_per_task).unwrap_or(1).to_string())
            }
            Self::Name(_) => Some(job.name.to_string()),
            Self::Dependency(_) => {
                let unmet = detail.and_then(|detail| detail.dependencies.as_ref());
                unmet.map(|unmet| unmet.text.replace("(unfulfilled)", "").replace("_*", ""))
            }
            Self::MostRunning(_) => {
                job.id.tasks().and_then(TaskSet::throttle).map(|most| most.to_string())
            }
        };
        value.unwrap_or_else(|| NONE.into())
    }

    /// Writes a job's memory, with its unit if that is not the one of this change.
    fn memory_of(&self, job: &Job, memory: Option<Memory>) -> String {
        // With one CPU to a node, the queue cannot tell the two units apart.
        let is_either = job.resources.cpus == job.resources.nodes;
        match (self, memory) {
            (Self::MemoryPerNode(_), Some(Memory::PerNode(size)))
            | (Self::MemoryPerCpu(_), Some(Memory::PerCpu(size))) => exact_size(size),
            (_, Some(Memory::PerNode(size))) if is_either => exact_size(size),
            (_, Some(Memory::PerNode(size))) => format!("{} a node", exact_size(size)),
            (_, Some(Memory::PerCpu(size))) => format!("{} a CPU", exact_size(size)),
            (_, Some(Memory::PerGpu(size))) => format!("{} a GPU", exact_size(size)),
            (_, Some(Memory::Whole) | None) => "default".into(),
        }
    }

    /// Whether it sets the job's age back to nothing, on a site where any change does.
    pub fn costs_age(&self) -> bool {
        matches!(self, Self::Partitions(_) | Self::Qos(_) | Self::Account(_))
    }

    pub fn is_of_memory(&self) -> bool {
        matches!(self, Self::MemoryPerNode(_) | Self::MemoryPerCpu(_))
    }

    /// Whether it can alter where or whether the job may run.
    pub fn is_of_request(&self) -> bool {
        !matches!(self, Self::Name(_) | Self::Dependency(_) | Self::MostRunning(_))
    }
}

/// Gives the time limit or the least time among some changes.
pub fn shortest_time(changes: &[Change]) -> Option<Duration> {
    changes.iter().find_map(|change| match change {
        Change::Time(time) | Change::LeastTime(time) => Some(*time),
        _ => None,
    })
}

/// Writes changes as the options that ask for them, ready for a shell.
pub fn options(changes: &[Change]) -> String {
    let option = |change: &Change| {
        let value = change.value();
        let is_plain = value.chars().all(|c| c.is_ascii_alphanumeric() || "_@.,:-".contains(c));
        if is_plain && !value.starts_with('-') {
            return format!("--{} {value}", change.option());
        }
        format!("--{}='{}'", change.option(), value.replace('\'', r"'\''"))
    };
    changes.iter().map(option).collect::<Vec<_>>().join(" ")
}

/// Writes a time to the minute. `brief` would drop the minutes of one that has days.
fn exact_time(time: Duration) -> String {
    let minutes = time.as_secs() / 60;
    if minutes < 24 * 60 || minutes.is_multiple_of(60) {
        return brief(time);
    }
    format!("{}h{:02}m", minutes / 60, minutes % 60)
}

fn exact_size(size: Bytes) -> String {
    let mebibytes = size.0.div_ceil(1 << 20);
    if mebibytes > 0 && mebibytes.is_multiple_of(1024) {
        return format!("{}G", mebibytes / 1024);
    }
    format!("{mebibytes}M")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::units::MINUTE;

    #[test]
    fn options_are_exact_and_safe_to_paste() {
        let changes = [
            Change::Time(MINUTE * 1505),
            Change::MemoryPerNode(Bytes(1500 << 20)),
            Change::Account("xyz@a100".into()),
            Change::Qos("it's; $(x)".into()),
            Change::Dependency(String::new()),
        ];
        assert_eq!(
            options(&changes),
            r"--time 25h05m --mem 1500M --account xyz@a100 --qos='it'\''s; $(x)' --dependency none"
        );
    }
}
