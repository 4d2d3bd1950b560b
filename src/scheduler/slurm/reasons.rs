//! The reasons that Slurm gives for a job that waits, read into kinds.
