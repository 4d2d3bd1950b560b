//! The keys of the list of jobs, in the overview with its partitions, and in the Timeline.

use super::next_column;
use crate::ui::app::{App, ClickTarget};
use crate::ui::jobs::{Folding, Row};
use crate::ui::keys::Action;
use crate::ui::table::sort::Sort;
use crate::ui::view::{Pane, View};

impl App {
    pub(super) fn act_on_overview(&mut self, action: Action) {
        let is_timeline = self.view == View::Timeline;
        let is_in_array = matches!(self.jobs.selected(), Some(Row::Array(_) | Row::Task(_)));
        match action {
            Action::Open if self.focus == Pane::Other => self.filter_by_partition(),
            Action::Open => self.open_row(),
            Action::Right if is_in_array => self.jobs.fold_selected(Folding::Unfold),
            Action::Left if is_in_array => self.jobs.fold_selected(Folding::Fold),
            Action::Mark => self.jobs.toggle_mark(),
            Action::MarkAll => self.jobs.toggle_all_marks(),
            Action::Back if self.focus == Pane::Other => self.focus = Pane::Main,
            Action::Back if !self.jobs.marks.is_empty() => self.jobs.marks.clear(),
            Action::Back if !self.jobs.search.is_empty() => self.jobs.set_search(""),
            Action::Back if is_timeline => self.show(View::Overview),
            Action::Back => {
                self.catch_up.is_dismissed = true;
                self.list_jobs();
            }
            Action::More | Action::Less if is_timeline => self.step_zoom(action == Action::More),
            Action::FoldPartitions if !is_timeline => {
                self.partitions.is_folded = !self.partitions.is_folded;
                self.focus = Pane::Main;
            }
            Action::NextSort if !is_timeline => self.sort_jobs_by_next_column(),
            Action::ReverseSort => self.jobs.reverse_sort(),
            _ => self.decline(action),
        }
    }

    fn step_zoom(&mut self, closer: bool) {
        if !self.zoom.step(closer) {
            self.notices.push("it zooms no further".into());
        }
        self.list_jobs();
    }

    /// Unfolds or folds the selected array, or shows the detail of the selected job.
    pub fn open_row(&mut self) {
        match self.jobs.selected() {
            Some(Row::Array(_)) => self.jobs.fold_selected(Folding::Toggle),
            _ => self.open_detail(),
        }
    }

    fn filter_by_partition(&mut self) {
        let name = self.partitions.selected().map_or("", |selected| &selected.partition.name);
        self.jobs.set_search(name);
        self.focus = Pane::Main;
    }

    /// Goes round the columns that fit on the screen.
    fn sort_jobs_by_next_column(&mut self) {
        let on_screen = self.targets.iter().filter_map(|(_, target)| match target {
            ClickTarget::Heading(column) => Some(*column),
            _ => None,
        });
        if let Some(column) = next_column(on_screen, Some(self.jobs.sort.column)) {
            self.jobs.set_sort(Sort::by(column));
        }
    }
}
