//! The only place that starts a process.

mod collect;
mod helper;

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::{AccessFlags, Pid, access, getpgrp, tcgetpgrp};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use self::collect::{collect, last_words};
pub use self::helper::Helper;
use crate::model::units::brief;
use crate::scheduler::{Output, slurm};

/// `sbatch` retries by itself for two minutes when the controller is busy.
const SUBMISSION_DEADLINE: Duration = Duration::from_secs(150);
const HOOK_DEADLINE: Duration = Duration::from_secs(30);

/// The program's full path, if it can be run: as a path, or else through `PATH`.
pub fn locate(program: &Path) -> Option<PathBuf> {
    let runnable = |path: &PathBuf| path.is_file() && access(path, AccessFlags::X_OK).is_ok();
    let found = match program.components().count() {
        1 => env::split_paths(&env::var_os("PATH")?)
            .map(|folder| folder.join(program))
            .find(runnable),
        _ => Some(program.to_owned()).filter(runnable),
    };
    std::path::absolute(found?).ok()
}

/// Runs `sbatch` or `oarsub` with exactly these variables, which `sbatch` copies into the job.
pub async fn submit(
    program: &Path,
    args: &[String],
    folder: &Path,
    variables: &BTreeMap<OsString, OsString>,
) -> Output {
    // It is looked up first, since the job's PATH may be another.
    let mut command = Command::new(locate(program).unwrap_or_else(|| program.to_owned()));
    // oarsub takes the job's folder from PWD, which Python's chdir does not update.
    command.args(args).current_dir(folder).env_clear().envs(variables).env("PWD", folder);
    collect(command, program, SUBMISSION_DEADLINE).await
}

/// Runs a command that asks Slurm something, without the variables that would filter its answer.
/// If the deadline passes or the future is dropped, the command and its children are killed.
pub async fn poll(program: &Path, args: &[String], deadline: Duration) -> Output {
    let mut command = Command::new(program);
    remove_variables(&mut command, slurm::is_filter_variable);
    if env::var_os("SLURM_JOB_ID").is_some() {
        remove_variables(&mut command, slurm::is_job_variable);
    }
    command.args(args).envs(slurm::POLL_ENVIRONMENT);
    collect(command, program, deadline).await
}

/// Runs the user's shell line with `input`. The error says how it failed.
pub async fn run_hook(line: &str, input: String) -> Result<(), String> {
    let mut command = Command::new("sh");
    command.args(["-c", line]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut child = command.process_group(0).spawn().map_err(|error| error.to_string())?;
    let (mut group, pipe) = (ProcessGroup(pid_of(&child)), child.stdin.take());
    // A command that does not read its input has not failed.
    let write = async {
        _ = pipe?.write_all(input.as_bytes()).await;
        Some(())
    };
    let errors = child.stderr.take();
    let words = async { last_words(errors?).await.ok() };
    let all = async { tokio::join!(write, words, child.wait()) };
    let ended = tokio::time::timeout(HOOK_DEADLINE, all).await;
    let (_, words, status) =
        ended.map_err(|_| format!("it did not end within {}", brief(HOOK_DEADLINE)))?;
    let (words, status) = (words.unwrap_or_default(), status.map_err(|error| error.to_string())?);
    group.0 = None;
    let failure = || {
        format!("status {}: {}", status_of(status), words.lines().last().unwrap_or("no message"))
    };
    status.success().then_some(()).ok_or_else(failure)
}

/// Runs a command on the user's terminal, outside any enclosing job, and returns its exit status.
pub async fn attached(program: &Path, args: &[String]) -> Result<u8> {
    let mut command = Command::new(program);
    if env::var_os("SLURM_JOB_ID").is_some() {
        remove_variables(&mut command, slurm::is_job_variable);
    }
    command.args(args);
    attend(command).await
}

/// Runs the user's own program, with more variables, and returns its exit status.
pub async fn wrapped(words: &[OsString], variables: &BTreeMap<String, String>) -> Result<u8> {
    let (program, args) = words.split_first().context("there is no program to run")?;
    let mut command = Command::new(program);
    command.args(args).envs(variables);
    attend(command).await
}

/// There is no deadline, and signals are passed on.
async fn attend(mut command: Command) -> Result<u8> {
    let (sender, mut signals) = mpsc::unbounded_channel();
    let mut listeners = JoinSet::new();
    for passed in
        [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGUSR1, Signal::SIGUSR2]
    {
        let (mut listener, sender) = (signal(SignalKind::from_raw(passed as i32))?, sender.clone());
        listeners.spawn(async move {
            while listener.recv().await.is_some() && sender.send(passed).is_ok() {}
        });
    }
    let name = command.as_std().get_program().display().to_string();
    let mut child = command.spawn().with_context(|| format!("cannot run {name}"))?;
    let pid = pid_of(&child);
    loop {
        let signal = tokio::select! {
            status = child.wait() => return Ok(status_of(status?)),
            Some(signal) = signals.recv() => signal,
        };
        // A terminal sends Ctrl-C to the child itself.
        let in_front =
            File::open("/dev/tty").is_ok_and(|terminal| tcgetpgrp(terminal) == Ok(getpgrp()));
        if signal != Signal::SIGINT || !in_front {
            let _ = pid.map(|pid| kill(pid, signal));
        }
    }
}

/// As a shell reports it.
fn status_of(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
}

fn remove_variables(command: &mut Command, unwanted: fn(&str) -> bool) {
    for (name, _) in env::vars_os().filter(|(name, _)| unwanted(&name.to_string_lossy())) {
        command.env_remove(name);
    }
}

fn pid_of(child: &Child) -> Option<Pid> {
    child.id().and_then(|id| id.try_into().ok()).map(Pid::from_raw)
}

/// Kills a process group when dropped, unless it was emptied first.
struct ProcessGroup(Option<Pid>);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            let _ = killpg(leader, Signal::SIGKILL);
        }
    }
}
