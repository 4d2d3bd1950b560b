//! Finds values such as `loss=2.31` in a line of a log, and keeps a thinned history of each.

use super::rule::{LogRule, text};
use crate::model::digest::{Digest, Metric};

const MOST_METRICS: usize = 12;
const MOST_VALUES: usize = 128;

/// Adds the values in a line to `metrics`, and returns whether it had any.
pub fn note(metrics: &mut Vec<Metric>, line: &[u8]) -> bool {
    let mut any = false;
    for found in LogRule::NamedValue.find_all(line).take(2 * MOST_METRICS) {
        let Some(name) = text(found.get(1).or(found.get(2))) else { continue };
        let Some(value) = text(found.get(3)) else { continue };
        let start = found.get(0).map_or(0, |all| all.start());
        let name = match qualifier(&line[..start]) {
            Some(qualifier) => format!("{qualifier}_{name}"),
            None => name.to_owned(),
        };
        if LogRule::NotAMetric.is_in(name.as_bytes()) {
            continue;
        }
        any = true;
        if let Some(metric) = find_or_add(metrics, name) {
            record(metric, value);
        }
    }
    any
}

/// Finds a word before a name that belongs to it, as `val` does in `val loss: 0.3`.
fn qualifier(before: &[u8]) -> Option<&'static str> {
    let word = before.strip_suffix(b" ")?.rsplit(|byte| !byte.is_ascii_alphanumeric()).next()?;
    ["val", "valid", "validation", "eval", "test", "best"]
        .into_iter()
        .find(|known| word.eq_ignore_ascii_case(known.as_bytes()))
}

/// Finds the metric of this name, or adds it. If there is no room, it replaces the one that is worth
/// least, unless it is worth still less: settings that were printed once give way to what is measured.
fn find_or_add(metrics: &mut Vec<Metric>, name: String) -> Option<&mut Metric> {
    if let Some(index) = metrics.iter().position(|metric| metric.name == name) {
        return metrics.get_mut(index);
    }
    let newcomer = Metric { name, ..Metric::default() };
    if metrics.len() >= MOST_METRICS {
        let worth = |metric: &Metric| (is_key(metric), metric.count > 1);
        let least = (0..metrics.len()).min_by_key(|&index| worth(&metrics[index]))?;
        if worth(&metrics[least]) > worth(&newcomer) {
            return None;
        }
        metrics.remove(least);
    }
    metrics.push(newcomer);
    metrics.last_mut()
}

/// Takes a metric's next value. Each time that its history is full, every other value is dropped.
fn record(metric: &mut Metric, printed: &str) {
    printed.clone_into(&mut metric.latest);
    let stride = stride_at(metric.count + 1);
    if stride > stride_at(metric.count) {
        metric.values = metric.values.iter().copied().step_by(2).collect();
    }
    let value = metric.value() as f32;
    if value.is_finite() && metric.count.is_multiple_of(stride) {
        metric.values.push(value);
    }
    metric.count = metric.count.saturating_add(1).min(1 << 30);
    metric.values.truncate(2 * MOST_VALUES);
}

/// Says of how many values one is kept, once there have been `count`.
fn stride_at(count: u32) -> u32 {
    (count / MOST_VALUES as u32 + 1).next_power_of_two()
}

fn is_key(metric: &Metric) -> bool {
    LogRule::KeyMetric.is_in(metric.name.as_bytes())
}

pub fn is_loss(name: &str) -> bool {
    LogRule::Loss.is_in(name.as_bytes()) && !LogRule::BestSoFar.is_in(name.as_bytes())
}

/// Picks the metrics to show, the loss first. Of two logs that have one, the later written counts.
pub fn shown(digests: &[&Digest]) -> Vec<Metric> {
    let mut digests = digests.to_vec();
    digests.sort_by_key(|digest| std::cmp::Reverse(digest.modified));
    let mut metrics: Vec<Metric> = Vec::new();
    for metric in digests.iter().flat_map(|digest| &digest.metrics) {
        let is_worth_showing = metric.count > 1 || is_key(metric);
        if is_worth_showing && !metrics.iter().any(|known| known.name == metric.name) {
            metrics.push(metric.clone());
        }
    }
    metrics.sort_by_key(|metric| (!is_loss(&metric.name), !is_key(metric)));
    metrics
}

/// Gives a sort key that puts the best first: the highest of what should grow, such as an accuracy,
/// and else the lowest. What is unknown or not a number comes last.
pub fn rank(name: &str, metric: Option<&Metric>) -> impl Ord + use<> {
    let mut value = metric.map(Metric::value).filter(|value| value.is_finite());
    if should_grow(name) {
        value = value.map(|value| -value);
    }
    (metric.is_none(), value.is_none(), value.map(sortable))
}

fn should_grow(name: &str) -> bool {
    let name = name.to_lowercase();
    let words = ["acc", "score", "f1", "auc", "reward", "bleu", "top1", "top5", "map", "iou"];
    words.iter().any(|word| name.contains(word)) && !name.contains("loss")
}

/// Gives an integer that sorts as `f64::total_cmp` would sort the value.
fn sortable(value: f64) -> i64 {
    let bits = value.to_bits().cast_signed();
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_best_value_comes_first_whichever_way_that_is() {
        let ranked = |name: &str| {
            let mut metrics = ["nan", "0.5", "-2", "3", "-1"]
                .map(|latest| Metric { latest: latest.into(), ..Metric::default() });
            metrics.sort_by_key(|metric| rank(name, Some(metric)));
            metrics.map(|metric| metric.latest)
        };
        assert_eq!(ranked("loss"), ["-2", "-1", "0.5", "3", "nan"]);
        assert_eq!(ranked("val_acc"), ["3", "0.5", "-1", "-2", "nan"]);
    }
}
