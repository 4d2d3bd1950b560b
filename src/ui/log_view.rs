//! The full-screen log: a window of lines that moves through a file of any size.

use std::path::PathBuf;

use ansi_to_tui::IntoText;
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::Span;
use unicode_segmentation::UnicodeSegmentation;

use super::table::columns::Cell;
use super::table::cursor::Motion;
use crate::model::job::Job;
use crate::model::log::{Excerpt, Log, LogPlace, LogRequest};
use crate::query::{Answer, Failure, Local, Payload, Query};
use crate::text::log_line::plain;
use crate::text::width;

const WINDOW_LINES: usize = 1200;
/// The window is moved when the screen comes this near to its edge.
const MARGIN_LINES: usize = 150;

#[derive(Debug)]
pub struct LogView {
    pub job: Job,
    pub follow: bool,
    pub wrap: bool,
    pub search: String,
    pub window: Excerpt,
    path: Option<PathBuf>,
    /// The line of the window at the top of the screen, and how many of its rows are above it.
    top: (usize, usize),
    /// Columns hidden on the left, when lines are not wrapped.
    pan: usize,
    size: (usize, usize),
    /// The offset of the line with the current match.
    matched: Option<u64>,
    pending: Option<LogPlace>,
}

/// A cleaned line as screen rows of at most `room` cells, with what matches `search` highlighted.
pub fn rows(line: &str, room: usize, search: &str) -> Vec<Cell> {
    let spans = line
        .into_text()
        .ok()
        .and_then(|text| text.lines.into_iter().next())
        .map_or_else(|| vec![Span::raw(plain(line).into_owned())], |line| line.spans);
    let (lower, search) = (plain(line).to_ascii_lowercase(), search.to_ascii_lowercase());
    let matches: Vec<usize> =
        lower.match_indices(&search).map(|(at, _)| at).take_while(|_| !search.is_empty()).collect();
    let (mut rows, mut used, mut at) = (vec![Cell::new()], 0, 0);
    for span in &spans {
        // A log must not hide its own text, or make it flash.
        let style =
            Style { bg: span.style.bg.filter(|colour| *colour != Color::Reset), ..span.style }
                .remove_modifier(Modifier::HIDDEN | Modifier::SLOW_BLINK | Modifier::RAPID_BLINK);
        for grapheme in span.content.graphemes(true) {
            if used + width(grapheme) > room && used > 0 {
                rows.push(Cell::new());
                used = 0;
            }
            let hit = matches[..matches.partition_point(|start| *start <= at)]
                .last()
                .is_some_and(|start| at < start + search.len());
            let style = if hit { style.add_modifier(Modifier::REVERSED) } else { style };
            if let Some(row) = rows.last_mut() {
                match row.last_mut().filter(|last| last.style == style) {
                    Some(last) => last.content.to_mut().push_str(grapheme),
                    None => row.push(Span::styled(grapheme.to_owned(), style)),
                }
            }
            (used, at) = (used + width(grapheme), at + grapheme.len());
        }
    }
    rows
}

impl LogView {
    pub fn new(job: Job) -> Self {
        Self {
            job,
            follow: true,
            wrap: true,
            search: String::new(),
            window: Excerpt::default(),
            path: None,
            top: (0, 0),
            pan: 0,
            size: (80, 1),
            matched: None,
            pending: None,
        }
    }

    pub fn pending(&self) -> Option<Query> {
        Some(Query::Local(Local::Log(LogRequest {
            path: self.path.clone()?,
            place: self.pending.clone()?,
            lines: WINDOW_LINES,
        })))
    }

    pub fn is_searching(&self) -> bool {
        matches!(self.pending, Some(LogPlace::Match { .. }))
    }

    pub fn top_offset(&self) -> u64 {
        self.window.lines.get(self.top.0).map_or(0, |line| line.offset)
    }

    /// Takes the file's latest tail and the screen's size, and returns the rows to draw.
    pub fn frame(&mut self, path: PathBuf, tail: &Excerpt, size: (usize, usize)) -> Vec<Cell> {
        // Another file, or one that a requeue has truncated.
        if self.path.as_ref() != Some(&path) || (tail.size < self.top_offset() && tail.start() == 0)
        {
            (self.path, self.follow, self.pending, self.matched) = (Some(path), true, None, None);
        }
        self.size = size;
        self.window.size = self.window.size.max(tail.size);
        if self.follow {
            self.window.clone_from(tail);
            self.top = self.last_top();
        }
        let lines = (self.top.0..self.window.lines.len()).flat_map(|line| self.rows_of(line));
        lines.skip(self.top.1).take(size.1).collect()
    }

    fn rows_of(&self, line: usize) -> Vec<Cell> {
        let text = &self.window.lines[line].text;
        if self.wrap {
            return rows(text, self.size.0, &self.search);
        }
        let mut pieces =
            rows(text, if self.pan == 0 { usize::MAX } else { self.pan }, &self.search);
        vec![pieces.split_off(usize::from(self.pan > 0)).concat()]
    }

    fn step_up(&self, (line, row): (usize, usize)) -> Option<(usize, usize)> {
        if row > 0 {
            Some((line, row - 1))
        } else {
            line.checked_sub(1).map(|line| (line, self.rows_of(line).len() - 1))
        }
    }

    /// The top that puts the window's last row at the bottom of the screen.
    fn last_top(&self) -> (usize, usize) {
        std::iter::successors(Some((self.window.lines.len(), 0)), |top| self.step_up(*top))
            .take(self.size.1 + 1)
            .last()
            .unwrap_or_default()
    }

    pub fn go(&mut self, motion: Motion) {
        let count = match motion {
            Motion::Rows(count) => count,
            Motion::Pages(count) => count * self.size.1.cast_signed(),
            Motion::To(0) => {
                (self.follow, self.top, self.matched) = (false, (0, 0), None);
                self.pending = (self.window.start() > 0).then_some(LogPlace::From(0));
                return;
            }
            Motion::To(_) => return self.set_follow(true),
        };
        let last = self.last_top();
        for _ in 0..count.unsigned_abs() {
            let (line, row) = self.top;
            self.top = match count {
                ..0 => self.step_up(self.top).unwrap_or(self.top),
                _ if self.top >= last => break,
                _ if row + 1 < self.rows_of(line).len() => (line, row + 1),
                _ => (line + 1, 0),
            };
        }
        let (more_above, more_below) =
            (self.window.start() > 0, self.window.end < self.window.size);
        self.follow = count > 0 && self.top >= last && !more_below;
        self.matched = None;
        let near_edge = if count < 0 {
            more_above && self.top.0 < MARGIN_LINES
        } else {
            more_below && self.top.0 + MARGIN_LINES > last.0
        };
        if near_edge && self.pending.is_none() {
            self.pending = Some(LogPlace::Around(self.top_offset()));
        }
    }

    pub fn set_follow(&mut self, follow: bool) {
        (self.follow, self.pending, self.matched) = (follow, None, None);
    }

    pub fn toggle_wrap(&mut self) {
        (self.wrap, self.top.1, self.pan) = (!self.wrap, 0, 0);
    }

    pub fn pan(&mut self, steps: isize) {
        (self.wrap, self.top.1) = (false, 0);
        self.pan = self.pan.saturating_add_signed(steps * (self.size.0 / 2).max(1).cast_signed());
    }

    /// A new search looks back from the end of a log that is being followed, and otherwise onwards.
    pub fn start_search(&mut self, text: &str) -> Option<String> {
        text.clone_into(&mut self.search);
        self.matched = None;
        self.find(self.follow)
    }

    /// Returns a message if there is no match.
    pub fn find(&mut self, backwards: bool) -> Option<String> {
        let wanted = Some(self.search.to_lowercase()).filter(|wanted| !wanted.is_empty())?;
        let lines = &self.window.lines;
        let current =
            self.matched.and_then(|offset| lines.iter().position(|line| line.offset == offset));
        let holds = |line: &usize| plain(&lines[*line].text).to_lowercase().contains(&wanted);
        let (found, from, more) = if backwards {
            (
                (0..current.unwrap_or(lines.len().min(self.top.0 + self.size.1))).rev().find(holds),
                self.window.start(),
                self.window.start() > 0,
            )
        } else {
            (
                (current.map_or(self.top.0, |line| line + 1)..lines.len()).find(holds),
                self.window.end,
                self.window.end < self.window.size,
            )
        };
        match found {
            Some(line) => self.show_match(line),
            None if more => {
                self.pending = Some(LogPlace::Match { text: self.search.clone(), from, backwards })
            }
            None => return Some(self.no_match(backwards)),
        }
        None
    }

    fn no_match(&self, backwards: bool) -> String {
        format!("no {} line holds \"{}\"", if backwards { "earlier" } else { "later" }, self.search)
    }

    fn show_match(&mut self, line: usize) {
        self.matched = self.window.lines.get(line).map(|line| line.offset);
        let above = std::iter::successors(Some((line, 0)), |top| self.step_up(*top))
            .take(self.size.1 / 3 + 1)
            .last();
        (self.follow, self.top) = (false, above.unwrap_or_default().min(self.last_top()));
    }

    /// Takes the reply to `pending`, and returns a message if it brought nothing.
    pub fn receive(&mut self, reply: Result<Answer, Failure>) -> Option<String> {
        let place = self.pending.take()?;
        let excerpt = match reply.as_ref().map(|answer| Log::within(answer).map(AsRef::as_ref)) {
            Ok(Some(Log::Read(excerpt))) => excerpt,
            Ok(_) => return Some("the log can no longer be read".into()),
            Err(failure) => return Some(failure.to_string()),
        };
        let line_at = |offset: u64| {
            excerpt.lines.partition_point(|line| line.offset <= offset).saturating_sub(1)
        };
        let top = if place == LogPlace::From(0) { 0 } else { line_at(self.top_offset()) };
        if let (LogPlace::Match { backwards, .. }, None) = (&place, excerpt.found) {
            return Some(self.no_match(*backwards));
        }
        self.window.clone_from(excerpt);
        self.top = (top, self.top.1).min(self.last_top());
        if let Some(found) = excerpt.found {
            self.show_match(line_at(found));
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(rows: &[Cell]) -> Vec<String> {
        rows.iter().map(|row| row.iter().map(|span| span.content.as_ref()).collect()).collect()
    }

    #[test]
    fn a_line_wraps_by_cells_and_keeps_its_colours() {
        let wrapped = rows("ab\x1b[31m学習c\x1b[0md", 3, "");
        assert_eq!(texts(&wrapped), ["ab", "学", "習c", "d"]);
        assert_eq!((wrapped[2][0].style.fg, wrapped[0][0].style.fg), (Some(Color::Red), None));
    }

    #[test]
    fn a_match_is_highlighted_across_colours() {
        let row = rows("a N\x1b[1maN b", 80, "nan").remove(0);
        let highlighted: String = row
            .iter()
            .filter(|span| span.style.add_modifier.contains(Modifier::REVERSED))
            .map(|span| span.content.as_ref())
            .collect();
        assert_eq!(highlighted, "NaN");
    }
}
