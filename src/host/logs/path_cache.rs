//! Remembers the log paths of the user's jobs, which accounting does not keep before 24.05.
//! It is a cache of one small file per job, so it is safe on NFS, safe to delete, and never an error.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use etcetera::BaseStrategy;

use crate::host::debug_log::OrLog;
use crate::host::{files, private};
use crate::model::job::Job;
use crate::model::units::DAY;
use crate::query::SeenLogs;

const KEPT_FOR: Duration = DAY.saturating_mul(90);
/// Pruning reads every file's age, so only one run in this many does it.
const PRUNE_ODDS: u32 = 50;
const LARGEST_FILE: u64 = 1 << 20;

/// The cache's folder. It is closed to others on the way, since another version may have left it open.
fn folder() -> Option<PathBuf> {
    let cache = etcetera::choose_base_strategy().ok()?.cache_dir().join("slurmtop");
    private::close_to_others(&cache).or_log("close the cache to others");
    Some(cache.join("log-paths"))
}

/// What there is to remember of a job. Only a batch job has logs.
pub fn of(job: &Job) -> Option<SeenLogs> {
    if job.batch != Some(true) {
        return None;
    }
    let detail = job.detail.as_ref()?;
    Some(SeenLogs {
        name: job.name.to_string(),
        work_dir: detail.work_dir.clone(),
        patterns: *detail.logs.clone()?,
    })
}

pub fn save(jobs: &[(u32, SeenLogs)]) {
    let Some(folder) = folder() else { return };
    if private::create_folder(&folder).ok_or_log("make the cache of log paths").is_none() {
        return;
    }
    for (id, seen) in jobs {
        if load(*id).as_ref() != Some(seen) {
            write(&file_of(&folder, *id), seen).or_log("remember the log paths of a job");
        }
    }
}

/// Writes in place, since a reader takes a file that is half written for one that is missing.
fn write(path: &Path, seen: &SeenLogs) -> io::Result<()> {
    private::create(path)?.write_all(&serde_json::to_vec(seen)?)
}

fn file_of(folder: &Path, id: u32) -> PathBuf {
    folder.join(format!("{id}.json"))
}

pub fn load(id: u32) -> Option<SeenLogs> {
    const TASK: &str = "recall the log paths of a job";
    let bytes = match files::read(&file_of(&folder()?, id), LARGEST_FILE) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return None,
        bytes => bytes.ok_or_log(TASK)?,
    };
    serde_json::from_slice(&bytes).ok_or_log(TASK)
}

/// Now and then, removes the files that have grown old.
pub fn prune() {
    if fastrand::u32(..PRUNE_ODDS) == 0
        && let Some(folder) = folder()
        && let Some(entries) = fs::read_dir(folder).ok_or_log("prune the cache of log paths")
    {
        for entry in entries.flatten() {
            if age(&entry).is_some_and(|age| age > KEPT_FOR) {
                fs::remove_file(entry.path()).or_log("forget the log paths of an old job");
            }
        }
    }
}

fn age(entry: &fs::DirEntry) -> Option<Duration> {
    entry.metadata().ok()?.modified().ok()?.elapsed().ok()
}
