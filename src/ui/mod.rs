//! The dashboard. This file is its only loop: events and replies change the `App`, which is
//! then drawn. Nothing below it does I/O, except `terminal` and `tasks`.

mod acting;
mod answers;
mod app;
mod data;
mod draw;
mod form;
mod jobs;
mod keys;
mod log_view;
mod marks;
mod mouse;
mod panes;
mod partition_list;
mod runs_view;
mod table;
mod tasks;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod update;
mod view;
mod views;

use std::io;
use std::time::Duration;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;

pub use self::app::App;
use self::tasks::Done;
use self::terminal::Screen;
use self::update::Effect;
use crate::config::Config;
use crate::host::signals::ExitSignals;
use crate::model::exit_status::ExitStatus;
use crate::model::job::Job;
use crate::monitor::Monitor;
use crate::output::notify::Notifier;
use crate::session::poller::Poller;
use crate::session::{act, shell};
use crate::source::Source;
use crate::submit::Launcher;

/// Runs until the wait is over or cannot go on. If anything else ends it, its status is returned.
pub async fn run(
    mut app: App,
    poller: &mut Poller,
    notifier: &mut Notifier,
    launcher: &Launcher,
    config: &Config,
    deadline: Duration,
) -> Result<(Monitor, Option<ExitStatus>)> {
    let (source, clock) = (&launcher.source, &launcher.source.clock);
    let mut exit_signals = ExitSignals::listen_with_hangup()?;
    let mut continued = signal(SignalKind::from_raw(nix::libc::SIGCONT))?;
    let mut screen = Screen::open(config)?;
    let mut actions = JoinSet::new();
    let stopped = 'running: loop {
        app.notices.extend(notifier.pass_on(
            std::mem::take(&mut app.monitor.pending),
            clock.uptime(),
            clock.now(),
        ));
        if (app.monitor.wait_is_over() && actions.is_empty()) || app.monitor.fatal_error().is_some()
        {
            break None;
        }
        if clock.uptime() >= deadline {
            break Some(ExitStatus::TimedOut);
        }
        app.tick(source);
        if screen.draw(&mut app).is_err() {
            break Some(ExitStatus::HungUp);
        }
        // The ages on screen count in seconds.
        let next_second = Duration::from_secs(clock.uptime().as_secs() + 1);
        let wants = app.wants();
        let mut input = tokio::select! {
            input = screen.next_event() => Some(input),
            status = exit_signals.next() => break Some(status),
            // A terminal that closes sends this too, beside SIGHUP.
            _ = continued.recv() => match screen.resume() {
                Ok(()) => None,
                Err(_) => break Some(ExitStatus::HungUp),
            },
            Some(Ok(done)) = actions.join_next() => {
                app.finish(done);
                poller.refresh_jobs();
                None
            }
            update = poller.next(&wants, next_second.min(deadline)) => {
                if let Some(update) = update {
                    app.tick(source);
                    app.apply(update, clock.uptime());
                    app.forget_unless(|query| poller.remembers(query));
                    if let (outcomes, Some(cluster)) = (app.views.runs.take_new_outcomes(), source.cluster()) {
                        cluster.keep_outcomes(outcomes);
                    }
                }
                None
            }
        };
        // Keys that are already waiting are all handled before the next frame is drawn.
        while let Some(event) = input {
            let Ok(event) = event else {
                break 'running Some(ExitStatus::HungUp);
            };
            poller.note_activity();
            let mut written = Ok(());
            match app.handle(&event) {
                Some(Effect::Quit(status)) => break 'running Some(status),
                Some(Effect::Refresh) => poller.refresh(),
                Some(Effect::Suspend) => written = screen.suspend(),
                Some(Effect::Repaint) => written = screen.resume(),
                Some(Effect::Copy(text)) => written = screen.copy(&text),
                Some(Effect::Start(task)) => _ = actions.spawn(task.run(launcher.clone())),
                Some(Effect::Shell(job)) => {
                    let notice = open_shell(&job, source, &mut screen).await;
                    written = notice.map(|notice| app.notices.extend(notice));
                    exit_signals.forget_interrupts()?;
                }
                None => {}
            }
            if written.is_err() {
                break 'running Some(ExitStatus::HungUp);
            }
            input = screen.waiting_event().await;
        }
    };
    drop(screen);
    // An action that was confirmed is seen through, unless the user insists.
    while !actions.is_empty() {
        crate::output::note("waiting for Slurm to answer the last action");
        tokio::select! {
            Some(Ok(done)) = actions.join_next() => match done {
                Done::Acted(report) => crate::output::note(&crate::output::acting::headline(&report)),
                Done::Launched(_, message) => crate::output::note(&message),
                Done::Planned(_) => {}
            },
            _ = exit_signals.next() => break,
        }
    }
    Ok((app.monitor, stopped))
}

/// Hands the terminal to a shell inside the job, and returns what there is to say afterwards.
async fn open_shell(job: &Job, source: &Source, screen: &mut Screen) -> io::Result<Option<String>> {
    let (command, cluster) = match (shell::inside(source, job).await, source.cluster()) {
        (Ok(command), Some(cluster)) => (command, cluster),
        (Ok(command), None) => return Ok(Some(act::rehearsal(&[command.line()]))),
        (Err(why), _) => return Ok(Some(why)),
    };
    screen.release();
    crate::output::note(&format!("a shell in job {}; exit it to return to the dashboard", job.id));
    let status = cluster.attach(&command).await;
    screen.resume()?;
    Ok(match status {
        Ok(0) => None,
        Ok(status) => Some(format!(
            "the shell ended with status {status}; what it printed shows after you quit"
        )),
        Err(error) => Some(format!("{error:#}")),
    })
}
