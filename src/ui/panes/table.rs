//! Draws a sheet.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;

use super::{ColumnOrder, below_headings, heading, headings_line, scrollbar};
use crate::output::table::{Align, CAP, Column};
use crate::ui::app::ClickTarget;
use crate::ui::table::columns::{self, Cell, Side, Track, cell_width, put};
use crate::ui::table::state::Sheet;
use crate::ui::theme::Theme;
use crate::ui::view::Pane;

/// Draws `sheet`, and returns what the mouse can point at. The selection shows only if `focused`.
pub fn draw(
    buffer: &mut Buffer,
    area: Rect,
    sheet: &mut Sheet,
    theme: &Theme,
    pane: Pane,
    focused: bool,
) -> Vec<(Rect, ClickTarget)> {
    draw_within(buffer, [area, area], sheet, theme, pane, focused)
}

/// Does the same in the left part, `area`, of a `whole` that has the scroll bar at its edge.
pub fn draw_within(
    buffer: &mut Buffer,
    [whole, area]: [Rect; 2],
    sheet: &mut Sheet,
    theme: &Theme,
    pane: Pane,
    focused: bool,
) -> Vec<(Rect, ClickTarget)> {
    let list = below_headings(area);
    let window = sheet.cursor.window(sheet.order.len(), list.height.into());
    let tracks: Vec<Track> = (0..sheet.table.columns.len())
        .map(|column| track(sheet, column, area.width.into(), theme))
        .collect();
    let places = columns::layout(&tracks, headings_line(area));

    let mut targets = vec![(whole, ClickTarget::Pane(pane))];
    for (column, place) in places.into_iter().enumerate() {
        let Some(place) = place else { continue };
        let Column(_, align, _) = sheet.table.columns[column];
        let side = if align == Align::Right { Side::Right } else { Side::Left };
        put(buffer, place, &title(sheet, column, theme), side);
        targets.push((place, ClickTarget::SheetHeading(pane, column)));
        for (&row, y) in sheet.order[window.clone()].iter().zip(list.y..) {
            let cell = &sheet.table.rows[row][column];
            let style = cell.role.map_or(Style::new(), |role| theme.style(role));
            put(buffer, Rect { y, ..place }, &[Span::styled(&cell.text, style)], side);
        }
    }
    for (index, line) in window.clone().zip(list.rows()) {
        targets.push((line, ClickTarget::Row(pane, index)));
        if focused && index == sheet.cursor.row {
            put(buffer, line, &[Span::raw("▸")], Side::Left);
            buffer.set_style(line, theme.selected());
        }
    }
    scrollbar(buffer, below_headings(whole), &window, sheet.order.len());
    targets
}

/// The width in which no cell is cut, with room for the arrow of a sorted column.
pub fn full_width(sheet: &Sheet) -> u16 {
    let widths = sheet.table.columns.iter().zip(&sheet.widths);
    widths.map(|(column, width)| (column.0.len() + 1).max(*width).min(999) as u16 + 1).sum::<u16>()
        + 1
}

fn title(sheet: &Sheet, column: usize, theme: &Theme) -> Cell {
    let order = match sheet.sort {
        Some((sorted, true)) if sorted == column => ColumnOrder::Reversed,
        Some((sorted, false)) if sorted == column => ColumnOrder::Usual,
        _ => ColumnOrder::Unsorted,
    };
    let Column(text, ..) = sheet.table.columns[column];
    heading(text, order, theme)
}

/// Works out the width that a column asks for. Text may be cut short, but a number may not.
fn track(sheet: &Sheet, column: usize, room: usize, theme: &Theme) -> Track {
    let Column(_, align, rank) = sheet.table.columns[column];
    let widest = sheet.widths[column].max(cell_width(&title(sheet, column, theme)));
    let least = (room / 5).max(14);
    match align {
        Align::Left => Track { least, wanted: widest, rank },
        Align::Capped => Track { least, wanted: widest.min(CAP), rank },
        Align::Right => Track { least: widest, wanted: widest, rank },
    }
}
