//! Searching the full-screen log: first the window, and then the rest of the file.

use super::{LogView, RowPlace};
use crate::model::log::LogPlace;
use crate::text::log_line::plain;

/// The way that a search goes through a log.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SearchDirection {
    Forwards,
    Backwards,
}

impl LogView {
    pub fn is_searching(&self) -> bool {
        matches!(self.pending, Some(LogPlace::Match { .. }))
    }

    /// Starts a search: back from the end of a log that is being followed, and otherwise onwards.
    /// Returns a message if there is no match.
    pub fn start_search(&mut self, text: &str) -> Option<String> {
        text.clone_into(&mut self.search);
        self.matched = None;
        self.find(if self.follow { SearchDirection::Backwards } else { SearchDirection::Forwards })
    }

    /// Goes to the next match, or asks for the file beyond the window to be searched.
    /// Returns a message if there is no match.
    pub fn find(&mut self, direction: SearchDirection) -> Option<String> {
        if self.search.is_empty() {
            return None;
        }
        if let Some(line) = self.find_in_window(direction) {
            self.show_match(line);
            return None;
        }
        let backwards = direction == SearchDirection::Backwards;
        let from = match direction {
            SearchDirection::Backwards if self.has_more_above() => self.window.start(),
            SearchDirection::Forwards if self.has_more_below() => self.window.end,
            _ => return Some(self.no_match(backwards)),
        };
        self.pending = Some(LogPlace::Match { text: self.search.clone(), from, backwards });
        None
    }

    /// Returns the nearest line past the current match. If there is no current match, the search
    /// begins with the lines that are on screen.
    fn find_in_window(&self, direction: SearchDirection) -> Option<usize> {
        let wanted = self.search.to_lowercase();
        let lines = &self.window.lines;
        let holds = |&line: &usize| plain(&lines[line].text).to_lowercase().contains(&wanted);
        let current =
            self.matched.and_then(|offset| lines.iter().position(|line| line.offset == offset));
        match direction {
            SearchDirection::Forwards => {
                let start = current.map_or(self.top.line, |line| line + 1);
                (start..lines.len()).find(holds)
            }
            SearchDirection::Backwards => {
                let below_screen = lines.len().min(self.top.line + self.height);
                (0..current.unwrap_or(below_screen)).rfind(holds)
            }
        }
    }

    pub(super) fn no_match(&self, backwards: bool) -> String {
        let side = if backwards { "earlier" } else { "later" };
        format!("no {side} line holds \"{}\"", self.search)
    }

    /// Scrolls so that the line is a third of the way down the screen.
    pub(super) fn show_match(&mut self, line: usize) {
        self.matched = self.window.lines.get(line).map(|line| line.offset);
        self.follow = false;
        self.top = self.above(RowPlace::start_of(line), self.height / 3).min(self.last_top());
    }
}
