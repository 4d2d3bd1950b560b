//! Ranges of numbers, as `--range` writes them out and `--random` draws from them.

use std::collections::HashSet;
use std::str::FromStr;

use fastrand::Rng;

use crate::model::error::{BadRequest, bad_request};
use crate::plan::MOST_JOBS;
use crate::plan::points::PointTable;
use crate::plan::values::Param;

/// A drawn fraction has this many figures, and more where its range is narrow.
const FIGURES: usize = 4;
/// After so many repeats in a row, the ranges are taken to have no other point.
const MOST_REPEATS: usize = 10_000;

/// Reads `seed=0..4`, which is the whole numbers from one end to the other.
pub fn whole_numbers(text: &str) -> Result<Param, BadRequest> {
    let (name, low, high) = ends(text).ok_or("write it as KEY=A..B, such as seed=0..4")?;
    let (Ok(first), Ok(last)) = (low.parse::<i64>(), high.parse::<i64>()) else {
        return Err(bad_request!("its ends must be whole numbers; --random draws fractions"));
    };
    if first > last {
        return Err(bad_request!("{first} is more than {last}; write the lower end first"));
    }
    if last.abs_diff(first) >= MOST_JOBS {
        return Err(bad_request!("it has more than {MOST_JOBS} values, which is the limit"));
    }
    // As in bash, 01..10 keeps its zeros.
    let width = if low.starts_with('0') { low.len().min(20) } else { 0 };
    let values = (first..=last).map(|value| format!("{value:0width$}")).collect();
    Ok(Param { name: name.to_owned(), values })
}

fn ends(text: &str) -> Option<(&str, &str, &str)> {
    let (name, range) = text.split_once('=')?;
    let (low, high) = range.split_once("..")?;
    Some((name, low.trim(), high.trim()))
}

/// A range that a parameter's values are drawn from.
#[derive(Debug, Clone, PartialEq)]
pub struct RandomRange {
    pub name: String,
    /// As it was written, with its name.
    pub text: String,
    low: f64,
    high: f64,
    is_whole: bool,
    is_log: bool,
}

impl FromStr for RandomRange {
    type Err = BadRequest;
    fn from_str(text: &str) -> Result<Self, BadRequest> {
        const FORM: &str = "write it as KEY=A..B or KEY=A..B:log, such as lr=1e-5..1e-1:log";
        let is_log = text.ends_with(":log");
        let (name, low, high) = ends(text.trim_end_matches(":log")).ok_or(FORM)?;
        let is_whole = low.parse::<i64>().is_ok() && high.parse::<i64>().is_ok();
        // `0...5` could be read in two ways.
        if high.starts_with('.') {
            return Err(FORM.into());
        }
        let number = |end: &str| end.parse::<f64>().ok().filter(|end| end.abs() < 1e300);
        let (low, high) = number(low).zip(number(high)).ok_or(FORM)?;
        if low >= high {
            return Err("its first end must be less than its second".into());
        }
        if is_log && low <= 0.0 {
            return Err("with :log, both ends must be more than zero".into());
        }
        Ok(Self { name: name.to_owned(), text: text.to_owned(), low, high, is_whole, is_log })
    }
}

impl RandomRange {
    /// Warns where fractions were probably meant.
    pub fn doubt(&self) -> Option<String> {
        let Self { name, low, high, .. } = self;
        if !self.is_whole || high - low > 1.0 {
            return None;
        }
        Some(format!("{name} is drawn from whole numbers; for fractions, write {low:?}..{high:?}"))
    }

    fn draw(&self, dice: &mut Rng) -> String {
        // Each whole number stands for the stretch up to the next.
        let end = if self.is_whole { self.high + 1.0 } else { self.high };
        let share = dice.f64();
        let value = if self.is_log {
            (self.low.ln() + share * (end.ln() - self.low.ln())).exp()
        } else {
            self.low + share * (end - self.low)
        };
        if self.is_whole {
            return (value.floor().clamp(self.low, self.high) as i64).to_string();
        }
        let narrowness = self.low.abs().max(self.high.abs()) / (self.high - self.low);
        let decimals = FIGURES - 1 + narrowness.log10().clamp(0.0, 13.0) as usize;
        let rounded: f64 = format!("{value:.decimals$e}").parse().unwrap_or(value);
        format!("{:?}", rounded.clamp(self.low, self.high))
    }
}

/// Draws points that all differ, and fewer than `samples` only if the ranges have no more. With the
/// same seed, a larger number of samples begins with the same points.
pub fn draw(ranges: &[RandomRange], samples: usize, seed: u32) -> PointTable {
    let mut dice = Rng::with_seed(seed.into());
    let mut table = PointTable::with_names(ranges.iter().map(|range| &range.name));
    let mut seen = HashSet::new();
    let mut repeats = 0;
    while table.row_count() < samples && repeats < MOST_REPEATS {
        let row: Vec<String> = ranges.iter().map(|range| range.draw(&mut dice)).collect();
        if seen.insert(row.clone()) {
            table.push(row);
            repeats = 0;
        } else {
            repeats += 1;
        }
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drawn(range: &str, samples: usize) -> Vec<String> {
        draw(&[range.parse().unwrap()], samples, 7).columns.remove(0).values
    }

    #[test]
    fn a_range_has_both_its_ends() {
        assert_eq!(whole_numbers("a=-1..1").unwrap().values, ["-1", "0", "1"]);
        assert_eq!(whole_numbers("a=08..10").unwrap().values, ["08", "09", "10"]);
        for bad in ["a=4..0", "a=0..1.5", "a=0..100000", "a=3", "0..4"] {
            assert!(whole_numbers(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn on_a_log_scale_each_decade_gets_its_share() {
        let values: Vec<f64> =
            drawn("lr=1e-5..1e-1:log", 2000).iter().map(|text| text.parse().unwrap()).collect();
        for low in [1e-5, 1e-4, 1e-3, 1e-2] {
            let count = values.iter().filter(|value| (low..low * 10.0).contains(*value)).count();
            assert!((430..570).contains(&count), "{count} from {low}");
        }
    }

    #[test]
    fn whole_ends_give_whole_numbers_and_none_twice() {
        let mut values = drawn("layers=2..5", 10);
        values.sort();
        assert_eq!(values, ["2", "3", "4", "5"]);
    }

    #[test]
    fn more_samples_begin_with_the_same_ones_even_in_a_narrow_range() {
        let many = drawn("beta=0.9990..0.9999", 200);
        assert_eq!((many.len(), &many[..5]), (200, &drawn("beta=0.9990..0.9999", 5)[..]));
    }

    #[test]
    fn a_range_that_cannot_be_drawn_from_is_refused() {
        for bad in ["a=0..1:log", "a=2..1", "a=0..inf", "a=1..2:lin", "a=0...5", "a=nan..1"] {
            assert!(bad.parse::<RandomRange>().is_err(), "{bad}");
        }
    }
}
