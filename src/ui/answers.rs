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
use crate::query::schedule::pace;
use crate::query::schedule::{Pace, Want};
use crate::query::{Local, Query};

/// A shared file system may show a job's last lines this long after it ends.
const LOG_LAG: Duration = Duration::from_secs(20);

#[derive(Debug)]
pub struct Explained {
    pub why: Explanation,
    pub unchecked: Vec<String>,
    /// Something that it needs is still on its way.
    pub provisional: bool,
    asked: Vec<Query>,
}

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
        let is_log = matches!(query, Query::Local(Local::Log(_)));
        self.explained
            .borrow_mut()
            .retain(|_, explained| is_log && !explained.asked.contains(query));
    }
}

impl App {
    pub fn with_readings<T>(
        &self,
        job: &Job,
        depth: Depth,
        work_out: impl FnOnce(&Readings<'_>) -> T,
    ) -> T {
        let readings =
            Readings::new(&self.monitor.store, &self.monitor.me, self.now, self.zone, depth);
        let answer = work_out(&readings);
        self.want(job, &readings.asked());
        answer
    }

    pub fn explain(&self, job: &Job, depth: Depth) -> Rc<Explained> {
        let work_out = || {
            let readings =
                Readings::new(&self.monitor.store, &self.monitor.me, self.now, self.zone, depth);
            Rc::new(Explained {
                why: explain(job, &readings),
                unchecked: readings.gaps(),
                provisional: readings.is_incomplete(),
                asked: readings.asked(),
            })
        };
        let explained = Rc::clone(
            self.answers
                .explained
                .borrow_mut()
                .entry((job.id.key(), depth))
                .or_insert_with(work_out),
        );
        self.want(job, &explained.asked);
        explained
    }

    /// What a row of a list may cost: other people's jobs are not worth any calls.
    pub fn glance_at(&self, job: &Job) -> Rc<Explained> {
        self.explain(
            job,
            if job.uid == Some(self.monitor.me.uid) { Depth::Glance } else { Depth::Free },
        )
    }

    fn want(&self, job: &Job, queries: &[Query]) {
        let may_grow = |query: &Query| {
            let read_at = self
                .monitor
                .store
                .reading(query)
                .and_then(|reading| reading.age(self.steady))
                .map(|age| self.now - age);
            job.phase() == Phase::Running
                || job.ended.zip(read_at).is_some_and(|(ended, read_at)| read_at < ended + LOG_LAG)
        };
        let mut wants = self.answers.wants.borrow_mut();
        for query in queries {
            let following = matches!(query, Query::Local(Local::Log(_))) && may_grow(query);
            let want = Want(query.clone(), if following { Pace::Following } else { pace(query) });
            if !wants.contains(&want) {
                wants.push(want);
            }
        }
    }
}
