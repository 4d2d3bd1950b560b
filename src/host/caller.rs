//! On whose behalf a launch is made: this process, or a Python program that has a folder and an
//! environment of its own.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use nix::unistd::{self, getuid};

use crate::model::cluster::User;
use crate::plan::run::Origin;
use crate::scheduler::slurm;

/// The only variables that a journal keeps, and that a retry restores.
pub const KEPT_VARIABLES: [&str; 4] = ["PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "CONDA_DEFAULT_ENV"];

/// Whoever runs this process.
pub fn current_user() -> User {
    let uid = getuid();
    // A static binary cannot see users that come from LDAP.
    let name = unistd::User::from_uid(uid)
        .ok()
        .flatten()
        .map(|user| user.name)
        .or_else(|| env::var("USER").ok());
    User { name: name.unwrap_or_else(|| uid.to_string()), uid: uid.as_raw() }
}

/// The folder and the variables of whoever asks for a launch.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Caller {
    pub folder: PathBuf,
    pub variables: BTreeMap<OsString, OsString>,
}

impl Caller {
    pub fn this_process() -> Self {
        Self { folder: ".".into(), variables: env::vars_os().collect() }
    }

    /// The value of a variable. An empty one counts as none.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(OsStr::new(name))?.to_str().filter(|value| !value.is_empty())
    }

    /// The caller's variables, with those that a run keeps, and without whatever would override
    /// the request or was left by an enclosing job.
    pub fn for_jobs(&self, origin: &Origin) -> BTreeMap<OsString, OsString> {
        let in_a_job = self.variable("SLURM_JOB_ID").is_some();
        let unwanted = |name: &str| {
            name.starts_with("SBATCH_")
                || ["SLURM_CLUSTERS", "SLURM_HINT", "SLURM_EXIT_ERROR"].contains(&name)
                || KEPT_VARIABLES.contains(&name)
                || (in_a_job && slurm::is_job_variable(name))
        };
        let mut variables = self.variables.clone();
        variables.retain(|name, _| !unwanted(&name.to_string_lossy()));
        variables
            .extend(origin.environment.iter().map(|(name, value)| (name.into(), value.into())));
        variables
    }

    /// The environment modules that are loaded.
    pub fn modules(&self) -> Vec<String> {
        let names = self.variable("LOADEDMODULES").unwrap_or_default().split(':');
        names.filter(|name| !name.is_empty()).map(str::to_owned).collect()
    }
}
