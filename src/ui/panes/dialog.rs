//! The confirmation of an action, and its results.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Rect};
use ratatui::text::Span;
use ratatui::widgets::{Clear, Widget};

use super::{CHROME, Panel, separator, table};
use crate::config::Role;
use crate::ui::app::{App, Dialog, Overlay};
use crate::ui::table::columns::Cell;
use crate::ui::tasks::Task;
use crate::ui::theme::{MUTED, Theme};
use crate::ui::view::Pane;

pub fn draw(buffer: &mut Buffer, screen: Rect, app: &mut App) {
    let Some(Overlay::Dialog(dialog)) = &mut app.overlay else {
        return;
    };
    let rows = dialog.sheet.order.len();
    let height = (rows.min(999) as u16 + CHROME).min(screen.height.saturating_sub(2).max(4));
    let width = (screen.width * 3 / 5).max(76);
    let area = screen.centered(Constraint::Length(width), Constraint::Length(height));
    let scrolls = rows > usize::from(height - CHROME);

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
    table::draw(buffer, inside, &mut dialog.sheet, &app.theme, Pane::Main, scrolls);
}

/// Names the keys that answer the dialog.
fn keys(dialog: &Dialog, theme: &Theme) -> Cell {
    let key = |name| Span::styled(name, theme.bold(Role::Accent));
    let action = match &dialog.proposal {
        None => return vec![key("Esc"), Span::raw(" close")],
        Some(Task::Act(verb, _)) => verb.name(),
        Some(_) => "submit",
    };
    vec![key("y"), Span::raw(format!(" {action}  ")), key("Esc"), Span::raw(" back")]
}
