//! The kinds of error that a log can show. They are data, in assets/causes.toml.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde::{Deserialize, Deserializer, de};

use crate::insight::log_patterns;

const BUILT_IN: &str = include_str!("../../../assets/causes.toml");

// The names in that file that the code treats specially.
pub const DISK_FULL: &str = "disk_full";
pub const HOST_MEMORY: &str = "host_memory";
pub const KILLED: &str = "killed";
pub const LOST_PEER: &str = "lost_peer";
pub const MISSING_COMMAND: &str = "missing_command";
pub const MISSING_MODULE: &str = "missing_module";
pub const PROGRAM_ERROR: &str = "program_error";
pub const PYTHON_EXCEPTION: &str = "python_exception";
pub const SEGFAULT: &str = "segfault";
pub const SIGNAL: &str = "signal";

// Causes that are known from the job's state, and not from its log.
pub const CANCELLED: &str = "cancelled";
pub const DEPENDENCY: &str = "dependency";
pub const LOST: &str = "lost";
pub const NODE_FAILURE: &str = "node_failure";
pub const PREEMPTED: &str = "preempted";
pub const TIME_LIMIT: &str = "time_limit";

/// What an error says about why the job ended. The file explains each.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ErrorRole {
    Verdict,
    Fatal,
    Error,
    Effect,
    Remark,
    Footer,
    Hint,
    /// No entry has this role: it is that of an error which the program says it has survived.
    Warning,
}

/// A kind of error that shows in a log.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, serde(deny_unknown_fields))]
pub struct KnownError {
    pub kind: String,
    /// The coarser name, which `retry --cause` takes.
    pub cause: Option<String>,
    pub role: ErrorRole,
    /// The kinds of later error of which it is the root.
    #[serde(default)]
    pub explains: Vec<String>,
    /// How many of the next lines belong to it.
    #[serde(default)]
    pub follow: usize,
    /// The line before it gives the reason.
    #[serde(default)]
    pub precede: bool,
    /// A few words for the job list.
    pub short: String,
    /// Finishes the sentence "Job 123 failed: ...".
    pub text: String,
    pub advice: Option<String>,
    #[serde(deserialize_with = "any_of")]
    patterns: Regex,
    #[cfg(test)]
    examples: Vec<String>,
}

fn any_of<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Regex, D::Error> {
    log_patterns::any_of(&Vec::<String>::deserialize(deserializer)?).map_err(de::Error::custom)
}

fn parse(text: &str) -> Result<Vec<KnownError>, toml::de::Error> {
    #[derive(Deserialize)]
    struct ErrorsFile {
        error: Vec<KnownError>,
    }
    Ok(toml::from_str::<ErrorsFile>(text)?.error)
}

/// The built-in errors, the most specific first. A fault in their file fails a test below.
static ERRORS: LazyLock<Vec<KnownError>> = LazyLock::new(|| parse(BUILT_IN).unwrap_or_default());

/// Looks up the first error of a kind.
pub fn named(kind: &str) -> Option<&'static KnownError> {
    ERRORS.iter().find(|error| error.kind == kind)
}

/// Finds the most specific error that a line shows.
pub fn in_line(line: &str) -> Option<&'static KnownError> {
    ERRORS.iter().find(|error| error.patterns.is_match(line.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_causes_can_be_read() {
        if let Err(error) = parse(BUILT_IN) {
            panic!("assets/causes.toml: {error}");
        }
    }

    /// Joined to the others, a pattern such as `a)(b` would compile and mean something else.
    #[test]
    fn each_built_in_pattern_compiles_by_itself() {
        let file: toml::Table = toml::from_str(BUILT_IN).unwrap();
        for error in file["error"].as_array().unwrap() {
            for pattern in error["patterns"].as_array().unwrap() {
                Regex::new(pattern.as_str().unwrap()).unwrap();
            }
        }
    }

    #[test]
    fn a_pattern_that_does_not_compile_is_an_error() {
        let error = parse(&BUILT_IN.replace("'Bus error'", "'Bus [error'")).unwrap_err();
        assert!(error.message().contains("regex parse error"), "{error}");
    }

    #[test]
    fn the_kinds_that_the_code_or_an_entry_names_exist() {
        let explained = ERRORS.iter().flat_map(|error| &error.explains).map(String::as_str);
        for kind in explained.chain([
            DISK_FULL,
            HOST_MEMORY,
            KILLED,
            LOST_PEER,
            MISSING_COMMAND,
            MISSING_MODULE,
            PROGRAM_ERROR,
            PYTHON_EXCEPTION,
            SEGFAULT,
            SIGNAL,
        ]) {
            assert!(named(kind).is_some(), "{kind}");
        }
    }

    #[test]
    fn each_example_gives_its_own_entry() {
        assert!(!ERRORS.is_empty());
        for error in ERRORS.iter() {
            for example in &error.examples {
                assert!(
                    in_line(example).is_some_and(|found| std::ptr::eq(found, error)),
                    "{example}"
                );
            }
        }
    }

    #[test]
    fn ordinary_output_is_no_error() {
        for line in [
            "NCCL INFO Connected all rings",
            "memory: 30G",
            "checkpoint not found, starting afresh",
            "zoom killed the vibe",
            "trapFpe: Floating point exception trapping enabled (FOAM_SIGFPE).",
            "error = 1.2e-5",
            "error_rate: 0.2",
            "error: 0.2",
            "panic::main",
        ] {
            assert!(in_line(line).is_none_or(|error| error.role == ErrorRole::Hint), "{line}");
        }
    }
}
