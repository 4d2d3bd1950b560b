//! Sets of array task indices, such as `1-3,8,10-98:2%4`.

use std::fmt;

use nom::character::complete::{char, u32 as number};
use nom::combinator::{map_opt, opt};
use nom::multi::separated_list1;
use nom::sequence::preceded;
use nom::{IResult, Parser};

/// The highest index that any Slurm accepts. It bounds the cost of walking a set.
const HIGHEST_INDEX: u32 = 4_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct Span {
    first: u32,
    last: u32,
    step: u32,
}

/// A non-empty set of task indices, with the array's limit on tasks running at once.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct TaskSet {
    /// In rising order, and apart from each other.
    spans: Vec<Span>,
    throttle: Option<u32>,
}

impl TaskSet {
    pub fn parse(input: &str) -> IResult<&str, Self> {
        let end = preceded(char('-'), (number, opt(preceded(char(':'), number))));
        let span = map_opt((number, opt(end)), |(first, end)| {
            let (last, step) = end.map_or((first, 1), |(last, step)| (last, step.unwrap_or(1)));
            (first <= last && last <= HIGHEST_INDEX && step > 0).then_some(Span {
                first,
                last,
                step,
            })
        });
        let throttle = opt(preceded(char('%'), number));
        map_opt((separated_list1(char(','), span), throttle), |(spans, throttle)| {
            let ordered = spans.is_sorted_by(|left, right| left.last < right.first);
            let set = Self { spans, throttle };
            if ordered {
                Some(set)
            } else if set.iter().nth(HIGHEST_INDEX as usize + 1).is_some() {
                None
            } else {
                Self::of(set.iter()).map(|set| Self { throttle, ..set })
            }
        })
        .parse(input)
    }

    /// The set of these indices, or `None` if there are none.
    pub fn of(indices: impl IntoIterator<Item = u32>) -> Option<Self> {
        let mut indices: Vec<u32> = indices.into_iter().collect();
        indices.sort_unstable();
        indices.dedup();
        let spans: Vec<Span> = indices
            .chunk_by(|left, right| left + 1 == *right)
            .map(|run| Span { first: run[0], last: run[run.len() - 1], step: 1 })
            .collect();
        (!spans.is_empty()).then_some(Self { spans, throttle: None })
    }

    pub fn count(&self) -> u32 {
        self.spans.iter().map(|span| (span.last - span.first) / span.step + 1).sum()
    }

    pub fn throttle(&self) -> Option<u32> {
        self.throttle
    }

    pub fn first(&self) -> u32 {
        self.spans[0].first
    }

    pub fn contains(&self, index: u32) -> bool {
        let at = self.spans.partition_point(|span| span.last < index);
        self.spans.get(at).is_some_and(|span| {
            span.first <= index && (index - span.first).is_multiple_of(span.step)
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> + '_ {
        self.spans.iter().flat_map(|span| (span.first..=span.last).step_by(span.step as usize))
    }
}

impl fmt::Display for TaskSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, Span { first, last, step }) in self.spans.iter().enumerate() {
            write!(f, "{}{first}", if position > 0 { "," } else { "" })?;
            if last > first {
                write!(f, "-{last}")?;
            }
            if *step > 1 {
                write!(f, ":{step}")?;
            }
        }
        self.throttle.map_or(Ok(()), |throttle| write!(f, "%{throttle}"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn set(text: &str) -> TaskSet {
        let (rest, set) = TaskSet::parse(text).unwrap();
        assert_eq!(rest, "");
        set
    }

    #[test]
    fn tasks_are_counted_without_the_throttle() {
        for (text, count) in
            [("0-99", 100), ("7-77%3", 71), ("4%1", 1), ("1-3,8,20-21", 6), ("0-30:3", 11)]
        {
            assert_eq!(set(text).count(), count, "{text}");
            assert_eq!(set(text).to_string(), text);
        }
    }

    #[test]
    fn a_step_skips_indices() {
        assert!(set("2-10:4").contains(6));
        assert!(!set("2-10:4").contains(7));
    }

    #[test]
    fn overlapping_ranges_count_once() {
        assert_eq!(set("9,1-5,4-6").to_string(), "1-6,9");
    }

    #[test]
    fn impossible_ranges_are_refused() {
        for text in ["5-1", "1-9:0", "0-4294967295", &"0-4000000,".repeat(5000)] {
            assert!(TaskSet::parse(text).is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn a_set_survives_printing(indices in prop::collection::btree_set(0..200_u32, 1..60)) {
            let parsed = set(&TaskSet::of(indices.iter().copied()).unwrap().to_string());
            prop_assert_eq!(parsed.count() as usize, indices.len());
            for index in 0..200 {
                prop_assert_eq!(parsed.contains(index), indices.contains(&index));
            }
        }
    }
}
