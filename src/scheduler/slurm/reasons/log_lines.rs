//! The lines that Slurm itself writes to a job's log.

use chrono::NaiveDateTime;

/// The line that Slurm writes to a job's log when it stops the job.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StopNotice {
    TimeLimit,
    NodeFailure,
    Preemption,
    Requeue,
}

impl StopNotice {
    pub fn is_in(self, line: &str) -> bool {
        line.contains(match self {
            Self::TimeLimit => "DUE TO TIME LIMIT",
            Self::NodeFailure => "DUE TO NODE FAILURE",
            Self::Preemption => "DUE TO PREEMPTION",
            Self::Requeue => "DUE TO JOB REQUEUE",
        })
    }
}

/// What Slurm gives as its reason for timing a job out before its limit, from 22.05 on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StopReason {
    /// That of an account, a user or a QoS.
    SharedBudget,
    /// The minutes that one job may use.
    JobBudget,
    ReservationEnded,
}

impl StopReason {
    /// Reads the line that follows the notice in the log.
    pub fn in_line(line: &str) -> Option<Self> {
        let (_, reason) = line.split_once("*** REASON: ")?;
        if reason.starts_with("Reservation ") {
            Some(Self::ReservationEnded)
        } else if !reason.starts_with("Job is at or exceeds ") {
            None
        } else if reason.contains(" group ") {
            Some(Self::SharedBudget)
        } else {
            Some(Self::JobBudget)
        }
    }
}

/// What a line of a job's log is, going by who wrote it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LogLineKind {
    /// The job's own output.
    Program,
    /// srun's report of a task that exited with an error.
    FailedTask,
    /// Any other message of srun or slurmstepd.
    Slurm,
}

impl LogLineKind {
    pub fn of(line: &str) -> Self {
        let is_from_srun = line.starts_with("srun: ");
        if is_from_srun && line.contains("Exited with exit code") {
            Self::FailedTask
        } else if is_from_srun || line.starts_with("slurmstepd") || is_dated_error(line) {
            Self::Slurm
        } else {
            Self::Program
        }
    }
}

/// In 26.05, slurmstepd begins its lines with the time, and no longer with its name.
fn is_dated_error(line: &str) -> bool {
    let time = line.strip_prefix('[').and_then(|rest| rest.split_once("] error: "));
    time.is_some_and(|(time, _)| {
        NaiveDateTime::parse_from_str(time, "%Y-%m-%dT%H:%M:%S%.3f").is_ok()
    })
}

/// Whether a line is Slurm's notice that it is ending a step, whose remaining tasks it then kills.
pub fn tells_of_ending_step(line: &str) -> bool {
    LogLineKind::of(line) == LogLineKind::Slurm
        && ["Job step aborted", "Terminating StepId", "*** STEP "]
            .iter()
            .any(|words| line.contains(words))
}

/// Reads the code from srun's report of a task that exited with an error.
pub fn task_exit_code(line: &str) -> Option<u8> {
    line.strip_prefix("srun: ")?.rsplit_once("Exited with exit code ")?.1.trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slurms_lines_are_told_from_the_programs() {
        for (line, kind) in [
            ("srun: error: n1: task 0: Exited with exit code 1", LogLineKind::FailedTask),
            ("srun: Terminating StepId=7.0", LogLineKind::Slurm),
            ("slurmstepd-n1: error: Exceeded job memory limit", LogLineKind::Slurm),
            ("[2026-12-31T10:19:19.194] error: Exceeded job memory limit", LogLineKind::Slurm),
            ("[2026-12-31 10:19:19,194] error: no such column", LogLineKind::Program),
            ("worker: Exited with exit code 1", LogLineKind::Program),
        ] {
            assert_eq!(LogLineKind::of(line), kind, "{line}");
        }
    }
}
