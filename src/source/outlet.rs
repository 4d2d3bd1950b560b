//! Writes the cluster-wide readings into a folder that every user can read.

use std::collections::HashMap;
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use nix::fcntl::{Flock, FlockArg};
use nix::unistd::getuid;

use super::kept::KeptReply;
use super::published::{CHANGES, Changes, Publication};
use super::{Reply, Source};
use crate::host::sealed;
use crate::model::units::{Timestamp, between};
use crate::query::Query;
use crate::scheduler::slurm::{self, public};

const READABLE: u32 = 0o644;
/// A user whose last job has left the queue stays listed for this long. No reading of theirs is trusted longer.
const REMEMBERED: Duration = Duration::from_secs(3600);

/// The folder of the one publisher that writes there.
pub struct Outlet {
    folder: PathBuf,
    cluster: String,
    _only_writer: Flock<File>,
    users: HashMap<u32, UserJobs>,
    /// When the queue was first read.
    since: Option<Timestamp>,
}

/// One user's jobs, as they were last seen.
struct UserJobs {
    /// `None` if they have none.
    fingerprint: Option<u64>,
    changed: Timestamp,
}

impl Outlet {
    /// Checks and locks the folder. From now on, `source` keeps its replies for this.
    pub fn open(folder: &Path, cluster: &str, source: &Source) -> Result<Self> {
        source.replies.get_or_init(Mutex::default);
        if !folder.exists() {
            fs::create_dir(folder).context("it cannot be made")?;
            fs::set_permissions(folder, Permissions::from_mode(0o755))?;
        }
        let opened = File::open(folder)?;
        let found = opened.metadata()?;
        if !found.is_dir() || found.uid() != getuid().as_raw() {
            bail!("it is not a folder of your own");
        }
        if found.mode() & 0o022 != 0 {
            bail!("others can write in it");
        }
        if found.mode() & 0o011 == 0 {
            bail!("no other user can enter it");
        }
        tempfile::tempfile_in(folder).context("it cannot be written")?;
        let Ok(lock) = Flock::lock(opened, FlockArg::LockExclusiveNonblock) else {
            bail!("another publisher is writing there");
        };
        Ok(Self {
            folder: folder.to_owned(),
            cluster: cluster.to_owned(),
            _only_writer: lock,
            users: HashMap::new(),
            since: None,
        })
    }

    /// Publishes the latest reply to a query, which must have been read without fault.
    pub fn write(&mut self, source: &Source, query: &Query, period: Duration) -> Result<()> {
        let replies = source.replies.get_or_init(Mutex::default);
        let reply = replies.lock().unwrap_or_else(PoisonError::into_inner).remove(query);
        let mut reply = reply.context("it has no reply")?;
        reply.output.stderr.clear();
        let kept = KeptReply::of(&reply, reply.at - reply.took).context("it has no reply")?;
        let header = Publication { cluster: self.cluster.clone(), period, reply: kept };
        let Reply { layout, output, .. } = &reply;
        let body = slurm::tool(query)
            .and_then(|tool| public::stdout(tool, query, layout, &output.stdout))
            .context("it is not for everyone")?;
        sealed::write(&self.folder.join(query.kind()), READABLE, &header, &body)?;
        if *query == Query::PublicJobs
            && let Some(fingerprints) = public::fingerprints(layout, &output.stdout)
        {
            let changes = serde_json::to_vec(&self.changes(&fingerprints, reply.at))?;
            sealed::write(&self.folder.join(CHANGES), READABLE, &header, &changes)?;
        }
        Ok(())
    }

    fn changes(&mut self, fingerprints: &HashMap<u32, u64>, now: Timestamp) -> Changes {
        for &uid in fingerprints.keys() {
            self.users.entry(uid).or_insert(UserJobs { fingerprint: None, changed: now });
        }
        for (uid, jobs) in &mut self.users {
            let fingerprint = fingerprints.get(uid).copied();
            if jobs.fingerprint != fingerprint {
                *jobs = UserJobs { fingerprint, changed: now };
            }
        }
        self.users.retain(|_, jobs| {
            jobs.fingerprint.is_some() || between(jobs.changed, now) < REMEMBERED
        });
        Changes {
            since: *self.since.get_or_insert(now),
            users: self.users.iter().map(|(&uid, jobs)| (uid, jobs.changed)).collect(),
        }
    }

    /// Takes away what has been published of a query, so that its readers ask Slurm.
    pub fn withdraw(&mut self, query: &Query) -> io::Result<()> {
        let mut names = vec![query.kind()];
        if *query == Query::PublicJobs {
            names.push(CHANGES);
            self.since = None;
        }
        for name in names {
            match fs::remove_file(self.folder.join(name)) {
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }
}
