//! The user's budgets and limits, and the reservations to come.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Style;
use ratatui::text::Span;

use super::table::SheetPane;
use super::{
    ASKING, CHROME, Panel, bars, list_height, padded, put_paragraph, searched, separator, table,
    trouble,
};
use crate::config::Role;
use crate::query::Query;
use crate::ui::app::{App, ClickTarget};
use crate::ui::theme::{BOLD, MUTED};
use crate::ui::view::Pane;

const PANES: [Pane; 3] = [Pane::Main, Pane::Other, Pane::Third];
/// The lines below the lists, where the selected row is described in full.
const IN_FULL: u16 = 2;
/// The least height of a list: its frame, its headings and one row.
const LEAST: u16 = CHROME + 1;

pub fn draw(buffer: &mut Buffer, area: Rect, app: &mut App) {
    if area.height < 3 * LEAST + IN_FULL {
        return draw_list(buffer, area, app, app.focus);
    }
    let [first, second, third] = heights(area.height - IN_FULL, app).map(Length);
    let [budgets, limits, reservations, below] =
        Layout::vertical([first, second, third, Fill(1)]).areas(area);
    for (pane, area) in PANES.into_iter().zip([budgets, limits, reservations]) {
        draw_list(buffer, area, app, pane);
    }
    if let Some(sentence) = app.views.limits.list(app.focus).selected() {
        put_paragraph(buffer, padded(below), sentence, Style::new());
    }
}

/// Deals out the lines one by one, to the lists that still have rows to show.
fn heights(room: u16, app: &App) -> [u16; 3] {
    let wanted = PANES.map(|pane| list_height(app.views.limits.list(pane).sheet.table.rows.len()));
    let mut heights = [LEAST; 3];
    for _ in 3 * LEAST..room {
        let lacking = (0..3).filter(|&index| heights[index] < wanted[index]);
        let Some(shortest) = lacking.min_by_key(|&index| heights[index]) else { break };
        heights[shortest] += 1;
    }
    heights
}

fn draw_list(buffer: &mut Buffer, area: Rect, app: &mut App, pane: Pane) {
    let shared = Query::GroupLimits(app.monitor.me.name.clone());
    let (name, query) = match pane {
        Pane::Main => ("Budgets", shared),
        Pane::Other => ("Limits", shared),
        Pane::Third => ("Reservations", Query::Reservations),
    };
    let list = app.views.limits.list(pane);
    let mut title = vec![Span::styled(name, BOLD)];
    title.extend(searched(&list.sheet.search, app));
    if let Some(gap) = &list.gap {
        let text = format!("not all: {gap}");
        title.extend([separator(), Span::styled(text, app.theme.style(Role::Warning))]);
    }
    let status = match trouble(app, &query) {
        Some(trouble) => trouble,
        None if list.note.is_empty() => Vec::new(),
        None => vec![Span::raw(list.note.clone())],
    };
    let focused = app.focus == pane;
    let inside = Panel { title, status, focused }.draw(buffer, area, &app.theme);
    if list.sheet.table.rows.is_empty() {
        put_paragraph(buffer, padded(inside), list.absence.as_deref().unwrap_or(ASKING), MUTED);
        app.targets.push((area, ClickTarget::Pane(pane)));
        return;
    }
    let sheet = app.views.limits.sheet(pane);
    let [list, beside] =
        if pane == Pane::Third { [inside, Rect::ZERO] } else { bars::split(inside, sheet) };
    let sheet_pane = SheetPane { pane, focused };
    app.targets.extend(table::draw_within(buffer, [inside, list], sheet, &app.theme, sheet_pane));
    match pane {
        Pane::Main => bars::budgets(buffer, beside, sheet, &app.theme),
        Pane::Other => bars::fullness(buffer, beside, sheet, &app.theme),
        Pane::Third => {}
    }
}
