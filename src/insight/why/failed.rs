//! Why a job failed, from its log, its exit status and what it used.

use nix::sys::signal::Signal;

use super::causes::{self, KnownCause, MatchedCause};
use super::logs::{JobLogs, quote};
use super::{Explanation, Outlook};
use crate::model::job::{Exit, Job};
use crate::model::state::JobState;
use crate::query::readings::Readings;
use crate::scheduler::slurm::reasons::{LogLineKind, may_mean_log_not_opened, task_exit_code};

/// How many of the program's last lines are quoted where no cause is known.
const LAST_LINES: usize = 3;
/// A shell's status for a command that it cannot find.
const COMMAND_NOT_FOUND: Exit = Exit::Code(127);
/// A shell's status for a child that was ended by SIGTERM.
const TERMINATED: Exit = Exit::Code(143);

/// The signals that commonly end a job.
const USUAL_SIGNALS: [Signal; 7] = [
    Signal::SIGILL,
    Signal::SIGABRT,
    Signal::SIGBUS,
    Signal::SIGFPE,
    Signal::SIGKILL,
    Signal::SIGSEGV,
    Signal::SIGTERM,
];

/// Explains a job that failed. `after` is such as ` after 5m`, or empty.
pub fn explain(job: &Job, after: &str, readings: &Readings<'_>) -> Explanation {
    let logs = JobLogs::read(job, readings);
    let lines: Vec<&str> = logs.lines.iter().map(String::as_str).collect();
    let finding = causes::find(&lines);
    let exit = job.exit.map(|exit| settled_by_log(exit, &lines, finding.as_ref()));
    let opening = match exit {
        None | Some(Exit::Code(0) | Exit::Signal(_)) => format!("failed{after}"),
        Some(exit) => format!("failed{after} with {exit}"),
    };
    let failed = FailedJob { job, exit, opening, lines };
    let lacked_memory = was_killed_for_memory(job, readings)
        || finding.as_ref().is_some_and(|found| found.cause.id == causes::HOST_MEMORY);
    if lacked_memory && let Some(cause) = causes::named(causes::HOST_MEMORY) {
        return failed.out_of_memory(cause);
    }
    if let Some(explanation) = left_no_log(job, &logs) {
        return explanation;
    }
    match (finding, failed.signal()) {
        (Some(found), _) if found.cause.id == causes::PYTHON_EXCEPTION => failed.raised(&found),
        // The status names the signal, which says more than the log's word that there was one.
        (Some(found), Some(number)) if found.cause.id == causes::SIGNAL => {
            failed.killed(number).evidence(quote(&found.lines))
        }
        (Some(found), _) => failed.of_cause(found.cause).evidence(quote(&found.lines)),
        (None, Some(number)) => failed.killed(number).evidence(failed.last_words()),
        (None, None) => failed.by_exit_code().evidence(failed.last_words()),
    }
}

/// Decides between the two codes that accounting may stand for, where the log shows which it was.
fn settled_by_log(mut exit: Exit, lines: &[&str], finding: Option<&MatchedCause<'_>>) -> Exit {
    for code in lines.iter().rev().filter_map(|line| task_exit_code(line)) {
        exit = exit.settled_by(code);
    }
    if causes::named(causes::PYTHON_EXCEPTION).is_some_and(|cause| cause.evidence(lines).is_some())
    {
        exit = exit.settled_by(1);
    }
    match (finding.map(|found| found.cause.id.as_str()), exit.other_code()) {
        (Some(causes::MISSING_COMMAND), _) => exit.settled_by(127),
        (Some(causes::SIGNAL | causes::HOST_MEMORY), Some(code @ 130..=159)) => {
            exit.settled_by(code)
        }
        _ => exit,
    }
}

fn was_killed_for_memory(job: &Job, readings: &Readings<'_>) -> bool {
    if job.state == JobState::OutOfMemory {
        return true;
    }
    let usage = job.usage.as_deref().or_else(|| readings.record(job)?.usage.as_deref());
    usage.is_some_and(|usage| usage.step_ran_out_of_memory)
}

/// Explains a job that failed at once because its log could not be opened, if it is one.
fn left_no_log(job: &Job, logs: &JobLogs) -> Option<Explanation> {
    let failed_at_once =
        may_mean_log_not_opened(job.exit) || job.elapsed.is_some_and(|time| time.as_secs() <= 2);
    if !failed_at_once {
        return None;
    }
    if let Some(folder) = &logs.missing_folder {
        let predicate = format!(
            "failed at once and left no log, because the folder for its log, {folder}, does not \
             exist"
        );
        let quoted = shlex::try_quote(folder).unwrap_or_default();
        let explanation = Explanation::ended("missing_log_folder", predicate)
            .short("log folder missing")
            .advice(format!("Create it with `mkdir -p {quoted}`, and submit the job again."));
        return Some(explanation);
    }
    let path = logs.unwritten.as_ref()?;
    let predicate = format!("failed at once and left no log at {path}");
    let explanation = Explanation::ended("log_not_written", predicate)
        .short("no log written")
        .advice("Check that the folder can be written from the node, and is not over its quota.");
    Some(explanation)
}

/// A job that failed, with the end of its logs.
struct FailedJob<'a> {
    job: &'a Job,
    /// The job's, made certain where the log allows.
    exit: Option<Exit>,
    /// How its explanation begins, such as `failed after 5m with exit code 1`.
    opening: String,
    lines: Vec<&'a str>,
}

impl FailedJob<'_> {
    fn of_cause(&self, cause: &KnownCause) -> Explanation {
        let predicate = format!("{}: {}", self.opening, cause.text);
        Explanation {
            advice: cause.advice.clone(),
            ..Explanation::ended(&cause.id, predicate).short(&cause.short)
        }
    }

    fn out_of_memory(&self, cause: &KnownCause) -> Explanation {
        let lines = cause.evidence(&self.lines).unwrap_or_default();
        let mut explanation = self.of_cause(cause).evidence(quote(&lines));
        if let Some(memory) = self.job.resources.memory {
            explanation.predicate += &format!(", of which it had {memory}");
        }
        explanation
    }

    /// Explains a Python traceback, whose last line is the exception if the log goes that far.
    fn raised(&self, found: &MatchedCause<'_>) -> Explanation {
        let explanation = self.of_cause(found.cause).evidence(quote(&found.lines));
        let [_heading, .., exception] = found.lines[..] else {
            return explanation;
        };
        // `srun --label` puts the task's number before each line.
        let is_label = |c: char| c.is_ascii_digit() || c == ':' || c == ' ';
        explanation.short(exception.trim_start_matches(is_label))
    }

    fn killed(&self, number: u8) -> Explanation {
        let signal = Signal::try_from(i32::from(number));
        let name = match signal {
            Ok(signal) => signal.as_str().to_owned(),
            Err(_) => format!("signal {number}"),
        };
        let predicate = format!("{}: it was ended by signal {number} ({name})", self.opening);
        let killed =
            Explanation::ended(causes::SIGNAL, predicate).short(format!("killed by {name}"));
        if signal == Ok(Signal::SIGKILL) {
            return killed.advice("If nobody killed it, the node may have run out of memory.");
        }
        killed
    }

    fn by_exit_code(&self) -> Explanation {
        if self.exit == Some(COMMAND_NOT_FOUND)
            && let Some(cause) = causes::named(causes::MISSING_COMMAND)
        {
            return self.of_cause(cause);
        }
        let explanation = Explanation::new(Outlook::Ended, &self.opening);
        let Some(Exit::CutCode(code)) = self.exit else {
            return explanation;
        };
        let mut advice = "This Slurm's accounting shows those two codes alike.".to_owned();
        if let Ok(signal) = Signal::try_from(i32::from(code))
            && USUAL_SIGNALS.contains(&signal)
        {
            advice += &format!(" {} would mean that it was ended by {signal}.", code + 128);
        }
        explanation.advice(advice)
    }

    /// Finds the number of the signal that ended the job, if one did.
    fn signal(&self) -> Option<u8> {
        match self.exit? {
            // When one task fails, srun terminates the others, and reports their status.
            TERMINATED if self.failed_task().is_some() => None,
            Exit::Signal(number) => Some(number),
            // A shell reports a child's signal as 128 plus its number.
            Exit::Code(code @ 129..=159) => Some(code - 128),
            Exit::Code(_) | Exit::CutCode(_) => None,
        }
    }

    /// Finds srun's report of the first task that failed.
    fn failed_task(&self) -> Option<&str> {
        self.lines.iter().copied().find(|line| LogLineKind::of(line) == LogLineKind::FailedTask)
    }

    /// Quotes the program's own last lines, and which task failed. The rest of what srun and Slurm
    /// add at the end says less.
    fn last_words(&self) -> Vec<String> {
        let mut last: Vec<&str> = self
            .lines
            .iter()
            .copied()
            .filter(|line| !line.trim().is_empty() && LogLineKind::of(line) == LogLineKind::Program)
            .rev()
            .take(LAST_LINES)
            .collect();
        last.reverse();
        if let Some(line) = self.failed_task() {
            last.push(line);
        }
        quote(&last)
    }
}
