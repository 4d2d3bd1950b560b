//! The form for a new sweep.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Position, Rect};
use ratatui::style::Style;
use ratatui::text::Span;
use ratatui::widgets::{Clear, Widget};

use super::{Panel, padded, put_input};
use crate::config::Role;
use crate::ui::app::{App, Overlay};
use crate::ui::form::{FIELDS, FILE_FIELD, FormField};
use crate::ui::table::columns::{Side, put};
use crate::ui::theme::{BOLD, MUTED};

const LABEL_WIDTH: u16 = 12;

/// Draws the form if it is open, and returns where the text cursor belongs.
pub fn draw(buffer: &mut Buffer, screen: Rect, app: &App) -> Option<Position> {
    let Some(Overlay::Form) = app.overlay else {
        return None;
    };
    let area = screen.centered(
        Constraint::Length((screen.width * 3 / 5).max(76)),
        Constraint::Length(FIELDS.len() as u16 + 2),
    );
    Clear.render(area, buffer);
    let panel = Panel {
        title: vec![Span::styled(app.titled("New sweep or pipeline"), BOLD)],
        status: vec![Span::styled("Enter previews the plan · ↑ ↓ move · Esc closes", MUTED)],
        focused: true,
    };
    let inside = padded(panel.draw(buffer, area, &app.theme));

    let mut cursor = None;
    for (index, (input, line)) in app.form.inputs.iter().zip(inside.rows()).enumerate() {
        let FormField { label, example, .. } = FIELDS[index];
        let is_current = index == app.form.current;
        let style = if is_current { app.theme.bold(Role::Accent) } else { Style::new() };
        put(buffer, line, &[Span::styled(label, style)], Side::Left);

        let width = line.width.checked_sub(LABEL_WIDTH + 1)?;
        let field = Rect { x: line.x + LABEL_WIDTH, width, ..line };
        let position = put_input(buffer, field, input);
        if is_current {
            cursor = Some(position);
        }
        if input.value().is_empty() {
            put(buffer, field, &[Span::styled(hint(index, example, app), MUTED)], Side::Left);
        }
    }
    cursor
}

/// Returns what an empty field shows: the sweep files to pick from, or else its `example`.
fn hint(field: usize, example: &str, app: &App) -> String {
    if field == FILE_FIELD {
        let files: Vec<&str> = app.sweep_files().into_iter().map(String::as_str).collect();
        if !files.is_empty() {
            return format!("→ picks from {}", files.join(", "));
        }
    }
    example.to_owned()
}
