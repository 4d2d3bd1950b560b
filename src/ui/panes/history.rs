//! Finished jobs, with what they used of what they asked for.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Span;

use super::{Panel, absence, searched, separator, staleness, table};
use crate::config::Role;
use crate::insight::efficiency;
use crate::model::units::brief;
use crate::ui::app::App;
use crate::ui::theme::{BOLD, MUTED};
use crate::ui::view::Pane;

pub fn draw(buffer: &mut Buffer, area: Rect, app: &mut App) {
    let (views, job) = (&app.views, app.current_job().cloned());
    let history = &views.history;
    let span = if history.shortened {
        format!("since {}, the site's limit", app.zone.brief(history.since, app.now))
    } else {
        format!("last {}", brief(views.history_span))
    };
    let mut title = vec![
        Span::styled(if app.lists_everyone() { "Everyone's history" } else { "History" }, BOLD),
        separator(),
        Span::raw(span),
    ];
    title.extend(searched(&views.history_sheet.search, app));
    title.extend(
        history
            .reading
            .age(app.steady)
            .map(|_| [separator(), Span::styled(views.history_total.clone(), MUTED)])
            .into_iter()
            .flatten(),
    );
    // A narrow table has no room for the suggestion, so the selected job's is also in the border.
    let options = job
        .as_ref()
        .map(|job| efficiency::of(job).suggestion.options())
        .filter(|options| !options.is_empty());
    let suggestion = options.map(|options| {
        vec![
            Span::styled("next time: ", MUTED),
            Span::styled(options, app.theme.style(Role::Accent)),
        ]
    });
    let status = staleness(app, &history.reading, "sacct", history.unreadable)
        .or(suggestion)
        .unwrap_or_default();
    let below = if job.is_some() && area.height >= 16 { (area.height / 4).clamp(5, 12) } else { 0 };
    let [list, below] = Layout::vertical([Fill(1), Length(below)]).areas(area);
    let inside = Panel { title, status, focused: true }.draw(buffer, list, &app.theme);
    let Some(job) = job else {
        return absence(buffer, inside, app, Some(&history.reading), "No finished job matches.");
    };
    app.targets.extend(table::draw(
        buffer,
        inside,
        &mut app.views.history_sheet,
        &app.theme,
        Pane::Main,
        true,
    ));
    if !below.is_empty() {
        super::detail::draw_brief(buffer, below, &job, app);
    }
}
