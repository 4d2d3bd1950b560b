//! Hands the terminal to a shell, inside a job or in a new allocation.

use anyhow::{Context, Result, bail};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Performed, Session};
use crate::host::link::Link;
use crate::model::error::bad_request;
use crate::model::job::Job;
use crate::model::request::ResourceRequest;
use crate::model::sent_text::SentText;
use crate::model::state::JobState;
use crate::scheduler::slurm::{GpuOption, control};

/// Where a shell is to open.
#[derive(Debug, Clone, Copy)]
pub enum ShellPlace<'a> {
    Inside(&'a Job),
    NewAllocation(&'a ResourceRequest, GpuOption),
}

/// A `slurmtop shell` to run on another host. A terminal takes an ssh session of its own, so this goes as
/// one word of that session's command line.
#[derive(Debug, Serialize, Deserialize)]
pub struct RemoteShell {
    pub words: Vec<SentText>,
    pub cluster: Option<String>,
    pub folder: Option<String>,
}

impl RemoteShell {
    /// Returns the shell's exit status.
    pub async fn run(&self, link: &Link) -> Result<u8> {
        link.attach(&format!("--attach={}", as_word(self)?)).await.context("the shell has ended")
    }
}

/// Writes a request so that no shell changes it.
pub(super) fn as_word(request: &impl Serialize) -> Result<String> {
    Ok(BASE64_URL_SAFE_NO_PAD.encode(serde_json::to_vec(request)?))
}

pub fn from_word<T: DeserializeOwned>(word: &str) -> Result<T> {
    Ok(serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(word)?)?)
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

    /// Does the same inside a job, on this host or over the link. `cluster` is that of `-M`.
    pub async fn enter(
        &self,
        job: &Job,
        cluster: Option<String>,
        hand_over: impl FnOnce() -> Result<()>,
    ) -> Result<Performed<u8>> {
        let Some(link) = self.link() else {
            return self.attach(ShellPlace::Inside(job), hand_over).await;
        };
        self.check_can_enter(job)?;
        link.way()?;
        hand_over()?;
        let words = ["shell".into(), job.id.to_string()].map(SentText::Text).into();
        Ok(Performed::Done(RemoteShell { words, cluster, folder: None }.run(link).await?))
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
