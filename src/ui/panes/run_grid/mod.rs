//! A sweep: as a matrix of one thing against another, or as a list with each job's progress and
//! metrics.

mod figures;
mod shading;

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use self::figures::draw_figures;
use self::shading::{SHADES, Shading};
use super::runs::run_title;
use super::{Panel, below_headings, line, padded, scrollbar, separator};
use crate::config::Role;
use crate::insight::health::{Best, MetricOrder};
use crate::insight::run::{MoreResources, RunItem, RunStatus, Standing};
use crate::model::state::Phase;
use crate::model::units::brief;
use crate::output::{health, runs};
use crate::text::{printable, width};
use crate::ui::app::{App, ClickTarget};
use crate::ui::runs_view::{CellValue, Ranking};
use crate::ui::table::columns::{Side, Spans, cell_width, put};
use crate::ui::theme::{HEADING, MUTED, Theme};
use crate::ui::view::Pane;

/// The widths of a column, with its gap.
const NARROWEST: u16 = 11;
const WIDEST: u16 = 26;

pub fn draw(buffer: &mut Buffer, area: Rect, app: &mut App) {
    let view = &app.views.runs;
    let Some(status) = view.selected() else { return };
    app.targets.push((area, ClickTarget::Pane(Pane::Other)));
    let focused = app.focus == Pane::Other;
    let shading = Shading::of(status, app);
    let panel = Panel {
        title: title(status, app),
        status: footnote(status, shading.as_ref(), &app.theme),
        focused,
    };
    let inside = panel.draw(buffer, area, &app.theme);

    let rows = view.rows();
    let list = below_headings(inside);
    let mut cursor = view.row.clone();
    let window = cursor.window(rows.len(), list.height.into());
    let headings = &view.matrix.headings;
    let chosen_column = view.column.min(headings.len().saturating_sub(1));
    let longest_label =
        rows[window.clone()].iter().map(|(label, _)| width(&printable(label))).max();
    let layout = GridLayout::new(padded(inside), longest_label.unwrap_or(0), headings.len());
    let shown = layout.columns_up_to(chosen_column);
    for (slot, heading) in (0..).zip(headings.iter().take(shown.end).skip(shown.start)) {
        put(buffer, layout.cell(slot, inside.y), &[Span::styled(heading, HEADING)], Side::Left);
    }
    let mut metrics = view.metrics(&app.monitor);
    // A list has the metric on show beside each state, and then its curve.
    if let CellValue::Metric(name) = &view.shown
        && headings.is_empty()
    {
        metrics.sort_by_key(|own| own != name);
        put(buffer, layout.cell(0, inside.y), &[Span::styled(name, HEADING)], Side::Left);
    }
    for (index, y) in window.clone().zip(list.y..) {
        let (label, items) = &rows[index];
        put(buffer, layout.label(y), &[Span::raw(label.as_str())], Side::Left);
        for (slot, column) in (0..).zip(shown.clone()) {
            let Some(item) = items.get(column).and_then(|index| status.items.get(*index)) else {
                break;
            };
            let place = layout.cell(slot, y);
            let mut cell = cell(item, place.width.into(), shading.as_ref(), app);
            if focused && index == cursor.row && column == chosen_column {
                cell[0].style = cell[0].style.reversed();
                let gap = Rect { x: place.x.saturating_sub(1), ..place };
                put(buffer, gap, &[Span::raw("▸")], Side::Left);
            }
            put(buffer, place, &cell, Side::Left);
            if headings.is_empty() {
                let rest = Rect {
                    x: place.right() + 2,
                    width: layout.area.right().saturating_sub(place.right() + 2),
                    ..place
                };
                draw_figures(buffer, rest, line(inside, 0).y, item, &metrics, app);
            }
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
    fn new(area: Rect, longest_label: usize, columns: usize) -> Self {
        let needed =
            if columns == 0 { area.width / 2 } else { NARROWEST * columns.min(99) as u16 + 2 };
        let label_width = (longest_label.min(999) as u16)
            .min(area.width.saturating_sub(needed).max(area.width / 4));
        let room = area.width.saturating_sub(label_width + 1);
        // A list has no columns, and its one cell in each row is wider.
        let column_width = match columns {
            0 => (room / 5).clamp(NARROWEST + 5, WIDEST),
            _ => (room / columns.min(u16::MAX.into()) as u16).clamp(NARROWEST, WIDEST),
        };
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
        let x = self.area.x + self.label_width + 2 + slot * self.column_width;
        Rect::new(x, y, self.column_width - 1, 1).intersection(self.area)
    }
}

/// Returns the run's title, with the metric that the grid shows after its name.
fn title(status: &RunStatus, app: &App) -> Spans {
    let view = &app.views.runs;
    let mut title = run_title(status);
    let words = match (&view.shown, view.ranking) {
        (CellValue::Time | CellValue::AnyMetric, _) => return title,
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

/// Returns the retry that would give the run's starved jobs more, or else what the shades mean.
fn footnote(status: &RunStatus, shading: Option<&Shading>, theme: &Theme) -> Spans {
    if let Some(more) = MoreResources::of(status) {
        return vec![Span::styled(
            format!("consider: {}", more.command),
            theme.style(Role::Warning),
        )];
    }
    let Some(Shading { order, .. }) = shading else { return Spans::new() };
    let mut legend = vec![Span::styled(format!("{} ", health::end(order.best.other())), MUTED)];
    legend.extend(SHADES.map(|(shade, role)| Span::styled(shade, theme.style(role))));
    legend
        .push(Span::styled(format!(" {}, of the completed jobs", health::end(order.best)), MUTED));
    legend
}

/// Returns an item's state and its figure, and then its shade or its progress as far as `room`
/// reaches.
fn cell(item: &RunItem, room: usize, shading: Option<&Shading>, app: &App) -> Spans {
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
        CellValue::Time | CellValue::AnyMetric => None,
        CellValue::FirstMetric => Some("-".into()),
        CellValue::Metric(name) => Some(
            health.and_then(|health| health.metric(name)).map_or_else(|| "-".into(), health::value),
        ),
    };
    let text = format!("{sign}{}", cell_text(item, value));
    let mut cell = vec![Span::styled(format!("{text:8} "), app.theme.bold(role))];
    let left = room.saturating_sub(cell_width(&cell) + usize::from(room > 11));
    match (item.job().map(|job| job.phase()), health.and_then(|health| health.progress)) {
        (Some(Phase::Completed), _) => {
            if let Some((shade, role)) = shading.and_then(|shading| shading.shade(health)) {
                cell.push(Span::styled(shade.repeat(left), app.theme.style(role)));
            }
        }
        (Some(Phase::Running), Some(progress)) if left >= 3 && !view.matrix.headings.is_empty() => {
            cell.push(Span::styled(health::percent(&progress), MUTED))
        }
        _ => {}
    }
    cell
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
