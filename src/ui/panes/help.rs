//! The help: every key, and what the symbols mean.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Margin, Rect};
use ratatui::text::Span;
use ratatui::widgets::{Clear, Widget};

use super::{Panel, scrollbar};
use crate::config::Role;
use crate::ui::app::{App, Overlay};
use crate::ui::keys::BINDINGS;
use crate::ui::table::columns::{Cell, Side, put};
use crate::ui::theme::{BOLD, MUTED};

const LEGEND: &[(&str, &str)] = &[
    ("■ · ×", "used, free, unavailable: GPUs in a GPU partition, else CPUs"),
    ("A/I/O/T", "used, free, unavailable, total"),
    ("R PD CG", "running, waiting, cleaning up"),
    ("CD F CA", "completed, failed, cancelled"),
    ("TO OOM NF", "time limit, out of memory, node failure"),
    ("! ~", "an alert, which the job's detail explains; an estimate"),
    ("Mouse", "click a row to select it, a heading to sort; Shift selects text"),
];
const COLUMN_WIDTH: u16 = 38;

pub fn draw(buffer: &mut Buffer, screen: Rect, app: &mut App) {
    let Some(Overlay::Help { scroll }) = app.overlay else {
        return;
    };
    let key_style = app.theme.style(Role::Accent).patch(BOLD);
    let entry = |label: &str, help: &str| {
        vec![Span::styled(format!("{label:10}"), key_style), Span::raw(format!("{help:28}"))]
    };
    let keys: Vec<Cell> = BINDINGS
        .iter()
        .filter(|binding| !binding.label.is_empty())
        .map(|binding| entry(binding.label, binding.help))
        .collect();
    let columns = if screen.width >= 2 * COLUMN_WIDTH + 4 { 2 } else { 1 };
    let height = keys.len().div_ceil(columns);
    let mut lines: Vec<Cell> = (0..height)
        .map(|row| keys.iter().skip(row).step_by(height).flatten().cloned().collect())
        .collect();
    lines.push(Vec::new());
    lines.extend(LEGEND.iter().map(|(label, help)| entry(label, help)));

    let area = screen.centered(
        Constraint::Length(2 * COLUMN_WIDTH + 4),
        Constraint::Length(lines.len() as u16 + 2),
    );
    Clear.render(area, buffer);
    let panel = Panel {
        title: vec![Span::styled("Help", BOLD)],
        status: vec![Span::styled("Esc closes", MUTED)],
        focused: true,
    };
    let inside = panel.draw(buffer, area, &app.theme);
    let scroll = scroll.min(lines.len().saturating_sub(inside.height.into()));
    for (text, line) in lines[scroll..].iter().zip(inside.inner(Margin::new(1, 0)).rows()) {
        put(buffer, line, text, Side::Left);
    }
    scrollbar(buffer, inside, &(scroll..lines.len()), lines.len());
    app.overlay = Some(Overlay::Help { scroll });
}
