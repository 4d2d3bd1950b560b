//! The bottom lines: messages, and either the most useful keys or the filter being typed.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position, Rect};
use ratatui::text::Span;
use ratatui::widgets::{Paragraph, Widget};

use crate::config::Role;
use crate::model::action::Verb;
use crate::model::log::Stream;
use crate::text::wrap;
use crate::ui::app::{App, Overlay, Page};
use crate::ui::jobs::Row;
use crate::ui::keys::{self, Action};
use crate::ui::table::columns::{Cell, Side, cell_width, put};
use crate::ui::theme::{BOLD, MUTED};
use crate::ui::view::{Pane, View};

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
    if let Some(Overlay::Input(input)) = &app.overlay {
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
    let (mut hints, always) = (
        hints(app),
        cell(&[
            (Action::Help, "help"),
            (Action::Quit, if app.page.is_some() { "close" } else { "quit" }),
        ]),
    );
    while cell_width(&cell(&hints)) + cell_width(&always) > usize::from(area.width)
        && hints.pop().is_some()
    {}
    put(buffer, area, &[cell(&hints), always].concat(), Side::Left);
    None
}

fn hints(app: &App) -> Vec<(Action, &'static str)> {
    let owner = (Action::ToggleEveryone, if app.lists_everyone() { "mine" } else { "everyone" });
    let (filter, sort, cancel) = (
        (Action::Search, "filter"),
        (Action::NextSort, "sort"),
        (Action::Act(Verb::Cancel), "cancel"),
    );
    let (detail, log, back) =
        ((Action::Open, "detail"), (Action::Log, "log"), (Action::Back, "back"));
    match (&app.page, app.view) {
        (Some(Page::Detail { .. }), _) => {
            vec![
                back,
                log,
                (Action::Chart, "chart"),
                (Action::Usage, "use"),
                cancel,
                (Action::Shell, "shell"),
                (Action::Copy, "copy id"),
            ]
        }
        (Some(Page::Chart { .. }), _) => vec![back, (Action::Metric, "next metric"), log, cancel],
        (Some(Page::Usage { .. }), _) => vec![back, log, (Action::Shell, "shell"), cancel],
        (Some(Page::Log(view)), _) => {
            let search = if view.search.is_empty() {
                (Action::Search, "search")
            } else {
                (Action::NextMatch, "matches")
            };
            let other = (
                Action::OtherStream,
                if app.stream == Stream::Stdout { "stderr" } else { "stdout" },
            );
            vec![back, search, (Action::Follow, "follow"), (Action::Wrap, "wrap"), other]
        }
        (None, View::Runs) if app.focus == Pane::Other => {
            vec![
                detail,
                log,
                (Action::Metric, "metric"),
                cancel,
                (Action::Act(Verb::Requeue), "retry"),
                back,
                (Action::NextSort, "rank"),
                (Action::Mark, "mark"),
                (Action::RetryAlike, "retry alike"),
            ]
        }
        (None, View::Runs) => vec![
            (Action::Open, "its jobs"),
            (Action::New, "new"),
            (Action::Act(Verb::Requeue), "retry"),
            cancel,
            filter,
        ],
        (None, View::Nodes) => vec![filter, sort],
        (None, View::History) => vec![filter, detail, log, (Action::More, "days"), sort, owner],
        (None, View::Free) => vec![(Action::Search, "change the request"), (Action::More, "GPUs")],
        (None, View::Users) => vec![filter, sort, (Action::SwitchPane, "other panel")],
        (None, View::Overview) if app.focus == Pane::Other => {
            vec![(Action::Open, "its jobs"), back]
        }
        (None, View::Overview) if !app.jobs.marks.is_empty() => {
            let others =
                [(Verb::Hold, "hold"), (Verb::Release, "release"), (Verb::Requeue, "requeue")]
                    .map(|(verb, text)| (Action::Act(verb), text));
            [&[cancel][..], &others, &[(Action::Back, "unmark")]].concat()
        }
        (None, View::Overview) => {
            let open = match app.jobs.selected() {
                Some(Row::Array(fold)) => {
                    (Action::Open, if fold.unfolded { "fold" } else { "unfold" })
                }
                _ => detail,
            };
            let first = if app.jobs.search.is_empty() {
                vec![filter]
            } else {
                vec![(Action::Back, "clear"), (Action::MarkAll, "mark all")]
            };
            [
                first,
                vec![
                    open,
                    log,
                    cancel,
                    (Action::New, "new"),
                    owner,
                    (Action::Mark, "mark"),
                    sort,
                    (Action::Shell, "shell"),
                    (Action::SwitchPane, "partitions"),
                ],
            ]
            .concat()
        }
    }
}
