//! Asks the real cluster.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use nix::unistd::{self, getuid};
use tokio::sync::OnceCell;
use tokio::time::{Instant, timeout};

use super::local::Files;
use super::{Clock, Reply};
use crate::config::{Commands, Config};
use crate::host::caller::Caller;
use crate::host::exec;
use crate::model::cluster::User;
use crate::plan::run::{KeptOutcome, Origin};
use crate::query::Query;
use crate::scheduler::slurm::{self, ReplyLayout, SlurmCommand, Target, Tool, Version};
use crate::scheduler::{CommandExit, Output};

/// `--version` asks no daemon, so a longer wait means a wrapper that is stuck.
const VERSION_DEADLINE: Duration = Duration::from_secs(2);

pub struct Live {
    commands: Commands,
    deadline: Duration,
    pub target: Target,
    pub(super) files: Files,
    version: OnceCell<Option<Version>>,
}

impl Live {
    pub fn new(config: &Config, target: Target) -> Self {
        let (commands, deadline) = (config.commands.clone(), config.command_timeout);
        let target = Target { uid: getuid().as_raw(), ..target };
        Self {
            commands,
            deadline,
            target,
            files: Files::new(config.patterns.clone()),
            version: OnceCell::new(),
        }
    }

    pub fn path(&self, tool: Tool) -> &Path {
        self.commands.path(tool)
    }

    /// Everything needs Slurm, except Dask on OAR or on this machine.
    pub fn require_slurm(&self) -> Result<()> {
        let squeue = self.path(Tool::Squeue);
        if exec::locate(squeue).is_none() {
            bail!(
                "cannot find Slurm: there is no program {squeue:?} to run. Log in to a cluster, load its Slurm \
                 module or set [commands] in the configuration; or try slurmtop --demo"
            );
        }
        Ok(())
    }

    pub(super) async fn ask(&self, query: &Query, clock: &Clock) -> Reply {
        let version = if slurm::depends_on_version(query) { self.version().await } else { None };
        let nonce: String = std::iter::repeat_with(fastrand::alphabetic).take(9).collect();
        let (layout, (output, took)) = match slurm::command(query, &self.target, version, &nonce) {
            Some(command) => (command.layout.clone(), timed(self.run(&command)).await),
            None => (ReplyLayout::default(), timed(self.files.ask(query)).await),
        };
        Reply { at: clock.now(), took, layout, output }
    }

    pub async fn run(&self, command: &SlurmCommand) -> Output {
        exec::poll(self.commands.path(command.tool), &command.args, self.deadline).await
    }

    /// Runs `sbatch` in the folder and environment of a run.
    pub async fn sbatch(&self, args: Vec<String>, origin: &Origin, caller: &Caller) -> Output {
        let command = SlurmCommand::new(Tool::Sbatch, &self.target).with(args);
        let variables = caller.for_jobs(origin);
        exec::submit(self.commands.path(Tool::Sbatch), &command.args, &origin.work_dir, &variables)
            .await
    }

    /// Hands the terminal to the command until it ends, and returns its exit status.
    pub async fn attach(&self, command: &SlurmCommand) -> Result<u8> {
        exec::attached(self.commands.path(command.tool), &command.args).await
    }

    /// Adds to the journals of runs, without waiting for the file system.
    pub fn keep_outcomes(&self, outcomes: Vec<(String, Vec<KeptOutcome>)>) {
        self.files.keep_outcomes(outcomes);
    }

    /// Gives notes that are still being written a moment to reach the disk.
    pub async fn finish(&self) {
        self.files.finish().await;
    }

    pub async fn version(&self) -> Option<Version> {
        let ask = || async {
            let output = exec::poll(
                self.commands.path(Tool::Squeue),
                &["--version".into()],
                VERSION_DEADLINE,
            )
            .await;
            // A command that hung may answer next time; one that has no version to give never will.
            let version = Version::read(&String::from_utf8_lossy(&output.stdout));
            matches!(output.ending, CommandExit::Exited(_)).then_some(version).ok_or(())
        };
        *self.version.get_or_try_init(ask).await.ok()?
    }
}

pub fn current_user() -> User {
    let uid = getuid();
    // A static binary cannot see users that come from LDAP.
    let name = unistd::User::from_uid(uid)
        .ok()
        .flatten()
        .map(|user| user.name)
        .or_else(|| std::env::var("USER").ok());
    User { name: name.unwrap_or_else(|| uid.to_string()), uid: uid.as_raw() }
}

/// Leaves out the time for which this process was stopped, as by Ctrl-Z. That would pass for a slow
/// controller, and earn the query a long rest.
async fn timed<T>(call: impl Future<Output = T>) -> (T, Duration) {
    const TICK: Duration = Duration::from_millis(50);
    let (mut call, mut took) = (std::pin::pin!(call), Duration::ZERO);
    loop {
        let began = Instant::now();
        let result = timeout(TICK, &mut call).await;
        took += began.elapsed().min(2 * TICK);
        if let Ok(value) = result {
            return (value, took);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_slow_call_counts_in_full_and_a_stop_does_not() {
        let long = Duration::from_secs(30);
        assert_eq!(timed(tokio::time::sleep(long)).await.1, long);
        assert_eq!(timed(tokio::time::advance(long)).await.1, Duration::from_millis(100));
    }
}
