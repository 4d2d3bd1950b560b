//! The user's own patterns for lines that tell of progress.

use regex::bytes::{Regex, RegexBuilder};
use serde::Deserialize;

use super::tick::{Tick, number};
use crate::model::error::{BadRequest, bad_request};

/// The most memory that a compiled pattern, and its cache, may each take.
const SIZE_LIMIT: usize = 1 << 20;

/// A pattern from the user's configuration.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(Regex);

impl TryFrom<String> for Pattern {
    type Error = BadRequest;

    fn try_from(text: String) -> Result<Self, BadRequest> {
        let built =
            RegexBuilder::new(&text).size_limit(SIZE_LIMIT).dfa_size_limit(SIZE_LIMIT).build();
        let regex = built.map_err(|error| {
            let error = error.to_string();
            let reason = error.lines().last().unwrap_or_default();
            bad_request!("{text:?} is not a usable pattern: {reason}")
        })?;
        let has = |name| regex.capture_names().flatten().any(|own| own == name);
        if has("percent") || (has("done") && has("total")) {
            return Ok(Self(regex));
        }
        Err(bad_request!(
            "the pattern {text:?} needs the groups (?<done>...) and (?<total>...), or \
             (?<percent>...)"
        ))
    }
}

impl Pattern {
    pub fn text(&self) -> &str {
        self.0.as_str()
    }

    pub(super) fn tick(&self, line: &[u8]) -> Option<Tick> {
        let found = self.0.captures(line)?;
        if let Some(done) = number(found.name("done"))
            && let Some(total) = number(found.name("total"))
        {
            return Tick::checked(done, total);
        }
        Tick::checked(number(found.name("percent"))?, 100.0)
    }
}
