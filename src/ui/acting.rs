//! Acting on jobs, and launching them, from the dashboard: one confirmation, then the results.

use super::app::{App, Dialog, Overlay, Page};
use super::jobs::Row;
use super::update::Effect;
use super::view::{Pane, View};
use crate::insight::arrays;
use crate::insight::run::PointNames;
use crate::model::action::Verb;
use crate::model::job::{Job, Tally};
use crate::output::acting;
use crate::task::{Deed, Details, Done, Task};
use crate::text::plural;

impl App {
    pub(super) fn ask_for_shell(&self) -> Option<Effect> {
        let job = self.current_job()?;
        Some(Effect::Shell(Box::new(job.clone())))
    }

    /// Copies the id of the selected row, which may be a whole array, or else of the current job.
    pub(super) fn copy_id(&mut self) -> Option<Effect> {
        let id = if self.page.is_none() && self.view.lists_jobs() {
            self.jobs.id(self.jobs.selected()?)
        } else {
            self.current_job()?.id.to_string()
        };
        self.notices.push(format!("sent {id} to the terminal's clipboard"));
        Some(Effect::Copy(id))
    }

    /// Asks whether to act on the chosen jobs, leaving out those that the action cannot apply to.
    pub(super) fn propose(&mut self, verb: Verb) {
        let mut chosen = self.chosen_jobs();
        chosen.sort_by_key(|job| job.id.key());
        let (jobs, skipped): (Vec<Job>, Vec<Job>) =
            chosen.into_iter().partition(|job| verb.does_not_apply(job).is_none());
        let reasons = reasons_to_skip(verb, &skipped);
        if jobs.is_empty() {
            let why = if skipped.is_empty() { "no job is selected" } else { &reasons };
            self.notices.push(format!("nothing to {}: {why}", verb.name()));
            return;
        }
        let note = if skipped.is_empty() {
            String::new()
        } else {
            let count = plural(skipped.iter().collect::<Tally>().total(), "job");
            format!("{count} left out: {reasons}")
        };
        let runs = self.views.runs.runs.iter().filter_map(|(_, status)| status.as_ref().ok());
        let named = PointNames::of_runs(runs.map(|status| &status.run)).all_named(&jobs);
        self.open_dialog(Dialog {
            title: acting::question(verb, &jobs),
            note,
            remarks: Vec::new(),
            sheet: acting::targets(&named).into(),
            proposal: Some(Task::Act(verb, jobs)),
        });
    }

    /// Proposes a requeue, and meanwhile looks for the failures of its arrays that it cannot reach.
    pub(super) fn propose_requeue(&mut self) -> Option<Effect> {
        let is_one_task =
            self.jobs.marks.is_empty() && matches!(self.jobs.selected(), Some(Row::Task(_)));
        let is_of_list = self.page.is_none() && self.view.lists_jobs();
        let arrays: Vec<u32> = arrays::by_array(&self.chosen_jobs()).into_keys().collect();
        self.propose(Verb::Requeue);
        if is_one_task || !is_of_list || arrays.is_empty() {
            return None;
        }
        Some(Effect::Start(Task::FindForgotten(arrays)))
    }

    /// Adds to the question of a requeue, or else to the messages.
    fn warn_of_forgotten(&mut self, warnings: Vec<String>) {
        if let Some(Overlay::Dialog(dialog)) = &mut self.overlay
            && matches!(dialog.proposal, Some(Task::Act(Verb::Requeue, _)))
        {
            dialog.remarks.extend(warnings);
        } else {
            self.notices.extend(warnings);
        }
    }

    /// Returns the marked jobs, or else those of the selected row.
    pub(super) fn chosen_jobs(&self) -> Vec<Job> {
        match (&self.page, self.view) {
            (None, View::Overview | View::Timeline) => self.chosen_in_overview(),
            (None, View::Runs) => self.chosen_in_runs(),
            (Some(Page::Chart { overlaid, .. }), _) if !overlaid.is_empty() => {
                overlaid.iter().map(|(_, job)| job.clone()).collect()
            }
            _ => self.current_job_alone(),
        }
    }

    fn chosen_in_overview(&self) -> Vec<Job> {
        if !self.jobs.marks.is_empty() {
            return self.jobs.marked();
        }
        match self.jobs.selected() {
            Some(row) => self.jobs.members(row).cloned().collect(),
            None => Vec::new(),
        }
    }

    fn chosen_in_runs(&self) -> Vec<Job> {
        let Some(run) = self.views.runs.selected() else {
            return Vec::new();
        };
        if self.focus == Pane::Main {
            return run.jobs().cloned().collect();
        }
        let marked = self.views.runs.marked();
        if marked.is_empty() { self.current_job_alone() } else { marked }
    }

    fn current_job_alone(&self) -> Vec<Job> {
        match self.current_job() {
            Some(job) => vec![job.clone()],
            None => Vec::new(),
        }
    }

    /// Closes the dialog, and starts what it proposed.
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

    /// Shows what came of a task.
    pub fn finish(&mut self, done: Done) {
        if !matches!(done, Done::Forgotten(_)) {
            self.notices.clear();
        }
        match done {
            Done::Forgotten(warnings) => self.warn_of_forgotten(warnings),
            Done::Said(messages) => self.notices = messages,
            Done::Proposed { ticket, question, details, notices } => {
                // A `y` that was meant for something else must not answer this.
                let is_awaited = matches!(
                    (&self.overlay, ticket.deed),
                    (None, _)
                        | (Some(Overlay::Edit(_)), Deed::Edit)
                        | (Some(Overlay::Form | Overlay::Help { .. }), Deed::Launch)
                );
                if is_awaited && !self.is_typing {
                    self.notices = notices;
                    self.open_details(question, details, Some(Task::Confirm(ticket)));
                } else if self.is_typing {
                    self.notices
                        .push("the plan came while you were typing; ask for it again".into());
                }
            }
            // A dialog must not replace what the user has opened meanwhile.
            Done::Reported { headline, .. } if self.overlay.is_some() => {
                self.notices.push(headline)
            }
            Done::Reported { headline, details } => self.open_details(headline, details, None),
            Done::Launched { run, message } => {
                self.notices.push(message);
                self.views.runs.sought = Some(run);
                self.show(View::Runs);
            }
        }
    }

    fn open_details(
        &mut self,
        title: String,
        Details { table, remarks }: Details,
        proposal: Option<Task>,
    ) {
        self.open_dialog(Dialog {
            title,
            note: String::new(),
            remarks,
            sheet: table.into(),
            proposal,
        });
    }

    fn open_dialog(&mut self, mut dialog: Dialog) {
        dialog.title = self.titled(&dialog.title);
        self.overlay = Some(Overlay::Dialog(Box::new(dialog)));
    }
}

/// Lists why the action does not apply to these jobs, with each reason once.
fn reasons_to_skip(verb: Verb, skipped: &[Job]) -> String {
    let mut reasons: Vec<&str> =
        skipped.iter().filter_map(|job| verb.does_not_apply(job)).collect();
    reasons.sort_unstable();
    reasons.dedup();
    reasons.join(", ")
}
