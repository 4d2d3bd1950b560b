//! The Runs view's state: the latest runs, and the chosen cell of the selected one's grid.

use std::collections::HashSet;

use super::marks::Marks;
use super::table::cursor::Cursor;
use super::table::state::Sheet;
use crate::insight::failures::{self, Causes};
use crate::insight::health::{Health, MetricOrder};
use crate::insight::questions::{self, ListedRun};
use crate::insight::run::{RunItem, RunStatus};
use crate::model::job::Job;
use crate::model::state::Phase;
use crate::model::units::{Timestamp, Zone};
use crate::monitor::Monitor;
use crate::output::runs;
use crate::plan::run::KeptOutcome;
use crate::query::readings::{Depth, Readings};
use crate::query::schedule::pace;
use crate::query::schedule::{Pace, Want};
use crate::query::{Failure, FailureKind};
use crate::query::{Local, Query};

const LISTED: usize = 15;
/// The count on screen moves on by this many failures at a time.
const CAUSES_AT_A_TIME: usize = 256;

/// What the cells of the grid show.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub enum CellValue {
    #[default]
    Time,
    /// The first metric, as soon as the logs have shown which there are.
    FirstMetric,
    Metric(String),
}

/// The order of the grid's rows.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum Ranking {
    #[default]
    AsLaunched,
    BestFirst,
    WorstFirst,
}

/// The listed runs, and what is chosen among them.
#[derive(Debug, Default)]
pub struct RunsView {
    pub runs: Vec<ListedRun>,
    pub sheet: Sheet,
    pub row: Cursor,
    pub column: usize,
    /// A run to select as soon as it is listed.
    pub sought: Option<String>,
    pub asked: Vec<Query>,
    kept: HashSet<KeptOutcome>,
    pub shown: CellValue,
    pub ranking: Ranking,
    /// Where each row of the grid is on screen, if that is not its place in the run.
    order: Vec<usize>,
    pub marks: Marks,
    pub causes: Causes,
}

impl RunsView {
    pub fn selected(&self) -> Option<&RunStatus> {
        self.runs.get(self.sheet.selected()?)?.1.as_ref().ok()
    }

    /// The jobs of the selected run.
    pub fn jobs_mut(&mut self) -> impl Iterator<Item = &mut Job> {
        let selected =
            self.sheet.selected().and_then(|row| self.runs.get_mut(row)?.1.as_mut().ok());
        selected.into_iter().flat_map(|status| &mut status.items).filter_map(RunItem::job_mut)
    }

    pub fn grid(&self) -> Vec<Vec<&RunItem>> {
        let mut grid = self.selected().map(RunStatus::grid).unwrap_or_default();
        if self.order.len() != grid.len() {
            return grid;
        }
        self.order.iter().map(|&row| std::mem::take(&mut grid[row])).collect()
    }

    pub fn marked(&self) -> Vec<Job> {
        let jobs = self.selected().into_iter().flat_map(RunStatus::jobs);
        jobs.filter(|job| self.marks.part_of(job).is_some()).cloned().collect()
    }

    /// The names of the selected run's metrics.
    pub fn metrics<'a>(&self, monitor: &'a Monitor) -> Vec<&'a str> {
        let all = self
            .selected()
            .into_iter()
            .flat_map(RunStatus::jobs)
            .filter_map(|job| monitor.health(job));
        let mut seen = HashSet::new();
        all.flat_map(|health| &health.metrics)
            .map(|metric| metric.name.as_str())
            .filter(|name| seen.insert(*name))
            .collect()
    }

    /// Puts the rows in order. The selection stays with its row, so that a key never meets another job.
    pub fn arrange(&mut self, monitor: &Monitor) {
        if self.shown == CellValue::FirstMetric
            && let Some(&first) = self.metrics(monitor).first()
        {
            self.shown = CellValue::Metric(first.to_owned());
        }
        let chosen = self.order.get(self.row.row).copied().unwrap_or(self.row.row);
        self.order = self.ranked_rows(monitor).unwrap_or_default();
        self.row.row = self.order.iter().position(|&row| row == chosen).unwrap_or(chosen);
    }

    /// The rows of a sweep by the metric on show. Those without a value come after those with one, either way.
    fn ranked_rows(&self, monitor: &Monitor) -> Option<Vec<usize>> {
        let status = self.selected()?;
        let CellValue::Metric(name) = &self.shown else { return None };
        if self.ranking == Ranking::AsLaunched || status.run.header.plan.pipeline().is_some() {
            return None;
        }
        let grid = status.grid();
        let health = |item: &RunItem| monitor.health(item.job()?);
        let by_metric = MetricOrder::new(name, None);
        let mut order: Vec<usize> = (0..grid.len()).collect();
        order.sort_by_cached_key(|&row| {
            grid[row].iter().map(|item| by_metric.key(health(item))).min()
        });
        if self.ranking == Ranking::WorstFirst {
            let is_judged =
                |health: &Health| health.has_diverged() || health.metric(name).is_some();
            let (mut judged, rest): (Vec<usize>, Vec<usize>) = order
                .iter()
                .partition(|&&row| grid[row].iter().filter_map(|item| health(item)).any(is_judged));
            judged.reverse();
            order = [judged, rest].concat();
        }
        Some(order)
    }

    /// The selected run's failures whose causes have yet to be found.
    pub fn without_cause(&self) -> impl Iterator<Item = &Job> {
        let jobs = self.selected().into_iter().flat_map(failures::jobs_of_run);
        jobs.filter(|job| job.phase() == Phase::Failed && !self.causes.contains_key(&job.id))
    }

    /// The next of those to look into.
    pub fn next_failures(&self) -> Vec<Job> {
        self.without_cause().take(CAUSES_AT_A_TIME).cloned().collect()
    }

    /// Chooses a failed job of the selected step of a pipeline, if it has one.
    pub fn seek_failure(&mut self) {
        if self.selected().is_none_or(|status| status.run.header.plan.pipeline().is_none()) {
            return;
        }
        let has_failed = |item: &&RunItem| {
            item.skipped_for.is_none() && item.job().is_some_and(|job| job.phase() == Phase::Failed)
        };
        if let Some(column) =
            self.grid().get(self.row.row).and_then(|row| row.iter().position(has_failed))
        {
            self.column = column;
        }
    }

    pub fn item(&self) -> Option<&RunItem> {
        let grid = self.grid();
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
        let readings = || Readings::new(&monitor.store, &monitor.me, now, zone, Depth::Full);
        let list = readings();
        let ids = questions::run_ids(&list).iter().take(LISTED);
        let mut earlier = std::mem::take(&mut self.runs);
        self.asked = list.asked();
        for id in ids {
            let readings = readings();
            let mut status = questions::run(id, &readings);
            self.asked.extend(
                readings
                    .asked()
                    .into_iter()
                    .filter(|query| !self.asked.contains(query))
                    .collect::<Vec<_>>(),
            );
            // Until accounting has answered, a finished job would read as unknown.
            if readings.is_incomplete() {
                status = match earlier.iter().position(|(own, _)| own == id) {
                    Some(at) => earlier.swap_remove(at).1,
                    None => {
                        Err(Failure { kind: FailureKind::Outage, message: "reading…".into() }
                            .into())
                    }
                };
            }
            self.runs.push((id.clone(), status));
        }
        let rows: Vec<_> =
            self.runs.iter().map(|(id, status)| (id.as_str(), status.as_ref())).collect();
        self.sheet.show(runs::list(&rows, zone, now));
        if let Some(row) = self
            .sheet
            .order
            .iter()
            .position(|&index| Some(&self.runs[index].0) == self.sought.as_ref())
        {
            self.sheet.cursor.row = row;
            self.sought = None;
        }
    }

    /// The outcomes that the journal lacks, each given once.
    pub fn take_new_outcomes(&mut self) -> Vec<(String, Vec<KeptOutcome>)> {
        let statuses = self.runs.iter().filter_map(|(_, status)| status.as_ref().ok());
        let mut is_new = |outcome: &&KeptOutcome| self.kept.insert((*outcome).clone());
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
