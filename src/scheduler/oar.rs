//! OAR, as far as Dask's workers need it: a script's directives, submitting, status and cancelling.
//! It is tried on 2.5; the names of OAR 3's fields are taken from its source.

use std::time::Duration;

use serde_json::Value;

use super::slurm::sbatch::SubmitReply;
use super::{CommandExit, Complaint, Output};
use crate::model::detail::{Detail, LogPatterns};
use crate::model::error::{BadRequest, bad_request};
use crate::model::filter::Scope;
use crate::model::id::JobId;
use crate::model::job::{Exit, Job};
use crate::model::reason::Reason;
use crate::model::state::JobState;
use crate::model::units::{Limit, Timestamp, between};
use crate::query::{Failure, FailureKind};

pub const OARSUB: &str = "oarsub";

/// A call of one of OAR's programs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OarCommand {
    pub program: &'static str,
    pub args: Vec<String>,
}

/// Reads a time limit, which OAR writes `H[:M[:S]]`, so `30` is thirty hours.
pub fn walltime(text: &str) -> Option<Duration> {
    let parts = text.split(':').map(|part| part.parse::<u32>().ok()).collect::<Option<Vec<_>>>()?;
    if parts.len() > 3 {
        return None;
    }
    let seconds = parts.iter().zip([3600, 60, 1]).map(|(count, unit)| u64::from(*count) * unit);
    Some(Duration::from_secs(seconds.sum()))
}

/// The options in a piece of `oarsub`'s command line, each with its value. Quotes around a whole
/// value are the shell's and are dropped; those within it are SQL's and stay.
pub fn options(line: &str) -> Result<Vec<(String, String)>, BadRequest> {
    let line = line.trim();
    let mut quote = None;
    let mut starts = Vec::new();
    for (at, c) in line.char_indices() {
        let opens_word = at == 0 || line[..at].ends_with(' ');
        let is_named =
            line[at..].trim_start_matches('-').starts_with(|c: char| c.is_ascii_alphabetic());
        match (c, quote) {
            ('\'' | '"', None) => quote = Some(c),
            (_, Some(open)) if c == open => quote = None,
            ('-', None) if opens_word && is_named => starts.push(at),
            _ => {}
        }
    }
    if quote.is_some() || starts.first() != Some(&0) {
        return Err(bad_request!("{line:?} is not an option of oarsub, such as -t besteffort"));
    }
    let ends = starts.iter().skip(1).copied().chain([line.len()]);
    let option = |(&start, end): (&usize, usize)| {
        let text = line[start..end].trim();
        let (key, value) = if text.starts_with("--") {
            text.split_once([' ', '=']).unwrap_or((text, ""))
        } else {
            text.split_at(2)
        };
        let value = value.trim();
        let unquoted =
            shlex::split(value).filter(|words| words.len() == 1 && value.starts_with(['"', '\'']));
        (key.to_owned(), unquoted.map_or(value.to_owned(), |words| words.concat()))
    };
    Ok(starts.iter().zip(ends).map(option).collect())
}

/// Writes options as `#OAR` lines. Each holds one option, and takes the rest of its line as it
/// stands. OAR keeps only the last condition, so they are joined.
pub fn directives(options: Vec<(String, String)>) -> Vec<String> {
    let (conditions, others): (Vec<_>, Vec<_>) =
        options.into_iter().partition(|(key, _)| key == "-p" || key == "--property");
    let joined = match &conditions[..] {
        [] => None,
        [(_, only)] => Some(only.clone()),
        all => {
            Some(all.iter().map(|(_, each)| format!("({each})")).collect::<Vec<_>>().join(" AND "))
        }
    };
    let all = others.into_iter().chain(joined.map(|joined| ("-p".into(), joined)));
    all.map(|(key, value)| format!("#OAR {key} {value}").trim_end().to_owned()).collect()
}

/// Reads the reply to a submission. A refusal can print a negative id, which is no job.
pub fn reply(output: &Output) -> SubmitReply {
    let stdout = String::from_utf8_lossy(&output.stdout);
    let id = stdout
        .lines()
        .find_map(|line| line.strip_prefix("OAR_JOB_ID=")?.trim().parse::<u32>().ok());
    let said = if output.stderr.trim().is_empty() { &stdout } else { output.stderr.as_str() };
    let words = said
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .take(8)
        .collect::<Vec<_>>()
        .join("; ");
    match (output.ending, id) {
        // With an id, a failure only means that the server was not told yet. The job is in its database.
        (CommandExit::Exited(_), Some(id @ 1..)) => SubmitReply::Submitted(id),
        (CommandExit::Exited(1..) | CommandExit::NotStarted, _) => SubmitReply::Refused(words),
        _ => SubmitReply::InDoubt(words),
    }
}

/// Submits a script, and has OAR read its directives.
pub fn submission(args: Vec<String>) -> OarCommand {
    OarCommand { program: OARSUB, args: [vec!["-S".into()], args].concat() }
}

/// Lists the jobs that `scope` names, by id or by owner.
pub fn status(scope: &Scope) -> OarCommand {
    let mut args = vec!["-f".to_owned(), "-J".to_owned()];
    match scope {
        Scope::Jobs(ids) => args.extend(ids.iter().flat_map(|id| ["-j".into(), id.to_string()])),
        Scope::Users(users) => args.extend(["-u".into(), users.join(",")]),
        Scope::Mine => args.push("-u".into()),
        Scope::Everyone => {}
    }
    OarCommand { program: "oarstat", args }
}

pub fn cancellation(ids: &[JobId]) -> OarCommand {
    OarCommand { program: "oardel", args: ids.iter().map(ToString::to_string).collect() }
}

/// What `oardel` said against cancelling. It does not say which job it means.
pub fn complaint(output: &Output) -> Option<Complaint> {
    // Status 6 means that a job was already being removed.
    if matches!(output.ending, CommandExit::Exited(0 | 6)) {
        return None;
    }
    Some(Complaint::Refused(output.stderr.trim().to_owned()))
}

/// The jobs in what `oarstat -f -J` printed, with Slurm's words for their states.
pub fn jobs(output: &Output, now: Timestamp) -> Result<Vec<Job>, Failure> {
    if output.ending != CommandExit::Exited(0) {
        let is_missing = output.ending == CommandExit::NotStarted;
        let kind = if is_missing { FailureKind::Setup } else { FailureKind::Outage };
        return Err(Failure { kind, message: format!("oarstat: {}", output.stderr.trim()) });
    }
    // With no match it prints nothing at all.
    if output.stdout.trim_ascii().is_empty() {
        return Ok(Vec::new());
    }
    let records: serde_json::Map<String, Value> =
        serde_json::from_slice(&output.stdout).map_err(|error| Failure {
            kind: FailureKind::Outage,
            message: format!("oarstat did not print JSON: {error}"),
        })?;
    Ok(records.iter().filter_map(|(id, record)| job(id.parse().ok()?, record, now)).collect())
}

fn job(id: u32, record: &Value, now: Timestamp) -> Option<Job> {
    let field =
        |names: &[&str]| names.iter().map(|name| &record[name]).find(|value| !value.is_null());
    let text = |names: &[&str]| field(names)?.as_str().filter(|text| !text.is_empty());
    let number = |names: &[&str]| field(names)?.as_u64().or_else(|| text(names)?.parse().ok());
    let time = |names: &[&str]| {
        Timestamp::from_timestamp(number(names).filter(|&time| time > 0)?.try_into().ok()?, 0)
    };
    let events = || record["events"].as_array().into_iter().flatten();
    let had = |kind: &str| events().any(|event| event["type"] == kind);
    // It is a wait status, and "Terminated" says nothing of success.
    let exit = number(&["exit_code"]).map(|status| match status & 127 {
        0 => Exit::Code((status >> 8) as u8),
        signal => Exit::Signal(signal as u8),
    });
    let state = match text(&["state"])? {
        "Waiting" | "Hold" | "toAckReservation" => JobState::Pending,
        "toLaunch" | "Launching" => JobState::Configuring,
        "Running" => JobState::Running,
        "Suspended" | "Resuming" => JobState::Suspended,
        "Finishing" | "toError" => JobState::Completing,
        "Terminated" if exit == Some(Exit::Code(0)) => JobState::Completed,
        "Error" if had("WALLTIME") => JobState::Timeout,
        "Error" if had("BESTEFFORT_KILL") => JobState::Preempted,
        "Error" if had("FRAG_JOB_REQUEST") => JobState::Cancelled,
        "Terminated" | "Error" => JobState::Failed,
        other => JobState::Other(Box::new(other.into())),
    };
    let last_event = events()
        .max_by_key(|event| event["event_id"].as_u64())
        .and_then(|event| event["description"].as_str());
    let message = match text(&["state"]) {
        Some("Error") => last_event,
        Some("Hold") => Some("it is held"),
        // Unless something is wrong, the message only repeats the request.
        _ => text(&["message"]).filter(|message| !message.starts_with("R=")),
    };
    let log = |name| text(&[name]).map(|path| path.replace('%', "%%").into());
    let started = time(&["startTime", "start_time"]);
    let ended = time(&["stopTime", "stop_time"]);
    let detail = Detail {
        work_dir: text(&["launchingDirectory", "launching_directory"]).unwrap_or_default().into(),
        logs: Some(Box::new(LogPatterns {
            stdout: log("stdout_file"),
            stderr: log("stderr_file"),
        })),
        command: text(&["command"]).map(Into::into),
        ..Detail::default()
    };
    Some(Job {
        name: text(&["name"]).unwrap_or_default().into(),
        reason: message.and_then(Reason::read),
        expected_start: if state == JobState::Pending { time(&["scheduledStart"]) } else { None },
        elapsed: started.map(|started| between(started, ended.unwrap_or(now))),
        time_limit: number(&["walltime"])
            .map_or(Limit::Unknown, |seconds| Limit::Of(Duration::from_secs(seconds))),
        detail: Some(Box::new(detail)),
        started,
        ended,
        state,
        exit,
        ..Job::unknown(JobId::whole(id))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conditions_are_joined_and_lose_only_the_shells_quotes() {
        let lines = [
            "-t besteffort -p cluster='a -b'",
            "-p \"gpu_count >= 1\"",
            "--project=x",
            "-p a > -1",
        ];
        assert_eq!(
            directives(lines.iter().flat_map(|line| options(line).unwrap()).collect()),
            [
                "#OAR -t besteffort",
                "#OAR --project x",
                "#OAR -p (cluster='a -b') AND (gpu_count >= 1) AND (a > -1)"
            ]
        );
        assert!(options("besteffort").is_err() && options("-p 'open").is_err());
    }

    #[test]
    fn a_negative_id_is_a_refusal() {
        let output = Output {
            ending: CommandExit::Exited(8),
            stdout: b"OAR_JOB_ID=-5\n".into(),
            stderr: "too many".into(),
        };
        assert_eq!(reply(&output), SubmitReply::Refused("too many".into()));
    }
}
