//! Where a request would start now.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Style;
use ratatui::text::Span;

use super::table::SheetPane;
use super::{
    ASKING, CHROME, Panel, list_height, longest, padded, paragraph, put_lines, separator, table,
    trouble,
};
use crate::config::Role;
use crate::query::Query;
use crate::ui::app::App;
use crate::ui::theme::{BOLD, MUTED};

/// The lines that the answer for the request needs beside its rows.
const AROUND_ROWS: u16 = 8;

pub fn draw(buffer: &mut Buffer, area: Rect, app: &mut App) {
    let free = &app.views.free;
    let rows = if free.longest.line == free.line { free.longest.rows.len() } else { 0 };
    let spare = area.height.saturating_sub(free.sheet.order.len().min(6) as u16 + AROUND_ROWS);
    let height = if rows > 0 && spare > CHROME { spare.min(list_height(rows)) } else { 0 };
    let [upper, lower] = Layout::vertical([Length(height), Fill(1)]).areas(area);
    if height > 0 {
        longest::draw(buffer, upper, app);
    }
    draw_room(buffer, lower, app);
}

fn draw_room(buffer: &mut Buffer, area: Rect, app: &mut App) {
    let free = &app.views.free;
    let request = if free.line.trim().is_empty() {
        "the smallest job, with the default time limit"
    } else {
        &free.line
    };
    let title = vec![
        Span::styled("Room for ", BOLD),
        Span::styled(request.to_owned(), app.theme.bold(Role::Accent)),
    ];
    let hint = vec![
        Span::styled("/ takes options", MUTED),
        separator(),
        Span::styled("--gpus 4 --gpu-type a100 --mem 64G --time 2h", MUTED),
    ];
    let status = trouble(app, &Query::Nodes).unwrap_or(hint);
    let inside = Panel { title, status, focused: true }.draw(buffer, area, &app.theme);
    let room = usize::from(inside.width.saturating_sub(2));
    let mut above = Vec::new();
    if let Some(gpus) = &free.gpus {
        above.extend(paragraph(gpus, room, Style::new()));
    }
    if let Some(problem) = &free.problem {
        above.extend(paragraph(problem, room, app.theme.style(Role::Warning)));
    }
    let Some(selected) = free.sheet.selected().map(|row| &free.sheet.table.rows[row]) else {
        let lines = if above.is_empty() { paragraph(ASKING, room, MUTED) } else { above };
        return put_lines(buffer, padded(inside), &lines);
    };
    // The reason is the column most likely to be cut, so the selected one is given in full.
    let reason = format!("{}: {}", selected[0].text, selected.last().map_or("", |cell| &cell.text));
    let rows =
        (list_height(free.sheet.order.len()) - 1).min(inside.height.saturating_sub(5)).max(2);
    let [top, list, bottom] =
        Layout::vertical([Length(above.len() as u16 + 1), Length(rows), Fill(1)]).areas(inside);
    put_lines(buffer, padded(top), &above);
    put_lines(buffer, padded(bottom), &paragraph(&reason, room, Style::new()));
    let sheet = &mut app.views.free.sheet;
    app.targets.extend(table::draw(buffer, list, sheet, &app.theme, SheetPane::MAIN));
}
