//! The files that a launch leaves beside the user's work: scripts, and the folders for logs and marks.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Prepared, Submission};
use crate::host::journal::{self, Attempt};
use crate::host::launch_folders::LaunchFolders;
use crate::launch::script::Script;

pub(super) fn make_folders(prepared: &mut Prepared) -> Result<()> {
    if prepared.plan.dask().is_none() {
        prepared.folders = LaunchFolders::make(&prepared.origin.folder)?;
    }
    Ok(())
}

impl Submission {
    /// Where this attempt's jobs note that they have started. It lies beside the scripts, since the
    /// nodes need not see the journal.
    pub(super) fn folder_for_marks(&self) -> PathBuf {
        let Attempt { run, number, .. } = &self.attempt;
        self.own_folder().join(format!(".started-{run}-{number}"))
    }

    fn own_folder(&self) -> PathBuf {
        self.prepared.origin.folder.join(&self.prepared.folders.own)
    }

    /// Saves the script under a name that no other has. Those of Dask's workers are of no use by hand,
    /// so they go in the run's folder.
    ///
    /// It is for the owner alone. Its text can come from a command line, a Python program or several
    /// files, and who may read a file depends on more than its mode.
    pub(super) fn keep(&self, script: &Script) -> Result<PathBuf> {
        let Attempt { run, number, .. } = &self.attempt;
        if self.prepared.plan.dask().is_some() {
            return self.keep_as(script, &journal::root()?.join(run).join("worker"), "sh", 0o700);
        }
        let stem = self.own_folder().join(format!("{}_{run}-{number}", script.file_stem));
        self.keep_as(script, &stem, "slurm", 0o600)
    }

    fn keep_as(&self, script: &Script, stem: &Path, ending: &str, mode: u32) -> Result<PathBuf> {
        let mut copy = self.calls;
        loop {
            let path = PathBuf::from(format!("{}-{copy}.{ending}", stem.display()));
            match write_new(&path, script.text.as_bytes(), mode) {
                Ok(()) => return Ok(path),
                Err(error) if error.kind() == ErrorKind::AlreadyExists => copy += 1,
                Err(error) => {
                    return Err(error).context(format!("cannot write {}", path.display()));
                }
            }
        }
    }
}

fn write_new(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    File::options().write(true).create_new(true).mode(mode).open(path)?.write_all(bytes)
}
