//! Finds values such as `loss=2.31` in a line, and gives each the name that tells it from the others.

use regex::bytes::Captures;

use super::metric_names;
use super::rule::{LogRule, text};

const MOST_IN_A_LINE: usize = 48;
/// Words that belong to the name after them.
const QUALIFIERS: [&str; 6] = ["val", "valid", "validation", "eval", "test", "best"];

/// A value in a line, as it was printed.
pub type NamedValue<'a> = (String, &'a str);

/// A value, with the word that stands right before it.
struct Candidate<'a> {
    name: String,
    value: &'a str,
    /// What comes before the name in its line.
    before: &'a [u8],
    /// With only a space before it, a number may as well be part of a sentence.
    has_sign: bool,
}

/// Lists a line's metrics. The one that is `wanted` is read however it is written.
pub fn in_line<'a>(line: &'a [u8], wanted: Option<&str>) -> Vec<NamedValue<'a>> {
    if LogRule::Layer.is_in(line) {
        return Vec::new();
    }
    let found = LogRule::NamedValue.find_all(line).take(MOST_IN_A_LINE);
    let candidates: Vec<Candidate<'a>> =
        found.filter_map(|found| candidate(line, &found)).collect();
    let is_wanted = |name: &str| wanted.is_some_and(|own| metric_names::are_same(own, name));
    let mut values: Vec<NamedValue<'a>> = Vec::new();
    for each in &candidates {
        // As `KL` does in `Loss: 2.1  KL Loss: 0.3`, a word tells apart two values of one name.
        let is_shared = candidates.iter().filter(|other| other.name == each.name).count() > 1;
        let mut name = each.name.clone();
        if let Some(word) = word_before(each.before) {
            let longer = format!("{word}_{name}");
            if is_wanted(&longer) || (is_shared && !is_training(word)) {
                name = longer;
            }
        }
        if let Some(held_out) = with_split(&name, each.before)
            && !values.iter().any(|(earlier, _)| metric_names::are_same(earlier, &held_out))
        {
            name = held_out;
        }
        if is_wanted(&name) || each.is_metric() {
            values.push((name, each.value));
        }
    }
    values
}

/// Picks from a table's row the cells that are metrics.
pub fn in_row(mut row: Vec<NamedValue<'_>>) -> Vec<NamedValue<'_>> {
    row.retain(|(name, cell)| cell.parse::<f64>().is_ok() && !metric_names::is_ignored(name));
    row
}

fn candidate<'a>(line: &'a [u8], found: &Captures<'a>) -> Option<Candidate<'a>> {
    let before = &line[..found.get(0)?.start()];
    let bare = text(found.name("name"))?;
    let value = found.name("value")?;
    let is_label_of_bar =
        line[value.end()..].starts_with(b"%|") && !value.as_bytes().contains(&b'.');
    if is_label_of_bar {
        return None;
    }
    let qualifier = word_before(before)
        .and_then(|word| QUALIFIERS.into_iter().find(|known| word.eq_ignore_ascii_case(known)));
    Some(Candidate {
        name: qualifier.map_or_else(|| bare.to_owned(), |word| format!("{word}_{bare}")),
        value: text(Some(value))?,
        before,
        has_sign: found.name("sign").is_some(),
    })
}

impl Candidate<'_> {
    fn is_metric(&self) -> bool {
        if metric_names::is_ignored(&self.name) {
            return false;
        }
        if self.has_sign || metric_names::is_loss(&self.name) {
            return true;
        }
        let last = self.before.trim_ascii_end().last();
        let is_listed = last.is_some_and(|last| b"0123456789|,;".contains(last));
        self.value.contains('.') && (is_listed || metric_names::best(&self.name).is_some())
    }
}

/// Gives the word that only one space parts from what follows. A value such as `nan` is no word.
fn word_before(before: &[u8]) -> Option<&str> {
    let word = before.strip_suffix(b" ")?.rsplit(|byte| !byte.is_ascii_alphanumeric()).next()?;
    let word = std::str::from_utf8(word).ok()?;
    let is_word = word.starts_with(char::is_alphabetic) && word.parse::<f64>().is_err();
    if is_word { Some(word) } else { None }
}

/// A name with no split is that of the training.
fn is_training(word: &str) -> bool {
    word.eq_ignore_ascii_case("train") || word.eq_ignore_ascii_case("training")
}

/// Adds to a known metric's name the last split that its line has named, as in `Val Loss: 0.3, Acc: 91`.
/// A space joins them, which shows that the log has no such name.
fn with_split(name: &str, before: &[u8]) -> Option<String> {
    let split = text(LogRule::Split.find_all(before).last()?.name("split"))?;
    let names_its_own = name.contains('/')
        || name.to_lowercase().contains("train")
        || LogRule::HeldOut.is_in(name.as_bytes())
        || LogRule::BestSoFar.is_in(name.as_bytes());
    if is_training(split) || names_its_own || metric_names::best(name).is_none() {
        return None;
    }
    Some(format!("{} {name}", split.to_lowercase()))
}
