//! The full-screen log: a window of lines that moves through a file of any size.

mod bar;
mod search;
mod wrap;

use std::path::PathBuf;

pub use self::bar::with_short_bar;
pub use self::search::SearchDirection;
pub use self::wrap::rows;
use super::table::columns::Spans;
use super::table::cursor::Motion;
use crate::model::job::Job;
use crate::model::log::{Excerpt, Log, LogPlace, LogRequest};
use crate::query::{Answer, Failure, Local, Payload, Query};

const WINDOW_LINES: usize = 1200;
/// The window is moved when the screen comes this near to its edge.
const MARGIN_LINES: usize = 150;

/// The state of the page that shows a job's log.
#[derive(Debug)]
pub struct LogView {
    pub job: Job,
    /// Whether the screen keeps to the end of the file as it grows.
    pub follow: bool,
    pub wrap: bool,
    pub search: String,
    /// The part of the file that is in memory.
    pub window: Excerpt,
    path: Option<PathBuf>,
    /// The row at the top of the screen.
    top: RowPlace,
    /// Columns hidden on the left, when lines are not wrapped.
    pan: usize,
    width: usize,
    height: usize,
    /// The offset of the line with the current match.
    matched: Option<u64>,
    /// Where the window is to go, once that part of the file has been read.
    pending: Option<LogPlace>,
}

/// One screen row within the window. A line that is wrapped has several.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct RowPlace {
    line: usize,
    row: usize,
}

impl RowPlace {
    fn start_of(line: usize) -> Self {
        Self { line, row: 0 }
    }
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
            top: RowPlace::start_of(0),
            pan: 0,
            width: 80,
            height: 1,
            matched: None,
            pending: None,
        }
    }

    /// Returns the query for the part of the file that the view is waiting for.
    pub fn pending(&self) -> Option<Query> {
        Some(Query::Local(Local::Log(LogRequest {
            path: self.path.clone()?,
            place: self.pending.clone()?,
            lines: WINDOW_LINES,
        })))
    }

    /// Returns where in the file the line at the top of the screen begins.
    pub fn top_offset(&self) -> u64 {
        self.window.lines.get(self.top.line).map_or(0, |line| line.offset)
    }

    /// Takes the file's latest tail and the screen's size, and returns the rows to draw.
    pub fn frame(
        &mut self,
        path: PathBuf,
        tail: &Excerpt,
        (width, height): (usize, usize),
    ) -> Vec<Spans> {
        let is_another_file = self.path.as_ref() != Some(&path);
        // A requeue truncates the log.
        let is_truncated = tail.size < self.top_offset() && tail.start() == 0;
        if is_another_file || is_truncated {
            self.path = Some(path);
            self.set_follow(true);
        }
        self.width = width;
        self.height = height;
        self.window.size = self.window.size.max(tail.size);
        if self.follow {
            self.window.clone_from(tail);
            self.top = self.last_top();
        }
        let rows = (self.top.line..self.window.lines.len()).flat_map(|line| self.rows_of(line));
        rows.skip(self.top.row).take(height).collect()
    }

    fn rows_of(&self, line: usize) -> Vec<Spans> {
        let text = &self.window.lines[line].text;
        if self.wrap {
            return rows(text, self.width, &self.search);
        }
        if self.pan == 0 {
            return rows(text, usize::MAX, &self.search);
        }
        // Wrapped at the width that is hidden, the line's first row is just what is out of sight.
        let pieces = rows(text, self.pan, &self.search);
        vec![pieces[1..].concat()]
    }

    /// Returns the place that is `count` rows higher, or else the start of the window.
    fn above(&self, mut place: RowPlace, count: usize) -> RowPlace {
        for _ in 0..count {
            if place.row > 0 {
                place.row -= 1;
            } else if place.line > 0 {
                place.line -= 1;
                place.row = self.rows_of(place.line).len() - 1;
            } else {
                break;
            }
        }
        place
    }

    /// Returns the place that is `count` rows lower, but goes no further than `last`.
    fn below(&self, mut place: RowPlace, count: usize, last: RowPlace) -> RowPlace {
        for _ in 0..count {
            if place >= last {
                break;
            }
            if place.row + 1 < self.rows_of(place.line).len() {
                place.row += 1;
            } else {
                place = RowPlace::start_of(place.line + 1);
            }
        }
        place
    }

    /// Returns the top that puts the window's last row at the bottom of the screen.
    fn last_top(&self) -> RowPlace {
        self.above(RowPlace::start_of(self.window.lines.len()), self.height)
    }

    fn has_more_above(&self) -> bool {
        self.window.start() > 0
    }

    fn has_more_below(&self) -> bool {
        self.window.end < self.window.size
    }

    pub fn go(&mut self, motion: Motion) {
        match motion {
            Motion::Rows(count) => self.scroll(count),
            Motion::Pages(count) => self.scroll(count * self.height.cast_signed()),
            Motion::To(0) => self.go_to_start(),
            Motion::To(_) => self.set_follow(true),
        }
    }

    fn go_to_start(&mut self) {
        self.set_follow(false);
        self.top = RowPlace::start_of(0);
        if self.has_more_above() {
            self.pending = Some(LogPlace::From(0));
        }
    }

    /// Scrolls down by `count` rows, or up if that is negative. Reaching the end follows it again.
    fn scroll(&mut self, count: isize) {
        let near_edge = if count < 0 {
            self.top = self.above(self.top, count.unsigned_abs());
            self.follow = false;
            self.has_more_above() && self.top.line < MARGIN_LINES
        } else {
            let last = self.last_top();
            self.top = self.below(self.top, count.unsigned_abs(), last);
            self.follow = count > 0 && self.top >= last && !self.has_more_below();
            self.has_more_below() && self.top.line + MARGIN_LINES > last.line
        };
        self.matched = None;
        if near_edge && self.pending.is_none() {
            self.pending = Some(LogPlace::Around(self.top_offset()));
        }
    }

    /// Starts or stops following the end. Either forgets the match, and any move that is under way.
    pub fn set_follow(&mut self, follow: bool) {
        self.follow = follow;
        self.pending = None;
        self.matched = None;
    }

    pub fn toggle_wrap(&mut self) {
        self.wrap = !self.wrap;
        self.top.row = 0;
        self.pan = 0;
    }

    /// Stops wrapping, and moves sideways by half a screen for each step.
    pub fn pan(&mut self, steps: isize) {
        self.wrap = false;
        self.top.row = 0;
        let half_screen = (self.width / 2).max(1);
        self.pan = self.pan.saturating_add_signed(steps * half_screen.cast_signed());
    }

    /// Takes the reply to `pending`, and returns a message if it brought nothing.
    pub fn receive(&mut self, reply: Result<Answer, Failure>) -> Option<String> {
        let place = self.pending.take()?;
        let answer = match reply {
            Ok(answer) => answer,
            Err(failure) => return Some(failure.to_string()),
        };
        let Some(Log::Read(excerpt)) = Log::within(&answer).map(AsRef::as_ref) else {
            return Some("the log can no longer be read".into());
        };
        if let LogPlace::Match { backwards, .. } = place
            && excerpt.found.is_none()
        {
            return Some(self.no_match(backwards));
        }
        // The line at the top of the screen stays there, under its number in the new window.
        let line = if place == LogPlace::From(0) { 0 } else { line_at(excerpt, self.top_offset()) };
        self.window.clone_from(excerpt);
        self.top = RowPlace { line, ..self.top }.min(self.last_top());
        if let Some(found) = excerpt.found {
            self.show_match(line_at(excerpt, found));
        }
        None
    }
}

/// Returns the number of the line that holds this offset of the file.
fn line_at(excerpt: &Excerpt, offset: u64) -> usize {
    excerpt.lines.partition_point(|line| line.offset <= offset).saturating_sub(1)
}
