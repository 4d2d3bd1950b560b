//! What a user can do to jobs.

use serde::{Deserialize, Serialize};

use super::job::Job;
use super::reason::Obstacle;
use super::state::Phase;

/// An action that changes a job in the queue.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verb {
    Cancel,
    Hold,
    Release,
    Requeue,
}

impl Verb {
    pub fn name(self) -> &'static str {
        match self {
            Self::Cancel => "cancel",
            Self::Hold => "hold",
            Self::Release => "release",
            Self::Requeue => "requeue",
        }
    }

    /// The past participle, as in "3 jobs cancelled".
    pub fn past(self) -> &'static str {
        match self {
            Self::Cancel => "cancelled",
            Self::Hold => "held",
            Self::Release => "released",
            Self::Requeue => "requeued",
        }
    }

    /// Says why the action makes no sense for this job, or gives `None` if it applies.
    pub fn does_not_apply(self, job: &Job) -> Option<&'static str> {
        let waiting = job.phase() == Phase::Waiting;
        let held = job.obstacle() == Some(Obstacle::Held);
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
