//! The Limits view's three lists.

use super::table::state::Sheet;
use super::view::Pane;
use crate::insight::questions::{self, Coverage, Finding};
use crate::output::table::Table;
use crate::output::{describe, limits};
use crate::query::readings::Readings;

/// The answer of `limits`, as the dashboard shows it.
#[derive(Debug, Default)]
pub struct LimitsView {
    pub budgets: LimitsList,
    pub limits: LimitsList,
    pub reservations: LimitsList,
}

/// One of the lists.
#[derive(Debug, Default)]
pub struct LimitsList {
    pub sheet: Sheet,
    /// A sentence for each row of the sheet.
    in_full: Vec<String>,
    /// What stands in place of the rows if there are none. `None` until Slurm has answered.
    pub absence: Option<String>,
    /// Why some rows may be missing.
    pub gap: Option<String>,
    /// What holds for all the rows.
    pub note: String,
}

impl LimitsView {
    pub fn list(&self, pane: Pane) -> &LimitsList {
        match pane {
            Pane::Main => &self.budgets,
            Pane::Other => &self.limits,
            Pane::Third => &self.reservations,
        }
    }

    pub fn sheet(&mut self, pane: Pane) -> &mut Sheet {
        match pane {
            Pane::Main => &mut self.budgets.sheet,
            Pane::Other => &mut self.limits.sheet,
            Pane::Third => &mut self.reservations.sheet,
        }
    }

    pub fn show(&mut self, readings: &Readings<'_>) {
        let finding = questions::limits(readings);
        // Half an answer would read as a site with fewer limits.
        if readings.is_incomplete() {
            return self.clear(None);
        }
        let answer = match finding {
            Ok(Finding { value, .. }) => value,
            Err(failure) => return self.clear(Some(format!("Not available: {failure}"))),
        };
        self.budgets.show(
            limits::budgets(&answer),
            answer.budgets.rows.iter().map(limits::budget_in_full),
            &answer.budgets.coverage,
            limits::no_budgets(&answer),
        );
        self.limits.show(
            limits::limits(&answer),
            answer.limits.rows.iter().map(limits::limits_in_full),
            &answer.limits.coverage,
            limits::no_limits(&answer),
        );
        self.reservations.show(
            limits::reservations(&answer, readings.zone, readings.now),
            answer.reservations.rows.iter().map(limits::reservation_in_full),
            &answer.reservations.coverage,
            limits::no_reservations(&answer),
        );
        self.limits.note = describe::fair_share(&answer.fair_share);
        if !answer.budgets.rows.is_empty() {
            self.budgets.note = limits::at_the_limit(answer.enforcement).to_owned();
        }
    }

    fn clear(&mut self, why: Option<String>) {
        for list in [&mut self.budgets, &mut self.limits, &mut self.reservations] {
            list.show(Table::default(), std::iter::empty(), &Coverage::Whole, String::new());
            list.absence.clone_from(&why);
        }
    }
}

impl LimitsList {
    /// The sentence for the selected row.
    pub fn selected(&self) -> Option<&str> {
        Some(&self.in_full[self.sheet.selected()?])
    }

    fn show(
        &mut self,
        table: Table,
        in_full: impl Iterator<Item = String>,
        coverage: &Coverage,
        absence: String,
    ) {
        self.gap = match coverage {
            Coverage::Partial(why) if !table.rows.is_empty() => Some(why.clone()),
            _ => None,
        };
        self.sheet.show(table);
        self.in_full = in_full.collect();
        self.absence = Some(absence);
        self.note.clear();
    }
}
