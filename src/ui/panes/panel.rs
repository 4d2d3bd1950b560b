//! The frame around a pane, with its title, its status and its scroll bar.

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::{Modifier, Style};
use ratatui::text::Span;
use ratatui::widgets::{Block, BorderType, Widget};

use super::{line, padded};
use crate::config::Role;
use crate::ui::table::columns::{Side, Spans, cell_width, put};
use crate::ui::theme::{MUTED, Theme};

/// The frame around a pane.
#[derive(Default)]
pub struct Panel {
    pub title: Spans,
    /// Goes in the lower border.
    pub status: Spans,
    pub focused: bool,
}

impl Panel {
    /// Returns a frame with only a title, which does not have the focus.
    pub fn titled(title: Spans) -> Self {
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
