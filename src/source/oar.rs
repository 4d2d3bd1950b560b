//! Runs OAR's commands, for Dask's workers.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::host::caller::Caller;
use crate::host::exec;
use crate::launch::bash::quote;
use crate::model::job::Job;
use crate::model::units::{MINUTE, Timestamp};
use crate::scheduler::oar;
use crate::scheduler::slurm::sbatch::SubmitReply;

/// OAR does not copy a script, and reads its path only up to the first space.
pub async fn submit(script: &Path, folder: &Path, caller: &Caller) -> SubmitReply {
    let path = script.display().to_string();
    if quote(&path) != path {
        return SubmitReply::Refused(format!(
            "OAR cannot run a script at {path:?}; set XDG_STATE_HOME to a plainer path"
        ));
    }
    let args = ["-S".to_owned(), path];
    oar::reply(&exec::submit(Path::new("oarsub"), &args, folder, &caller.variables).await)
}

pub async fn jobs(ids: &[u32], now: Timestamp) -> Result<Vec<Job>, String> {
    status(&oar::status_args(ids), now).await
}

pub async fn jobs_of(user: &str, now: Timestamp) -> Result<Vec<Job>, String> {
    status(&[oar::status_args(&[]), vec!["-u".into(), user.into()]].concat(), now).await
}

async fn status(args: &[String], now: Timestamp) -> Result<Vec<Job>, String> {
    oar::jobs(&exec::poll(Path::new("oarstat"), args, MINUTE).await, now)
}

pub async fn cancel(jobs: &[Job]) -> Result<()> {
    let ids: Vec<String> = jobs.iter().map(|job| job.id.to_string()).collect();
    let output = exec::poll(Path::new("oardel"), &ids, MINUTE).await;
    ensure!(
        oar::is_cancelled(&output),
        "jobs {} cannot be cancelled: {}",
        ids.join(", "),
        output.stderr.trim()
    );
    Ok(())
}
