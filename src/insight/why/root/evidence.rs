//! Picks the lines that show a root.

use std::ptr;

use super::MOST_LINES;
use super::events::{Event, Events};
use crate::insight::why::causes::ErrorRole;

/// Gives the root's own lines, with those around it that say more. `log` is the one that it is in.
pub fn of<'a>(root: &Event<'a>, log: &Events<'a>, logs: &[Events<'a>]) -> Vec<&'a str> {
    let mut lines = Vec::new();
    match root.role {
        ErrorRole::Effect | ErrorRole::Footer => {
            lines = words_before(root, log, logs);
            lines.truncate(MOST_LINES.saturating_sub(root.lines.len()));
            lines.extend(&root.lines);
            if root.role == ErrorRole::Footer && root.error.precede {
                // What was still in a buffer comes out last.
                lines.extend(log.output.last().map(|line| line.whole));
            }
        }
        ErrorRole::Error | ErrorRole::Remark if root.exception.is_none() => {
            if let Some(hint) = log.last_hint(root.at)
                && log.output_between(hint.at, root.at) == 0
            {
                lines.extend(&hint.lines);
            }
            lines.extend(&root.lines);
            // The last says most in Java, which ends with what caused the first.
            if let Some(last) = log.last_remarks(usize::MAX).last()
                && last.at > root.at
            {
                lines.extend(&last.lines);
            }
        }
        _ => lines.extend(&root.lines),
    }
    lines
}

/// Finds the program's own words, which say more than the abort that followed them, and may be in
/// its other log.
fn words_before<'a>(effect: &Event<'a>, log: &Events<'a>, logs: &[Events<'a>]) -> Vec<&'a str> {
    let end_of = |other: &Events<'a>| if ptr::eq(other, log) { effect.at } else { usize::MAX };
    let remark = logs.iter().rev().find_map(|log| log.last_remarks(end_of(log)).first().copied());
    let hint = logs.iter().rev().find_map(|log| log.last_hint(end_of(log)));
    if let Some(words) = remark.or(hint) {
        return words.lines.clone();
    }
    if !effect.error.precede {
        return Vec::new();
    }
    logs.iter()
        .filter_map(|log| log.output.iter().rfind(|line| line.at < end_of(log)))
        .map(|line| line.whole)
        .collect()
}
