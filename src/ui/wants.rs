//! What the dashboard needs from the cluster. Only what is on screen is asked for.

use std::time::Duration;

use super::app::{App, ClickTarget, Overlay, Page};
use super::free_view::LongestLimits;
use super::view::{Pane, View};
use crate::insight::failures::Causes;
use crate::model::cluster::User;
use crate::model::filter::Scope;
use crate::model::job::Job;
use crate::model::state::JobState;
use crate::query::schedule::{Pace, Want};
use crate::query::{ANY_TEXT, Local, Query};
use crate::session::Session;

/// How long the use of shared limits still explains a job, once only the header asks for it.
const SHARED_USE_LASTS: Duration = Duration::from_secs(120);
/// Files that other tools keep, and that are never sweeps.
const NOT_SWEEPS: [&str; 3] = ["Cargo.toml", "pyproject.toml", "ruff.toml"];
/// `nvidia-smi` is asked on this many of a job's nodes at most.
const NODES_LOOKED_AT: u32 = 8;

/// Returns the queries for a job's steps, and then for its GPUs, as far as it has them and they can
/// be asked about.
pub fn usage_queries(job: &Job, me: &User) -> Vec<Query> {
    if job.state != JobState::Running || job.uid != Some(me.uid) {
        return Vec::new();
    }
    let mut queries = vec![Query::Steps(vec![job.raw_id])];
    if job.resources.gpus != Some(0) {
        let nodes = job.resources.nodes.unwrap_or(1).min(NODES_LOOKED_AT);
        queries.push(Query::Gpus(job.raw_id, nodes));
    }
    queries
}

fn toml_files() -> Query {
    Query::Local(Local::FilesLike(format!("./{ANY_TEXT}.toml").into()))
}

impl App {
    /// The files in the current folder that may be sweeps.
    pub fn sweep_files(&self) -> Vec<&String> {
        let Some(names) = self.monitor.store.get::<Vec<String>>(&toml_files()) else {
            return Vec::new();
        };
        let mut files: Vec<&String> =
            names.iter().filter(|name| !NOT_SWEEPS.contains(&name.as_str())).collect();
        files.sort();
        files
    }

    /// Lists every query to poll, each with its pace.
    pub fn wants(&self) -> Vec<Want> {
        let store = &self.monitor.store;
        let mut wants = self.wants_of_jobs();
        wants.extend(self.wants_of_screen());
        wants.extend(self.answers.wants());
        if matches!(self.overlay, Some(Overlay::Form)) {
            wants.push(Want(toml_files(), Pace::Attended));
        }
        wants.push(Want(Query::Settings, Pace::Once));
        // The whole queue is by far the dearest to send, and would hold up the first screen.
        if includes(&wants, &Query::Partitions) && store.reading(&Query::Partitions).is_none() {
            drop_backlog(&mut wants);
        }
        if self.has_begun {
            wants.extend_from_slice(self.cautions.wants());
            wants.extend(store.settings().and_then(|settings| self.catch_up.want(&settings.name)));
        }
        // Everyone's jobs hold the backlog too.
        if includes(&wants, &Query::Jobs(Scope::Everyone)) {
            drop_backlog(&mut wants);
        }
        wants
    }

    /// What the monitor follows, and the jobs that are listed.
    fn wants_of_jobs(&self) -> Vec<Want> {
        let scope = self.scope();
        let mut wants = self.monitor.wants();
        if self.view.lists_jobs() || self.page.is_some() {
            let pace = if self.is_falling_back() { Pace::Background } else { Pace::Attended };
            wants.push(Want(Query::Jobs(scope), pace));
        } else if self.monitor.wait.is_none() && scope == Scope::Everyone && !self.is_falling_back()
        {
            // The jobs are followed from any view, but everyone's are too dear for the usual pace.
            for Want(query, pace) in &mut wants {
                if *query == self.monitor.jobs_query() {
                    *pace = Pace::Background;
                }
            }
        }
        wants
    }

    /// What the open page needs, or else the view.
    fn wants_of_screen(&self) -> Vec<Want> {
        match &self.page {
            Some(Page::Log(log)) => {
                log.pending().into_iter().map(|query| Want(query, Pace::Asked)).collect()
            }
            Some(Page::Detail { .. } | Page::Chart { .. }) => Vec::new(),
            Some(Page::Usage { job }) => {
                let queries = usage_queries(job, &self.monitor.me);
                queries.into_iter().map(|query| Want(query, Pace::Gentle)).collect()
            }
            None if self.shows_partitions() => {
                let mut wants = vec![Want(Query::Partitions, Pace::Attended)];
                // It takes the first reply to know whether everyone's jobs will be listed anyway.
                let has_jobs = self.monitor.store.reading(&self.monitor.jobs_query()).is_some();
                if !self.partitions.is_folded && has_jobs {
                    wants.push(Want(Query::Backlog, Pace::Background));
                }
                wants
            }
            None => self.views.wants(self.view, self.now),
        }
    }

    /// Whether the view is the overview, and its latest frame had room for the partitions.
    pub(super) fn shows_partitions(&self) -> bool {
        self.view == View::Overview
            && self.targets.iter().any(|(_, target)| *target == ClickTarget::Pane(Pane::Other))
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

    /// Gives the search for the longest limits, if the Free view is due one. It is too slow for a
    /// key to wait for.
    pub fn seek_longest(&mut self) -> Option<impl FnOnce() -> LongestLimits + use<>> {
        if self.view != View::Free {
            return None;
        }
        self.views.free.search(&self.monitor, self.now, self.zone)
    }

    /// Drops the readings that nothing has wanted for a while.
    pub fn forget_unless(&mut self, wanted_lately: impl Fn(&Query) -> bool) {
        let shared = Query::GroupLimits(self.monitor.me.name.clone());
        let age = self.monitor.store.reading(&shared).and_then(|reading| reading.age(self.steady));
        let is_outdated = age >= Some(SHARED_USE_LASTS)
            && !self
                .wants()
                .iter()
                .any(|Want(query, pace)| *query == shared && *pace < Pace::Rarely);
        self.monitor.store.retain(|query| {
            *query == Query::Backlog || (wanted_lately(query) && !(is_outdated && *query == shared))
        });
    }
}

fn includes(wants: &[Want], wanted: &Query) -> bool {
    wants.iter().any(|Want(query, _)| query == wanted)
}

fn drop_backlog(wants: &mut Vec<Want>) {
    wants.retain(|Want(query, _)| *query != Query::Backlog);
}
