//! The confirmation of an action, and its results.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::Span;
use ratatui::widgets::{Clear, Widget};

use super::table::SheetPane;
use super::{CHROME, Panel, list_height, padded, paragraph, put_lines, separator, table};
use crate::config::Role;
use crate::task::{Deed, Task, Ticket};
use crate::ui::app::{App, Dialog, Overlay};
use crate::ui::table::columns::Spans;
use crate::ui::theme::{MUTED, Theme};
use crate::ui::view::Pane;

pub fn draw(buffer: &mut Buffer, screen: Rect, app: &mut App) {
    let Some(Overlay::Dialog(dialog)) = &mut app.overlay else {
        return;
    };
    let rows = dialog.sheet.order.len();
    let width = (screen.width * 3 / 5).max(76);
    let most_height = screen.height.saturating_sub(2).max(4);
    let room = width.min(screen.width).saturating_sub(4).into();
    let mut remarks: Vec<Spans> = Vec::new();
    for remark in &dialog.remarks {
        remarks.extend(paragraph(&app.place.aim(remark), room, Style::new()));
    }
    if !remarks.is_empty() {
        remarks.insert(0, Spans::new());
    }
    remarks.truncate((most_height - CHROME - 1).into());
    let below = remarks.len() as u16;
    let height = (list_height(rows) + below).min(most_height);
    let area = screen.centered(Constraint::Length(width), Constraint::Length(height));
    let scrolls = rows > usize::from(height - CHROME - below);

    let title = vec![Span::styled(dialog.title.clone(), app.theme.bold(Role::Warning))];
    let mut status = keys(dialog, &app.theme);
    if scrolls {
        status.extend([separator(), Span::raw(format!("{rows} rows; ↑ ↓ scroll"))]);
    }
    if !dialog.note.is_empty() {
        status.extend([separator(), Span::styled(dialog.note.clone(), MUTED)]);
    }
    Clear.render(area, buffer);
    let inside = Panel { title, status, focused: true }.draw(buffer, area, &app.theme);
    let [above, below] =
        Layout::vertical([Constraint::Fill(1), Constraint::Length(below)]).areas(inside);
    let pane = SheetPane { pane: Pane::Main, focused: scrolls };
    table::draw(buffer, above, &mut dialog.sheet, &app.theme, pane);
    put_lines(buffer, padded(below), &remarks);
}

/// Names the keys that answer the dialog.
fn keys(dialog: &Dialog, theme: &Theme) -> Spans {
    let key = |name| Span::styled(name, theme.bold(Role::Accent));
    let action = match &dialog.proposal {
        None => return vec![key("Esc"), Span::raw(" close")],
        Some(Task::Act(verb, _)) => verb.name(),
        Some(Task::Confirm(Ticket { deed: Deed::Act(verb), .. })) => verb.name(),
        Some(Task::Confirm(Ticket { deed: Deed::Edit, .. })) => "change",
        Some(_) => "submit",
    };
    vec![key("y"), Span::raw(format!(" {action}  ")), key("Esc"), Span::raw(" back")]
}
