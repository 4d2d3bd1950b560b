//! The bottom lines: messages, and either the most useful keys or the filter being typed.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Span;

use super::{padded, put_input};
use crate::config::Role;
use crate::model::action::Verb;
use crate::model::job::Tally;
use crate::model::log::Stream;
use crate::model::state::Phase;
use crate::session::viewing::Viewer;
use crate::text::{plural, wrap};
use crate::ui::app::{App, Overlay, Page};
use crate::ui::editing::EditLine;
use crate::ui::jobs::Row;
use crate::ui::keys::{self, Action};
use crate::ui::table::columns::{Side, Spans, cell_width, put};
use crate::ui::theme::{MUTED, Theme};
use crate::ui::view::{Pane, View};

/// An action, and the word that follows its key.
type KeyHint = (Action, &'static str);

const BACK: KeyHint = (Action::Back, "back");
const CANCEL: KeyHint = (Action::Act(Verb::Cancel), "cancel");
const DETAIL: KeyHint = (Action::Open, "detail");
const EDIT: KeyHint = (Action::Edit, "edit");
const FILTER: KeyHint = (Action::Search, "filter");
const ITS_JOBS: KeyHint = (Action::Open, "its jobs");
const LOG: KeyHint = (Action::Log, "log");
const MARK: KeyHint = (Action::Mark, "mark");
const NEW: KeyHint = (Action::New, "new");
const RETRY: KeyHint = (Action::Act(Verb::Requeue), "retry");
const SHELL: KeyHint = (Action::Shell, "shell");
const SORT: KeyHint = (Action::NextSort, "sort");

const EDIT_EXAMPLE: &str =
    "--time 2h  --partition NAME  --qos NAME  --mem 8G  --cpus 4  --max-running 10";

/// Wraps the messages to show: any error in recording, and then the others from the newest.
pub fn notice_lines(app: &App, width: u16) -> Vec<String> {
    let room = width.saturating_sub(2).into();
    let mut lines = Vec::new();
    if let Some(error) = &app.recording_error {
        lines.extend(wrap(error, room));
    }
    for notice in app.notices.iter().rev().take(4) {
        lines.extend(wrap(&app.place.aim(notice), room));
    }
    lines
}

pub fn draw_notices(buffer: &mut Buffer, area: Rect, lines: &[String], app: &App) {
    for (text, line) in lines.iter().zip(padded(area).rows()) {
        put(buffer, line, &[Span::styled(text, app.theme.style(Role::Warning))], Side::Left);
    }
}

/// Draws the last line while the selected cluster has not been reached.
pub fn draw_without_host(buffer: &mut Buffer, area: Rect, theme: &Theme) {
    let hints =
        [(Action::Refresh, "log in"), (Action::SwitchPane, "other panel"), (Action::Quit, "quit")];
    let line: Spans = hints.into_iter().flat_map(|hint| spans(hint, theme)).collect();
    put(buffer, padded(area), &line, Side::Left);
}

/// Draws the last line, and returns where the text cursor belongs, if anywhere. `joint` is the pane
/// that has the keys, if the screen is that of several clusters.
pub fn draw(buffer: &mut Buffer, area: Rect, app: &App, joint: Option<Pane>) -> Option<Position> {
    let area = padded(area);
    if let Some(Overlay::Edit(line)) = &app.overlay {
        return draw_edit(buffer, area, line, app);
    }
    let Some(Overlay::Input(input)) = &app.overlay else {
        put(buffer, area, &key_line(area.width.into(), app, joint), Side::Left);
        return None;
    };
    put(buffer, area, &[Span::styled("/", app.theme.bold(Role::Accent))], Side::Left);
    let field = Rect { x: area.x + 1, width: area.width.checked_sub(2)?, ..area };
    Some(put_input(buffer, field, input))
}

fn draw_edit(buffer: &mut Buffer, area: Rect, line: &EditLine, app: &App) -> Option<Position> {
    let prompt = match &line.jobs[..] {
        [job] if job.id.job_count() == 1 => format!("edit {} ", job.id),
        jobs => format!("edit {} ", plural(jobs.iter().collect::<Tally>().total(), "job")),
    };
    let width = prompt.len() as u16;
    put(buffer, area, &[Span::styled(prompt, app.theme.bold(Role::Accent))], Side::Left);
    let field = Rect { x: area.x + width, width: area.width.checked_sub(width + 1)?, ..area };
    let cursor = put_input(buffer, field, &line.input);
    if line.input.value().is_empty() {
        put(buffer, field, &[Span::styled(EDIT_EXAMPLE, MUTED)], Side::Left);
    }
    Some(cursor)
}

/// Returns as many hints as fit in `room`. Help and quit are always among them.
fn key_line(room: usize, app: &App, joint: Option<Pane>) -> Spans {
    let quit = if app.page.is_some() { "close" } else { "quit" };
    let help = spans((Action::Help, "help"), &app.theme);
    let quit = spans((Action::Quit, quit), &app.theme);
    let mut used = cell_width(&help) + cell_width(&quit);
    let mut line = Spans::new();
    for hint in hints_among_hosts(app, joint) {
        let hint = spans(hint, &app.theme);
        used += cell_width(&hint);
        if used > room {
            break;
        }
        line.extend(hint);
    }
    line.extend(help);
    line.extend(quit);
    line
}

fn spans((action, word): KeyHint, theme: &Theme) -> [Span<'static>; 2] {
    [
        Span::styled(keys::label(action), theme.bold(Role::Accent)),
        Span::styled(format!(" {word}  "), MUTED),
    ]
}

fn hints_among_hosts(app: &App, joint: Option<Pane>) -> Vec<KeyHint> {
    let mut hints = hints(app);
    match joint {
        Some(Pane::Main) => {
            hints.retain(|(action, _)| {
                !matches!(action, Action::SwitchPane | Action::ToggleEveryone)
            });
            hints.splice(0..0, [(Action::Hosts, "its cluster"), (Action::SwitchPane, "clusters")]);
        }
        Some(_) => hints = vec![(Action::Open, "go into it"), NEW, BACK],
        None if app.is_one_of_several && app.page.is_none() => {
            hints.insert(0, (Action::Hosts, "all clusters"))
        }
        None => {}
    }
    hints
}

/// Lists the hints for what is on screen, the most useful first.
fn hints(app: &App) -> Vec<KeyHint> {
    if let Some(page) = &app.page {
        return page_hints(page, app);
    }
    match (app.view, app.focus) {
        (View::Overview, Pane::Main) => job_list_hints(app),
        (View::Timeline, _) if !app.jobs.marks.is_empty() => job_list_hints(app),
        (View::Timeline, _) => {
            vec![(Action::More, "zoom"), DETAIL, LOG, CANCEL, FILTER, MARK, owner_hint(app)]
        }
        (View::Overview, _) => vec![ITS_JOBS, BACK],
        (View::Runs, Pane::Main) => vec![ITS_JOBS, NEW, RETRY, CANCEL, FILTER],
        (View::Runs, _) if !app.views.runs.marks.is_empty() => {
            vec![CANCEL, (Action::Chart, "chart"), MARK, (Action::Back, "unmark")]
        }
        (View::Runs, _) if app.views.runs.matrix.rows.is_empty() => {
            vec![DETAIL, LOG, CANCEL, RETRY, BACK, MARK, (Action::RetryAlike, "retry alike")]
        }
        (View::Runs, _) => vec![
            DETAIL,
            LOG,
            (Action::Metric, "metric"),
            (Action::Axes, "axes"),
            (Action::NextSort, "rank"),
            MARK,
            (Action::Chart, "chart"),
            CANCEL,
            RETRY,
            BACK,
            (Action::RetryAlike, "retry alike"),
        ],
        (View::Nodes, _) => vec![FILTER, SORT],
        (View::History, _) => {
            vec![FILTER, DETAIL, LOG, RETRY, (Action::More, "days"), SORT, owner_hint(app)]
        }
        (View::Free, _) => vec![(Action::Search, "change the request"), (Action::More, "GPUs")],
        (View::Users, _) => vec![FILTER, SORT, (Action::SwitchPane, "other panel")],
        (View::Limits, _) => vec![(Action::SwitchPane, "next panel"), FILTER, SORT],
    }
}

fn page_hints(page: &Page, app: &App) -> Vec<KeyHint> {
    match page {
        Page::Detail { job, .. } if job.phase() == Phase::Waiting => {
            vec![BACK, EDIT, (Action::Fix, "fix"), CANCEL, (Action::Copy, "copy id")]
        }
        Page::Detail { .. } => vec![
            BACK,
            LOG,
            (Action::Chart, "chart"),
            (Action::Usage, "use"),
            CANCEL,
            SHELL,
            (Action::Copy, "copy id"),
        ],
        Page::Chart { .. } => vec![BACK, (Action::Metric, "next metric"), LOG, CANCEL],
        Page::Usage { .. } => vec![BACK, LOG, SHELL, CANCEL],
        Page::Log(view) => {
            let search = if view.search.is_empty() {
                (Action::Search, "search")
            } else {
                (Action::NextMatch, "matches")
            };
            let other_stream = if app.stream == Stream::Stdout { "stderr" } else { "stdout" };
            let mut hints = vec![BACK, search, (Action::Follow, "follow"), (Action::Wrap, "wrap")];
            if !super::log::stderr_stands_in(&view.job, app) {
                hints.push((Action::OtherStream, other_stream));
            }
            hints.extend([
                (Action::OpenLog(Viewer::Pager), "pager, editor"),
                (Action::CopyPath, "copy path"),
            ]);
            hints
        }
    }
}

fn job_list_hints(app: &App) -> Vec<KeyHint> {
    if !app.jobs.marks.is_empty() {
        return vec![
            CANCEL,
            (Action::Act(Verb::Hold), "hold"),
            (Action::Act(Verb::Release), "release"),
            (Action::Act(Verb::Requeue), "requeue"),
            EDIT,
            (Action::Chart, "chart"),
            (Action::Back, "unmark"),
        ];
    }
    let mut hints = if app.jobs.search.is_empty() {
        vec![FILTER]
    } else {
        vec![(Action::Back, "clear"), (Action::MarkAll, "mark all")]
    };
    let open = match app.jobs.selected() {
        Some(Row::Array(fold)) if fold.unfolded => (Action::Open, "fold"),
        Some(Row::Array(_)) => (Action::Open, "unfold"),
        _ => DETAIL,
    };
    let partitions = (Action::SwitchPane, "partitions");
    let waits = app.current_job().is_some_and(|job| job.phase() == Phase::Waiting);
    hints.extend([
        open,
        if waits { EDIT } else { LOG },
        CANCEL,
        NEW,
        (Action::FoldPartitions, if app.partitions.is_folded { "unfold" } else { "fold top" }),
        owner_hint(app),
        MARK,
        SORT,
        SHELL,
        partitions,
    ]);
    hints
}

fn owner_hint(app: &App) -> KeyHint {
    (Action::ToggleEveryone, if app.lists_everyone() { "mine" } else { "everyone" })
}
