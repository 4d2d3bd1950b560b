//! `slurmtop` with no subcommand: the dashboard, or a wait, or both.

mod conclusion;
mod dashboard;
mod plain;

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Duration;

use anyhow::Result;
use futures_util::future::join_all;
use tokio::time::timeout;

pub use self::dashboard::dashboard_of;
use super::context::Context;
use super::options::WatchArgs;
use super::{Cli, answers, interruptible};
use crate::config::Config;
use crate::config::notify::{NotifySettings, TerminalChannel};
use crate::host::signals::ExitSignals;
use crate::insight::run::PointNames;
use crate::model::exit_status::ExitStatus;
use crate::model::filter::Filter;
use crate::monitor::Monitor;
use crate::output::note;
use crate::output::notify::Notifier;
use crate::output::section::{self, Manner};
use crate::output::waiting::Printer;
use crate::query::NoAnswer;
use crate::session::follow::NO_DEADLINE;
use crate::session::questions::narrow;

/// How long the last reading of a run may take, however near `--timeout` is.
const LAST_LOOK: Duration = Duration::from_secs(10);

/// What to watch, and how.
pub struct Watch<'a> {
    /// There is at least one. A run is on one cluster alone.
    pub contexts: &'a [Context],
    pub args: &'a WatchArgs,
    pub require_match: bool,
}

/// How watching some jobs ended.
enum Watched {
    /// All has been said.
    Over(ExitStatus),
    /// The jobs of a wait have all ended, and its summary is still to come.
    ToItsEnd(Vec<Monitor>),
}

pub async fn run(context: &Context, cli: &Cli) -> Result<ExitStatus> {
    let run = cli.filter.run.as_deref();
    let watch = Watch {
        contexts: std::slice::from_ref(context),
        args: &cli.watch,
        require_match: cli.require_match,
    };
    match run {
        Some(word) if cli.watch.until_empty => {
            let id = context.run_id(word).await.map_err(|error| error.of_option("run"))?;
            watch.await_run(&id, cli.filter.to_filter()?).await
        }
        _ => watch.await_jobs(context.filter(&cli.filter).await?).await,
    }
}

/// Waits for the jobs of several clusters.
pub async fn run_on_all(contexts: &[Context], cli: &Cli) -> Result<ExitStatus> {
    let watch = Watch { contexts, args: &cli.watch, require_match: cli.require_match };
    watch.await_jobs(cli.filter.to_filter()?).await
}

fn new_monitor(context: &Context, args: &WatchArgs, filter: &Filter) -> Monitor {
    let start = if args.until_empty { Monitor::waiting } else { Monitor::new };
    let mut monitor =
        start(filter.clone(), context.session.user().clone()).watching(context.config.patience);
    if let (Some(wait), Some(time)) = (&mut monitor.wait, args.linger) {
        wait.linger(time);
    }
    monitor
}

fn notify_settings(config: &Config, args: &WatchArgs) -> NotifySettings {
    let mut settings = config.notify.clone();
    if args.notify && settings.terminal.as_ref().is_none_or(Vec::is_empty) {
        settings.terminal = Some(TerminalChannel::ALL.into());
    }
    settings
}

impl Watch<'_> {
    fn context(&self) -> &Context {
        &self.contexts[0]
    }

    /// Does work for one of the clusters, whose messages then name it.
    async fn about<T>(&self, context: &Context, work: impl Future<Output = T>) -> T {
        if self.contexts.len() == 1 {
            work.await
        } else {
            section::about(&context.place, Manner::Named, work).await
        }
    }

    /// Shows the jobs that a filter chooses, or waits for them.
    pub async fn await_jobs(&self, filter: Filter) -> Result<ExitStatus> {
        match self.jobs(filter, &PointNames::default()).await? {
            Watched::Over(status) => Ok(status),
            Watched::ToItsEnd(monitors) => {
                interruptible(self.conclude(&monitors, None, None)).await
            }
        }
    }

    /// Waits for the jobs of a run, and for those that a launch or a retry adds meanwhile.
    pub async fn await_run(&self, id: &str, filter: Filter) -> Result<ExitStatus> {
        let session = &self.context().session;
        if !self.has_dashboard() {
            session.clock().skip_sleeps();
        }
        let blame_option = |error: anyhow::Error| match error.downcast::<NoAnswer>() {
            Ok(error) => error.of_option("run").into(),
            Err(other) => other,
        };
        let first = self.unless_stopped(session.await_run_status(id), Duration::ZERO).await;
        let mut run = match first.map_err(blame_option)? {
            Continue(run) => run,
            Break(status) => return Ok(status),
        };
        loop {
            let names = PointNames::of_runs([&run.run]);
            let monitors = match self.jobs(narrow(filter.clone(), &run)?, &names).await? {
                Watched::Over(status) => return Ok(status),
                Watched::ToItsEnd(monitors) => monitors,
            };
            let reading = session.run_after_wait(&run, &monitors[0].ledger);
            let latest = match self.unless_stopped(reading, LAST_LOOK).await? {
                Continue(latest) => latest,
                Break(status) => return self.conclude(&monitors, Some(status), None).await,
            };
            // A narrower wait would lose the jobs that no longer match.
            if filter.narrows() || latest.jobs_made() == run.jobs_made() {
                return interruptible(self.conclude(&monitors, None, Some(&latest))).await;
            }
            run = latest;
        }
    }

    /// Does work that an outage may hold up, until a signal, or until `--timeout` and `grace` have both passed.
    async fn unless_stopped<T>(
        &self,
        work: impl Future<Output = Result<T>>,
        grace: Duration,
    ) -> Result<ControlFlow<ExitStatus, T>> {
        let left = self.deadline().saturating_sub(self.context().session.clock().uptime());
        let mut signals = ExitSignals::listen()?;
        tokio::select! {
            done = work => Ok(Continue(done?)),
            () = tokio::time::sleep(left.max(grace)) => Ok(Break(ExitStatus::TimedOut)),
            status = signals.next() => Ok(Break(status)),
        }
    }

    async fn jobs(&self, filter: Filter, names: &PointNames) -> Result<Watched> {
        let Context { session, config, .. } = self.context();
        if !self.has_dashboard() {
            session.clock().skip_sleeps();
            if !self.args.until_empty {
                let once = timeout(
                    self.deadline(),
                    interruptible(answers::overview(self.context(), &filter)),
                );
                return once.await.unwrap_or(Ok(ExitStatus::TimedOut)).map(Watched::Over);
            }
        }
        // A replay rings no bell and runs no command.
        let settings = if session.rehearses() {
            NotifySettings::default()
        } else {
            notify_settings(config, self.args)
        };
        let mut notifier = Notifier::new(settings, session.timing().interval);
        let (mut monitors, mut stopped) = if self.has_dashboard() {
            self.show(&filter, &mut notifier).await?
        } else {
            let monitor_for = |context| new_monitor(context, self.args, &filter);
            let mut monitors: Vec<Monitor> = self.contexts.iter().map(monitor_for).collect();
            let stopped = self.print_changes(&mut monitors, &mut notifier, names).await?;
            (monitors, stopped)
        };
        let finishing = interruptible(async {
            if stopped == Some(ExitStatus::TimedOut) {
                stopped = self.look_once_more(&mut monitors, &mut notifier, names).await?;
            }
            for trouble in notifier.finish(session.now()).await {
                note(&trouble);
            }
            Ok(ExitStatus::Done)
        });
        match finishing.await? {
            ExitStatus::Done if stopped.is_none() && monitors.iter().all(Monitor::wait_is_over) => {
                Ok(Watched::ToItsEnd(monitors))
            }
            ExitStatus::Done => {
                interruptible(self.conclude(&monitors, stopped, None)).await.map(Watched::Over)
            }
            signalled => Ok(Watched::Over(signalled)),
        }
    }

    /// Gives the status of a wait whose time is up, unless its jobs have just ended.
    async fn look_once_more(
        &self,
        monitors: &mut [Monitor],
        notifier: &mut Notifier,
        names: &PointNames,
    ) -> Result<Option<ExitStatus>> {
        let looks = self
            .contexts
            .iter()
            .zip(&mut *monitors)
            .map(|(context, monitor)| context.session.look_once_more(monitor));
        let events = join_all(looks).await;
        let session = &self.context().session;
        let now = session.now();
        let uptime = session.clock().uptime();
        if !self.has_dashboard() {
            for event in events.iter().flatten() {
                self.printer().event(event, names, now)?;
            }
        }
        let pending = monitors.iter_mut().flat_map(|monitor| std::mem::take(&mut monitor.pending));
        for trouble in notifier.pass_on(pending.collect(), uptime, now) {
            note(&trouble);
        }
        Ok(if monitors.iter().all(Monitor::wait_is_over) {
            None
        } else {
            Some(ExitStatus::TimedOut)
        })
    }

    fn has_dashboard(&self) -> bool {
        self.args.has_dashboard(self.context().json)
    }

    fn deadline(&self) -> Duration {
        self.args.timeout.unwrap_or(NO_DEADLINE)
    }

    fn printer(&self) -> Printer {
        Printer { json: self.context().json, zone: self.context().session.zone() }
    }
}
