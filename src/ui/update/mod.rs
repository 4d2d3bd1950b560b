//! What keys do: an event goes in, and at most one effect comes out. This file decides who gets
//! each key, and the others carry it out, one subject each.

mod moving;
mod overview;
mod pages;
mod runs;
mod typing;
mod views;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};

use super::app::{App, Overlay};
use super::jobs::Row;
use super::keys::{self, Action};
use super::view::View;
use crate::model::action::Verb;
use crate::model::exit_status::ExitStatus;
use crate::model::job::Job;
use crate::model::log::Stream;
use crate::model::state::Phase;
use crate::session::viewing::Viewing;
use crate::task::Task;

/// Work that a key asks for and that needs I/O, so that only the loop can do it.
#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    Quit(ExitStatus),
    Refresh,
    Suspend,
    Repaint,
    Copy(String),
    Start(Task),
    Shell(Box<Job>),
    View(Viewing),
}

impl App {
    /// Applies a key, a click or pasted text, and returns what is left for the loop to do.
    pub fn handle(&mut self, event: &Event) -> Option<Effect> {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => {
                self.notices.clear();
                let effect = self.press(key);
                self.is_typing = effect.is_none()
                    && matches!(
                        self.overlay,
                        Some(Overlay::Form | Overlay::Edit(_) | Overlay::Input(_))
                    );
                self.show_run();
                return effect;
            }
            Event::Mouse(mouse) => {
                self.point(*mouse);
                self.show_run();
            }
            Event::Paste(text) => self.paste(text),
            _ => {}
        }
        None
    }

    /// Gives the key to the overlay if there is one. The terminal's own keys work everywhere.
    fn press(&mut self, key: &KeyEvent) -> Option<Effect> {
        let action = keys::action(key, self.page.as_ref());
        if let Some(action @ (Action::Interrupt | Action::Suspend | Action::Repaint)) = action {
            return self.act(action);
        }
        match self.overlay {
            None => {
                if let (None, KeyCode::Char(letter)) = (action, key.code) {
                    let control =
                        if key.modifiers.contains(KeyModifiers::CONTROL) { "Ctrl-" } else { "" };
                    self.notices.push(format!("{control}{letter} does nothing; ? lists the keys"));
                }
                self.act(action?)
            }
            Some(Overlay::Form) => self.fill_form(key),
            Some(Overlay::Edit(_)) => self.press_in_edit(key),
            Some(Overlay::Dialog(_)) if action == Some(Action::Fix) => self.propose_fix(),
            Some(Overlay::Input(_)) => {
                self.press_in_input(key, action);
                None
            }
            Some(Overlay::Help { .. } | Overlay::Dialog(_)) => self.press_in_popup(key, action),
        }
    }

    /// Scrolls the help or a dialog, or answers its question. Any other key closes it.
    fn press_in_popup(&mut self, key: &KeyEvent, action: Option<Action>) -> Option<Effect> {
        if let Some(Action::Move(motion)) = action {
            self.scroll_overlay(motion);
            return None;
        }
        if key.code == KeyCode::Char('y')
            && let Some(Overlay::Dialog(dialog)) = &self.overlay
            && dialog.proposal.is_some()
        {
            return self.confirm();
        }
        self.overlay = None;
        None
    }

    /// Carries out the actions that work on any screen, and passes on the rest.
    fn act(&mut self, action: Action) -> Option<Effect> {
        let on_page = self.page.is_some();
        let in_runs = self.view == View::Runs;
        let needs_job = matches!(
            action,
            Action::Log
                | Action::Chart
                | Action::Usage
                | Action::Fix
                | Action::Shell
                | Action::Copy
                | Action::CopyPath
                | Action::OpenLog(_)
                | Action::OtherStream
        );
        match action {
            _ if needs_job && self.current_job().is_none() => {
                self.notices.push("no job is selected".into())
            }
            Action::Move(motion) => self.go(self.focus, motion),
            Action::Search => self.start_input(),
            Action::Show(view) => self.show(view),
            Action::NextView => self.show(self.view.next()),
            Action::PreviousView => self.show(self.view.previous()),
            Action::Help => self.overlay = Some(Overlay::Help { scroll: 0 }),
            Action::New => self.overlay = Some(Overlay::Form),

            Action::Log => self.toggle_log(),
            Action::Chart => self.toggle_chart(),
            Action::Usage => self.toggle_usage(),
            Action::OtherStream => self.switch_stream(),
            Action::Back | Action::Quit if on_page => self.page = None,

            Action::Act(Verb::Requeue) if in_runs && !on_page => return self.retry_run(),
            Action::Act(Verb::Requeue)
                if self.view == View::History || self.is_on_recalled_job() =>
            {
                return self.retry_job();
            }
            Action::RetryAlike if in_runs => return self.retry_same_cause(),
            Action::Act(Verb::Requeue) => return self.propose_requeue(),
            Action::Act(verb) => self.propose(verb),
            Action::Edit => self.start_edit(),
            Action::Fix => return self.propose_fix(),
            Action::Shell => return self.ask_for_shell(),
            Action::Copy => return self.copy_id(),
            Action::CopyPath => return self.copy_log_path(),
            Action::OpenLog(_)
                if self.current_job().is_some_and(|job| job.phase() == Phase::Waiting) =>
            {
                self.notices.push("no log: it has not started".into());
            }
            Action::OpenLog(viewer) => {
                return Some(Effect::View(Viewing { viewer, path: self.log_path()? }));
            }

            Action::Refresh => return Some(self.refresh()),
            Action::Repaint => return Some(Effect::Repaint),
            Action::Suspend => return Some(Effect::Suspend),
            Action::Quit => return Some(self.quit()),
            Action::Interrupt => return Some(Effect::Quit(ExitStatus::Interrupted)),

            _ if on_page => self.act_on_page(action),
            _ => self.act_on_view(action),
        }
        None
    }

    /// Says that a key has nothing to do on this screen.
    fn decline(&mut self, action: Action) {
        self.notices.push(keys::misplaced(action));
    }

    /// Whether the selection is one job that only accounting knows, which Slurm cannot requeue.
    fn is_on_recalled_job(&self) -> bool {
        let is_one_job = self.view.lists_jobs()
            && self.jobs.marks.is_empty()
            && !matches!(self.jobs.selected(), Some(Row::Array(_)));
        is_one_job && self.current_job().is_some_and(|job| job.is_finished() && job.batch.is_none())
    }

    fn switch_stream(&mut self) {
        self.stream = match self.stream {
            Stream::Stdout => Stream::Stderr,
            Stream::Stderr => Stream::Stdout,
        };
    }

    fn refresh(&mut self) -> Effect {
        self.views.history.expire(self.now);
        Effect::Refresh
    }

    fn quit(&self) -> Effect {
        // A script must not take an abandoned wait for jobs that completed.
        if self.monitor.wait.is_some() {
            Effect::Quit(ExitStatus::Interrupted)
        } else {
            Effect::Quit(ExitStatus::Done)
        }
    }
}

/// Returns the column that follows `current`, or else the first.
fn next_column<T: PartialEq + Copy>(
    mut columns: impl Iterator<Item = T> + Clone,
    current: Option<T>,
) -> Option<T> {
    let following = columns.clone().skip_while(|column| Some(*column) != current).nth(1);
    following.or_else(|| columns.next())
}
