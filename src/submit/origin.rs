//! The folder, environment and source code that a run is launched from.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::host::caller::{Caller, KEPT_VARIABLES};
use crate::host::exec;
use crate::launch::bash::quote;
use crate::launch::script::FIND_MODULE;
use crate::plan::run::{Git, Origin};
use crate::scheduler::CommandExit;

/// What git prints. An error holds git's own words.
pub(super) async fn git(folder: &Path, args: &[&str]) -> Result<Vec<u8>> {
    let folder = folder.to_str().context("the folder's path is not UTF-8")?;
    let args: Vec<String> = ["--no-optional-locks", "-C", folder]
        .iter()
        .chain(args)
        .map(|&arg| arg.to_owned())
        .collect();
    let output = exec::poll(Path::new("git"), &args, Duration::from_secs(30)).await;
    if output.ending != CommandExit::Exited(0) {
        bail!("{}", output.stderr.split_whitespace().collect::<Vec<_>>().join(" "));
    }
    Ok(output.stdout)
}

async fn git_state(folder: &Path) -> Option<Git> {
    let commit = String::from_utf8(git(folder, &["rev-parse", "HEAD"]).await.ok()?).ok()?;
    let changes = git(folder, &["status", "--porcelain", "--untracked-files=no"]).await.ok()?;
    Some(Git { commit: commit.trim().to_owned(), dirty: !changes.is_empty() })
}

/// Says why git tells nothing of a folder.
pub async fn why_no_git(folder: &Path) -> String {
    // Git distrusts a repository of another user's, whose configuration can run commands.
    match git(folder, &["rev-parse", "--git-dir"]).await {
        Err(words) if words.to_string().contains("safe.directory") => {
            format!("git refuses this repository ({words})")
        }
        _ => "this folder is in no repository with a commit".into(),
    }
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
    Ok(Origin { git: git_state(&folder).await, work_dir: folder.clone(), folder, ..bare(caller) })
}

/// The same, as far as it can be told without a look at the folder.
pub fn bare(caller: &Caller) -> Origin {
    let environment = KEPT_VARIABLES
        .iter()
        .filter_map(|&name| Some((name.to_owned(), caller.variable(name)?.to_owned())))
        .collect();
    Origin {
        git: None,
        work_dir: caller.folder.clone(),
        folder: caller.folder.clone(),
        environment,
        modules: caller.modules(),
    }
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
