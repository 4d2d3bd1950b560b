//! Who holds how much, by user and by account.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::Fill;
use ratatui::layout::{Layout, Rect};
use ratatui::text::Span;

use super::{Panel, placeholder, searched, separator, table, trouble};
use crate::ui::app::App;
use crate::ui::theme::{BOLD, MUTED};
use crate::ui::view::{Pane, View};

pub fn draw(buffer: &mut Buffer, area: Rect, app: &mut App) {
    let layout = if area.width >= 150 {
        Layout::horizontal([Fill(1), Fill(1)])
    } else {
        Layout::vertical([Fill(3), Fill(2)])
    };
    let [first, second] = layout.areas(area);
    let query = app.views.users_query(&app.filter);
    let status = trouble(app, &query).unwrap_or_default();
    draw_pane(buffer, first, app, Pane::Main, status);
    let status = vec![Span::raw(app.views.fair_share.clone())];
    draw_pane(buffer, second, app, Pane::Other, status);
}

fn draw_pane(
    buffer: &mut Buffer,
    area: Rect,
    app: &mut App,
    pane: Pane,
    status: Vec<Span<'static>>,
) {
    let (name, shown) = match pane {
        Pane::Main => ("Users", &app.views.users_sheet),
        Pane::Other | Pane::Third => ("Accounts", &app.views.accounts_sheet),
    };
    let mut title = vec![Span::styled(name, BOLD)];
    title.extend(searched(&shown.search, app));
    for warning in &app.views.warnings {
        title.extend([separator(), Span::styled(warning.clone(), MUTED)]);
    }
    let focused = app.focus == pane;
    let inside = Panel { title, status, focused }.draw(buffer, area, &app.theme);
    if shown.order.is_empty() {
        let query = app.views.users_query(&app.filter);
        placeholder(buffer, inside, app, &query, "Nobody has a job that matches.");
    } else if let Some(shown) = app.views.sheet(View::Users, pane) {
        app.targets.extend(table::draw(buffer, inside, shown, &app.theme, pane, focused));
    }
}
