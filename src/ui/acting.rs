//! Acting on jobs, and launching them, from the dashboard: one confirmation, then the results.

use crossterm::event::{KeyCode, KeyEvent};

use super::app::{App, Dialog, Overlay};
use super::tasks::{Done, Task};
use super::update::Effect;
use super::view::{Pane, View};
use crate::model::action::Verb;
use crate::model::job::{Job, Tally};
use crate::output::{acting, runs};
use crate::session::act::{ActionOutcome, ActionReport};
use crate::text::plural;

/// A message has room to name this many jobs. More are listed in a dialog.
const NAMED_IN_A_NOTICE: usize = 8;

impl App {
    /// Asks about the marked jobs, or else about the selected row.
    pub(super) fn propose(&mut self, verb: Verb) {
        let mut chosen: Vec<Job> = match (&self.page, self.view, self.jobs.selected()) {
            (None, View::Overview, _) if !self.jobs.marks.is_empty() => self.jobs.marked(),
            (None, View::Overview, Some(row)) => self.jobs.members(row).cloned().collect(),
            (None, View::Runs, _) if self.focus == Pane::Main => {
                self.views.runs.selected().into_iter().flat_map(|run| run.jobs()).cloned().collect()
            }
            (None, View::Runs, _) if !self.views.runs.marked().is_empty() => {
                self.views.runs.marked()
            }
            _ => self.current_job().cloned().into_iter().collect(),
        };
        chosen.sort_by_key(|job| job.id.key());
        let (jobs, skipped): (Vec<Job>, Vec<Job>) =
            chosen.into_iter().partition(|job| verb.does_not_apply(job).is_none());
        let mut reasons: Vec<&str> =
            skipped.iter().filter_map(|job| verb.does_not_apply(job)).collect();
        reasons.sort_unstable();
        reasons.dedup();
        if jobs.is_empty() {
            return self.notices.push(format!(
                "nothing to {}: {}",
                verb.name(),
                if reasons.is_empty() { "no job is selected".into() } else { reasons.join(", ") }
            ));
        }
        let left_out = plural(skipped.iter().collect::<Tally>().total(), "job");
        self.overlay = Some(Overlay::Dialog(Box::new(Dialog {
            title: acting::question(verb, &jobs),
            note: if skipped.is_empty() {
                String::new()
            } else {
                format!("{left_out} left out: {}", reasons.join(", "))
            },
            sheet: acting::targets(&jobs).into(),
            proposal: Some(Task::Act(verb, jobs)),
        })));
    }

    pub(super) fn confirm(&mut self) -> Option<Effect> {
        let Some(Overlay::Dialog(dialog)) = self.overlay.take() else {
            return None;
        };
        let task = dialog.proposal?;
        self.jobs.marks.clear();
        self.views.runs.marks.clear();
        self.notices.push("asking Slurm…".into());
        Some(Effect::Start(task))
    }

    pub(super) fn fill_form(&mut self, key: &KeyEvent) -> Option<Effect> {
        match (key.code, self.form.words()) {
            (KeyCode::Esc, _) => self.overlay = None,
            (KeyCode::Enter, Ok(words)) => return Some(Effect::Start(Task::Plan(words))),
            (KeyCode::Enter, Err(problem)) => self.notices.push(problem.to_string()),
            _ => {
                let files: Vec<String> = self.sweep_files().into_iter().cloned().collect();
                self.form.press(key, &files);
            }
        }
        None
    }

    pub fn finish(&mut self, done: Done) {
        self.notices.clear();
        match done {
            Done::Acted(report) => self.show_results(&report),
            Done::Planned(Err(error)) => self.notices.push(format!("{error:#}")),
            Done::Planned(Ok(prepared)) if prepared.is_empty() => self
                .notices
                .extend(prepared.warnings.into_iter().chain(["there is nothing to retry".into()])),
            // A `y` that was meant for another question must not launch anything.
            Done::Planned(Ok(_)) if matches!(self.overlay, Some(Overlay::Dialog(_))) => {}
            Done::Planned(Ok(prepared)) => {
                self.notices.clone_from(&prepared.warnings);
                let (title, sheet) =
                    (format!("Submit {}?", runs::cost(&prepared)), runs::plan(&prepared).into());
                self.overlay = Some(Overlay::Dialog(Box::new(Dialog {
                    title,
                    note: String::new(),
                    sheet,
                    proposal: Some(Task::Launch(prepared)),
                })));
            }
            Done::Launched(run, message) => {
                self.notices.push(message);
                if run.is_some() {
                    self.views.runs.sought = run;
                    self.show(View::Runs);
                }
            }
        }
    }

    fn show_results(&mut self, report: &ActionReport) {
        let headline = acting::headline(report);
        let plain_sailing = report.count(|outcome| *outcome != ActionOutcome::Done) == 0
            && report.results.len() <= NAMED_IN_A_NOTICE;
        let ids = || {
            report.results.iter().map(|(job, _)| job.id.to_string()).collect::<Vec<_>>().join(", ")
        };
        match () {
            () if plain_sailing => self.notices.push(format!("{headline}: {}", ids())),
            // A dialog must not replace what the user has opened meanwhile.
            () if !report.rehearsed.is_empty() || self.overlay.is_some() => {
                self.notices.push(headline)
            }
            () => {
                let dialog = Dialog {
                    title: headline,
                    note: String::new(),
                    sheet: acting::results(report).into(),
                    proposal: None,
                };
                self.overlay = Some(Overlay::Dialog(Box::new(dialog)));
            }
        }
    }
}
