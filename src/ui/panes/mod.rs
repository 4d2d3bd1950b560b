//! One file per pane, and the helpers that they share to place text.

mod bars;
pub mod catch_up;
pub mod chart;
pub mod detail;
pub mod dialog;
mod fields;
pub mod footer;
pub mod form;
pub mod free;
mod freshness;
mod gauge;
pub mod header;
mod health;
pub mod help;
pub mod history;
pub mod hosts;
mod job_cells;
pub mod jobs;
pub mod limits;
pub mod log;
mod longest;
mod node_map;
pub mod nodes;
mod panel;
pub mod partitions;
mod run_grid;
pub mod runs;
mod spending;
mod table;
pub mod timeline;
pub mod usage;
pub mod users;

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position, Rect};
use ratatui::style::Style;
use ratatui::text::Span;
use ratatui::widgets::{Paragraph, Widget};
use tui_input::Input;

use self::freshness::{ASKING, absence, placeholder, staleness, trouble};
use self::panel::{Panel, scrollbar};
use super::app::App;
use super::table::columns::{Side, Spans, put};
use super::table::sort::Sort;
use super::theme::{BOLD, HEADING, MUTED, Theme};
use crate::config::Role;
use crate::model::job::Job;
use crate::output::describe;
use crate::text::wrap;

/// The lines that a list's borders and headings take.
const CHROME: u16 = 3;

/// Returns the height that a list of so many rows asks for, with its borders and headings.
pub fn list_height(rows: usize) -> u16 {
    rows.min(999) as u16 + CHROME
}

pub fn separator() -> Span<'static> {
    Span::styled(" · ", MUTED)
}

/// Returns one line of `area`, which is empty if `area` has no such line.
pub fn line(area: Rect, index: usize) -> Rect {
    area.rows().nth(index).unwrap_or_default()
}

/// Returns `area` without a column on each side.
pub fn padded(area: Rect) -> Rect {
    area.inner(Margin::new(1, 0))
}

/// Returns `area` without its first line, which holds a list's headings.
pub fn below_headings(area: Rect) -> Rect {
    Rect { y: area.y + 1, height: area.height.saturating_sub(1), ..area }
}

/// Returns the line for a list's headings, without the column where the selection is marked.
pub fn headings_line(area: Rect) -> Rect {
    let top = line(area, 0);
    Rect { x: top.x + 1, width: top.width.saturating_sub(1), ..top }
}

/// Returns the title of `column`, with an arrow if the list is sorted by it.
pub fn heading<C: PartialEq>(
    text: &'static str,
    column: C,
    sort: Option<Sort<C>>,
    theme: &Theme,
) -> Spans {
    match sort {
        Some(sort) if sort.column == column => {
            let arrow = if sort.reversed { '▴' } else { '▾' };
            vec![Span::styled(format!("{text}{arrow}"), theme.bold(Role::Accent))]
        }
        _ => vec![Span::styled(text, HEADING)],
    }
}

/// Returns the `/` filter for a title, if one is set.
pub fn searched(search: &str, app: &App) -> Option<Span<'static>> {
    if search.is_empty() {
        return None;
    }
    Some(Span::styled(format!(" /{search}"), app.theme.style(Role::Accent)))
}

/// Wraps `text` into lines of at most `room` cells.
pub fn paragraph(text: &str, room: usize, style: Style) -> Vec<Spans> {
    wrap(text, room).into_iter().map(|line| vec![Span::styled(line, style)]).collect()
}

pub fn put_lines(buffer: &mut Buffer, area: Rect, lines: &[Spans]) {
    for (text, line) in lines.iter().zip(area.rows()) {
        put(buffer, line, text, Side::Left);
    }
}

pub fn put_paragraph(buffer: &mut Buffer, area: Rect, text: &str, style: Style) {
    put_lines(buffer, area, &paragraph(text, area.width.into(), style));
}

/// Draws text that is being typed, and returns where its cursor is.
pub fn put_input(buffer: &mut Buffer, field: Rect, input: &Input) -> Position {
    let scroll = input.visual_scroll(field.width.into());
    Paragraph::new(input.value()).scroll((0, scroll as u16)).render(field, buffer);
    Position::new(field.x + input.visual_cursor().saturating_sub(scroll) as u16, field.y)
}

/// Returns the title of a pane about one job: its id, state and name.
pub fn job_title(job: &Job, app: &App) -> Spans {
    vec![
        Span::styled(job.full_id(), BOLD),
        separator(),
        Span::styled(job.word().to_owned(), app.theme.style(describe::role(job.phase()))),
        separator(),
        Span::raw(job.name.to_string()),
    ]
}
