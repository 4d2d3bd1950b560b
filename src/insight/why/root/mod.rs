//! Finds the root of a failure in a job's logs: the first error that the job did not survive, ahead
//! of what followed from it.

mod events;
mod evidence;
mod forms;
#[cfg(test)]
mod tests;
mod traceback;

use std::collections::HashSet;
use std::ptr;

use self::events::{Event, Events, NEAR, WITHIN_REACH};
use super::causes::{self, ErrorRole, KnownError};
use crate::scheduler::slurm::reasons::LogLineKind;

/// The most lines that are quoted.
pub const MOST_LINES: usize = 8;
/// About as many lines as a program holds back when its output is a file.
const BUFFERED_LINES: usize = 200;
// The exit codes of Python, and of a shell.
const UNCAUGHT_EXCEPTION: u8 = 1;
const COMMAND_NOT_FOUND: u8 = 127;

/// The error that made a job fail, with the lines that show it.
pub struct Root<'a> {
    pub error: &'static KnownError,
    pub confidence: Confidence,
    /// For a traceback: the exception's line, without its rank.
    pub exception: Option<&'a str>,
    pub lines: Vec<&'a str>,
}

impl Root<'_> {
    /// The coarse name. For a Python exception that is `python_exception`, unless its kind has an
    /// older one.
    pub fn cause(&self) -> &'static str {
        match (self.error.cause.as_deref(), self.exception) {
            (None | Some(causes::SIGNAL), Some(_)) => causes::PYTHON_EXCEPTION,
            (cause, _) => cause.unwrap_or(&self.error.kind),
        }
    }
}

/// How sure it is that an error is the root. The order is from the surest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Confidence {
    /// Slurm says so.
    Verdict,
    /// It ended a process, and no work followed.
    Fatal,
    /// A traceback with no work after it, which may have been caught.
    Raised,
    /// It is among the last things that the job printed.
    Last,
    /// It ended one of several processes, and the others worked on.
    FatalEarlier,
    /// Only what follows from an error shows.
    Effect,
    Remark,
    /// Output follows it, perhaps from a buffer, but no other error.
    Distant,
    Footer,
    /// A line that only sounds like an error.
    Hint,
}

/// Finds the root among the ends of a job's logs, which cannot be put in one order. `code` is the
/// job's exit code, unless that may stand for a signal.
pub fn find<'a>(logs: &[Vec<&'a str>], code: Option<u8>) -> Option<Root<'a>> {
    let logs: Vec<Events<'a>> = logs.iter().map(|lines| events::scan(lines)).collect();
    let search =
        RootSearch { logs: &logs, code, has_several: logs.iter().any(|log| log.has_several) };
    // Of two that are as sure, the later log's wins, which is stderr.
    let (confidence, log, event) = logs
        .iter()
        .rev()
        .filter_map(|log| search.root_of(log).map(|(confidence, event)| (confidence, log, event)))
        .min_by_key(|(confidence, ..)| *confidence)?;
    let (root, mut lines) = match search.explanation(log, event) {
        Some(earlier) => {
            (earlier, earlier.lines.iter().chain(event.lines.last()).copied().collect())
        }
        None => (event, evidence::of(event, log, &logs)),
    };
    let mut seen = HashSet::new();
    lines.retain(|line| seen.insert(*line));
    lines.truncate(MOST_LINES);
    Some(Root { error: root.error, confidence, exception: root.exception, lines })
}

/// What is known of a failed job as a whole.
struct RootSearch<'e, 'a> {
    logs: &'e [Events<'a>],
    code: Option<u8>,
    /// It ran several processes side by side, and not one command after another.
    has_several: bool,
}

impl<'e, 'a> RootSearch<'e, 'a> {
    fn root_of(&self, log: &'e Events<'a>) -> Option<(Confidence, &'e Event<'a>)> {
        let (ending, earlier): (Vec<&Event<'a>>, Vec<&Event<'a>>) = log
            .all
            .iter()
            .filter(|event| !self.was_survived(log, event))
            .partition(|event| Some(event.at) > log.last_work);
        let last = |role| ending.iter().copied().filter(move |event| event.role == role);
        let before_work = |role| earlier.iter().copied().filter(move |event| event.role == role);

        let verdict = log.all.iter().rfind(|event| event.role == ErrorRole::Verdict);
        let fatal = last(ErrorRole::Fatal).reduce(|first, next| self.either(first, next));
        let raised = last(ErrorRole::Error).rfind(|event| event.exception.is_some());
        let error = last(ErrorRole::Error).next_back();
        // A lost connection says least: it is what every other failure looks like to a peer.
        let effect =
            last(ErrorRole::Effect).min_by_key(|event| event.error.kind == causes::LOST_PEER);
        let remark = log.last_remarks(usize::MAX).first().copied();
        let next_trouble = effect.or(remark);
        let output_after = |event: &Event<'_>| {
            log.output_between(event.at, next_trouble.map_or(usize::MAX, |next| next.at))
        };
        // Ranks that fail of another's death do so soon. Those that do not need it work on to their end.
        let worked_on = self.has_several && next_trouble.is_none();
        let died = before_work(ErrorRole::Fatal)
            .rfind(|event| event.exception.is_some() || event.error.cause.is_some())
            .filter(|event| worked_on || output_after(event) <= WITHIN_REACH);
        let before_buffer = before_work(ErrorRole::Error).rfind(|event| {
            event.error.kind == causes::DISK_FULL
                || (event.exception.is_some() && self.ends_in_buffer(log, event))
        });

        [
            (Confidence::Verdict, verdict),
            (Confidence::Fatal, fatal),
            (Confidence::Raised, raised),
            (Confidence::Last, error.filter(|error| output_after(error) <= NEAR)),
            (if self.has_several { Confidence::FatalEarlier } else { Confidence::Distant }, died),
            (Confidence::Effect, effect),
            (Confidence::Remark, remark),
            (Confidence::Distant, error),
            // A program that buffers its output prints the end of its work after its error.
            (Confidence::Distant, before_work(ErrorRole::Effect).next_back()),
            (Confidence::Distant, before_buffer),
            (Confidence::Footer, last(ErrorRole::Footer).next()),
            (Confidence::Hint, log.last_hint(usize::MAX)),
            (Confidence::Hint, before_work(ErrorRole::Remark).next_back()),
        ]
        .into_iter()
        .filter_map(|(confidence, event)| Some((confidence, event?)))
        .min_by_key(|(confidence, _)| *confidence)
    }

    /// Whether the work after an error may have been done before it, and printed on exit: there is
    /// little of it, and the program then exited of its own accord without another word.
    fn ends_in_buffer(&self, log: &Events<'a>, event: &Event<'a>) -> bool {
        self.code.is_some()
            && log.last_work > Some(event.at)
            && log.last_work == log.output.last().map(|line| line.at)
            && log.last_work > log.last_remark
            && log.output_between(event.at, usize::MAX) <= BUFFERED_LINES
    }

    /// Whether the job went on from an error: it ended with another code than that error gives, or
    /// its other log ends in an error of its own.
    fn was_survived(&self, log: &Events<'a>, event: &Event<'a>) -> bool {
        let other = self.logs.iter().find(|other| !ptr::eq(*other, log));
        let has_remark_elsewhere = other.is_some_and(|other| other.last_remark > other.last_work);
        let went_on = has_remark_elsewhere || Some(event.at) < log.last_work.max(log.last_remark);
        let differs_from = |own: u8| self.code.is_some_and(|code| code != own);
        match event.role {
            // A program that has caught an exception may exit with any code.
            ErrorRole::Error if event.exception.is_some() && self.ends_in_buffer(log, event) => {
                false
            }
            ErrorRole::Fatal | ErrorRole::Error if event.exception.is_some() => {
                !self.has_several && differs_from(UNCAUGHT_EXCEPTION) && went_on
            }
            // srun has a code of its own for a command that it cannot find.
            ErrorRole::Error if LogLineKind::of(event.lines[0]) != LogLineKind::Program => false,
            ErrorRole::Error if event.error.kind == causes::MISSING_COMMAND => {
                let has_work_elsewhere = other.is_some_and(|other| other.last_work.is_some());
                differs_from(COMMAND_NOT_FOUND) && (went_on || has_work_elsewhere)
            }
            ErrorRole::Error => {
                has_remark_elsewhere
                    && log.last_remark.is_none()
                    && self.code != Some(COMMAND_NOT_FOUND)
            }
            _ => false,
        }
    }

    /// Picks the root from two errors that each ended a process. That is the first, unless a script
    /// went on from it to a command that failed for a reason of its own.
    fn either(&self, first: &'e Event<'a>, next: &'e Event<'a>) -> &'e Event<'a> {
        let may_be_harmless = first.exception.is_some()
            && (first.is_plain() || first.error.kind == causes::MISSING_MODULE);
        let stands_alone = next.exception.is_some_and(|line| {
            !line.contains("No such file") && !line.starts_with("FileNotFound")
        });
        if !self.has_several && may_be_harmless && stands_alone { next } else { first }
    }

    /// Finds an earlier error from which the root follows, as a missing module does from an
    /// environment that was not activated. One that the program dealt with explains only an effect.
    fn explanation(&self, log: &Events<'a>, root: &Event<'a>) -> Option<&'e Event<'a>> {
        self.logs.iter().find_map(|other| {
            other.ending().find(|event| {
                let is_caught = event.role == ErrorRole::Error && event.exception.is_some();
                let is_dealt_with = is_caught || event.role == ErrorRole::Warning;
                event.error.explains.contains(&root.error.kind)
                    && (root.role == ErrorRole::Effect || !is_dealt_with)
                    && (!ptr::eq(other, log) || event.at < root.at)
            })
        })
    }
}
