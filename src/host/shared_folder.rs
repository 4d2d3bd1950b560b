//! The private folder in which one user's processes on one host leave readings for each other.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use etcetera::BaseStrategy;
use nix::errno::Errno;
use nix::fcntl::{Flock, FlockArg};
use nix::unistd::{gethostname, getuid};

use super::private;
use crate::model::units::Timestamp;

/// Unless it is empty, its time of modification is that of the user's latest action or launch.
const ACTED: &str = "acted";
const KEPT_FOR: Duration = Duration::from_secs(2 * 3600);

/// The right to make one call for all. It ends with the process.
pub type Turn = Flock<File>;

/// A folder that has been found to be the user's alone.
#[derive(Debug)]
pub struct SharedFolder(PathBuf);

impl SharedFolder {
    pub fn open() -> io::Result<Self> {
        let strategy = etcetera::choose_base_strategy().map_err(io::Error::other)?;
        // After `su`, the variable may still name the first user's folder.
        let path = match strategy.runtime_dir().filter(|folder| is_private(folder)) {
            Some(runtime) => runtime.join("slurmtop"),
            None => strategy.cache_dir().join("slurmtop/readings").join(gethostname()?),
        };
        Self::at(path)
    }

    pub fn at(path: PathBuf) -> io::Result<Self> {
        private::create_folder(&path)?;
        if !is_private(&path) {
            return Err(io::Error::other(format!("{} is not yours alone", path.display())));
        }
        Ok(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Takes the turn to renew a reading, or gives `None` if another process has it.
    pub fn take_turn(&self, name: &str) -> io::Result<Option<Turn>> {
        match Flock::lock(self.writable(&lock_of(name))?, FlockArg::LockExclusiveNonblock) {
            Ok(turn) => Ok(Some(turn)),
            Err((_, Errno::EWOULDBLOCK)) => Ok(None),
            Err((_, error)) => Err(error.into()),
        }
    }

    /// Leaves a process that is stopped or hung holding a lock which nobody else looks at.
    pub fn pass_over_holder(&self, name: &str) -> io::Result<()> {
        fs::remove_file(self.0.join(lock_of(name)))
    }

    pub fn note_action(&self, time: Timestamp) -> io::Result<()> {
        let file = self.writable(ACTED)?;
        file.set_len(1)?;
        file.set_modified(time.into())
    }

    /// When the user last acted. It fails where that could not have been noted, as they may have.
    pub fn latest_action(&self) -> io::Result<Option<Timestamp>> {
        let found = self.writable(ACTED)?.metadata()?;
        Ok(if found.len() == 0 { None } else { Some(found.modified()?.into()) })
    }

    /// Removes what nobody has written for long.
    pub fn prune(&self) -> io::Result<()> {
        for entry in fs::read_dir(&self.0)?.flatten().filter(|entry| entry.file_name() != ACTED) {
            if entry.metadata()?.modified()? + KEPT_FOR < SystemTime::now() {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }

    fn writable(&self, name: &str) -> io::Result<File> {
        // The runtime folder is emptied at the last logout, which tmux outlives.
        private::create_folder(&self.0)?;
        File::options().write(true).create(true).truncate(false).mode(0o600).open(self.0.join(name))
    }
}

fn lock_of(name: &str) -> String {
    format!("{name}.lock")
}

fn is_private(folder: &Path) -> bool {
    folder.metadata().is_ok_and(|found| {
        found.is_dir() && found.uid() == getuid().as_raw() && found.mode() & 0o022 == 0
    })
}
