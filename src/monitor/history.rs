//! Finished jobs from accounting. After the first call, only the time since the last one is asked for.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use crate::model::filter::Scope;
use crate::model::identity::{is_same, submit_times};
use crate::model::job::Job;
use crate::model::restarts;
use crate::model::state::JobState;
use crate::model::units::{MINUTE, Timestamp, between};
use crate::query::schedule::rest_after;
use crate::query::store::{Reading, Update};
use crate::query::{Answer, FailureKind, Query};

pub const DEFAULT_SPAN: Duration = Duration::from_secs(7 * 86_400);
/// Records arrive late, so each call looks back this far before the previous one.
const OVERLAP: Duration = Duration::from_secs(120);
/// Keeps the command line of `sacct` short.
const IDS_PER_CALL: usize = 1000;

/// The jobs that accounting has reported for a span of time, and when to ask it again.
#[derive(Debug)]
pub struct History {
    pub scope: Scope,
    /// Later than was asked for, if the site allows only shorter spans.
    pub since: Timestamp,
    pub shortened: bool,
    pub reading: Reading,
    pub unreadable: usize,
    /// In order of `key`. A plain list takes half the room of a tree.
    jobs: Vec<Job>,
    answered_at: Option<Timestamp>,
    pause: Duration,
    /// When the steady clock began, by the time of day as it last stood.
    began: Option<Timestamp>,
}

impl History {
    pub fn new(scope: Scope, since: Timestamp) -> Self {
        Self {
            scope,
            since,
            shortened: false,
            reading: Reading::default(),
            unreadable: 0,
            jobs: Vec::new(),
            answered_at: None,
            pause: MINUTE,
            began: None,
        }
    }

    fn query(&self) -> Query {
        let since = match self.answered_at {
            Some(at) => self.since.max(at - OVERLAP),
            None => self.since,
        };
        Query::History(self.scope.clone(), since)
    }

    /// Gives the query to ask now, if one is due.
    pub fn due(&self, now: Timestamp) -> Option<Query> {
        if self.answered_at.is_some_and(|at| between(at, now) < self.pause) {
            return None;
        }
        Some(self.query())
    }

    /// Notices a clock that has jumped back, and then asks for the whole span again: the time since
    /// the last call would leave jobs out.
    pub fn note_time(&mut self, now: Timestamp, steady: Duration) {
        let began = now - steady;
        if self.began.replace(began).is_some_and(|earlier| between(began, earlier) > MINUTE) {
            self.answered_at = None;
        }
    }

    /// Makes the next query due at once.
    pub fn expire(&mut self, now: Timestamp) {
        self.answered_at = self.answered_at.map(|at| at.min(now - self.pause));
    }

    /// Takes a reply. Returns whether the span was refused, and a shorter one is now due.
    pub fn apply(&mut self, mut update: Update, now: Timestamp) -> bool {
        let Query::History(scope, since) = &update.query else {
            return false;
        };
        if *scope != self.scope || *since < self.since {
            return false;
        }
        let span = between(self.since, now);
        if let Err(failure) = &update.answered.result
            && failure.kind == FailureKind::TooWide
            && span > MINUTE
        {
            self.since = now - span / 2;
            self.shortened = true;
            return true;
        }
        self.pause = rest_after(update.answered.took).max(MINUTE);
        if let Ok(Answer::Jobs(listing)) = &mut update.answered.result {
            // What an earlier call lost is still missing.
            self.unreadable = self.unreadable.max(listing.unreadable());
            self.add(std::mem::take(&mut Arc::make_mut(listing).rows));
            self.answered_at = Some(now);
        }
        self.reading.apply(update.answered, update.fresh_for.map(|_| 3 * self.pause));
        false
    }

    /// Takes readings of jobs, in place of what earlier calls gave for them.
    fn add(&mut self, mut jobs: Vec<Job>) {
        let mut is_replaced = vec![false; self.jobs.len()];
        for job in &mut jobs {
            for index in self.up_to(job).rev() {
                if !restarts::are_of_one_job(&self.jobs[index], job) {
                    break;
                }
                restarts::join(job, self.jobs[index].clone());
                is_replaced[index] = true;
            }
        }
        let mut is_replaced = is_replaced.into_iter();
        self.jobs.retain(|_| is_replaced.next() != Some(true));
        if self.jobs.is_empty() {
            self.jobs = jobs;
        } else {
            self.jobs.append(&mut jobs);
        }
        self.jobs.sort_unstable_by_key(key);
        self.jobs.dedup_by_key(|job| key(job));
    }

    /// Where the jobs are that have this one's raw id, and were submitted no later.
    fn up_to(&self, job: &Job) -> Range<usize> {
        let first = self.jobs.partition_point(|known| known.raw_id < job.raw_id);
        first..self.jobs.partition_point(|known| key(known) <= key(job))
    }

    /// Gives the queries for the records that a span may leave out: a requeued job's runs from
    /// before it, and the end of one that was cancelled before it could start again.
    pub fn missing_records(&self) -> Vec<Query> {
        let may_lack_some = |job: &&Job| {
            let began = submit_times(job).map(|(first, _)| first);
            let is_from_before = job.is_finished() && began <= Some(self.since + OVERLAP);
            is_from_before || (restarts::may_go_on(job) && job.state != JobState::Timeout)
        };
        let ids: BTreeSet<u32> =
            self.jobs.iter().filter(may_lack_some).map(|job| job.id.base).collect();
        Vec::from_iter(ids).chunks(IDS_PER_CALL).map(|ids| Query::Outcomes(ids.to_vec())).collect()
    }

    /// Takes the answer to one of `missing_records`. It has no steps, so what is known is kept.
    pub fn add_missing(&mut self, records: &[Job]) {
        for record in records.iter().filter(|record| !record.earlier_records().is_empty()) {
            let Some(index) = self.up_to(record).last() else { continue };
            let known = &self.jobs[index];
            if !restarts::are_of_one_job(known, record) {
                continue;
            }
            let mut job = known.clone();
            if known.submitted != record.submitted {
                job = record.clone();
                job.detail.get_or_insert_default().earlier_records.clear();
                restarts::join(&mut job, known.clone());
            }
            restarts::join(&mut job, record.clone());
            self.jobs[index] = job;
        }
    }

    /// The runs that a queued job had before it was last requeued. The queue does not keep those.
    pub fn earlier_runs<'a>(&'a self, job: &'a Job) -> impl Iterator<Item = &'a Job> {
        let known = if job.has_restarts() { &self.jobs[self.up_to(job)] } else { &[] };
        let runs = known.iter().filter(|known| is_same(known, job)).flat_map(Job::runs);
        runs.filter(|run| run.submitted < job.submitted)
    }

    pub fn jobs_mut(&mut self) -> impl Iterator<Item = &mut Job> {
        self.jobs.iter_mut()
    }

    /// Lists the finished jobs that `keep` accepts, the newest first.
    pub fn finished(&self, keep: impl Fn(&Job) -> bool) -> Vec<&Job> {
        let in_span = |job: &Job| job.ended.is_none_or(|ended| ended >= self.since);
        let mut jobs: Vec<&Job> =
            self.jobs.iter().filter(|job| job.is_finished() && in_span(job) && keep(job)).collect();
        jobs.sort_by_key(|job| std::cmp::Reverse((job.ended, job.id.key())));
        jobs
    }
}

/// Tells jobs apart, though ids are reused.
fn key(job: &Job) -> (u32, Option<Timestamp>) {
    (job.raw_id, job.submitted)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::listing::Listing;
    use crate::query::Failure;
    use crate::testing::{answered, at, job};

    fn answer(history: &mut History, now: i64, result: Result<Vec<Job>, FailureKind>) -> bool {
        let result = result
            .map(|jobs| Listing::from(jobs).into())
            .map_err(|cause| Failure { kind: cause, message: String::new() });
        let answered = answered(result, now.cast_unsigned());
        history.apply(
            Update { query: history.due(at(now)).unwrap(), answered, fresh_for: None },
            at(now),
        )
    }

    #[test]
    fn after_the_clock_jumps_back_the_whole_span_is_asked_for() {
        let mut history = History::new(Scope::Mine, at(0));
        history.note_time(at(9000), Duration::ZERO);
        answer(&mut history, 9000, Ok(Vec::new()));
        history.note_time(at(9010), Duration::from_secs(10));
        assert_eq!(history.due(at(9010)), None);
        history.note_time(at(5420), Duration::from_secs(20));
        assert_eq!(history.due(at(5420)), Some(Query::History(Scope::Mine, at(0))));
    }

    #[test]
    fn later_calls_ask_only_for_what_is_new_and_add_to_it() {
        let mut history = History::new(Scope::Mine, at(0));
        answer(&mut history, 9000, Ok(vec![job("1", "CD"), job("2", "R")]));
        assert_eq!((history.due(at(9059)), history.finished(|_| true).len()), (None, 1));
        assert_eq!(history.due(at(9060)), Some(Query::History(Scope::Mine, at(8880))));
        answer(&mut history, 9060, Ok(vec![job("2", "F")]));
        assert_eq!(history.finished(|_| true).len(), 2);
    }

    #[test]
    fn the_runs_of_a_requeued_job_are_joined_across_calls() {
        let run = |state, from: i64| Job {
            submitted: Some(at(from)),
            started: Some(at(from)),
            ended: Some(at(from + 500)),
            ..job("1", state)
        };
        let mut history = History::new(Scope::Mine, at(0));
        answer(&mut history, 1000, Ok(vec![run("PR", 400)]));
        for now in [1500, 1560] {
            answer(&mut history, now, Ok(vec![run("CD", 900)]));
            let [job] = history.finished(|_| true)[..] else { panic!("{history:?}") };
            assert_eq!((&job.state, job.runs().count()), (&JobState::Completed, 2));
        }
    }

    #[test]
    fn a_span_that_the_site_refuses_is_halved() {
        let mut history = History::new(Scope::Mine, at(0));
        assert!(answer(&mut history, 8000, Err(FailureKind::TooWide)));
        assert_eq!((history.since, history.shortened), (at(4000), true));
    }

    #[test]
    fn a_slow_call_earns_a_longer_pause() {
        let mut history = History::new(Scope::Mine, at(0));
        let mut answered = answered(Ok(Listing::<Job>::default().into()), 0);
        answered.took = Duration::from_secs(2);
        history.apply(Update { query: history.query(), answered, fresh_for: None }, at(0));
        assert!(history.due(at(99)).is_none() && history.due(at(100)).is_some());
    }
}
