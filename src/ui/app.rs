//! The dashboard's state.

use std::time::Duration;

use ratatui::layout::Rect;
use tui_input::Input;

use super::answers::Answers;
use super::catch_up::CatchUp;
use super::cautions::Cautions;
use super::editing::EditLine;
use super::form::Form;
use super::jobs::JobList;
use super::jobs::index::Listed;
use super::log_view::LogView;
use super::partition_list::PartitionList;
use super::table::state::Sheet;
use super::theme::Theme;
use super::view::{Pane, View};
use super::views::Views;
use super::zoom::Zoom;
use crate::config::{Config, JobColumn};
use crate::insight::why::most_telling;
use crate::model::filter::{Filter, Owner, Scope};
use crate::model::job::Job;
use crate::model::log::Stream;
use crate::model::place::Place;
use crate::model::units::{Timestamp, Zone};
use crate::monitor::Monitor;
use crate::output::Abilities;
use crate::session::Session;
use crate::task::Task;

/// One job on the whole screen, in place of the view.
#[derive(Debug)]
pub enum Page {
    Detail {
        job: Box<Job>,
        scroll: usize,
    },
    Log(Box<LogView>),
    Chart {
        job: Box<Job>,
        /// The marked jobs, each with its label. If there are any, `job` is the first.
        overlaid: Vec<(String, Job)>,
        /// Which of the job's metrics is drawn. Past the last, it counts from the first again.
        metric: usize,
    },
    Usage {
        job: Box<Job>,
    },
}

/// What takes the keys, above the view or page.
#[derive(Debug)]
pub enum Overlay {
    Input(Input),
    Help { scroll: usize },
    Dialog(Box<Dialog>),
    Form,
    Edit(EditLine),
}

/// A table to read, or a proposal to confirm.
#[derive(Debug)]
pub struct Dialog {
    pub title: String,
    pub note: String,
    /// Sentences below the table.
    pub remarks: Vec<String>,
    pub sheet: Sheet,
    /// What a yes would do. The jobs are fixed when the dialog opens, whatever later polls bring.
    pub proposal: Option<Task>,
}

/// What is under the mouse.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ClickTarget {
    Tab(View),
    Pane(Pane),
    Row(Pane, usize),
    Heading(JobColumn),
    SheetHeading(Pane, usize),
}

/// Whether the screen shows the cluster now, or a recording.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Playback {
    Live,
    Replaying,
    Ended,
}

/// All that is on screen, or may be with the next key.
pub struct App {
    pub monitor: Monitor,
    /// The command line's filter, with the owner that `a` has switched to.
    pub filter: Filter,
    /// The owner that `a` switches back to.
    pub home: Owner,
    pub view: View,
    pub focus: Pane,
    pub page: Option<Page>,
    pub overlay: Option<Overlay>,
    /// The last key went into a text, so the next may be any letter.
    pub is_typing: bool,
    pub jobs: JobList,
    /// The list for the reply that is about to be applied, if it has been made ahead.
    pub next_list: Option<Listed>,
    pub partitions: PartitionList,
    pub views: Views,
    pub answers: Answers,
    pub cautions: Cautions,
    pub catch_up: CatchUp,
    pub zoom: Zoom,
    /// The first screen's replies have come, so the header's calls no longer hold it up.
    pub has_begun: bool,
    /// The form keeps its text when it closes, so that a refused plan can be corrected.
    pub form: Form,
    /// Which of the current job's fixes was last proposed.
    pub fix_turn: usize,
    pub stream: Stream,
    /// Messages that stay until the next key.
    pub notices: Vec<String>,
    /// Where things were last drawn; later entries lie on top.
    pub targets: Vec<(Rect, ClickTarget)>,
    pub theme: Theme,
    pub columns: Option<Vec<JobColumn>>,
    pub now: Timestamp,
    pub steady: Duration,
    pub zone: Zone,
    pub playback: Playback,
    pub recording_error: Option<String>,
    pub place: Place,
    /// Whether other clusters are shown beside it.
    pub is_one_of_several: bool,
    /// Why its host cannot be reached, if it cannot.
    pub link_trouble: Option<String>,
}

impl App {
    pub fn new(monitor: Monitor, filter: Filter, config: &Config, session: &Session) -> Self {
        let is_general_look =
            monitor.wait.is_none() && !filter.narrows() && filter.scope() == Scope::Mine;
        Self {
            monitor,
            catch_up: CatchUp::new(is_general_look, session.now()),
            zoom: Zoom::default(),
            home: if filter.owner.is_named() { filter.owner.clone() } else { Owner::Me },
            views: Views::new(&filter, session.now()),
            filter,
            view: View::Overview,
            focus: Pane::Main,
            page: None,
            overlay: None,
            is_typing: false,
            jobs: JobList::default(),
            next_list: None,
            partitions: PartitionList::default(),
            answers: Answers::default(),
            cautions: Cautions::default(),
            has_begun: false,
            form: Form::default(),
            fix_turn: 0,
            stream: Stream::Stdout,
            notices: Vec::new(),
            targets: Vec::new(),
            theme: Theme::new(config.colors.clone(), Abilities::detect()),
            columns: config.columns.clone(),
            now: session.now(),
            steady: session.clock().steady(),
            zone: session.zone(),
            playback: if session.rehearses() { Playback::Replaying } else { Playback::Live },
            recording_error: None,
            place: Place::default(),
            is_one_of_several: false,
            link_trouble: None,
        }
    }

    pub fn tick(&mut self, session: &Session) {
        self.now = session.now();
        self.steady = session.clock().steady();
        self.views.history.note_time(self.now, self.steady);
        self.recording_error = session.recording_error();
        if session.clock().past_the_end().is_some() {
            self.playback = Playback::Ended;
        }
    }

    /// Makes this dashboard one of several. The joint list never falls back on everyone's jobs.
    pub fn join_others(&mut self) {
        self.is_one_of_several = true;
        if self.filter.owner == Owner::Unspecified {
            self.filter.owner = Owner::Me;
        }
        self.home = self.filter.owner.clone();
    }

    /// Goes back to the jobs that it began with, as the joint list shows them.
    pub fn return_to_own_jobs(&mut self) {
        self.show(View::Overview);
        if self.filter.owner != self.home {
            self.filter.owner = self.home.clone();
            self.monitor.follow(self.filter.clone());
            self.list_jobs();
        }
    }

    /// Whether Esc has nothing left to do on this dashboard.
    pub fn has_nothing_to_close(&self) -> bool {
        self.view == View::Overview
            && self.page.is_none()
            && self.focus == Pane::Main
            && self.jobs.search.is_empty()
            && self.jobs.marks.is_empty()
            && !self.catch_up.is_showing()
    }

    /// Puts the cluster's name before a title, unless it is simply this machine's.
    pub fn titled(&self, title: &str) -> String {
        if self.place == Place::default() {
            title.to_owned()
        } else {
            format!("{}: {title}", self.place)
        }
    }

    /// Whether everyone's jobs stand in for an empty list, for a user who asked for nothing and
    /// has no jobs.
    pub fn is_falling_back(&self) -> bool {
        let ledger = &self.monitor.ledger;
        let own = |job: &Job| self.filter.matches(job, &self.monitor.me);
        self.filter.owner == Owner::Unspecified
            && !self.filter.narrows()
            && self.monitor.wait.is_none()
            && self.view != View::Timeline
            && !self.catch_up.is_showing()
            && ledger
                .queue()
                .is_some_and(|queue| !queue.rows.iter().chain(ledger.departed()).any(own))
    }

    pub fn lists_everyone(&self) -> bool {
        self.filter.owner == Owner::Everyone
            || (self.view == View::Overview && self.is_falling_back())
    }

    /// The part of the queue that is listed.
    pub fn scope(&self) -> Scope {
        if self.is_falling_back() { Scope::Everyone } else { self.filter.scope() }
    }

    /// The job that keys apply to. For a folded array it is a task that runs, if any does.
    pub fn current_job(&self) -> Option<&Job> {
        match (&self.page, self.view) {
            (Some(Page::Detail { job, .. } | Page::Chart { job, .. } | Page::Usage { job }), _) => {
                Some(job)
            }
            (Some(Page::Log(log)), _) => Some(&log.job),
            (None, View::Overview | View::Timeline) => {
                let row = self.jobs.selected()?;
                let lead = self.jobs.lead(row);
                if lead.started.is_some() {
                    Some(lead)
                } else {
                    most_telling(self.jobs.members(row))
                }
            }
            (None, View::History) => self.views.past_jobs.get(self.views.history_sheet.selected()?),
            (None, View::Runs) => self.views.runs.item()?.job(),
            (None, _) => None,
        }
    }

    /// The sheet of that pane of the view, if it has one.
    pub fn sheet(&mut self, pane: Pane) -> Option<&mut Sheet> {
        self.views.sheet(self.view, pane)
    }
}
