//! The calls that make jobs and steps. What to send, and the journal, are `submit`'s concern.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;

use super::{Performed, Session};
use crate::host::caller::Caller;
use crate::host::exec::Helper;
use crate::plan::dask::Manager;
use crate::plan::run::Origin;
use crate::scheduler::slurm::sbatch::{self, SubmitReply, Trial};
use crate::scheduler::slurm::{SlurmCommand, Target, Tool};
use crate::scheduler::{Call, oar};

impl Session {
    /// The cluster that commands are built for.
    pub fn target(&self) -> Target {
        self.source.target()
    }

    /// Submits a script, in the folder and environment of a run. `args` are all of `sbatch`'s, or
    /// for OAR the script's path. The reply comes with the site's notices.
    pub async fn submit(
        &self,
        manager: Manager,
        args: Vec<String>,
        origin: &Origin,
        caller: &Caller,
    ) -> (SubmitReply, Vec<String>) {
        let call = match manager {
            Manager::Slurm => self.sbatch(args),
            Manager::Oar => Call::Oar(oar::submission(args)),
        };
        match (self.source.submit(&call, origin, caller).await, manager) {
            (Performed::Done(output), Manager::Slurm) => {
                (sbatch::reply(&output), sbatch::notices(&output))
            }
            (Performed::Done(output), Manager::Oar) => (oar::reply(&output), Vec::new()),
            (Performed::Rehearsed(_), _) => {
                (SubmitReply::Refused("a replay submits nothing".into()), Vec::new())
            }
        }
    }

    /// What Slurm would hold against a job, without making one. A replay holds nothing against any.
    pub async fn trial(&self, args: Vec<String>, origin: &Origin, caller: &Caller) -> Trial {
        let call = self.sbatch([vec!["--test-only".into()], args].concat());
        match self.source.submit(&call, origin, caller).await {
            Performed::Done(output) => sbatch::trial(&output),
            Performed::Rehearsed(_) => Trial::Passed(Vec::new()),
        }
    }

    /// Starts a step of a job, which runs until it is stopped.
    pub fn start_step(
        &self,
        command: &SlurmCommand,
        folder: &Path,
        variables: &BTreeMap<OsString, OsString>,
    ) -> Result<Performed<Helper>> {
        self.source.start(command, folder, variables)
    }

    fn sbatch(&self, args: Vec<String>) -> Call {
        Call::Slurm(SlurmCommand::new(Tool::Sbatch, &self.target()).with(args))
    }
}
