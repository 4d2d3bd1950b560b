//! Reads a run from its folder. Any version of slurmtop may have written it: see `plan::stored`.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    DASK_FILE, EDITS_PREFIX, OUTCOMES_PREFIX, attempt_file, host, is_run_id, process_start, root,
};
use crate::host::debug_log::OrLog;
use crate::host::files;
use crate::plan::run::{DaskReport, JournalEvent, JournalHeader, Run};
use crate::plan::stored;
use crate::text::did_you_mean;

/// A writer on another host that has been silent for longer than its longest call is taken for dead.
const SILENCE: Duration = Duration::from_secs(420);
/// An attempt's file is empty only for an instant, unless its writer died or the disk is full.
const BIRTH: Duration = Duration::from_secs(5);
const LARGEST_FILE: u64 = 500 << 20;

/// The ids of the runs, the newest first, by when their first attempt ended.
pub fn list() -> Vec<String> {
    let Some(root) = root().ok_or_log("list the runs") else { return Vec::new() };
    let entries = match fs::read_dir(root) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Vec::new(),
        entries => entries.ok_or_log("list the runs"),
    };
    let Some(entries) = entries else { return Vec::new() };
    let mut runs: Vec<_> = entries.flatten().filter_map(|entry| launch_of(&entry)).collect();
    runs.sort();
    runs.into_iter().rev().map(|(_, id)| id).collect()
}

/// When the first attempt in a folder ended, and the run's id. `None` if it is not a run's folder.
fn launch_of(folder: &fs::DirEntry) -> Option<(SystemTime, String)> {
    let ended = fs::metadata(folder.path().join(attempt_file(1))).ok()?.modified().ok()?;
    Some((ended, folder.file_name().into_string().ok()?))
}

/// Reads one of the user's runs.
pub fn load(id: &str) -> Result<Run> {
    let folder = root()?.join(id);
    if !is_run_id(id) || !folder.is_dir() {
        bail!("there is no run {id:?}{}", did_you_mean(id, list().iter().map(String::as_str)));
    }
    read(id, &folder).with_context(|| format!("cannot read the journal in {}", folder.display()))
}

/// Reads the run in any folder.
pub fn read(id: &str, folder: &Path) -> Result<Run> {
    let mut attempts = 0;
    let mut written = Vec::new();
    let mut busy = None;
    while let path = folder.join(attempt_file(attempts + 1))
        && path.exists()
    {
        attempts += 1;
        let bytes = files::read(&path, LARGEST_FILE)?;
        let silent_for = fs::metadata(&path)?.modified()?.elapsed().unwrap_or_default();
        let attempt = WrittenAttempt::parse(&bytes, attempts)?;
        busy = active_writer(attempt.as_ref(), silent_for);
        if let Some(attempt) = attempt {
            written.push(attempt);
        }
    }
    let outcomes = kept(folder, OUTCOMES_PREFIX)?;
    let latest = written.pop().context("it holds no plan, so nothing was submitted")?;
    let launched = written.first().unwrap_or(&latest).header.started;
    let mut events = Vec::new();
    let mut earlier = Vec::new();
    for attempt in written {
        events.extend(attempt.events);
        earlier.push((events.len(), attempt.header.plan.specs));
    }
    events.extend(latest.events);
    Ok(Run {
        id: id.to_owned(),
        header: latest.header,
        launched,
        attempts,
        events,
        earlier,
        outcomes,
        edits: kept(folder, EDITS_PREFIX)?,
        busy,
        dask: dask_report(folder)?,
        unknown_settings: latest.unknown_settings,
    })
}

/// What this version knows of one attempt's file.
struct WrittenAttempt {
    header: JournalHeader,
    unknown_settings: Vec<String>,
    events: Vec<JournalEvent>,
}

impl WrittenAttempt {
    /// Gives `None` if the file has no header yet.
    fn parse(bytes: &[u8], attempt: u32) -> Result<Option<Self>> {
        let place = |number: usize| format!("attempt {attempt}, line {number}");
        // Only a line with its newline was written whole; a torn last line stands for nothing done.
        let mut lines = (1..)
            .zip(bytes.split_inclusive(|&byte| byte == b'\n'))
            .filter(|(_, line)| line.ends_with(b"\n") && !line.trim_ascii().is_empty());
        let Some((number, first)) = lines.next() else { return Ok(None) };
        let outline: Value = serde_json::from_slice(first).unwrap_or_default();
        stored::check_header(&outline)?;
        let header = serde_json::from_slice(first)
            .map_err(stored::LineError::Damaged)
            .with_context(|| place(number))?;
        let mut events = Vec::new();
        for (number, line) in lines {
            if let Some(event) = stored::event(line).with_context(|| place(number))? {
                events.push(event);
            }
        }
        Ok(Some(Self { header, unknown_settings: stored::unknown_settings(&outline), events }))
    }
}

/// Names the process that is still writing an attempt's file, if one is.
fn active_writer(attempt: Option<&WrittenAttempt>, silent_for: Duration) -> Option<String> {
    let Some(WrittenAttempt { header, events, .. }) = attempt else {
        return if silent_for < BIRTH { Some("another process".to_owned()) } else { None };
    };
    if events.last() == Some(&JournalEvent::Closed) {
        return None;
    }
    let is_alive = if header.host == host() && header.pid_started.is_some() {
        process_start(header.pid) == header.pid_started
    } else {
        silent_for < SILENCE
    };
    if is_alive { Some(format!("process {} on {}", header.pid, header.host)) } else { None }
}

/// All the records in the files whose names begin with `prefix`, the oldest first.
fn kept<T: DeserializeOwned>(folder: &Path, prefix: &str) -> Result<Vec<T>> {
    let mut paths: Vec<PathBuf> = fs::read_dir(folder)?
        .flatten()
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    let mut all = Vec::new();
    for path in paths {
        all.extend(records(&path)?);
    }
    Ok(all)
}

fn dask_report(folder: &Path) -> Result<Option<DaskReport>> {
    let path = folder.join(DASK_FILE);
    if !path.exists() {
        return Ok(None);
    }
    Ok(records(&path)?.into_iter().next())
}

/// The records in a file that a run can do without, whether they stand alone or in lists. Damage
/// costs only what is damaged. The only error is a need for a newer slurmtop.
fn records<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    let task = format!("read {}", path.display());
    let name = || path.file_name().unwrap_or_default().display().to_string();
    let bytes = files::read(path, LARGEST_FILE).ok_or_log(&task).unwrap_or_default();
    let mut records = Vec::new();
    for line in serde_json::Deserializer::from_slice(&bytes).into_iter() {
        let values = match line.ok_or_log(&task) {
            Some(Value::Array(values)) => values,
            Some(value) => vec![value],
            None => break,
        };
        for value in values {
            stored::check_needs(&value["needs"]).with_context(name)?;
            if !stored::is_passed_over(&value).with_context(name)?
                && let Some(record) = serde_json::from_value(value).ok_or_log(&task)
            {
                records.push(record);
            }
        }
    }
    Ok(records)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sample is a real journal of two attempts, with only the host's name edited.
    #[test]
    fn format_1_opens_whole() {
        let run = read(
            "sample",
            &Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/journal-1/gw99wk"),
        )
        .unwrap();
        let plan = &run.header.plan;
        assert_eq!(
            (run.attempts, run.busy.as_deref(), plan.name(), plan.specs.len()),
            (2, None, "sample", 2)
        );
        assert_eq!(
            (plan.values(0, 1), plan.settings.signal.unwrap().to_string()),
            (vec![("lr", "0.01")], "USR2@60".into())
        );
        assert_eq!(
            run.events
                .iter()
                .filter(|event| matches!(event, JournalEvent::Submitted { .. }))
                .count(),
            4
        );
        assert_eq!(run.outcomes.iter().filter(|outcome| outcome.state == "COMPLETED").count(), 4);
    }

    #[test]
    fn a_pipeline_and_a_dask_cluster_of_format_1_open_whole() {
        let sample = |id| {
            read(id, &Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/journal-1").join(id))
        };
        let (pipeline, dask) = (sample("zv8zxs").unwrap(), sample("mg2jmh").unwrap());
        let plan = &pipeline.header.plan;
        assert_eq!(
            (plan.name(), plan.parents_of(3), plan.values(1, 2)),
            ("train", &[1, 2][..], vec![("lr", "0.1")])
        );
        assert!(pipeline.events.contains(&JournalEvent::Released));
        assert!(dask.header.plan.dask().unwrap().script.contains("--nworkers 2"));
        assert_eq!(
            dask.dask.map(|report| (report.closed, report.address)),
            Some((true, "tls://127.0.0.1:43949".into()))
        );
    }

    #[test]
    fn an_extended_search_and_a_pipeline_over_rows_open_whole() {
        let sample = |id| edited(id, |_, text| text).unwrap().header.plan;
        let (search, rows) = (sample("wf5stc"), sample("kwcq27"));
        assert_eq!(search.values(0, 5), [("opt.lr", "0.04017"), ("seed", "2")]);
        assert_eq!((search.job_count(), &search.settings.env[..]), (6, &["A=1".to_owned()][..]));
        assert_eq!(search.settings.search.unwrap().ranges, ["opt.lr=1e-3..1:log"]);
        assert_eq!((rows.job_count(), rows.row_parents_of(2)), (4, &[1][..]));
        assert_eq!(rows.values(2, 3), [("sample", "bone"), ("reads", "70")]);
    }

    #[test]
    fn a_newer_format_is_refused_by_number() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("attempt-1.jsonl"), "{\"format\":2}\n").unwrap();
        assert!(read("newer", folder.path()).unwrap_err().to_string().contains("format 2"));
    }

    /// Reads an edited copy of a sample. `edit` is given the name and the text of each file.
    fn edited(id: &str, edit: impl Fn(&str, String) -> String) -> Result<Run> {
        let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/journal-1").join(id);
        let copy = tempfile::tempdir().unwrap();
        for file in fs::read_dir(sample).unwrap().flatten() {
            let name = file.file_name().into_string().unwrap();
            let text = edit(&name, fs::read_to_string(file.path()).unwrap());
            fs::write(copy.path().join(name), text).unwrap();
        }
        read(id, copy.path())
    }

    const SAMPLES: [&str; 3] = ["gw99wk", "zv8zxs", "mg2jmh"];

    /// Adds a key to every object but the two whose keys are the user's own.
    fn with_a_key_everywhere(json: &str) -> String {
        const KEY: &str = r#""later":null,"#;
        json.replace("{\"", &format!("{{{KEY}\""))
            .replace(&format!("\"params\":{{{KEY}"), "\"params\":{")
            .replace(&format!("\"environment\":{{{KEY}"), "\"environment\":{")
    }

    #[test]
    fn unknown_keys_events_and_blank_lines_change_nothing() {
        for id in SAMPLES {
            let newer = edited(id, |_, text| {
                let text = with_a_key_everywhere(&text);
                "\n".to_owned() + &text.replace('\n', "\r\n \r\n{\"event\":\"later\"}\n\n")
            });
            assert_eq!(newer.unwrap(), edited(id, |_, text| text).unwrap());
        }
    }

    #[test]
    fn a_recorded_run_passes_over_the_same() {
        for id in SAMPLES {
            let run = edited(id, |_, text| text).unwrap();
            let mut newer = run.clone();
            for (end, _) in &mut newer.earlier {
                *end += 1;
            }
            let json = with_a_key_everywhere(&serde_json::to_string(&newer).unwrap())
                .replace(r#""events":["#, r#""events":[{"event":"later"},"#);
            assert_eq!(serde_json::from_str::<Run>(&json).unwrap(), run);
        }
    }

    #[test]
    fn parameters_keep_their_order() {
        for (id, spec) in [("gw99wk", 0), ("zv8zxs", 1)] {
            let run = edited(id, |_, text| text.replace(r#"{"lr":"#, r#"{"z":["1"],"lr":"#));
            let json = serde_json::to_string(&run.unwrap()).unwrap();
            let plan = serde_json::from_str::<Run>(&json).unwrap().header.plan;
            assert_eq!(plan.values(spec, 0)[0], ("z", "1"));
        }
    }

    #[test]
    fn unknown_settings_are_named_if_they_were_set() {
        let added = r#""gang":2,"unset":null,"off":false,"none":[],"max_running""#;
        let run = edited("zv8zxs", |_, text| {
            text.replace(r#""max_running""#, added).replacen(r#""qos""#, r#""a":"b","qos""#, 1)
        });
        let json = serde_json::to_string(&run.unwrap()).unwrap();
        assert_eq!(serde_json::from_str::<Run>(&json).unwrap().unknown_settings, ["a", "gang"]);
    }

    #[test]
    fn unknown_settings_are_those_of_the_latest_attempt() {
        let run = edited("gw99wk", |name, text| {
            text.replace(r#""qos""#, &format!(r#""{name}":true,"qos""#))
        });
        assert_eq!(run.unwrap().unknown_settings, ["attempt-2.jsonl"]);
    }
}
