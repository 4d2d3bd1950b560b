//! The words of `slurmtop why`.

use super::{Abilities, describe, runs};
use crate::model::job::Tally;
use crate::session::questions::{Subject, Why};
use crate::text::{self, printable, wrap};

/// Writes the answer for a terminal. The advice holds commands, which must stay on one line to be
/// copied.
pub fn text(why: &Why, abilities: Abilities) -> String {
    let mut lines = wrap(&opening(why).join(" "), abilities.width.unwrap_or(usize::MAX));
    lines.extend(why.explanation.evidence.iter().map(|line| format!("  | {}", printable(line))));
    lines.extend(closing(why).iter().map(|line| printable(line).into_owned()));
    lines.into_iter().map(|line| line + "\n").collect()
}

/// Writes the answer as one paragraph.
pub fn summary(why: &Why) -> String {
    let mut sentences = [opening(why), closing(why)].concat();
    if !why.explanation.evidence.is_empty() {
        sentences.push(format!("The log says: {}", why.explanation.evidence.join("\n")));
    }
    sentences.join(" ")
}

/// How the parts stand, and then the explanation of the most telling one.
fn opening(why: &Why) -> Vec<String> {
    let mut sentences = Vec::new();
    if why.rows.len() > 1 || !why.is_whole {
        let tally: Tally = why.rows.iter().collect();
        sentences.push(format!(
            "Of the {} of {}{}: {}.",
            text::plural(tally.total(), "part"),
            why.subject,
            if why.is_whole { "" } else { " still in the queue, which may not be all" },
            describe::count_phrases(&tally).join(", ")
        ));
    }
    let run = if let Subject::Run(id) = &why.subject { Some(id.as_str()) } else { None };
    if let Some(causes) = runs::by_cause(&why.failures, run) {
        sentences.push(super::section::aim(&causes));
    }
    sentences.push(match &why.values {
        Some(values) => format!("Job {} ({values}) {}.", why.job.id, why.explanation.predicate),
        None => why.explanation.sentence(&why.job),
    });
    sentences
}

/// What to do, and what could not be checked.
fn closing(why: &Why) -> Vec<String> {
    let mut sentences = why.explanation.remedies();
    sentences.extend(why.alerts.iter().map(|alert| format!("{} {}", alert.evidence, alert.advice)));
    sentences.extend(text::unchecked(&why.unchecked));
    sentences
}
