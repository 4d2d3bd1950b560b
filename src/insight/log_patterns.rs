//! What the readers of logs in `health` and in `why` both need in order to match lines.

use regex::bytes::{Regex, RegexBuilder};

/// The words with which Python begins a traceback.
pub const TRACEBACK_HEADING: &str = "Traceback (most recent call last)";

/// Compiles a pattern that knows only ASCII. Unicode's classes would take several times the time
/// and the memory.
pub fn compile(pattern: &str) -> Result<Regex, regex::Error> {
    RegexBuilder::new(pattern).unicode(false).build()
}

/// Compiles a pattern that matches whatever one of these does.
pub fn any_of(patterns: &[String]) -> Result<Regex, regex::Error> {
    let each: Vec<String> = patterns.iter().map(|pattern| format!("(?:{pattern})")).collect();
    compile(&each.join("|"))
}
