//! Acting on jobs from the dashboard: one confirmation, then the results.

use super::app::{App, Dialog, Overlay, View};
use super::update::Effect;
use crate::act::{Outcome, Report};
use crate::model::action::Verb;
use crate::model::job::{Job, Tally};
use crate::output::acting;
use crate::text::plural;

/// A message has room to name this many jobs. More are listed in a dialog.
const NAMED_IN_A_NOTICE: usize = 8;

impl App {
    /// Asks about the marked jobs, or else about the selected row.
    pub(super) fn propose(&mut self, verb: Verb) {
        let mut chosen: Vec<Job> = match (&self.page, self.view, self.jobs.selected()) {
            (None, View::Overview, _) if !self.jobs.marks.is_empty() => self.jobs.marked(),
            (None, View::Overview, Some(row)) => self.jobs.members(row).cloned().collect(),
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
            proposal: Some((verb, jobs)),
        })));
    }

    pub(super) fn confirm(&mut self) -> Option<Effect> {
        let Some(Overlay::Dialog(dialog)) = self.overlay.take() else {
            return None;
        };
        let (verb, jobs) = dialog.proposal?;
        self.jobs.marks.clear();
        self.notices.push(format!("asking Slurm to {}…", verb.name()));
        Some(Effect::Act(verb, jobs))
    }

    pub fn show_results(&mut self, report: &Report) {
        let headline = acting::headline(report);
        let plain_sailing = report.count(|outcome| *outcome != Outcome::Done) == 0
            && report.results.len() <= NAMED_IN_A_NOTICE;
        let ids = || {
            report.results.iter().map(|(job, _)| job.id.to_string()).collect::<Vec<_>>().join(", ")
        };
        self.notices.clear();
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
