//! The reasons that Slurm gives for a job that waits, read into kinds.

use crate::model::reason::Reason;

impl Reason {
    /// Whether it blames a dependency, be that still open or failed.
    pub fn is_dependency(&self) -> bool {
        self.code().starts_with("Dependency")
    }
}
