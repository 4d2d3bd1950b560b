//! The bottom lines: messages, and either the most useful keys or the filter being typed.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position, Rect};
use ratatui::text::Span;
use ratatui::widgets::{Paragraph, Widget};

use crate::config::Role;
use crate::text::wrap;
use crate::ui::app::{App, Overlay, Pane};
use crate::ui::grid::{Cell, Side, cell_width, put};
use crate::ui::job_list::Row;
use crate::ui::keys::{self, Action};
use crate::ui::theme::{BOLD, MUTED};

/// The newest message first.
pub fn notice_lines(app: &App, width: u16) -> Vec<String> {
    let notices = app.recording_error.iter().chain(app.notices.iter().rev().take(4));
    notices.flat_map(|notice| wrap(notice, width.saturating_sub(2).into())).collect()
}

pub fn draw_notices(buffer: &mut Buffer, area: Rect, lines: &[String], app: &App) {
    for (text, line) in lines.iter().zip(area.inner(Margin::new(1, 0)).rows()) {
        put(buffer, line, &[Span::styled(text, app.theme.style(Role::Warning))], Side::Left);
    }
}

/// Returns where the text cursor belongs, if anywhere.
pub fn draw(buffer: &mut Buffer, area: Rect, app: &App) -> Option<Position> {
    let area = area.inner(Margin::new(1, 0));
    let key_style = app.theme.style(Role::Accent).patch(BOLD);
    if let Some(Overlay::Search(input)) = &app.overlay {
        put(buffer, area, &[Span::styled("/", key_style)], Side::Left);
        let field = Rect { x: area.x + 1, width: area.width.checked_sub(2)?, ..area };
        let scroll = input.visual_scroll(field.width.into());
        Paragraph::new(input.value()).scroll((0, scroll as u16)).render(field, buffer);
        return Some(Position::new(
            field.x + input.visual_cursor().saturating_sub(scroll) as u16,
            field.y,
        ));
    }
    let cell = |hints: &[(Action, &str)]| -> Cell {
        let spans = hints.iter().map(|(action, text)| {
            [
                Span::styled(keys::label(*action), key_style),
                Span::styled(format!(" {text}  "), MUTED),
            ]
        });
        spans.flatten().collect()
    };
    // Help and quit are the last to be dropped.
    let (mut hints, always) = (hints(app), cell(&[(Action::Help, "help"), (Action::Quit, "quit")]));
    while cell_width(&cell(&hints)) + cell_width(&always) > usize::from(area.width)
        && hints.pop().is_some()
    {}
    put(buffer, area, &[cell(&hints), always].concat(), Side::Left);
    None
}

fn hints(app: &App) -> Vec<(Action, &'static str)> {
    if app.focus == Pane::Partitions {
        return vec![(Action::Open, "its jobs"), (Action::Back, "back")];
    }
    let fold = match app.jobs.selected() {
        Some(Row::Array(fold)) if !fold.unfolded => Some((Action::Open, "unfold")),
        Some(Row::Array(_) | Row::Task(_)) => Some((Action::Open, "fold")),
        _ => None,
    };
    let search = if app.jobs.search.is_empty() {
        (Action::Search, "filter")
    } else {
        (Action::Back, "clear filter")
    };
    let owner = (Action::ToggleEveryone, if app.lists_everyone() { "mine" } else { "everyone" });
    let rest = [
        owner,
        (Action::NextSort, "sort"),
        (Action::SwitchPane, "partitions"),
        (Action::Refresh, "refresh"),
        (Action::Copy, "copy id"),
    ];
    [search].into_iter().chain(fold).chain(rest).collect()
}
