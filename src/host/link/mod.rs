//! The link to slurmtop on another host, over the user's own ssh. It carries calls, each a few messages
//! both ways, and knows nothing of what they mean.

mod connection;
mod delta;
mod keeper;
mod login;
pub mod start;
pub mod wire;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::timeout;

pub use self::connection::CallPatience;
use self::connection::Connection;
use self::keeper::Keeper;
pub use self::login::{LoginFailure, LoginObstacle, await_prompts, end_prompts};
use self::start::OwnBinary;
use self::wire::{MORE, Message, PING, UNKNOWN};
use crate::host::debug_log::OrLog;
use crate::host::exec::ssh::{Master, SSH_FAILED, SshGroup};
use crate::query::{Failure, FailureKind};

/// How long the far side waits for the word to go ahead with a change. It is less than a silence that
/// is given up on, so a word that was held up in a frozen link changes nothing later.
pub const GO_AHEAD_WITHIN: Duration = Duration::from_secs(12);
/// What the user is told if that word does not come in time.
pub const NO_GO_AHEAD: &str = "the link was too slow to confirm it, so nothing was changed";

/// Where a link goes.
pub struct Destination {
    /// As ssh takes it.
    pub host: String,
    /// The path of slurmtop there, if it is not in a usual place.
    pub program: Option<String>,
    /// How long a login may take, if it does not prompt.
    pub deadline: Duration,
    /// The first message on each connection.
    pub opening: Message,
}

/// How a link stands.
#[derive(Clone)]
pub enum LinkState {
    LoggingIn,
    Up(Way),
    Down(LoginFailure),
}

/// A connection that works.
#[derive(Clone)]
pub struct Way {
    connection: Arc<Connection>,
    pub master: Arc<Master>,
    group: SshGroup,
    /// What the far side opened with.
    pub greeting: String,
}

/// A link, which logs in as soon as it is made. Clones share it, and it ends with the last.
#[derive(Clone)]
pub struct Link(Arc<LinkParts>);

struct LinkParts {
    to: Arc<Destination>,
    state: watch::Receiver<LinkState>,
    logins: mpsc::UnboundedSender<oneshot::Sender<()>>,
    calls_made: AtomicU64,
    /// What the user can do about a login that needs them.
    way_in: Mutex<&'static str>,
}

impl Link {
    pub fn to(destination: Destination) -> Self {
        let to = Arc::new(destination);
        let (tell, state) = watch::channel(LinkState::LoggingIn);
        let (logins, asked) = mpsc::unbounded_channel();
        tokio::spawn(Keeper::new(Arc::clone(&to), tell).run(asked));
        let way_in = Mutex::new("logging in again needs a terminal");
        Self(Arc::new(LinkParts { to, state, logins, calls_made: AtomicU64::new(0), way_in }))
    }

    pub fn host(&self) -> &str {
        &self.0.to.host
    }

    /// Tells of each change of state from now on.
    pub fn watch(&self) -> watch::Receiver<LinkState> {
        let mut state = self.0.state.clone();
        state.mark_unchanged();
        state
    }

    /// Waits for the outcome of the first login.
    pub async fn first_login(&self) -> Result<Way, LoginFailure> {
        self.wait_for(|state| match state {
            LinkState::LoggingIn => None,
            LinkState::Up(way) => Some(Ok(way.clone())),
            LinkState::Down(failure) => Some(Err(failure.clone())),
        })
        .await
    }

    /// Waits for a connection, however long that takes.
    pub async fn until_up(&self) -> Way {
        self.wait_for(|state| if let LinkState::Up(way) = state { Some(way.clone()) } else { None })
            .await
    }

    async fn wait_for<T>(&self, wanted: impl Fn(&LinkState) -> Option<T>) -> T {
        let mut state = self.watch();
        loop {
            if let Some(found) = wanted(&state.borrow_and_update()) {
                return found;
            }
            if state.changed().await.is_err() {
                return std::future::pending().await;
            }
        }
    }

    /// The connection, or why there is none.
    pub fn way(&self) -> Result<Way, Failure> {
        let way_in = *self.0.way_in.lock().unwrap_or_else(PoisonError::into_inner);
        let message = match &*self.0.state.borrow() {
            LinkState::Up(way) => return Ok(way.clone()),
            LinkState::LoggingIn => format!("logging in to {}", self.host()),
            LinkState::Down(LoginFailure { obstacle, message }) => match obstacle {
                LoginObstacle::Network => format!("{message}; trying again"),
                LoginObstacle::NeedsUser | LoginObstacle::Interrupted => {
                    format!("{message}; {way_in}")
                }
                LoginObstacle::Setup => message.clone(),
            },
        };
        Err(Failure { kind: FailureKind::Outage, message })
    }

    /// Why there is no connection, unless that is only because the first login is under way.
    pub fn trouble(&self) -> Option<String> {
        if matches!(*self.0.state.borrow(), LinkState::LoggingIn) {
            return None;
        }
        Some(self.way().err()?.message)
    }

    /// Whether it is down, and will stay so until the user logs in.
    pub fn needs_user(&self) -> bool {
        let state = self.0.state.borrow();
        matches!(&*state, LinkState::Down(failure) if failure.obstacle != LoginObstacle::Network)
    }

    /// Sets the words that tell the user how to log in again.
    pub fn offer(&self, way_in: &'static str) {
        *self.0.way_in.lock().unwrap_or_else(PoisonError::into_inner) = way_in;
    }

    /// Tries a login now, which may prompt. The terminal must be free.
    pub async fn log_in(&self) {
        let (asker, is_over) = oneshot::channel();
        self.0.logins.send(asker).or_log("ask for a login");
        // Nothing is sent; the keeper hangs up.
        is_over.await.ok();
    }

    /// Begins a call. `first` makes its first message, from its number.
    pub fn call(
        &self,
        patience: CallPatience,
        first: impl FnOnce(u64) -> Message,
    ) -> Result<LinkCall, Failure> {
        let connection = self.way()?.connection;
        let id = self.0.calls_made.fetch_add(1, Relaxed) + 1;
        let messages = connection.listen(id, patience);
        connection.send(first(id));
        Ok(LinkCall { link: self.clone(), connection, id, messages })
    }

    /// Runs `slurmtop serve` there a second time, on the user's terminal, and returns its exit status.
    pub async fn attach(&self, arguments: &str) -> Result<u8> {
        let line = start::line(self.0.to.program.as_deref(), arguments);
        let way = self.way()?;
        // While a call is open, a silent connection is waited for, and not replaced.
        let _open = self.call(CallPatience::UntilClosed, |_| Message::new(0, PING, &()))?;
        let status = way.master.attach(self.host(), &line, way.group).await?;
        if i32::from(status) == SSH_FAILED {
            // The master's own end is seen a moment after that of its session.
            timeout(Duration::from_millis(300), self.watch().changed()).await.ok();
            let is_same = self.way().is_ok_and(|now| Arc::ptr_eq(&now.connection, &way.connection));
            ensure!(is_same, "the link to {} was lost", self.host());
        }
        Ok(status)
    }

    fn too_old(&self) -> Failure {
        #[derive(Default, serde::Deserialize)]
        struct Built {
            version: String,
            machine: String,
        }
        let greeting = self.way().map(|way| way.greeting).unwrap_or_default();
        let Built { version, machine } = serde_json::from_str(&greeting).unwrap_or_default();
        let advice = start::replace_advice(
            self.host(),
            self.0.to.program.as_deref(),
            &machine,
            OwnBinary::MayRun,
        );
        let message =
            format!("slurmtop {version} on {} is too old for this. {advice}", self.host());
        Failure { kind: FailureKind::Withheld, message }
    }
}

/// One exchange with the far side. It does not outlive the connection that it began on.
pub struct LinkCall {
    link: Link,
    connection: Arc<Connection>,
    id: u64,
    messages: mpsc::Receiver<Message>,
}

impl LinkCall {
    pub fn send(&self, body: &impl Serialize) {
        self.connection.send(Message::new(self.id, MORE, body));
    }

    /// Waits for the next message, and gives its body and its bytes. One that this version cannot
    /// read is a failure. Dropping the future loses nothing.
    pub async fn next<T: DeserializeOwned>(&mut self) -> Result<(T, Vec<u8>), Failure> {
        let host = self.link.host();
        let Some(message) = self.messages.recv().await else {
            let replaced = Failure {
                kind: FailureKind::Outage,
                message: format!("the link to {host} was lost"),
            };
            return Err(self.link.way().err().unwrap_or(replaced));
        };
        if message.kind == UNKNOWN {
            return Err(self.link.too_old());
        }
        match message.body() {
            Ok(body) => Ok((body, message.bytes)),
            Err(error) => Err(Failure {
                kind: FailureKind::Withheld,
                message: format!(
                    "cannot read what slurmtop on {host} sent, which may be much newer than this \
                     one: {error}"
                ),
            }),
        }
    }
}

impl Drop for LinkCall {
    fn drop(&mut self) {
        self.connection.forget(self.id);
    }
}
