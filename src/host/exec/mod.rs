//! The only place that starts a process.

mod attend;
mod collect;
mod helper;
mod hook;
mod process;
pub mod relay;
pub mod ssh;
mod trace;

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use nix::unistd::{AccessFlags, access};
use tokio::process::Command;

use self::attend::attend;
pub use self::attend::{has_terminal, is_in_foreground};
use self::collect::collect;
pub use self::helper::Helper;
pub use self::hook::run_hook;
use crate::scheduler::{Output, slurm};

/// `sbatch` retries by itself for two minutes when the controller is busy.
const SUBMISSION_DEADLINE: Duration = Duration::from_secs(150);

/// The program's full path, if it can be run: as a path, or else through `PATH`.
pub fn locate(program: &Path) -> Option<PathBuf> {
    let found = if program.components().count() == 1 {
        env::split_paths(&env::var_os("PATH")?)
            .map(|folder| folder.join(program))
            .find(|path| is_runnable(path))?
    } else if is_runnable(program) {
        program.to_owned()
    } else {
        return None;
    };
    std::path::absolute(found).ok()
}

fn is_runnable(path: &Path) -> bool {
    path.is_file() && access(path, AccessFlags::X_OK).is_ok()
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
    collect(command, program, SUBMISSION_DEADLINE, Some(slurm::sbatch::WAITING_FOR_A_PLACE)).await
}

/// Runs a command that asks Slurm something, without the variables that would filter its answer.
/// If the deadline passes or the future is dropped, the command and its children are killed.
pub async fn poll(program: &Path, args: &[String], deadline: Duration) -> Output {
    let mut command = Command::new(program);
    remove_variables(&mut command, slurm::is_filter_variable);
    leave_enclosing_job(&mut command);
    leave_step_unshaped(&mut command, args);
    command.args(args).envs(slurm::POLL_ENVIRONMENT);
    collect(command, program, deadline, None).await
}

/// Runs a command on the user's terminal, outside any enclosing job, and returns its exit status.
pub async fn attached(program: &Path, args: &[String]) -> Result<u8> {
    let mut command = Command::new(program);
    leave_enclosing_job(&mut command);
    leave_step_unshaped(&mut command, args);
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

/// Takes away the variables of the job that this process runs in, if it runs in one.
fn leave_enclosing_job(command: &mut Command) {
    if env::var_os("SLURM_JOB_ID").is_some() {
        remove_variables(command, slurm::is_job_variable);
    }
}

/// Takes away the variables that would keep a step from seeing all of the job that it joins.
fn leave_step_unshaped(command: &mut Command, args: &[String]) {
    if slurm::srun::joins_a_job(args) {
        remove_variables(command, slurm::srun::is_step_variable);
    }
}

fn remove_variables(command: &mut Command, unwanted: fn(&str) -> bool) {
    for (name, _) in env::vars_os().filter(|(name, _)| unwanted(&name.to_string_lossy())) {
        command.env_remove(name);
    }
}
