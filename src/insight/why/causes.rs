//! Finds the cause of a failure in the end of a log. The patterns are data, in assets/causes.toml.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Deserializer, de};

#[derive(Debug, Deserialize)]
pub struct KnownCause {
    pub id: String,
    pub short: String,
    pub text: String,
    pub advice: Option<String>,
    #[serde(deserialize_with = "any_of")]
    patterns: Regex,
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

static CAUSES: LazyLock<Vec<KnownCause>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct File {
        cause: Vec<KnownCause>,
    }
    toml::from_str(include_str!("../../../assets/causes.toml"))
        .map(|file: File| file.cause)
        .unwrap_or_default()
});

pub struct Finding<'a> {
    pub cause: &'static KnownCause,
    pub lines: Vec<&'a str>,
}

pub fn named(id: &str) -> Option<&'static KnownCause> {
    CAUSES.iter().find(|cause| cause.id == id)
}

pub fn find<'a>(lines: &[&'a str]) -> Option<Finding<'a>> {
    CAUSES.iter().find_map(|cause| Some(Finding { cause, lines: cause.evidence(lines)? }))
}

impl KnownCause {
    /// The last lines that show it.
    pub fn evidence<'a>(&self, lines: &[&'a str]) -> Option<Vec<&'a str>> {
        const SHOWN: usize = 4;
        let at = lines.iter().rposition(|line| self.patterns.is_match(line))?;
        let Some(until) = &self.until else {
            return Some(vec![lines[at]]);
        };
        let end = lines[at + 1..]
            .iter()
            .position(|line| until.is_match(line))
            .map_or(lines.len(), |length| at + length + 2);
        let says_something = |line: &&str| line.contains(char::is_alphanumeric);
        let block: Vec<&str> = lines[at + 1..end].iter().copied().filter(says_something).collect();
        Some([&lines[at..=at], &block[block.len().saturating_sub(SHOWN - 1)..]].concat())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
