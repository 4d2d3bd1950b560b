//! Asks the real cluster, and runs commands on it.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use nix::unistd::getuid;
use tokio::sync::OnceCell;
use tokio::time::{Instant, timeout};

use super::local::Files;
use super::{Clock, Reply};
use crate::config::{Commands, Config};
use crate::host::caller::Caller;
use crate::host::exec;
use crate::model::units::MINUTE;
use crate::plan::dask::Manager;
use crate::plan::run::Origin;
use crate::query::{Failure, FailureKind, Query};
use crate::scheduler::slurm::{self, ReplyLayout, Target, Tool, Version};
use crate::scheduler::{Call, CommandExit, Output, oar};

/// `--version` asks no daemon, so a longer wait means a wrapper that is stuck.
const VERSION_DEADLINE: Duration = Duration::from_secs(2);
const OAR_DEADLINE: Duration = MINUTE;

/// The cluster that this machine belongs to, reached through its own commands.
pub struct Live {
    commands: Commands,
    deadline: Duration,
    pub(super) target: Target,
    pub(super) files: Files,
    version: OnceCell<Option<Version>>,
}

impl Live {
    pub fn new(config: &Config, target: Target) -> Self {
        Self {
            commands: config.commands.clone(),
            deadline: config.command_timeout,
            target: Target { uid: getuid().as_raw(), ..target },
            files: Files::new(config.patterns.clone()),
            version: OnceCell::new(),
        }
    }

    pub(super) fn path(&self, tool: Tool) -> &Path {
        self.commands.path(tool)
    }

    /// Fails if the scheduler's commands are not installed here.
    pub fn require(&self, manager: Manager) -> Result<(), Failure> {
        let squeue = self.path(Tool::Squeue);
        let message = match manager {
            Manager::Slurm if exec::locate(squeue).is_none() => format!(
                "cannot find Slurm: there is no program {squeue:?} to run. Log in to a cluster, load its Slurm \
                 module or set [commands] in the configuration; or try slurmtop --demo"
            ),
            Manager::Oar if exec::locate(Path::new(oar::OARSUB)).is_none() => {
                format!("cannot find OAR: there is no program {:?} to run", oar::OARSUB)
            }
            _ => return Ok(()),
        };
        Err(Failure { kind: FailureKind::Setup, message })
    }

    pub(super) async fn ask(&self, query: &Query, clock: &Clock) -> Reply {
        let version = if slurm::depends_on_version(query) { self.version().await } else { None };
        let nonce: String = std::iter::repeat_with(fastrand::alphabetic).take(9).collect();
        let mut layout = ReplyLayout::default();
        let (output, took) = match (query, slurm::command(query, &self.target, version, &nonce)) {
            (_, Some(command)) => {
                layout = command.layout.clone();
                timed(self.run(&Call::Slurm(command))).await
            }
            (Query::OarJobs(scope), _) => timed(self.run(&Call::Oar(oar::status(scope)))).await,
            (Query::Local(local), _) => timed(self.files.ask(local.clone())).await,
            (_, None) => unreachable!("every other query has a command of Slurm's"),
        };
        Reply { at: clock.now(), took, layout, output }
    }

    pub(super) async fn run(&self, call: &Call) -> Output {
        match call {
            Call::Slurm(command) => {
                exec::poll(self.path(command.tool), &command.args, self.deadline).await
            }
            Call::Oar(command) => {
                exec::poll(Path::new(command.program), &command.args, OAR_DEADLINE).await
            }
        }
    }

    /// Runs `sbatch` or `oarsub` in the folder and environment of a run.
    pub(super) async fn submit(&self, call: &Call, origin: &Origin, caller: &Caller) -> Output {
        let folder = &origin.work_dir;
        match call {
            Call::Slurm(command) => {
                let variables = caller.for_jobs(origin);
                exec::submit(self.path(command.tool), &command.args, folder, &variables).await
            }
            Call::Oar(command) => {
                exec::submit(Path::new(command.program), &command.args, folder, &caller.variables)
                    .await
            }
        }
    }

    pub(super) async fn version(&self) -> Option<Version> {
        let ask = || async {
            let squeue = self.path(Tool::Squeue);
            let output = exec::poll(squeue, &["--version".into()], VERSION_DEADLINE).await;
            // A command that hung may answer next time; one that has no version to give never will.
            match output.ending {
                CommandExit::Exited(_) => {
                    Ok(Version::read(&String::from_utf8_lossy(&output.stdout)))
                }
                hung => Err(hung),
            }
        };
        *self.version.get_or_try_init(ask).await.ok()?
    }
}

/// Leaves out the time for which this process was stopped, as by Ctrl-Z. That would pass for a slow
/// controller, and earn the query a long rest.
pub(super) async fn timed<T>(call: impl Future<Output = T>) -> (T, Duration) {
    const TICK: Duration = Duration::from_millis(50);
    let mut call = std::pin::pin!(call);
    let mut took = Duration::ZERO;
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
