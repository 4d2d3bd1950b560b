//! Editing waiting jobs from the dashboard: by typing options, or by taking a fix.

use crossterm::event::{Event, KeyCode, KeyEvent};
use tui_input::Input;
use tui_input::backend::crossterm::EventHandler;

use super::app::{App, Overlay};
use super::update::Effect;
use crate::model::job::Job;
use crate::model::state::Phase;
use crate::request;
use crate::task::Task;

/// The options that are being typed for some jobs.
#[derive(Debug)]
pub struct EditLine {
    pub input: Input,
    pub jobs: Vec<Job>,
}

impl App {
    pub(super) fn start_edit(&mut self) {
        let mut jobs = self.chosen_jobs();
        if jobs.is_empty() {
            return self.notices.push("no job is selected".into());
        }
        if !jobs.iter().any(|job| job.phase() == Phase::Waiting) {
            self.notices.push("nothing to edit: only a job that waits can be changed".into());
            return;
        }
        jobs.sort_by_key(|job| job.id.key());
        self.overlay = Some(Overlay::Edit(EditLine { input: Input::default(), jobs }));
    }

    /// Edits the line. Enter asks what its options would do; if they are wrong, it stays.
    pub(super) fn press_in_edit(&mut self, key: &KeyEvent) -> Option<Effect> {
        let Some(Overlay::Edit(line)) = &mut self.overlay else { return None };
        match key.code {
            KeyCode::Esc => self.overlay = None,
            KeyCode::Enter => match request::edit::parse_line(line.input.value()) {
                Ok(_) => {
                    let task = Task::PlanEdit(line.jobs.clone(), line.input.value().to_owned());
                    self.notices.push("checking…".into());
                    return Some(Effect::Start(task));
                }
                Err(problem) => self.notices.push(problem.to_string()),
            },
            _ => _ = line.input.handle_event(&Event::Key(*key)),
        }
        None
    }

    /// Proposes the current job's first fix or, while one is on show, its next.
    pub(super) fn propose_fix(&mut self) -> Option<Effect> {
        self.fix_turn = if self.overlay.take().is_some() { self.fix_turn + 1 } else { 0 };
        let job = Box::new(self.current_job()?.clone());
        self.notices.push("looking for a fix…".into());
        Some(Effect::Start(Task::PlanFix(job, self.fix_turn)))
    }
}
