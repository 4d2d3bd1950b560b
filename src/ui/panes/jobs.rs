//! The job list. Only the rows on screen are turned into text.

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use super::job_cells::cell;
use super::{
    Panel, below_headings, headings_line, placeholder, scrollbar, searched, separator, trouble,
};
use crate::config::{JobColumn, Role};
use crate::model::filter::{NamePattern, Owner, Scope};
use crate::model::job::Tally;
use crate::model::state::Phase;
use crate::output::describe;
use crate::query::Query;
use crate::query::store::PRIVATE_JOBS;
use crate::ui::app::{App, ClickTarget};
use crate::ui::table::columns::{self, Side, Spans, Track, cell_width, put};
use crate::ui::table::cursor::Cursor;
use crate::ui::theme::{BOLD, HEADING, MUTED, Theme};
use crate::ui::view::Pane;

const DEFAULT_COLUMNS: [JobColumn; 14] = [
    JobColumn::Id,
    JobColumn::Name,
    JobColumn::Comment,
    JobColumn::Partition,
    JobColumn::User,
    JobColumn::Account,
    JobColumn::Qos,
    JobColumn::State,
    JobColumn::Nodes,
    JobColumn::Cpus,
    JobColumn::Memory,
    JobColumn::Gpus,
    JobColumn::Time,
    JobColumn::Where,
];

/// Columns are sized for this many rows from the top as well as for those on screen, so that
/// they seldom move while scrolling.
const MEASURED_ROWS: usize = 100;

/// How a column of the job list is laid out.
struct ColumnFormat {
    heading: &'static str,
    side: Side,
    /// The width that it needs at least.
    least: usize,
    /// The highest ranks are dropped first.
    rank: u8,
}

impl ColumnFormat {
    fn of(column: JobColumn, room: usize, app: &App) -> Self {
        let left = |heading, least, rank| Self { heading, side: Side::Left, least, rank };
        let right = |heading, least, rank| Self { heading, side: Side::Right, least, rank };
        let is_roomy = room >= 110;
        match column {
            JobColumn::Id => left("JOB", 14, 0),
            JobColumn::State => left("ST", 3, 1),
            JobColumn::Name => left("NAME", (room / 4 + 1).clamp(8, 32), 2),
            // Among everyone's jobs some always have one, and it must not push their owners out.
            JobColumn::Comment if lists_several_users(app) => left("COMMENT", 16, 14),
            JobColumn::Comment => left("COMMENT", (room / 3).clamp(8, 32), 4),
            JobColumn::Where => left("WHERE OR WHY", (room / 6).clamp(12, 34), 3),
            JobColumn::Time => right("TIME", 13, 4),
            JobColumn::User if lists_several_users(app) => left("USER", 8, 5),
            JobColumn::User => left("USER", 8, 11),
            JobColumn::Gpus => right("GPUS", 5, 6),
            JobColumn::Partition if is_roomy => left("PARTITION", 16, 7),
            JobColumn::Partition => left("PART", 8, 7),
            JobColumn::Nodes if is_roomy => right("NODES", 6, 8),
            JobColumn::Nodes => right("N", 6, 8),
            JobColumn::Cpus => right("CPUS", 6, 9),
            JobColumn::Memory => right("MEM", 5, 10),
            JobColumn::Account => left("ACCOUNT", 12, 12),
            JobColumn::Qos => left("QOS", 12, 13),
        }
    }
}

fn lists_several_users(app: &App) -> bool {
    app.lists_everyone() || matches!(&app.filter.owner, Owner::Users(users) if users.len() > 1)
}

pub fn draw(buffer: &mut Buffer, area: Rect, app: &mut App) {
    app.targets.push((area, ClickTarget::Pane(Pane::Main)));
    let query = Query::Jobs(app.scope());
    let focused = app.focus == Pane::Main;
    let panel = Panel { title: title(app), status: status(&query, app), focused };
    let inside = panel.draw(buffer, area, &app.theme);
    let count = app.jobs.rows.len();
    if count == 0 {
        let is_filtered = app.filter.narrows() || !app.jobs.search.is_empty();
        let text = if is_filtered { "No job matches." } else { "No jobs in the queue." };
        return placeholder(buffer, inside, app, &query, text);
    }

    let mut cursor = app.jobs.cursor.clone();
    let shown = &*app;
    let rows = ListedRows { count, at: &|index| (shown, index), has_hosts: false, focused };
    let targets = draw_rows(buffer, inside, &rows, &mut cursor);
    app.jobs.cursor = cursor;
    app.targets.extend(targets);
}

/// The rows of a list of jobs, of which there is at least one.
pub struct ListedRows<'a> {
    pub count: usize,
    /// Gives the dashboard that a row is from, and its place in that one's own list.
    pub at: &'a dyn Fn(usize) -> (&'a App, usize),
    pub has_hosts: bool,
    pub focused: bool,
}

impl ListedRows<'_> {
    fn cell(&self, column: JobColumn, index: usize) -> Spans {
        let (app, row) = (self.at)(index);
        cell(column, row, app)
    }
}

/// Draws the headings and the rows, and returns what the mouse can point at.
pub fn draw_rows(
    buffer: &mut Buffer,
    inside: Rect,
    rows: &ListedRows<'_>,
    cursor: &mut Cursor,
) -> Vec<(Rect, ClickTarget)> {
    let (app, _) = (rows.at)(0);
    let has_headings = inside.height > 1;
    let list = if has_headings { below_headings(inside) } else { inside };
    let window = cursor.window(rows.count, list.height.into());
    let mut top = headings_line(inside);
    if rows.has_hosts {
        top = draw_hosts(buffer, top, list, rows, &window);
    }
    let room = usize::from(top.width) + 1;
    let shown = shown_columns(room, rows);
    let tracks: Vec<Track> =
        shown.iter().map(|&column| track(column, &window, room, rows)).collect();
    let mut targets = Vec::new();
    for (column, place) in shown.into_iter().zip(columns::layout(&tracks, top)) {
        let Some(place) = place else { continue };
        let format = ColumnFormat::of(column, room, app);
        if has_headings {
            put(buffer, place, &heading(column, &format, app), format.side);
            targets.push((place, ClickTarget::Heading(column)));
        }
        for (index, y) in window.clone().zip(list.y..) {
            put(buffer, Rect { y, ..place }, &rows.cell(column, index), format.side);
        }
    }
    for (index, line) in window.clone().zip(list.rows()) {
        targets.push((line, ClickTarget::Row(Pane::Main, index)));
        highlight_row(buffer, line, rows, index, index == cursor.row);
    }
    scrollbar(buffer, list, &window, rows.count);
    targets
}

/// Draws each row's cluster below the start of the line `top`, and returns the rest of that line.
fn draw_hosts(
    buffer: &mut Buffer,
    top: Rect,
    list: Rect,
    rows: &ListedRows<'_>,
    window: &Range<usize>,
) -> Rect {
    let hosts: Vec<Spans> =
        window.clone().map(|index| vec![Span::raw((rows.at)(index).0.place.to_string())]).collect();
    let width =
        (hosts.iter().map(|host| cell_width(host)).fold(4, usize::max) as u16).min(top.width / 5);
    put(buffer, Rect { width, ..top }, &[Span::styled("HOST", HEADING)], Side::Left);
    for (host, y) in hosts.iter().zip(list.y..) {
        put(buffer, Rect { y, width, ..top }, host, Side::Left);
    }
    Rect { x: top.x + width + 1, width: top.width.saturating_sub(width + 1), ..top }
}

/// Returns the columns that the user has configured, or else those that suit `room`.
fn shown_columns(room: usize, rows: &ListedRows<'_>) -> Vec<JobColumn> {
    let (app, _) = (rows.at)(0);
    if let Some(columns) = &app.columns {
        return columns.clone();
    }
    // Only a list of several clusters has rows from more than one dashboard.
    let looked_at = if rows.has_hosts { rows.count } else { 1 };
    let has_comments = (0..looked_at).any(|row| (rows.at)(row).0.jobs.listed.has_comments);
    // On a modest screen, spare room is worth more to names and reasons than to another column.
    DEFAULT_COLUMNS
        .into_iter()
        .filter(|&column| column != JobColumn::Comment || has_comments)
        .filter(|&column| room >= 135 || ColumnFormat::of(column, room, app).rank <= 8)
        .collect()
}

/// Works out the width that `column` asks for, when the rows in `window` are on screen.
fn track(column: JobColumn, window: &Range<usize>, room: usize, rows: &ListedRows<'_>) -> Track {
    let (app, _) = (rows.at)(0);
    // An explanation may need a log read, so only the rows on screen get one.
    let top_rows = if column == JobColumn::Where { 0 } else { MEASURED_ROWS };
    let top = 0..top_rows.min(rows.count);
    let rest_of_window = window.start.max(top_rows)..window.end;
    let format = ColumnFormat::of(column, room, app);
    let widest = top
        .chain(rest_of_window)
        .map(|index| cell_width(&rows.cell(column, index)))
        .fold(cell_width(&heading(column, &format, app)), usize::max);
    Track { least: format.least, wanted: widest.min(room / 2), rank: format.rank }
}

fn heading(column: JobColumn, format: &ColumnFormat, app: &App) -> Spans {
    super::heading(format.heading, column, Some(app.jobs.sort), &app.theme)
}

/// Shows, over a row that is already drawn, whether it is marked or selected.
pub fn highlight_row(
    buffer: &mut Buffer,
    line: Rect,
    rows: &ListedRows<'_>,
    index: usize,
    is_selected: bool,
) {
    let (app, index) = (rows.at)(index);
    let list = &app.jobs;
    let is_marked = list.members(&list.rows[index]).any(|job| list.marks.part_of(job).is_some());
    if is_marked {
        buffer.set_style(line, app.theme.bold(Role::Warning));
        put(buffer, line, &[Span::raw("●")], Side::Left);
    } else if is_selected {
        put(buffer, line, &[Span::raw("▸")], Side::Left);
    }
    if is_selected && rows.focused {
        buffer.set_style(line, app.theme.selected());
    }
}

fn title(app: &App) -> Spans {
    let theme = &app.theme;
    let mut title = vec![Span::styled(whose_jobs(app), BOLD)];
    title.extend(choices(app));
    title.extend(counts(&app.jobs.tally, theme));
    let alerted = jobs_with_alerts(app);
    if alerted > 0 {
        title
            .extend([separator(), Span::styled(format!("! {alerted}"), theme.bold(Role::Warning))]);
    }
    title
}

/// Says what narrows the list, and how many of its jobs are marked.
pub fn choices(app: &App) -> Spans {
    let theme = &app.theme;
    let mut title = Spans::new();
    let names: Vec<&str> = app.filter.names.iter().map(NamePattern::text).collect();
    if !names.is_empty() {
        title.push(Span::styled(format!(" named {}", names.join(", ")), theme.style(Role::Accent)));
    } else if app.filter.narrows() {
        title.push(Span::styled(" (filtered)", theme.style(Role::Accent)));
    }
    title.extend(searched(&app.jobs.search, app));
    if !app.jobs.marks.is_empty() {
        let marked = format!("{} marked", app.jobs.marked_count);
        title.extend([separator(), Span::styled(marked, theme.bold(Role::Warning))]);
    }
    title
}

/// Counts jobs by phase, with a separator before each count.
pub fn counts(tally: &Tally, theme: &Theme) -> Spans {
    let mut cell = Spans::new();
    for (phase, count, word) in describe::counts(tally) {
        let word = if phase == Phase::Completed { "done" } else { word };
        cell.extend([
            separator(),
            Span::styled(format!("{count} {word}"), theme.style(describe::role(phase))),
        ]);
    }
    cell
}

fn whose_jobs(app: &App) -> String {
    if app.is_falling_back() {
        return "Everyone's jobs (you have none)".to_owned();
    }
    match &app.filter.owner {
        Owner::Unspecified | Owner::Me => "My jobs".to_owned(),
        Owner::Users(users) => format!("Jobs of {}", users.join(", ")),
        Owner::Everyone if app.filter.ids.is_empty() => "Everyone's jobs".to_owned(),
        Owner::Everyone => "Jobs".to_owned(),
    }
}

fn jobs_with_alerts(app: &App) -> usize {
    let Some(tracker) = &app.monitor.tracker else {
        return 0;
    };
    tracker.running().filter(|(_, health)| !health.alerts.is_empty()).count()
}

/// Reports any trouble with the data, or else that the site hides other users' jobs.
fn status(query: &Query, app: &App) -> Spans {
    if let Some(trouble) = trouble(app, query) {
        return trouble;
    }
    if app.monitor.store.hides_jobs() && app.scope() != Scope::Mine {
        return vec![Span::styled(PRIVATE_JOBS, MUTED)];
    }
    Spans::new()
}
