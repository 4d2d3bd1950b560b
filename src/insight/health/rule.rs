//! The patterns that are built in.

use std::sync::LazyLock;

use regex::bytes::{Captures, Regex, RegexBuilder};

/// A built-in pattern. It knows only ASCII, which keeps it small and quick.
pub(super) struct Rule(LazyLock<Option<Regex>>);

impl Rule {
    pub const fn new(build: fn() -> Option<Regex>) -> Self {
        Self(LazyLock::new(build))
    }

    pub fn is_in(&self, line: &[u8]) -> bool {
        self.0.as_ref().is_some_and(|regex| regex.is_match(line))
    }

    pub fn find<'a>(&self, line: &'a [u8]) -> Option<Captures<'a>> {
        self.0.as_ref()?.captures(line)
    }

    pub fn find_all<'a>(&'a self, line: &'a [u8]) -> impl Iterator<Item = Captures<'a>> {
        self.0.iter().flat_map(move |regex| regex.captures_iter(line))
    }
}

pub(super) fn ascii(pattern: &str) -> Option<Regex> {
    let built = RegexBuilder::new(pattern).unicode(false).build();
    debug_assert!(built.is_ok(), "{built:?}");
    built.ok()
}

pub(super) fn text<'a>(found: &Captures<'a>, group: impl CaptureGroup) -> Option<&'a str> {
    std::str::from_utf8(group.of(found)?.as_bytes()).ok()
}

pub(super) trait CaptureGroup {
    fn of<'a>(self, found: &Captures<'a>) -> Option<regex::bytes::Match<'a>>;
}

impl CaptureGroup for usize {
    fn of<'a>(self, found: &Captures<'a>) -> Option<regex::bytes::Match<'a>> {
        found.get(self)
    }
}

impl CaptureGroup for &str {
    fn of<'a>(self, found: &Captures<'a>) -> Option<regex::bytes::Match<'a>> {
        found.name(self)
    }
}
