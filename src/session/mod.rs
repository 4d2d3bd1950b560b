//! The one way to a cluster for the command line, the dashboard and Python. A `Session` asks once,
//! follows, acts, submits and attaches. Under a replay it rehearses whatever would change something.

pub mod act;
mod ask;
mod doctor;
pub mod edit;
pub mod follow;
pub mod poller;
mod publish;
pub mod questions;
pub mod shell;
mod submit;
pub mod viewing;

use std::sync::Arc;
use std::time::Duration;

use crate::host::link::Link;
use crate::insight::health::Patience;
use crate::model::cluster::User;
use crate::model::units::{Timestamp, Zone};
use crate::plan::dask::Manager;
use crate::query::Failure;
use crate::query::schedule::{Timing, back_off};
pub use crate::source::Performed;
use crate::source::remote::{Ask, SentReply};
use crate::source::{Clock, OldestReading, Source};

/// The pause before a second try. Later ones grow as those of a query do.
const FIRST_PAUSE: Duration = Duration::from_secs(1);

/// A source, with how often it may be asked and whom to tell of an outage. Clones share the source.
#[derive(Clone)]
pub struct Session {
    source: Arc<Source>,
    timing: Timing,
    /// How long a log may be silent before its job counts as stalled.
    patience: Patience,
    /// The greatest age of a reading that will do for a question that is asked once.
    most_age: Duration,
    /// Whether such a question waits for a lost link to come back.
    outlasts_loss: bool,
    warn: Arc<dyn Fn(&str) + Send + Sync>,
}

impl Session {
    /// Makes a session whose warnings go to the debug log, until `warning_with` says otherwise.
    pub fn new(source: Source, timing: Timing, patience: Patience) -> Self {
        let warn = Arc::new(|message: &str| log::warn!("{message}"));
        Self {
            source: Arc::new(source),
            timing,
            patience,
            most_age: Duration::ZERO,
            outlasts_loss: false,
            warn,
        }
    }

    /// The same session, with another way to tell the user what holds their work up.
    pub fn warning_with(&self, warn: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { warn: Arc::new(warn), ..self.clone() }
    }

    /// The same session at another interval, which the site's floor still bounds.
    pub fn every(&self, interval: Duration) -> Self {
        let interval = interval.max(self.timing.floor);
        let timing = Timing { interval, keeps_interval: true, ..self.timing };
        Self { timing, ..self.clone() }
    }

    /// The same session, for questions whose answers are only shown. Those keep to a floor that is set.
    pub fn for_display(&self) -> Self {
        let most_age = if self.timing.is_floor_set { self.timing.floor } else { Duration::ZERO };
        Self { most_age, ..self.clone() }
    }

    /// The same session, for a question in the middle of a wait, which a lost link must not end.
    pub fn through_loss(&self) -> Self {
        Self { outlasts_loss: true, ..self.clone() }
    }

    /// The link to the cluster, if that is on another host.
    pub fn link(&self) -> Option<&Link> {
        self.source.link()
    }

    /// Answers a query of slurmtop on another host.
    pub async fn serve(&self, ask: &Ask) -> Option<(SentReply, Vec<u8>)> {
        self.source.serve(ask).await
    }

    /// How old the readings so far are, at worst.
    pub fn oldest_reading(&self) -> Option<OldestReading> {
        self.source.oldest_reading()
    }

    pub fn warn(&self, message: &str) {
        (self.warn)(message);
    }

    pub fn timing(&self) -> Timing {
        self.timing
    }

    pub fn clock(&self) -> &Clock {
        &self.source.clock
    }

    pub fn now(&self) -> Timestamp {
        self.source.clock.now()
    }

    pub fn user(&self) -> &User {
        &self.source.user
    }

    pub fn zone(&self) -> Zone {
        self.source.zone
    }

    /// Whether actions and launches are only shown, so that there is nothing to confirm or to notify of.
    pub fn rehearses(&self) -> bool {
        self.source.is_replay()
    }

    /// Fails if the scheduler's commands are needed, and missing.
    pub fn require(&self, manager: Manager) -> Result<(), Failure> {
        self.source.require(manager)
    }

    pub async fn pause(&self, time: Duration) {
        self.clock().sleep_until(self.clock().uptime() + time).await;
    }

    /// Paces an action that is tried again after it has failed.
    pub fn tries(&self, most: u32) -> Tries<'_> {
        Tries { session: self, made: 0, most }
    }

    /// Why the recording stopped early, if it did.
    pub fn recording_error(&self) -> Option<String> {
        self.source.recording_error()
    }

    /// Gives what is still being written a moment to reach the disk.
    pub async fn finish(&self) {
        self.source.finish().await;
    }
}

/// The tries at one action, which back off as a query does in an outage.
pub struct Tries<'a> {
    session: &'a Session,
    made: u32,
    most: u32,
}

impl Tries<'_> {
    /// Waits until the next try is due, or returns `false` if there is none left. The first is due at once.
    pub async fn next(&mut self) -> bool {
        if self.made == self.most {
            return false;
        }
        if self.made > 0 {
            self.session.pause(back_off(FIRST_PAUSE, self.made)).await;
        }
        self.made += 1;
        true
    }
}
