//! Slurm's compressed lists of node names, such as `a1,b[01-03,7],r[1-2]n[1-4]`.
//! A list is counted and searched without being expanded.

use std::str::FromStr;

use nom::branch::alt;
use nom::bytes::complete::{is_a, is_not};
use nom::character::complete::{char, digit1};
use nom::combinator::{all_consuming, map_opt, opt};
use nom::multi::{many1, separated_list0, separated_list1};
use nom::sequence::{delimited, preceded};
use nom::{IResult, Parser};

use crate::model::error::{BadRequest, bad_request};

/// Slurm refuses a longer range.
const LONGEST_RANGE: u64 = 65_536;
/// The digits of the largest `u64`.
const WIDEST_NUMBER: usize = 20;
/// The most nodes in a list, a hundred times the largest clusters. With the two limits below, it
/// bounds the time and memory that a list can take.
pub const MOST_NODES: u64 = 1_000_000;
const MOST_BRACKETS: usize = 8;
const LONGEST_NAME: usize = 255;

/// A list of node names, kept in its compressed form.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Hostlist {
    patterns: Vec<Vec<Piece>>,
}

/// A part of one pattern: `r[1-2]n` is a text, a bracket of ranges, and another text.
#[derive(Debug, Clone, PartialEq, Eq)]
enum Piece {
    Text(String),
    Ranges(Vec<NumberRange>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct NumberRange {
    low: u64,
    high: u64,
    /// Numbers are padded to the length of the low bound as it was written.
    width: usize,
}

impl Hostlist {
    pub fn count(&self) -> u64 {
        self.patterns.iter().map(|pattern| count(pattern)).fold(0, u64::saturating_add)
    }

    pub fn contains(&self, name: &str) -> bool {
        self.patterns.iter().any(|pattern| matches(pattern, name))
    }

    /// The names in order, the leftmost bracket changing slowest.
    pub fn names(&self) -> impl Iterator<Item = String> + '_ {
        self.patterns.iter().flat_map(|pattern| expand(String::new(), pattern))
    }

    pub fn intersects(&self, other: &Self) -> bool {
        // Only the shorter list is expanded.
        if self.count() > other.count() {
            return other.intersects(self);
        }
        self.names().any(|name| other.contains(&name))
    }
}

fn count(pattern: &[Piece]) -> u64 {
    let choices = pattern.iter().map(|piece| match piece {
        Piece::Text(_) => 1,
        Piece::Ranges(ranges) => ranges.iter().map(|range| range.high - range.low + 1).sum(),
    });
    choices.fold(1, u64::saturating_mul)
}

fn expand<'a>(prefix: String, pattern: &'a [Piece]) -> Box<dyn Iterator<Item = String> + 'a> {
    match pattern {
        [] => Box::new(std::iter::once(prefix)),
        [Piece::Text(text), rest @ ..] => expand(prefix + text, rest),
        [Piece::Ranges(ranges), rest @ ..] => Box::new(
            ranges
                .iter()
                .flat_map(|range| (range.low..=range.high).map(|number| (number, range.width)))
                .flat_map(move |(number, width)| expand(format!("{prefix}{number:0width$}"), rest)),
        ),
    }
}

fn matches(pattern: &[Piece], name: &str) -> bool {
    match pattern {
        [] => name.is_empty(),
        [Piece::Text(text), rest @ ..] => {
            name.strip_prefix(text.as_str()).is_some_and(|name| matches(rest, name))
        }
        [Piece::Ranges(ranges), rest @ ..] => {
            let digits = name.bytes().take_while(u8::is_ascii_digit).count();
            (1..=digits).any(|length| {
                let (number, name) = name.split_at(length);
                ranges.iter().any(|range| range.spells(number)) && matches(rest, name)
            })
        }
    }
}

impl NumberRange {
    /// Whether the digits are one of the range's numbers, with the same padding.
    fn spells(&self, digits: &str) -> bool {
        let padded_alike =
            digits.len() == self.width || (digits.len() > self.width && !digits.starts_with('0'));
        padded_alike && digits.parse().is_ok_and(|number| (self.low..=self.high).contains(&number))
    }

    fn parse(input: &str) -> IResult<&str, Self> {
        let bounds = (digit1, opt(preceded(char('-'), digit1)));
        map_opt(bounds, |(low, high)| Self::between(low, high.unwrap_or(low))).parse(input)
    }

    /// The range between two bounds as they are written, if Slurm would accept it.
    fn between(low: &str, high: &str) -> Option<Self> {
        let range = Self { low: low.parse().ok()?, high: high.parse().ok()?, width: low.len() };
        if range.high.checked_sub(range.low)? >= LONGEST_RANGE || range.width > WIDEST_NUMBER {
            return None;
        }
        Some(range)
    }
}

impl FromStr for Hostlist {
    type Err = BadRequest;

    fn from_str(text: &str) -> Result<Self, BadRequest> {
        let Ok((_, patterns)) = patterns(text) else {
            return Err(bad_request!(
                "{text:?} is not a list of nodes; lists look like gpu1,cpu[01-04,09]"
            ));
        };
        let list = Self { patterns };
        if list.count() > MOST_NODES {
            return Err(bad_request!("{text:?} names more than {MOST_NODES} nodes"));
        }
        if !list.patterns.iter().all(|pattern| is_short_enough(pattern)) {
            return Err(bad_request!(
                "{text:?} has a name of more than {LONGEST_NAME} bytes or {MOST_BRACKETS} brackets"
            ));
        }
        Ok(list)
    }
}

fn patterns(text: &str) -> IResult<&str, Vec<Vec<Piece>>> {
    const BETWEEN: &str = ", \t\n";
    let literal = is_not("[], \t\n").map(|text: &str| Piece::Text(text.to_owned()));
    let ranges = separated_list1(char(','), NumberRange::parse).map(Piece::Ranges);
    let piece = alt((literal, delimited(char('['), ranges, char(']'))));
    all_consuming(separated_list0(is_a(BETWEEN), many1(piece)))
        .parse(text.trim_matches(|c| BETWEEN.contains(c)))
}

fn is_short_enough(pattern: &[Piece]) -> bool {
    let brackets = pattern.iter().filter(|piece| matches!(piece, Piece::Ranges(_))).count();
    let length = |piece: &Piece| if let Piece::Text(text) = piece { text.len() } else { 1 };
    brackets <= MOST_BRACKETS && pattern.iter().map(length).sum::<usize>() <= LONGEST_NAME
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn list(text: &str) -> Hostlist {
        text.parse().unwrap()
    }

    #[test]
    fn ranges_are_padded_like_their_low_bound() {
        for (text, names) in [
            ("", ""),
            ("k[08-10]", "k08 k09 k10"),
            ("k[8-10]", "k8 k9 k10"),
            ("rack2-[099-100],x", "rack2-099 rack2-100 x"),
            ("nid0[07,12-13]", "nid007 nid012 nid013"),
            ("r[1-2]n[3-4]", "r1n3 r1n4 r2n3 r2n4"),
            ("n[1-2]-ib a.b_c", "n1-ib n2-ib a.b_c"),
        ] {
            let expanded: Vec<_> = list(text).names().collect();
            assert_eq!(expanded.join(" "), names);
            assert_eq!(list(text).count(), expanded.len() as u64);
        }
    }

    #[test]
    fn padding_tells_nodes_apart() {
        assert!(!list("n[01-20]").contains("n1"));
        assert!(!list("n[1-20]").contains("n01"));
        assert!(!list("n[1-2]").contains("n12"));
    }

    #[test]
    fn the_largest_list_is_searched_and_a_larger_one_is_refused() {
        let huge = list("a[1-100]b[1-100]c[1-100]");
        assert_eq!(huge.count(), MOST_NODES);
        assert!(huge.intersects(&list("a99b2c[7-9]")));
        assert!(!huge.intersects(&list("a1b1")));
        for (text, cause) in [
            ("a[1-60000]b[1-60000]c[1-60000]".into(), "more than 1000000 nodes"),
            ("[1]".repeat(100_000), "8 brackets"),
            ("n".repeat(256) + "[1-9]", "255 bytes"),
        ] {
            assert!(text.parse::<Hostlist>().unwrap_err().message.contains(cause), "{cause}");
        }
    }

    #[test]
    fn malformed_lists_are_refused() {
        for text in ["n[1-", "n[]", "n[5-1]", "n]", "n[1-9:2]", "n[0-99999]", "n[[1]]"] {
            assert!(text.parse::<Hostlist>().is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn searching_agrees_with_expanding(low in 0..120_u64, span in 0..30_u64, width in 1..4_usize, name in "n7[0-9]{1,3}") {
            let list = list(&format!("n7[{low:0width$}-{}]", low + span));
            prop_assert!(list.names().all(|name| list.contains(&name)));
            prop_assert_eq!(list.contains(&name), list.names().any(|other| other == name));
        }
    }
}
