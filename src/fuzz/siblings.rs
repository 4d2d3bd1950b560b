//! What another slurmtop has left or sent: published readings, answers about files, and a run's side files.

use std::hint::black_box;
use std::path::PathBuf;
use std::sync::LazyLock;

use chrono::Utc;
use serde_json::{Value, json};

use super::files::{saved, show_run};
use super::replies::show;
use super::seeds::{self, files_in, written};
use crate::host::{journal, sealed};
use crate::launch::jupyter::Address;
use crate::model::log::{LogPlace, LogRequest};
use crate::model::units::MINUTE;

use crate::query::{JournalReading, Local, Payload, Query};
use crate::scheduler::{CommandExit, Output};
use crate::source::fuzzed::{local_answer, published_answer};

static JOURNAL: LazyLock<Vec<u8>> = LazyLock::new(|| seeds::journals().remove(0));

/// Reads the input as a whole published file, and as the header and body of one that is sealed anew.
pub fn publication(input: &[u8]) {
    let (folder, path) = saved("file", input);
    black_box(sealed::open::<Value>(&path, |_| Ok(())).and_then(sealed::Sealed::read).ok());

    let mut parts = input.splitn(2, |&byte| byte == b'\n');
    let Some(Ok(Value::Object(mut reply))) = parts.next().map(serde_json::from_slice) else {
        return;
    };
    reply.entry("began").or_insert(json!(Utc::now() - MINUTE));
    let header = json!({"cluster": "lab", "period": MINUTE, "reply": reply});
    sealed::write(&path, 0o644, &header, parts.next().unwrap_or_default()).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    for query in [Query::PublicJobs, Query::Partitions, Query::Nodes] {
        if let Some(answer) = runtime.block_on(published_answer(folder.path(), "file", &query)) {
            show(&answer);
        }
    }
}

pub fn publications() -> Vec<Vec<u8>> {
    let frames = seeds::frames();
    let of_kind = |kind: &str| {
        let frame = frames.iter().find(|frame| frame["query"] == kind).unwrap();
        let mut reply = json!({"took": {"secs": 0, "nanos": 5}, "exit_status": 0, "stderr": ""});
        for key in ["columns", "plain_columns", "token", "headed"] {
            reply[key] = frame[key].clone();
        }
        let rows: String =
            frame["stdout"].as_str().unwrap().split_inclusive('\n').take(4).collect();
        format!("{reply}\n{rows}").into_bytes()
    };
    ["all_jobs", "partitions", "nodes"].map(of_kind).into()
}

/// Reads the input as the far side's answer to each question about files, and as each of a run's side files.
pub fn answers(input: &[u8]) {
    let output =
        Output { ending: CommandExit::Exited(0), stdout: input.into(), stderr: String::new() };
    for question in [
        Local::Log(LogRequest { path: PathBuf::new(), place: LogPlace::End, lines: 3 }),
        Local::Digests(Default::default()),
        Local::SeenLogs(1),
        Local::ScriptLogs(PathBuf::new()),
        Local::Marks(PathBuf::new()),
        Local::Run(String::new()),
    ] {
        if let Ok(answer) = local_answer(&Query::Local(question), &output)
            && let Some(Ok(run)) = JournalReading::within(&answer).map(|reading| &**reading)
        {
            show_run(run);
        }
    }
    if let Ok(words) = serde_json::from_slice::<Vec<String>>(input) {
        black_box(Address::read(&words).map(|address| address.url(1)));
    }

    let (folder, _) = saved("attempt-1.jsonl", &JOURNAL);
    for name in ["outcomes-1.jsonl", "edits-1.jsonl", "dask.json"] {
        std::fs::write(folder.path().join(name), input).unwrap();
    }
    if let Ok(run) = journal::read("run", folder.path()) {
        show_run(&run);
    }
}

pub fn answer_seeds() -> Vec<Vec<u8>> {
    let frames = seeds::frames();
    let mut seeds = files_in("fixtures/journal-1", "dask.json");
    seeds.extend(files_in("fixtures/journal-1", ".jsonl"));
    for kind in ["log", "log_digests", "seen_logs", "script_logs", "run"] {
        let of_kind = frames.iter().rev().filter(|frame| frame["query"] == kind);
        seeds.extend(of_kind.take(3).filter_map(|frame| Some(frame["stdout"].as_str()?.into())));
    }
    seeds.extend(written(&[&format!(r#"["7","octo1","8888","{}"]"#, "a1".repeat(24))]));
    seeds
}
