//! Copies the source code that a run is launched from, so that later edits do not reach its jobs.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::origin::git;
use crate::host::launch_folders::{LaunchFolders, SNAPSHOTS, USUAL};
use crate::host::private;

/// A larger tracked file is data, not source, and is linked instead of copied.
const LARGEST_SOURCE: u64 = 10 << 20;

/// Copies the tracked files, links the others so that data is still found, and returns the copy of `folder`.
pub async fn snapshot(folder: &Path, run: &str) -> Result<PathBuf> {
    let top = git(folder, &["rev-parse", "--show-toplevel"])
        .await
        .context("git does not know this folder")?;
    let top = PathBuf::from(OsStr::from_bytes(top.trim_ascii_end()));
    let tracked = git(&top, &["ls-files", "-z", "--recurse-submodules"])
        .await
        .context("git cannot list the files")?;
    let untracked = git(&top, &["ls-files", "-z", "--others", "--directory"])
        .await
        .context("git cannot list the files that it does not track")?;
    ensure!(
        git(folder, &["ls-files", "-z"]).await.is_ok_and(|files| !files.is_empty()),
        "git tracks nothing in {}",
        folder.display()
    );
    let own = folder.join(LaunchFolders::find(folder).own);
    let snapshot = Snapshot { top, copy: own.join(SNAPSHOTS).join(run) };
    // A copy has neither the group nor the access list of its source, so modes alone cannot guard it.
    private::create_folder(&snapshot.copy)
        .with_context(|| format!("cannot create {}", snapshot.copy.display()))?;
    for name in names_in(&tracked) {
        let copied = snapshot.copy_tracked(name);
        copied.with_context(|| format!("cannot copy {}", snapshot.top.join(name).display()))?;
    }
    for name in names_in(&untracked) {
        let from = snapshot.top.join(name);
        if !from.starts_with(&own) && !from.starts_with(folder.join(USUAL)) {
            let linked = snapshot.link(name, &from);
            linked.with_context(|| format!("cannot copy {}", from.display()))?;
        }
    }
    let inside = folder.strip_prefix(&snapshot.top).unwrap_or(Path::new(""));
    snapshot.create_folder(inside)?;
    Ok(snapshot.copy.join(inside))
}

/// The paths in what `git ls-files -z` printed.
fn names_in(list: &[u8]) -> impl Iterator<Item = &Path> {
    let names = list.split(|&byte| byte == 0).filter(|name| !name.is_empty());
    names.map(|name| Path::new(OsStr::from_bytes(name.strip_suffix(b"/").unwrap_or(name))))
}

/// A repository and its copy. Each `name` is relative to both.
struct Snapshot {
    top: PathBuf,
    copy: PathBuf,
}

impl Snapshot {
    /// A tracked link keeps its target, and a tracked file that has been deleted stays so.
    fn copy_tracked(&self, name: &Path) -> io::Result<()> {
        let from = self.top.join(name);
        let Ok(metadata) = fs::symlink_metadata(&from) else { return Ok(()) };
        if metadata.is_symlink() {
            return self.link(name, &fs::read_link(from)?);
        }
        if !metadata.is_file() || metadata.len() > LARGEST_SOURCE {
            return self.link(name, &from);
        }
        self.create_parent(name)?;
        match fs::copy(&from, self.copy.join(name)) {
            Ok(_) => Ok(()),
            // A colleague's private file is as closed to the job as it is without a snapshot.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => self.link(name, &from),
            Err(error) => Err(error),
        }
    }

    fn link(&self, name: &Path, target: &Path) -> io::Result<()> {
        self.create_parent(name)?;
        symlink(target, self.copy.join(name))
    }

    fn create_parent(&self, name: &Path) -> io::Result<()> {
        name.parent().map_or(Ok(()), |parent| self.create_folder(parent))
    }

    /// Gives others no more than the source does. The owner must be able to fill it.
    fn create_folder(&self, name: &Path) -> io::Result<()> {
        let path = self.copy.join(name);
        if path.is_dir() {
            return Ok(());
        }
        self.create_parent(name)?;
        let mode = fs::metadata(self.top.join(name))?.mode();
        DirBuilder::new().mode(mode | 0o700).create(path)
    }
}
