//! The dashboard's only loop, over keys, signals, logins, replies and the ends of tasks.

use std::io;
use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Duration;

use anyhow::Result;
use crossterm::event::Event;
use futures_util::future::{LocalBoxFuture, join_all};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::timeout;

use super::App;
use super::board::{Board, Host, Showing};
use super::seat::Seat;
use super::terminal::Screen;
use super::theme::Theme;
use super::update::Effect;
use crate::config::Config;
use crate::host::debug_log::OrLog;
use crate::host::link::{self, Link};
use crate::host::signals::ExitSignals;
use crate::model::exit_status::ExitStatus;
use crate::model::job::Job;
use crate::model::place::Place;
use crate::monitor::Monitor;
use crate::output::notify::Notifier;
use crate::output::{Abilities, note};
use crate::session::Performed;
use crate::session::act::rehearsal;
use crate::session::viewing::Viewing;
use crate::submit::Launcher;
use crate::task::Done;

/// How often a login that is under way is looked at.
const BETWEEN_LOOKS: Duration = Duration::from_millis(250);
/// How long quitting waits for the time of this look to be noted.
const NOTING_DEADLINE: Duration = Duration::from_millis(300);

/// A cluster to show.
pub struct Arrival<'a> {
    pub place: Place,
    pub link: Option<Link>,
    /// It is ready once the cluster has been reached.
    pub app: LocalBoxFuture<'a, Result<(App, Launcher)>>,
}

/// Runs until the wait is over or cannot go on. If anything else ends it, its status is returned.
pub async fn run(
    arrivals: Vec<Arrival<'_>>,
    notifier: &mut Notifier,
    config: &Config,
    deadline: Duration,
) -> Result<(Vec<Monitor>, Option<ExitStatus>)> {
    link::end_prompts().await;
    let places = arrivals.iter().map(|arrival| arrival.place.clone()).collect();
    let links: Vec<Option<Link>> = arrivals.iter().map(|arrival| arrival.link.clone()).collect();
    for link in links.iter().flatten() {
        link.offer("press r to log in");
    }
    let numbered = arrivals.into_iter().enumerate();
    let mut dashboard = Dashboard {
        board: Board::new(places, Theme::new(config.colors.clone(), Abilities::detect())),
        seats: links.iter().map(|_| None).collect(),
        arriving: numbered
            .map(|(host, arrival)| arrival.app.map(move |app| (host, app)).boxed_local())
            .collect(),
        links,
        signals: ExitSignals::listen_with_hangup()?,
        screen: Screen::open(config)?,
    };
    let stopped = dashboard.run(notifier, deadline).await?;
    let Dashboard { board, screen, seats, signals, .. } = dashboard;
    drop(screen);
    see_through(seats, signals).await;
    Ok((board.hosts.into_iter().filter_map(|host| Some(host.app?.monitor)).collect(), stopped))
}

/// The index of a host, and what came of reaching it.
type Arrived = (usize, Result<(App, Launcher)>);

/// The board, with all that it needs of the world outside. The lists are by host.
struct Dashboard<'a> {
    board: Board,
    seats: Vec<Option<Seat>>,
    links: Vec<Option<Link>>,
    arriving: FuturesUnordered<LocalBoxFuture<'a, Arrived>>,
    signals: ExitSignals,
    screen: Screen,
}

/// What has woken the loop, if more is to be done about it than to draw.
enum Wake {
    Event(io::Result<Event>),
    Arrived(Box<Arrived>),
    Finished(usize, Done),
    Continued,
    Nothing,
}

impl Dashboard<'_> {
    async fn run(
        &mut self,
        notifier: &mut Notifier,
        deadline: Duration,
    ) -> Result<Option<ExitStatus>> {
        let mut continued = signal(SignalKind::from_raw(nix::libc::SIGCONT))?;
        while let Some(Some(arrived)) = self.arriving.next().now_or_never() {
            self.seat(arrived);
        }
        loop {
            self.tick(notifier);
            if self.is_over() {
                return Ok(None);
            }
            if self.seats.iter().flatten().any(|seat| seat.session.clock().uptime() >= deadline) {
                return Ok(Some(ExitStatus::TimedOut));
            }
            if self.screen.draw(&mut self.board).is_err() {
                return Ok(Some(ExitStatus::HungUp));
            }
            let is_logging_in = !self.arriving.is_empty();
            let wake = tokio::select! {
                event = self.screen.next_event() => Wake::Event(event),
                status = self.signals.next() => return Ok(Some(status)),
                // A terminal that closes sends this too, beside SIGHUP.
                _ = continued.recv() => Wake::Continued,
                Some(arrived) = self.arriving.next() => Wake::Arrived(Box::new(arrived)),
                () = tokio::time::sleep(BETWEEN_LOOKS), if is_logging_in => Wake::Nothing,
                Some(wake) = advance(&mut self.board, &mut self.seats, deadline) => wake,
            };
            match wake {
                Wake::Event(event) => {
                    if let Break(status) = self.handle_all(event).await? {
                        return Ok(Some(status));
                    }
                }
                Wake::Continued => {
                    if self.screen.resume().is_err() {
                        return Ok(Some(ExitStatus::HungUp));
                    }
                    for seat in self.seats.iter_mut().flatten() {
                        seat.poller.start_over();
                    }
                }
                Wake::Arrived(arrived) => self.seat(*arrived),
                Wake::Finished(host, done) => self.board.finish(host, done),
                Wake::Nothing => {}
            }
        }
    }

    fn seat(&mut self, (host, arrived): Arrived) {
        match arrived {
            Ok((app, launcher)) => {
                self.seats[host] = Some(Seat::new(&app, launcher));
                self.board.seat(host, app);
            }
            Err(error) => {
                self.links[host] = None;
                self.board.hosts[host].trouble = Some(format!("{error:#}"));
            }
        }
    }

    /// Brings each host up to the present, and passes on its notifications.
    fn tick(&mut self, notifier: &mut Notifier) {
        let mut pending = Vec::new();
        for ((host, seat), link) in self.board.hosts.iter_mut().zip(&self.seats).zip(&self.links) {
            if let Some(link) = link {
                host.trouble = link.trouble();
            }
            if let (Some(app), Some(seat)) = (&mut host.app, seat) {
                app.tick(&seat.session);
                app.link_trouble.clone_from(&host.trouble);
                pending.append(&mut app.monitor.pending);
            }
        }
        // Bursts are timed on one clock, which is that of the first to have come.
        let clocks = self.seats.iter().flatten().map(|seat| seat.session.clock());
        if let Some(clock) = clocks.max_by_key(|clock| clock.uptime()) {
            self.board.tell(notifier.pass_on(pending, clock.uptime(), clock.now()));
        }
    }

    fn is_over(&self) -> bool {
        let is_vital =
            |app: &&App| self.board.showing == Showing::TheOnlyOne || app.monitor.wait.is_some();
        if self.board.apps().filter(is_vital).any(|app| app.monitor.fatal_error().is_some()) {
            return true;
        }
        self.board
            .hosts
            .iter()
            .all(|host| host.app.as_ref().is_some_and(|app| app.monitor.wait_is_over()))
            && self.seats.iter().flatten().all(|seat| seat.tasks.is_empty())
    }

    /// Handles an event, and all that are already waiting, before the next frame is drawn.
    async fn handle_all(&mut self, first: io::Result<Event>) -> Result<ControlFlow<ExitStatus>> {
        let mut next = Some(first);
        while let Some(event) = next {
            let Ok(event) = event else { return Ok(Break(ExitStatus::HungUp)) };
            for seat in self.seats.iter_mut().flatten() {
                seat.poller.note_activity();
            }
            if let Some(effect) = self.board.handle(&event)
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
            Effect::Quit(status) => {
                self.note_looks().await;
                return Ok(Break(status));
            }
            Effect::Suspend => self.screen.suspend(),
            Effect::Repaint => self.screen.resume(),
            Effect::Copy(text) => self.screen.copy(&text),
            Effect::Refresh => {
                for seat in self.seats.iter_mut().flatten() {
                    seat.poller.refresh();
                }
                return self.log_in().await;
            }
            Effect::Start(task) => {
                if let Some(seat) = &mut self.seats[self.board.current] {
                    seat.start(task);
                }
                Ok(())
            }
            Effect::Shell(job) => self.lend_terminal(Guest::Shell(&job)).await,
            Effect::View(viewing) => self.lend_terminal(Guest::Viewer(&viewing)).await,
        };
        Ok(if written.is_ok() { Continue(()) } else { Break(ExitStatus::HungUp) })
    }

    /// Hands the terminal to ssh for each link that needs the user, and takes it back.
    async fn log_in(&mut self) -> Result<ControlFlow<ExitStatus>> {
        let links: Vec<&Link> =
            self.links.iter().flatten().filter(|link| link.needs_user()).collect();
        if links.is_empty() {
            return Ok(Continue(()));
        }
        self.screen.release();
        for link in links {
            tokio::select! {
                () = link.log_in() => {}
                status = self.signals.next() => return Ok(Break(status)),
            }
        }
        Ok(if self.screen.resume().is_ok() { Continue(()) } else { Break(ExitStatus::HungUp) })
    }

    /// Hands the terminal to another program, and takes it back.
    async fn lend_terminal(&mut self, guest: Guest<'_>) -> io::Result<()> {
        let Some(Seat { session, .. }) = &self.seats[self.board.current] else { return Ok(()) };
        let mut is_handed_over = false;
        let hand_over = || {
            self.screen.release();
            is_handed_over = true;
            if let Guest::Shell(job) = guest {
                note(&format!("a shell in job {}; exit it to return to the dashboard", job.id));
            }
            Ok(())
        };
        let cluster = self.board.hosts[self.board.current].place.cluster.clone();
        let (name, ended) = match guest {
            Guest::Shell(job) => ("shell", session.enter(job, cluster, hand_over).await),
            Guest::Viewer(viewing) => {
                (viewing.viewer.name(), session.view(viewing, hand_over).await)
            }
        };
        if is_handed_over {
            self.screen.resume()?;
        }
        self.signals.forget_interrupts()?;
        let message = match ended {
            Ok(Performed::Done(0)) => return Ok(()),
            Ok(Performed::Done(status)) => format!(
                "the {name} ended with status {status}; what it printed shows after you quit"
            ),
            Ok(Performed::Rehearsed(line)) => rehearsal(&[line]),
            Err(error) => format!("{error:#}"),
        };
        self.board.tell([message]);
        Ok(())
    }

    /// Notes on each cluster how far the user has seen. A host that is slow does not hold up the
    /// end.
    async fn note_looks(&self) {
        let note = async |(host, seat): (&Host, &Option<Seat>)| {
            Some(seat.as_ref()?.session.read(host.app.as_ref()?.last_look()?).await)
        };
        let notes = join_all(self.board.hosts.iter().zip(&self.seats).map(note));
        timeout(NOTING_DEADLINE, notes).await.or_log("note this look in time");
    }
}

/// A program that is given the terminal.
#[derive(Clone, Copy)]
enum Guest<'a> {
    Shell(&'a Job),
    Viewer(&'a Viewing),
}

/// Waits until something has happened for any host that has been reached.
async fn advance(
    board: &mut Board,
    seats: &mut [Option<Seat>],
    deadline: Duration,
) -> Option<Wake> {
    let mut advancing = FuturesUnordered::new();
    for (index, (host, seat)) in board.hosts.iter_mut().zip(seats).enumerate() {
        if let (Some(app), Some(seat)) = (&mut host.app, seat) {
            advancing.push(seat.advance(app, deadline).map(move |done| match done {
                Some(done) => Wake::Finished(index, done),
                None => Wake::Nothing,
            }));
        }
    }
    advancing.next().await
}

/// Waits for the actions that were confirmed, unless the user insists.
async fn see_through(seats: Vec<Option<Seat>>, mut signals: ExitSignals) {
    for Seat { mut tasks, .. } in seats.into_iter().flatten() {
        while !tasks.is_empty() {
            note("waiting for Slurm to answer the last action");
            let messages = tokio::select! {
                done = tasks.join_next() => match done {
                    Some(Ok(done)) => parting_messages(done),
                    Some(Err(_)) | None => Vec::new(),
                },
                _ = signals.next() => return,
            };
            for message in messages {
                note(&message);
            }
        }
    }
}

/// Says what came of a task, for when the dashboard has closed.
fn parting_messages(done: Done) -> Vec<String> {
    match done {
        Done::Said(messages) => messages,
        Done::Reported { headline, .. } => vec![headline],
        Done::Launched { message, .. } => vec![message],
        Done::Proposed { .. } | Done::Forgotten(_) => Vec::new(),
    }
}
