//! What the dashboard does with each reply, and how it makes its lists anew.

use std::sync::Arc;
use std::time::Duration;

use super::app::{App, Page};
use super::catch_up::CatchUp;
use super::jobs::index::not_yet_listed;
use super::runs_view::CellValue;
use super::view::View;
use super::views::Views;
use crate::model::filter::Owner;
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::model::state::JobState;
use crate::monitor::Monitor;
use crate::monitor::health::timed_out;
use crate::monitor::wait::WaitEvent;
use crate::output::waiting::stuck_message;
use crate::query::readings::{Depth, Readings};
use crate::query::store::Update;
use crate::query::{Local, Query};

impl App {
    /// Takes a reply, and works out again whatever rests on it.
    pub fn apply(&mut self, update: Update, uptime: Duration) {
        let query = update.query.clone();
        let answered = update.answered.result.is_ok();
        if CatchUp::awaits(&query) {
            let queue = self.monitor.ledger.queue().map_or(&[][..], |queue| &queue.rows);
            self.catch_up.apply(update, queue, self.now);
            if matches!(query, Query::Ended(_)) {
                self.list_jobs();
            }
            return;
        }
        match (&query, &mut self.page) {
            (Query::History(..), _) => _ = self.views.history.apply(update, self.now),
            (Query::Local(Local::Log(_)), Some(Page::Log(log)))
                if log.pending().as_ref() == Some(&query) =>
            {
                return self.notices.extend(log.receive(update.answered.result));
            }
            _ => {
                for event in self.monitor.apply(update, uptime) {
                    if let WaitEvent::Stuck(job, stuck, why) = event {
                        self.notices.push(stuck_message(&job, stuck, why.as_deref()));
                    }
                }
            }
        }
        if let Query::Local(Local::Digests(_)) = query {
            return self.views.runs.arrange(&self.monitor);
        }
        self.answers.forget(&query);
        if self.cautions.depend_on(&query) {
            self.cautions.rebuild(&self.monitor, self.now, self.zone);
        }
        self.has_begun = self.has_begun || self.has_first_screen();
        match (&query, self.monitor.store.partitions()) {
            (Query::Partitions, Some(groups)) if answered => {
                self.partitions.show(&self.filter.partitions_of(&groups.rows))
            }
            (Query::Outcomes(_), _) => self.list_jobs(),
            (Query::History(..), _) if self.view == View::Timeline => self.list_jobs(),
            (Query::Jobs(_), _)
                if query == Query::Jobs(self.scope()) || query == self.monitor.jobs_query() =>
            {
                self.list_jobs()
            }
            _ => {}
        }
        if self.views.depends_on(self.view, &query) {
            self.rebuild_view();
        } else if self.view == View::History && self.views.causes_need(&query) {
            self.views.find_causes(&self.monitor, self.now, self.zone);
        }
    }

    /// Whether the jobs have been answered, and the partitions too if they are on screen.
    fn has_first_screen(&self) -> bool {
        let has_come = |query: &Query| self.monitor.store.reading(query).is_some();
        let has_partitions = self.shows_partitions();
        has_come(&self.monitor.jobs_query()) && (!has_partitions || has_come(&Query::Partitions))
    }

    /// Makes the list of jobs anew, from the latest reading.
    pub fn list_jobs(&mut self) {
        let me = &self.monitor.me;
        let queue = self.monitor.store.jobs(&self.scope()).cloned().unwrap_or_default();
        self.partitions.note_own(queue.rows.iter().filter(|job| Owner::Me.owns(job, me)));
        match self.next_list.take() {
            Some(listed) => self.jobs.show_listed(|| listed),
            None => self.index_jobs(queue),
        }
        self.renew_shown_job();
    }

    fn index_jobs(&mut self, queue: Arc<Listing<Job>>) {
        let Monitor { me, ledger, .. } = &self.monitor;
        let mut departed: Vec<Job> = ledger.departed().cloned().collect();
        let recalled = self.recalled();
        // The ledger may follow a newer reading than the one listed, in which a job is still
        // queued.
        let is_followed = ledger.queue().is_some_and(|followed| Arc::ptr_eq(followed, &queue));
        if !recalled.is_empty() || (!departed.is_empty() && !is_followed) {
            departed.extend(recalled.into_iter().cloned());
            departed = not_yet_listed(departed, &queue.rows);
        }
        let earliest =
            if self.view == View::Timeline { Some(self.now - self.zoom.reach()) } else { None };
        let everything = self.is_falling_back();
        let filter = self.filter.among(queue.rows.iter().chain(&departed), me);
        let waited_for = |job: &Job| {
            self.monitor.wait.as_ref().is_some_and(|wait| wait.watches(job))
                && filter.owner.owns(job, me)
        };
        let is_too_old =
            |job: &Job| job.is_finished() && job.ended.is_some() && job.ended < earliest;
        self.jobs.show(queue, departed, |job| {
            !is_too_old(job) && (everything || filter.matches(job, me) || waited_for(job))
        });
    }

    /// The jobs from accounting that are listed beside those of the queue.
    fn recalled(&self) -> Vec<&Job> {
        if self.view == View::Timeline {
            let earliest = Some(self.now - self.zoom.reach());
            return self.views.history.finished(|job| job.ended >= earliest);
        }
        if self.catch_up.is_showing() { self.catch_up.jobs.iter().collect() } else { Vec::new() }
    }

    /// Gives the query that notes how far the user has seen, for when they quit.
    pub fn last_look(&self) -> Option<Query> {
        let store = &self.monitor.store;
        let seen = store.reading(&self.monitor.jobs_query())?.asked?;
        self.catch_up.note(&store.settings()?.name, seen)
    }

    /// Gives the job on a page its latest row.
    fn renew_shown_job(&mut self) {
        if let Some(Page::Chart { overlaid, .. }) = &mut self.page {
            for (_, job) in overlaid {
                if let Some(newer) = self.jobs.find(job.id.key()).filter(|newer| newer.id == job.id)
                {
                    job.clone_from(newer);
                }
            }
        }
        let shown: Option<&mut Job> = match &mut self.page {
            Some(Page::Detail { job, .. } | Page::Chart { job, .. } | Page::Usage { job }) => {
                Some(job)
            }
            Some(Page::Log(log)) => Some(&mut log.job),
            None => None,
        };
        if let Some(shown) = shown
            && let Some(newer) = self.jobs.find(shown.id.key())
        {
            shown.clone_from(newer);
        }
    }

    pub fn rebuild_view(&mut self) {
        self.views.rebuild(self.view, &self.monitor, &self.filter, self.now, self.zone);
        self.show_run();
    }

    /// Reads what the view needs of finished jobs' logs: their metrics, and the time that they
    /// lacked.
    pub fn show_run(&mut self) {
        let Views { runs, history, .. } = &mut self.views;
        let in_runs_view = self.view == View::Runs;
        runs.lay_out();
        let charted: Vec<&Job> = match &self.page {
            Some(Page::Chart { job, overlaid, .. }) => {
                overlaid.iter().map(|(_, job)| job).chain([&**job]).collect()
            }
            _ => Vec::new(),
        };
        let Monitor { tracker, store, me, .. } = &mut self.monitor;
        let of_run: Vec<&Job> =
            runs.selected().into_iter().flat_map(|status| status.jobs()).collect();
        let jobs: Vec<&Job> = match self.view {
            View::Runs if runs.shown != CellValue::Time || !charted.is_empty() => of_run,
            View::Runs => timed_out(of_run, me),
            View::History if charted.is_empty() => {
                timed_out(history.finished(|job| job.state == JobState::Timeout), me)
            }
            _ => charted,
        };
        if let Some(tracker) = tracker {
            tracker.also_read(
                jobs.into_iter(),
                &Readings::new(store, me, self.now, self.zone, Depth::Free),
            );
            if in_runs_view || self.view == View::History {
                for job in runs.jobs_mut().chain(history.jobs_mut()) {
                    tracker.note_time_needed(job);
                }
            }
        }
        if in_runs_view {
            self.views.runs.arrange(&self.monitor);
        }
    }
}
