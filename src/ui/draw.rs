//! Divides the screen between the panes.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Position, Rect};

use super::app::{App, Overlay, Page};
use super::panes::{
    self, detail, dialog, footer, free, header, help, history, jobs, log, nodes, partitions, users,
};
use super::view::{Pane, View};

/// A shorter screen shows one list at a time.
const ROOM_FOR_BOTH: u16 = 12;
/// From this width, the detail and the log sit beside the jobs instead of below them.
const ROOM_BESIDE: u16 = 150;

/// Fills an empty buffer, and returns where the cursor is to show.
pub fn frame(buffer: &mut Buffer, app: &mut App) -> Option<Position> {
    let screen = buffer.area;
    app.targets.clear();
    app.answers.begin_frame();
    let bars = u16::from(screen.height >= 7);
    let notices = footer::notice_lines(app, screen.width);
    let notice_height = (notices.len() as u16).min(screen.height / 5);
    let typing = u16::from(matches!(app.overlay, Some(Overlay::Input(_))));
    let [top, body, notice_area, bottom] =
        Layout::vertical([Length(bars), Fill(1), Length(notice_height), Length(bars.max(typing))])
            .areas(screen);
    header::draw(buffer, top, app);
    match (&app.page, app.view) {
        (Some(Page::Detail { .. }), _) => detail::draw_page(buffer, body, app),
        (Some(Page::Log(_)), _) => log::draw_page(buffer, body, app),
        (Some(Page::Chart { .. }), _) => panes::health::draw_chart(buffer, body, app),
        (Some(Page::Usage { .. }), _) => panes::health::draw_usage(buffer, body, app),
        (None, View::Overview) => overview(buffer, body, screen.height, app),
        (None, View::Nodes) => nodes::draw(buffer, body, app),
        (None, View::History) => history::draw(buffer, body, app),
        (None, View::Runs) => panes::runs::draw(buffer, body, app),
        (None, View::Free) => free::draw(buffer, body, app),
        (None, View::Users) => users::draw(buffer, body, app),
    }
    footer::draw_notices(buffer, notice_area, &notices, app);
    let cursor = footer::draw(buffer, bottom, app).or(panes::form::draw(buffer, body, app));
    help::draw(buffer, screen, app);
    dialog::draw(buffer, screen, app);
    app.theme.adapt(buffer);
    cursor
}

fn overview(buffer: &mut Buffer, area: Rect, screen_height: u16, app: &mut App) {
    let partition_height = match app.focus {
        _ if screen_height >= ROOM_FOR_BOTH => (app.partitions.len().clamp(1, 999) as u16
            + panes::CHROME)
            .min((screen_height * 2 / 5).max(5)),
        Pane::Other => area.height,
        Pane::Main => 0,
    };
    let [upper, lower] = Layout::vertical([Length(partition_height), Fill(1)]).areas(area);
    if !upper.is_empty() {
        partitions::draw(buffer, upper, app);
    }
    let job = app.current_job().cloned();
    let Some(job) = job.filter(|_| lower.height >= 11) else {
        return jobs::draw(buffer, lower, app);
    };
    if lower.width >= ROOM_BESIDE {
        let [left, right] = Layout::horizontal([Fill(3), Fill(2)]).areas(lower);
        jobs::draw(buffer, left, app);
        let below = detail::draw_pane(buffer, right, &job, app);
        log::draw_pane(buffer, below, &job, app);
    } else {
        let [list, below] =
            Layout::vertical([Fill(1), Length((lower.height / 3).clamp(4, 14))]).areas(lower);
        jobs::draw(buffer, list, app);
        detail::draw_brief(buffer, below, &job, app);
    }
}
