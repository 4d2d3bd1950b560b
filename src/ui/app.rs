//! The dashboard's state, and what it needs from the cluster.

use std::collections::HashSet;
use std::time::Duration;

use ratatui::layout::Rect;
use tui_input::Input;

use super::job_list::JobList;
use super::partition_list::PartitionList;
use super::theme::Theme;
use crate::config::{Column, Config};
use crate::model::filter::{Filter, Owner, Scope};
use crate::model::job::Job;
use crate::model::units::{Timestamp, Zone};
use crate::monitor::Monitor;
use crate::output::Abilities;
use crate::output::waiting::stuck_message;
use crate::poll::{Pace, Want};
use crate::scheduler::Query;
use crate::source::Source;
use crate::store::Update;
use crate::wait::Event;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pane {
    Jobs,
    Partitions,
}

/// What takes the keys, above the panes.
#[derive(Debug)]
pub enum Overlay {
    Search(Input),
    Help { scroll: usize },
}

/// What is under the mouse.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Target {
    Pane(Pane),
    Row(Pane, usize),
    Heading(Column),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Playback {
    Live,
    Replaying,
    Ended,
}

pub struct App {
    pub monitor: Monitor,
    /// The command line's filter, with the owner that `a` has switched to.
    pub filter: Filter,
    /// The owner that `a` switches back to.
    pub home: Owner,
    pub jobs: JobList,
    pub partitions: PartitionList,
    pub focus: Pane,
    pub overlay: Option<Overlay>,
    /// Messages that stay until the next key.
    pub notices: Vec<String>,
    /// Where things were last drawn; later entries lie on top.
    pub targets: Vec<(Rect, Target)>,
    pub theme: Theme,
    pub columns: Option<Vec<Column>>,
    pub now: Timestamp,
    pub zone: Zone,
    pub playback: Playback,
    pub recording_error: Option<String>,
}

impl App {
    pub fn new(monitor: Monitor, filter: Filter, config: &Config, source: &Source) -> Self {
        Self {
            monitor,
            home: if filter.owner.is_named() { filter.owner.clone() } else { Owner::Me },
            filter,
            jobs: JobList::default(),
            partitions: PartitionList::default(),
            focus: Pane::Jobs,
            overlay: None,
            notices: Vec::new(),
            targets: Vec::new(),
            theme: Theme::new(config.colors.clone(), Abilities::detect()),
            columns: config.columns.clone(),
            now: source.clock.now(),
            zone: source.zone,
            playback: if source.is_replay() { Playback::Replaying } else { Playback::Live },
            recording_error: None,
        }
    }

    pub fn tick(&mut self, source: &Source) {
        self.now = source.clock.now();
        self.recording_error = source.recording_error();
        if source.clock.past_the_end().is_some() {
            self.playback = Playback::Ended;
        }
    }

    /// A user who asked for nothing and has no jobs is shown everyone's instead of an empty list.
    pub fn is_falling_back(&self) -> bool {
        let ledger = &self.monitor.ledger;
        let own = |job: &Job| self.filter.matches(job, &self.monitor.me);
        self.filter.owner == Owner::Unspecified
            && !self.filter.narrows()
            && self.monitor.wait.is_none()
            && ledger
                .queue()
                .is_some_and(|queue| !queue.rows.iter().chain(ledger.departed()).any(own))
    }

    /// The part of the queue that is listed.
    pub fn scope(&self) -> Scope {
        if self.is_falling_back() { Scope::Everyone } else { self.filter.scope() }
    }

    pub fn wants(&self) -> Vec<Want> {
        let mut wants = self.monitor.wants();
        let scope = self.scope();
        wants.push(Want(
            Query::Jobs(scope.clone()),
            if self.is_falling_back() { Pace::Minutely } else { Pace::Attended },
        ));
        if self.targets.iter().any(|(_, target)| *target == Target::Pane(Pane::Partitions)) {
            wants.push(Want(Query::Partitions, Pace::Attended));
            // Everyone's jobs hold the same counts, and it takes the first reply to know if they are needed.
            if scope != Scope::Everyone
                && self.monitor.store.reading(&self.monitor.jobs_query()).is_some()
            {
                wants.push(Want(Query::Backlog, Pace::Minutely));
            }
        }
        wants.push(Want(Query::Settings, Pace::Once));
        wants
    }

    pub fn apply(&mut self, update: Update, uptime: Duration) {
        let (query, answered) = (update.query.clone(), update.answered.result.is_ok());
        for event in self.monitor.apply(update, uptime) {
            if let Event::Stuck(job, stuck, why) = event {
                self.notices.push(stuck_message(&job, stuck, why.as_deref()));
            }
        }
        match (query, self.monitor.store.partitions()) {
            (Query::Partitions, Some(groups)) if answered => {
                self.partitions.show(&self.filter.partitions_of(&groups.rows))
            }
            (Query::Jobs(_) | Query::Outcomes(_), _) => self.list_jobs(),
            _ => {}
        }
    }

    pub fn list_jobs(&mut self) {
        let (me, ledger) = (&self.monitor.me, &self.monitor.ledger);
        let queue = self.monitor.store.jobs(&self.scope()).cloned().unwrap_or_default();
        let mut departed: Vec<Job> = ledger.departed().cloned().collect();
        // The ledger may follow a newer reading than the one listed, in which a job is still queued.
        if !departed.is_empty()
            && !ledger.queue().is_some_and(|followed| std::sync::Arc::ptr_eq(followed, &queue))
        {
            let listed: HashSet<_> = queue.rows.iter().map(|job| job.id.key()).collect();
            departed.retain(|job| !listed.contains(&job.id.key()));
        }
        self.partitions.note_own(queue.rows.iter().filter(|job| Owner::Me.owns(job, me)));
        let (everything, filter) = (self.is_falling_back(), &self.filter);
        let waited_for = |job: &Job| {
            self.monitor.wait.as_ref().is_some_and(|wait| wait.watches(job))
                && filter.owner.owns(job, me)
        };
        self.jobs
            .show(queue, departed, |job| everything || filter.matches(job, me) || waited_for(job));
    }
}
