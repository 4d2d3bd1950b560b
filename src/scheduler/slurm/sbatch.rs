//! What the replies of `sbatch` mean for the question "was a job made?".

use super::values;
use crate::scheduler::{CommandExit, Output};

/// What came of a call that submits a job.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SubmitReply {
    Submitted(u32),
    /// The user has as many jobs in the queue as are allowed.
    AtLimit(String),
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

pub fn reply(output: &Output) -> SubmitReply {
    let stdout = String::from_utf8_lossy(&output.stdout);
    let words = own_words(output);
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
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
        (CommandExit::Exited(1..), [])
            if says(&["SubmitJob", "MaxJobCount", "Resource temporarily unavailable"]) =>
        {
            SubmitReply::AtLimit(words)
        }
        (CommandExit::Exited(1..), [])
            if says(&[
                "timed out",
                "Zero Bytes",
                "send failure",
                "receive failure",
                "Communication",
                "Unexpected",
                "no id and no message",
            ]) =>
        {
            SubmitReply::InDoubt(words)
        }
        // Any other failure may be a wrapper's, after the real sbatch did its work.
        (CommandExit::Exited(1..), [])
            if output.stderr.contains("submission failed") || says(&["connect failure"]) =>
        {
            SubmitReply::Refused(words)
        }
        _ => SubmitReply::InDoubt(words),
    }
}

/// What `--test-only` holds against a job, if that would also keep it from being accepted.
pub fn objection(output: &Output) -> Option<String> {
    const PASSING: [&str; 11] = [
        "SubmitJob",
        "MaxJobCount",
        "temporarily",
        "timed out",
        "Unable to contact",
        "Required partition not available",
        "Required node not available",
        "nodes are busy",
        "PerUser",
        "PerAccount",
        "Grp",
    ];
    let words = own_words(output);
    let lasting =
        !PASSING.iter().any(|phrase| words.contains(phrase)) && !words.contains("MaxJobsLimit");
    let has_failed = matches!(output.ending, CommandExit::Exited(1..) | CommandExit::NotStarted);
    if has_failed && lasting { Some(words) } else { None }
}

/// Whether an objection is that no node suits the job. Slurm also says that of nodes that are merely down.
pub fn blames_the_nodes(objection: &str) -> bool {
    objection.contains("node configuration is not available")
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

    #[test]
    fn only_a_clear_refusal_means_that_no_job_exists() {
        assert!(matches!(read(1, "", "wrapper: cannot write its log"), SubmitReply::InDoubt(_)));
        assert!(matches!(
            read(
                1,
                "",
                "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation"
            ),
            SubmitReply::InDoubt(_)
        ));
        assert!(matches!(
            read(
                1,
                "",
                "sbatch: error: QOSMaxSubmitJobPerUserLimit\nsbatch: error: Job violates accounting/QOS policy"
            ),
            SubmitReply::AtLimit(_)
        ));
        assert!(matches!(
            read(1, "", "Unable to contact slurm controller (connect failure)"),
            SubmitReply::Refused(_)
        ));
    }
}
