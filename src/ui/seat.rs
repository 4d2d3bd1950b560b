//! All that one cluster's `App` needs of the world outside: its polls and its tasks.

use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::App;
use super::free_view::LongestLimits;
use super::groundwork::Groundwork;
use crate::host::debug_log::OrLog;
use crate::insight::failures::Causes;
use crate::model::filter::Scope;
use crate::query::store::Update;
use crate::session::Session;
use crate::session::poller::Poller;
use crate::submit::Launcher;
use crate::task::{Done, Task, Workplace};

/// The work that goes on for one cluster.
pub struct Seat {
    pub session: Session,
    pub poller: Poller,
    workplace: Workplace,
    warnings: mpsc::UnboundedReceiver<String>,
    pub tasks: JoinSet<Done>,
    /// At most one search for the causes of failures.
    causes: JoinSet<Causes>,
    /// At most one search for the Free view.
    longest: JoinSet<LongestLimits>,
    /// At most one large reading, on its way to the screen. No other reply is taken meanwhile.
    indexing: JoinSet<(Update, Groundwork)>,
}

impl Seat {
    pub fn new(app: &App, launcher: Launcher) -> Self {
        // What a task has to say while it waits goes on the screen, and not over it.
        let (warn, warnings) = mpsc::unbounded_channel();
        let session = launcher
            .session
            .warning_with(move |message| warn.send(message.to_owned()).or_log("show a warning"));
        let poller = Poller::new(&session);
        let mut poller = if app.monitor.wait.is_some() { poller.for_a_wait() } else { poller };
        poller.note_activity();
        Self {
            workplace: Workplace::of(Launcher { session: session.clone(), ..launcher }),
            session,
            poller,
            warnings,
            tasks: JoinSet::new(),
            causes: JoinSet::new(),
            longest: JoinSet::new(),
            indexing: JoinSet::new(),
        }
    }

    pub fn start(&mut self, task: Task) {
        self.tasks.spawn(self.workplace.clone().run(task));
    }

    /// Waits until something has happened, for a second at most, and applies it. What a task has
    /// come to is returned instead. Dropping the future loses nothing.
    pub async fn advance(&mut self, app: &mut App, deadline: Duration) -> Option<Done> {
        // The ages on screen count in seconds.
        let next_second = Duration::from_secs(self.session.clock().uptime().as_secs() + 1);
        let wants = app.wants();
        if self.causes.is_empty()
            && let Some(search) = app.seek_causes(&self.session)
        {
            self.causes.spawn(search);
        }
        if self.longest.is_empty()
            && let Some(search) = app.seek_longest()
        {
            self.longest.spawn_blocking(search);
        }
        let wake_at = if deadline > self.session.clock().uptime() {
            next_second.min(deadline)
        } else {
            next_second
        };
        tokio::select! {
            Some(warning) = self.warnings.recv() => app.notices.push(warning),
            Some(Ok(done)) = self.tasks.join_next() => {
                self.poller.refresh_jobs();
                return Some(done);
            }
            Some(Ok(causes)) = self.causes.join_next() => app.views.runs.causes.extend(causes),
            Some(Ok(longest)) = self.longest.join_next() => app.views.free.longest = longest,
            Some(Ok((update, groundwork))) = self.indexing.join_next() => {
                self.apply_large(app, update, groundwork);
            }
            update = self.poller.next(&wants, wake_at), if self.indexing.is_empty() => {
                if let Some(update) = update {
                    self.receive(app, update);
                }
            }
        }
        None
    }

    fn receive(&mut self, app: &mut App, update: Update) {
        match app.groundwork_for(&update, self.session.clock().uptime()) {
            Some(work) => _ = self.indexing.spawn_blocking(|| (update, work())),
            None => self.apply(app, update),
        }
    }

    fn apply_large(&mut self, app: &mut App, update: Update, groundwork: Groundwork) {
        // Freeing the reading that this one replaces takes long too.
        let earlier = app.monitor.store.jobs(&Scope::Everyone).cloned();
        app.take_groundwork(groundwork);
        self.apply(app, update);
        tokio::task::spawn_blocking(|| drop(earlier));
    }

    fn apply(&mut self, app: &mut App, update: Update) {
        app.tick(&self.session);
        app.apply(update, self.session.clock().uptime());
        app.forget_unless(|query| self.poller.remembers(query));
        for (run, outcomes) in app.views.runs.take_new_outcomes() {
            let session = self.session.clone();
            tokio::spawn(async move { session.keep_outcomes(&run, &outcomes).await });
        }
    }
}
