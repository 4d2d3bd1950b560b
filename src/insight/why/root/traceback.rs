//! Follows one rank's Python tracebacks, and joins the exceptions that they chain.

use super::events::{Event, TracedLine};
use super::forms::LogForms;
use crate::insight::log_patterns::TRACEBACK_HEADING;
use crate::insight::why::causes::{self, ErrorRole};

/// How many lines of a traceback's last frame are quoted.
const FRAME_LINES: usize = 2;

/// What became of an exception, as far as its traceback tells.
#[derive(Default, Clone, Copy, PartialEq, Eq)]
enum ExceptionFate {
    /// No frame has come yet.
    #[default]
    Unknown,
    /// Its frames begin where a process does.
    Uncaught,
    /// The program printed it.
    Caught,
    /// Python prints it and goes on, as for an error in a destructor.
    Ignored,
}

/// A traceback whose exception has yet to come.
#[derive(Default)]
struct OpenTraceback<'a> {
    lines: Vec<&'a str>,
    fate: ExceptionFate,
    /// The event of the exception that this one was raised from.
    chained_to: Option<usize>,
}

/// The tracebacks that one rank has printed so far.
#[derive(Default)]
pub struct Tracebacks<'a> {
    open: Option<OpenTraceback<'a>>,
    /// The index of the last one's event.
    pub last: Option<usize>,
    /// What the lines since then say of the next.
    next: OpenTraceback<'a>,
}

impl<'a> Tracebacks<'a> {
    /// Takes a line that is part of a traceback, and tells whether it was. `is_announced` says that
    /// the program has just reported an error, as `logging.exception` does before the traceback.
    pub fn follow(
        &mut self,
        line: TracedLine<'a>,
        is_announced: bool,
        forms: &LogForms,
        events: &mut Vec<Event<'a>>,
    ) -> bool {
        let text = line.text;
        if text.contains(TRACEBACK_HEADING) {
            self.begin(line, is_announced);
            return true;
        }
        if text.starts_with("During handling of the above")
            || text.starts_with("The above exception was")
        {
            self.next.chained_to = self.last;
            return true;
        }
        if text.starts_with("Exception ignored") {
            self.next.fate = ExceptionFate::Ignored;
            return true;
        }
        let is_frame = text.starts_with("  File \"");
        // Only the end of a log is read, so a traceback may have lost its heading.
        if is_frame && self.open.is_none() && line.at < 3 {
            self.open =
                Some(OpenTraceback { fate: ExceptionFate::Uncaught, ..OpenTraceback::default() });
        }
        let Some(open) = &mut self.open else { return false };
        if text.starts_with([' ', '│', '╰']) {
            if open.fate == ExceptionFate::Unknown && (is_frame || text.starts_with('│')) {
                let is_outermost = forms.outermost_frame.is_match(text);
                open.fate =
                    if is_outermost { ExceptionFate::Uncaught } else { ExceptionFate::Caught };
            }
            open.lines.push(line.whole);
            return true;
        }
        if !forms.exception.is_match(text) || line.is_slurms() {
            return false;
        }
        if let Some(open) = self.open.take() {
            self.last = open.close(line, events);
        }
        true
    }

    fn begin(&mut self, heading: TracedLine<'a>, is_announced: bool) {
        let mut open = std::mem::take(&mut self.next);
        // A data loader prints its worker's traceback as the message of its own.
        if heading.text.starts_with("Original") {
            open.chained_to = self.last;
        }
        if let Some(interrupted) = &self.open {
            // Ranks without labels write across each other.
            open.fate = interrupted.fate;
        } else if is_announced && open.fate == ExceptionFate::Unknown {
            open.fate = ExceptionFate::Caught;
        }
        open.lines = vec![heading.whole];
        self.open = Some(open);
    }

    /// Gives the event of a traceback in the middle of which the log ends.
    pub fn cut_off(self, at: usize) -> Option<Event<'a>> {
        let open = self.open.filter(|open| open.fate != ExceptionFate::Ignored)?;
        let error = causes::named(causes::PYTHON_EXCEPTION)?;
        Some(Event { at, error, role: ErrorRole::Footer, exception: None, lines: open.quoted() })
    }
}

impl<'a> OpenTraceback<'a> {
    /// Its heading and its last frame, after the last one in the user's own code if that is another.
    fn quoted(&self) -> Vec<&'a str> {
        let Some((heading, frames)) = self.lines.split_first() else { return Vec::new() };
        let has_code = |line: &&str| {
            line.rsplit("]:").next().is_some_and(|text| text.contains(char::is_alphabetic))
        };
        let frames: Vec<&str> = frames.iter().copied().filter(has_code).collect();
        let (earlier, last) = frames.split_at(frames.len().saturating_sub(FRAME_LINES));
        let mut lines = vec![*heading];
        if !last.iter().any(|line| is_own_frame(line))
            && let Some(own) = earlier.iter().rposition(|line| is_own_frame(line))
        {
            lines.extend(earlier[own..].iter().take(FRAME_LINES));
        }
        lines.extend(last);
        lines
    }

    /// Adds its event, or joins it to the one that it was raised from. Gives that event's index.
    fn close(self, exception: TracedLine<'a>, events: &mut Vec<Event<'a>>) -> Option<usize> {
        let plain = causes::named(causes::PYTHON_EXCEPTION)?;
        let error = causes::in_line(exception.text)
            .filter(|error| !matches!(error.role, ErrorRole::Remark | ErrorRole::Hint))
            .unwrap_or(plain);
        let role = match (self.fate, error.role) {
            (ExceptionFate::Ignored, _) => ErrorRole::Footer,
            (_, ErrorRole::Effect | ErrorRole::Footer | ErrorRole::Verdict) => error.role,
            (ExceptionFate::Uncaught, _) => ErrorRole::Fatal,
            (ExceptionFate::Caught | ExceptionFate::Unknown, _) => ErrorRole::Error,
        };
        let mut lines = self.quoted();
        lines.push(exception.whole);
        let event = Event { at: exception.at, error, role, exception: Some(exception.text), lines };
        let Some(index) = self.chained_to else {
            events.push(event);
            return Some(events.len() - 1);
        };
        events[index] = chained(events[index].clone(), event);
        Some(index)
    }
}

/// Picks the more telling of an exception and the one that was raised from it. A plain one that was
/// handled says little, and so does one that only reports a child's failure.
fn chained<'a>(first: Event<'a>, second: Event<'a>) -> Event<'a> {
    let has_ended = first.role == ErrorRole::Fatal || second.role == ErrorRole::Fatal;
    let keeps_first = second.role == ErrorRole::Footer
        || (second.is_plain() && !first.is_plain() && first.role != ErrorRole::Footer);
    let at = second.at;
    let mut event = Event { at, ..if keeps_first { first } else { second } };
    if has_ended && event.role == ErrorRole::Error {
        event.role = ErrorRole::Fatal;
    }
    event
}

/// Whether a line names a place in a Python file that is not of an installed library.
fn is_own_frame(line: &str) -> bool {
    line.contains(".py\", line ") && !line.contains("-packages/") && !line.contains("/lib/python")
}
