//! What a user can do to jobs.

use super::job::Job;
use super::reason::Obstacle;
use super::state::Phase;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Cancel,
    Hold,
    Release,
    Requeue,
}

impl Verb {
    pub fn name(self) -> &'static str {
        ["cancel", "hold", "release", "requeue"][self as usize]
    }

    pub fn past(self) -> &'static str {
        ["cancelled", "held", "released", "requeued"][self as usize]
    }

    /// Why it makes no sense for this job, if it does not.
    pub fn does_not_apply(self, job: &Job) -> Option<&'static str> {
        let (waiting, held) =
            (job.phase() == Phase::Waiting, job.obstacle() == Some(Obstacle::Held));
        match self {
            Self::Cancel if job.is_finished() => Some("already ended"),
            Self::Hold if !waiting => Some("not waiting"),
            // The row of an array may join tasks that are held with tasks that are not.
            Self::Hold if held && job.id.tasks().is_none() => Some("already held"),
            Self::Release if !held => Some("not held"),
            Self::Requeue if waiting => Some("already waiting"),
            Self::Requeue if job.batch == Some(false) => Some("not a batch job"),
            _ => None,
        }
    }
}
