//! What the user launched: the runs, and the selected one as a grid of commands or parameters
//! against GPU counts, or as a graph.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::text::Span;

use super::{
    CHROME, Panel, detail, paragraph, placeholder, put_lines, scrollbar, searched, separator,
    table, trouble,
};
use crate::config::Role;
use crate::insight::failures::{self, Member};
use crate::insight::run::scaling;
use crate::insight::run::{RunItem, RunStatus};
use crate::model::filter::Scope;
use crate::model::state::Phase;
use crate::model::units::brief;
use crate::output::describe::or_unknown;
use crate::output::graph::{self, Drawing};
use crate::output::{dask, health, runs};
use crate::query::{Local, Query};
use crate::submit::suggestion;
use crate::text::width;
use crate::ui::app::{App, Target};
use crate::ui::table::columns::{Side, put};
use crate::ui::table::state::Sheet;
use crate::ui::theme::{BOLD, MUTED};
use crate::ui::view::Pane;

pub fn draw(buffer: &mut Buffer, area: Rect, app: &mut App) {
    let view = &app.views.runs;
    let listed = view.sheet.order.len() as u16;
    let [upper, lower] = Layout::vertical([
        if view.selected().is_some() {
            Length((listed + CHROME).min(area.height / 3).max(4))
        } else {
            Fill(1)
        },
        Fill(0),
    ])
    .areas(area);
    let title = std::iter::once(Span::styled("Runs", BOLD))
        .chain(searched(&view.sheet.search, app))
        .collect();
    let focused = app.focus == Pane::Main;
    let inside = Panel {
        title,
        status: trouble(app, &Query::Jobs(Scope::Mine)).unwrap_or_default(),
        focused,
    }
    .draw(buffer, upper, &app.theme);
    if listed == 0 {
        return placeholder(
            buffer,
            inside,
            app,
            &Query::Local(Local::Runs),
            "Nothing launched yet. Press n, or run slurmtop sweep.",
        );
    }
    app.targets.extend(table::draw(
        buffer,
        inside,
        &mut app.views.runs.sheet,
        &app.theme,
        Pane::Main,
        true,
    ));
    let Some(status) = app.views.runs.selected() else {
        return;
    };
    let lines = status.run.dask.as_ref().map(|report| dask::lines(report, status.read));
    let height = lines
        .as_ref()
        .map_or(0, |lines| (lines.len().clamp(2, 999) as u16 + 2).min(lower.height / 2));
    let [counts, lower] = Layout::vertical([Length(height), Fill(1)]).areas(lower);
    if let Some(lines) = lines {
        let inside = Panel { title: vec![Span::styled("Dask", BOLD)], ..Panel::default() }
            .draw(buffer, counts, &app.theme);
        for (line, row) in lines.into_iter().zip(inside.inner(Margin::new(1, 0)).rows()) {
            put(buffer, row, &[Span::raw(line)], Side::Left);
        }
    }
    if status.items.is_empty() {
        return;
    }
    let groups = failures::groups(&Member::of_run(status), &app.views.runs.causes);
    let causes = runs::by_cause(&groups, None).map(|text| {
        paragraph(&text, lower.width.saturating_sub(2).into(), app.theme.style(Role::Failed))
    });
    let causes = causes.unwrap_or_default();
    let [summary, lower] =
        Layout::vertical([Length(causes.len().min(3) as u16), Fill(1)]).areas(lower);
    put_lines(buffer, summary.inner(Margin::new(1, 0)), &causes);
    let scaling = scaling(status);
    let job = app.current_job().cloned().filter(|_| !focused || scaling.is_empty());
    let grid_height =
        (status.grid().len().min(999) as u16 + CHROME).min(lower.height * 2 / 3).max(4);
    let [middle, bottom] = Layout::vertical([Length(grid_height), Fill(1)]).areas(lower);
    match graph::of_run(status) {
        Some(drawing) => draw_graph(buffer, middle, drawing, app),
        None => grid(buffer, middle, app),
    }
    match job {
        Some(job) => detail::draw_brief(buffer, bottom, &job, app),
        None if !scaling.is_empty() => {
            let inside = Panel { title: vec![Span::styled("Scaling", BOLD)], ..Panel::default() }
                .draw(buffer, bottom, &app.theme);
            table::draw(
                buffer,
                inside,
                &mut Sheet::from(runs::scaling_table(&scaling)),
                &app.theme,
                Pane::Other,
                false,
            );
        }
        None => {}
    }
}

fn title(status: &RunStatus) -> Vec<Span<'static>> {
    vec![
        Span::styled(status.run.header.plan.name().to_owned(), BOLD),
        separator(),
        Span::raw(runs::progress(status)),
    ]
}

fn draw_graph(buffer: &mut Buffer, area: Rect, drawing: Drawing, app: &mut App) {
    let (view, focused) = (&mut app.views.runs, app.focus == Pane::Other);
    let Some(status) = view.selected() else { return };
    let points = status.grid().get(view.row.row).map_or(1, Vec::len);
    let column = view.column.min(points - 1);
    let point = view
        .item()
        .filter(|_| focused && points > 1)
        .map(|item| format!("← {} of {points}: {} →", column + 1, status.label(item)));
    let status_line = vec![Span::styled(point.unwrap_or(drawing.caption), MUTED)];
    let inside =
        Panel { title: title(status), status: status_line, focused }.draw(buffer, area, &app.theme);
    let mut nodes = Sheet::from(drawing.table);
    nodes.cursor = view.row.clone();
    app.targets.push((area, Target::Pane(Pane::Other)));
    app.targets.extend(table::draw(buffer, inside, &mut nodes, &app.theme, Pane::Other, focused));
    (view.row, view.column) = (nodes.cursor, column);
}

/// A metric's `value` takes the place of the time.
fn cell_text(item: &RunItem, value: Option<String>) -> String {
    match item.job() {
        Some(job) if job.phase() != Phase::Waiting => {
            format!("{} {}", job.state.code(), value.or(job.elapsed.map(brief)).unwrap_or_default())
        }
        Some(job) => job.state.code().to_owned(),
        None if runs::standing(item).0 == "UNKNOWN" => "?".into(),
        None => "not in".into(),
    }
}

fn grid(buffer: &mut Buffer, area: Rect, app: &mut App) {
    let (theme, view, focused) = (&app.theme, &app.views.runs, app.focus == Pane::Other);
    let Some(status) = view.selected() else { return };
    let mut title = title(status);
    if let Some(name) = &view.metric {
        let order = ["", ", best first", ", worst first"]
            [view.ranked.map_or(0, |worst| 1 + usize::from(worst))];
        let words = if name.is_empty() {
            "no metric in the logs yet".into()
        } else {
            format!("{name}{order}")
        };
        title.splice(1..1, [separator(), Span::styled(words, theme.style(Role::Accent))]);
    }
    let advice = suggestion(status).and_then(|advice| {
        Some(vec![Span::styled(advice.split_once("; ")?.1.to_owned(), theme.style(Role::Warning))])
    });
    let inside =
        Panel { title, status: advice.unwrap_or_default(), focused }.draw(buffer, area, theme);
    let (rows, content, mut cursor) =
        (view.grid(), inside.inner(Margin::new(1, 0)), view.row.clone());
    let list = Rect { y: content.y + 1, height: content.height.saturating_sub(1), ..content };
    let window = cursor.window(rows.len(), list.height.into());
    let columns = rows.first().map_or(0, Vec::len);
    let cell_width: u16 = if view.metric.is_some() { 12 } else { 8 };
    let chosen_column = view.column.min(columns.saturating_sub(1));
    let longest = rows[window.clone()]
        .iter()
        .map(|row| width(&status.label(row[0])))
        .max()
        .unwrap_or(0)
        .min(999) as u16;
    let labels = longest.min(
        content
            .width
            .saturating_sub(cell_width * columns.min(99) as u16 + 1)
            .max(content.width / 4),
    );
    let shown = usize::from(content.width.saturating_sub(labels + 1) / cell_width).max(1);
    let first = (chosen_column + 1).saturating_sub(shown);
    app.targets.push((area, Target::Pane(Pane::Other)));
    for (index, y) in window.clone().zip(list.y..) {
        put(
            buffer,
            Rect { y, width: labels, height: 1, ..content },
            &[Span::raw(status.label(rows[index][0]))],
            Side::Left,
        );
        for ((column, item), slot) in
            rows[index].iter().enumerate().skip(first).take(shown).zip(0..)
        {
            let place = Rect::new(content.x + labels + 1 + slot * cell_width, y, cell_width - 1, 1)
                .intersection(content);
            let heading = format!("{} GPU", or_unknown(status.gpus(item)));
            put(
                buffer,
                Rect { y: content.y, ..place },
                &[Span::styled(heading, MUTED.patch(BOLD))],
                Side::Left,
            );
            let chosen = focused && index == cursor.row && column == chosen_column;
            let watched = item.job().and_then(|job| app.monitor.health(job));
            let value = view.metric.as_ref().map(|name| {
                watched
                    .and_then(|health| health.metric(name))
                    .map_or_else(|| "-".into(), health::value)
            });
            let is_marked = item.job().is_some_and(|job| view.marks.part_of(job).is_some());
            let has_alert = watched.is_some_and(|health| !health.alerts.is_empty());
            let role = if is_marked || has_alert { Role::Warning } else { runs::standing(item).1 };
            let style = theme.style(role).patch(BOLD);
            let sign = if is_marked {
                "●"
            } else if has_alert {
                "!"
            } else {
                ""
            };
            put(
                buffer,
                place,
                &[Span::styled(
                    format!(
                        "{:1$}",
                        format!("{sign}{}", cell_text(item, value)),
                        usize::from(cell_width - 1)
                    ),
                    if chosen { style.reversed() } else { style },
                )],
                Side::Left,
            );
        }
    }
    scrollbar(buffer, Rect { x: inside.x, width: inside.width, ..list }, &window, rows.len());
    (app.views.runs.row, app.views.runs.column) = (cursor, chosen_column);
}
