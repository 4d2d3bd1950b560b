//! What the names of metrics mean. That is data, in assets/metrics.toml.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::bytes::Regex;
use serde::{Deserialize, Deserializer, de};

use super::rule::LogRule;
use crate::insight::log_patterns::compile;

const BUILT_IN: &str = include_str!("../../../assets/metrics.toml");

/// The end of a metric's range that is best.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Best {
    Lowest,
    Highest,
}

impl Best {
    pub fn other(self) -> Self {
        match self {
            Self::Lowest => Self::Highest,
            Self::Highest => Self::Lowest,
        }
    }
}

/// The file's lists, which it explains.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Names {
    splits: Vec<String>,
    lower: HashSet<String>,
    higher: HashSet<String>,
    negations: HashSet<String>,
    settings: HashSet<String>,
    vital: HashSet<String>,
    gradients: Vec<String>,
    #[serde(deserialize_with = "whole_names")]
    ignored: Regex,
}

fn whole_names<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Regex, D::Error> {
    let patterns = Vec::<String>::deserialize(deserializer)?;
    compile(&format!("(?i)^(?:{})$", patterns.join("|"))).map_err(de::Error::custom)
}

/// A fault in the file fails the tests below.
static NAMES: LazyLock<Option<Names>> = LazyLock::new(|| toml::from_str(BUILT_IN).ok());

impl Names {
    /// Whether one of a name's words is in a list, as it stands or without what may be added to it.
    fn has_word(&self, name: &str, list: &HashSet<String>) -> bool {
        words(name).any(|word| {
            let stems = self.splits.iter().filter_map(|split| word.strip_prefix(split.as_str()));
            stems.chain([word]).any(|stem| {
                let bare = stem.trim_end_matches(|c: char| c.is_ascii_digit());
                [stem, bare, bare.trim_end_matches('s')].iter().any(|each| list.contains(*each))
            })
        })
    }
}

fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(|c: char| !c.is_ascii_alphanumeric())
}

/// Says which end of a metric is best, if its name tells.
pub fn best(name: &str) -> Option<Best> {
    let names = NAMES.as_ref()?;
    let name = name.to_lowercase();
    if words(&name).any(|word| names.settings.contains(word)) {
        return None;
    }
    let best = if name.contains("loss") || names.has_word(&name, &names.lower) {
        Best::Lowest
    } else if names.has_word(&name, &names.higher) {
        Best::Highest
    } else {
        return None;
    };
    // A loss such as `neg_loss` is that of the negative samples.
    let is_negated = !name.ends_with("loss") && names.has_word(&name, &names.negations);
    Some(if is_negated { best.other() } else { best })
}

/// Whether two names differ only in their case, or in a space for a `_`.
pub fn are_same(one: &str, other: &str) -> bool {
    let plain = |byte: u8| if byte == b' ' { b'_' } else { byte.to_ascii_lowercase() };
    one.bytes().map(plain).eq(other.bytes().map(plain))
}

/// Lists the names that a user may mean by one, the likeliest first.
pub fn readings(name: &str) -> Vec<String> {
    let name = name.to_lowercase().replace(' ', "_");
    if let Some(bare) = name.strip_prefix("train_").or(name.strip_prefix("training_")) {
        return vec![name.clone(), bare.to_owned()];
    }
    ["", "val_", "valid_", "validation_", "eval_", "test_"]
        .map(|split| format!("{split}{name}"))
        .into()
}

pub fn is_ignored(name: &str) -> bool {
    NAMES.as_ref().is_some_and(|names| names.ignored.is_match(name.as_bytes()))
}

pub fn is_loss(name: &str) -> bool {
    LogRule::Loss.is_in(name.as_bytes()) && !LogRule::BestSoFar.is_in(name.as_bytes())
}

/// Whether a simulation has blown up if this is no number.
pub fn is_vital(name: &str) -> bool {
    NAMES.as_ref().is_some_and(|names| names.has_word(&name.to_lowercase(), &names.vital))
        && !LogRule::BestSoFar.is_in(name.as_bytes())
}

pub fn is_gradient(name: &str) -> bool {
    NAMES.as_ref().is_some_and(|names| names.gradients.iter().any(|each| name.ends_with(each)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_known_by_its_words_and_not_by_what_they_contain() {
        let lowest =
            "loss mape val_smape test/MSE top1_error dice_loss fid_score valloss wer neg_elbo";
        let highest = "mAP mAP50-95 val/mIoU sacrebleu bleu4 rougeL Acc@1 psnr eval_f1 rewards valacc r2 neg_mean_squared_error";
        let neither =
            "lr grad_norm accumulate_grad_batches heatmap loss_weight score_thr top_p time";
        for (names, expected) in
            [(lowest, Some(Best::Lowest)), (highest, Some(Best::Highest)), (neither, None)]
        {
            for name in names.split(' ') {
                assert_eq!(best(name), expected, "{name}");
            }
        }
    }

    #[test]
    fn what_only_numbers_something_is_no_metric() {
        for name in ["params", "GLOBAL_RANK", "jobid", "SLURM_NTASKS", "epoch", "trainer.py"] {
            assert!(is_ignored(name), "{name}");
        }
        assert!(!is_ignored("fid") && !is_ignored("val_error"));
    }
}
