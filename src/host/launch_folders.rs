//! Where a launch puts its files, in a working folder that a group may share.
//!
//! The owner of a folder can replace anything in it, whatever its mode. So `slurm/` holds the
//! scripts of the user who made it, and each other user has a `slurm-USER/` beside it.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nix::unistd::{AccessFlags, access, getuid};

use super::caller::current_user;
use super::debug_log::OrLog;

pub const USUAL: &str = "slurm";
pub const LOGS: &str = "log";
pub const SNAPSHOTS: &str = "snapshots";

const WRITABLE_BY_OTHERS: u32 = 0o022;
/// In a folder with this bit, those who may write can still not remove each other's files.
const STICKY: u32 = 0o1000;

/// The folders of one user's launches, relative to the working folder.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LaunchFolders {
    /// It holds scripts, snapshots and the marks of jobs that have started.
    pub own: PathBuf,
    /// `slurm/log` for all who can write there.
    pub logs: PathBuf,
}

/// The name of the folder that this user has where `slurm/` is another's.
pub fn personal() -> PathBuf {
    format!("{USUAL}-{}", current_user().name).into()
}

/// Whether it belongs to another user, or lies where this one may not go.
pub fn is_anothers(path: &Path) -> bool {
    match fs::metadata(path) {
        Ok(metadata) => metadata.uid() != getuid().as_raw(),
        Err(error) => error.kind() == ErrorKind::PermissionDenied,
    }
}

impl LaunchFolders {
    /// Chooses them, and changes nothing.
    pub fn find(folder: &Path) -> Self {
        let usual = folder.join(USUAL);
        let is_taken = is_anothers(&usual) || is_anothers(&usual.join(SNAPSHOTS));
        let own = if is_taken { personal() } else { USUAL.into() };
        let logs = usual.join(LOGS);
        let can_write = access(&logs, AccessFlags::W_OK | AccessFlags::X_OK).is_ok();
        if can_write || (!is_taken && !is_anothers(&logs)) {
            return Self { own, logs: Path::new(USUAL).join(LOGS) };
        }
        Self { own, logs: personal().join(LOGS) }
    }

    /// Chooses them, and creates those that are missing.
    pub fn make(folder: &Path) -> Result<Self> {
        // Of two users who begin at once, only one gets `slurm/`, so the choice comes after this.
        let usual = folder.join(USUAL);
        if !is_anothers(&usual) {
            create(&usual)?;
        }
        let chosen = Self::find(folder);
        let own = folder.join(&chosen.own);
        create(&own)?;
        ensure!(
            !is_anothers(&own) || has_one_owner_for_all(&own),
            "{} belongs to another user, who could replace your scripts; have it removed or \
             renamed",
            own.display()
        );
        make_sticky(&own).or_log("keep others from replacing scripts");
        create(&folder.join(&chosen.logs))?;
        Ok(chosen)
    }
}

fn create(path: &Path) -> Result<()> {
    fs::create_dir_all(path).with_context(|| format!("cannot create {}", path.display()))
}

/// Whether this user's new files get the folder's owner, as on a mount that maps every user to one.
fn has_one_owner_for_all(folder: &Path) -> bool {
    let Ok(file) = tempfile::tempfile_in(folder) else { return false };
    match (file.metadata(), fs::metadata(folder)) {
        (Ok(file), Ok(folder)) => file.uid() == folder.uid(),
        _ => false,
    }
}

fn make_sticky(folder: &Path) -> io::Result<()> {
    let mode = fs::metadata(folder)?.mode();
    if mode & WRITABLE_BY_OTHERS == 0 || mode & STICKY != 0 {
        return Ok(());
    }
    fs::set_permissions(folder, Permissions::from_mode(mode | STICKY))
}
