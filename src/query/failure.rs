//! Why a query has no answer.

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: FailureKind,
    /// The scheduler's own words, where it had any.
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FailureKind {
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
