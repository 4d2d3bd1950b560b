//! The marks by which a launch's jobs show that they have started, whatever Slurm remembers.
//!
//! Each attempt has a folder of them. A job's first act is to write its id to a file there. A retry
//! that replaces a job makes a folder of that name instead, so that only one of the two can succeed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// The names of the marks that jobs have left in one folder.
#[derive(Debug, Clone, PartialEq, Eq, Default, Serialize, Deserialize)]
pub struct StartMarks(pub BTreeSet<String>);

impl StartMarks {
    pub fn has(&self, mark: &Path) -> bool {
        mark.file_name().is_some_and(|name| self.0.contains(&*name.to_string_lossy()))
    }
}

/// The path of a single job's mark, from the path that its call of `sbatch` was given.
pub fn path(of_call: &Path, task: Option<u32>) -> PathBuf {
    let mut path = of_call.as_os_str().to_owned();
    if let Some(task) = task {
        path.push(format!("_{task}"));
    }
    path.into()
}
