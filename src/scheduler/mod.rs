//! The questions that can be put to a scheduler, and the forms that its answers take.
//! Back ends build commands and parse replies; they start no process.

pub mod oar;
pub mod slurm;

/// Ten times the reply for 100,000 jobs.
pub const LARGEST_REPLY: u64 = 256 << 20;

/// What a command wrote, and how it ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Output {
    pub ending: CommandExit,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CommandExit {
    Exited(i32),
    /// It passed its deadline, or something else stopped it. `stderr` says which.
    Killed,
    /// `stderr` says why.
    NotStarted,
}
