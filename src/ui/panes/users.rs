//! Who holds how much, by user and by account.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::Fill;
use ratatui::layout::{Layout, Rect};
use ratatui::text::Span;

use super::{Panel, placeholder, searched, separator, table, trouble};
use crate::model::filter::Scope;
use crate::output::describe;
use crate::query::Query;
use crate::query::store::PRIVATE_JOBS;
use crate::ui::app::App;
use crate::ui::theme::{BOLD, MUTED};
use crate::ui::view::{Pane, View};

pub fn draw(buffer: &mut Buffer, area: Rect, app: &mut App) {
    let layout = if area.width >= 150 {
        Layout::horizontal([Fill(1), Fill(1)])
    } else {
        Layout::vertical([Fill(3), Fill(2)])
    };
    let (query, areas) = (Query::Jobs(Scope::Everyone), layout.areas::<2>(area));
    for ((pane, name), area) in
        [(Pane::Main, "Users"), (Pane::Other, "Accounts")].into_iter().zip(areas)
    {
        let store = &app.monitor.store;
        let shown =
            if pane == Pane::Main { &app.views.users_sheet } else { &app.views.accounts_sheet };
        let mut title = vec![Span::styled(name, BOLD)];
        title.extend(searched(&shown.search, app));
        title.extend(
            store
                .hides_jobs()
                .then(|| [separator(), Span::styled(PRIVATE_JOBS, MUTED)])
                .into_iter()
                .flatten(),
        );
        let status = match pane {
            Pane::Main => trouble(app, &query).unwrap_or_default(),
            Pane::Other => vec![Span::raw(describe::fair_share(store))],
        };
        let focused = app.focus == pane;
        let inside = Panel { title, status, focused }.draw(buffer, area, &app.theme);
        if shown.order.is_empty() {
            placeholder(buffer, inside, app, &query, "Nobody has a job that matches.");
        } else if let Some(shown) = app.views.sheet(View::Users, pane) {
            app.targets.extend(table::draw(buffer, inside, shown, &app.theme, pane, focused));
        }
    }
}
