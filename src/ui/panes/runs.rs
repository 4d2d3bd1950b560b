//! What the user launched: the runs, and the selected one as a grid or as a graph.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Span;

use super::table::SheetPane;
use super::{
    Panel, detail, list_height, padded, paragraph, placeholder, put_lines, run_grid, searched,
    separator, table, trouble,
};
use crate::config::Role;
use crate::insight::failures::{self, Member};
use crate::insight::run::{RunStatus, Scaling, scaling};
use crate::model::filter::Scope;
use crate::output::graph::{self, Drawing};
use crate::output::{dask, runs};
use crate::query::{Local, Query};
use crate::ui::app::{App, ClickTarget};
use crate::ui::table::columns::Spans;
use crate::ui::table::state::Sheet;
use crate::ui::theme::{BOLD, MUTED, Theme};
use crate::ui::view::Pane;

pub fn draw(buffer: &mut Buffer, area: Rect, app: &mut App) {
    let view = &app.views.runs;
    let height = if view.selected().is_some() {
        Length(list_height(view.sheet.order.len()).min(area.height / 3).max(4))
    } else {
        Fill(1)
    };
    let [upper, lower] = Layout::vertical([height, Fill(0)]).areas(area);
    draw_list(buffer, upper, app);
    draw_selected(buffer, lower, app);
}

fn draw_list(buffer: &mut Buffer, area: Rect, app: &mut App) {
    let mut title = vec![Span::styled("Runs", BOLD)];
    title.extend(searched(&app.views.runs.sheet.search, app));
    let status = trouble(app, &Query::Jobs(Scope::Mine)).unwrap_or_default();
    let focused = app.focus == Pane::Main;
    let inside = Panel { title, status, focused }.draw(buffer, area, &app.theme);
    let sheet = &mut app.views.runs.sheet;
    if sheet.order.is_empty() {
        let text = "Nothing launched yet. Press n, or run slurmtop sweep.";
        return placeholder(buffer, inside, app, &Query::Local(Local::Runs), text);
    }
    app.targets.extend(table::draw(buffer, inside, sheet, &app.theme, SheetPane::MAIN));
}

fn draw_selected(buffer: &mut Buffer, area: Rect, app: &mut App) {
    let Some(status) = app.views.runs.selected() else {
        return;
    };
    let area = draw_dask(buffer, area, status, &app.theme);
    if status.items.is_empty() {
        return;
    }
    let area = draw_causes(buffer, area, status, app);
    let height = list_height(app.views.runs.grid().len()).min(area.height * 2 / 3).max(4);
    let [upper, lower] = Layout::vertical([Length(height), Fill(1)]).areas(area);
    let scaling = scaling(status);
    let job = app.current_job().cloned();
    match graph::of_run(status) {
        Some(drawing) => draw_graph(buffer, upper, drawing, app),
        None => run_grid::draw(buffer, upper, app),
    }
    // The scaling is about the whole run, so it gives way to a job once the grid has the keys.
    if !scaling.is_empty() && (app.focus == Pane::Main || job.is_none()) {
        draw_scaling(buffer, lower, &scaling, &app.theme);
    } else if let Some(job) = job {
        detail::draw_brief(buffer, lower, &job, app);
    }
}

/// Draws the report of a Dask cluster in the top of `area`, and returns the rest.
fn draw_dask(buffer: &mut Buffer, area: Rect, status: &RunStatus, theme: &Theme) -> Rect {
    let Some(report) = &status.run.dask else {
        return area;
    };
    let lines = dask::lines(report, status.read);
    let height = (lines.len().clamp(2, 999) as u16 + 2).min(area.height / 2);
    let [top, rest] = Layout::vertical([Length(height), Fill(1)]).areas(area);
    let inside = Panel::titled(vec![Span::styled("Dask", BOLD)]).draw(buffer, top, theme);
    let lines: Vec<Spans> = lines.into_iter().map(|text| vec![Span::raw(text)]).collect();
    put_lines(buffer, padded(inside), &lines);
    rest
}

/// Counts the run's failures by cause in the top of `area`, and returns the rest.
fn draw_causes(buffer: &mut Buffer, area: Rect, status: &RunStatus, app: &App) -> Rect {
    let groups = failures::groups(&Member::of_run(status), &app.views.runs.causes);
    let text = match app.views.runs.without_cause().count() as u64 {
        0 => runs::by_cause(&groups, None),
        left => runs::by_cause_so_far(&groups, left),
    };
    let Some(text) = text else {
        return area;
    };
    let lines =
        paragraph(&text, area.width.saturating_sub(2).into(), app.theme.style(Role::Failed));
    let [top, rest] = Layout::vertical([Length(lines.len().min(3) as u16), Fill(1)]).areas(area);
    put_lines(buffer, padded(top), &lines);
    rest
}

fn draw_scaling(buffer: &mut Buffer, area: Rect, scaling: &[Scaling], theme: &Theme) {
    let inside = Panel::titled(vec![Span::styled("Scaling", BOLD)]).draw(buffer, area, theme);
    table::draw_still(buffer, inside, runs::scaling_table(scaling), theme);
}

/// Draws a pipeline. A node may have several jobs, and the lower border names the chosen one.
fn draw_graph(buffer: &mut Buffer, area: Rect, drawing: Drawing, app: &mut App) {
    let focused = app.focus == Pane::Other;
    let view = &mut app.views.runs;
    let Some(status) = view.selected() else {
        return;
    };
    let points = status.grid().get(view.row.row).map_or(1, Vec::len);
    let column = view.column.min(points - 1);
    let caption = if focused
        && points > 1
        && let Some(item) = view.item()
    {
        format!("← {} of {points}: {} →", column + 1, status.label(item))
    } else {
        drawing.caption
    };
    let panel =
        Panel { title: run_title(status), status: vec![Span::styled(caption, MUTED)], focused };
    let inside = panel.draw(buffer, area, &app.theme);
    let mut nodes = Sheet::from(drawing.table);
    nodes.cursor = view.row.clone();
    app.targets.push((area, ClickTarget::Pane(Pane::Other)));
    let pane = SheetPane { pane: Pane::Other, focused };
    app.targets.extend(table::draw(buffer, inside, &mut nodes, &app.theme, pane));
    view.row = nodes.cursor;
    view.column = column;
}

/// Returns the title of a pane about one run: its name, and how far it has got.
pub(super) fn run_title(status: &RunStatus) -> Spans {
    vec![
        Span::styled(status.run.header.plan.name().to_owned(), BOLD),
        separator(),
        Span::raw(runs::progress(status)),
    ]
}
