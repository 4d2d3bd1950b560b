//! The dashboard's only loop, over keys, signals, replies and the ends of tasks.

use std::io;
use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Duration;

use anyhow::Result;
use crossterm::event::Event;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::App;
use super::groundwork::Groundwork;
use super::tasks::Done;
use super::terminal::Screen;
use super::update::Effect;
use crate::config::Config;
use crate::host::debug_log::OrLog;
use crate::host::signals::ExitSignals;
use crate::insight::failures::Causes;
use crate::model::exit_status::ExitStatus;
use crate::model::filter::Scope;
use crate::model::job::Job;
use crate::monitor::Monitor;
use crate::output::notify::Notifier;
use crate::output::{acting, edit, note};
use crate::query::store::Update;
use crate::session::act::rehearsal;
use crate::session::poller::Poller;
use crate::session::shell::ShellPlace;
use crate::session::{Performed, Session};
use crate::submit::Launcher;

/// Runs until the wait is over or cannot go on. If anything else ends it, its status is returned.
pub async fn run(
    app: App,
    notifier: &mut Notifier,
    launcher: &Launcher,
    config: &Config,
    deadline: Duration,
) -> Result<(Monitor, Option<ExitStatus>)> {
    // What a task has to say while it waits goes on the screen, and not over it.
    let (warn, warnings) = mpsc::unbounded_channel();
    let session = launcher
        .session
        .warning_with(move |message| warn.send(message.to_owned()).or_log("show a warning"));
    let poller = Poller::new(&session);
    let poller = if app.monitor.wait.is_some() { poller.for_a_wait() } else { poller };
    let mut dashboard = Dashboard {
        app,
        poller,
        launcher: Launcher { session, ..launcher.clone() },
        warnings,
        tasks: JoinSet::new(),
        causes: JoinSet::new(),
        indexing: JoinSet::new(),
        signals: ExitSignals::listen_with_hangup()?,
        screen: Screen::open(config)?,
    };
    let stopped = dashboard.run(notifier, deadline).await?;
    let Dashboard { app, screen, tasks, signals, .. } = dashboard;
    drop(screen);
    see_through(tasks, signals).await;
    Ok((app.monitor, stopped))
}

/// The `App`, with all that it needs of the world outside.
struct Dashboard {
    app: App,
    poller: Poller,
    launcher: Launcher,
    warnings: mpsc::UnboundedReceiver<String>,
    tasks: JoinSet<Done>,
    /// At most one search for the causes of failures.
    causes: JoinSet<Causes>,
    /// At most one large reading, on its way to the screen. No other reply is taken meanwhile.
    indexing: JoinSet<(Update, Groundwork)>,
    signals: ExitSignals,
    screen: Screen,
}

impl Dashboard {
    async fn run(
        &mut self,
        notifier: &mut Notifier,
        deadline: Duration,
    ) -> Result<Option<ExitStatus>> {
        let session = self.launcher.session.clone();
        let clock = session.clock();
        self.poller.note_activity();
        let mut continued = signal(SignalKind::from_raw(nix::libc::SIGCONT))?;
        loop {
            let pending = std::mem::take(&mut self.app.monitor.pending);
            self.app.notices.extend(notifier.pass_on(pending, clock.uptime(), clock.now()));
            let monitor = &self.app.monitor;
            if (monitor.wait_is_over() && self.tasks.is_empty()) || monitor.fatal_error().is_some()
            {
                return Ok(None);
            }
            if clock.uptime() >= deadline {
                return Ok(Some(ExitStatus::TimedOut));
            }
            self.app.tick(&session);
            if self.screen.draw(&mut self.app).is_err() {
                return Ok(Some(ExitStatus::HungUp));
            }
            // The ages on screen count in seconds.
            let next_second = Duration::from_secs(clock.uptime().as_secs() + 1);
            let wants = self.app.wants();
            if self.causes.is_empty()
                && let Some(search) = self.app.seek_causes(&session)
            {
                self.causes.spawn(search);
            }
            tokio::select! {
                event = self.screen.next_event() => if let Break(status) = self.handle_all(event).await? {
                    return Ok(Some(status));
                },
                status = self.signals.next() => return Ok(Some(status)),
                // A terminal that closes sends this too, beside SIGHUP.
                _ = continued.recv() => if self.screen.resume().is_err() {
                    return Ok(Some(ExitStatus::HungUp));
                },
                Some(warning) = self.warnings.recv() => self.app.notices.push(warning),
                Some(Ok(done)) = self.tasks.join_next() => {
                    self.app.finish(done);
                    self.poller.refresh_jobs();
                }
                Some(Ok(causes)) = self.causes.join_next() => self.app.views.runs.causes.extend(causes),
                Some(Ok((update, groundwork))) = self.indexing.join_next() => self.apply_large(update, groundwork, &session),
                update = self.poller.next(&wants, next_second.min(deadline)), if self.indexing.is_empty() => if let Some(update) = update {
                    self.receive(update, &session);
                },
            }
        }
    }

    fn receive(&mut self, update: Update, session: &Session) {
        match self.app.groundwork_for(&update, session.clock().uptime()) {
            Some(work) => _ = self.indexing.spawn_blocking(|| (update, work())),
            None => self.apply(update, session),
        }
    }

    fn apply_large(&mut self, update: Update, groundwork: Groundwork, session: &Session) {
        // Freeing the reading that this one replaces takes long too.
        let earlier = self.app.monitor.store.jobs(&Scope::Everyone).cloned();
        self.app.take_groundwork(groundwork);
        self.apply(update, session);
        tokio::task::spawn_blocking(|| drop(earlier));
    }

    fn apply(&mut self, update: Update, session: &Session) {
        self.app.tick(session);
        self.app.apply(update, session.clock().uptime());
        self.app.forget_unless(|query| self.poller.remembers(query));
        for (run, outcomes) in self.app.views.runs.take_new_outcomes() {
            let session = session.clone();
            tokio::spawn(async move { session.keep_outcomes(&run, &outcomes).await });
        }
    }

    /// Handles an event, and all that are already waiting, before the next frame is drawn.
    async fn handle_all(&mut self, first: io::Result<Event>) -> Result<ControlFlow<ExitStatus>> {
        let mut next = Some(first);
        while let Some(event) = next {
            let Ok(event) = event else { return Ok(Break(ExitStatus::HungUp)) };
            self.poller.note_activity();
            if let Some(effect) = self.app.handle(&event)
                && let Break(status) = self.carry_out(effect).await?
            {
                return Ok(Break(status));
            }
            next = self.screen.waiting_event().await;
        }
        Ok(Continue(()))
    }

    async fn carry_out(&mut self, effect: Effect) -> Result<ControlFlow<ExitStatus>> {
        let written = match effect {
            Effect::Quit(status) => return Ok(Break(status)),
            Effect::Suspend => self.screen.suspend(),
            Effect::Repaint => self.screen.resume(),
            Effect::Copy(text) => self.screen.copy(&text),
            Effect::Refresh => {
                self.poller.refresh();
                Ok(())
            }
            Effect::Start(task) => {
                self.tasks.spawn(task.run(self.launcher.clone()));
                Ok(())
            }
            Effect::Shell(job) => {
                let written = self.open_shell(&job).await;
                self.signals.forget_interrupts()?;
                written
            }
        };
        Ok(if written.is_ok() { Continue(()) } else { Break(ExitStatus::HungUp) })
    }

    /// Hands the terminal to a shell inside the job, and takes it back.
    async fn open_shell(&mut self, job: &Job) -> io::Result<()> {
        let mut is_handed_over = false;
        let hand_over = || {
            self.screen.release();
            is_handed_over = true;
            note(&format!("a shell in job {}; exit it to return to the dashboard", job.id));
            Ok(())
        };
        let ended = self.launcher.session.attach(ShellPlace::Inside(job), hand_over).await;
        if is_handed_over {
            self.screen.resume()?;
        }
        self.app.notices.push(match ended {
            Ok(Performed::Done(0)) => return Ok(()),
            Ok(Performed::Done(status)) => format!(
                "the shell ended with status {status}; what it printed shows after you quit"
            ),
            Ok(Performed::Rehearsed(line)) => rehearsal(&[line]),
            Err(error) => format!("{error:#}"),
        });
        Ok(())
    }
}

/// Waits for the actions that were confirmed, unless the user insists.
async fn see_through(mut tasks: JoinSet<Done>, mut signals: ExitSignals) {
    while !tasks.is_empty() {
        note("waiting for Slurm to answer the last action");
        tokio::select! {
            done = tasks.join_next() => match done {
                Some(Ok(Done::Acted(report))) => note(&acting::headline(&report)),
                Some(Ok(Done::Launched(_, message))) => note(&message),
                Some(Ok(Done::Edited(Ok(report)))) => note(&edit::headline(&report)),
                Some(Ok(Done::Edited(Err(error)))) => note(&format!("nothing was changed: {error:#}")),
                Some(Ok(Done::Planned(_) | Done::EditPlanned(..) | Done::ActionPlanned(..) | Done::Forgotten(_)) | Err(_)) | None => {}
            },
            _ = signals.next() => break,
        }
    }
}
