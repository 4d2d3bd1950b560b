//! A run as a grid, with a row for each command or set of parameters, and a column for each GPU
//! count.

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use super::runs::run_title;
use super::{Panel, below_headings, padded, scrollbar, separator};
use crate::config::Role;
use crate::insight::health::{Best, MetricOrder};
use crate::insight::run::MoreResources;
use crate::insight::run::{RunItem, RunStatus, Standing};
use crate::model::state::Phase;
use crate::model::units::brief;
use crate::output::describe::or_unknown;
use crate::output::{health, runs};
use crate::text::width;
use crate::ui::app::{App, ClickTarget};
use crate::ui::runs_view::{CellValue, Ranking};
use crate::ui::table::columns::{Cell, Side, put};
use crate::ui::theme::{BOLD, MUTED, Theme};
use crate::ui::view::Pane;

/// The widths of a column that shows times, and of one that shows a metric, each with its gap.
const TIME_WIDTH: u16 = 8;
const METRIC_WIDTH: u16 = 12;

pub fn draw(buffer: &mut Buffer, area: Rect, app: &mut App) {
    let view = &app.views.runs;
    let Some(status) = view.selected() else {
        return;
    };
    app.targets.push((area, ClickTarget::Pane(Pane::Other)));
    let focused = app.focus == Pane::Other;
    let panel = Panel { title: title(status, app), status: advice(status, &app.theme), focused };
    let inside = panel.draw(buffer, area, &app.theme);

    let rows = view.grid();
    let list = below_headings(inside);
    let mut cursor = view.row.clone();
    let window = cursor.window(rows.len(), list.height.into());
    let columns = rows.first().map_or(0, Vec::len);
    let chosen_column = view.column.min(columns.saturating_sub(1));
    let longest_label = rows[window.clone()].iter().map(|row| width(&status.label(row[0]))).max();
    let column_width = if view.shown == CellValue::Time { TIME_WIDTH } else { METRIC_WIDTH };
    let layout = GridLayout::new(padded(inside), longest_label.unwrap_or(0), columns, column_width);
    let shown = layout.columns_up_to(chosen_column);

    for (index, y) in window.clone().zip(list.y..) {
        let row = &rows[index];
        put(buffer, layout.label(y), &[Span::raw(status.label(row[0]))], Side::Left);
        for (slot, column) in (0..).zip(shown.clone()) {
            let Some(item) = row.get(column) else { break };
            let place = layout.cell(slot, y);
            put(buffer, Rect { y: layout.area.y, ..place }, &[heading(status, item)], Side::Left);
            let mut cell = cell(item, usize::from(column_width - 1), app);
            if focused && index == cursor.row && column == chosen_column {
                cell.style = cell.style.reversed();
            }
            put(buffer, place, &[cell], Side::Left);
        }
    }
    scrollbar(buffer, list, &window, rows.len());
    app.views.runs.row = cursor;
    app.views.runs.column = chosen_column;
}

/// Where a grid's labels and cells go.
struct GridLayout {
    area: Rect,
    label_width: u16,
    column_width: u16,
}

impl GridLayout {
    /// Gives the labels what the columns leave, or a quarter of the width if that is more.
    fn new(area: Rect, longest_label: usize, columns: usize, column_width: u16) -> Self {
        let left_over = area.width.saturating_sub(column_width * columns.min(99) as u16 + 1);
        let label_width = (longest_label.min(999) as u16).min(left_over.max(area.width / 4));
        Self { area, label_width, column_width }
    }

    /// Returns the columns that fit, scrolled just far enough to show `chosen`.
    fn columns_up_to(&self, chosen: usize) -> Range<usize> {
        let room = self.area.width.saturating_sub(self.label_width + 1);
        let count = usize::from(room / self.column_width).max(1);
        let first = (chosen + 1).saturating_sub(count);
        first..first + count
    }

    fn label(&self, y: u16) -> Rect {
        Rect::new(self.area.x, y, self.label_width, 1)
    }

    /// Returns the place of a cell. `slot` counts from the first column on screen.
    fn cell(&self, slot: u16, y: u16) -> Rect {
        let x = self.area.x + self.label_width + 1 + slot * self.column_width;
        Rect::new(x, y, self.column_width - 1, 1).intersection(self.area)
    }
}

/// Returns the run's title, with the metric that the grid shows after its name.
fn title(status: &RunStatus, app: &App) -> Cell {
    let view = &app.views.runs;
    let mut title = run_title(status);
    let words = match (&view.shown, view.ranking) {
        (CellValue::Time, _) => return title,
        (CellValue::FirstMetric, _) => "no metric in the logs yet".to_owned(),
        (CellValue::Metric(name), Ranking::AsLaunched) => name.clone(),
        (CellValue::Metric(name), Ranking::BestFirst) => {
            let order = MetricOrder::new(name, None);
            ranked_by(&order, "best", order.best)
        }
        (CellValue::Metric(name), Ranking::WorstFirst) => {
            let order = MetricOrder::new(name, None);
            ranked_by(&order, "worst", order.best.other())
        }
    };
    title.splice(1..1, [separator(), Span::styled(words, app.theme.style(Role::Accent))]);
    title
}

/// Says which `end` comes first, and that it is of this `quality` if the metric's name tells.
fn ranked_by(order: &MetricOrder, quality: &str, end: Best) -> String {
    let end = health::end(end);
    if order.is_guess {
        return format!("{}, {end} first", order.name);
    }
    format!("{}, {quality} first ({end})", order.name)
}

/// Returns the retry that would give the run's starved jobs more, if it has any.
fn advice(status: &RunStatus, theme: &Theme) -> Cell {
    let Some(more) = MoreResources::of(status) else { return Cell::new() };
    vec![Span::styled(format!("consider: {}", more.command), theme.style(Role::Warning))]
}

fn heading(status: &RunStatus, item: &RunItem) -> Span<'static> {
    Span::styled(format!("{} GPU", or_unknown(status.gpus(item))), MUTED.patch(BOLD))
}

/// Returns an item's cell, padded to `width` so that a selection covers all of it.
fn cell(item: &RunItem, width: usize, app: &App) -> Span<'static> {
    let view = &app.views.runs;
    let health = item.job().and_then(|job| app.monitor.health(job));
    let is_marked = item.job().is_some_and(|job| view.marks.part_of(job).is_some());
    let (sign, role) = if is_marked {
        ("●", Role::Warning)
    } else if health.is_some_and(|health| !health.alerts.is_empty() || health.has_diverged()) {
        ("!", Role::Warning)
    } else {
        ("", runs::role(item))
    };
    let value = match &view.shown {
        CellValue::Time => None,
        CellValue::FirstMetric => Some("-".into()),
        CellValue::Metric(name) => Some(
            health.and_then(|health| health.metric(name)).map_or_else(|| "-".into(), health::value),
        ),
    };
    let text = format!("{sign}{}", cell_text(item, value));
    Span::styled(format!("{text:width$}"), app.theme.bold(role))
}

/// Gives an item's state and how long it has run. A metric's `value` takes the place of the time.
fn cell_text(item: &RunItem, value: Option<String>) -> String {
    match &item.standing {
        Standing::NotSubmitted => "not in".into(),
        Standing::InDoubt => "?".into(),
        Standing::Submitted(job) if job.phase() == Phase::Waiting => job.state.code().to_owned(),
        Standing::Submitted(job) => {
            let figure = value.or_else(|| job.elapsed.map(brief)).unwrap_or_default();
            format!("{} {figure}", job.code())
        }
    }
}
