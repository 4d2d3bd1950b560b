//! Asks the real cluster, and runs commands on it.

use std::env;
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::Result;
use nix::unistd::getuid;
use tokio::sync::OnceCell;
use tokio::time::{Instant, timeout};

use super::local::Files;
use super::membership::Membership;
use super::published::Published;
use super::shared::{Obtained, Recency, Shared, Sought};
use super::{Clock, Reply};
use crate::config::{Commands, Config};
use crate::host::caller::Caller;
use crate::host::exec;
use crate::model::units::{MINUTE, Timestamp, between};
use crate::plan::dask::Manager;
use crate::plan::run::Origin;
use crate::query::{Failure, FailureKind, Query};
use crate::scheduler::slurm::{self, ReplyLayout, SlurmCommand, Target, Tool, Version};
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
    pub(super) shared: Shared,
    pub(super) published: Option<Published>,
    /// Where one is set, the user's commands take readings from each other, so each leaves its own.
    pub(super) floor: Option<Duration>,
    version: OnceCell<Option<Version>>,
    pub(super) membership: Mutex<Option<Membership>>,
}

impl Live {
    pub fn new(config: &Config, target: Target) -> Self {
        Self {
            commands: config.commands.clone(),
            deadline: config.command_timeout,
            target: Target { uid: getuid().as_raw(), ..target },
            files: Files::new(config.patterns.clone()),
            shared: Shared::default(),
            published: config.published.clone().map(Published::new),
            floor: config.configured_floor(),
            version: OnceCell::new(),
            membership: Mutex::default(),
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
                "cannot find Slurm: there is no program {squeue:?} to run. Log in to a cluster, \
                 load its Slurm module or set [commands] in the configuration. -H HOST shows a \
                 cluster over ssh; or try slurmtop --demo"
            ),
            Manager::Oar if exec::locate(Path::new(oar::OARSUB)).is_none() => {
                format!("cannot find OAR: there is no program {:?} to run", oar::OARSUB)
            }
            _ => return Ok(()),
        };
        Err(Failure { kind: FailureKind::Setup, message })
    }

    /// Makes a query's call, unless another process of the user's has a reply that meets one of the `terms`.
    pub(super) async fn ask(&self, query: &Query, terms: Vec<Recency>, clock: &Clock) -> Obtained {
        let (version, stands_alone) = tokio::join!(
            async { if slurm::depends_on_version(query) { self.version().await } else { None } },
            async {
                if slurm::asks_about_federation(query) {
                    self.known_to_stand_alone().await
                } else {
                    Some(false)
                }
            },
        );
        let is_once = terms.is_empty();
        let is_repeated = terms.iter().any(|terms| terms.begun_after.is_some());
        let obtained = self.ask_as(query, version, stands_alone == Some(true), terms, clock).await;
        // It is learnt for later calls, of this process or of others, once the controller has answered.
        // A first screen does not wait for that.
        if stands_alone.is_none()
            && let Obtained::Own(reply) = &obtained
            && reply.output.ending == CommandExit::Exited(0)
            && (is_repeated || (is_once && self.shared.check().await.is_ok()))
        {
            self.stands_alone(clock).await;
        }
        obtained
    }

    async fn ask_as(
        &self,
        query: &Query,
        version: Option<Version>,
        stands_alone: bool,
        terms: Vec<Recency>,
        clock: &Clock,
    ) -> Obtained {
        let target = Target { stands_alone, ..self.target.clone() };
        let nonce: String = std::iter::repeat_with(fastrand::alphabetic).take(9).collect();
        let Some(command) = slurm::command(query, &target, version, &nonce) else {
            let (output, took) = match query {
                Query::OarJobs(scope) => timed(self.run(&Call::Oar(oar::status(scope)))).await,
                Query::Local(local) => timed(self.files.ask(local.clone())).await,
                _ => unreachable!("every other query has a command of Slurm's"),
            };
            return Obtained::Own(Reply {
                at: clock.now(),
                took,
                layout: ReplyLayout::default(),
                output,
            });
        };
        let call = self.call(&command, self.deadline, clock);
        if terms.is_empty() && self.floor.is_none() && !query.is_of_rules() {
            return Obtained::Own(call.await);
        }
        self.shared.obtain(self.sought(query, version, terms, clock), call).await
    }

    /// Gives a reply that another process of the user's has left, if one meets the `terms`.
    pub(super) async fn recall(
        &self,
        query: &Query,
        terms: Recency,
        clock: &Clock,
    ) -> Option<Reply> {
        let version = if slurm::depends_on_version(query) { self.version().await } else { None };
        self.shared.find(self.sought(query, version, vec![terms], clock)).await
    }

    fn sought(
        &self,
        query: &Query,
        version: Option<Version>,
        terms: Vec<Recency>,
        clock: &Clock,
    ) -> Sought {
        // A span of history starts later with each second, and is still the same span.
        let (steady, span_start) = match query {
            Query::History(scope, start) => {
                let hours = (between(*start, clock.now()) + 30 * MINUTE).as_secs() / 3600;
                let stand_in = Timestamp::UNIX_EPOCH + Duration::from_secs(hours * 3600);
                (Query::History(scope.clone(), stand_in), Some(*start))
            }
            _ => (query.clone(), None),
        };
        let command = slurm::command(&steady, &self.target, version, "");
        let call = command.map(|command| self.describe(&command)).unwrap_or_default();
        Sought {
            kind: query.kind(),
            call,
            span_start,
            outlasts_actions: query.is_of_rules(),
            terms,
        }
    }

    pub(super) async fn call(
        &self,
        command: &SlurmCommand,
        deadline: Duration,
        clock: &Clock,
    ) -> Reply {
        let (output, took) =
            timed(exec::poll(self.path(command.tool), &command.args, deadline)).await;
        Reply { at: clock.now(), took, layout: command.layout.clone(), output }
    }

    /// Writes down all that a command's reply depends on.
    pub(super) fn describe(&self, command: &SlurmCommand) -> String {
        let program = exec::locate(self.path(command.tool));
        let cluster = ["SLURM_CONF", "SLURM_CONF_SERVER"].map(env::var_os);
        format!("{} {program:?} {:?} {cluster:?}", env!("CARGO_PKG_VERSION"), command.args)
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

/// Times a call, leaving out the time for which this process was stopped, as by Ctrl-Z. That would
/// pass for a slow controller, and earn the query a long rest.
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
