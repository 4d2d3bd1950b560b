//! One job that a run is to have, and where it stands.

use crate::model::job::Job;

/// One job that a run is to have: a spec at one point of its grid.
#[derive(Debug, Clone, PartialEq)]
pub struct RunItem {
    pub spec: usize,
    pub point: Option<u32>,
    pub standing: Standing,
    /// Orders the submissions of a run: 0 if it has had none.
    pub turn: usize,
    /// The parent that keeps it from ever running.
    pub skipped_for: Option<usize>,
}

/// Whether an item has a job.
#[derive(Debug, Clone, PartialEq)]
pub enum Standing {
    NotSubmitted,
    /// `sbatch` was called, and it cannot be told whether a job came of it.
    InDoubt,
    Submitted(Box<Job>),
}

impl RunItem {
    /// Whether Slurm has removed it because of a parent.
    pub fn is_skipped(&self) -> bool {
        self.job().is_some_and(Job::is_skipped)
    }

    pub fn job_mut(&mut self) -> Option<&mut Job> {
        if let Standing::Submitted(job) = &mut self.standing { Some(job) } else { None }
    }

    pub fn job(&self) -> Option<&Job> {
        if let Standing::Submitted(job) = &self.standing { Some(job) } else { None }
    }
}
