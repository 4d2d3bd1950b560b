//! A gauge for each partition.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::Span;

use super::{CHROME, Panel, line, placeholder, scrollbar, separator, trouble};
use crate::config::Role;
use crate::insight::load::{Capacity, PartitionLoad};
use crate::output::describe;
use crate::query::Query;
use crate::ui::app::{App, Target};
use crate::ui::partition_list::TREND_LENGTH;
use crate::ui::table::columns;
use crate::ui::table::columns::{Cell, Side, Track, cell_width, put};
use crate::ui::theme::{BOLD, MUTED, Theme};
use crate::ui::view::Pane;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Column {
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

/// Each column with its heading, its side, and its rank for being dropped.
const COLUMNS: [(Column, &str, Side, u8); 10] = [
    (Column::Name, "PARTITION", Side::Left, 0),
    (Column::Gauge, "LOAD", Side::Left, 3),
    (Column::Percent, "", Side::Right, 1),
    (Column::Free, "FREE", Side::Left, 2),
    (Column::Nodes, "NODES A/I/O/T", Side::Right, 5),
    (Column::Cpus, "CPUS A/I/O/T", Side::Right, 7),
    (Column::Gpus, "GPUS A/I/O/T", Side::Right, 8),
    (Column::Limit, "LIMIT", Side::Right, 9),
    (Column::Waiting, "WAITING", Side::Right, 4),
    (Column::Trend, "TREND", Side::Left, 6),
];

pub fn draw(buffer: &mut Buffer, area: Rect, app: &mut App) {
    app.targets.push((area, Target::Pane(Pane::Other)));
    app.partitions.fit_into(area.height.saturating_sub(CHROME).into());
    let focused = app.focus == Pane::Other;
    let inside =
        Panel { title: title(app), status: status(app), focused }.draw(buffer, area, &app.theme);
    let count = app.partitions.len();
    if count == 0 {
        return placeholder(buffer, inside, app, &Query::Partitions, "No partition matches.");
    }
    let list = Rect { y: inside.y + 1, height: inside.height.saturating_sub(1), ..inside };
    let window = app.partitions.cursor.window(count, list.height.into());
    let rows: Vec<&PartitionLoad> = app.partitions.rows().collect();
    let digits = rows
        .iter()
        .filter_map(|row| {
            describe::free(&row.load).first().map(|(capacity, _)| capacity.free.to_string().len())
        })
        .max();
    let painter = Painter { app, free_digits: digits.unwrap_or(0) };
    let places = columns::layout(
        &painter.tracks(&rows, inside.width.into()),
        line(inside, 0).inner(Margin::new(1, 0)),
    );
    for ((column, heading, side, _), place) in COLUMNS.into_iter().zip(places) {
        let Some(place) = place else { continue };
        put(buffer, place, &[Span::styled(heading, MUTED.patch(BOLD))], side);
        for (row, y) in rows[window.clone()].iter().zip(list.y..) {
            put(buffer, Rect { y, ..place }, &painter.cell(column, row, place.width.into()), side);
        }
    }
    for (index, line) in window.clone().zip(list.rows()) {
        app.targets.push((line, Target::Row(Pane::Other, index)));
        if focused && index == app.partitions.cursor.row {
            put(
                buffer,
                line,
                &[Span::styled("▸", app.theme.style(Role::Accent).patch(BOLD))],
                Side::Left,
            );
        }
    }
    scrollbar(buffer, list, &window, count);
}

fn title(app: &App) -> Cell {
    let mut title = vec![Span::styled("Partitions", BOLD)];
    let free = describe::free_in_total(&app.partitions.totals);
    if !free.is_empty() {
        title.extend([separator(), Span::styled("free: ", MUTED), Span::raw(free.join(", "))]);
    }
    title
}

/// Any trouble with the data; or else all the figures of the selected partition.
fn status(app: &App) -> Cell {
    let store = &app.monitor.store;
    if let Some(trouble) = trouble(app, &Query::Partitions) {
        return trouble;
    }
    if let Some(PartitionLoad { load, .. }) =
        app.partitions.selected().filter(|_| app.focus == Pane::Other)
    {
        let gpus = load
            .gpu_types
            .iter()
            .map(|(kind, capacity)| (kind.as_deref().unwrap_or("GPUs"), *capacity));
        let parts = gpus.chain([("CPUs", load.cpus), ("nodes", load.nodes)]);
        let parts = parts.flat_map(|(name, capacity)| {
            [separator(), Span::raw(format!("{name} {}", describe::capacity(capacity)))]
        });
        return [Span::styled("used/free/out/all", MUTED)].into_iter().chain(parts).collect();
    }
    let asked = store.reading(&Query::Backlog).is_some();
    let stale = trouble(app, &Query::Backlog)
        .map(|trouble| [vec![Span::styled("waiting: ", MUTED)], trouble].concat());
    match store.visible_backlog() {
        Err(why) if asked && app.partitions.len() > 0 => {
            vec![Span::styled(format!("waiting is unknown: {why}"), MUTED)]
        }
        _ => stale.unwrap_or_default(),
    }
}

struct Painter<'a> {
    app: &'a App,
    /// Lines up the slashes of the free counts.
    free_digits: usize,
}

impl Painter<'_> {
    fn tracks(&self, rows: &[&PartitionLoad], room: usize) -> Vec<Track> {
        let track = |(column, heading, _, rank): (Column, &str, Side, u8)| {
            let widest = || {
                rows.iter()
                    .map(|row| cell_width(&self.cell(column, row, 0)))
                    .fold(heading.len(), usize::max)
            };
            let (least, wanted) = match column {
                Column::Gauge => ((room / 5).clamp(8, 30), room / 4),
                Column::Trend => (5, (room.saturating_sub(40) / 6).clamp(5, TREND_LENGTH)),
                Column::Name => (16, widest()),
                Column::Free => (20, widest()),
                _ => (widest(), widest()),
            };
            Track { least, wanted, rank }
        };
        COLUMNS.map(track).to_vec()
    }

    fn cell(
        &self,
        column: Column,
        PartitionLoad { partition, load }: &PartitionLoad,
        width: usize,
    ) -> Cell {
        let (app, scarce) = (self.app, load.scarce());
        let plain = |text: String| vec![Span::raw(text)];
        match column {
            Column::Name => {
                let style =
                    if app.partitions.is_own(&partition.name) { BOLD } else { Style::new() };
                let mut cell = vec![Span::styled(
                    format!("{}{}", partition.name, if partition.is_default { "*" } else { "" }),
                    style,
                )];
                cell.extend((!partition.is_up()).then(|| {
                    Span::styled(
                        format!(" {}", partition.availability),
                        app.theme.style(Role::Failed),
                    )
                }));
                cell
            }
            Column::Gauge => gauge(scarce, width, &app.theme),
            Column::Percent => plain(format!(
                "{:>4}",
                scarce.percent_used().map_or("-".into(), |percent| format!("{percent}%"))
            )),
            Column::Free => {
                let kinds = describe::free(load).into_iter().enumerate().map(
                    |(index, (capacity, kind))| {
                        let free = if index == 0 {
                            format!("{:>1$}", capacity.free, self.free_digits)
                        } else {
                            format!(" {}", capacity.free)
                        };
                        let style = if capacity.free > 0 {
                            app.theme.style(Role::Low).patch(BOLD)
                        } else {
                            MUTED
                        };
                        [
                            Span::styled(free, style),
                            Span::styled(format!("/{} ", capacity.total()), MUTED),
                            Span::raw(kind.to_owned()),
                        ]
                    },
                );
                kinds.flatten().collect()
            }
            Column::Nodes => plain(describe::capacity(load.nodes)),
            Column::Cpus => plain(describe::capacity(load.cpus)),
            Column::Gpus if load.has_gpus() => plain(describe::capacity(load.gpus)),
            Column::Gpus => vec![Span::styled("-", MUTED)],
            Column::Limit => plain(describe::limit(partition.time_limit)),
            Column::Waiting => match app
                .monitor
                .store
                .visible_backlog()
                .map(|backlog| backlog.waiting_in(&partition.name))
            {
                Ok(waiting @ 1..) => {
                    vec![Span::styled(waiting.to_string(), app.theme.style(Role::Waiting))]
                }
                waiting => vec![Span::styled(describe::or_unknown(waiting.ok()), MUTED)],
            },
            Column::Trend => {
                let bar = |percent: u64| {
                    Span::styled(
                        ["▁", "▂", "▃", "▄", "▅", "▆", "▇"][(percent * 6).div_ceil(100) as usize],
                        app.theme.style(Role::Accent),
                    )
                };
                let mut bars: Cell =
                    app.partitions.trend(&partition.name).rev().take(width).map(bar).collect();
                bars.reverse();
                bars
            }
        }
    }
}

pub fn gauge(capacity: Capacity, width: usize, theme: &Theme) -> Cell {
    let [used, free, unavailable] = segments(capacity, width);
    vec![
        Span::styled("■".repeat(used), theme.load(pressure(capacity))),
        Span::styled("·".repeat(free), MUTED),
        Span::styled("×".repeat(unavailable), theme.style(Role::Failed).patch(MUTED)),
    ]
}

/// The share of the capacity that cannot be had, for whatever reason.
fn pressure(capacity: Capacity) -> u64 {
    100 - (capacity.free * 100).checked_div(capacity.total()).unwrap_or(0)
}

/// The cells for used, free and unavailable. Whatever is above zero gets at least one.
fn segments(capacity: Capacity, width: usize) -> [usize; 3] {
    let amounts = [capacity.used, capacity.free, capacity.unavailable];
    let mut cells = [0; 3];
    for _ in 0..width {
        let owed = |index: &usize| {
            (
                cells[*index] == 0,
                (amounts[*index] * width as u64).cast_signed()
                    - (cells[*index] as u64 * capacity.total()).cast_signed(),
            )
        };
        if let Some(index) = (0..3).rev().filter(|&index| amounts[index] > 0).max_by_key(owed) {
            cells[index] += 1;
        }
    }
    cells
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gauge_is_in_proportion_and_hides_nothing() {
        let cells = |used, free, unavailable| segments(Capacity { used, free, unavailable }, 20);
        assert_eq!(cells(32, 88, 40), [4, 11, 5]);
        assert_eq!(cells(9998, 1, 1), [18, 1, 1]);
        assert_eq!(cells(0, 8, 0), [0, 20, 0]);
        assert_eq!(cells(0, 0, 0), [0, 0, 0]);
    }
}
