//! Divides the screen between the panes.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Position, Rect};

use super::app::{App, Overlay, Page};
use super::board::{Board, Showing};
use super::panes::{
    catch_up, chart, detail, dialog, footer, form, free, header, help, history, hosts, jobs,
    limits, list_height, log, nodes, partitions, runs, timeline, usage, users,
};
use super::view::{Pane, View};
use crate::text::wrap;

/// A shorter screen has no header, and a footer only while the user types in it.
const ROOM_FOR_BARS: u16 = 7;
/// A shorter screen shows one list at a time.
const ROOM_FOR_BOTH: u16 = 12;
/// With fewer lines, the jobs take them all, and the selected one is not described.
const ROOM_FOR_DETAIL: u16 = 11;

/// Fills an empty buffer, and returns where the cursor is to show.
pub fn board(buffer: &mut Buffer, board: &mut Board) -> Option<Position> {
    let shows_all = board.showing == Showing::All;
    match board.app() {
        Some(app) if !shows_all || app.page.is_some() => frame(buffer, app),
        _ => hosts::draw(buffer, board),
    }
}

/// Fills an empty buffer with one cluster's dashboard, and returns where the cursor is to show.
pub fn frame(buffer: &mut Buffer, app: &mut App) -> Option<Position> {
    let screen = buffer.area;
    app.targets.clear();
    app.answers.begin_frame();

    let has_bars = screen.height >= ROOM_FOR_BARS;
    let is_typing = matches!(app.overlay, Some(Overlay::Input(_) | Overlay::Edit(_)));
    let mut notices = footer::notice_lines(app, screen.width);
    if let Some(trouble) = &app.link_trouble {
        notices.extend(wrap(trouble, screen.width.saturating_sub(2).into()));
    }
    let needs_line = screen.height >= ROOM_FOR_BOTH && header::needs_second_line(screen.width, app);
    let [top, body, notice_area, bottom] = Layout::vertical([
        Length(u16::from(has_bars) + u16::from(needs_line)),
        Fill(1),
        Length((notices.len() as u16).min(screen.height / 5)),
        Length((has_bars || is_typing).into()),
    ])
    .areas(screen);

    header::draw(buffer, top, app);
    draw_body(buffer, body, app);
    footer::draw_notices(buffer, notice_area, &notices, app);
    let cursor = footer::draw(buffer, bottom, app, None).or(overlays(buffer, body, app));
    app.theme.adapt(buffer);
    cursor
}

/// Draws the form, the help or a dialog, and returns where the form's cursor is.
pub fn overlays(buffer: &mut Buffer, body: Rect, app: &mut App) -> Option<Position> {
    let cursor = form::draw(buffer, body, app);
    help::draw(buffer, buffer.area, app);
    dialog::draw(buffer, buffer.area, app);
    cursor
}

/// Draws the open page, or else the view.
fn draw_body(buffer: &mut Buffer, area: Rect, app: &mut App) {
    match (&app.page, app.view) {
        (Some(Page::Detail { .. }), _) => detail::draw_page(buffer, area, app),
        (Some(Page::Log(_)), _) => log::draw_page(buffer, area, app),
        (Some(Page::Chart { .. }), _) => chart::draw_page(buffer, area, app),
        (Some(Page::Usage { .. }), _) => usage::draw_page(buffer, area, app),
        (None, View::Overview) => draw_overview(buffer, area, app),
        (None, View::Nodes) => nodes::draw(buffer, area, app),
        (None, View::History) => history::draw(buffer, area, app),
        (None, View::Runs) => runs::draw(buffer, area, app),
        (None, View::Free) => free::draw(buffer, area, app),
        (None, View::Users) => users::draw(buffer, area, app),
        (None, View::Timeline) => timeline::draw(buffer, area, app),
        (None, View::Limits) => limits::draw(buffer, area, app),
    }
}

fn draw_overview(buffer: &mut Buffer, area: Rect, app: &mut App) {
    let height = partitions_height(area, buffer.area.height, app);
    let [upper, lower] = Layout::vertical([Length(height), Fill(1)]).areas(area);
    if !upper.is_empty() {
        partitions::draw(buffer, upper, app);
    }
    let lower = catch_up::draw(buffer, lower, app);
    let list = beside_list(buffer, lower, app);
    jobs::draw(buffer, list, app);
}

/// Describes the selected job in a part of `area`, and returns the rest, which is for the list.
pub fn beside_list(buffer: &mut Buffer, area: Rect, app: &mut App) -> Rect {
    if area.height < ROOM_FOR_DETAIL {
        return area;
    }
    let Some(job) = app.current_job().cloned() else { return area };
    if area.width >= detail::ROOM_BESIDE {
        let [list, right] = Layout::horizontal([Fill(3), Fill(2)]).areas(area);
        let below = detail::draw_pane(buffer, right, &job, app);
        log::draw_pane(buffer, below, &job, app);
        return list;
    }
    let [list, below] =
        Layout::vertical([Fill(1), Length((area.height / 3).clamp(4, 14))]).areas(area);
    detail::draw_brief(buffer, below, &job, app);
    list
}

fn partitions_height(area: Rect, screen_height: u16, app: &App) -> u16 {
    if screen_height >= ROOM_FOR_BOTH && app.partitions.is_folded {
        return 1;
    }
    if screen_height >= ROOM_FOR_BOTH {
        let wanted = list_height(app.partitions.len().max(1));
        return wanted.min((screen_height * 2 / 5).max(5));
    }
    match app.focus {
        Pane::Other | Pane::Third => area.height,
        Pane::Main => 0,
    }
}
