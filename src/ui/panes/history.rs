//! Finished jobs, with what they used of what they asked for.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Span;

use super::table::SheetPane;
use super::{Panel, absence, detail, searched, separator, spending, staleness, table};
use crate::config::Role;
use crate::insight::efficiency;
use crate::model::job::Job;
use crate::model::units::brief;
use crate::ui::app::App;
use crate::ui::table::columns::Spans;
use crate::ui::theme::{BOLD, MUTED};

/// With fewer lines, the list takes them all, and the selected job is not described.
const ROOM_FOR_DETAIL: u16 = 15;
const ROOM_FOR_PICTURES: u16 = 20;

pub fn draw(buffer: &mut Buffer, mut area: Rect, app: &mut App) {
    let job = app.current_job().cloned();
    if let Some(job) = &job
        && area.height >= ROOM_FOR_PICTURES
    {
        let height = if area.height < 30 { 6 } else { (area.height / 4).clamp(10, 12) };
        let [pictures, rest] = Layout::vertical([Length(height), Fill(1)]).areas(area);
        spending::draw(buffer, pictures, job, app);
        area = rest;
    }
    let has_detail = job.is_some() && area.height >= ROOM_FOR_DETAIL;
    let detail_height = if has_detail { (area.height / 4).clamp(4, 12) } else { 0 };
    let [list, below] = Layout::vertical([Fill(1), Length(detail_height)]).areas(area);
    let panel = Panel { title: title(app), status: status(job.as_ref(), app), focused: true };
    let inside = panel.draw(buffer, list, &app.theme);
    let Some(job) = job else {
        let reading = &app.views.history.reading;
        return absence(buffer, inside, app, Some(reading), "No finished job matches.");
    };
    let sheet = &mut app.views.history_sheet;
    app.targets.extend(table::draw(buffer, inside, sheet, &app.theme, SheetPane::MAIN));
    if !below.is_empty() {
        detail::draw_brief(buffer, below, &job, app);
    }
}

fn title(app: &App) -> Spans {
    let views = &app.views;
    let whose = if app.lists_everyone() { "Everyone's history" } else { "History" };
    let span = if views.history.shortened {
        format!("since {}, the site's limit", app.zone.brief(views.history.since, app.now))
    } else {
        format!("last {}", brief(views.history_span))
    };
    let mut title = vec![Span::styled(whose, BOLD), separator(), Span::raw(span)];
    title.extend(searched(&views.history_sheet.search, app));
    if views.history.reading.age(app.steady).is_some() {
        title.extend([separator(), Span::styled(views.history_total.clone(), MUTED)]);
    }
    title
}

/// Reports any trouble with the data, or else what the selected job should ask for next time,
/// since a narrow table has no room for that column.
fn status(selected: Option<&Job>, app: &App) -> Spans {
    let history = &app.views.history;
    if let Some(trouble) = staleness(app, &history.reading, "sacct", history.unreadable) {
        return trouble;
    }
    let Some(job) = selected else {
        return Spans::new();
    };
    let options = efficiency::of(job).suggestion.options();
    if options.is_empty() {
        return Spans::new();
    }
    vec![Span::styled("next time: ", MUTED), Span::styled(options, app.theme.style(Role::Accent))]
}
