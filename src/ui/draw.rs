//! Divides the screen between the panes.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Layout;

use super::app::{App, Overlay, Pane};
use super::panes::{self, footer, header, help, jobs, partitions};

/// A shorter screen shows one pane at a time.
const ROOM_FOR_BOTH: u16 = 12;

pub fn frame(frame: &mut Frame<'_>, app: &mut App) {
    let screen = frame.area();
    let buffer = frame.buffer_mut();
    app.targets.clear();
    let bars = u16::from(screen.height >= 7);
    let notices = footer::notice_lines(app, screen.width);
    let notice_height = (notices.len() as u16).min(screen.height / 5);
    let typing = u16::from(matches!(app.overlay, Some(Overlay::Search(_))));
    let [top, body, notice_area, bottom] =
        Layout::vertical([Length(bars), Fill(1), Length(notice_height), Length(bars.max(typing))])
            .areas(screen);
    let partition_height = match app.focus {
        _ if screen.height >= ROOM_FOR_BOTH => {
            (app.partitions.len().max(1) as u16 + panes::CHROME).min((screen.height * 2 / 5).max(5))
        }
        Pane::Partitions => body.height,
        Pane::Jobs => 0,
    };
    let [upper, lower] = Layout::vertical([Length(partition_height), Fill(1)]).areas(body);
    header::draw(buffer, top, app);
    if !upper.is_empty() {
        partitions::draw(buffer, upper, app);
    }
    jobs::draw(buffer, lower, app);
    footer::draw_notices(buffer, notice_area, &notices, app);
    let cursor = footer::draw(buffer, bottom, app);
    help::draw(buffer, screen, app);
    app.theme.adapt(buffer);
    if let Some(position) = cursor {
        frame.set_cursor_position(position);
    }
}
