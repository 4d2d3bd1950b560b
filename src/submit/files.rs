//! The files that a launch leaves beside the user's work: scripts, and the folders for logs and marks.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Prepared, Submission};
use crate::host::journal::{self, Attempt};
use crate::launch::script::Script;

pub(super) fn make_folders(prepared: &Prepared) -> Result<()> {
    if prepared.plan.dask().is_some() {
        return Ok(());
    }
    let logs = prepared.origin.folder.join("slurm/log");
    fs::create_dir_all(&logs).with_context(|| format!("cannot create {}", logs.display()))
}

impl Submission {
    /// Where this attempt's jobs note that they have started. It lies beside the logs, since the
    /// nodes need not see the journal, and in `slurm/` itself, which a group may share.
    #[expect(dead_code)]
    pub(super) fn folder_for_marks(&self) -> PathBuf {
        let Attempt { run, number, .. } = &self.attempt;
        self.prepared.origin.folder.join(format!("slurm/.started-{run}-{number}"))
    }

    /// Saves the script under a name that no other has. Those of Dask's workers are of no use by hand,
    /// so they go in the run's folder.
    pub(super) fn keep(&self, script: &Script) -> Result<PathBuf> {
        let Attempt { run, number, .. } = &self.attempt;
        if self.prepared.plan.dask().is_some() {
            return self.keep_as(script, &journal::root()?.join(run).join("worker"), "sh", 0o700);
        }
        let stem =
            self.prepared.origin.folder.join(format!("slurm/{}_{run}-{number}", script.file_stem));
        self.keep_as(script, &stem, "slurm", 0o666)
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
