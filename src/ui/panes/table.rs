//! Draws a sheet.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;

use super::{heading, line, scrollbar};
use crate::output::table::{Align, Column};
use crate::ui::app::Target;
use crate::ui::table::columns;
use crate::ui::table::columns::{Side, Track, cell_width, put};
use crate::ui::table::state::Sheet;
use crate::ui::theme::Theme;
use crate::ui::view::Pane;

/// Returns what the mouse can point at. The selection shows only if `focused`.
pub fn draw(
    buffer: &mut Buffer,
    area: Rect,
    sheet: &mut Sheet,
    theme: &Theme,
    pane: Pane,
    focused: bool,
) -> Vec<(Rect, Target)> {
    let list = Rect { y: area.y + 1, height: area.height.saturating_sub(1), ..area };
    let window = sheet.cursor.window(sheet.order.len(), list.height.into());
    let room = usize::from(area.width);
    let title = |index: usize| {
        heading(
            sheet.table.columns[index].0,
            sheet.sort.filter(|(column, _)| *column == index).map(|(_, reversed)| reversed),
            theme,
        )
    };
    let track = |(index, Column(_, align, rank)): (usize, &Column)| {
        let wanted = sheet.widths[index].max(cell_width(&title(index)));
        Track {
            least: if *align == Align::Right { wanted } else { (room / 5).max(14) },
            wanted: if *align == Align::Capped { wanted.min(48) } else { wanted },
            rank: *rank,
        }
    };
    let tracks: Vec<Track> = sheet.table.columns.iter().enumerate().map(track).collect();
    let top = line(area, 0);
    let mut targets = vec![(area, Target::Pane(pane))];
    for (index, place) in
        columns::layout(&tracks, Rect { x: top.x + 1, width: top.width.saturating_sub(1), ..top })
            .into_iter()
            .enumerate()
    {
        let Some(place) = place else { continue };
        let side =
            if sheet.table.columns[index].1 == Align::Right { Side::Right } else { Side::Left };
        put(buffer, place, &title(index), side);
        targets.push((place, Target::SheetHeading(pane, index)));
        for (&row, y) in sheet.order[window.clone()].iter().zip(list.y..) {
            let cell = &sheet.table.rows[row][index];
            put(
                buffer,
                Rect { y, ..place },
                &[Span::styled(
                    &cell.text,
                    cell.role.map_or(Style::new(), |role| theme.style(role)),
                )],
                side,
            );
        }
    }
    for (index, line) in window.clone().zip(list.rows()) {
        targets.push((line, Target::Row(pane, index)));
        if focused && index == sheet.cursor.row {
            put(buffer, line, &[Span::raw("▸")], Side::Left);
            buffer.set_style(line, theme.selected());
        }
    }
    scrollbar(buffer, list, &window, sheet.order.len());
    targets
}
