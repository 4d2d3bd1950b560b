//! Why a job failed, from its log, its exit status and what it used.

use nix::sys::signal::Signal;

use super::causes::{self, ErrorRole, KnownError};
use super::logs::{JobLogs, LookBack, quote};
use super::root::{self, Confidence, Root};
use super::{Explanation, Outlook};
use crate::insight::locate;
use crate::insight::log_patterns::TRACEBACK_HEADING;
use crate::model::job::{Exit, Job};
use crate::model::log::{Log, Stream};
use crate::model::state::JobState;
use crate::query::readings::{Depth, Readings};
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
    let mut logs = JobLogs::read(job, readings);
    let code = own_code(job.exit);
    if logs.is_cut && may_have_earlier_root(root::find(&logs.apart(), code), readings.depth) {
        logs = JobLogs::read_to(LookBack::Far, job, readings);
    }
    let lines: Vec<&str> = logs.lines.iter().map(String::as_str).collect();
    let finding = root::find(&logs.apart(), code);
    let exit = job.exit.map(|exit| settled_by_log(exit, &lines, finding.as_ref()));
    let opening = match exit {
        None | Some(Exit::Code(0) | Exit::Signal(_)) => format!("failed{after}"),
        Some(exit) => format!("failed{after} with {exit}"),
    };
    let failed = FailedJob { job, exit, opening, lines };
    let lacked_memory = was_killed_for_memory(job, readings)
        || finding.as_ref().is_some_and(|root| root.cause() == causes::HOST_MEMORY);
    if lacked_memory && let Some(cause) = causes::named(causes::HOST_MEMORY) {
        return failed.out_of_memory(cause, finding.as_ref());
    }
    if let Some(explanation) = left_no_log(job, &logs) {
        return explanation;
    }
    if let Some(path) = logs.missing_folder.as_ref().or(logs.unwritten.as_ref()) {
        readings.note_gap("the log", &format!("{path} does not exist"));
    }
    match finding {
        Some(root) if root.cause() == causes::PROGRAM_ERROR => failed.in_own_words(&root),
        Some(root) => failed.of_root(&root),
        None => failed.by_status().evidence(quote(&failed.last_words())),
    }
}

/// Explains a job that completed although one of its steps ran out of memory, if it is one.
pub fn survived_memory_kill(
    job: &Job,
    after: &str,
    readings: &Readings<'_>,
) -> Option<Explanation> {
    let notice = readings.optionally(|| memory_notice(job, readings));
    if notice.is_none() && !readings.optionally(|| has_step_out_of_memory(job, readings)) {
        return None;
    }
    let predicate = format!("completed{after}, but one of its steps ran out of host memory");
    let explanation = Explanation::new(Outlook::Ended, predicate)
        .advice(
            "Its results may be incomplete. Ask for more with --mem, and let the script fail if a \
             step does.",
        )
        .evidence(quote(notice.as_deref().as_slice()));
    Some(Explanation { kind: Some(causes::HOST_MEMORY.into()), ..explanation })
}

/// Finds Slurm's notice of a memory kill. Without cgroups, accounting has the step as cancelled, and
/// only the log tells.
fn memory_notice(job: &Job, readings: &Readings<'_>) -> Option<String> {
    if readings.depth != Depth::Full || !readings.is_mine(job) {
        return None;
    }
    let file = locate::log_file(job, Stream::Stderr, readings).ok()?;
    let Log::Read(excerpt) = locate::tail(&file, readings)? else { return None };
    let is_notice = |line: &&str| {
        LogLineKind::of(line) == LogLineKind::Slurm
            && causes::in_line(line).is_some_and(|error| error.role == ErrorRole::Verdict)
    };
    excerpt.lines.iter().map(|line| line.text.as_str()).find(is_notice).map(str::to_owned)
}

/// Whether it is worth reading more of the logs than gave this root. For a whole list of jobs it is
/// so only where the answer would mislead.
fn may_have_earlier_root(root: Option<Root<'_>>, depth: Depth) -> bool {
    match root.map(|root| root.error.role) {
        Some(ErrorRole::Verdict) => false,
        Some(ErrorRole::Effect | ErrorRole::Footer) => true,
        _ => depth == Depth::Full,
    }
}

/// Gives the exit code, unless it may stand for a signal.
fn own_code(exit: Option<Exit>) -> Option<u8> {
    match exit? {
        Exit::Code(0 | 129..=159) | Exit::Signal(_) => None,
        // These may be 137 and 143. A crash would show in the log, but a kill need not.
        Exit::CutCode(9 | 15) => None,
        Exit::Code(code) | Exit::CutCode(code) => Some(code),
    }
}

fn usual_signal(number: u8) -> Option<Signal> {
    Signal::try_from(i32::from(number)).ok().filter(|signal| USUAL_SIGNALS.contains(signal))
}

/// Decides between the two codes that accounting may stand for, where the log shows which it was.
fn settled_by_log(mut exit: Exit, lines: &[&str], finding: Option<&Root<'_>>) -> Exit {
    for code in lines.iter().rev().filter_map(|line| task_exit_code(line)) {
        exit = exit.settled_by(code);
    }
    if lines.iter().any(|line| line.contains(TRACEBACK_HEADING)) {
        exit = exit.settled_by(1);
    }
    match (finding.map(Root::cause), exit.other_code()) {
        (Some(causes::MISSING_COMMAND), _) => exit.settled_by(127),
        (Some(causes::SIGNAL | causes::HOST_MEMORY), Some(code @ 130..=159)) => {
            exit.settled_by(code)
        }
        _ => exit,
    }
}

fn was_killed_for_memory(job: &Job, readings: &Readings<'_>) -> bool {
    job.state == JobState::OutOfMemory || has_step_out_of_memory(job, readings)
}

fn has_step_out_of_memory(job: &Job, readings: &Readings<'_>) -> bool {
    let usage = job.usage.as_deref().or_else(|| readings.record(job)?.usage.as_deref());
    usage.is_some_and(|usage| usage.step_ran_out_of_memory)
}

/// Explains a job that failed at once because its log could not be opened, if it is one.
fn left_no_log(job: &Job, logs: &JobLogs) -> Option<Explanation> {
    // Once the queue has let a job go, its log or the folder may as well have been removed since.
    let is_recent = job.batch.is_some();
    let failed_at_once = may_mean_log_not_opened(job.exit)
        || (is_recent && job.elapsed.is_some_and(|time| time.as_secs() <= 2));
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
    fn of_cause(&self, error: &KnownError) -> Explanation {
        let predicate = format!("{}: {}", self.opening, error.text);
        let explanation =
            Explanation::ended(error.cause.as_ref().unwrap_or(&error.kind), predicate);
        Explanation { advice: error.advice.clone(), kind: Some(error.kind.clone()), ..explanation }
            .short(&error.short)
    }

    fn of_root(&self, root: &Root<'_>) -> Explanation {
        let mut explanation = self.of_cause(root.error).evidence(quote(&root.lines));
        let signal = self.signal();
        // Slurm sends these two to the ranks that outlive the one that failed.
        let is_crash = signal.is_some_and(|number| {
            !matches!(usual_signal(number), Some(Signal::SIGKILL | Signal::SIGTERM))
        });
        match (root.cause(), root.exception, signal) {
            (causes::PYTHON_EXCEPTION, Some(exception), _) => {
                explanation = explanation.short(exception)
            }
            // The status names the signal, which says more than the log's word that there was one.
            (causes::SIGNAL, _, Some(number)) if is_crash || root.error.kind == causes::KILLED => {
                return self.killed(number).evidence(explanation.evidence);
            }
            _ => {}
        }
        // A crash stays one for scripts, though its kind is now known.
        let cause = if is_crash && root.error.cause.is_none() && root.exception.is_none() {
            causes::SIGNAL
        } else {
            root.cause()
        };
        Explanation { cause: Some(cause.into()), ..explanation }
    }

    /// Explains a failure of which the log has only the program's own words. They name no cause
    /// that would group it with other failures.
    fn in_own_words(&self, root: &Root<'_>) -> Explanation {
        let mut lines = root.lines.clone();
        let more = match root.confidence {
            Confidence::Footer | Confidence::Hint => self.last_words(),
            _ => self.failed_task().into_iter().collect(),
        };
        lines.retain(|line| !more.contains(line));
        lines.truncate(root::MOST_LINES - more.len());
        lines.extend(more);
        let mut explanation = self.by_status().evidence(quote(&lines));
        if explanation.cause.is_none() && root.confidence != Confidence::Hint {
            explanation.kind = Some(root.error.kind.clone());
        }
        explanation
    }

    fn by_status(&self) -> Explanation {
        self.signal().map_or_else(|| self.by_exit_code(), |number| self.killed(number))
    }

    fn out_of_memory(&self, error: &KnownError, root: Option<&Root<'_>>) -> Explanation {
        let mut explanation = self.of_cause(error);
        if let Some(root) =
            root.filter(|root| matches!(root.cause(), causes::HOST_MEMORY | causes::SIGNAL))
        {
            explanation.evidence = quote(&root.lines);
        }
        if let Some(memory) = self.job.resources.memory {
            explanation.predicate += &format!(", of which it had {memory}");
        }
        explanation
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
        match signal {
            Ok(Signal::SIGKILL) => Explanation { kind: Some(causes::KILLED.into()), ..killed }
                .advice("If nobody killed it, the node may have run out of memory."),
            Ok(Signal::SIGSEGV) => Explanation { kind: Some(causes::SEGFAULT.into()), ..killed },
            _ => killed,
        }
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
        if let Some(signal) = usual_signal(code) {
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
    fn last_words(&self) -> Vec<&str> {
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
        last
    }
}
