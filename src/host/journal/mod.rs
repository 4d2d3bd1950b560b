//! Remembers what was launched: a folder for each run, and a file for each attempt.
//! Homes are on NFS and shared by several hosts, where neither appends nor locks are safe, so every
//! file has one writer, and an attempt is claimed by creating its file.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use etcetera::BaseStrategy;
use serde::Serialize;

use super::debug_log::OrLog;
use crate::host::files;
use crate::model::units::Timestamp;
use crate::plan::Plan;
use crate::plan::run::{DaskReport, FORMAT, JournalEvent, JournalHeader, KeptOutcome, Origin, Run};
use crate::text::did_you_mean;

/// A writer on another host that has been silent for longer than its longest call is taken for dead.
const SILENCE: Duration = Duration::from_secs(420);
/// An attempt's file is empty only for an instant, unless its writer died or the disk is full.
const BIRTH: Duration = Duration::from_secs(5);
const LARGEST_FILE: u64 = 500 << 20;

pub fn state_folder() -> Result<PathBuf> {
    let folders = etcetera::choose_base_strategy().context("cannot find your home folder")?;
    Ok(folders.state_dir().unwrap_or_else(|| folders.data_dir()).join("slurmtop"))
}

pub fn root() -> Result<PathBuf> {
    Ok(state_folder()?.join("runs"))
}

pub fn is_run_id(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric())
}

pub fn new_id() -> String {
    let pick = |choices: &[u8]| char::from(choices[fastrand::usize(..choices.len())]);
    std::iter::once(pick(b"abcdefghjkmnpqrstuvwxyz"))
        .chain((0..5).map(|_| pick(b"23456789bcdfghjkmnpqrstvwxz")))
        .collect()
}

pub fn host() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned()
}

/// `None` if there is no such process, or it has ended.
fn started(pid: u32) -> Option<u64> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    fields.next().filter(|state| *state != "Z")?;
    fields.nth(18)?.parse().ok()
}

/// The writer of one attempt.
pub struct Attempt {
    pub run: String,
    pub number: u32,
    file: File,
    /// Where the last whole line ends. A write that fails half-way is overwritten by the next.
    length: AtomicU64,
    path: PathBuf,
}

impl Attempt {
    /// Fails if another process has claimed this attempt.
    pub fn claim(
        run: &str,
        number: u32,
        origin: Origin,
        plan: Plan,
        now: Timestamp,
    ) -> Result<Self> {
        let folder = root()?.join(run);
        let path = folder.join(attempt_file(number));
        let file = match fs::create_dir_all(&folder).and_then(|()| File::create_new(&path)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists && path.exists() => {
                bail!("another process has just begun to submit run {run}")
            }
            created => {
                created.with_context(|| format!("cannot write the journal {}", path.display()))?
            }
        };
        let attempt = Self { run: run.to_owned(), number, file, length: AtomicU64::new(0), path };
        let pid = std::process::id();
        let written = attempt.commit(&JournalHeader {
            format: FORMAT,
            started: now,
            host: host(),
            pid,
            pid_started: started(pid),
            origin,
            plan,
        });
        if written.is_err() {
            let _ = fs::remove_file(&attempt.path).and_then(|()| fs::remove_dir(&folder));
        }
        written.map(|()| attempt)
    }

    pub fn write(&self, line: &impl Serialize) -> Result<()> {
        let line = line_of(line)?;
        self.file
            .write_all_at(&line, self.length.load(Relaxed))
            .with_context(|| format!("cannot write the journal {}", self.path.display()))?;
        self.length.fetch_add(line.len() as u64, Relaxed);
        Ok(())
    }

    pub fn is_superseded(&self) -> bool {
        self.path.with_file_name(attempt_file(self.number + 1)).exists()
    }

    /// Writes, and waits until this and all before it are on the disk.
    pub fn commit(&self, line: &impl Serialize) -> Result<()> {
        self.write(line).and_then(|()| self.sync())
    }

    pub fn sync(&self) -> Result<()> {
        self.file
            .sync_data()
            .with_context(|| format!("cannot write the journal {}", self.path.display()))
    }
}

fn attempt_file(number: u32) -> String {
    format!("attempt-{number}.jsonl")
}

fn line_of(value: &impl Serialize) -> Result<Vec<u8>> {
    Ok((serde_json::to_string(value)? + "\n").into_bytes())
}

/// Keeps outcomes in a file of their own, since any process may be the one to learn them.
pub fn keep_outcomes(run: &str, outcomes: &[KeptOutcome]) {
    let keep = || -> Result<()> {
        let mut file = File::create_new(root()?.join(run).join(format!(
            "outcomes-{}-{}.jsonl",
            chrono::Utc::now().timestamp_millis(),
            new_id()
        )))?;
        Ok(file.write_all(&line_of(&outcomes)?)?)
    };
    // Accounting usually has them too, so failing to keep them is no error.
    let _ = (!outcomes.is_empty()).then(keep);
}

/// It is only for show, so failing to keep it is no error.
pub fn keep_dask_report(run: &str, report: &DaskReport) {
    let keep = || -> Result<()> {
        let (draft, path) =
            (root()?.join(run).join("dask.new"), root()?.join(run).join("dask.json"));
        fs::write(&draft, line_of(report)?)?;
        Ok(fs::rename(draft, path)?)
    };
    keep().or_log("keep the report of a Dask cluster");
}

/// The ids of the runs, the newest first, by when their first attempt ended.
pub fn list() -> Vec<String> {
    let entries =
        root().ok().and_then(|root| fs::read_dir(root).ok()).into_iter().flatten().flatten();
    let launched = |entry: fs::DirEntry| {
        Some((
            fs::metadata(entry.path().join(attempt_file(1))).ok()?.modified().ok()?,
            entry.file_name().into_string().ok()?,
        ))
    };
    let mut runs: Vec<_> = entries.filter_map(launched).collect();
    runs.sort();
    runs.into_iter().rev().map(|(_, id)| id).collect()
}

pub fn load(id: &str) -> Result<Run> {
    let folder = root()?.join(id);
    if !is_run_id(id) || !folder.is_dir() {
        bail!("there is no run {id:?}{}", did_you_mean(id, list().iter().map(String::as_str)));
    }
    read(id, &folder).with_context(|| format!("cannot read the journal in {}", folder.display()))
}

pub fn read(id: &str, folder: &Path) -> Result<Run> {
    let (mut headers, mut events, mut busy, mut attempts) =
        (Vec::<JournalHeader>::new(), Vec::new(), None, 0);
    let mut earlier = Vec::new();
    while let path = folder.join(attempt_file(attempts + 1))
        && path.exists()
    {
        attempts += 1;
        let bytes = files::read(&path, LARGEST_FILE)?;
        let silent_for = fs::metadata(&path)?.modified()?.elapsed().unwrap_or_default();
        // Only a line with its newline was written whole; a torn last line stands for nothing done.
        let mut lines =
            bytes.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n"));
        let Some(first) = lines.next() else {
            busy = (silent_for < BIRTH).then(|| "another process".to_owned());
            continue;
        };
        let format = serde_json::from_slice::<serde_json::Value>(first)
            .ok()
            .and_then(|header| header["format"].as_u64());
        if let Some(newer) = format.filter(|format| *format != u64::from(FORMAT)) {
            bail!(
                "it has format {newer}, and this slurmtop reads format {FORMAT}; use a newer one"
            );
        }
        let header: JournalHeader =
            serde_json::from_slice(first).with_context(|| format!("attempt {attempts}, line 1"))?;
        let own: Vec<JournalEvent> = (2..)
            .zip(lines)
            .map(|(number, line)| {
                serde_json::from_slice(line)
                    .with_context(|| format!("attempt {attempts}, line {number}"))
            })
            .collect::<Result<_>>()?;
        let alive = if header.host == host() && header.pid_started.is_some() {
            started(header.pid) == header.pid_started
        } else {
            silent_for < SILENCE
        };
        busy = (alive && own.last() != Some(&JournalEvent::Closed))
            .then(|| format!("process {} on {}", header.pid, header.host));
        events.extend(own);
        earlier.push((events.len(), header.plan.specs.clone()));
        headers.push(header);
    }
    let mut kept: Vec<PathBuf> = fs::read_dir(folder)?
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| path.to_string_lossy().contains("/outcomes-"))
        .collect();
    kept.sort();
    let outcomes = kept
        .iter()
        .filter_map(|path| {
            serde_json::from_slice::<Vec<KeptOutcome>>(&files::read(path, LARGEST_FILE).ok()?).ok()
        })
        .flatten()
        .collect();
    let launched = headers
        .first()
        .ok_or_else(|| anyhow!("it holds no plan, so nothing was submitted"))?
        .started;
    earlier.pop();
    Ok(Run {
        id: id.to_owned(),
        header: headers.swap_remove(headers.len() - 1),
        launched,
        attempts,
        events,
        earlier,
        outcomes,
        busy,
        dask: files::read(&folder.join("dask.json"), LARGEST_FILE)
            .ok()
            .and_then(|text| serde_json::from_slice(&text).ok()),
    })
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
    fn a_newer_format_is_refused_by_number() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("attempt-1.jsonl"), "{\"format\":2}\n").unwrap();
        assert!(read("newer", folder.path()).unwrap_err().to_string().contains("format 2"));
    }

    #[test]
    fn the_next_line_takes_the_place_of_a_torn_one() {
        let (file, path) = tempfile::NamedTempFile::new().unwrap().into_parts();
        let (run, length) = ("torn".into(), AtomicU64::new(0));
        let attempt = Attempt { run, number: 1, file, length, path: path.to_path_buf() };
        attempt.write(&1).unwrap();
        File::options().append(true).open(&path).unwrap().write_all(b"{\"eve").unwrap();
        attempt.write(&JournalEvent::Closed).unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), "1\n{\"event\":\"closed\"}\n");
    }
}
