//! Lets an answer be written as if every reading were at hand. Whatever it looks up is noted, so
//! that the caller can fetch what was missing and ask again.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use foldhash::HashMap;

use super::Failure;
use crate::model::cluster::User;
use crate::model::detail::Detail;
use crate::model::fate::{Fate, RowIndex, fate};
use crate::model::filter::Scope;
use crate::model::id::JobId;
use crate::model::identity::{is_same, of_latest_job};
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::model::units::{Timestamp, Zone};
use crate::query::store::Store;
use crate::query::{Local, Payload, Query};

/// How much an answer may cost. Whatever is already in the store is used at any depth.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Depth {
    /// Asks for nothing.
    Free,
    /// For the rows of a list: only what many rows share, and files.
    Glance,
    Full,
}

/// The store as a question sees it. It notes each query that is needed, and each that failed.
pub struct Readings<'a> {
    pub store: &'a Store,
    pub me: &'a User,
    pub now: Timestamp,
    pub zone: Zone,
    pub depth: Depth,
    /// Each with its place in the order in which they were first needed.
    asked: RefCell<HashMap<Query, usize>>,
    gaps: RefCell<Vec<String>>,
    incomplete: Cell<bool>,
}

/// The result of looking for a job by its id.
pub enum Lookup {
    /// Several rows for an array or a heterogeneous job.
    Found(Vec<Job>),
    Unknown,
    /// It cannot be told, because this query failed.
    Unavailable(Query),
}

impl<'a> Readings<'a> {
    pub fn new(store: &'a Store, me: &'a User, now: Timestamp, zone: Zone, depth: Depth) -> Self {
        Self {
            store,
            me,
            now,
            zone,
            depth,
            asked: RefCell::default(),
            gaps: RefCell::default(),
            incomplete: Cell::new(false),
        }
    }

    /// The queries that the answer rests on.
    pub fn asked(&self) -> Vec<Query> {
        let asked = self.asked.borrow();
        let mut queries: Vec<&Query> = asked.keys().collect();
        queries.sort_by_cached_key(|query| asked[*query]);
        queries.into_iter().cloned().collect()
    }

    /// Whether something that was asked for has not come yet.
    pub fn is_incomplete(&self) -> bool {
        self.incomplete.get()
    }

    /// What could not be checked, each with the reason.
    pub fn gaps(&self) -> Vec<String> {
        self.gaps.borrow().clone()
    }

    pub fn note_gap(&self, subject: &str, why: &str) {
        let mut gaps = self.gaps.borrow_mut();
        if !gaps.iter().any(|known| known.starts_with(subject)) {
            gaps.push(format!("{subject} ({why})"));
        }
    }

    /// Looks up something that the answer is whole without, so that failing to find it is no gap.
    pub fn optionally<T>(&self, look_up: impl FnOnce() -> T) -> T {
        let known = self.gaps.borrow().len();
        let found = look_up();
        self.gaps.borrow_mut().truncate(known);
        found
    }

    /// The answer to a query, if it has come. Either way the query is noted, as far as the depth allows.
    pub fn need<T: Payload>(&self, query: Query) -> Option<&'a T> {
        let value = self.store.get::<T>(&query).map(Arc::as_ref);
        if self.depth >= cost(&query) {
            match (value, self.store.error(&query)) {
                (None, Some(failure)) => self.note_gap(query.subject(), &failure.message),
                (None, None) => self.incomplete.set(true),
                (Some(_), _) => {}
            }
            let mut asked = self.asked.borrow_mut();
            let place = asked.len();
            asked.entry(query).or_insert(place);
        }
        value
    }

    /// As `need`, for a reading without which there is no answer.
    pub fn require<T: Payload>(&self, query: Query) -> Result<&'a T, Failure> {
        self.need(query.clone()).ok_or_else(|| self.store.failure(&query))
    }

    /// As `require`, for an answer that outlives the store.
    pub fn shared<T: Payload>(&self, query: Query) -> Result<Arc<T>, Failure> {
        self.need::<T>(query.clone());
        self.store.require(&query).cloned()
    }

    /// As `need`, for a list. Rows that could not be read are noted as a gap.
    pub fn rows<T>(&self, query: Query) -> Option<&'a [T]>
    where
        Listing<T>: Payload,
    {
        let subject = query.subject();
        let listing = self.need::<Listing<T>>(query)?;
        if listing.broken_rows > 0 {
            self.note_gap(subject, "some rows cannot be read");
        }
        Some(&listing.rows)
    }

    pub fn is_mine(&self, job: &Job) -> bool {
        job.uid == Some(self.me.uid)
    }

    /// Finds the job that has an id now, or else the one that had it last.
    pub fn find(&self, id: &JobId) -> Lookup {
        let named = |rows: &[Job]| -> Vec<Job> {
            rows.iter()
                .filter_map(|job| {
                    Some(Job { id: job.named_by(std::slice::from_ref(id))?, ..job.clone() })
                })
                .collect()
        };
        if let Some(mine) = self.store.jobs(&Scope::Mine) {
            let found = named(&mine.rows);
            if !found.is_empty() {
                return Lookup::Found(found);
            }
        }
        for query in [Query::Jobs(Scope::Jobs(vec![id.clone()])), Query::Record(id.clone())] {
            match self.rows(query.clone()).map(named) {
                Some(found) if found.is_empty() => {}
                // Accounting may go on calling a job running after the queue has lost it.
                Some(found) if matches!(query, Query::Record(_)) => {
                    // The id may also have been the number of a task in an older array.
                    let latest =
                        found.iter().max_by_key(|job| job.submitted).map(|job| job.id.base);
                    let mut rows = of_latest_job(&found);
                    rows.retain(|job| Some(job.id.base) == latest);
                    return Lookup::Found(rows.into_iter().map(Job::departed).collect());
                }
                Some(found) => return Lookup::Found(found),
                None => return Lookup::Unavailable(query),
            }
        }
        Lookup::Unknown
    }

    /// A job's detail: its own, or else the queue's, or else accounting's.
    pub fn detail<'j>(&self, job: &'j Job) -> Option<&'j Detail>
    where
        'a: 'j,
    {
        job.detail.as_deref().or_else(|| {
            let queued = self
                .rows::<Job>(Query::Detail(job.raw_id))?
                .iter()
                .find(|row| row.raw_id == job.raw_id && is_same(job, row));
            queued.or_else(|| self.record(job))?.detail.as_deref()
        })
    }

    /// Accounting's record of a job that has ended, with what its steps used.
    pub fn record(&self, job: &Job) -> Option<&'a Job> {
        let records = self.rows::<Job>(Query::Record(job.id.clone()))?;
        let first =
            job.id.tasks().map_or(job.id.clone(), |tasks| JobId::task(job.id.base, tasks.first()));
        match fate(job, &first, &RowIndex::default(), &RowIndex::of(records)) {
            Fate::Ended(record) => Some(record),
            _ => None,
        }
    }

    pub fn user_name(&self, uid: u32) -> Option<&'a str> {
        self.need::<Vec<String>>(Query::Local(Local::UserName(uid)))?.first().map(String::as_str)
    }
}

/// The least depth at which a query is asked.
fn cost(query: &Query) -> Depth {
    match query {
        Query::Jobs(Scope::Mine)
        | Query::Backlog
        | Query::PartitionRules
        | Query::Qos
        | Query::Reservations
        | Query::Associations(_)
        | Query::Settings
        | Query::Local(_) => Depth::Glance,
        _ => Depth::Full,
    }
}
