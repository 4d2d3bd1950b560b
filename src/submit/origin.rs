//! The folder, environment and source code that a run is launched from.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, Result, ensure};

use crate::host::caller::{Caller, KEPT_VARIABLES};
use crate::host::exec;
use crate::launch::bash::quote;
use crate::launch::script::FIND_MODULE;
use crate::plan::run::{Git, Origin};
use crate::scheduler::CommandExit;

/// A larger tracked file is data, not source, and is linked instead of copied.
const LARGEST_SOURCE: u64 = 10 << 20;

async fn git(folder: &Path, args: &[&str]) -> Option<Vec<u8>> {
    let args: Vec<String> = ["--no-optional-locks", "-C", folder.to_str()?]
        .iter()
        .chain(args)
        .map(|&arg| arg.to_owned())
        .collect();
    let output = exec::poll(Path::new("git"), &args, Duration::from_secs(30)).await;
    if output.ending == CommandExit::Exited(0) { Some(output.stdout) } else { None }
}

async fn git_state(folder: &Path) -> Option<Git> {
    let commit = String::from_utf8(git(folder, &["rev-parse", "HEAD"]).await?).ok()?;
    Some(Git {
        commit: commit.trim().to_owned(),
        dirty: !git(folder, &["status", "--porcelain", "--untracked-files=no"]).await?.is_empty(),
    })
}

/// Where a caller launches from.
pub async fn of(caller: &Caller) -> Result<Origin> {
    let folder = fs::canonicalize(&caller.folder).context("cannot tell the current folder")?;
    let usable = folder.to_str().is_some_and(|path| !path.contains('\\'));
    ensure!(
        usable,
        "Slurm cannot name logs in a folder whose path has a backslash or is not UTF-8: {}",
        folder.display()
    );
    let environment = KEPT_VARIABLES
        .iter()
        .filter_map(|&name| Some((name.to_owned(), caller.variable(name)?.to_owned())))
        .collect();
    Ok(Origin {
        git: git_state(&folder).await,
        work_dir: folder.clone(),
        folder,
        environment,
        modules: caller.modules(),
    })
}

/// Script lines that bring back the modules of the first attempt, if others are loaded now.
pub fn restoring_lines(origin: &Origin, caller: &Caller) -> Vec<String> {
    if origin.modules == caller.modules() {
        return Vec::new();
    }
    let mut lines = vec![FIND_MODULE.to_owned(), "module purge".to_owned()];
    lines.extend(
        origin.modules.iter().map(|module| format!("module load {} || exit 1", quote(module))),
    );
    if let Some(path) = origin.environment.get("PATH") {
        lines.push(format!("export PATH={}", quote(path)));
    }
    lines
}

/// Says how the source differs from that of the first attempt, if it may.
pub async fn drift(origin: &Origin) -> Option<String> {
    let is_snapshot = origin.work_dir != origin.folder;
    if is_snapshot {
        return None;
    }
    let then = origin.git.as_ref()?;
    let describe = |git: &Git| {
        format!(
            "commit {:.10}{}",
            git.commit,
            if git.dirty { " with uncommitted changes" } else { "" }
        )
    };
    let now = git_state(&origin.folder).await;
    if now.as_ref() == Some(then) && !then.dirty {
        return None;
    }
    Some(format!(
        "the code may differ: the run was launched from {}, and the folder now has {}",
        describe(then),
        now.as_ref().map_or("no git repository".into(), describe)
    ))
}

/// Copies the tracked files, links the others so that data is still found, and returns the copy of `folder`.
pub async fn snapshot(folder: &Path, run: &str) -> Result<PathBuf> {
    let top = git(folder, &["rev-parse", "--show-toplevel"])
        .await
        .context("git does not know this folder")?;
    let top = PathBuf::from(OsStr::from_bytes(top.trim_ascii_end()));
    let copy = folder.join("slurm/snapshots").join(run);
    let tracked = git(&top, &["ls-files", "-z", "--recurse-submodules"])
        .await
        .context("git cannot list the files")?;
    let untracked = git(&top, &["ls-files", "-z", "--others", "--directory"])
        .await
        .context("git cannot list the files that it does not track")?;
    ensure!(
        git(folder, &["ls-files", "-z"]).await.is_some_and(|files| !files.is_empty()),
        "git tracks nothing in {}",
        folder.display()
    );
    for name in names_in(&tracked) {
        copy_tracked(&top.join(name), &copy.join(name))
            .with_context(|| format!("cannot copy {}", top.join(name).display()))?;
    }
    for name in names_in(&untracked) {
        let from = top.join(name);
        if !from.starts_with(folder.join("slurm")) {
            link(&from, &copy.join(name))
                .with_context(|| format!("cannot copy {}", from.display()))?;
        }
    }
    let work_dir = copy.join(folder.strip_prefix(&top).unwrap_or(Path::new("")));
    fs::create_dir_all(&work_dir)?;
    Ok(work_dir)
}

/// The paths in what `git ls-files -z` printed.
fn names_in(list: &[u8]) -> impl Iterator<Item = &Path> {
    let names = list.split(|&byte| byte == 0).filter(|name| !name.is_empty());
    names.map(|name| Path::new(OsStr::from_bytes(name.strip_suffix(b"/").unwrap_or(name))))
}

/// A tracked link keeps its target, and a tracked file that has been deleted stays so.
fn copy_tracked(from: &Path, to: &Path) -> io::Result<()> {
    let Ok(metadata) = fs::symlink_metadata(from) else { return Ok(()) };
    if metadata.is_symlink() {
        return link(&fs::read_link(from)?, to);
    }
    if !metadata.is_file() || metadata.len() > LARGEST_SOURCE {
        return link(from, to);
    }
    create_parent(to)?;
    fs::copy(from, to)?;
    Ok(())
}

fn link(target: &Path, at: &Path) -> io::Result<()> {
    create_parent(at)?;
    symlink(target, at)
}

fn create_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}
