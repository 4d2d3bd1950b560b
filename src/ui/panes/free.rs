//! Where a request would start now.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::style::Style;
use ratatui::text::Span;

use super::{CHROME, Panel, longest, paragraph, put_lines, separator, table, trouble};
use crate::config::Role;
use crate::query::Query;
use crate::ui::app::App;
use crate::ui::theme::{BOLD, MUTED};
use crate::ui::view::Pane;

/// The lines that the answer for the request needs beside its rows.
const AROUND_ROWS: u16 = 8;

pub fn draw(buffer: &mut Buffer, area: Rect, app: &mut App) {
    let free = &app.views.free;
    let rows =
        if free.longest.line == free.line { free.longest.rows.len().min(999) as u16 } else { 0 };
    let spare = area.height.saturating_sub(free.sheet.order.len().min(6) as u16 + AROUND_ROWS);
    let height = if rows > 0 && spare > CHROME { spare.min(rows + CHROME) } else { 0 };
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
        Span::styled(request.to_owned(), app.theme.style(Role::Accent).patch(BOLD)),
    ];
    let hint = vec![
        Span::styled("/ takes options", MUTED),
        separator(),
        Span::styled("--gpus 4 --gpu-type a100 --mem 64G --time 2h", MUTED),
    ];
    let status = trouble(app, &Query::Nodes).unwrap_or(hint);
    let inside = Panel { title, status, focused: true }.draw(buffer, area, &app.theme);
    let room = usize::from(inside.width.saturating_sub(2));
    let mut above: Vec<_> =
        free.gpus.iter().flat_map(|gpus| paragraph(gpus, room, Style::new())).collect();
    above.extend(
        free.problem
            .iter()
            .flat_map(|problem| paragraph(problem, room, app.theme.style(Role::Warning))),
    );
    let Some(selected) = free.sheet.selected().map(|row| &free.sheet.table.rows[row]) else {
        return put_lines(
            buffer,
            inside.inner(Margin::new(1, 0)),
            &if above.is_empty() { paragraph("Asking Slurm…", room, MUTED) } else { above },
        );
    };
    // The reason is the column most likely to be cut, so the selected one is given in full.
    let reason = paragraph(
        &format!("{}: {}", selected[0].text, selected.last().map_or("", |cell| &cell.text)),
        room,
        Style::new(),
    );
    let rows = Length(
        (free.sheet.order.len().min(999) as u16 + CHROME - 1)
            .min(inside.height.saturating_sub(5))
            .max(2),
    );
    let [top, list, bottom] =
        Layout::vertical([Length(above.len() as u16 + 1), rows, Fill(1)]).areas(inside);
    put_lines(buffer, top.inner(Margin::new(1, 0)), &above);
    put_lines(buffer, bottom.inner(Margin::new(1, 0)), &reason);
    app.targets.extend(table::draw(
        buffer,
        list,
        &mut app.views.free.sheet,
        &app.theme,
        Pane::Main,
        true,
    ));
}
