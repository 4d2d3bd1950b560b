//! What keys and the mouse do: an event goes in, and at most one effect comes out.

use crossterm::event::{
    Event, KeyCode, KeyEvent, KeyEventKind, MouseButton, MouseEvent, MouseEventKind,
};
use ratatui::layout::Position;
use tui_input::backend::crossterm::EventHandler;
use tui_input::{Input, InputRequest};

use super::app::{App, Overlay, Pane, Target};
use super::cursor::Motion;
use super::job_list::Sort;
use super::keys::{self, Action};
use crate::config::Column;
use crate::model::filter::Owner;
use crate::output::status::Status;

/// What only the loop can do.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Effect {
    Quit(Status),
    Refresh,
    Suspend,
    Repaint,
    Copy(String),
}

const WHEEL_ROWS: isize = 3;

impl App {
    pub fn handle(&mut self, event: &Event) -> Option<Effect> {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => {
                self.notices.clear();
                return self.press(key);
            }
            Event::Mouse(mouse) => self.point(*mouse),
            Event::Paste(text) => self.edit_search(|input| {
                for c in text.chars().filter(|c| !c.is_control()) {
                    input.handle(InputRequest::InsertChar(c));
                }
            }),
            _ => {}
        }
        None
    }

    fn press(&mut self, key: &KeyEvent) -> Option<Effect> {
        match (keys::action(key), &mut self.overlay) {
            (Some(action @ (Action::Interrupt | Action::Suspend | Action::Repaint)), _)
            | (Some(action), None) => return self.act(action),
            (Some(Action::Move(motion)), Some(Overlay::Help { scroll })) => {
                *scroll = motion.applied_to(*scroll, 10)
            }
            (_, Some(Overlay::Help { .. })) => self.overlay = None,
            (action, Some(Overlay::Search(_))) => match (key.code, action) {
                (KeyCode::Enter, _) => self.overlay = None,
                (KeyCode::Esc, _) => {
                    self.overlay = None;
                    self.jobs.set_search("");
                }
                (KeyCode::Up | KeyCode::Down, Some(Action::Move(motion))) => self.jobs.go(motion),
                _ => self.edit_search(|input| _ = input.handle_event(&Event::Key(*key))),
            },
            (None, None) => {}
        }
        None
    }

    fn edit_search(&mut self, edit: impl FnOnce(&mut Input)) {
        if let Some(Overlay::Search(input)) = &mut self.overlay {
            edit(input);
            self.jobs.set_search(input.value());
        }
    }

    fn act(&mut self, action: Action) -> Option<Effect> {
        match action {
            Action::Move(motion) => self.go(self.focus, motion),
            Action::Open if self.focus == Pane::Partitions => {
                let name = self.partitions.selected()?.partition.name.clone();
                self.jobs.set_search(&name);
                self.focus = Pane::Jobs;
            }
            Action::Open => self.jobs.set_unfolded(|unfolded| !unfolded),
            Action::Unfold => self.jobs.set_unfolded(|_| true),
            Action::Fold => self.jobs.set_unfolded(|_| false),
            Action::Search => {
                self.focus = Pane::Jobs;
                self.overlay = Some(Overlay::Search(Input::new(self.jobs.search.clone())));
            }
            Action::Back if self.focus == Pane::Jobs => self.jobs.set_search(""),
            Action::Back => self.focus = Pane::Jobs,
            Action::NextSort => {
                self.jobs.set_sort(Sort { column: self.next_column()?, reversed: false })
            }
            Action::ReverseSort => {
                self.jobs.set_sort(Sort { reversed: !self.jobs.sort.reversed, ..self.jobs.sort })
            }
            Action::ToggleEveryone => {
                self.filter.owner =
                    if self.lists_everyone() { self.home.clone() } else { Owner::Everyone };
                self.monitor.follow(self.filter.clone());
                self.list_jobs();
            }
            Action::SwitchPane => {
                self.focus = if self.focus == Pane::Jobs { Pane::Partitions } else { Pane::Jobs }
            }
            Action::Copy => {
                let id = self.jobs.id(self.jobs.selected()?);
                self.notices.push(format!("sent {id} to the terminal's clipboard"));
                return Some(Effect::Copy(id));
            }
            Action::Help => self.overlay = Some(Overlay::Help { scroll: 0 }),
            Action::Refresh => return Some(Effect::Refresh),
            Action::Repaint => return Some(Effect::Repaint),
            Action::Suspend => return Some(Effect::Suspend),
            // A script must not take an abandoned wait for jobs that completed.
            Action::Quit if self.monitor.wait.is_none() => return Some(Effect::Quit(Status::Done)),
            Action::Quit | Action::Interrupt => return Some(Effect::Quit(Status::Interrupted)),
        }
        None
    }

    pub fn lists_everyone(&self) -> bool {
        self.filter.owner == Owner::Everyone || self.is_falling_back()
    }

    fn go(&mut self, pane: Pane, motion: Motion) {
        match pane {
            Pane::Jobs => self.jobs.go(motion),
            Pane::Partitions => {
                let rows = self.partitions.len();
                self.partitions.cursor.go(motion, rows);
            }
        }
    }

    /// The column on screen after the one that is sorted by.
    fn next_column(&self) -> Option<Column> {
        let headings = self.targets.iter().filter_map(|(_, target)| match target {
            Target::Heading(column) => Some(*column),
            _ => None,
        });
        headings
            .clone()
            .skip_while(|column| *column != self.jobs.sort.column)
            .nth(1)
            .or(headings.clone().next())
    }

    fn point(&mut self, mouse: MouseEvent) {
        let position = Position::new(mouse.column, mouse.row);
        let target = self
            .targets
            .iter()
            .rev()
            .find(|(area, _)| area.contains(position))
            .map(|(_, target)| *target);
        let wheel = match mouse.kind {
            MouseEventKind::ScrollUp => Some(Motion::Rows(-WHEEL_ROWS)),
            MouseEventKind::ScrollDown => Some(Motion::Rows(WHEEL_ROWS)),
            MouseEventKind::Down(MouseButton::Left) => None,
            _ => return,
        };
        match (&mut self.overlay, target, wheel) {
            (Some(Overlay::Help { scroll }), _, Some(motion)) => {
                *scroll = motion.applied_to(*scroll, 1)
            }
            (Some(Overlay::Help { .. }), _, None) => self.overlay = None,
            (_, Some(Target::Pane(pane) | Target::Row(pane, _)), Some(motion)) => {
                self.focus = pane;
                self.go(pane, motion);
            }
            (_, Some(Target::Row(Pane::Jobs, row)), None)
                if self.focus == Pane::Jobs && self.jobs.cursor.row == row =>
            {
                self.jobs.set_unfolded(|unfolded| !unfolded);
            }
            (_, Some(Target::Row(pane, row)), None) => {
                self.focus = pane;
                self.go(pane, Motion::To(row));
            }
            (_, Some(Target::Pane(pane)), None) => self.focus = pane,
            (_, Some(Target::Heading(column)), None) => {
                let Sort { column: current, reversed } = self.jobs.sort;
                self.jobs.set_sort(Sort { column, reversed: column == current && !reversed });
            }
            _ => {}
        }
    }
}
