//! Finds the errors in a log, and how much the job went on to print after each.

use std::collections::HashMap;

use super::forms::{FORMS, LogForms};
use super::traceback::Tracebacks;
use crate::insight::why::causes::{self, ErrorRole, KnownError};
use crate::scheduler::slurm::reasons::{LogLineKind, tells_of_ending_step};

/// Errors with no more ordinary lines between them than this belong together.
pub const NEAR: usize = 3;
/// A doubtful error counts only if no more ordinary lines than this follow it.
pub const WITHIN_REACH: usize = 30;
/// An exception's message is taken to have no more ordinary lines than this.
const LONGEST_MESSAGE: usize = 6;

/// A line of a log.
#[derive(Clone, Copy)]
pub struct TracedLine<'a> {
    /// Its number.
    pub at: usize,
    pub whole: &'a str,
    /// Without its rank.
    pub text: &'a str,
}

impl TracedLine<'_> {
    pub fn is_slurms(&self) -> bool {
        LogLineKind::of(self.text) != LogLineKind::Program
    }
}

/// One error in a log.
#[derive(Debug, Clone)]
pub struct Event<'a> {
    /// The number of its first line, or of its exception's.
    pub at: usize,
    pub error: &'static KnownError,
    /// The kind's own, unless the lines around it show more.
    pub role: ErrorRole,
    /// For a traceback: the exception's line, without its rank.
    pub exception: Option<&'a str>,
    pub lines: Vec<&'a str>,
}

impl Event<'_> {
    /// Whether it is one process's report on another, as a launcher's or a peer's is.
    fn tells_of_another(&self) -> bool {
        match self.error.role {
            ErrorRole::Effect => self.error.cause.as_deref() != Some(causes::SIGNAL),
            ErrorRole::Footer => self.exception.is_some(),
            _ => false,
        }
    }

    /// Whether it is a Python exception of which no more is known.
    pub fn is_plain(&self) -> bool {
        self.error.kind == causes::PYTHON_EXCEPTION && self.error.role == ErrorRole::Fatal
    }
}

/// The errors of one log, in order.
#[derive(Default)]
pub struct Events<'a> {
    pub all: Vec<Event<'a>>,
    /// The lines that are ordinary output: no error, no frame of a stack, and not Slurm's.
    pub output: Vec<TracedLine<'a>>,
    /// The number of the last line that shows the program at work.
    pub last_work: Option<usize>,
    /// The number of the last line in which the program reports an error in its own words.
    pub last_remark: Option<usize>,
    /// Several processes wrote to it, so one may have died while the others went on.
    pub has_several: bool,
}

impl<'a> Events<'a> {
    /// The events that no work follows.
    pub fn ending(&self) -> impl DoubleEndedIterator<Item = &Event<'a>> {
        self.all.iter().filter(|event| Some(event.at) > self.last_work)
    }

    /// The events before a line, back to the last work. If that comes later still, as from a buffer,
    /// they are those just before the line.
    fn leading_to(&self, end: usize) -> impl DoubleEndedIterator<Item = &Event<'a>> {
        self.all.iter().filter(move |event| match self.last_work {
            _ if event.at >= end => false,
            Some(work) if work > end => self.output_between(event.at, end) == 0,
            work => Some(event.at) > work,
        })
    }

    /// Finds the last remarks that stand together before a line.
    pub fn last_remarks(&self, end: usize) -> Vec<&Event<'a>> {
        let mut remarks: Vec<&Event<'a>> = Vec::new();
        for remark in self.leading_to(end).rev().filter(|event| event.role == ErrorRole::Remark) {
            if remarks.last().is_some_and(|next| self.output_between(remark.at, next.at) > NEAR) {
                break;
            }
            remarks.push(remark);
        }
        remarks.reverse();
        remarks
    }

    pub fn last_hint(&self, end: usize) -> Option<&Event<'a>> {
        self.leading_to(end)
            .rfind(|event| event.role == ErrorRole::Hint)
            .filter(|hint| self.output_between(hint.at, end) <= WITHIN_REACH)
    }

    /// Counts the ordinary lines between two others.
    pub fn output_between(&self, from: usize, to: usize) -> usize {
        let before = |at: usize| self.output.partition_point(|line| line.at < at);
        before(to).saturating_sub(before(from + 1))
    }
}

/// Finds the errors in the lines of one log.
pub fn scan<'a>(lines: &[&'a str]) -> Events<'a> {
    let Some(forms) = FORMS.as_ref() else { return Events::default() };
    let mut scanner = Scanner {
        lines,
        forms,
        events: Events::default(),
        ranks: HashMap::new(),
        message_end: 0,
        is_step_ending: false,
    };
    for at in 0..lines.len() {
        scanner.take(at);
    }
    let Scanner { mut events, ranks, .. } = scanner;
    let cut_off = ranks.into_values().filter_map(|rank| rank.cut_off(lines.len()));
    events.all.extend(cut_off.min_by(|a, b| a.lines.cmp(&b.lines)));
    events.all.sort_by_key(|event| event.at);
    events.last_remark =
        events.all.iter().rfind(|event| event.role == ErrorRole::Remark).map(|event| event.at);
    events.has_several |= events.all.iter().any(Event::tells_of_another);
    events
}

/// A pass over a log.
struct Scanner<'s, 'a> {
    lines: &'s [&'a str],
    forms: &'static LogForms,
    events: Events<'a>,
    ranks: HashMap<&'a str, Tracebacks<'a>>,
    /// The lines before this one belong to the last error's message.
    message_end: usize,
    /// Slurm has begun to end the step, so the tasks that are killed now are killed by it.
    is_step_ending: bool,
}

impl<'a> Scanner<'_, 'a> {
    fn take(&mut self, at: usize) {
        let (rank, line) = self.split(at);
        self.events.has_several |= self.forms.several.is_match(line.whole);
        self.is_step_ending |= tells_of_ending_step(line.text);
        let is_announced = !rank.contains("rank") && self.is_announced(at);
        let tracebacks = self.ranks.entry(rank).or_default();
        if tracebacks.follow(line, is_announced, self.forms, &mut self.events.all) {
            self.events.has_several |= !rank.is_empty();
            return;
        }
        let last_traceback = tracebacks.last;
        let error = causes::in_line(line.text);
        if let Some(error) = error
            && error.role != ErrorRole::Hint
        {
            if !last_traceback.is_some_and(|index| self.elaborates(index, line, error)) {
                self.add(line, error);
            }
            return;
        }
        if line.is_slurms() || at < self.message_end {
            return;
        }
        if let Some(index) = last_traceback {
            self.follow_exception(index, line);
        }
        let is_indented = line.text.starts_with("  ") || line.text.starts_with(['\t', '#']);
        let is_work = self.forms.work.is_match(line.text);
        // `Failed at step 3` is no work.
        if !is_indented && let Some(hint) = error {
            self.add(line, hint);
        } else if is_work {
            self.events.last_work = Some(at);
            self.is_step_ending = false;
        }
        if !is_indented && line.text.contains(char::is_alphanumeric) {
            self.events.output.push(line);
        }
    }

    /// Parts a line into its rank and its text. A bar at its start counts as work before it.
    fn split(&mut self, at: usize) -> (&'a str, TracedLine<'a>) {
        let whole = self.lines[at];
        let mut text = whole;
        if let Some(bar) = self.forms.bar.find_iter(whole).last()
            && bar.end() < whole.len()
        {
            self.events.last_work = at.checked_sub(1);
            text = &whole[bar.end()..];
        }
        let (rank, text) = text.split_at(self.forms.rank.find(text).map_or(0, |rank| rank.end()));
        let text = &text[self.forms.gutter.find(text).map_or(0, |gutter| gutter.end())..];
        (rank.trim(), TracedLine { at, whole, text })
    }

    /// Whether the line before this one is the program's own report of an error.
    fn is_announced(&self, at: usize) -> bool {
        let is_remark = |event: &Event<'_>| {
            event.at + 1 == at && matches!(event.role, ErrorRole::Remark | ErrorRole::Hint)
        };
        self.events.all.last().is_some_and(is_remark)
            || (at > 0 && self.forms.handled.is_match(self.lines[at - 1]))
    }

    /// Takes note of an ordinary line that may go on with an exception's message, or say that the
    /// exception was caught.
    fn follow_exception(&mut self, index: usize, line: TracedLine<'a>) {
        let event = &mut self.events.all[index];
        let is_next = event.at + 1 == line.at;
        if is_next && event.role == ErrorRole::Fatal && self.forms.handled.is_match(line.text) {
            event.role = ErrorRole::Error;
        }
        let is_introduced =
            is_next && event.exception.is_some_and(|text| text.trim_end().ends_with(':'));
        let is_paragraph = event.at + 2 == line.at && self.lines[line.at - 1].trim().is_empty();
        if (is_introduced || is_paragraph)
            && event.is_plain()
            && line.text.contains(char::is_alphabetic)
        {
            event.lines.push(line.whole);
        }
    }

    /// Gives a plain exception the cause that a later line of its message names, if this is one.
    fn elaborates(
        &mut self,
        index: usize,
        line: TracedLine<'a>,
        error: &'static KnownError,
    ) -> bool {
        let is_near =
            self.events.output_between(self.events.all[index].at, line.at) <= LONGEST_MESSAGE;
        let names_a_cause = matches!(error.role, ErrorRole::Fatal | ErrorRole::Error)
            && !matches!(
                error.cause.as_deref(),
                None | Some(causes::SIGNAL | causes::MISSING_COMMAND | causes::PYTHON_EXCEPTION)
            );
        let is_elaboration = is_near && names_a_cause && !self.is_survived(line);
        let event = &mut self.events.all[index];
        if !is_elaboration || !event.is_plain() {
            return false;
        }
        event.error = error;
        event.lines.push(line.whole);
        true
    }

    fn add(&mut self, line: TracedLine<'a>, error: &'static KnownError) {
        let is_in_own_words = matches!(error.role, ErrorRole::Remark | ErrorRole::Hint);
        let role = if self.is_survived(line) {
            ErrorRole::Warning
        } else if self.is_step_ending && error.role == ErrorRole::Effect && line.is_slurms() {
            ErrorRole::Footer
        } else {
            error.role
        };
        if is_in_own_words && (line.is_slurms() || role == ErrorRole::Warning) {
            return;
        }
        let mut lines = vec![line.whole];
        for (at, &next) in self.lines.iter().enumerate().skip(line.at + 1) {
            let has_words = next.contains(char::is_alphanumeric);
            if lines.len() > error.follow || (!has_words && lines.len() > 1) {
                break;
            }
            if has_words && LogLineKind::of(next) == LogLineKind::Program {
                lines.push(next);
                self.message_end = at + 1;
            }
        }
        self.events.all.push(Event { at: line.at, error, role, exception: None, lines });
    }

    /// Whether the program calls it a warning, or says that it has dealt with it.
    fn is_survived(&self, line: TracedLine<'_>) -> bool {
        // R puts a warning's text two lines below that word.
        let continues_a_warning = line.text.starts_with(' ')
            && self.lines[line.at.saturating_sub(2)..line.at]
                .iter()
                .any(|above| above.starts_with("Warning"));
        !line.is_slurms()
            && (continues_a_warning
                || self.forms.warning.is_match(line.text)
                || self.forms.handled.is_match(line.text))
    }
}
