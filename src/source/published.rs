//! Reads what the site's publisher has written. Slurm signs nothing, so all trust is in the files' owner.

use std::collections::{BTreeMap, HashMap};
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use chrono::Utc;
use nix::unistd::User;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::Reply;
use super::kept::KeptReply;
use crate::config::PublishedFolder;
use crate::host::hurried::Hurried;
use crate::host::sealed;
use crate::model::filter::Scope;
use crate::model::units::{MINUTE, Timestamp, between, brief};
use crate::query::Query;

/// The name of the file that says when each user's jobs last changed.
pub const CHANGES: &str = "changes";
/// A publication counts for this many of its periods, and never for longer than `MOST_AGE`.
const PERIODS: u32 = 3;
const MOST_AGE: Duration = Duration::from_secs(600);
/// How far the publisher's clock may be ahead.
const SKEW: Duration = Duration::from_secs(2);

/// The header of each published file.
#[derive(Debug, Serialize, Deserialize)]
pub struct Publication {
    pub cluster: String,
    /// The pause until it is written again.
    pub period: Duration,
    pub reply: KeptReply,
}

/// When the publisher first saw each user's jobs as they are now.
#[derive(Debug, Serialize, Deserialize)]
pub struct Changes {
    /// For those who are not listed.
    pub since: Timestamp,
    pub users: HashMap<u32, Timestamp>,
}

/// The publisher's word that the user's jobs stayed as they were between two times.
#[derive(Debug, Clone, Copy)]
pub struct Unchanged {
    pub from: Timestamp,
    pub until: Timestamp,
}

/// The query whose published reply holds the answer to this one.
pub fn source_of(query: &Query) -> Option<Query> {
    match query {
        Query::Jobs(Scope::Everyone) | Query::Roster { .. } | Query::Backlog => {
            Some(Query::PublicJobs)
        }
        Query::Partitions | Query::PartitionRules | Query::Nodes => Some(query.clone()),
        _ => None,
    }
}

/// A reader of the folder that the configuration names.
pub struct Published {
    owned: Arc<OwnedFolder>,
    hurried: Hurried,
    /// When each file could last be used.
    last_good: Mutex<HashMap<&'static str, Instant>>,
}

/// The folder, and the user to whom its files must belong.
struct OwnedFolder {
    folder: PathBuf,
    owner: String,
    uid: OnceLock<u32>,
}

impl Published {
    pub fn new(PublishedFolder { folder, owner }: PublishedFolder) -> Self {
        let owned = Arc::new(OwnedFolder { folder, owner, uid: OnceLock::new() });
        Self { owned, hurried: Hurried::default(), last_good: Mutex::default() }
    }

    /// Gives the reply in the file of this name, or says why it cannot be used.
    pub async fn read(&self, name: &'static str, cluster: &str) -> io::Result<Reply> {
        let owned = Arc::clone(&self.owned);
        let cluster = cluster.to_owned();
        let reply = self.hurried.run(move || owned.read(name, &cluster)).await?;
        self.last_good().insert(name, Instant::now());
        Ok(reply)
    }

    /// Says what is wrong with some files, each cause once. It is empty if nothing is.
    pub fn describe(&self, files: &[(&str, Option<io::Error>)]) -> String {
        let mut names_by_cause: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        for (name, error) in files {
            if let Some(error) = error {
                names_by_cause.entry(error.to_string()).or_default().push(name);
            }
        }
        let folder = self.owned.folder.display();
        let line = |(cause, names): (String, Vec<&str>)| {
            format!("{} in {folder}: {cause}", names.join(", "))
        };
        names_by_cause.into_iter().map(line).collect::<Vec<_>>().join("; ")
    }

    pub async fn unchanged(&self, uid: u32, cluster: &str) -> io::Result<Unchanged> {
        let reply = self.read(CHANGES, cluster).await?;
        let changes: Changes = serde_json::from_slice(&reply.output.stdout)?;
        let from = changes.users.get(&uid).copied().unwrap_or(changes.since);
        Ok(Unchanged { from, until: reply.at - reply.took })
    }

    /// How long to put off a call that a file no longer spares. Its readers have come to ask at one time.
    pub fn jitter(&self, name: &str, most: Duration) -> Duration {
        match self.last_good().remove(name) {
            Some(used) if used.elapsed() < MOST_AGE + MINUTE => most.mul_f64(fastrand::f64()),
            _ => Duration::ZERO,
        }
    }

    fn last_good(&self) -> MutexGuard<'_, HashMap<&'static str, Instant>> {
        self.last_good.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl OwnedFolder {
    fn read(&self, name: &str, cluster: &str) -> io::Result<Reply> {
        let file = sealed::open::<Publication>(&self.folder.join(name), |file| self.check(file))?;
        file.header.check(cluster, Utc::now())?;
        let (publication, stdout) = file.read()?;
        Ok(publication.reply.into_reply(stdout))
    }

    fn check(&self, file: &Metadata) -> io::Result<()> {
        if file.uid() != self.uid()? {
            return Err(io::Error::other(format!("it does not belong to {}", self.owner)));
        }
        if file.mode() & 0o022 != 0 {
            return Err(io::Error::other("others can write it"));
        }
        Ok(())
    }

    fn uid(&self) -> io::Result<u32> {
        if let Some(uid) = self.uid.get() {
            return Ok(*uid);
        }
        let unknown = || io::Error::other(format!("there is no user {}", self.owner));
        let owner = User::from_name(&self.owner)?.ok_or_else(unknown)?;
        Ok(*self.uid.get_or_init(|| owner.uid.as_raw()))
    }
}

impl Publication {
    fn check(&self, cluster: &str, now: Timestamp) -> io::Result<()> {
        if self.cluster != cluster {
            let other = &self.cluster;
            return Err(io::Error::other(format!("it is of the cluster {other}, not {cluster}")));
        }
        if self.reply.age(now + SKEW).is_none() {
            return Err(io::Error::other("it is dated in the future"));
        }
        let age = between(self.reply.began + self.reply.took, now);
        if age > self.period.saturating_mul(PERIODS).saturating_add(self.reply.took).min(MOST_AGE) {
            return Err(io::Error::other(format!("it is {} old", brief(age))));
        }
        Ok(())
    }
}
