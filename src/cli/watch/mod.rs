//! `slurmtop` with no subcommand: the dashboard, or a wait, or both.

mod conclusion;

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Duration;

use anyhow::Result;
use tokio::time::timeout;

use super::context::Context;
use super::options::WatchArgs;
use super::{Cli, answers, interruptible};
use crate::config::notify::{NotifySettings, TerminalChannel};
use crate::host::debug_log::OrLog;
use crate::host::signals::ExitSignals;
use crate::insight::run::PointNames;
use crate::model::exit_status::ExitStatus;
use crate::model::filter::Filter;
use crate::monitor::Monitor;
use crate::monitor::wait::{Wait, WaitEvent};
use crate::output::note;
use crate::output::notify::Notifier;
use crate::output::waiting::{Printer, linger_hint};
use crate::query::NoAnswer;
use crate::session::follow::{Followed, NO_DEADLINE};
use crate::session::questions::narrow;
use crate::ui;

/// How long the last reading of a run may take, however near `--timeout` is.
const LAST_LOOK: Duration = Duration::from_secs(10);

/// What to watch, and how.
pub struct Watch<'a> {
    pub context: &'a Context,
    pub args: &'a WatchArgs,
    pub require_match: bool,
}

/// How watching some jobs ended.
enum Watched {
    /// All has been said.
    Over(ExitStatus),
    /// The jobs of a wait have all ended, and its summary is still to come.
    ToItsEnd(Box<Monitor>),
}

pub async fn run(context: &Context, cli: &Cli) -> Result<ExitStatus> {
    let run = cli.filter.run.as_deref();
    let watch = Watch { context, args: &cli.watch, require_match: cli.require_match };
    match run {
        Some(word) if cli.watch.until_empty => {
            let id = context.run_id(word).await.map_err(|error| error.of_option("run"))?;
            watch.await_run(&id, cli.filter.to_filter()?).await
        }
        _ => watch.await_jobs(context.filter(&cli.filter).await?).await,
    }
}

impl Watch<'_> {
    /// Shows the jobs that a filter chooses, or waits for them.
    pub async fn await_jobs(&self, filter: Filter) -> Result<ExitStatus> {
        match self.jobs(filter, &PointNames::default()).await? {
            Watched::Over(status) => Ok(status),
            Watched::ToItsEnd(monitor) => interruptible(self.conclude(&monitor, None, None)).await,
        }
    }

    /// Waits for the jobs of a run, and for those that a launch or a retry adds meanwhile.
    pub async fn await_run(&self, id: &str, filter: Filter) -> Result<ExitStatus> {
        let session = &self.context.session;
        if !self.has_dashboard() {
            session.clock().skip_sleeps();
        }
        let blame_option = |error: anyhow::Error| match error.downcast::<NoAnswer>() {
            Ok(error) => error.of_option("run").into(),
            Err(other) => other,
        };
        let mut run = match self
            .unless_stopped(session.await_run_status(id), Duration::ZERO)
            .await
            .map_err(blame_option)?
        {
            Continue(run) => run,
            Break(status) => return Ok(status),
        };
        loop {
            let names = PointNames::of_runs([&run.run]);
            let monitor = match self.jobs(narrow(filter.clone(), &run)?, &names).await? {
                Watched::Over(status) => return Ok(status),
                Watched::ToItsEnd(monitor) => monitor,
            };
            let latest = match self
                .unless_stopped(session.run_after_wait(&run, &monitor.ledger), LAST_LOOK)
                .await?
            {
                Continue(latest) => latest,
                Break(status) => return self.conclude(&monitor, Some(status), None).await,
            };
            // A narrower wait would lose the jobs that no longer match.
            if filter.narrows() || latest.jobs_made() == run.jobs_made() {
                return interruptible(self.conclude(&monitor, None, Some(&latest))).await;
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
        let left = self.deadline().saturating_sub(self.context.session.clock().uptime());
        let mut signals = ExitSignals::listen()?;
        tokio::select! {
            done = work => Ok(Continue(done?)),
            () = tokio::time::sleep(left.max(grace)) => Ok(Break(ExitStatus::TimedOut)),
            status = signals.next() => Ok(Break(status)),
        }
    }

    async fn jobs(&self, filter: Filter, names: &PointNames) -> Result<Watched> {
        let Context { session, config, .. } = self.context;
        if !self.has_dashboard() {
            session.clock().skip_sleeps();
            if !self.args.until_empty {
                let once = timeout(
                    self.deadline(),
                    interruptible(answers::overview(self.context, &filter)),
                );
                return once.await.unwrap_or(Ok(ExitStatus::TimedOut)).map(Watched::Over);
            }
        }
        let start = if self.args.until_empty { Monitor::waiting } else { Monitor::new };
        let mut monitor = start(filter.clone(), session.user().clone()).watching(config.patience);
        if let (Some(wait), Some(time)) = (&mut monitor.wait, self.args.linger) {
            wait.linger(time);
        }
        let mut notifier = Notifier::new(self.notify_settings(), session.timing().interval);
        let mut stopped;
        if self.has_dashboard() {
            let app = ui::App::new(monitor, filter, config, session);
            (monitor, stopped) =
                ui::run(app, &mut notifier, &self.context.launcher(), config, self.deadline())
                    .await?;
            if let Some(manager) = monitor.wait.as_ref().and_then(Wait::may_cut_short) {
                note(&linger_hint(manager));
            }
        } else {
            stopped = self.print_changes(&mut monitor, &mut notifier, names).await?;
        }
        let finishing = interruptible(async {
            if stopped == Some(ExitStatus::TimedOut) {
                stopped = self.look_once_more(&mut monitor, &mut notifier, names).await?;
            }
            for trouble in notifier.finish(session.now()).await {
                note(&trouble);
            }
            Ok(ExitStatus::Done)
        });
        match finishing.await? {
            ExitStatus::Done if stopped.is_none() && monitor.wait_is_over() => {
                Ok(Watched::ToItsEnd(Box::new(monitor)))
            }
            ExitStatus::Done => {
                interruptible(self.conclude(&monitor, stopped, None)).await.map(Watched::Over)
            }
            signalled => Ok(Watched::Over(signalled)),
        }
    }

    /// Gives the status of a wait whose time is up, unless its jobs have just ended.
    async fn look_once_more(
        &self,
        monitor: &mut Monitor,
        notifier: &mut Notifier,
        names: &PointNames,
    ) -> Result<Option<ExitStatus>> {
        let session = &self.context.session;
        let events = session.look_once_more(monitor).await;
        let (now, uptime) = (session.now(), session.clock().uptime());
        if !self.has_dashboard() {
            for event in &events {
                self.printer().event(event, names, now)?;
            }
        }
        for trouble in notifier.pass_on(std::mem::take(&mut monitor.pending), uptime, now) {
            note(&trouble);
        }
        Ok(if monitor.wait_is_over() { None } else { Some(ExitStatus::TimedOut) })
    }

    fn has_dashboard(&self) -> bool {
        self.args.has_dashboard(self.context.json)
    }

    fn deadline(&self) -> Duration {
        self.args.timeout.unwrap_or(NO_DEADLINE)
    }

    fn printer(&self) -> Printer {
        Printer { json: self.context.json, zone: self.context.session.zone() }
    }

    /// A replay rings no bell and runs no command.
    fn notify_settings(&self) -> NotifySettings {
        if self.context.session.rehearses() {
            return NotifySettings::default();
        }
        let mut settings = self.context.config.notify.clone();
        if self.args.notify && settings.terminal.as_ref().is_none_or(Vec::is_empty) {
            settings.terminal =
                Some(vec![TerminalChannel::Bell, TerminalChannel::Osc9, TerminalChannel::Osc777]);
        }
        settings
    }

    /// Prints a line per change until the wait is over. Returns a status if it was stopped before that.
    async fn print_changes(
        &self,
        monitor: &mut Monitor,
        notifier: &mut Notifier,
        names: &PointNames,
    ) -> Result<Option<ExitStatus>> {
        let printer = self.printer();
        let plain = self.context.session.clone();
        let session = self.context.session.warning_with(move |message| {
            printer.warning(message, plain.now()).or_log("print a warning");
        });
        let mut has_hinted = false;
        let report = |monitor: &mut Monitor, events: Vec<WaitEvent>| {
            let now = session.now();
            if !has_hinted
                && let Some(manager) = monitor.wait.as_ref().and_then(Wait::may_cut_short)
            {
                has_hinted = true;
                printer.warning(&linger_hint(manager), now)?;
            }
            for event in &events {
                printer.event(event, names, now)?;
            }
            let notifications = std::mem::take(&mut monitor.pending);
            for notification in &notifications {
                if let Some(alert) = &notification.alert {
                    printer.alert(&notification.job, alert, now)?;
                }
            }
            for trouble in notifier.pass_on(notifications, session.clock().uptime(), now) {
                note(&trouble);
            }
            Ok(())
        };
        let mut signals = ExitSignals::listen()?;
        tokio::select! {
            followed = session.follow_jobs(monitor, self.deadline(), report) => match followed? {
                Followed::Done => Ok(None),
                Followed::DeadlinePassed => Ok(Some(ExitStatus::TimedOut)),
            },
            status = signals.next() => Ok(Some(status)),
        }
    }
}
