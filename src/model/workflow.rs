//! The programs that submit a workflow's jobs in waves, each once those before it have ended.

use super::job::Job;

/// A program whose work is not over when its jobs have left the queue.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WorkflowManager {
    Snakemake,
    Nextflow,
}

impl WorkflowManager {
    /// Tells which one submitted a job, by the name or the comment that each gives.
    pub fn of(job: &Job) -> Option<Self> {
        // Without its Slurm plug-in, Snakemake submits scripts with names like `snakejob.align.3.sh`.
        if job.comment.as_ref().is_some_and(|comment| comment.starts_with("rule_"))
            || job.name.starts_with("snakejob.")
        {
            return Some(Self::Snakemake);
        }
        if job.name.starts_with("nf-") { Some(Self::Nextflow) } else { None }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Snakemake => "Snakemake",
            Self::Nextflow => "Nextflow",
        }
    }
}
