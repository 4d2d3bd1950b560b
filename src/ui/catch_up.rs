//! The jobs that ended while the user was away. It takes one call to accounting, as the dashboard
//! opens.

use std::cmp::Reverse;
use std::time::Duration;

use crate::model::fate::RowIndex;
use crate::model::identity::of_latest_job;
use crate::model::job::Job;
use crate::model::units::Timestamp;
use crate::query::schedule::{Pace, Want};
use crate::query::store::Update;
use crate::query::{Answer, Local, Query};

/// After a longer absence, History is the place to look.
const FURTHEST: Duration = Duration::from_secs(7 * 86_400);

/// How far catching up has come.
#[derive(Debug, Clone, PartialEq, Eq)]
enum Stage {
    /// The dashboard is for a wait or for some chosen jobs, or a reply failed. No look is noted.
    Off,
    /// Reading when the user last looked.
    AskingWhen,
    /// Asking accounting what has ended since then.
    AskingWhat(Timestamp),
    Done,
}

/// What has ended since the last look, and the time of this one.
#[derive(Debug)]
pub struct CatchUp {
    stage: Stage,
    pub since: Option<Timestamp>,
    /// Those that did not complete come first, and then the latest.
    pub jobs: Vec<Job>,
    pub is_dismissed: bool,
    opened: Timestamp,
}

impl CatchUp {
    pub fn new(is_wanted: bool, now: Timestamp) -> Self {
        let stage = if is_wanted { Stage::AskingWhen } else { Stage::Off };
        Self { stage, since: None, jobs: Vec::new(), is_dismissed: false, opened: now }
    }

    pub fn is_showing(&self) -> bool {
        !self.jobs.is_empty() && !self.is_dismissed
    }

    /// Returns the next query. A dashboard that is left open may not be looked at, so until the
    /// user quits, the time that is noted is that of its opening.
    pub fn want(&self, cluster: &str) -> Option<Want> {
        let query = match self.stage {
            Stage::Off => return None,
            Stage::AskingWhen => Query::Local(Local::LastLook(cluster.to_owned())),
            Stage::AskingWhat(since) => Query::Ended(since),
            Stage::Done => self.note(cluster, self.opened)?,
        };
        Some(Want(query, Pace::Once))
    }

    /// Returns the query that notes a look at `time`, once the last look has been caught up with.
    pub fn note(&self, cluster: &str, time: Timestamp) -> Option<Query> {
        if self.stage != Stage::Done {
            return None;
        }
        Some(Query::Local(Local::NoteLook(cluster.to_owned(), time.max(self.opened))))
    }

    pub fn awaits(query: &Query) -> bool {
        matches!(query, Query::Ended(_) | Query::Local(Local::LastLook(_) | Local::NoteLook(..)))
    }

    /// Takes a reply that it awaits. The `queue` knows better of the jobs that it still has, which
    /// may have been requeued.
    pub fn apply(&mut self, update: Update, queue: &[Job], now: Timestamp) {
        self.stage = match (&self.stage, update.answered.result) {
            (Stage::AskingWhen, Ok(Answer::Names(times))) => {
                match times.first().and_then(|time| time.parse::<Timestamp>().ok()) {
                    Some(time) if time < now => Stage::AskingWhat(time.max(now - FURTHEST)),
                    _ => Stage::Done,
                }
            }
            (&Stage::AskingWhat(since), Ok(Answer::Jobs(records))) => {
                let queue = RowIndex::of(queue);
                self.jobs.clear();
                for record in of_latest_job(&records.rows).iter() {
                    let row = queue.find(record, &record.id).filter(|row| row.id == record.id);
                    let job = row.unwrap_or(record);
                    if job.is_finished() {
                        self.jobs.push(job.clone());
                    }
                }
                self.jobs.sort_by_key(|job| (!job.has_failed(), job.phase(), Reverse(job.ended)));
                self.since = Some(since);
                Stage::Done
            }
            (Stage::Done, _) => Stage::Done,
            // The last look stands, so the next dashboard tries again.
            _ => Stage::Off,
        };
    }
}
