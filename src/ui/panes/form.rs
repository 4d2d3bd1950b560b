//! The form for a new sweep.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Margin, Position, Rect};
use ratatui::style::Style;
use ratatui::text::Span;
use ratatui::widgets::{Clear, Paragraph, Widget};

use super::Panel;
use crate::config::Role;
use crate::ui::app::{App, Overlay};
use crate::ui::form::{FIELDS, FILE_FIELD};
use crate::ui::table::columns::{Side, put};
use crate::ui::theme::{BOLD, MUTED};

const LABEL_WIDTH: u16 = 12;

/// Returns where the text cursor belongs.
pub fn draw(buffer: &mut Buffer, screen: Rect, app: &App) -> Option<Position> {
    let Some(Overlay::Form) = app.overlay else {
        return None;
    };
    let area = screen.centered(
        Constraint::Length((screen.width * 3 / 5).max(76)),
        Constraint::Length(FIELDS.len() as u16 + 2),
    );
    Clear.render(area, buffer);
    let status = vec![Span::styled("Enter previews the plan · ↑ ↓ move · Esc closes", MUTED)];
    let inside =
        Panel { title: vec![Span::styled("New sweep or pipeline", BOLD)], status, focused: true }
            .draw(buffer, area, &app.theme);
    let files: Vec<&str> = app.sweep_files().into_iter().map(String::as_str).collect();
    let mut cursor = None;
    for (index, (((label, _, example), input), line)) in
        FIELDS.iter().zip(&app.form.inputs).zip(inside.inner(Margin::new(1, 0)).rows()).enumerate()
    {
        let current = index == app.form.current;
        put(
            buffer,
            line,
            &[Span::styled(
                *label,
                if current { app.theme.style(Role::Accent).patch(BOLD) } else { Style::new() },
            )],
            Side::Left,
        );
        let field = Rect {
            x: line.x + LABEL_WIDTH,
            width: line.width.checked_sub(LABEL_WIDTH + 1)?,
            ..line
        };
        let scroll = input.visual_scroll(field.width.into());
        if input.value().is_empty() {
            let hint = if index == FILE_FIELD && !files.is_empty() {
                format!("→ picks from {}", files.join(", "))
            } else {
                (*example).to_owned()
            };
            put(buffer, field, &[Span::styled(hint, MUTED)], Side::Left);
        } else {
            Paragraph::new(input.value()).scroll((0, scroll as u16)).render(field, buffer);
        }
        cursor = cursor.or(current.then(|| {
            Position::new(field.x + input.visual_cursor().saturating_sub(scroll) as u16, field.y)
        }));
    }
    cursor
}
