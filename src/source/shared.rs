//! One user's processes on one host make each call once, and read each other's replies. Whatever goes
//! wrong here costs only a call of one's own.

use std::io;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use chrono::Utc;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use super::Reply;
use super::kept::KeptReply;
use crate::host::debug_log::OrLog;
use crate::host::hurried::Hurried;
use crate::host::sealed::{self, Sealed};
use crate::host::shared_folder::{SharedFolder, Turn};
use crate::model::units::Timestamp;

const BETWEEN_LOOKS: Duration = Duration::from_millis(15);
/// Another process is given this long for its call, and twice what the last one took.
const PATIENCE: Duration = Duration::from_secs(2);
const MOST_PATIENCE: Duration = Duration::from_secs(20);
/// Pruning reads every file's age, so it follows only one write in this many.
const PRUNE_ODDS: u32 = 200;

/// What makes two calls the same, and which earlier replies will do.
#[derive(Debug, Clone)]
pub struct Sought {
    /// The first part of its file's name.
    pub kind: &'static str,
    /// All that the reply depends on.
    pub call: String,
    /// For a span of history, where it starts. A reply that goes back a little further will do.
    pub span_start: Option<Timestamp>,
    pub outlasts_actions: bool,
    /// A reply will do if it meets any of these.
    pub terms: Vec<Recency>,
}

/// How recent a reply must be.
#[derive(Debug, Clone, Copy)]
pub struct Recency {
    pub age: Duration,
    /// For a call that failed.
    pub age_of_failure: Duration,
    pub begun_after: Option<Timestamp>,
}

#[derive(Serialize, Deserialize)]
struct Header {
    call: String,
    span_start: Option<Timestamp>,
    reply: KeptReply,
}

/// What came of one look into the folder.
enum Look {
    Found(Reply),
    OwnTurn(Turn),
    /// Another process is making the call. The last one took this long.
    Busy(Duration),
}

/// Who made the call for a reply.
pub enum Obtained {
    Own(Reply),
    Reused(Reply),
}

impl Obtained {
    pub fn into_reply(self) -> Reply {
        let (Self::Own(reply) | Self::Reused(reply)) = self;
        reply
    }
}

/// This process's way to the folder.
#[derive(Default)]
pub struct Shared {
    folder: Arc<OnceLock<io::Result<SharedFolder>>>,
    hurried: Hurried,
    /// Its own latest action, which counts even if the folder could not be told.
    acted: Mutex<Option<Timestamp>>,
}

impl Shared {
    /// Gives a reply that will do, or else makes the call and leaves its reply for the others.
    pub async fn obtain(&self, sought: Sought, call: impl Future<Output = Reply>) -> Obtained {
        let sought = Arc::new(sought);
        let mut turn = None;
        if !sought.terms.is_empty() {
            match self.await_turn(&sought).await {
                Ok(Look::Found(reply)) => {
                    log::info!("took the reading {} of {}", sought.kind, reply.at);
                    return Obtained::Reused(reply);
                }
                Ok(Look::OwnTurn(own)) => turn = Some(own),
                Ok(Look::Busy(_)) => {}
                Err(error) => log::warn!("cannot share readings: {error}"),
            }
        }
        let began = Utc::now();
        let reply = Arc::new(call.await);
        if let Some(kept) = KeptReply::of(&reply, began) {
            let reply = Arc::clone(&reply);
            let keep = self.within(move |folder| sought.keep(folder, kept, &reply.output.stdout));
            keep.await.or_log("leave a reading for other processes");
        }
        drop(turn);
        Obtained::Own(Arc::unwrap_or_clone(reply))
    }

    /// Gives a reply that will do, if there is one now.
    pub async fn find(&self, sought: Sought) -> Option<Reply> {
        let acted = self.own_action();
        match self.within(move |folder| sought.look(folder, acted)).await.ok()? {
            Look::Found(reply) => Some(reply),
            Look::OwnTurn(_) | Look::Busy(_) => None,
        }
    }

    /// Looks until there is a reply or the turn to get one, or until its holder has had time enough.
    async fn await_turn(&self, sought: &Arc<Sought>) -> io::Result<Look> {
        let began = Instant::now();
        let acted = self.own_action();
        loop {
            let own = Arc::clone(sought);
            let look = self.within(move |folder| own.look(folder, acted)).await?;
            let Look::Busy(took) = look else { return Ok(look) };
            if began.elapsed() > (PATIENCE + took * 2).min(MOST_PATIENCE) {
                let name = sought.name();
                self.within(move |folder| folder.pass_over_holder(&name)).await?;
                return Ok(look);
            }
            sleep(BETWEEN_LOOKS).await;
        }
    }

    /// Drops the readings that an action or a launch has outdated.
    pub async fn note_action(&self) {
        let now = Utc::now();
        *self.acted.lock().unwrap_or_else(PoisonError::into_inner) = Some(now);
        self.within(move |folder| folder.note_action(now)).await.or_log("drop outdated readings");
    }

    /// When any of the user's processes last acted, as far as is known.
    pub async fn latest_action(&self) -> Option<Timestamp> {
        self.within(SharedFolder::latest_action).await.ok().flatten().max(self.own_action())
    }

    fn own_action(&self) -> Option<Timestamp> {
        *self.acted.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives the folder's path, or why it cannot be used.
    pub async fn check(&self) -> io::Result<String> {
        self.within(|folder| {
            tempfile::tempfile_in(folder.path())?;
            Ok(folder.path().display().to_string())
        })
        .await
    }

    async fn within<T: Send + 'static>(
        &self,
        work: impl FnOnce(&SharedFolder) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let folder = Arc::clone(&self.folder);
        self.hurried
            .run(move || match folder.get_or_init(SharedFolder::open) {
                Ok(folder) => work(folder),
                Err(error) => Err(io::Error::other(error.to_string())),
            })
            .await
    }
}

impl Sought {
    fn name(&self) -> String {
        format!("{}-{:08x}", self.kind, sealed::sum(self.call.as_bytes()))
    }

    fn look(&self, folder: &SharedFolder, own_action: Option<Timestamp>) -> io::Result<Look> {
        // The turn is taken first, so that a reply which comes just before it is not missed.
        let turn = folder.take_turn(&self.name())?;
        let acted = folder.latest_action()?.max(own_action);
        let kept: Option<Sealed<Header>> =
            sealed::open(&folder.path().join(self.name()), |_| Ok(())).ok();
        let took = kept.as_ref().map(|kept| kept.header.reply.took).unwrap_or_default();
        if let Some(kept) = kept
            && self.is_met_by(&kept.header, acted, Utc::now())
            && let Some((header, stdout)) = kept.read().ok_or_log("read a shared reading")
        {
            return Ok(Look::Found(header.reply.into_reply(stdout)));
        }
        Ok(turn.map_or(Look::Busy(took), Look::OwnTurn))
    }

    fn is_met_by(&self, header: &Header, acted: Option<Timestamp>, now: Timestamp) -> bool {
        let Header { call, span_start, reply } = header;
        let Some(age) = reply.age(now) else { return false };
        let is_outdated = !self.outlasts_actions && Some(reply.began) <= acted;
        let has_the_span = match (*span_start, self.span_start) {
            (Some(kept), Some(wanted)) => {
                kept <= wanted && wanted <= kept + (now - reply.began) + PATIENCE
            }
            _ => true,
        };
        let meets = |terms: &Recency| {
            let most = if reply.exit_status == 0 { terms.age } else { terms.age_of_failure };
            age < most && Some(reply.began) > terms.begun_after
        };
        *call == self.call && !is_outdated && has_the_span && self.terms.iter().any(meets)
    }

    fn keep(&self, folder: &SharedFolder, reply: KeptReply, stdout: &[u8]) -> io::Result<()> {
        let header = Header { call: self.call.clone(), span_start: self.span_start, reply };
        sealed::write(&folder.path().join(self.name()), 0o600, &header, stdout)?;
        if fastrand::u32(..PRUNE_ODDS) == 0 {
            folder.prune().or_log("remove old readings");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests;
