//! What the dashboard needs from the cluster, and what it does with each reply.
//! Only what is on screen is asked for.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use super::app::{App, ClickTarget, Overlay, Page, usage_queries};
use super::catch_up::CatchUp;
use super::free_view::LongestLimits;
use super::runs_view::CellValue;
use super::view::{Pane, View};
use super::views::Views;
use crate::insight::failures::Causes;
use crate::model::filter::{Owner, Scope};
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::model::state::JobState;
use crate::monitor::Monitor;
use crate::monitor::health::timed_out;
use crate::monitor::wait::WaitEvent;
use crate::output::waiting::stuck_message;
use crate::query::readings::{Depth, Readings};
use crate::query::schedule::{Pace, Want};
use crate::query::store::Update;
use crate::query::{ANY_TEXT, Local, Query};
use crate::session::Session;

/// How long the use of shared limits still explains a job, once only the header asks for it.
const SHARED_USE_LASTS: Duration = Duration::from_secs(120);

fn toml_files() -> Query {
    Query::Local(Local::FilesLike(format!("./{ANY_TEXT}.toml").into()))
}

impl App {
    /// The files in the current folder that may be sweeps.
    pub fn sweep_files(&self) -> Vec<&String> {
        let files = self
            .monitor
            .store
            .get::<Vec<String>>(&toml_files())
            .into_iter()
            .flat_map(|files| files.iter());
        let mut files: Vec<&String> = files
            .filter(|name| !["Cargo.toml", "pyproject.toml", "ruff.toml"].contains(&name.as_str()))
            .collect();
        files.sort();
        files
    }

    pub fn wants(&self) -> Vec<Want> {
        let scope = self.scope();
        let overview = self.view.lists_jobs() || self.page.is_some();
        let mut wants = self.monitor.wants();
        // The jobs are followed from any view, but everyone's are too dear for that.
        if !overview
            && self.monitor.wait.is_none()
            && scope == Scope::Everyone
            && !self.is_falling_back()
        {
            for want in wants.iter_mut().filter(|want| want.0 == self.monitor.jobs_query()) {
                want.1 = Pace::Background;
            }
        }
        if overview {
            wants.push(Want(
                Query::Jobs(scope.clone()),
                if self.is_falling_back() { Pace::Background } else { Pace::Attended },
            ));
        }
        match (&self.page, self.view) {
            (Some(Page::Log(log)), _) => {
                wants.extend(log.pending().map(|query| Want(query, Pace::Asked)))
            }
            (Some(Page::Detail { .. } | Page::Chart { .. }), _) => {}
            (Some(Page::Usage { job }), _) => wants.extend(
                usage_queries(job, &self.monitor.me)
                    .into_iter()
                    .map(|query| Want(query, Pace::Gentle)),
            ),
            (None, View::Overview)
                if self
                    .targets
                    .iter()
                    .any(|(_, target)| *target == ClickTarget::Pane(Pane::Other)) =>
            {
                wants.push(Want(Query::Partitions, Pace::Attended));
                // It takes the first reply to know whether everyone's jobs will be listed anyway.
                if !self.partitions.is_folded
                    && self.monitor.store.reading(&self.monitor.jobs_query()).is_some()
                {
                    wants.push(Want(Query::Backlog, Pace::Background));
                }
            }
            (None, view) => wants.extend(self.views.wants(view, self.now)),
        }
        wants.extend(self.answers.wants());
        if matches!(self.overlay, Some(Overlay::Form)) {
            wants.push(Want(toml_files(), Pace::Attended));
        }
        wants.push(Want(Query::Settings, Pace::Once));
        // The whole queue is by far the dearest to send, and would hold up the first screen.
        let is_awaited = |want: &Want| {
            want.0 == Query::Partitions && self.monitor.store.reading(&want.0).is_none()
        };
        if wants.iter().any(is_awaited) {
            wants.retain(|want| want.0 != Query::Backlog);
        }
        if self.has_begun {
            wants.extend_from_slice(self.cautions.wants());
            wants.extend(
                self.monitor
                    .store
                    .settings()
                    .and_then(|settings| self.catch_up.want(&settings.name)),
            );
        }
        // Everyone's jobs hold the backlog too.
        if wants.iter().any(|want| want.0 == Query::Jobs(Scope::Everyone)) {
            wants.retain(|want| want.0 != Query::Backlog);
        }
        wants
    }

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

    /// Gives the search for the next causes that the Runs view lacks, if it lacks any.
    pub fn seek_causes(&self, session: &Session) -> Option<impl Future<Output = Causes> + use<>> {
        if self.view != View::Runs {
            return None;
        }
        let jobs = self.views.runs.next_failures();
        if jobs.is_empty() {
            return None;
        }
        let session = session.for_display();
        let store = self.monitor.store.clone();
        Some(async move { session.causes(&Vec::from_iter(&jobs), store).await })
    }

    /// Gives the search for the longest limits, if the Free view is due one. It is too slow for a key to wait for.
    pub fn seek_longest(&mut self) -> Option<impl FnOnce() -> LongestLimits + use<>> {
        if self.view != View::Free {
            return None;
        }
        self.views.free.search(&self.monitor, self.now, self.zone)
    }

    /// Whether the jobs have been answered, and the partitions too if they are on screen.
    fn has_first_screen(&self) -> bool {
        let has_come = |query: &Query| self.monitor.store.reading(query).is_some();
        let has_partitions = self.view == View::Overview
            && self.targets.iter().any(|(_, target)| *target == ClickTarget::Pane(Pane::Other));
        has_come(&self.monitor.jobs_query()) && (!has_partitions || has_come(&Query::Partitions))
    }

    /// Drops the readings that nothing has wanted for a while.
    pub fn forget_unless(&mut self, wanted_lately: impl Fn(&Query) -> bool) {
        let shared = Query::GroupLimits(self.monitor.me.name.clone());
        let age = self.monitor.store.reading(&shared).and_then(|reading| reading.age(self.steady));
        let is_outdated = age >= Some(SHARED_USE_LASTS)
            && !self.wants().iter().any(|want| want.0 == shared && want.1 < Pace::Rarely);
        self.monitor.store.retain(|query| {
            *query == Query::Backlog || (wanted_lately(query) && !(is_outdated && *query == shared))
        });
    }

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
        // The ledger may follow a newer reading than the one listed, in which a job is still queued.
        let is_followed = ledger.queue().is_some_and(|followed| Arc::ptr_eq(followed, &queue));
        if !recalled.is_empty() || (!departed.is_empty() && !is_followed) {
            let mut listed: HashSet<_> = queue.rows.iter().map(|job| job.id.key()).collect();
            departed.extend(recalled.into_iter().cloned());
            departed.retain(|job| listed.insert(job.id.key()));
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

    /// Reads what the view needs of finished jobs' logs: their metrics, and the time that they lacked.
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
