//! A bar beside each row of a sheet, drawn from the figures in that row.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Span;

use super::gauge::filled_bar;
use super::{padded, put_lines, table};
use crate::config::Role;
use crate::output::table::Table;
use crate::ui::table::columns::Spans;
use crate::ui::table::state::Sheet;
use crate::ui::theme::{HEADING, MUTED, Theme};

const LEAST_WIDTH: u16 = 12;
const MOST_WIDTH: u16 = 80;

/// Divides `area` between a sheet and its bars. They get nothing if the sheet needs it all.
pub fn split(area: Rect, sheet: &Sheet) -> [Rect; 2] {
    let spare = area.width.saturating_sub(table::full_width(sheet));
    let width = if spare >= LEAST_WIDTH { spare } else { 0 };
    let [list, bars] = Layout::horizontal([Fill(1), Length(width)]).areas(area);
    [list, padded(Rect { width: bars.width.min(MOST_WIDTH), ..bars })]
}

fn draw(
    buffer: &mut Buffer,
    area: Rect,
    sheet: &Sheet,
    heading: &str,
    bar: impl Fn(usize) -> Spans,
) {
    let window =
        sheet.cursor.clone().window(sheet.order.len(), area.height.saturating_sub(1).into());
    let mut lines = vec![vec![Span::styled(heading.to_owned(), HEADING)]];
    lines.extend(sheet.order[window].iter().map(|&row| bar(row)));
    put_lines(buffer, area, &lines);
}

/// Returns the number in a row's cell under `heading`, if it has one.
fn figure(table: &Table, row: usize, heading: &str) -> Option<u64> {
    table.rows[row][table.columns.iter().position(|column| column.title() == heading)?].key
}

/// Returns how many of `width` cells stand for `part`. Whatever is above zero gets at least one.
fn cells(part: u64, whole: u64, width: u16) -> usize {
    (u128::from(part.min(whole)) * u128::from(width)).div_ceil(whole.max(1).into()) as usize
}

/// Draws each row's share of all the GPUs that the rows hold, or of the CPUs if they hold no GPU.
pub fn shares(buffer: &mut Buffer, area: Rect, sheet: &Sheet, theme: &Theme) {
    let table = &sheet.table;
    let total_of =
        |kind| (0..table.rows.len()).filter_map(|row| figure(table, row, kind)).sum::<u64>();
    let kind = if total_of("GPUS") > 0 { "GPUS" } else { "CPUS" };
    let total = total_of(kind);
    if total == 0 {
        return;
    }
    let width = area.width.saturating_sub(5);
    draw(buffer, area, sheet, &format!("{} SHARE", &kind[..3]), |row| {
        let held = figure(table, row, kind).unwrap_or(0);
        let style = theme.style(table.rows[row][0].role.unwrap_or(Role::Running));
        let mut bar = vec![Span::raw(format!("{:>3}% ", (held * 100 + total / 2) / total))];
        bar.extend(filled_bar(cells(held, total, width), width.into(), style));
        bar
    });
}

/// Draws what is used of each budget, what running jobs hold of it, and what is left.
pub fn budgets(buffer: &mut Buffer, area: Rect, sheet: &Sheet, theme: &Theme) {
    draw(buffer, area, sheet, "■USED ░HELD", |row| {
        let [Some(limit), Some(used), Some(left)] =
            ["LIMIT", "USED", "LEFT"].map(|heading| figure(&sheet.table, row, heading))
        else {
            return Spans::new();
        };
        let gone = limit.saturating_sub(left);
        let used = cells(used.min(gone), limit, area.width);
        let taken = cells(gone, limit, area.width);
        let style = theme.load(cells(gone, limit, 100) as u64);
        vec![
            Span::styled("■".repeat(used) + &"░".repeat(taken - used), style),
            Span::styled("·".repeat(usize::from(area.width) - taken), MUTED),
        ]
    });
}

/// Draws how near each holder is to its nearest limit.
pub fn fullness(buffer: &mut Buffer, area: Rect, sheet: &Sheet, theme: &Theme) {
    draw(buffer, area, sheet, "", |row| {
        let Some(percent) = figure(&sheet.table, row, "FULL") else { return Spans::new() };
        filled_bar(cells(percent, 100, area.width), area.width.into(), theme.load(percent))
    });
}
