//! A gauge for each partition.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;

use super::gauge::gauge;
use super::{
    CHROME, Panel, below_headings, line, padded, placeholder, scrollbar, separator, trouble,
};
use crate::config::Role;
use crate::insight::load::{Load, PartitionLoad};
use crate::output::describe;
use crate::query::Query;
use crate::ui::app::{App, ClickTarget};
use crate::ui::partition_list::TREND_LENGTH;
use crate::ui::table::columns::{self, Side, Spans, Track, cell_width, put};
use crate::ui::theme::{BOLD, HEADING, MUTED};
use crate::ui::view::Pane;

/// What a column of the partition list shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Figure {
    Name,
    Gauge,
    Percent,
    Free,
    Nodes,
    Cpus,
    Gpus,
    Limit,
    Waiting,
    Trend,
}

/// A column of the partition list.
struct PartitionColumn {
    figure: Figure,
    heading: &'static str,
    side: Side,
    /// The highest ranks are dropped first.
    rank: u8,
}

#[rustfmt::skip]
const COLUMNS: [PartitionColumn; 10] = [
    PartitionColumn { figure: Figure::Name, heading: "PARTITION", side: Side::Left, rank: 0 },
    PartitionColumn { figure: Figure::Gauge, heading: "LOAD", side: Side::Left, rank: 3 },
    PartitionColumn { figure: Figure::Percent, heading: "", side: Side::Right, rank: 1 },
    PartitionColumn { figure: Figure::Free, heading: "FREE", side: Side::Left, rank: 2 },
    PartitionColumn { figure: Figure::Nodes, heading: "NODES A/I/O/T", side: Side::Right, rank: 5 },
    PartitionColumn { figure: Figure::Cpus, heading: "CPUS A/I/O/T", side: Side::Right, rank: 7 },
    PartitionColumn { figure: Figure::Gpus, heading: "GPUS A/I/O/T", side: Side::Right, rank: 8 },
    PartitionColumn { figure: Figure::Limit, heading: "LIMIT", side: Side::Right, rank: 9 },
    PartitionColumn { figure: Figure::Waiting, heading: "WAITING", side: Side::Right, rank: 4 },
    PartitionColumn { figure: Figure::Trend, heading: "TREND", side: Side::Left, rank: 6 },
];

const TREND_BARS: [&str; 7] = ["▁", "▂", "▃", "▄", "▅", "▆", "▇"];

pub fn draw(buffer: &mut Buffer, area: Rect, app: &mut App) {
    app.targets.push((area, ClickTarget::Pane(Pane::Other)));
    if app.partitions.is_folded {
        let hint = vec![Span::styled("P unfolds", MUTED)];
        let mut line = title(app);
        line.push(separator());
        line.extend(trouble(app, &Query::Partitions).unwrap_or(hint));
        return put(buffer, padded(area), &line, Side::Left);
    }
    app.partitions.fit_into(area.height.saturating_sub(CHROME).into());
    let focused = app.focus == Pane::Other;
    let inside =
        Panel { title: title(app), status: status(app), focused }.draw(buffer, area, &app.theme);
    let count = app.partitions.len();
    if count == 0 {
        return placeholder(buffer, inside, app, &Query::Partitions, "No partition matches.");
    }

    let list = below_headings(inside);
    let window = app.partitions.cursor.window(count, list.height.into());
    let cells = PartitionCells::new(app);
    let tracks = COLUMNS.map(|column| cells.track(&column, inside.width.into()));
    let places = columns::layout(&tracks, padded(line(inside, 0)));
    for (column, place) in COLUMNS.iter().zip(places) {
        let Some(place) = place else { continue };
        put(buffer, place, &[Span::styled(column.heading, HEADING)], column.side);
        for (row, y) in cells.rows[window.clone()].iter().zip(list.y..) {
            let cell = cells.cell(column.figure, row, place.width.into());
            put(buffer, Rect { y, ..place }, &cell, column.side);
        }
    }
    for (index, line) in window.clone().zip(list.rows()) {
        app.targets.push((line, ClickTarget::Row(Pane::Other, index)));
        if focused && index == app.partitions.cursor.row {
            put(buffer, line, &[Span::styled("▸", app.theme.bold(Role::Accent))], Side::Left);
        }
    }
    scrollbar(buffer, list, &window, count);
}

fn title(app: &App) -> Spans {
    let mut title = vec![Span::styled("Partitions", BOLD)];
    let free = describe::free_in_total(&app.partitions.totals);
    if !free.is_empty() {
        title.extend([separator(), Span::styled("free: ", MUTED), Span::raw(free.join(", "))]);
    }
    title
}

/// Reports any trouble with the data, or else all the figures of the selected partition.
fn status(app: &App) -> Spans {
    if let Some(trouble) = trouble(app, &Query::Partitions) {
        return trouble;
    }
    if app.focus == Pane::Other
        && let Some(selected) = app.partitions.selected()
    {
        return all_figures(&selected.load);
    }
    backlog_trouble(app).unwrap_or_default()
}

fn all_figures(load: &Load) -> Spans {
    let figure = |name: &str, capacity| {
        [separator(), Span::raw(format!("{name} {}", describe::capacity(capacity)))]
    };
    let mut cell = vec![Span::styled("used/free/out/all", MUTED)];
    for (kind, capacity) in &load.gpu_types {
        cell.extend(figure(kind.as_deref().unwrap_or("GPUs"), *capacity));
    }
    cell.extend(figure("CPUs", load.cpus));
    cell.extend(figure("nodes", load.nodes));
    cell
}

/// Says why the counts of waiting jobs are unknown or stale, if they are.
fn backlog_trouble(app: &App) -> Option<Spans> {
    let store = &app.monitor.store;
    let was_asked = store.reading(&Query::Backlog).is_some();
    if was_asked
        && app.partitions.len() > 0
        && let Err(why) = store.visible_backlog()
    {
        return Some(vec![Span::styled(format!("waiting is unknown: {why}"), MUTED)]);
    }
    let mut cell = trouble(app, &Query::Backlog)?;
    cell.insert(0, Span::styled("waiting: ", MUTED));
    Some(cell)
}

/// The rows of the partition list, and what it takes to turn them into text.
struct PartitionCells<'a> {
    app: &'a App,
    rows: Vec<&'a PartitionLoad>,
    /// The length of the longest free count, which lines up the slashes.
    free_digits: usize,
}

impl<'a> PartitionCells<'a> {
    fn new(app: &'a App) -> Self {
        let rows: Vec<&PartitionLoad> = app.partitions.rows().collect();
        let mut free_digits = 0;
        for row in &rows {
            if let Some((capacity, _)) = describe::free(&row.load).first() {
                free_digits = free_digits.max(capacity.free.to_string().len());
            }
        }
        Self { app, rows, free_digits }
    }

    /// Works out the width that `column` asks for.
    fn track(&self, column: &PartitionColumn, room: usize) -> Track {
        let (least, wanted) = match column.figure {
            Figure::Gauge => ((room / 5).clamp(8, 30), room / 4),
            Figure::Trend => (5, (room.saturating_sub(40) / 6).clamp(5, TREND_LENGTH)),
            Figure::Name => (16, self.widest(column)),
            Figure::Free => (20, self.widest(column)),
            _ => {
                let widest = self.widest(column);
                (widest, widest)
            }
        };
        Track { least, wanted, rank: column.rank }
    }

    fn widest(&self, column: &PartitionColumn) -> usize {
        self.rows
            .iter()
            .map(|row| cell_width(&self.cell(column.figure, row, 0)))
            .fold(column.heading.len(), usize::max)
    }

    /// Returns one cell. Only the gauge and the trend adapt to `width`.
    fn cell(&self, figure: Figure, row: &PartitionLoad, width: usize) -> Spans {
        let PartitionLoad { partition, load } = row;
        let plain = |text: String| vec![Span::raw(text)];
        match figure {
            Figure::Name => self.name(row),
            Figure::Gauge => gauge(load.scarce(), width, &self.app.theme),
            Figure::Percent => match load.scarce().percent_used() {
                Some(percent) => plain(format!("{percent:>3}%")),
                None => vec![Span::raw("   -")],
            },
            Figure::Free => self.free(load),
            Figure::Nodes => plain(describe::capacity(load.nodes)),
            Figure::Cpus => plain(describe::capacity(load.cpus)),
            Figure::Gpus if load.has_gpus() => plain(describe::capacity(load.gpus)),
            Figure::Gpus => vec![Span::styled("-", MUTED)],
            Figure::Limit => plain(describe::limit(partition.time_limit)),
            Figure::Waiting => self.waiting(&partition.name),
            Figure::Trend => self.trend(&partition.name, width),
        }
    }

    fn name(&self, PartitionLoad { partition, .. }: &PartitionLoad) -> Spans {
        let style = if self.app.partitions.is_own(&partition.name) { BOLD } else { Style::new() };
        let default = if partition.is_default { "*" } else { "" };
        let mut cell = vec![Span::styled(format!("{}{default}", partition.name), style)];
        if !partition.is_up() {
            let availability = format!(" {}", partition.availability);
            cell.push(Span::styled(availability, self.app.theme.style(Role::Failed)));
        }
        cell
    }

    /// Gives what is free of each kind: `8/64 v100 0/16 a100`.
    fn free(&self, load: &Load) -> Spans {
        let mut cell = Spans::new();
        for (capacity, kind) in describe::free(load) {
            let free = if cell.is_empty() {
                format!("{:>1$}", capacity.free, self.free_digits)
            } else {
                format!(" {}", capacity.free)
            };
            let style = if capacity.free > 0 { self.app.theme.bold(Role::Low) } else { MUTED };
            cell.extend([
                Span::styled(free, style),
                Span::styled(format!("/{} ", capacity.total()), MUTED),
                Span::raw(kind.to_owned()),
            ]);
        }
        cell
    }

    fn waiting(&self, partition: &str) -> Spans {
        let backlog = self.app.monitor.store.visible_backlog().ok();
        let waiting = backlog.map(|backlog| backlog.waiting_in(partition));
        let style = match waiting {
            Some(1..) => self.app.theme.style(Role::Waiting),
            _ => MUTED,
        };
        vec![Span::styled(describe::or_unknown(waiting), style)]
    }

    /// Gives a bar for each of the last `width` readings of the load.
    fn trend(&self, partition: &str, width: usize) -> Spans {
        let style = self.app.theme.style(Role::Accent);
        let latest_first = self.app.partitions.trend(partition).rev().take(width);
        let mut bars: Spans = latest_first
            .map(|percent| Span::styled(TREND_BARS[(percent * 6).div_ceil(100) as usize], style))
            .collect();
        bars.reverse();
        bars
    }
}
