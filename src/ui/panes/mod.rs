//! One file per pane, and the frame that they share.

pub mod detail;
pub mod dialog;
pub mod footer;
pub mod form;
pub mod free;
pub mod header;
pub mod health;
pub mod help;
pub mod history;
pub mod jobs;
pub mod log;
pub mod nodes;
pub mod partitions;
pub mod runs;
mod table;
pub mod users;

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::{Modifier, Style};
use ratatui::text::Span;
use ratatui::widgets::{Block, BorderType, Widget};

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
use crate::text;
use crate::text::wrap;

/// The lines that a list's borders and headings take.
pub const CHROME: u16 = 3;

pub fn separator() -> Span<'static> {
    Span::styled(" · ", MUTED)
}

pub fn line(area: Rect, index: usize) -> Rect {
    area.rows().nth(index).unwrap_or_default()
}

#[derive(Default)]
pub struct Panel {
    pub title: Cell,
    /// Goes in the lower border.
    pub status: Cell,
    pub focused: bool,
}

impl Panel {
    /// The space inside the frame, or all of `area` if it has no room for one.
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
        let edges = area.inner(Margin::new(1, 0));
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
    put(buffer, area.inner(Margin::new(1, 0)), text, Side::Left);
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

/// A column's title. `sorted` is whether the order is reversed, if the list is sorted by it.
pub fn heading(text: &'static str, sorted: Option<bool>, theme: &Theme) -> Cell {
    vec![match sorted {
        None => Span::styled(text, MUTED.patch(BOLD)),
        Some(reversed) => Span::styled(
            format!("{text}{}", if reversed { '▴' } else { '▾' }),
            theme.style(Role::Accent).patch(BOLD),
        ),
    }]
}

/// The `/` filter, for a title.
pub fn searched(search: &str, app: &App) -> Option<Span<'static>> {
    (!search.is_empty()).then(|| Span::styled(format!(" /{search}"), app.theme.style(Role::Accent)))
}

pub fn paragraph(text: &str, room: usize, style: Style) -> Vec<Cell> {
    wrap(text, room).into_iter().map(|line| vec![Span::styled(line, style)]).collect()
}

pub fn put_lines(buffer: &mut Buffer, area: Rect, lines: &[Cell]) {
    for (text, line) in lines.iter().zip(area.rows()) {
        put(buffer, line, text, Side::Left);
    }
}

/// Why the data of `query` cannot be taken at face value, if it cannot.
pub fn trouble(app: &App, query: &Query) -> Option<Cell> {
    let reading = app.monitor.store.reading(query)?;
    let tool = slurm::tool(query).map_or("the file system", |tool| tool.name());
    staleness(app, reading, tool, reading.unreadable())
}

pub fn staleness(app: &App, reading: &Reading, tool: &str, unreadable: usize) -> Option<Cell> {
    let Some(age) = reading.stale_age(app.steady) else {
        return text::unreadable(unreadable, tool)
            .map(|text| vec![Span::styled(text, app.theme.style(Role::Warning))]);
    };
    let message = reading
        .error
        .as_ref()
        .map_or_else(|| format!("{tool} has not answered yet"), ToString::to_string);
    let style = app.theme.style(Role::Failed);
    Some(vec![
        Span::styled(format!("stale {}", brief(age)), style.patch(BOLD)),
        separator(),
        Span::styled(message, style),
    ])
}

/// Stands in for a list that has no rows: the error of `query`, or else `text`.
pub fn placeholder(buffer: &mut Buffer, area: Rect, app: &App, query: &Query, text: &str) {
    absence(buffer, area, app, app.monitor.store.reading(query), text);
}

pub fn absence(buffer: &mut Buffer, area: Rect, app: &App, reading: Option<&Reading>, text: &str) {
    let (text, style) = match reading.map(|reading| (reading.age(app.steady), &reading.error)) {
        Some((Some(_), _)) => (text.to_owned(), MUTED),
        Some((None, Some(failure))) => {
            (format!("Not available: {failure}"), app.theme.style(Role::Failed))
        }
        _ => ("Asking Slurm…".to_owned(), MUTED),
    };
    let area = area.inner(Margin::new(1, 0));
    put_lines(buffer, area, &paragraph(&text, area.width.into(), style));
}

pub fn title(job: &Job, app: &App) -> Cell {
    let state =
        Span::styled(job.state.word().to_owned(), app.theme.style(describe::role(job.phase())));
    vec![
        Span::styled(job.id.to_string(), BOLD),
        separator(),
        state,
        separator(),
        Span::raw(job.name.to_string()),
    ]
}
