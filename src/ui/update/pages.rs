//! Opening and closing a job's pages, and the keys that work on one.

use std::path::PathBuf;

use super::Effect;
use crate::model::job::Job;
use crate::text::printable;
use crate::ui::app::{App, Page};
use crate::ui::keys::{self, Action};
use crate::ui::log_view::{LogView, SearchDirection};
use crate::ui::panes::chart::CURVES;
use crate::ui::panes::log;
use crate::ui::view::View;

impl App {
    pub(super) fn open_detail(&mut self) {
        if let Some(job) = self.current_job() {
            self.page = Some(Page::Detail { job: Box::new(job.clone()), scroll: 0 });
        }
    }

    fn toggle_detail(&mut self) {
        if matches!(self.page, Some(Page::Detail { .. })) {
            self.page = None;
        } else {
            self.open_detail();
        }
    }

    pub(super) fn toggle_log(&mut self) {
        if matches!(self.page, Some(Page::Log(_))) {
            self.page = None;
        } else if let Some(job) = self.current_job() {
            self.page = Some(Page::Log(Box::new(LogView::new(job.clone()))));
        }
    }

    pub(super) fn toggle_chart(&mut self) {
        if matches!(self.page, Some(Page::Chart { .. })) {
            self.page = None;
        } else if let Some(job) = self.current_job() {
            let job = Box::new(job.clone());
            let mut overlaid = self.marked_with_labels();
            if overlaid.len() > CURVES.len() {
                self.notices.push(format!(
                    "a chart has room for the first {} of the marked jobs",
                    CURVES.len()
                ));
                overlaid.truncate(CURVES.len());
            }
            // A key must never meet a job that is not drawn.
            let job = overlaid.first().map_or(job, |(_, first)| Box::new(first.clone()));
            self.page = Some(Page::Chart { job, overlaid, metric: 0 });
        }
    }

    /// Returns the marked jobs with their labels. A job of a run is known by its parameters, and
    /// any other by its name.
    fn marked_with_labels(&self) -> Vec<(String, Job)> {
        if self.view.lists_jobs() {
            return self.jobs.marked().into_iter().map(|job| (job.name.to_string(), job)).collect();
        }
        if self.view == View::Runs { self.views.runs.marked_with_labels() } else { Vec::new() }
    }

    /// Gives the path of the current job's log, or else says why there is none.
    pub(super) fn log_path(&mut self) -> Option<PathBuf> {
        match log::path(self.current_job()?, self) {
            Ok(path) => Some(path),
            Err(why) => {
                self.notices.push(format!("no log: {why}"));
                None
            }
        }
    }

    pub(super) fn copy_log_path(&mut self) -> Option<Effect> {
        // A line break would run what follows it, once it is pasted into a shell.
        let path = printable(&self.log_path()?.to_string_lossy()).into_owned();
        self.notices.push(format!("sent {path} to the terminal's clipboard"));
        Some(Effect::Copy(path))
    }

    pub(super) fn toggle_usage(&mut self) {
        if matches!(self.page, Some(Page::Usage { .. })) {
            self.page = None;
        } else if let Some(job) = self.current_job() {
            self.page = Some(Page::Usage { job: Box::new(job.clone()) });
        }
    }

    pub(super) fn act_on_page(&mut self, action: Action) {
        match (action, &mut self.page) {
            (Action::Open, _) => self.toggle_detail(),
            (Action::Metric, Some(Page::Chart { metric, .. })) => *metric += 1,
            (_, Some(Page::Log(log))) => self.notices.extend(act_on_log(log, action)),
            _ => self.decline(action),
        }
    }
}

/// Applies a key to the log, and returns a message if it came to nothing.
fn act_on_log(log: &mut LogView, action: Action) -> Option<String> {
    match action {
        Action::Wrap => log.toggle_wrap(),
        Action::Follow => log.set_follow(!log.follow),
        Action::Right => log.pan(1),
        Action::Left => log.pan(-1),
        Action::NextMatch => return log.find(SearchDirection::Forwards),
        Action::PreviousMatch => return log.find(SearchDirection::Backwards),
        _ => return Some(keys::misplaced(action)),
    }
    None
}
