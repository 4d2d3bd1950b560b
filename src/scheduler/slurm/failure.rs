//! Tells a failed command from one that only complained, and a passing fault from a lasting one.

use super::command::Tool;
use crate::query::{Failure, FailureKind};
use crate::scheduler::{CommandExit, Output};

/// Words in Slurm's messages, and the kind of failure that each means. Any other is an outage.
const CAUSES: &[(&str, FailureKind)] = &[
    ("accounting storage is disabled", FailureKind::Withheld),
    ("Access/permission denied", FailureKind::Withheld),
    ("not running a supported accounting_storage plugin", FailureKind::Withheld),
    ("script retrieval failed", FailureKind::Withheld),
    ("Too wide of a date range", FailureKind::TooWide),
    ("Query result exceeds size limit", FailureKind::TooWide),
    ("Invalid user", FailureKind::Setup),
    ("can't be reached now", FailureKind::Setup),
    ("No cluster", FailureKind::Setup),
    ("Could not establish a configuration source", FailureKind::Setup),
    ("Unable to process configuration file", FailureKind::Setup),
    ("Incompatible versions", FailureKind::Setup),
    ("unrecognized option", FailureKind::Setup),
    ("invalid option", FailureKind::Setup),
];

/// After these, a command prints nothing and exits 0, which would read as an empty answer.
const FAILS_WITH_STATUS_0: [&str; 4] =
    ["Invalid user", "script retrieval failed", "Too wide of a date range", "Query result exceeds"];

const UNKNOWN_JOB: &str = "Invalid job id specified";
const OUTAGES: [&str; 5] = [
    "Socket timed out",
    "Unable to contact slurm controller",
    "Connection refused",
    "Zero Bytes were transmitted",
    "no reply",
];

/// Prefixes that tell a user nothing, in the order in which they may follow the tool's name.
const EMPTY_PREFIXES: [&str; 5] = [
    "error: ",
    "fatal: ",
    "slurm_load_jobs error: ",
    "slurm_load_partitions: ",
    "slurm_load_node: ",
];

/// The parts of a message that are known to name nobody. They give the same cause as the whole.
pub fn known_phrases(stderr: &str) -> Vec<&'static str> {
    let phrases = CAUSES.iter().map(|(words, _)| *words).chain([UNKNOWN_JOB]).chain(OUTAGES);
    phrases.filter(|words| stderr.contains(words)).collect()
}

/// Whether the command failed because it does not know the job. `squeue` does so when asked for one
/// job that it has forgotten, though not when asked for two.
pub fn is_unknown_job(output: &Output) -> bool {
    output.ending == CommandExit::Exited(1) && output.stderr.contains(UNKNOWN_JOB)
}

/// Whether `scontrol show config` printed all the settings, and failed only in the ping with which it
/// ends. A controller that limits the rate of requests turns that away, and it is not tried again.
pub fn is_only_of_the_ping(output: &Output) -> bool {
    let is_ping = |line: &[u8]| line.starts_with(b"Slurmctld(");
    output.ending == CommandExit::Exited(1)
        && output.stdout.split(|&byte| byte == b'\n').any(is_ping)
}

/// Gives the failure, in Slurm's own words, if the command failed.
pub fn check(tool: Tool, output: &Output) -> Result<(), Failure> {
    let says = |words: &str| output.stderr.contains(words);
    if output.ending == CommandExit::Exited(0) && !FAILS_WITH_STATUS_0.into_iter().any(says) {
        return Ok(());
    }
    let kind = match output.ending {
        CommandExit::NotStarted => FailureKind::Setup,
        CommandExit::Killed => FailureKind::Outage,
        CommandExit::Exited(_) => {
            let known = CAUSES.iter().find(|(words, _)| says(words));
            known.map_or(FailureKind::Outage, |(_, kind)| *kind)
        }
    };
    Err(Failure { kind, message: format!("{}: {}", tool.name(), own_words(tool, output)) })
}

/// The last lines of stderr, where the cause stands, without the prefixes that say nothing.
fn own_words(tool: Tool, output: &Output) -> String {
    let own_prefix = format!("{}: ", tool.name());
    let mut lines: Vec<&str> = output
        .stderr
        .lines()
        .map(|line| without_prefixes(line, &own_prefix))
        .filter(|line| !line.is_empty())
        .collect();
    lines.dedup();
    if lines.is_empty()
        && let CommandExit::Exited(status) = output.ending
    {
        return format!("exit status {status}, with no message");
    }
    lines[lines.len().saturating_sub(3)..].join("; ")
}

fn without_prefixes<'a>(line: &'a str, own_prefix: &str) -> &'a str {
    let mut line = line.trim();
    line = line.strip_prefix(own_prefix).unwrap_or(line);
    for prefix in EMPTY_PREFIXES {
        line = line.strip_prefix(prefix).unwrap_or(line);
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    fn checked(status: i32, stderr: &str) -> Result<(), Failure> {
        check(
            Tool::Squeue,
            &Output {
                ending: CommandExit::Exited(status),
                stdout: Vec::new(),
                stderr: stderr.into(),
            },
        )
    }

    #[test]
    fn the_exit_status_decides_not_stderr() {
        assert_eq!(checked(0, "slurm_load_partitions: Access/permission denied"), Ok(()));
        assert_eq!(checked(1, "").unwrap_err().message, "squeue: exit status 1, with no message");
    }

    #[test]
    fn an_outage_keeps_slurms_words() {
        let failure =
            checked(1, "slurm_load_jobs error: Socket timed out on send/recv operation\n")
                .unwrap_err();
        assert_eq!(failure.kind, FailureKind::Outage);
        assert_eq!(failure.message, "squeue: Socket timed out on send/recv operation");
    }

    #[test]
    fn an_unknown_user_is_not_an_empty_queue() {
        assert_eq!(
            checked(0, "squeue: error: Invalid user: zed\n").unwrap_err().kind,
            FailureKind::Setup
        );
    }
}
