//! Explanations and logs for what is being drawn. Drawing never waits for them: it notes what
//! they need, and shows more once that has come.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use super::app::App;
use crate::insight::why::{Explanation, explain};
use crate::model::id::JobKey;
use crate::model::job::Job;
use crate::model::state::Phase;
use crate::query::readings::{Depth, Readings};
use crate::query::schedule::{Pace, Want, pace};
use crate::query::{Local, Query};

/// A shared file system may show a job's last lines this long after it ends.
const LOG_LAG: Duration = Duration::from_secs(20);

/// The explanation of a job, as far as the readings so far allow one.
#[derive(Debug)]
pub struct Explained {
    pub why: Explanation,
    /// What could not be read, and so was not taken into account.
    pub unchecked: Vec<String>,
    /// Something that it needs is still on its way.
    pub provisional: bool,
    asked: Vec<Query>,
}

/// The explanations that have been worked out, and the queries that drawing has needed.
#[derive(Debug, Default)]
pub struct Answers {
    explained: RefCell<HashMap<(JobKey, Depth), Rc<Explained>>>,
    /// What the latest frame needed.
    wants: RefCell<Vec<Want>>,
}

impl Answers {
    pub fn begin_frame(&self) {
        self.wants.borrow_mut().clear();
    }

    pub fn wants(&self) -> Vec<Want> {
        self.wants.borrow().clone()
    }

    /// Drops the explanations that a reply to `query` may have changed.
    pub fn forget(&self, query: &Query) {
        let mut explained = self.explained.borrow_mut();
        if is_log(query) {
            explained.retain(|_, explained| !explained.asked.contains(query));
        } else {
            explained.clear();
        }
    }
}

impl App {
    /// Works something out about a job from the readings, and asks for those that it needed.
    pub fn with_readings<T>(
        &self,
        job: &Job,
        depth: Depth,
        work_out: impl FnOnce(&Readings<'_>) -> T,
    ) -> T {
        let readings = self.readings_to(depth);
        let answer = work_out(&readings);
        self.want(job, &readings.asked());
        answer
    }

    /// Explains a job, and keeps the explanation until a reply may have changed it.
    pub fn explain(&self, job: &Job, depth: Depth) -> Rc<Explained> {
        let mut known = self.answers.explained.borrow_mut();
        let explained = known
            .entry((job.id.key(), depth))
            .or_insert_with(|| Rc::new(self.explain_afresh(job, depth)));
        self.want(job, &explained.asked);
        Rc::clone(explained)
    }

    /// Explains a job cheaply enough for a row of a list. Other people's jobs are not worth any
    /// calls.
    pub fn glance_at(&self, job: &Job) -> Rc<Explained> {
        let is_own = job.uid == Some(self.monitor.me.uid);
        let depth = if is_own { Depth::Glance } else { Depth::Free };
        self.explain(job, depth)
    }

    fn explain_afresh(&self, job: &Job, depth: Depth) -> Explained {
        let readings = self.readings_to(depth);
        Explained {
            why: explain(job, &readings),
            unchecked: readings.gaps(),
            provisional: readings.is_incomplete(),
            asked: readings.asked(),
        }
    }

    fn readings_to(&self, depth: Depth) -> Readings<'_> {
        Readings::new(&self.monitor.store, &self.monitor.me, self.now, self.zone, depth)
    }

    /// Notes that this frame needs the queries about the job.
    fn want(&self, job: &Job, queries: &[Query]) {
        let mut wants = self.answers.wants.borrow_mut();
        for query in queries {
            let pace = match query {
                // A list stays open all day, in hundreds of copies.
                Query::Reservations if self.page.is_none() => Pace::Rarely,
                _ if is_log(query) && self.log_may_grow(job, query) => Pace::Following,
                _ => pace(query),
            };
            let want = Want(query.clone(), pace);
            if !wants.contains(&want) {
                wants.push(want);
            }
        }
    }

    /// Tells whether the job's log may get more lines than it had when it was last read.
    fn log_may_grow(&self, job: &Job, log: &Query) -> bool {
        if job.phase() == Phase::Running {
            return true;
        }
        if let Some(ended) = job.ended
            && let Some(reading) = self.monitor.store.reading(log)
            && let Some(age) = reading.age(self.steady)
        {
            return self.now - age < ended + LOG_LAG;
        }
        false
    }
}

fn is_log(query: &Query) -> bool {
    matches!(query, Query::Local(Local::Log(_)))
}
