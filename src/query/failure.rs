//! Why a query, or a question that rests on queries, has no answer.

use crate::model::error::BadRequest;

/// A query got no answer.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: FailureKind,
    /// The scheduler's own words, where it had any.
    pub message: String,
}

/// What a failure says about asking again.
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
    /// The recording that is being replayed has no reply to it.
    NotRecorded,
}

impl Failure {
    /// Says what the failure kept from being done, as in `cannot list the jobs: ...`.
    pub fn about(self, subject: &str) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
    }
}

/// A question has no answer: the cluster could not be read, or the question is at fault.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum NoAnswer {
    #[error(transparent)]
    Unread(#[from] Failure),
    #[error(transparent)]
    BadRequest(#[from] BadRequest),
}

impl NoAnswer {
    /// If the question is at fault, and no option is blamed yet, blames this one.
    pub fn of_option(self, option: &str) -> Self {
        match self {
            Self::BadRequest(problem) if problem.option.is_none() => {
                problem.of_option(option).into()
            }
            other => other,
        }
    }
}
