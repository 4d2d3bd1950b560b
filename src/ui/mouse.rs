//! What the mouse does.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::{Position, Rect};

use super::app::{App, ClickTarget, Overlay};
use super::table::cursor::Motion;
use super::view::Pane;

pub const WHEEL_ROWS: isize = 3;

/// Returns the last of `targets` that is under the pointer, since that one lies on top.
pub fn target_under(mouse: MouseEvent, targets: &[(Rect, ClickTarget)]) -> Option<ClickTarget> {
    let position = Position::new(mouse.column, mouse.row);
    let (_, target) = targets.iter().rfind(|(area, _)| area.contains(position))?;
    Some(*target)
}

impl App {
    /// Applies a click or a turn of the wheel to what is under the pointer.
    pub(super) fn point(&mut self, mouse: MouseEvent) {
        let target = target_under(mouse, &self.targets);
        match mouse.kind {
            MouseEventKind::ScrollUp => self.turn_wheel(target, Motion::Rows(-WHEEL_ROWS)),
            MouseEventKind::ScrollDown => self.turn_wheel(target, Motion::Rows(WHEEL_ROWS)),
            MouseEventKind::Down(MouseButton::Left) => {
                if self.overlay.is_some() {
                    self.overlay = None;
                } else if let Some(target) = target {
                    self.click(target);
                }
            }
            _ => {}
        }
    }

    fn turn_wheel(&mut self, target: Option<ClickTarget>, motion: Motion) {
        if matches!(
            self.overlay,
            Some(Overlay::Help { .. } | Overlay::Dialog(_) | Overlay::Edit(_))
        ) {
            self.scroll_overlay(motion);
            return;
        }
        if let Some(ClickTarget::Pane(pane) | ClickTarget::Row(pane, _)) = target {
            self.focus = pane;
        }
        self.go(self.focus, motion);
    }

    fn click(&mut self, target: ClickTarget) {
        match target {
            ClickTarget::Tab(view) => self.show(view),
            ClickTarget::Pane(pane) => self.focus = pane,
            ClickTarget::Row(Pane::Main, row) if self.is_selected_job(row) => self.open_row(),
            ClickTarget::Row(pane, row) => {
                self.focus = pane;
                self.go(pane, Motion::To(row));
            }
            ClickTarget::Heading(column) => self.jobs.sort_or_reverse(column),
            ClickTarget::SheetHeading(pane, column) => {
                if let Some(sheet) = self.sheet(pane) {
                    sheet.sort_or_reverse(column);
                }
            }
        }
    }

    /// Tells whether the job list has the keys, with this row selected.
    fn is_selected_job(&self, row: usize) -> bool {
        self.view.lists_jobs() && self.focus == Pane::Main && self.jobs.cursor.row == row
    }
}
