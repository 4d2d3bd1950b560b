//! One file per pane, and the frame that they share.

mod bars;
pub mod catch_up;
pub mod chart;
pub mod detail;
pub mod dialog;
mod fields;
pub mod footer;
pub mod form;
pub mod free;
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
pub mod nodes;
pub mod partitions;
mod run_grid;
pub mod runs;
mod spending;
mod table;
pub mod timeline;
pub mod usage;
pub mod users;

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position, Rect};
use ratatui::style::{Modifier, Style};
use ratatui::text::Span;
use ratatui::widgets::{Block, BorderType, Paragraph, Widget};
use tui_input::Input;

use super::app::App;
use super::table::columns::{Cell, Side, cell_width, put};
use super::theme::{BOLD, MUTED, Theme};
use crate::config::Role;
use crate::model::job::Job;
use crate::model::units::brief;
use crate::output::describe;
use crate::query::Query;
use crate::query::store::Reading;
use crate::scheduler::slurm;
use crate::text::{self, wrap};

/// The lines that a list's borders and headings take.
pub const CHROME: u16 = 3;

/// Stands in for anything that Slurm has yet to answer.
const ASKING: &str = "Asking Slurm…";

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

/// The frame around a pane.
#[derive(Default)]
pub struct Panel {
    pub title: Cell,
    /// Goes in the lower border.
    pub status: Cell,
    pub focused: bool,
}

impl Panel {
    /// Returns a frame with only a title, which does not have the focus.
    pub fn titled(title: Cell) -> Self {
        Self { title, ..Self::default() }
    }

    /// Returns the space inside the frame, or all of `area` if it has no room for one.
    pub fn inside(area: Rect) -> Rect {
        if area.height < 4 || area.width < 8 { area } else { area.inner(Margin::new(1, 1)) }
    }

    /// Draws the frame, and returns the space inside it.
    pub fn draw(&self, buffer: &mut Buffer, area: Rect, theme: &Theme) -> Rect {
        if Self::inside(area) == area {
            return area;
        }
        let border = if self.focused { theme.style(Role::Accent) } else { MUTED };
        Block::bordered()
            .border_type(BorderType::Rounded)
            .border_style(border)
            .render(area, buffer);
        let edges = padded(area);
        label(buffer, line(edges, 0), &self.title);
        label(buffer, line(edges, usize::from(area.height) - 1), &self.status);
        area.inner(Margin::new(1, 1))
    }
}

/// Writes over part of a border.
fn label(buffer: &mut Buffer, edge: Rect, text: &[Span<'_>]) {
    if text.is_empty() {
        return;
    }
    let width = (cell_width(text) + 2).min(edge.width.into()) as u16;
    let area = Rect { width, ..edge };
    buffer.set_string(area.x, area.y, " ".repeat(width.into()), Style::reset());
    put(buffer, padded(area), text, Side::Left);
}

/// Marks, on the right border beside `list`, which part of a longer list is showing.
pub fn scrollbar(buffer: &mut Buffer, list: Rect, window: &Range<usize>, rows: usize) {
    let height = usize::from(list.height);
    if rows <= height || height == 0 {
        return;
    }
    let length = (height * height / rows).max(1);
    let start = window.start * (height - length) / (rows - height);
    for y in start..start + length {
        if let Some(cell) = buffer.cell_mut((list.right(), list.y + y as u16)) {
            cell.set_char('┃').modifier.remove(Modifier::DIM);
        }
    }
}

/// How a list is sorted by one of its columns.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ColumnOrder {
    Unsorted,
    Usual,
    Reversed,
}

/// Returns a column's title, with an arrow if the list is sorted by it.
pub fn heading(text: &'static str, order: ColumnOrder, theme: &Theme) -> Cell {
    let arrow = match order {
        ColumnOrder::Unsorted => return vec![Span::styled(text, MUTED.patch(BOLD))],
        ColumnOrder::Usual => '▾',
        ColumnOrder::Reversed => '▴',
    };
    vec![Span::styled(format!("{text}{arrow}"), theme.bold(Role::Accent))]
}

/// Returns the `/` filter for a title, if one is set.
pub fn searched(search: &str, app: &App) -> Option<Span<'static>> {
    if search.is_empty() {
        return None;
    }
    Some(Span::styled(format!(" /{search}"), app.theme.style(Role::Accent)))
}

/// Wraps `text` into lines of at most `room` cells.
pub fn paragraph(text: &str, room: usize, style: Style) -> Vec<Cell> {
    wrap(text, room).into_iter().map(|line| vec![Span::styled(line, style)]).collect()
}

pub fn put_lines(buffer: &mut Buffer, area: Rect, lines: &[Cell]) {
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

/// Says why the data of `query` cannot be taken at face value, if it cannot.
pub fn trouble(app: &App, query: &Query) -> Option<Cell> {
    let reading = app.monitor.store.reading(query)?;
    let tool = slurm::tool(query).map_or("the file system", |tool| tool.name());
    staleness(app, reading, tool, reading.unreadable())
}

/// Says that `reading` is stale and why, or else that some of its rows were `unreadable`.
pub fn staleness(app: &App, reading: &Reading, tool: &str, unreadable: usize) -> Option<Cell> {
    let Some(age) = reading.stale_age(app.steady) else {
        let text = text::unreadable(unreadable, tool)?;
        return Some(vec![Span::styled(text, app.theme.style(Role::Warning))]);
    };
    let message = match &reading.error {
        Some(failure) => failure.to_string(),
        None => format!("{tool} has not answered yet"),
    };
    Some(vec![
        Span::styled(format!("stale {}", brief(age)), app.theme.bold(Role::Failed)),
        separator(),
        Span::styled(message, app.theme.style(Role::Failed)),
    ])
}

/// Stands in for a list that has no rows: `text` if `query` has been answered, or else why not.
pub fn placeholder(buffer: &mut Buffer, area: Rect, app: &App, query: &Query, text: &str) {
    absence(buffer, area, app, app.monitor.store.reading(query), text);
}

/// Does what `placeholder` does, for a reading that is not kept in the store.
pub fn absence(buffer: &mut Buffer, area: Rect, app: &App, reading: Option<&Reading>, text: &str) {
    let area = padded(area);
    if reading.is_some_and(|reading| reading.age(app.steady).is_some()) {
        put_paragraph(buffer, area, text, MUTED);
    } else if let Some(failure) = reading.and_then(|reading| reading.error.as_ref()) {
        let text = format!("Not available: {failure}");
        put_paragraph(buffer, area, &text, app.theme.style(Role::Failed));
    } else {
        put_paragraph(buffer, area, ASKING, MUTED);
    }
}

/// Returns the title of a pane about one job: its id, state and name.
pub fn job_title(job: &Job, app: &App) -> Cell {
    vec![
        Span::styled(job.full_id(), BOLD),
        separator(),
        Span::styled(job.word().to_owned(), app.theme.style(describe::role(job.phase()))),
        separator(),
        Span::raw(job.name.to_string()),
    ]
}
