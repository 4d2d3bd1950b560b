//! The Runs view's state: the latest runs, and the chosen cell of the selected one's grid.

use std::collections::HashSet;

use super::answers::pace;
use super::cursor::Cursor;
use super::sheet::Sheet;
use crate::insight::facts::{Depth, Facts};
use crate::insight::run::{self, Item, Status};
use crate::journal::format::Outcome;
use crate::model::units::{Timestamp, Zone};
use crate::monitor::Monitor;
use crate::output::runs;
use crate::poll::{Pace, Want};
use crate::scheduler::{Local, Query};

const LISTED: usize = 15;

#[derive(Debug, Default)]
pub struct RunsView {
    pub runs: Vec<(String, Result<Status, String>)>,
    pub sheet: Sheet,
    pub row: Cursor,
    pub column: usize,
    /// A run to select as soon as it is listed.
    pub sought: Option<String>,
    pub asked: Vec<Query>,
    kept: HashSet<(String, String)>,
}

impl RunsView {
    pub fn selected(&self) -> Option<&Status> {
        self.runs.get(self.sheet.selected()?)?.1.as_ref().ok()
    }

    pub fn item(&self) -> Option<&Item> {
        let grid = self.selected()?.grid();
        let row = grid.get(self.row.row).or(grid.last())?;
        row.get(self.column).or(row.last()).copied()
    }

    pub fn wants(&self) -> Vec<Want> {
        let selected = self.selected().map(|status| &status.run.id);
        let pace = |query: &Query| match query {
            Query::Local(Local::Runs) => Pace::Attended,
            Query::Local(Local::Run(id)) if Some(id) == selected => Pace::Attended,
            Query::Local(Local::Run(_)) => Pace::Minutely,
            Query::Outcomes(_) => Pace::Rarely,
            _ => pace(query),
        };
        self.asked.iter().map(|query| Want(query.clone(), pace(query))).collect()
    }

    pub fn rebuild(&mut self, monitor: &Monitor, now: Timestamp, zone: Zone) {
        let facts = || Facts::new(&monitor.store, &monitor.me, now, zone, Depth::Full);
        let list = facts();
        let ids =
            list.get::<Vec<String>>(Query::Local(Local::Runs)).into_iter().flatten().take(LISTED);
        let mut earlier = std::mem::take(&mut self.runs);
        self.asked = list.asked();
        for id in ids {
            let facts = facts();
            let status = run::load(id, &facts).and_then(|run| run::status(run, &facts));
            self.asked.extend(
                facts
                    .asked()
                    .into_iter()
                    .filter(|query| !self.asked.contains(query))
                    .collect::<Vec<_>>(),
            );
            // Until accounting has answered, a finished job would read as unknown.
            let mut previous = || {
                earlier
                    .iter()
                    .position(|(own, _)| own == id)
                    .map_or(Err("reading…".into()), |at| earlier.swap_remove(at).1)
            };
            self.runs.push((id.clone(), if facts.is_incomplete() { previous() } else { status }));
        }
        let rows: Vec<_> = self
            .runs
            .iter()
            .map(|(id, status)| (id.as_str(), status.as_ref().map_err(String::as_str)))
            .collect();
        self.sheet.show(runs::list(&rows, zone, now));
        if let Some(row) = self
            .sheet
            .order
            .iter()
            .position(|&index| Some(&self.runs[index].0) == self.sought.as_ref())
        {
            (self.sheet.cursor.row, self.sought) = (row, None);
        }
    }

    /// The outcomes that the journal lacks, each given once.
    pub fn take_new_outcomes(&mut self) -> Vec<(String, Vec<Outcome>)> {
        let statuses = self.runs.iter().filter_map(|(_, status)| status.as_ref().ok());
        let mut is_new =
            |outcome: &&Outcome| self.kept.insert((outcome.id.clone(), outcome.state.clone()));
        statuses
            .map(|status| {
                (
                    status.run.id.clone(),
                    status.new_outcomes.iter().filter(&mut is_new).cloned().collect(),
                )
            })
            .collect()
    }
}
