//! Hands the terminal to a shell, inside a job or in a new allocation.

use anyhow::{Result, bail};

use super::{Performed, Session};
use crate::model::error::bad_request;
use crate::model::job::Job;
use crate::model::request::ResourceRequest;
use crate::model::state::JobState;
use crate::scheduler::slurm::{GpuOption, control};

/// Where a shell is to open.
#[derive(Debug, Clone, Copy)]
pub enum ShellPlace<'a> {
    Inside(&'a Job),
    NewAllocation(&'a ResourceRequest, GpuOption),
}

impl Session {
    /// Runs a shell on the terminal, and returns its exit status. `hand_over` is called just before it starts.
    pub async fn attach(
        &self,
        place: ShellPlace<'_>,
        hand_over: impl FnOnce() -> Result<()>,
    ) -> Result<Performed<u8>> {
        let command = match place {
            ShellPlace::Inside(job) => {
                self.check_can_enter(job)?;
                let version = self.source.version().await;
                control::shell_inside(job, &login_shell(), &self.target(), version)
            }
            ShellPlace::NewAllocation(request, gpu_option) => {
                control::shell_allocation(request, gpu_option, &login_shell(), &self.target())
            }
        };
        self.source.attach(&command, hand_over).await
    }

    fn check_can_enter(&self, job: &Job) -> Result<()> {
        let Job { id, state, user, .. } = job;
        if *state != JobState::Running {
            bail!(bad_request!(
                "cannot open a shell in job {id}: it is {}, not running",
                state.word()
            ));
        }
        if job.uid != Some(self.user().uid) && self.user().uid != 0 {
            bail!(bad_request!("cannot open a shell in job {id}: it belongs to {user}"));
        }
        Ok(())
    }
}

fn login_shell() -> String {
    match std::env::var("SHELL") {
        Ok(shell) if shell.starts_with('/') => shell,
        _ => "/bin/bash".into(),
    }
}
