//! The lowest and the highest value of a metric over a whole log. A digest only samples the log, and
//! may miss the one line that has the best.

use std::collections::HashMap;

use regex::bytes::{Regex, RegexBuilder};

use super::sighting::Sighting;
use super::{crash, lines, metric_names, values};
use crate::model::digest::Extremes;
use crate::text::log_line::plain;

const MOST_NAMES: usize = 200;

/// A search through every line of one log.
pub struct ExtremeSearch {
    wanted: String,
    /// Matches a line that may have the metric, under any of its names.
    mention: Regex,
    /// The columns of the last table, if the metric is among them.
    heading: Vec<String>,
    /// By the names that the lines give.
    pub found: HashMap<String, Extremes>,
}

impl ExtremeSearch {
    pub fn new(wanted: &str) -> Result<Self, regex::Error> {
        // The split, as in `val_loss`, may stand elsewhere in the line or not at all.
        let word = wanted.rsplit(['_', ' ']).next().unwrap_or(wanted);
        let mention = RegexBuilder::new(&regex::escape(word)).case_insensitive(true).build()?;
        Ok(Self { wanted: wanted.to_owned(), mention, heading: Vec::new(), found: HashMap::new() })
    }

    pub fn take(&mut self, whole_lines: &[u8]) {
        if self.heading.is_empty() && !self.mention.is_match(whole_lines) {
            return;
        }
        for line in whole_lines.split(|byte| b"\n\r".contains(byte)) {
            let is_mentioned = self.mention.is_match(line);
            if is_mentioned || !self.heading.is_empty() {
                self.read(&line[..line.len().min(lines::LONGEST_LINE)], is_mentioned);
            }
        }
    }

    fn read(&mut self, line: &[u8], is_mentioned: bool) {
        let text = String::from_utf8_lossy(line);
        let text = plain(&text);
        let line = crash::without_rank(&text).as_bytes();
        let mut values = values::in_line(line, Some(&self.wanted));
        // Only a line with no named value can be a table's row or heading.
        let heading = std::mem::take(&mut self.heading);
        let mut new_heading = None;
        if values.is_empty() || !heading.is_empty() {
            let seen = Sighting::of(line, !values.is_empty(), &heading);
            values.extend(values::in_row(seen.row));
            if is_mentioned && let Some(words) = seen.heading {
                new_heading = Some(words.split_whitespace().map(str::to_owned).collect());
            }
        }
        let number = |value: &str| value.replace(',', "").parse().unwrap_or(f64::NAN);
        // Hugging Face's Trainer prints a loss that is no number as 0.
        let has_bad_gradient = values
            .iter()
            .any(|(name, value)| metric_names::is_gradient(name) && !number(value).is_finite());
        for (name, value) in &values {
            let value = number(value);
            if value.is_finite() && !(has_bad_gradient && value == 0.0) {
                self.note(name, value);
            }
        }
        drop(values);
        self.heading = new_heading.unwrap_or(heading);
    }

    fn note(&mut self, name: &str, value: f64) {
        if let Some(known) = self.found.get_mut(name) {
            known.lowest = known.lowest.min(value);
            known.highest = known.highest.max(value);
        } else if self.found.len() < MOST_NAMES && self.mention.is_match(name.as_bytes()) {
            self.found.insert(name.to_owned(), Extremes { lowest: value, highest: value });
        }
    }
}
