//! Moving through whichever list or text has the keys.

use crate::ui::app::{App, Overlay, Page};
use crate::ui::table::cursor::Motion;
use crate::ui::view::{Pane, View};

/// How far PgUp and PgDn move the help and a job's detail.
const TEXT_PAGE_ROWS: usize = 10;

impl App {
    /// Scrolls the page if one is open, and otherwise moves the selection of the pane.
    pub fn go(&mut self, pane: Pane, motion: Motion) {
        match &mut self.page {
            None => self.move_selection(pane, motion),
            Some(Page::Detail { scroll, .. }) => {
                *scroll = motion.applied_to(*scroll, TEXT_PAGE_ROWS);
            }
            Some(Page::Log(log)) => log.go(motion),
            Some(Page::Chart { .. } | Page::Usage { .. }) => {}
        }
    }

    fn move_selection(&mut self, pane: Pane, motion: Motion) {
        match (self.view, pane) {
            (View::Overview, Pane::Main) | (View::Timeline, _) => self.jobs.go(motion),
            (View::Overview, Pane::Other) => {
                let rows = self.partitions.len();
                self.partitions.cursor.go(motion, rows);
            }
            (View::Runs, Pane::Other) => {
                self.views.runs.go(motion);
            }
            _ => {
                if let Some(sheet) = self.sheet(pane) {
                    sheet.go(motion);
                }
            }
        }
    }

    /// Scrolls the help or a dialog.
    pub fn scroll_overlay(&mut self, motion: Motion) {
        match &mut self.overlay {
            Some(Overlay::Help { scroll }) => *scroll = motion.applied_to(*scroll, TEXT_PAGE_ROWS),
            Some(Overlay::Dialog(dialog)) => dialog.sheet.go(motion),
            _ => {}
        }
    }
}
