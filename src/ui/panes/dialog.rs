//! The confirmation of an action, and its results.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Rect};
use ratatui::text::Span;
use ratatui::widgets::{Clear, Widget};

use super::{CHROME, Panel, separator, table};
use crate::config::Role;
use crate::ui::app::{App, Overlay};
use crate::ui::tasks::Task;
use crate::ui::theme::{BOLD, MUTED};
use crate::ui::view::Pane;

pub fn draw(buffer: &mut Buffer, screen: Rect, app: &mut App) {
    let Some(Overlay::Dialog(dialog)) = &mut app.overlay else {
        return;
    };
    let rows = dialog.sheet.order.len();
    let height = (rows.min(999) as u16 + CHROME).min(screen.height.saturating_sub(2).max(4));
    let area = screen
        .centered(Constraint::Length((screen.width * 3 / 5).max(76)), Constraint::Length(height));
    let key = app.theme.style(Role::Accent).patch(BOLD);
    let mut status = match &dialog.proposal {
        Some(task) => vec![
            Span::styled("y", key),
            Span::raw(format!(
                " {}  ",
                if let Task::Act(verb, _) = task { verb.name() } else { "submit" }
            )),
            Span::styled("Esc", key),
            Span::raw(" back"),
        ],
        None => vec![Span::styled("Esc", key), Span::raw(" close")],
    };
    let scrolls = rows > usize::from(height - CHROME);
    status.extend(
        scrolls
            .then(|| [separator(), Span::raw(format!("{rows} rows; ↑ ↓ scroll"))])
            .into_iter()
            .flatten(),
    );
    status.extend(
        (!dialog.note.is_empty())
            .then(|| [separator(), Span::styled(dialog.note.clone(), MUTED)])
            .into_iter()
            .flatten(),
    );
    Clear.render(area, buffer);
    let title =
        vec![Span::styled(dialog.title.clone(), app.theme.style(Role::Warning).patch(BOLD))];
    let inside = Panel { title, status, focused: true }.draw(buffer, area, &app.theme);
    table::draw(buffer, inside, &mut dialog.sheet, &app.theme, Pane::Main, scrolls);
}
