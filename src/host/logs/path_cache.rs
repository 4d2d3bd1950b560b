//! Remembers the log paths of the user's jobs, which accounting does not keep before 24.05.
//! It is a cache of one small file per job, so it is safe on NFS, safe to delete, and never an error.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use etcetera::BaseStrategy;

use crate::host::files;
use crate::model::job::Job;
use crate::query::SeenLogs;

const KEPT_FOR: Duration = Duration::from_secs(90 * 86_400);
/// Pruning reads every file's age, so only one run in this many does it.
const PRUNE_ODDS: u32 = 50;

fn folder() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("slurmtop/log-paths"))
}

pub fn of(job: &Job) -> Option<SeenLogs> {
    let detail = job.detail.as_ref().filter(|_| job.batch == Some(true))?;
    Some(SeenLogs {
        name: job.name.to_string(),
        work_dir: detail.work_dir.clone(),
        patterns: detail.logs.clone()?,
    })
}

pub fn save(jobs: &[(u32, SeenLogs)]) {
    let Some(folder) = folder().filter(|folder| fs::create_dir_all(folder).is_ok()) else {
        return;
    };
    for (id, seen) in jobs.iter().filter(|(id, seen)| load(*id).as_ref() != Some(seen)) {
        // A reader takes a file that is half written for one that is missing.
        let _ =
            serde_json::to_vec(seen).map(|json| fs::write(folder.join(format!("{id}.json")), json));
    }
}

pub fn load(id: u32) -> Option<SeenLogs> {
    serde_json::from_slice(&files::read(&folder()?.join(format!("{id}.json")), 1 << 20).ok()?).ok()
}

pub fn prune() {
    let entries = folder()
        .filter(|_| fastrand::u32(..PRUNE_ODDS) == 0)
        .and_then(|folder| fs::read_dir(folder).ok());
    for entry in entries.into_iter().flatten().flatten() {
        let age = entry
            .metadata()
            .and_then(|metadata| metadata.modified())
            .ok()
            .and_then(|time| time.elapsed().ok());
        if age.is_some_and(|age| age > KEPT_FOR) {
            let _ = fs::remove_file(entry.path());
        }
    }
}
