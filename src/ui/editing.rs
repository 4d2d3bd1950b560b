//! Editing waiting jobs from the dashboard: by typing options, or by taking a fix.

use anyhow::Result;
use crossterm::event::{Event, KeyCode, KeyEvent};
use tui_input::Input;
use tui_input::backend::crossterm::EventHandler;

use super::app::{App, Dialog, Overlay};
use super::tasks::Task;
use super::update::Effect;
use crate::insight::edit::EditPlan;
use crate::model::action::Verb;
use crate::model::job::Job;
use crate::model::state::Phase;
use crate::output::edit;
use crate::request;
use crate::session::edit::EditReport;

/// The options that are being typed for some jobs.
#[derive(Debug)]
pub struct EditLine {
    pub input: Input,
    pub jobs: Vec<Job>,
}

impl App {
    pub(super) fn start_edit(&mut self) {
        let mut jobs = self.chosen_jobs();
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
                Ok(changes) => {
                    let task = Task::PlanEdit(line.jobs.clone(), changes);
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

    /// Proposes an action that is a job's fix.
    pub(super) fn propose_action(&mut self, verb: Verb, job: Job, remarks: Vec<String>) {
        // A `y` that was meant for something else must not act on it.
        if self.overlay.is_some() {
            return;
        }
        self.propose_for(verb, vec![job]);
        if let Some(Overlay::Dialog(dialog)) = &mut self.overlay {
            dialog.remarks = remarks;
        }
    }

    pub(super) fn propose_edit(&mut self, plan: Result<Box<EditPlan>>, more_remarks: Vec<String>) {
        let plan = match plan {
            Ok(plan) => plan,
            Err(error) => return self.notices.push(format!("{error:#}")),
        };
        if let Some(problem) = &plan.objection {
            return self.notices.push(problem.to_string());
        }
        if plan.entries.is_empty() {
            return self.notices.extend(edit::left_out(&plan.left_out));
        }
        // A `y` that was meant for something else must not change anything.
        if !matches!(self.overlay, None | Some(Overlay::Edit(_))) {
            return;
        }
        self.open_dialog(Dialog {
            title: edit::question(&plan),
            note: String::new(),
            remarks: [edit::remarks(&plan), more_remarks].concat(),
            sheet: edit::plan(&plan).into(),
            proposal: Some(Task::Edit(plan)),
        });
    }

    pub(super) fn show_edit(&mut self, report: Result<EditReport>) {
        let report = match report {
            Ok(report) => report,
            Err(error) => return self.notices.push(format!("nothing was changed: {error:#}")),
        };
        let headline = edit::headline(&report);
        if !report.rehearsed.is_empty() || self.overlay.is_some() {
            return self.notices.push(headline);
        }
        self.open_dialog(Dialog {
            title: headline,
            note: String::new(),
            remarks: [edit::left_out(&report.left_out), report.troubles.clone()].concat(),
            sheet: edit::results(&report).into(),
            proposal: None,
        });
    }
}
