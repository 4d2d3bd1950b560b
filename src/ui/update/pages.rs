//! Opening and closing a job's pages, and the keys that work on one.

use crate::ui::app::{App, Page};
use crate::ui::keys::Action;
use crate::ui::log_view::{LogView, SearchDirection};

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
            self.page = Some(Page::Chart { job: Box::new(job.clone()), metric: 0 });
        }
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
            (_, Some(Page::Log(log))) => {
                if let Some(notice) = act_on_log(log, action) {
                    self.notices.push(notice);
                }
            }
            _ => {}
        }
    }
}

/// Applies a key to the log, and returns a message if a search found nothing.
fn act_on_log(log: &mut LogView, action: Action) -> Option<String> {
    match action {
        Action::Wrap => log.toggle_wrap(),
        Action::Follow => log.set_follow(!log.follow),
        Action::Right => log.pan(1),
        Action::Left => log.pan(-1),
        Action::NextMatch => return log.find(SearchDirection::Forwards),
        Action::PreviousMatch => return log.find(SearchDirection::Backwards),
        _ => {}
    }
    None
}
