//! Sets of array task indices, such as `1-3,8,10-98:2%4`.

use std::fmt;

use nom::character::complete::{char, u32 as number};
use nom::combinator::{map_opt, opt, verify};
use nom::multi::separated_list1;
use nom::sequence::preceded;
use nom::{IResult, Parser};

/// The highest index that any Slurm accepts. It bounds the cost of walking a set.
const HIGHEST_INDEX: u32 = 4_000_000;
/// Ranges that have steps and are out of order are merged task by task, if they have no more than this.
const MOST_WALKED: usize = 100_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct TaskRange {
    first: u32,
    last: u32,
    step: u32,
}

impl TaskRange {
    /// Reads `4`, `1-3` or `10-98:2`.
    fn parse(input: &str) -> IResult<&str, Self> {
        let end = preceded(char('-'), (number, opt(preceded(char(':'), number))));
        let range = (number, opt(end)).map(|(first, end)| match end {
            Some((last, step)) => Self { first, last, step: step.unwrap_or(1) },
            None => Self { first, last: first, step: 1 },
        });
        verify(range, Self::is_possible).parse(input)
    }

    fn is_possible(&self) -> bool {
        self.first <= self.last && self.last <= HIGHEST_INDEX && self.step > 0
    }
}

/// A non-empty set of task indices, with the array's limit on tasks running at once.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct TaskSet {
    /// In rising order, and apart from each other.
    ranges: Vec<TaskRange>,
    throttle: Option<u32>,
}

impl TaskSet {
    pub fn parse(input: &str) -> IResult<&str, Self> {
        let ranges = separated_list1(char(','), TaskRange::parse);
        let throttle = opt(preceded(char('%'), number));
        map_opt((ranges, throttle), |(ranges, throttle)| Self { ranges, throttle }.in_order())
            .parse(input)
    }

    /// Sorts and merges ranges that were written out of order or overlap. It gives `None` if they
    /// are too many to walk.
    fn in_order(mut self) -> Option<Self> {
        if self.ranges.is_sorted_by(|left, right| left.last < right.first) {
            return Some(self);
        }
        if self.ranges.iter().all(|range| range.step == 1) {
            self.ranges.sort_by_key(|range| range.first);
            self.ranges.dedup_by(|next, merged| {
                let touches = next.first <= merged.last + 1;
                if touches {
                    merged.last = merged.last.max(next.last);
                }
                touches
            });
            return Some(self);
        }
        if self.iter().nth(MOST_WALKED).is_some() {
            return None;
        }
        Some(Self { throttle: self.throttle, ..Self::of(self.iter())? })
    }

    /// The set of these indices, or `None` if there are none.
    pub fn of(indices: impl IntoIterator<Item = u32>) -> Option<Self> {
        let mut indices: Vec<u32> = indices.into_iter().collect();
        if indices.is_empty() {
            return None;
        }
        indices.sort_unstable();
        indices.dedup();
        let ranges: Vec<TaskRange> = indices
            .chunk_by(|left, right| left + 1 == *right)
            .map(|run| TaskRange { first: run[0], last: run[run.len() - 1], step: 1 })
            .collect();
        Some(Self { ranges, throttle: None })
    }

    pub fn count(&self) -> u32 {
        self.ranges.iter().map(|range| (range.last - range.first) / range.step + 1).sum()
    }

    pub fn throttle(&self) -> Option<u32> {
        self.throttle
    }

    pub fn first(&self) -> u32 {
        self.ranges[0].first
    }

    pub fn contains(&self, index: u32) -> bool {
        let at = self.ranges.partition_point(|range| range.last < index);
        self.ranges.get(at).is_some_and(|range| {
            range.first <= index && (index - range.first).is_multiple_of(range.step)
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> + '_ {
        self.ranges.iter().flat_map(|range| (range.first..=range.last).step_by(range.step as usize))
    }
}

impl fmt::Display for TaskSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, TaskRange { first, last, step }) in self.ranges.iter().enumerate() {
            if position > 0 {
                f.write_str(",")?;
            }
            write!(f, "{first}")?;
            if last > first {
                write!(f, "-{last}")?;
            }
            if last > first && *step > 1 {
                write!(f, ":{step}")?;
            }
        }
        if let Some(throttle) = self.throttle {
            write!(f, "%{throttle}")?;
        }
        Ok(())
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
        assert_eq!(set("9,1-7:2,4").to_string(), "1,3-5,7,9");
        assert_eq!(set(&["0-4000000"; 5000].join(",")).to_string(), "0-4000000");
    }

    #[test]
    fn impossible_ranges_are_refused() {
        for text in ["5-1", "1-9:0", "0-4294967295", &"0-4000000:2,".repeat(5000)] {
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
