//! Writes the files of a run's folder.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Context, Result, bail};
use serde::Serialize;
use tempfile::NamedTempFile;

use super::{
    DASK_FILE, EDITS_PREFIX, OUTCOMES_PREFIX, attempt_file, host, is_run_id, new_id, process_start,
    root,
};
use crate::host::debug_log::OrLog;
use crate::host::private;
use crate::model::units::Timestamp;
use crate::plan::Plan;
use crate::plan::edits::KeptEdit;
use crate::plan::run::{DaskReport, FORMAT, JournalHeader, KeptOutcome, Origin, Run};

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
    /// Creates the attempt's file, with its header. Fails if another process has done so first.
    pub fn claim(
        run: &str,
        number: u32,
        origin: Origin,
        plan: Plan,
        now: Timestamp,
    ) -> Result<Self> {
        let folder = root()?.join(run);
        let path = folder.join(attempt_file(number));
        let file = match private::create_folder(&folder).and_then(|()| private::create_new(&path)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists && path.exists() => {
                bail!("another process has just begun to submit run {run}")
            }
            created => created.with_context(|| cannot_write(&path))?,
        };
        let attempt = Self { run: run.to_owned(), number, file, length: AtomicU64::new(0), path };
        if let Err(error) = attempt.commit(&header(origin, plan, now)) {
            fs::remove_file(&attempt.path).or_log("remove an attempt that has no header");
            if number == 1 {
                fs::remove_dir(&folder).or_log("remove the folder of a run that never began");
            }
            return Err(error);
        }
        Ok(attempt)
    }

    pub fn write(&self, line: &impl Serialize) -> Result<()> {
        let line = line_of(line)?;
        self.file
            .write_all_at(&line, self.length.load(Relaxed))
            .with_context(|| cannot_write(&self.path))?;
        self.length.fetch_add(line.len() as u64, Relaxed);
        Ok(())
    }

    /// Whether a later attempt has been claimed.
    pub fn is_superseded(&self) -> bool {
        self.path.with_file_name(attempt_file(self.number + 1)).exists()
    }

    /// Writes, and waits until this and all before it are on the disk.
    pub fn commit(&self, line: &impl Serialize) -> Result<()> {
        self.write(line)?;
        self.sync()
    }

    pub fn sync(&self) -> Result<()> {
        self.file.sync_data().with_context(|| cannot_write(&self.path))
    }
}

/// The first line of an attempt that this process makes.
pub fn header(origin: Origin, plan: Plan, now: Timestamp) -> JournalHeader {
    let pid = std::process::id();
    JournalHeader {
        format: FORMAT,
        started: now,
        host: host(),
        pid,
        pid_started: process_start(pid),
        origin,
        needs: plan.needs(),
        plan,
    }
}

/// Writes a run whose first attempt is over, whole or not at all: its header alone would read as jobs
/// that were never submitted. Fails if another process has written the run first.
pub fn create_run(run: &Run) -> Result<()> {
    let folder = root()?.join(&run.id);
    let path = folder.join(attempt_file(1));
    let mut lines = line_of(&run.header)?;
    for event in &run.events {
        lines.extend(line_of(event)?);
    }
    let write = || {
        private::create_folder(&folder)?;
        let mut draft = NamedTempFile::new_in(&folder)?;
        draft.write_all(&lines)?;
        draft.as_file().sync_data()?;
        draft.persist_noclobber(&path).map_err(|failure| failure.error)
    };
    match write() {
        Err(error) if error.kind() == ErrorKind::AlreadyExists && path.exists() => {
            bail!("another process has just begun to retry it, as run {}", run.id)
        }
        written => written.map(drop).with_context(|| cannot_write(&path)),
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write the journal {}", path.display())
}

fn line_of(value: &impl Serialize) -> Result<Vec<u8>> {
    Ok((serde_json::to_string(value)? + "\n").into_bytes())
}

/// Keeps outcomes in a file of their own, since any process may be the one to learn them.
/// Accounting usually has them too, so failing to keep them is no error.
pub fn keep_outcomes(run: &str, outcomes: &[KeptOutcome]) {
    if !outcomes.is_empty() {
        write_records(run, OUTCOMES_PREFIX, &outcomes)
            .or_log(&format!("keep the outcomes of run {run}"));
    }
}

/// Keeps edits in the same way. A job may bear the tag of a run whose journal is on another machine.
pub fn keep_edits(run: &str, edits: &[KeptEdit]) -> Result<()> {
    if !is_run_id(run) || !root()?.join(run).is_dir() {
        return Ok(());
    }
    write_records(run, EDITS_PREFIX, &edits)
}

fn write_records(run: &str, prefix: &str, records: &impl Serialize) -> Result<()> {
    let now = chrono::Utc::now().timestamp_millis();
    let name = format!("{prefix}{now}-{}.jsonl", new_id());
    let mut file = private::create_new(&root()?.join(run).join(name))?;
    Ok(file.write_all(&line_of(records)?)?)
}

/// Replaces the run's report. It is only for show, so failing to keep it is no error.
pub fn keep_dask_report(run: &str, report: &DaskReport) {
    write_dask_report(run, report).or_log("keep the report of a Dask cluster");
}

fn write_dask_report(run: &str, report: &DaskReport) -> Result<()> {
    let folder = root()?.join(run);
    let draft = folder.join("dask.new");
    private::create(&draft)?.write_all(&line_of(report)?)?;
    Ok(fs::rename(draft, folder.join(DASK_FILE))?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::run::JournalEvent;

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
