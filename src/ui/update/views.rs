//! Switching views and panes, and the keys of the views that are tables.

use super::next_column;
use crate::model::filter::Owner;
use crate::ui::app::{App, ClickTarget};
use crate::ui::keys::Action;
use crate::ui::view::{Pane, View};

impl App {
    /// Switches to the view, and closes any page.
    pub fn show(&mut self, view: View) {
        let changes_list = (view == View::Timeline) != (self.view == View::Timeline);
        self.view = view;
        self.focus = Pane::Main;
        self.page = None;
        self.rebuild_view();
        if changes_list {
            self.list_jobs();
        }
    }

    pub(super) fn act_on_view(&mut self, action: Action) {
        match (action, self.view) {
            (Action::ToggleEveryone, _) => self.toggle_everyone(),
            (Action::SwitchPane, View::Overview | View::Users | View::Runs | View::Limits) => {
                self.focus = self.focus.next_in(self.view);
                if self.view == View::Overview {
                    self.partitions.is_folded = false;
                }
            }
            (_, View::Overview | View::Timeline) => self.act_on_overview(action),
            (_, View::Runs) => self.act_on_runs(action),
            _ => self.act_on_sheet(action),
        }
    }

    fn toggle_everyone(&mut self) {
        self.filter.owner = if self.lists_everyone() { self.home.clone() } else { Owner::Everyone };
        self.monitor.follow(self.filter.clone());
        self.rebuild_view();
        self.list_jobs();
    }

    pub(super) fn act_on_sheet(&mut self, action: Action) {
        let Some(sheet) = self.views.sheet(self.view, self.focus) else {
            return;
        };
        match action {
            Action::NextSort => {
                // Only the columns that fit on the screen take a turn.
                let on_screen = self.targets.iter().filter_map(|(_, target)| match target {
                    ClickTarget::SheetHeading(pane, column) if *pane == self.focus => Some(*column),
                    _ => None,
                });
                sheet.sort_by(next_column(on_screen, sheet.sort_column()));
            }
            Action::ReverseSort => sheet.reverse_sort(),
            Action::Back if sheet.search.is_empty() => self.show(View::Overview),
            Action::Back => sheet.set_search(""),
            Action::Open if self.view == View::Free => self.start_input(),
            Action::Open if self.view == View::History => self.open_detail(),
            Action::More | Action::Less if self.view == View::History => {
                self.views.step_span(action == Action::More, self.now);
                self.rebuild_view();
            }
            Action::More | Action::Less if self.view == View::Free => {
                self.views.free.step_gpus(action == Action::More);
                self.rebuild_view();
            }
            _ => self.decline(action),
        }
    }
}
