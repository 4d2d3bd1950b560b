//! Finds values such as `loss=2.31` in a line of a log, and keeps a thinned history of each.

use super::rule::{Rule, ascii, text};
use crate::model::digest::{Digest, Metric};

const MOST_METRICS: usize = 12;
const MOST_VALUES: usize = 128;

/// A value must end the word, so `nan` is not found in `nanogpt`, nor `3` in `3/6` or `3:20`.
static VALUE: Rule = Rule::new(|| {
    ascii(concat!(
        r#"(?i)\b(?:([a-z_][\w/.-]{0,39})['"]? ?[=:] *['"]?(?:tensor\()?|(\w*loss) +)"#,
        r#"([-+]?(?:\d+\.?\d*(?:e[-+]?\d+)?|\.\d+|nan|inf(?:inity)?))(?:$|[\s,;|%'")\]}]|\.$)"#
    ))
});
static NOT_A_METRIC: Rule = Rule::new(|| {
    ascii(
        r"(?i)^(?:epochs?|(?:global_)?steps?|iter(?:ation)?|batch|eta|(?:local_)?rank|pid|port|line|v_num|info|debug|warning|error|progress)$",
    )
});
static LOSS: Rule = Rule::new(|| ascii(r"(?i)loss$|^loss[/_](?:train|total)"));
/// These begin as infinity on purpose.
static RECORD: Rule = Rule::new(|| ascii(r"(?i)best|min|max|prev|last"));
static TELLING: Rule =
    Rule::new(|| ascii(r"(?i)loss|acc|score|f1|auc|error|ppl|perplexity|reward"));

/// Returns whether the line had any.
pub fn note(metrics: &mut Vec<Metric>, line: &[u8]) -> bool {
    let mut any = false;
    for found in VALUE.find_all(line).take(2 * MOST_METRICS) {
        let (Some(name), Some(value)) = (text(&found, 1).or(text(&found, 2)), text(&found, 3))
        else {
            continue;
        };
        // In `val loss: 0.3` the word before belongs to the name.
        let before = line[..found.get(0).map_or(0, |all| all.start())].to_ascii_lowercase();
        let phase =
            ["val", "valid", "validation", "eval", "test", "best"].into_iter().find(|phase| {
                let head =
                    before.strip_suffix(b" ").and_then(|head| head.strip_suffix(phase.as_bytes()));
                head.is_some_and(|head| {
                    head.last().is_none_or(|byte| !byte.is_ascii_alphanumeric())
                })
            });
        let name = phase.map_or_else(|| name.to_owned(), |phase| format!("{phase}_{name}"));
        if !NOT_A_METRIC.is_in(name.as_bytes()) {
            any = true;
            add(metrics, name, value);
        }
    }
    any
}

fn add(metrics: &mut Vec<Metric>, name: String, value: &str) {
    if !metrics.iter().any(|metric| metric.name == name) {
        // Settings that were printed once make room for what is measured.
        let worth = |metric: &Metric| (TELLING.is_in(metric.name.as_bytes()), metric.count > 1);
        let newcomer = Metric { name: name.clone(), ..Metric::default() };
        if metrics.len() >= MOST_METRICS {
            let least = (0..metrics.len()).min_by_key(|&index| worth(&metrics[index]));
            let Some(least) = least.filter(|&index| worth(&metrics[index]) <= worth(&newcomer))
            else {
                return;
            };
            metrics.remove(least);
        }
        metrics.push(newcomer);
    }
    let Some(metric) = metrics.iter_mut().find(|metric| metric.name == name) else { return };
    value.clone_into(&mut metric.latest);
    let stride = |count: u32| (count / MOST_VALUES as u32 + 1).next_power_of_two();
    if stride(metric.count + 1) > stride(metric.count) {
        metric.values = metric.values.iter().copied().step_by(2).collect();
    }
    let value = metric.value() as f32;
    metric.values.extend(
        (value.is_finite() && metric.count.is_multiple_of(stride(metric.count + 1)))
            .then_some(value),
    );
    metric.count = metric.count.saturating_add(1).min(1 << 30);
    metric.values.truncate(2 * MOST_VALUES);
}

pub fn is_loss(name: &str) -> bool {
    LOSS.is_in(name.as_bytes()) && !RECORD.is_in(name.as_bytes())
}

/// Of two logs that have a metric, the one that was written last counts.
pub fn shown(digests: &[&Digest]) -> Vec<Metric> {
    let mut digests = digests.to_vec();
    digests.sort_by_key(|digest| std::cmp::Reverse(digest.modified));
    let mut metrics: Vec<Metric> = Vec::new();
    for metric in digests.iter().flat_map(|digest| &digest.metrics) {
        let is_telling = metric.count > 1 || TELLING.is_in(metric.name.as_bytes());
        if is_telling && !metrics.iter().any(|known| known.name == metric.name) {
            metrics.push(metric.clone());
        }
    }
    metrics.sort_by_key(|metric| (!is_loss(&metric.name), !TELLING.is_in(metric.name.as_bytes())));
    metrics
}

/// The best first: the highest of what should grow, such as an accuracy, and else the lowest. What is
/// unknown or not a number comes last.
pub fn rank(name: &str, metric: Option<&Metric>) -> impl Ord + use<> {
    let name = name.to_lowercase();
    let grows = ["acc", "score", "f1", "auc", "reward", "bleu", "top1", "top5", "map", "iou"]
        .iter()
        .any(|word| name.contains(word));
    let value = metric.map(Metric::value).filter(|value| value.is_finite());
    let bits = value.map(|value| {
        if grows && !name.contains("loss") { -value } else { value }.to_bits().cast_signed()
    });
    (
        metric.is_none(),
        bits.is_none(),
        bits.map(|bits| if bits < 0 { bits ^ i64::MAX } else { bits }),
    )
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
