//! Says how old a pane's data is, and why it is stale or missing.

use std::time::Duration;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use super::{padded, put_paragraph, separator};
use crate::config::Role;
use crate::model::units::brief;
use crate::query::Query;
use crate::query::store::Reading;
use crate::scheduler::slurm;
use crate::text;
use crate::ui::app::App;
use crate::ui::table::columns::Spans;
use crate::ui::theme::{MUTED, Theme};

/// Stands in for anything that Slurm has yet to answer.
pub const ASKING: &str = "Asking Slurm…";

/// Gives the age of current data. A fixed width keeps its neighbours still as the seconds count.
pub fn current_age(age: Duration) -> Span<'static> {
    Span::styled(format!("{:>3} ago", brief(age)), MUTED)
}

/// Gives the age of data that is no longer current.
pub fn stale_age(age: Duration, theme: &Theme) -> Span<'static> {
    Span::styled(format!("stale, {} ago", brief(age)), theme.bold(Role::Failed))
}

/// Says why the data of `query` cannot be taken at face value, if it cannot.
pub fn trouble(app: &App, query: &Query) -> Option<Spans> {
    let reading = app.monitor.store.reading(query)?;
    let tool = slurm::tool(query).map_or("the file system", |tool| tool.name());
    staleness(app, reading, tool, reading.unreadable())
}

/// Says that `reading` is stale and why, or else that some of its rows were `unreadable`.
pub fn staleness(app: &App, reading: &Reading, tool: &str, unreadable: usize) -> Option<Spans> {
    let Some(age) = reading.stale_age(app.steady) else {
        let text = text::unreadable(unreadable, tool)?;
        return Some(vec![Span::styled(text, app.theme.style(Role::Warning))]);
    };
    let message = match &reading.error {
        Some(failure) => failure.to_string(),
        None => format!("{tool} has not answered yet"),
    };
    Some(vec![
        Span::styled(format!("stale {}", brief(age)), app.theme.bold(Role::Failed)),
        separator(),
        Span::styled(message, app.theme.style(Role::Failed)),
    ])
}

/// Stands in for a list that has no rows: `text` if `query` has been answered, or else why not.
pub fn placeholder(buffer: &mut Buffer, area: Rect, app: &App, query: &Query, text: &str) {
    absence(buffer, area, app, app.monitor.store.reading(query), text);
}

/// Does what `placeholder` does, for a reading that is not kept in the store.
pub fn absence(buffer: &mut Buffer, area: Rect, app: &App, reading: Option<&Reading>, text: &str) {
    let area = padded(area);
    if reading.is_some_and(|reading| reading.age(app.steady).is_some()) {
        put_paragraph(buffer, area, text, MUTED);
    } else if let Some(failure) = reading.and_then(|reading| reading.error.as_ref()) {
        let text = format!("Not available: {failure}");
        put_paragraph(buffer, area, &text, app.theme.style(Role::Failed));
    } else {
        put_paragraph(buffer, area, ASKING, MUTED);
    }
}
