//! Finds the cause of a failure in the end of a log. The patterns are data, in assets/causes.toml.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Deserializer, de};

const BUILT_IN: &str = include_str!("../../../assets/causes.toml");
/// How many lines of a log are shown for one cause.
const LINES_SHOWN: usize = 4;

// The causes in that file that the code treats specially.
pub const HOST_MEMORY: &str = "host_memory";
pub const MISSING_COMMAND: &str = "missing_command";
pub const PYTHON_EXCEPTION: &str = "python_exception";
pub const SIGNAL: &str = "signal";

// Causes that are known from the job's state, and not from its log.
pub const CANCELLED: &str = "cancelled";
pub const DEPENDENCY: &str = "dependency";

/// A cause of failure that shows in a log.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, serde(deny_unknown_fields))]
pub struct KnownCause {
    /// Its stable name, which `retry --cause` takes.
    pub id: String,
    /// A few words for the job list.
    pub short: String,
    /// Finishes the sentence "Job 123 failed: ...".
    pub text: String,
    pub advice: Option<String>,
    #[serde(deserialize_with = "any_of")]
    patterns: Regex,
    /// Matches the last line of the evidence, where that takes several lines.
    #[serde(default, deserialize_with = "one")]
    until: Option<Regex>,
    #[cfg(test)]
    examples: Vec<String>,
}

fn any_of<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Regex, D::Error> {
    let patterns: Vec<String> = Vec::<String>::deserialize(deserializer)?
        .iter()
        .map(|pattern| format!("(?:{pattern})"))
        .collect();
    Regex::new(&patterns.join("|")).map_err(de::Error::custom)
}

fn one<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Regex>, D::Error> {
    Regex::new(&String::deserialize(deserializer)?).map(Some).map_err(de::Error::custom)
}

fn parse(text: &str) -> Result<Vec<KnownCause>, toml::de::Error> {
    #[derive(Deserialize)]
    struct CausesFile {
        cause: Vec<KnownCause>,
    }
    Ok(toml::from_str::<CausesFile>(text)?.cause)
}

/// The built-in causes, the most specific first. A fault in their file fails a test below.
static CAUSES: LazyLock<Vec<KnownCause>> = LazyLock::new(|| parse(BUILT_IN).unwrap_or_default());

/// A cause that was found in a log, with the lines that show it.
pub struct MatchedCause<'a> {
    pub cause: &'static KnownCause,
    pub lines: Vec<&'a str>,
}

/// Looks a cause up by its id.
pub fn named(id: &str) -> Option<&'static KnownCause> {
    CAUSES.iter().find(|cause| cause.id == id)
}

/// Finds the most specific cause that the lines show.
pub fn find<'a>(lines: &[&'a str]) -> Option<MatchedCause<'a>> {
    CAUSES.iter().find_map(|cause| Some(MatchedCause { cause, lines: cause.evidence(lines)? }))
}

impl KnownCause {
    /// Finds the last line that shows this cause, with the end of the block that it begins.
    pub fn evidence<'a>(&self, lines: &[&'a str]) -> Option<Vec<&'a str>> {
        let at = lines.iter().rposition(|line| self.patterns.is_match(line))?;
        let Some(until) = &self.until else {
            return Some(vec![lines[at]]);
        };
        let rest = &lines[at + 1..];
        let block = match rest.iter().position(|line| until.is_match(line)) {
            Some(last) => &rest[..=last],
            None => rest,
        };
        let telling: Vec<&str> =
            block.iter().copied().filter(|line| line.contains(char::is_alphanumeric)).collect();
        let skipped = telling.len().saturating_sub(LINES_SHOWN - 1);
        Some([&[lines[at]], &telling[skipped..]].concat())
    }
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
        for cause in file["cause"].as_array().unwrap() {
            for pattern in cause["patterns"].as_array().unwrap() {
                Regex::new(pattern.as_str().unwrap()).unwrap();
            }
        }
    }

    #[test]
    fn a_pattern_that_does_not_compile_is_an_error() {
        for (good, bad) in [("'Bus error'", "'Bus [error'"), ("until = '^", "until = '(^")] {
            let error = parse(&BUILT_IN.replace(good, bad)).unwrap_err();
            assert!(error.message().contains("regex parse error"), "{error}");
        }
    }

    #[test]
    fn the_causes_that_the_code_names_exist() {
        for id in [HOST_MEMORY, MISSING_COMMAND, PYTHON_EXCEPTION, SIGNAL] {
            assert!(named(id).is_some(), "{id}");
        }
    }

    #[test]
    fn each_example_gives_its_own_cause() {
        assert_eq!(CAUSES.len(), 8);
        for cause in CAUSES.iter() {
            for example in &cause.examples {
                assert_eq!(find(&["starting", example]).unwrap().cause.id, cause.id, "{example}");
            }
        }
    }

    #[test]
    fn ordinary_output_gives_none() {
        assert!(
            find(&[
                "NCCL INFO Connected all rings",
                "memory: 30G",
                "checkpoint not found, starting afresh",
                "zoom killed the vibe"
            ])
            .is_none()
        );
    }

    #[test]
    fn a_traceback_is_shown_down_to_its_exception() {
        let log = "Traceback (most recent call last):\n  File \"a.py\", line 1\n    f()\n  File \"b.py\", line 9\n    d[k]\n    ~^^^\nKeyError: 'lr'\nsrun: error: task 0";
        let lines: Vec<&str> = log.lines().collect();
        assert_eq!(find(&lines).unwrap().lines, [lines[0], lines[3], lines[4], lines[6]]);
    }

    #[test]
    fn the_root_cause_wins_over_its_traceback_and_its_effects() {
        let lines = [
            "Traceback (most recent call last):",
            "RuntimeError: CUDA out of memory.",
            "NCCL error: remote process exited",
        ];
        assert_eq!(find(&lines).unwrap().cause.id, "cuda_out_of_memory");
    }
}
