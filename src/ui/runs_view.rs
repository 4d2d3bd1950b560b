//! The Runs view's state: the latest runs, and the chosen cell of the selected one's grid.

use std::collections::HashSet;

use super::marks::Marks;
use super::table::cursor::{Cursor, Motion};
use super::table::state::Sheet;
use crate::insight::failures::{self, Causes};
use crate::insight::health::{Health, MetricOrder};
use crate::insight::questions::{self, ListedRun};
use crate::insight::run::matrix::{self, Matrix, SweepAxis};
use crate::insight::run::{RunItem, RunStatus};
use crate::model::job::Job;
use crate::model::state::Phase;
use crate::model::units::{Timestamp, Zone};
use crate::monitor::Monitor;
use crate::output::runs;
use crate::plan::run::KeptOutcome;
use crate::query::readings::{Depth, Readings};
use crate::query::schedule::{Pace, Want, pace};
use crate::query::{Failure, FailureKind, Local, Query};

/// How many of the latest runs are listed.
const LISTED: usize = 15;
/// The count on screen moves on by this many failures at a time.
const CAUSES_AT_A_TIME: usize = 256;

/// A larger run shows a metric only when it is asked to, since that takes a read of every log.
const MOST_READ_UNASKED: usize = 200;

/// What the cells of the grid show.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub enum CellValue {
    #[default]
    Time,
    /// The times, until the logs have shown that there is a metric.
    AnyMetric,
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
    /// The outcomes that have already been given to the journal.
    kept: HashSet<KeptOutcome>,
    pub shown: CellValue,
    pub ranking: Ranking,
    /// Where each row of the grid is on screen, if that is not its place in the run.
    order: Vec<usize>,
    /// The order has just been chosen, so the selection is on whichever row comes first.
    stays_on_top: bool,
    /// The selected sweep's rows, in its own order.
    pub matrix: Matrix,
    /// The run that `matrix` is of.
    laid_out_run: Option<String>,
    /// How many items that run had then.
    laid_out_items: usize,
    /// The ways to draw that run, with the chosen one first.
    layouts: Vec<Option<SweepAxis>>,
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

    /// A sweep's rows as they are on screen: a label, and places among the run's items.
    pub fn rows(&self) -> Vec<&(String, Vec<usize>)> {
        if self.order.len() != self.matrix.rows.len() {
            return self.matrix.rows.iter().collect();
        }
        self.order.iter().map(|&row| &self.matrix.rows[row]).collect()
    }

    /// The items of each row on screen, of a sweep or of a pipeline.
    pub fn grid(&self) -> Vec<Vec<&RunItem>> {
        let Some(status) = self.selected() else { return Vec::new() };
        if status.run.header.plan.pipeline().is_some() {
            return status.grid();
        }
        let items =
            |places: &[usize]| places.iter().filter_map(|place| status.items.get(*place)).collect();
        self.rows().into_iter().map(|(_, places)| items(places)).collect()
    }

    /// Makes the rows of the selected run, if it is another than before, or has grown.
    pub fn lay_out(&mut self) {
        let Some(status) = self.selected() else { return };
        let id = status.run.id.clone();
        let count = status.items.len();
        let is_same_run = self.laid_out_run.as_ref() == Some(&id);
        if is_same_run && self.laid_out_items == count {
            return;
        }
        let is_sweep = status.run.header.plan.pipeline().is_none();
        self.layouts = if is_sweep { matrix::layouts(status) } else { Vec::new() };
        if !is_same_run {
            let may_read_logs = is_sweep && count <= MOST_READ_UNASKED;
            self.shown = if may_read_logs { CellValue::AnyMetric } else { CellValue::Time };
            self.ranking = Ranking::AsLaunched;
        }
        self.laid_out_run = Some(id);
        self.laid_out_items = count;
        self.make_matrix();
    }

    /// Makes the rows in the chosen layout. A ranking is of single jobs, so it is always a list.
    fn make_matrix(&mut self) {
        let Some(status) = self.selected() else { return };
        let across = match self.layouts.first() {
            Some(Some(axis)) if self.ranking == Ranking::AsLaunched => {
                Matrix::across(status, *axis)
            }
            Some(_) => None,
            None => Some(Matrix::default()),
        };
        self.matrix = across.unwrap_or_else(|| Matrix::list(status));
        self.order.clear();
    }

    /// Moves to the run's next layout, with the selection on the same job. Returns false if it has
    /// no other.
    pub fn next_layout(&mut self) -> bool {
        if self.layouts.len() < 2 {
            return false;
        }
        let chosen =
            self.rows().get(self.row.row).and_then(|(_, places)| places.get(self.column).copied());
        if self.ranking == Ranking::AsLaunched {
            self.layouts.rotate_left(1);
        }
        self.ranking = Ranking::AsLaunched;
        self.stays_on_top = false;
        self.make_matrix();
        for (row, (_, places)) in self.matrix.rows.iter().enumerate() {
            if let Some(column) = places.iter().position(|place| Some(*place) == chosen) {
                self.row.row = row;
                self.column = column;
            }
        }
        true
    }

    pub fn rank(&mut self, ranking: Ranking) {
        self.ranking = ranking;
        self.stays_on_top = true;
        if matches!(self.shown, CellValue::Time | CellValue::AnyMetric) {
            self.shown = CellValue::FirstMetric;
        }
        self.make_matrix();
    }

    pub fn go(&mut self, motion: Motion) {
        self.stays_on_top = false;
        let rows = self.grid().len();
        self.row.go(motion, rows);
        self.seek_failure();
    }

    pub fn marked(&self) -> Vec<Job> {
        self.marked_with_labels().into_iter().map(|(_, job)| job).collect()
    }

    pub fn marked_with_labels(&self) -> Vec<(String, Job)> {
        let Some(status) = self.selected() else { return Vec::new() };
        let mut marked = Vec::new();
        for item in &status.items {
            if let Some(job) = item.job()
                && self.marks.part_of(job).is_some()
            {
                marked.push((matrix::full_label(status, item), job.clone()));
            }
        }
        marked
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

    /// Puts the rows in order. The selection stays with its row, so that a key never meets another
    /// job.
    pub fn arrange(&mut self, monitor: &Monitor) {
        if matches!(self.shown, CellValue::FirstMetric | CellValue::AnyMetric)
            && let Some(&first) = self.metrics(monitor).first()
        {
            self.shown = CellValue::Metric(first.to_owned());
        }
        let chosen = self.order.get(self.row.row).copied().unwrap_or(self.row.row);
        self.order = self.ranked_rows(monitor).unwrap_or_default();
        self.row.row = self.order.iter().position(|&row| row == chosen).unwrap_or(chosen);
        if self.stays_on_top {
            self.row.row = 0;
        }
    }

    /// The rows of a sweep by the metric on show. Those without a value come after those with one,
    /// either way.
    fn ranked_rows(&self, monitor: &Monitor) -> Option<Vec<usize>> {
        let status = self.selected()?;
        let CellValue::Metric(name) = &self.shown else { return None };
        if self.ranking == Ranking::AsLaunched || status.run.header.plan.pipeline().is_some() {
            return None;
        }
        let health = |row: usize| monitor.health(status.items.get(row)?.job()?);
        let by_metric = MetricOrder::new(name, None);
        let mut order: Vec<usize> = (0..status.items.len()).collect();
        order.sort_by_cached_key(|&row| by_metric.key(health(row)));
        if self.ranking == Ranking::WorstFirst {
            let is_judged =
                |health: &Health| health.has_diverged() || health.metric(name).is_some();
            let (mut judged, rest): (Vec<usize>, Vec<usize>) =
                order.iter().partition(|&&row| health(row).is_some_and(is_judged));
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

    /// Returns the item of the chosen cell.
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
            for query in readings.asked() {
                if !self.asked.contains(&query) {
                    self.asked.push(query);
                }
            }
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
        let is_sought = |&index: &usize| Some(rows[index].0) == self.sought.as_deref();
        if let Some(row) = self.sheet.order.iter().position(is_sought) {
            self.sheet.cursor.row = row;
            self.sought = None;
        }
    }

    /// The outcomes that the journal lacks, each given once.
    pub fn take_new_outcomes(&mut self) -> Vec<(String, Vec<KeptOutcome>)> {
        let mut by_run = Vec::new();
        for status in self.runs.iter().filter_map(|(_, status)| status.as_ref().ok()) {
            let mut outcomes = status.new_outcomes.clone();
            outcomes.retain(|outcome| self.kept.insert(outcome.clone()));
            by_run.push((status.run.id.clone(), outcomes));
        }
        by_run
    }
}
