//! Why a job ended: from its state first, then from its log.

use nix::sys::signal::Signal;

use super::causes::{self, KnownCause};
use super::{Explanation, Outlook};
use crate::insight::{locate, run};
use crate::model::job::{Exit, Job};
use crate::model::log::{Log, Stream};
use crate::model::state::JobState;
use crate::model::units::brief;
use crate::query::readings::{Depth, Readings};
use crate::text::fit;
use crate::text::log_line::plain;

/// What the job's logs hold.
#[derive(Default)]
struct Logs {
    /// The end of stdout, then that of stderr.
    lines: Vec<String>,
    /// The folder that a log should be in, if it does not exist.
    missing_folder: Option<String>,
    unwritten: Option<String>,
}

fn ended(cause: &str, predicate: String) -> Explanation {
    Explanation { cause: Some(cause.to_owned()), ..Explanation::new(Outlook::Ended, predicate) }
}

fn quote(lines: &[&str]) -> Vec<String> {
    lines.iter().map(|line| fit(line.trim_end(), 300, '~').into_owned()).collect()
}

pub fn explain(job: &Job, readings: &Readings<'_>) -> Explanation {
    let after = job
        .elapsed
        .filter(|_| job.started.is_some())
        .map(|time| format!(" after {}", brief(time)))
        .unwrap_or_default();
    let nodes = job.node_list.as_deref().unwrap_or("its node");
    let with_lines = |explanation: Explanation, words: &str| {
        let logs = read_logs(job, readings);
        Explanation {
            evidence: quote(&Vec::from_iter(
                logs.lines.iter().rfind(|line| line.contains(words)).map(String::as_str),
            )),
            ..explanation
        }
    };
    match job.state {
        JobState::Completed => Explanation::new(Outlook::Ended, format!("completed{after}")),
        JobState::Timeout => {
            let limit = job
                .time_limit
                .duration()
                .map(|limit| format!(" of {}", brief(limit)))
                .unwrap_or_default();
            let timed_out = ended("time_limit", format!("reached its time limit{limit}"))
                .advice("Ask for more with --time, or save checkpoints and resume.");
            with_lines(timed_out, "DUE TO TIME LIMIT")
        }
        JobState::NodeFail => {
            let lost =
                ended("node_failure", format!("was stopped{after} by a node failure, on {nodes}"))
                    .advice("The job is not at fault; submit it again.");
            with_lines(lost, "DUE TO NODE FAILURE")
        }
        JobState::BootFail => {
            ended("node_failure", format!("never ran, because {nodes} failed to boot"))
                .advice("Submit it again.")
        }
        JobState::Preempted => {
            let displaced =
                ended("preempted", format!("was preempted{after} by a job of higher priority"));
            with_lines(
                displaced.advice("Submit it again, with --requeue or a QoS that is not preempted."),
                "DUE TO PREEMPTION",
            )
        }
        JobState::Deadline => {
            ended("deadline", "was removed, because it could not finish before its deadline".into())
        }
        JobState::Cancelled => cancelled(job, &after, readings),
        _ => failed(job, &after, readings),
    }
}

fn cancelled(job: &Job, after: &str, readings: &Readings<'_>) -> Explanation {
    let when = if job.started.is_some() { after } else { " before it started" };
    let is_worth_asking =
        job.started.is_none() && readings.is_mine(job) && readings.depth == Depth::Full;
    if let Some((run, why)) = is_worth_asking.then(|| run::skipped_in(job, readings)).flatten() {
        return ended("dependency", format!("was skipped, because {why}"))
            .short(format!("skipped: {why}"))
            .advice(format!(
                "`slurmtop why {run}` gives the cause, and `slurmtop retry {run}` runs both."
            ));
    }
    if job.reason.as_ref().is_some_and(|reason| reason.code() == "DependencyNeverSatisfied") {
        return ended(
            "dependency",
            "was cancelled by Slurm, because a job that it depended on failed".into(),
        )
        .short("dependency failed");
    }
    let by = job.cancelled_by.or_else(|| readings.record(job)?.cancelled_by);
    let name = by.map(|uid| match uid {
        _ if uid == readings.me.uid => format!("{} (you)", readings.me.name),
        _ if Some(uid) == job.uid => job.user.to_string(),
        0 => "root (an administrator, or Slurm itself)".to_owned(),
        _ => readings.user_name(uid).map_or_else(|| format!("uid {uid}"), str::to_owned),
    });
    match name {
        Some(name) => {
            let short = format!("cancelled by {}", name.split(" (").next().unwrap_or_default());
            ended("cancelled", format!("was cancelled by {name}{when}")).short(short)
        }
        None => ended("cancelled", format!("was cancelled{when}")),
    }
}

fn failed(job: &Job, after: &str, readings: &Readings<'_>) -> Explanation {
    let logs = read_logs(job, readings);
    let lines: Vec<&str> = logs.lines.iter().map(String::as_str).collect();
    let status = match job.exit {
        Some(Exit::Code(code @ 1..)) => format!(" with exit code {code}"),
        _ => String::new(),
    };
    let from = |cause: &KnownCause, evidence: &[&str]| Explanation {
        advice: cause.advice.clone(),
        evidence: quote(evidence),
        ..ended(&cause.id, format!("failed{after}{status}: {}", cause.text)).short(&cause.short)
    };
    let usage = || job.usage.as_deref().or_else(|| readings.record(job)?.usage.as_deref());
    let finding = causes::find(&lines);
    let memory_kill = job.state == JobState::OutOfMemory
        || usage().is_some_and(|usage| usage.step_ran_out_of_memory);
    if let Some(cause) = causes::named("host_memory").filter(|cause| {
        memory_kill || finding.as_ref().is_some_and(|found| found.cause.id == cause.id)
    }) {
        let mut explanation = from(cause, &cause.evidence(&lines).unwrap_or_default());
        explanation.predicate += &job
            .resources
            .memory
            .map(|memory| format!(", of which it had {memory}"))
            .unwrap_or_default();
        return explanation;
    }
    // Slurm marks a log that it could not open with a real-time signal, or with no status at all.
    let never_launched = matches!(job.exit, None | Some(Exit::Signal(53)))
        || job.elapsed.is_some_and(|time| time.as_secs() <= 2);
    match (&logs.missing_folder, &logs.unwritten) {
        (Some(folder), _) if never_launched => {
            return ended("missing_log_folder", format!("failed at once and left no log, because the folder for its log, {folder}, does not exist"))
                .short("log folder missing")
                .advice(format!("Create it with `mkdir -p {}`, and submit the job again.", shlex::try_quote(folder).unwrap_or_default()));
        }
        (_, Some(path)) if never_launched => {
            return ended("log_not_written", format!("failed at once and left no log at {path}"))
                .short("no log written")
                .advice("Check that the folder can be written from the node, and is not over its quota.");
        }
        _ => {}
    }
    // What srun and Slurm add at the end says less than the program's own last words.
    let is_own = |line: &&str| {
        !line.trim().is_empty()
            && !["srun: ", "slurmstepd"].iter().any(|start| line.starts_with(start))
    };
    let own_lines: Vec<&str> = lines.iter().copied().filter(is_own).collect();
    let failed_task = lines
        .iter()
        .copied()
        .find(|line| line.starts_with("srun: ") && line.contains("Exited with exit code"));
    let last_lines =
        quote(&[&own_lines[own_lines.len().saturating_sub(3)..], failed_task.as_slice()].concat());
    // A shell reports a child's signal as 128 plus its number.
    let signal = match job.exit {
        // When one task fails, srun terminates the others, and reports their status.
        Some(Exit::Code(143)) if failed_task.is_some() => None,
        Some(Exit::Signal(number)) => Some(number),
        Some(Exit::Code(code @ 129..=159)) => Some(code - 128),
        _ => None,
    };
    match (finding, signal) {
        (Some(found), _) if found.cause.id == "python_exception" => {
            let exception = found.lines.last().filter(|_| found.lines.len() > 1).map(|line| {
                line.trim_start_matches(|c: char| c.is_ascii_digit() || ": ".contains(c))
            });
            from(found.cause, &found.lines).short(exception.unwrap_or(&found.cause.short))
        }
        (Some(found), signal) if found.cause.id != "signal" || signal.is_none() => {
            from(found.cause, &found.lines)
        }
        (found, Some(number)) => {
            let name = Signal::try_from(i32::from(number))
                .map_or_else(|_| format!("signal {number}"), |signal| signal.as_str().to_owned());
            let killed = ended(
                "signal",
                format!("failed{after}{status}: it was ended by signal {number} ({name})"),
            )
            .short(format!("killed by {name}"));
            let advice = (number == 9)
                .then(|| "If nobody killed it, the node may have run out of memory.".to_owned());
            Explanation {
                advice,
                evidence: found.map_or(last_lines, |found| quote(&found.lines)),
                ..killed
            }
        }
        _ => match causes::named("missing_command").filter(|_| job.exit == Some(Exit::Code(127))) {
            Some(cause) => Explanation { evidence: last_lines, ..from(cause, &[]) },
            None => Explanation {
                evidence: last_lines,
                ..Explanation::new(Outlook::Ended, format!("failed{after}{status}"))
            },
        },
    }
}

fn read_logs(job: &Job, readings: &Readings<'_>) -> Logs {
    let mut logs = Logs::default();
    let mut files = Vec::new();
    for stream in [Stream::Stdout, Stream::Stderr] {
        match locate::log_file(job, stream, readings) {
            Ok(file) => files.push(file),
            Err(why) => readings.note_gap("the log", &why.to_string()),
        }
    }
    files.dedup();
    for file in &files {
        let path = file.path.display();
        match locate::tail(file, readings) {
            Some(Log::Read(excerpt)) => {
                logs.lines.extend(excerpt.lines.iter().map(|line| plain(&line.text).into_owned()));
                if file.guessed {
                    readings.note_gap(
                        "that the log is this job's",
                        &format!("its path, {path}, is a guess"),
                    );
                }
            }
            Some(Log::Missing { folder_exists: false }) => {
                logs.missing_folder = file.path.parent().map(|folder| folder.display().to_string())
            }
            Some(Log::Missing { .. }) if file.guessed => readings
                .note_gap("the log", &format!("its path is a guess, and {path} does not exist")),
            Some(Log::Missing { .. }) => logs.unwritten = Some(path.to_string()),
            Some(Log::Unreadable(why)) => readings.note_gap("the log", &format!("{path}: {why}")),
            None => {}
        }
    }
    logs
}
