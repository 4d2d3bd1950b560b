//! The questions that can be put to a scheduler, and the forms that its answers take.
//! Back ends build commands and parse replies; they start no process.

mod answer;
pub mod oar;
mod query;
pub mod slurm;

pub use self::answer::{Answer, Payload, SeenLogs};
pub use self::query::{ANY_TEXT, Local, Query};

/// Ten times the reply for 100,000 jobs.
pub const LARGEST_REPLY: u64 = 256 << 20;

/// What a command wrote, and how it ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Output {
    pub ending: Ending,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    /// It passed its deadline, or something else stopped it. `stderr` says which.
    Killed,
    /// `stderr` says why.
    NotStarted,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub cause: Cause,
    /// The scheduler's own words, where it had any.
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// It may pass by itself.
    Outage,
    /// The command is missing, Slurm is not set up here, or the request names something unknown.
    Setup,
    /// The site keeps this private, or does not collect it.
    Withheld,
    /// The answer would be larger than the site, or slurmtop, allows.
    TooWide,
    NotRecorded,
}
