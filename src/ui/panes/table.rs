//! Draws a sheet.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;

use super::{below_headings, heading, headings_line, scrollbar};
use crate::output::table::{Align, CAP, Column, Table};
use crate::ui::app::ClickTarget;
use crate::ui::table::columns::{self, Side, Spans, Track, cell_width, put};
use crate::ui::table::state::Sheet;
use crate::ui::theme::Theme;
use crate::ui::view::Pane;

/// The pane that a sheet is drawn as.
#[derive(Debug, Clone, Copy)]
pub struct SheetPane {
    pub pane: Pane,
    /// The selection shows only while this holds.
    pub focused: bool,
}

impl SheetPane {
    /// A view's main list, with its selection always showing.
    pub const MAIN: Self = Self { pane: Pane::Main, focused: true };
}

/// Draws `sheet`, and returns what the mouse can point at.
pub fn draw(
    buffer: &mut Buffer,
    area: Rect,
    sheet: &mut Sheet,
    theme: &Theme,
    pane: SheetPane,
) -> Vec<(Rect, ClickTarget)> {
    draw_within(buffer, [area, area], sheet, theme, pane)
}

/// Draws a table that takes neither keys nor clicks.
pub fn draw_still(buffer: &mut Buffer, area: Rect, table: Table, theme: &Theme) {
    draw(buffer, area, &mut table.into(), theme, SheetPane { pane: Pane::Main, focused: false });
}

/// Draws `sheet` in the left part, `area`, of a `whole` that has the scroll bar at its edge, and
/// returns what the mouse can point at.
pub fn draw_within(
    buffer: &mut Buffer,
    [whole, area]: [Rect; 2],
    sheet: &mut Sheet,
    theme: &Theme,
    SheetPane { pane, focused }: SheetPane,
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
    let columns = sheet.table.columns.iter().zip(&sheet.widths);
    let widths = columns.map(|(column, &widest)| widest.max(column.title().len() + 1).min(999));
    widths.map(|width| width as u16 + 1).sum::<u16>() + 1
}

fn title(sheet: &Sheet, column: usize, theme: &Theme) -> Spans {
    heading(sheet.table.columns[column].title(), column, sheet.sort, theme)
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
