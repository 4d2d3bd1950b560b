//! What `sbatch --test-only` holds against a job, and which of its options is to blame.

use super::{notices, own_words};
use crate::scheduler::{CommandExit, Output};

/// What came of `sbatch --test-only`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Trial {
    /// Nothing lasting stands in the job's way. These are the site's notices.
    Passed(Vec<String>),
    /// The user may not have so many jobs in the queue. A launch waits for room, and plain `sbatch` fails.
    AtLimit(String),
    Objection(String),
}

/// Reads the reply to `sbatch --test-only`.
pub fn trial(output: &Output) -> Trial {
    match objection(output) {
        Some(words) => Trial::Objection(words),
        None if output.ending != CommandExit::Exited(0) && output.stderr.contains("SubmitJob") => {
            Trial::AtLimit(own_words(output))
        }
        None => Trial::Passed(notices(output)),
    }
}

/// What `--test-only` holds against a job, if that would also keep it from being accepted.
fn objection(output: &Output) -> Option<String> {
    // A trial names any other limit only where a QoS refuses the job for it.
    const PASSING: [&str; 11] = [
        "SubmitJob",
        "MaxJobCount",
        "MaxJobsLimit",
        "Unable to create job record",
        "Connection reset",
        "temporarily",
        "timed out",
        "Unable to contact",
        "Required partition not available",
        "Required node not available",
        "nodes are busy",
    ];
    let words = own_words(output);
    let lasting = !PASSING.iter().any(|phrase| words.contains(phrase));
    let has_failed = matches!(output.ending, CommandExit::Exited(1..) | CommandExit::NotStarted);
    if has_failed && lasting { Some(words) } else { None }
}

/// What an objection of `sbatch`'s points at.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Culprit<'a> {
    /// A word that it could not read, as it was written.
    Word(&'a str),
    /// A short option.
    Letter(char),
    /// The value of the option with this name.
    Option(&'a str),
    /// Two ways to ask for memory.
    Memory,
    /// A directive that has a `:` by itself.
    Colon,
    /// The controller will not grant what the first of these options, of those that are given, asks for.
    Requested(&'static [&'static str]),
}

/// Finds what an objection points at, if its words tell.
pub fn culprit(objection: &str) -> Option<Culprit<'_>> {
    const REQUESTS: [(&str, &[&str]); 14] = [
        ("Invalid account", &["account", "partition"]),
        ("partition", &["partition"]),
        ("Invalid qos", &["qos"]),
        ("job array", &["array"]),
        ("dependency", &["dependency"]),
        ("eservation", &["reservation"]),
        ("feature", &["constraint", "prefer"]),
        ("license", &["licenses"]),
        ("node name", &["nodelist", "exclude"]),
        ("time limit is invalid", &["time"]),
        ("Memory", &["mem", "mem-per-cpu", "mem-per-gpu"]),
        ("generic resource", &["gres", "gpus", "gpus-per-node", "gpus-per-task"]),
        ("Node count", &["nodes"]),
        ("processors", &["ntasks", "ntasks-per-node", "cpus-per-task"]),
    ];
    let after = |phrase: &str| Some(objection.split_once(phrase)?.1);
    let quoted = |phrase: &str| Some(after(phrase)?.split_once('\'')?.0);
    if let Some(word) = after("Invalid directive found in batch script: ") {
        return Some(Culprit::Word(word));
    }
    if let Some(letter) = quoted(" -- '") {
        return letter.chars().next().map(Culprit::Letter);
    }
    // Where getopt knows the option, it gives the full name in place of the word.
    if let Some(name) = quoted("option '--")
        && objection.contains(" an argument")
    {
        return Some(Culprit::Option(name));
    }
    if let Some(word) = quoted("option '") {
        return Some(Culprit::Word(word));
    }
    if objection.contains("--mem-per-gpu are mutually exclusive") {
        return Some(Culprit::Memory);
    }
    if objection.contains("Unexpected `:`") {
        return Some(Culprit::Colon);
    }
    if objection.contains("is not a valid node count") {
        return Some(Culprit::Option("nodes"));
    }
    if let Some(rest) = after("Invalid --").or(after(" for --")) {
        let name = rest.split(|c: char| !c.is_ascii_lowercase() && c != '-').next()?;
        return Some(Culprit::Option(name));
    }
    let (_, names) = REQUESTS.iter().find(|(phrase, _)| objection.contains(phrase))?;
    Some(Culprit::Requested(names))
}

/// Whether an objection is that no node suits the job. A trial also says that of nodes that are
/// merely down or reserved.
pub fn blames_the_nodes(objection: &str) -> bool {
    objection.contains("node configuration is not available")
}

/// Whether an objection is the one that a trial has to a reservation that has not begun.
pub fn blames_the_start(objection: &str) -> bool {
    objection.ends_with("Invalid time specified")
}
