//! Each job as a bar on an axis of time. Facts are solid and estimates are shaded, whatever the
//! colours.

mod axis;

use std::cmp::Reverse;
use std::ops::Range;
use std::time::Duration;

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Span;

use self::axis::{Scale, draw_axis};
use super::job_cells::cell;
use super::jobs::{self, ListedRows};
use super::{
    Panel, below_headings, detail, headings_line, list_height, placeholder, scrollbar, separator,
    staleness, trouble,
};
use crate::config::{JobColumn, Role};
use crate::insight::timeline::{self, Doing, Stretch};
use crate::insight::why::Outlook;
use crate::model::job::Job;
use crate::model::reservation::Reservation;
use crate::model::state::Phase;
use crate::model::units::{between, brief};
use crate::output::describe;
use crate::query::Query;
use crate::ui::app::{App, ClickTarget};
use crate::ui::jobs::Row;
use crate::ui::table::columns::{self, Side, Spans, Track, cell_width, put};
use crate::ui::theme::{BOLD, HEADING, MUTED};
use crate::ui::view::Pane;
use crate::ui::zoom::TimeFrame;

const NOW: &str = "│";
const MAINTENANCE: &str = "×";
/// With fewer lines, the bars take them all, and the selected job is not described.
const ROOM_FOR_DETAIL: u16 = 18;
/// The columns that name each job, with their headings and ranks. The highest are dropped first.
const LABELS: [(JobColumn, &str, u8); 4] = [
    (JobColumn::Id, "JOB", 0),
    (JobColumn::Name, "NAME", 2),
    (JobColumn::State, "ST", 1),
    (JobColumn::Where, "WHERE OR WHY", 3),
];

fn glyph(doing: Doing) -> &'static str {
    match doing {
        Doing::Ran => "■",
        Doing::WillRun => "░",
        Doing::MayRun => "·",
        Doing::Waited => "─",
        Doing::WillWait => "╌",
    }
}

pub fn draw(buffer: &mut Buffer, area: Rect, app: &mut App) {
    let job = if area.height >= ROOM_FOR_DETAIL { app.current_job().cloned() } else { None };
    let needed = list_height(app.jobs.rows.len()) + maintenances(area, app).len() as u16;
    let detail_height = if job.is_some() {
        area.height.saturating_sub(needed).max((area.height / 5).clamp(4, 10))
    } else {
        0
    };
    let [upper, lower] = Layout::vertical([Fill(1), Length(detail_height)]).areas(area);
    app.targets.push((upper, ClickTarget::Pane(Pane::Main)));
    let query = Query::Jobs(app.scope());
    let frame = frame(app);
    let inside =
        Panel { title: title(frame.before, app), status: status(&query, app), focused: true }
            .draw(buffer, upper, &app.theme);
    if app.jobs.rows.is_empty() {
        let text = format!(
            "No job is in the queue, or has ended in the last {}.",
            brief(app.zoom.reach())
        );
        return placeholder(buffer, inside, app, &query, &text);
    }
    draw_rows(buffer, inside, frame, app);
    if let Some(job) = job {
        detail::draw_brief(buffer, lower, &job, app);
    }
}

/// Gives how much to show before now and after.
fn frame(app: &mut App) -> TimeFrame {
    let mut back = Duration::ZERO;
    let mut ahead = Duration::ZERO;
    for stretch in app.jobs.listed.jobs().flat_map(|job| with_earlier_runs(job, None, app)) {
        back = back.max(between(stretch.from, app.now));
        ahead = ahead.max(between(app.now, stretch.until));
    }
    app.zoom.frame(back, ahead)
}

/// Returns the maintenances that there is room for. Each has a row of its own, since it holds up
/// only the jobs that need its nodes.
fn maintenances(area: Rect, app: &App) -> &[Reservation] {
    let all = &app.cautions.maintenances;
    &all[..all.len().min(usize::from(area.height / 8)).min(2)]
}

fn title(shown: Duration, app: &App) -> Spans {
    let mut title = vec![
        Span::styled("Timeline", BOLD),
        separator(),
        Span::raw(format!("last {}", brief(shown))),
    ];
    title.extend(jobs::choices(app));
    title.extend(jobs::counts(&app.jobs.tally, &app.theme));
    title
}

/// Reports any trouble with the data, or else says what the marks mean.
fn status(query: &Query, app: &App) -> Spans {
    let history = &app.views.history;
    if let Some(trouble) = trouble(app, query)
        .or_else(|| staleness(app, &history.reading, "sacct", history.unreadable))
    {
        return trouble;
    }
    if let Some(failure) = &history.reading.error {
        return vec![Span::styled(
            format!("finished jobs are missing: {failure}"),
            app.theme.style(Role::Warning),
        )];
    }
    let marks = [
        (glyph(Doing::Waited), "waited"),
        (glyph(Doing::Ran), "ran"),
        ("╌░", "estimated"),
        (glyph(Doing::MayRun), "time left"),
        (NOW, "now"),
    ];
    marks
        .into_iter()
        .flat_map(|(mark, word)| [Span::raw(mark), Span::styled(format!(" {word}  "), MUTED)])
        .collect()
}

fn with_earlier_runs(job: &Job, left: Option<Duration>, app: &App) -> Vec<Stretch> {
    let mut stretches = timeline::stretches(job, left, app.now);
    stretches.extend(app.views.history.earlier_runs(job).flat_map(timeline::past));
    stretches
}

fn stretches_of(job: &Job, app: &App) -> Vec<Stretch> {
    let left = app.monitor.health(job).and_then(|health| health.progress?.left);
    let mut stretches = with_earlier_runs(job, left, app);
    // Slurm plans a start even for a job that a limit will never let start.
    if job.phase() == Phase::Waiting
        && job.expected_start.is_some()
        && matches!(app.glance_at(job).why.outlook, Outlook::Never | Outlook::NeedsAction)
    {
        stretches.retain(|stretch| stretch.until <= app.now);
    }
    stretches
}

fn draw_rows(buffer: &mut Buffer, inside: Rect, frame: TimeFrame, app: &mut App) {
    let closures = maintenances(inside, app);
    let [above, list] =
        Layout::vertical([Length(closures.len() as u16), Fill(1)]).areas(below_headings(inside));
    let mut cursor = app.jobs.cursor.clone();
    let window = cursor.window(app.jobs.rows.len(), list.height.into());
    let top = headings_line(inside);
    let bars = draw_labels(buffer, top, list, &window, app);

    let scale = Scale::new(app.now, frame, bars.width);
    draw_axis(buffer, bars, &scale, app);
    for (maintenance, line) in closures.iter().zip(above.rows()) {
        let label = Rect { y: line.y, width: bars.x.saturating_sub(top.x + 1), ..top };
        draw_maintenance(buffer, label, Rect { y: line.y, ..bars }, maintenance, &scale, app);
    }
    let shown = &*app;
    let rows = ListedRows {
        count: shown.jobs.rows.len(),
        at: &|index| (shown, index),
        has_hosts: false,
        focused: true,
    };
    let mut targets = Vec::new();
    for (index, line) in window.clone().zip(list.rows()) {
        targets.push((line, ClickTarget::Row(Pane::Main, index)));
        put(buffer, Rect { y: line.y, ..bars }, &bar(index, &scale, shown), Side::Left);
        // A selection over the bar would hide its colours.
        let labels = Rect { width: bars.x.saturating_sub(line.x + 1), ..line };
        jobs::highlight_row(buffer, labels, &rows, index, index == cursor.row);
    }
    scrollbar(buffer, list, &window, rows.count);
    app.jobs.cursor = cursor;
    app.targets.extend(targets);
}

fn draw_maintenance(
    buffer: &mut Buffer,
    label: Rect,
    bar: Rect,
    maintenance: &Reservation,
    scale: &Scale,
    app: &App,
) {
    let style = app.theme.style(Role::Warning);
    let nodes = maintenance.node_list.as_deref().unwrap_or("no node");
    put(buffer, label, &[Span::styled(format!("maintenance of {nodes}"), style)], Side::Left);
    let columns = scale.columns(maintenance.start, maintenance.end);
    if columns.is_empty() {
        let text = format!("from {} →", app.zone.brief(maintenance.start, app.now));
        put(buffer, bar, &[Span::styled(text, style)], Side::Right);
    } else {
        let text = " ".repeat(columns.start) + &MAINTENANCE.repeat(columns.len());
        put(buffer, bar, &[Span::styled(text, style)], Side::Left);
    }
}

/// Draws what names each job, and returns the part of the line `top` that is left for the bars.
fn draw_labels(
    buffer: &mut Buffer,
    top: Rect,
    list: Rect,
    window: &Range<usize>,
    app: &App,
) -> Rect {
    let shown = &LABELS[..if top.width >= 110 { 4 } else { 3 }];
    let mut cells = Vec::new();
    let mut tracks = Vec::new();
    for &(column, _, rank) in shown {
        let of_column: Vec<Spans> = window.clone().map(|index| cell(column, index, app)).collect();
        let wanted = of_column.iter().map(|cell| cell_width(cell)).fold(3, usize::max).min(30);
        let least = if column == JobColumn::Id { 14 } else { 10 };
        tracks.push(Track { least: wanted.min(least), wanted, rank });
        cells.push(of_column);
    }
    let places = columns::layout(&tracks, Rect { width: top.width * 9 / 20, ..top });
    let mut right = top.x;
    for (index, place) in places.into_iter().enumerate() {
        let Some(place) = place else { continue };
        let (_, heading, _) = shown[index];
        put(buffer, place, &[Span::styled(heading, HEADING)], Side::Left);
        for (cell, y) in cells[index].iter().zip(list.y..) {
            put(buffer, Rect { y, ..place }, cell, Side::Left);
        }
        right = right.max(place.right());
    }
    Rect { x: right + 2, width: top.right().saturating_sub(right + 3), ..top }
}

/// Returns the bar of a row. An array's shows, at each time, the most that any of its tasks did.
fn bar(index: usize, scale: &Scale, app: &App) -> Spans {
    let mut cells: Vec<Option<(Doing, Reverse<Phase>)>> = vec![None; scale.width as usize];
    for job in app.jobs.members(&app.jobs.rows[index]) {
        for Stretch { doing, from, until } in stretches_of(job, app) {
            for cell in &mut cells[scale.columns(from, until)] {
                *cell = (*cell).max(Some((doing, Reverse(job.phase()))));
            }
        }
    }
    let span = |cell: Option<(Doing, Reverse<Phase>)>| match cell {
        None => Span::raw(" "),
        Some((doing @ Doing::MayRun, _)) => Span::styled(glyph(doing), MUTED),
        Some((doing @ (Doing::Waited | Doing::WillWait), _)) => {
            Span::styled(glyph(doing), app.theme.style(Role::Waiting).patch(MUTED))
        }
        Some((doing, Reverse(phase))) => {
            Span::styled(glyph(doing), app.theme.style(describe::role(phase)))
        }
    };
    let mut bar: Spans = cells.iter().copied().map(span).collect();
    // An array's waiting tasks have no plan, and it must not seem to end with those that run.
    if let Row::Array(fold) = &app.jobs.rows[index]
        && let waiting @ 1.. = fold.tally.get(Phase::Waiting)
    {
        let words = format!(" +{waiting} waiting");
        let end = cells.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        let start =
            end.min(cells.len().saturating_sub(words.len())).max(scale.now_column as usize + 1);
        for (cell, letter) in bar.iter_mut().skip(start).zip(words.chars()) {
            *cell = Span::styled(letter.to_string(), app.theme.style(Role::Waiting));
        }
    }
    if let Some(now) = bar.get_mut(scale.now_column as usize) {
        *now = Span::styled(NOW, app.theme.style(Role::Accent));
    }
    bar
}
