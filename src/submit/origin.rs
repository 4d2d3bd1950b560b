//! The folder, environment and source code that a run is launched from.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;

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
    (output.ending == CommandExit::Exited(0)).then_some(output.stdout)
}

async fn git_state(folder: &Path) -> Option<Git> {
    let commit = String::from_utf8(git(folder, &["rev-parse", "HEAD"]).await?).ok()?;
    Some(Git {
        commit: commit.trim().to_owned(),
        dirty: !git(folder, &["status", "--porcelain", "--untracked-files=no"]).await?.is_empty(),
    })
}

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
    let loads =
        origin.modules.iter().map(|module| format!("module load {} || exit 1", quote(module)));
    let path = origin.environment.get("PATH").map(|path| format!("export PATH={}", quote(path)));
    [FIND_MODULE.to_owned(), "module purge".to_owned()]
        .into_iter()
        .chain(loads)
        .chain(path)
        .collect()
}

/// Says how the source differs from that of the first attempt, if it may.
pub async fn drift(origin: &Origin) -> Option<String> {
    let then = origin.git.as_ref().filter(|_| origin.work_dir == origin.folder)?;
    let describe = |git: &Git| {
        format!(
            "commit {:.10}{}",
            git.commit,
            if git.dirty { " with uncommitted changes" } else { "" }
        )
    };
    let now = git_state(&origin.folder).await;
    (now.as_ref() != Some(then) || then.dirty).then(|| {
        format!(
            "the code may differ: the run was launched from {}, and the folder now has {}",
            describe(then),
            now.as_ref().map_or("no git repository".into(), describe)
        )
    })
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
    for (list, is_tracked) in [(tracked, true), (untracked, false)] {
        for name in list.split(|&byte| byte == 0).filter(|name| !name.is_empty()) {
            let name = Path::new(OsStr::from_bytes(name.strip_suffix(b"/").unwrap_or(name)));
            let (from, to) = (top.join(name), copy.join(name));
            let is_ours = !is_tracked && from.starts_with(folder.join("slurm"));
            let Some(metadata) = fs::symlink_metadata(&from).ok().filter(|_| !is_ours) else {
                continue;
            };
            let place = || {
                fs::create_dir_all(to.parent().unwrap_or(&copy))?;
                if is_tracked && metadata.is_file() && metadata.len() <= LARGEST_SOURCE {
                    fs::copy(&from, &to).map(|_| ())
                } else {
                    symlink(
                        fs::read_link(&from).ok().filter(|_| is_tracked).unwrap_or(from.clone()),
                        &to,
                    )
                }
            };
            place().with_context(|| format!("cannot copy {}", from.display()))?;
        }
    }
    let work_dir = copy.join(folder.strip_prefix(&top).unwrap_or(Path::new("")));
    fs::create_dir_all(&work_dir)?;
    Ok(work_dir)
}
