//! What the mouse does.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::app::{App, Overlay, Target};
use super::jobs::Sort;
use super::table::cursor::Motion;
use super::view::{Pane, View};

const WHEEL_ROWS: isize = 3;

impl App {
    pub(super) fn point(&mut self, mouse: MouseEvent) {
        let position = Position::new(mouse.column, mouse.row);
        let target = self
            .targets
            .iter()
            .rev()
            .find(|(area, _)| area.contains(position))
            .map(|(_, target)| *target);
        match mouse.kind {
            MouseEventKind::ScrollUp => self.turn_wheel(target, Motion::Rows(-WHEEL_ROWS)),
            MouseEventKind::ScrollDown => self.turn_wheel(target, Motion::Rows(WHEEL_ROWS)),
            MouseEventKind::Down(MouseButton::Left) if self.overlay.is_some() => {
                self.overlay = None
            }
            MouseEventKind::Down(MouseButton::Left) => {
                target.into_iter().for_each(|target| self.click(target))
            }
            _ => {}
        }
    }

    fn turn_wheel(&mut self, target: Option<Target>, motion: Motion) {
        if matches!(self.overlay, Some(Overlay::Help { .. } | Overlay::Dialog(_))) {
            return self.scroll_overlay(motion);
        }
        if let Some(Target::Pane(pane) | Target::Row(pane, _)) = target {
            self.focus = pane;
        }
        self.go(self.focus, motion);
    }

    fn click(&mut self, target: Target) {
        match target {
            Target::Tab(view) => self.show(view),
            Target::Pane(pane) => self.focus = pane,
            Target::Row(Pane::Main, row)
                if self.view == View::Overview
                    && self.focus == Pane::Main
                    && self.jobs.cursor.row == row =>
            {
                self.open_row()
            }
            Target::Row(pane, row) => {
                self.focus = pane;
                self.go(pane, Motion::To(row));
            }
            Target::Heading(column) => {
                let Sort { column: current, reversed } = self.jobs.sort;
                self.jobs.set_sort(Sort { column, reversed: column == current && !reversed });
            }
            Target::SheetHeading(pane, column) => {
                self.sheet(pane).into_iter().for_each(|sheet| {
                    sheet.set_sort(Some((column, sheet.sort == Some((column, false)))))
                });
            }
        }
    }
}
