//! The help: every key, and what the symbols mean.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Rect};
use ratatui::text::Span;
use ratatui::widgets::{Clear, Widget};

use super::{Panel, padded, put_lines, scrollbar};
use crate::config::Role;
use crate::ui::app::{App, Overlay};
use crate::ui::keys::BINDINGS;
use crate::ui::table::columns::Spans;
use crate::ui::theme::{BOLD, MUTED, Theme};

const LEGEND: &[(&str, &str)] = &[
    ("■ · ×", "used, free, unavailable: GPUs in a GPU partition, else CPUs"),
    ("A/I/O/T", "used, free, unavailable, total"),
    ("R PD CG", "running, waiting, cleaning up"),
    ("CD F CA", "completed, failed, cancelled"),
    ("TO OOM NF", "time limit, out of memory, node failure"),
    ("! ~", "an alert, which the job's detail explains; an estimate"),
    ("HELD", "what running jobs will use of a budget, at their time limits"),
    ("Mouse", "click a row to select it, a heading to sort; Shift selects text"),
];
const COLUMN_WIDTH: u16 = 38;
/// Two columns, with the frame and its padding.
const FULL_WIDTH: u16 = 2 * COLUMN_WIDTH + 4;

pub fn draw(buffer: &mut Buffer, screen: Rect, app: &mut App) {
    let Some(Overlay::Help { scroll }) = app.overlay else {
        return;
    };
    let columns = if screen.width >= FULL_WIDTH { 2 } else { 1 };
    let lines = lines(columns, &app.theme);
    let area =
        screen.centered(Constraint::Length(FULL_WIDTH), Constraint::Length(lines.len() as u16 + 2));
    Clear.render(area, buffer);
    let panel = Panel {
        title: vec![Span::styled("Help", BOLD)],
        status: vec![Span::styled("Esc closes", MUTED)],
        focused: true,
    };
    let inside = panel.draw(buffer, area, &app.theme);
    let scroll = scroll.min(lines.len().saturating_sub(inside.height.into()));
    put_lines(buffer, padded(inside), &lines[scroll..]);
    scrollbar(buffer, inside, &(scroll..lines.len()), lines.len());
    app.overlay = Some(Overlay::Help { scroll });
}

/// Lays out the keys down each of `columns` in turn, and the legend below them.
fn lines(columns: usize, theme: &Theme) -> Vec<Spans> {
    let keys: Vec<_> = BINDINGS.iter().filter(|binding| !binding.label.is_empty()).collect();
    let height = keys.len().div_ceil(columns);
    let mut lines = vec![Spans::new(); height];
    for (index, binding) in keys.iter().enumerate() {
        lines[index % height].extend(entry(binding.label, binding.help, theme));
    }
    lines.push(Spans::new());
    lines.extend(LEGEND.iter().map(|(label, help)| entry(label, help, theme)));
    lines
}

fn entry(label: &str, help: &str, theme: &Theme) -> Spans {
    vec![
        Span::styled(format!("{label:10}"), theme.bold(Role::Accent)),
        Span::raw(format!("{help:28}")),
    ]
}
