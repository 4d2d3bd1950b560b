//! `slurmtop` with no subcommand: the dashboard, or a wait, or both.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};

use super::context::Context;
use super::options::WatchArgs;
use super::{interruptible, runs, snapshot};
use crate::config::notify::TerminalChannel;
use crate::host::signals::ExitSignals;
use crate::insight::failures::Member;
use crate::model::exit_status::ExitStatus;
use crate::model::filter::Filter;
use crate::model::job::Tally;
use crate::model::state::Phase;
use crate::model::units::{MINUTE, brief};
use crate::monitor::Monitor;
use crate::monitor::wait::WaitReport;
use crate::output;
use crate::output::notify::Notifier;
use crate::output::waiting::Printer;
use crate::session::poller::Poller;
use crate::source::Source;
use crate::ui;

/// Waits for the jobs of a run. An outage delays finding them, as it delays the wait itself.
pub async fn follow_run(
    context: &Context,
    filter: Filter,
    watch: &WatchArgs,
    id: &str,
    require_match: bool,
) -> Result<ExitStatus> {
    let source = &context.source;
    let left = watch.timeout.unwrap_or(Duration::MAX).saturating_sub(source.clock.uptime());
    let warn = |what: &str| output::note(&format!("{what}; still waiting"));
    let found = source.await_run_status(id, context.timing(watch.interval), warn);
    let mut exit_signals = ExitSignals::listen()?;
    let status = tokio::select! {
        found = found => found?,
        () = tokio::time::sleep(left) => return Ok(ExitStatus::TimedOut),
        status = exit_signals.next() => return Ok(status),
    };
    run(context, runs::narrow(filter, &status)?, watch, Some(id), require_match).await
}

pub async fn run(
    context: &Context,
    filter: Filter,
    watch: &WatchArgs,
    run: Option<&str>,
    require_match: bool,
) -> Result<ExitStatus> {
    let source = &context.source;
    let dashboard = output::is_terminal() && !watch.plain && !context.json;
    let deadline = watch.timeout.unwrap_or(Duration::MAX);
    if !dashboard && !watch.until_empty {
        source.clock.skip_sleeps();
        let once =
            tokio::time::timeout(deadline, interruptible(snapshot::overview(context, &filter)));
        return once.await.unwrap_or(Ok(ExitStatus::TimedOut));
    }
    let timing = context.timing(watch.interval);
    let mut poller = Poller::new(source.clone(), timing);
    let start = if watch.until_empty { Monitor::waiting } else { Monitor::new };
    let mut monitor =
        start(filter.clone(), source.user.clone()).watching(context.config.stall_after);
    let mut notifier = notifier(context, watch, timing.interval);
    let printer = Printer { json: context.json, zone: source.zone };
    let stopped = if dashboard {
        let app = ui::App::new(monitor, filter, &context.config, source);
        let stopped;
        (monitor, stopped) = ui::run(
            app,
            &mut poller,
            &mut notifier,
            &context.launcher(),
            &context.config,
            deadline,
        )
        .await?;
        stopped
    } else {
        print_changes(context, &mut monitor, &mut poller, &mut notifier, printer, deadline).await?
    };
    interruptible(async {
        notifier.finish(source.clock.now()).await.iter().for_each(|trouble| output::note(trouble));
        conclude(source, &monitor, printer, run, stopped, require_match).await
    })
    .await
}

/// Prints how a wait has ended, and gives the status to exit with.
async fn conclude(
    source: &Arc<Source>,
    monitor: &Monitor,
    printer: Printer,
    run: Option<&str>,
    stopped: Option<ExitStatus>,
    require_match: bool,
) -> Result<ExitStatus> {
    if let Some(failure) = monitor.fatal_error() {
        bail!("cannot list the jobs: {failure}");
    }
    let Some(report) = monitor.report() else {
        return Ok(stopped.unwrap_or(ExitStatus::Done));
    };
    let nothing_matched = report.jobs.is_empty() && require_match;
    // Reading the run also keeps its outcomes for when Slurm has forgotten them.
    let run = match run.filter(|_| stopped.is_none()) {
        Some(id) => source.run_status(id).await.ok(),
        None => None,
    };
    let unsent = run.as_ref().map_or(0, |run| run.not_submitted());
    if unsent > 0 {
        output::note(&format!(
            "{unsent} of the run's jobs were never submitted; `slurmtop retry` sends them"
        ));
    }
    run.iter().flat_map(output::runs::skipped).for_each(|line| output::note(&line));
    run.as_ref().and_then(crate::submit::suggestion).inspect(|advice| output::note(advice));
    let status = stopped.unwrap_or(if nothing_matched || unsent > 0 {
        ExitStatus::Trouble
    } else {
        verdict(&report)
    });
    let members = run
        .as_ref()
        .map_or_else(|| report.jobs.iter().map(Member::of_job).collect(), Member::of_run);
    let failures = if stopped.is_none() { source.failures(&members).await } else { Vec::new() };
    let printed =
        printer.summary(&report, &failures, status, source.clock.uptime(), source.clock.now());
    // After a hang-up there is no terminal left to print on.
    if status != ExitStatus::HungUp {
        printed?;
    }
    Ok(status)
}

/// A replay rings no bell and runs no command.
fn notifier(context: &Context, watch: &WatchArgs, interval: Duration) -> Notifier {
    let mut settings = context.config.notify.clone();
    if watch.notify && settings.terminal.as_ref().is_none_or(Vec::is_empty) {
        settings.terminal =
            Some(vec![TerminalChannel::Bell, TerminalChannel::Osc9, TerminalChannel::Osc777]);
    }
    Notifier::new(if context.source.is_replay() { Default::default() } else { settings }, interval)
}

fn verdict(report: &WaitReport) -> ExitStatus {
    let tally: Tally = report.jobs.iter().collect();
    if tally.get(Phase::Failed) > 0 {
        ExitStatus::JobFailed
    } else if tally.get(Phase::Lost) > 0 || !report.unknown_ids.is_empty() {
        ExitStatus::OutcomeUnknown
    } else {
        ExitStatus::Done
    }
}

/// Prints a line per change until the wait is over. Returns a status if it was stopped before that.
async fn print_changes(
    context: &Context,
    monitor: &mut Monitor,
    poller: &mut Poller,
    notifier: &mut Notifier,
    printer: Printer,
    deadline: Duration,
) -> Result<Option<ExitStatus>> {
    let clock = &context.source.clock;
    clock.skip_sleeps();
    let mut exit_signals = ExitSignals::listen()?;
    let mut trouble = None;
    while !monitor.wait_is_over() && monitor.fatal_error().is_none() {
        if clock.past_the_end().is_some_and(|past| past > 10 * MINUTE) {
            bail!("the recording ends before its jobs do");
        }
        let wants = monitor.wants();
        let update = tokio::select! {
            update = poller.next(&wants, deadline) => update,
            status = exit_signals.next() => return Ok(Some(status)),
        };
        let Some(update) = update else {
            return Ok(Some(ExitStatus::TimedOut));
        };
        let events = monitor.apply(update, clock.uptime());
        let current = monitor.trouble();
        if current != trouble && monitor.fatal_error().is_none() {
            let age = monitor
                .store
                .reading(&monitor.jobs_query())
                .and_then(|reading| reading.stale_age(clock.steady()));
            let stale = age
                .map(|age| format!("the data is stale ({} old): ", brief(age)))
                .unwrap_or_default();
            let message = current.as_ref().map_or("Slurm answers again".into(), |what| {
                format!("{stale}{what}; still waiting")
            });
            printer.warning(&message, clock.now())?;
            trouble = current;
        }
        for event in &events {
            printer.event(event, clock.now())?;
        }
        let news = std::mem::take(&mut monitor.pending);
        for (job, alert) in news.iter().filter_map(|item| Some((&item.job, item.alert.as_ref()?))) {
            printer.alert(job, alert, clock.now())?;
        }
        notifier
            .pass_on(news, clock.uptime(), clock.now())
            .iter()
            .for_each(|trouble| output::note(trouble));
    }
    Ok(None)
}
