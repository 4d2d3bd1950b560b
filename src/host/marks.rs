//! The folders in which jobs note that they have started. See `model::marks`.

use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::model::marks::StartMarks;

/// A file that is older than every mark, so a purge of old files takes it first. Without it, a
/// missing mark proves nothing.
const WITNESS: &str = "README";
const EXPLANATION: &str = "slurmtop's jobs note here that they have started, so that none is \
    sent twice.\nYou may delete this whole folder, but not single files in it.\n";

pub fn make_folder(folder: &Path) -> Result<()> {
    DirBuilder::new()
        .mode(0o700)
        .create(folder)
        .and_then(|()| fs::write(folder.join(WITNESS), EXPLANATION))
        .with_context(|| format!("cannot create {}", folder.display()))
}

/// Lists a folder's marks, or fails if some may have been removed.
pub fn read(folder: &Path) -> io::Result<StartMarks> {
    let mut marks = StartMarks::default();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if !entry.file_type()?.is_dir() {
            marks.0.insert(entry.file_name().to_string_lossy().into_owned());
        }
    }
    if !marks.0.remove(WITNESS) {
        return Err(io::Error::other("some of its files have been removed"));
    }
    Ok(marks)
}

/// Makes sure that the job of this mark never starts. Unlike a listing, which a client of NFS may
/// cache, making a folder is decided by the server.
pub fn bar(mark: &Path) -> Result<()> {
    match fs::create_dir(mark) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists && mark.is_dir() => Ok(()),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail!("a job that seemed lost has just started, so nothing was sent; retry again")
        }
        made => made.with_context(|| format!("cannot create {}", mark.display())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_is_either_barred_or_started() {
        let home = tempfile::tempdir().unwrap();
        let folder = home.path().join("marks");
        make_folder(&folder).unwrap();
        fs::write(folder.join("1"), "7\n").unwrap();
        assert!(bar(&folder.join("1")).is_err());
        bar(&folder.join("2")).unwrap();
        bar(&folder.join("2")).unwrap();
        assert_eq!(read(&folder).unwrap().0, ["1".to_owned()].into());
    }

    #[test]
    fn a_folder_that_was_emptied_proves_nothing() {
        assert!(read(tempfile::tempdir().unwrap().path()).is_err());
    }
}
