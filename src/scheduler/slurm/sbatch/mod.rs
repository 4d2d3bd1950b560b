//! What the replies of `sbatch` mean for the question "was a job made?".

mod trial;

pub use self::trial::{Culprit, Trial, blames_the_nodes, blames_the_start, culprit, trial};
use super::values;
use crate::scheduler::{CommandExit, Output};

/// What `sbatch` says before it sends anything.
const OWN_REFUSALS: [&str; 18] = [
    "Invalid --",
    "Invalid numeric value",
    "Invalid generic resource",
    "Invalid directive",
    "invalid option",
    "unrecognized",
    "is not a valid",
    "is ambiguous",
    "requires an argument",
    "mutually exclusive",
    "Unable to open file",
    "Could not open",
    "does not look like a batch script",
    "Batch script contains",
    "Batch script is empty",
    "cli_filter plugin terminated",
    "Unable to process configuration file",
    "Could not establish a configuration source",
];
/// How the controller's reasons for making no job begin. After the same "submission failed" come the
/// errors of the connection too, and those may have struck the reply.
const CONTROLLERS_REFUSALS: [&str; 33] = [
    "Invalid ",
    "Requested ",
    "Required ",
    "Access",
    "No partition",
    "User's group",
    "More processors",
    "Node count",
    "CPU count",
    "Task ",
    "Memory ",
    "Job violates",
    "Job size",
    "Job script",
    "Job dependency",
    "Job --batch",
    "Job can not start",
    "Circular job dependency",
    "Pathname of a file",
    "I/O error writing script",
    "Immediate execution",
    "Burst Buffer",
    "System submissions disabled",
    "Duplicate ",
    "Multiple ",
    "Cannot request",
    "Partition in DOWN state",
    "Only batch jobs",
    "Environment is missing",
    "Insufficient GRES",
    "Controller is in standby",
    "Slurm backup controller in standby",
    "Unable to contact slurm controller (connect failure)",
];
const FAILED: &str = "submission failed: ";
/// What `sbatch` says as it begins to wait for a place. It would go on for two minutes.
pub const WAITING_FOR_A_PLACE: &str = "sleeping and retrying";

/// What came of a call that submits a job.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SubmitReply {
    Submitted(u32),
    /// The user has as many jobs in the queue as are allowed.
    AtLimit(String),
    /// The cluster has as many as it can hold, so `sbatch` was stopped as it began to try again.
    ClusterFull(String),
    /// No job was made.
    Refused(String),
    /// The job may exist. It must be looked for, never sent again blindly.
    InDoubt(String),
}

fn own_words(output: &Output) -> String {
    let lines = output.stderr.lines().map(|line| {
        ["sbatch: ", "error: ", "Batch job submission failed: ", "allocation failure: "]
            .iter()
            .fold(line, |line, noise| line.strip_prefix(noise).unwrap_or(line))
    });
    let words = lines.filter(|line| !line.trim().is_empty()).collect::<Vec<_>>().join("; ");
    if words.is_empty() { "sbatch gave no id and no message".into() } else { words }
}

/// Reads the reply to a submission.
pub fn reply(output: &Output) -> SubmitReply {
    let stdout = String::from_utf8_lossy(&output.stdout);
    let words = own_words(output);
    // A site's wrapper may print anything around the id, numbers included.
    let id = |line: &str| {
        let line = line.trim();
        let spelled_out =
            line.strip_prefix("Submitted batch job ").and_then(|rest| rest.split(' ').next());
        values::count(spelled_out.or(line.split(';').next())?)
    };
    let mut ids: Vec<u32> = stdout.lines().filter_map(id).collect();
    ids.dedup();
    match (output.ending, &ids[..]) {
        (CommandExit::Exited(0), [id]) => SubmitReply::Submitted(*id),
        (CommandExit::NotStarted, _) => SubmitReply::Refused(words),
        (CommandExit::Exited(1..) | CommandExit::Killed, []) if is_cluster_full(&output.stderr) => {
            SubmitReply::ClusterFull(words)
        }
        (CommandExit::Exited(1..), []) if is_refusal(&output.stderr) => {
            if words.contains("SubmitJob") {
                SubmitReply::AtLimit(words)
            } else {
                SubmitReply::Refused(words)
            }
        }
        // Any other failure may have come after the job was made, from the network or from a wrapper.
        _ => SubmitReply::InDoubt(words),
    }
}

fn final_reason(stderr: &str) -> Option<&str> {
    Some(stderr.rsplit_once(FAILED)?.1)
}

fn is_cluster_full(stderr: &str) -> bool {
    match final_reason(stderr) {
        Some(reason) => {
            let phrases =
                ["Resource temporarily unavailable", "Unable to create job record", "MaxJobCount"];
            phrases.iter().any(|phrase| reason.contains(phrase))
        }
        None => stderr.contains(WAITING_FOR_A_PLACE),
    }
}

/// Whether it is an error that Slurm gives before it makes a job.
fn is_refusal(stderr: &str) -> bool {
    let Some(reason) = final_reason(stderr) else {
        let mut own_lines = stderr.lines().filter(|line| line.contains("sbatch: "));
        return own_lines.any(|line| OWN_REFUSALS.iter().any(|phrase| line.contains(phrase)));
    };
    // A site's filter refuses so. The network's errors first name the function that met them.
    if reason.starts_with("Unspecified error") {
        return !stderr.contains("slurm_");
    }
    // The system's own word for EINVAL.
    !reason.starts_with("Invalid argument")
        && CONTROLLERS_REFUSALS.iter().any(|beginning| reason.starts_with(beginning))
}

/// The lines that `sbatch` printed while it accepted a job, which is how a site's filter speaks.
pub fn notices(output: &Output) -> Vec<String> {
    if output.ending != CommandExit::Exited(0) {
        return Vec::new();
    }
    let is_forecast = |line: &str| {
        (line.starts_with("Job ") && line.contains(" to start at "))
            || line.starts_with("Preempts:")
    };
    let lines = output.stderr.lines().map(|line| line.trim_start_matches("sbatch:").trim());
    lines.filter(|line| !line.is_empty() && !is_forecast(line)).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(status: i32, stdout: &str, stderr: &str) -> SubmitReply {
        reply(&Output {
            ending: CommandExit::Exited(status),
            stdout: stdout.into(),
            stderr: stderr.into(),
        })
    }

    #[test]
    fn an_id_is_found_among_banners_but_never_guessed() {
        assert_eq!(
            read(0, "Quota: 93% of 500 hours\n41;north\nBye\n", "note"),
            SubmitReply::Submitted(41)
        );
        assert_eq!(
            read(0, "Submitted batch job 41 on cluster north\n", ""),
            SubmitReply::Submitted(41)
        );
        assert!(matches!(read(0, "2026\n41\n", ""), SubmitReply::InDoubt(_)));
        assert!(matches!(read(0, "", ""), SubmitReply::InDoubt(_)));
    }

    fn failed(reason: &str) -> SubmitReply {
        read(1, "", &format!("sbatch: error: Batch job submission failed: {reason}\n"))
    }

    #[test]
    fn an_error_that_may_follow_the_making_of_a_job_is_doubt() {
        for reason in [
            "Socket timed out on send/recv operation",
            "Connection reset by peer",
            "Broken pipe",
            "Invalid argument",
            "Protocol authentication error",
            "Unable to contact slurm controller (receive failure)",
            "Something new",
        ] {
            assert!(matches!(failed(reason), SubmitReply::InDoubt(_)), "{reason}");
        }
        for stderr in [
            "wrapper: Could not open its log",
            "sbatch: error: slurm_receive_msg: Unspecified error\nsbatch: error: Batch job submission failed: Unspecified error",
            "sbatch: error: Invalid --nice value, ignored\nsbatch: error: Batch job submission failed: Broken pipe",
        ] {
            assert!(matches!(read(1, "", stderr), SubmitReply::InDoubt(_)), "{stderr}");
        }
    }

    #[test]
    fn an_error_that_comes_before_it_is_a_refusal() {
        for reason in [
            "Invalid qos specification",
            "Job dependency problem",
            "Unspecified error",
            "Unable to contact slurm controller (connect failure)",
        ] {
            assert_eq!(failed(reason), SubmitReply::Refused(reason.into()));
        }
        assert_eq!(
            read(255, "", "sbatch: error: Invalid --time specification"),
            SubmitReply::Refused("Invalid --time specification".into())
        );
    }

    #[test]
    fn the_users_limit_is_told_from_the_clusters() {
        let own = "sbatch: error: QOSMaxSubmitJobPerUserLimit\nsbatch: error: Batch job submission failed: Job violates accounting/QOS policy";
        assert!(matches!(read(1, "", own), SubmitReply::AtLimit(_)));
        assert!(matches!(failed("Resource temporarily unavailable"), SubmitReply::ClusterFull(_)));
    }
}
