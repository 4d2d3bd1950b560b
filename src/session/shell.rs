//! The commands that open a shell in a job.

use crate::model::job::Job;
use crate::model::request::ResourceRequest;
use crate::model::state::JobState;
use crate::scheduler::slurm::{SlurmCommand, control};
use crate::session::act::target;
use crate::source::Source;

fn login_shell() -> String {
    std::env::var("SHELL")
        .ok()
        .filter(|shell| shell.starts_with('/'))
        .unwrap_or_else(|| "/bin/bash".into())
}

/// The command that opens a shell inside a job, or why there can be none.
pub async fn inside(source: &Source, job: &Job) -> Result<SlurmCommand, String> {
    if job.state != JobState::Running {
        return Err(format!(
            "cannot open a shell in job {}: it is {}, not running",
            job.id,
            job.state.word()
        ));
    }
    if job.uid != Some(source.user.uid) && source.user.uid != 0 {
        return Err(format!("cannot open a shell in job {}: it belongs to {}", job.id, job.user));
    }
    let version = match source.cluster() {
        Some(cluster) => cluster.version().await,
        None => None,
    };
    Ok(control::shell_inside(job, &login_shell(), &target(source), version))
}

pub fn allocation(source: &Source, request: &ResourceRequest) -> SlurmCommand {
    control::shell_allocation(request, &login_shell(), &target(source))
}
