//! Everything but queries: what changes the cluster, or needs its commands. A replay rehearses these.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;

use super::remote::Remote;
use super::{Backend, Live, Source};
use crate::host::apart::apart;
use crate::host::caller::Caller;
use crate::host::exec::{self, Helper};
use crate::host::journal;
use crate::insight::doctor::{self, DoctorCheck};
use crate::plan::dask::Manager;
use crate::plan::edits::KeptEdit;
use crate::plan::run::{KeptOutcome, Origin};
use crate::query::{Failure, FailureKind};
use crate::scheduler::slurm::{SlurmCommand, Target, Tool, Version};
use crate::scheduler::{Call, Output};

/// What came of a command that changes something.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Performed<T> {
    Done(T),
    /// Nothing was run. This is the command, as it could be typed.
    Rehearsed(String),
}

impl Source {
    pub(super) fn cluster(&self) -> Option<&Live> {
        match &self.backend {
            Backend::Live(live) => Some(live),
            // Whatever changes a remote cluster is run there as a whole, and never comes this way.
            Backend::Remote(_) | Backend::Replay(_) => None,
        }
    }

    /// The cluster that commands are built for.
    pub fn target(&self) -> Target {
        self.cluster().map(|live| live.target.clone()).unwrap_or_default()
    }

    /// The release of Slurm that commands are built for, if it is known.
    pub async fn version(&self) -> Option<Version> {
        self.cluster()?.version().await
    }

    /// Fails if the scheduler's commands are needed, and missing.
    pub fn require(&self, manager: Manager) -> Result<(), Failure> {
        match &self.backend {
            Backend::Live(live) => live.require(manager),
            Backend::Remote(Remote { link, lacks: Some(why) }) => Err(Failure {
                kind: FailureKind::Setup,
                message: format!("on {}: {why}", link.host()),
            }),
            Backend::Remote(_) | Backend::Replay(_) => Ok(()),
        }
    }

    /// Whether each of Slurm's commands is installed. A replay needs none.
    pub fn check_commands(&self) -> Vec<DoctorCheck> {
        let Some(live) = self.cluster() else { return Vec::new() };
        let check =
            |tool| doctor::command(tool, live.path(tool), exec::locate(live.path(tool)).as_deref());
        Tool::ALL.map(check).into()
    }

    /// Whether readings can be shared with the user's other processes, and had from a publisher.
    pub async fn check_sharing(&self) -> Vec<DoctorCheck> {
        let Some(live) = self.cluster() else { return Vec::new() };
        let own = match live.shared.check().await {
            Ok(folder) => DoctorCheck::ok("sharing", folder),
            Err(error) => DoctorCheck::lacking(
                "sharing",
                format!("cannot keep readings: {error}; XDG_RUNTIME_DIR can name another folder"),
                "its savings, since each of your processes asks Slurm itself",
            ),
        };
        [own].into_iter().chain(self.check_publisher(live).await).collect()
    }

    /// Runs a command that acts on jobs.
    pub async fn run(&self, call: &Call) -> Performed<Output> {
        let Some(live) = self.cluster() else { return Performed::Rehearsed(call.line()) };
        let output = live.run(call).await;
        live.shared.note_action().await;
        Performed::Done(output)
    }

    /// Runs a command that submits a job, in the folder and environment of a run.
    pub async fn submit(&self, call: &Call, origin: &Origin, caller: &Caller) -> Performed<Output> {
        let Some(live) = self.cluster() else { return Performed::Rehearsed(call.line()) };
        let output = live.submit(call, origin, caller).await;
        live.shared.note_action().await;
        Performed::Done(output)
    }

    /// Gives a command the terminal, after `hand_over` has freed it, and returns its exit status.
    pub async fn attach(
        &self,
        command: &SlurmCommand,
        hand_over: impl FnOnce() -> Result<()>,
    ) -> Result<Performed<u8>> {
        let Some(live) = self.cluster() else {
            return Ok(Performed::Rehearsed(command.line()));
        };
        hand_over()?;
        Ok(Performed::Done(exec::attached(live.path(command.tool), &command.args).await?))
    }

    /// Starts a command that goes on running, such as a step of a job.
    pub fn start(
        &self,
        command: &SlurmCommand,
        folder: &Path,
        variables: &BTreeMap<OsString, OsString>,
    ) -> Result<Performed<Helper>> {
        let Some(live) = self.cluster() else {
            return Ok(Performed::Rehearsed(command.line()));
        };
        Ok(Performed::Done(Helper::start(
            live.path(command.tool),
            &command.args,
            folder,
            variables,
        )?))
    }

    /// Adds outcomes to a run's journal. The runs of a replay are not this user's.
    pub async fn keep_outcomes(&self, run: &str, outcomes: &[KeptOutcome]) {
        match &self.backend {
            _ if outcomes.is_empty() => {}
            Backend::Live(live) => {
                live.files.keep_outcomes(run.to_owned(), outcomes.to_vec()).await
            }
            Backend::Remote(remote) => remote.keep_outcomes(run, outcomes).await,
            Backend::Replay(_) => {}
        }
    }

    /// Adds edits to a run's journal.
    pub async fn keep_edits(&self, run: &str, edits: Vec<KeptEdit>) -> Result<()> {
        let run = run.to_owned();
        apart(async move { journal::keep_edits(&run, &edits) }).await?
    }

    /// Gives what is still being written a moment to reach the disk.
    pub async fn finish(&self) {
        if let Some(live) = self.cluster() {
            live.files.finish().await;
        }
    }
}
