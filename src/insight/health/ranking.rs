//! Puts jobs in order by a metric.

use super::Health;
use super::metric_names::{self, Best};

/// The value of a metric by which a job is ranked.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Which {
    Latest,
    Best,
}

/// A metric to rank jobs by, and which way.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MetricOrder {
    pub name: String,
    pub best: Best,
    pub which: Which,
    /// Neither the user nor the name has said which end is best.
    pub is_guess: bool,
}

impl MetricOrder {
    /// Takes the best end from the user's choice, or else from the name.
    pub fn new(name: &str, chosen: Option<Best>) -> Self {
        let known = chosen.or_else(|| metric_names::best(name));
        Self {
            name: name.to_owned(),
            best: known.unwrap_or(Best::Lowest),
            which: Which::Latest,
            is_guess: known.is_none(),
        }
    }

    /// Gives the value that a job is ranked by.
    pub fn value(&self, health: Option<&Health>) -> Option<f64> {
        let metric = health?.metric(&self.name)?;
        if self.which == Which::Latest {
            return Some(metric.value());
        }
        let known: Vec<f64> = match metric.extremes {
            Some(ends) => vec![ends.lowest, ends.highest],
            // Through its text, 0.1 stays 0.1 in the wider type.
            None => {
                metric.values.iter().filter_map(|value| value.to_string().parse().ok()).collect()
            }
        };
        let better = if self.best == Best::Lowest { f64::min } else { f64::max };
        Some(known.into_iter().reduce(better).unwrap_or(metric.value()))
    }

    /// Gives a sort key that puts the best first. After the numbers come the jobs that have no value,
    /// and last those that have diverged. The best value of such a job still counts.
    pub fn key(&self, health: Option<&Health>) -> impl Ord + use<> {
        let value = self.value(health);
        let has_diverged = (self.which == Which::Latest
            && health.is_some_and(Health::has_diverged))
            || value.is_some_and(|value| !value.is_finite());
        let signed = match self.best {
            Best::Lowest => value,
            Best::Highest => value.map(|value| -value),
        };
        (has_diverged, value.is_none(), if has_diverged { None } else { signed.map(sortable) })
    }
}

/// Gives an integer that sorts as `f64::total_cmp` would sort the value.
fn sortable(value: f64) -> i64 {
    let bits = value.to_bits().cast_signed();
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::digest::Metric;

    fn ranked(name: &str, chosen: Option<Best>) -> [&'static str; 5] {
        let order = MetricOrder::new(name, chosen);
        let mut values = ["nan", "0.5", "-2", "3", "-1"];
        values.sort_by_key(|latest| {
            let metric =
                Metric { name: name.into(), latest: (*latest).into(), ..Metric::default() };
            order.key(Some(&Health { metrics: vec![metric], ..Health::default() }))
        });
        values
    }

    #[test]
    fn the_best_value_comes_first_whichever_way_that_is() {
        assert_eq!(ranked("mape", None), ["-2", "-1", "0.5", "3", "nan"]);
        assert_eq!(ranked("val_acc", None), ["3", "0.5", "-1", "-2", "nan"]);
        assert_eq!(ranked("mape", Some(Best::Highest)), ["3", "0.5", "-1", "-2", "nan"]);
    }
}
