//! Keeps a link up: notices that it is lost or silent, and logs in again where that needs nobody.

use std::future::pending;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, Interval, MissedTickBehavior, interval, sleep};

use super::login::{LoggedIn, LoginFailure, LoginObstacle, Occasion, log_in};
use super::wire::{Message, PING};
use super::{Destination, LinkState, Way};
use crate::host::exec::ssh::SshEntry;
use crate::model::units::MINUTE;
use crate::query::schedule::back_off;
use crate::text::fit;

const TICK: Duration = Duration::from_secs(1);
/// Silence is counted in ticks, so that a stop by Ctrl-Z is none.
const TICKS_BETWEEN_PINGS: u32 = 4;
const TICKS_OF_SILENCE: u32 = 16;
const FIRST_PAUSE: Duration = Duration::from_secs(1);
/// How often to look for a connection that the user has opened themselves.
const BETWEEN_LOOKS: Duration = Duration::from_secs(10);

type Try = Pin<Box<dyn Future<Output = (Occasion, Result<LoggedIn, LoginFailure>)> + Send>>;

/// The task that owns a link's ssh.
pub struct Keeper {
    to: Arc<Destination>,
    state: watch::Sender<LinkState>,
    /// It is kept while it is silent, since it may come back, and a new login may need the user.
    current: Option<Current>,
    next: Option<Try>,
    failures: u32,
    /// It is dropped when the login that the user asked for is over.
    asker: Option<oneshot::Sender<()>>,
}

/// The connection in use, and how long it has been silent.
struct Current {
    login: LoggedIn,
    since: Instant,
    ticks: Interval,
    ticks_since_ping: u32,
    silent_ticks: u32,
}

enum Change {
    Closed(String),
    FellSilent,
    CameBack,
}

impl Keeper {
    pub fn new(to: Arc<Destination>, state: watch::Sender<LinkState>) -> Self {
        let mut keeper = Self { to, state, current: None, next: None, failures: 0, asker: None };
        keeper.plan(Duration::ZERO, Occasion::First);
        keeper
    }

    /// Runs until nobody can ask for a login any more.
    pub async fn run(mut self, mut asked: mpsc::UnboundedReceiver<oneshot::Sender<()>>) {
        loop {
            let Self { current, next, .. } = &mut self;
            tokio::select! {
                asker = asked.recv() => {
                    let Some(asker) = asker else { return };
                    self.asker = Some(asker);
                    self.plan(Duration::ZERO, Occasion::Asked);
                }
                (occasion, result) = or_never(next.as_mut()) => {
                    self.next = None;
                    match result {
                        Ok(login) => self.take(login),
                        Err(failure) => self.fail(occasion, failure),
                    }
                    self.asker = None;
                }
                change = or_never(current.as_mut().map(Current::change)) => {
                    self.follow(change);
                }
            }
        }
    }

    fn plan(&mut self, pause: Duration, occasion: Occasion) {
        let to = Arc::clone(&self.to);
        self.next = Some(Box::pin(async move {
            sleep(pause).await;
            (occasion, log_in(&to, occasion).await)
        }));
    }

    fn plan_another(&mut self) {
        self.failures += 1;
        let pause = back_off(FIRST_PAUSE, self.failures);
        self.plan(pause, Occasion::Unattended(SshEntry::WithoutPrompts));
    }

    fn take(&mut self, login: LoggedIn) {
        login.connection.send(self.to.opening.clone());
        let mut ticks = interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let current =
            Current { login, since: Instant::now(), ticks, ticks_since_ping: 0, silent_ticks: 0 };
        self.state.send_replace(current.as_state());
        self.current = Some(current);
    }

    fn fail(&mut self, occasion: Occasion, mut failure: LoginFailure) {
        log::warn!("{}", failure.message);
        if self.current.as_ref().is_some_and(|current| !current.is_silent()) {
            return;
        }
        let through_master = Occasion::Unattended(SshEntry::ThroughTheirMaster);
        if occasion == through_master {
            return self.plan(BETWEEN_LOOKS, through_master);
        }
        // A home folder may be away for a while, as during an upgrade.
        if failure.obstacle == LoginObstacle::Setup && matches!(occasion, Occasion::Unattended(_)) {
            failure.obstacle = LoginObstacle::Network;
        }
        match failure.obstacle {
            LoginObstacle::Network => self.plan_another(),
            LoginObstacle::NeedsUser | LoginObstacle::Interrupted => {
                self.plan(BETWEEN_LOOKS, through_master)
            }
            LoginObstacle::Setup => {}
        }
        if failure.obstacle == LoginObstacle::NeedsUser
            && matches!(occasion, Occasion::Unattended(_))
        {
            failure.message = format!("the link to {} is down", self.to.host);
        }
        self.state.send_replace(LinkState::Down(failure));
    }

    fn follow(&mut self, change: Change) {
        let Some(current) = &self.current else { return };
        let host = &self.to.host;
        let message = match &change {
            Change::CameBack => {
                self.state.send_replace(current.as_state());
                if self.asker.is_none() {
                    self.next = None;
                }
                return;
            }
            Change::FellSilent => format!("{host} has stopped answering"),
            Change::Closed(why) => format!("the link to {host} was lost{why}"),
        };
        log::warn!("{message}");
        // A link that keeps breaking at once is tried ever more seldom.
        if current.since.elapsed() > MINUTE {
            self.failures = 0;
        }
        let is_known = self.next.is_some();
        if !is_known {
            self.state.send_replace(LinkState::Down(LoginFailure {
                obstacle: LoginObstacle::Network,
                message,
            }));
        }
        current.login.connection.give_up_impatient();
        let is_awaited = current.login.connection.has_calls();
        if matches!(change, Change::Closed(_)) {
            self.current = None;
        } else if is_awaited {
            // A new connection would end the program that runs on this one.
            return;
        }
        if !is_known {
            self.plan_another();
        }
    }
}

/// Awaits the work, or waits for ever if there is none.
async fn or_never<T>(work: Option<impl Future<Output = T>>) -> T {
    match work {
        Some(work) => work.await,
        None => pending().await,
    }
}

impl Current {
    fn as_state(&self) -> LinkState {
        let LoggedIn { connection, master, greeting, ssh, .. } = &self.login;
        LinkState::Up(Way {
            connection: Arc::clone(connection),
            master: Arc::clone(master),
            greeting: greeting.clone(),
            group: ssh.group(),
        })
    }

    fn is_silent(&self) -> bool {
        self.silent_ticks >= TICKS_OF_SILENCE
    }

    /// Waits until it closes, falls silent or comes back. Dropping the future loses nothing.
    async fn change(&mut self) -> Change {
        loop {
            tokio::select! {
                fault = &mut self.login.closed => {
                    let said = self.login.connection.take_errors().pop();
                    let why = fault.ok().flatten().map(|fault| fault.to_string()).or(said);
                    let why = why.map(|why| format!(" ({})", fit(&why, 200, '~')));
                    return Change::Closed(why.unwrap_or_default());
                }
                _ = self.ticks.tick() => if let Some(change) = self.tick() {
                    return change;
                },
            }
        }
    }

    fn tick(&mut self) -> Option<Change> {
        let was_silent = self.is_silent();
        let connection = &self.login.connection;
        self.silent_ticks = if connection.has_heard() { 0 } else { self.silent_ticks + 1 };
        self.ticks_since_ping += 1;
        if self.ticks_since_ping >= TICKS_BETWEEN_PINGS && !was_silent {
            self.ticks_since_ping = 0;
            connection.send(Message::new(0, PING, &()));
        }
        match (was_silent, self.is_silent()) {
            (false, true) => Some(Change::FellSilent),
            (true, false) => Some(Change::CameBack),
            _ => None,
        }
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        self.login.connection.give_up_all();
    }
}
