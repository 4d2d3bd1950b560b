//! What a running job uses now: its steps above, and its GPUs below.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Span;

use super::{Panel, job_title, list_height, padded, put_paragraph, separator, table};
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::model::state::JobState;
use crate::model::units::brief;
use crate::model::usage::{GpuUse, StepUse};
use crate::output::table::Table;
use crate::output::tables;
use crate::query::Query;
use crate::query::store::Store;
use crate::text;
use crate::ui::app::{App, Page};
use crate::ui::table::columns::Spans;
use crate::ui::theme::{BOLD, MUTED};
use crate::ui::wants::usage_queries;

/// One half of the page.
struct UsagePanel<'a> {
    title: Spans,
    /// `None` if there is nothing to ask.
    query: Option<&'a Query>,
    /// `None` until the query is answered.
    table: Option<Table>,
}

pub fn draw_page(buffer: &mut Buffer, area: Rect, app: &App) {
    let Some(Page::Usage { job }) = &app.page else {
        return;
    };
    let queries = usage_queries(job, &app.monitor.me);
    let steps = steps_panel(job, queries.first(), app);
    let gpus = gpus_panel(job, queries.get(1), &app.monitor.store);
    let why_not_asked = if job.state != JobState::Running {
        "It is not running."
    } else if queries.is_empty() {
        "Only your own jobs can be looked into."
    } else {
        "It has no GPUs."
    };
    let rows = steps.table.as_ref().map_or(1, |table| table.rows.len());
    let height = list_height(rows).min(area.height / 2);
    let [upper, lower] = Layout::vertical([Length(height), Fill(1)]).areas(area);
    steps.draw(buffer, upper, why_not_asked, app);
    gpus.draw(buffer, lower, why_not_asked, app);
}

fn steps_panel<'a>(job: &Job, query: Option<&'a Query>, app: &App) -> UsagePanel<'a> {
    let listing = query.and_then(|query| app.monitor.store.get::<Listing<StepUse>>(query));
    let table = listing.map(|listing| {
        let own: Vec<&StepUse> =
            listing.rows.iter().filter(|step| step.raw_id == job.raw_id).collect();
        let signs = app.monitor.tracker.as_ref().and_then(|tracker| tracker.use_signs(job));
        tables::steps(job, &own, signs)
    });
    UsagePanel { title: job_title(job, app), query, table }
}

fn gpus_panel<'a>(job: &Job, query: Option<&'a Query>, store: &Store) -> UsagePanel<'a> {
    let listing = query.and_then(|query| store.get::<Listing<GpuUse>>(query));
    let mut title = vec![Span::styled("GPUs", BOLD)];
    if let Some(Query::Gpus(_, asked)) = query
        && job.resources.nodes.is_some_and(|nodes| *asked < nodes)
    {
        title.push(Span::raw(" of the first nodes"));
    }
    if let Some(listing) = listing
        && let Some(unreadable) = text::unreadable(listing.unreadable(), "nvidia-smi")
    {
        title.extend([separator(), Span::raw(unreadable)]);
    }
    UsagePanel { title, query, table: listing.map(|listing| tables::gpus(&listing.rows)) }
}

impl UsagePanel<'_> {
    fn draw(self, buffer: &mut Buffer, area: Rect, why_not_asked: &str, app: &App) {
        let status = self.query.and_then(|query| age(query, app)).unwrap_or_default();
        let panel = Panel { title: self.title, status, focused: true };
        let inside = panel.draw(buffer, area, &app.theme);
        let Some(table) = self.table else {
            let why = match self.query {
                Some(query) => app.monitor.store.why_missing(query),
                None => why_not_asked,
            };
            return put_paragraph(buffer, padded(inside), why, MUTED);
        };
        table::draw_still(buffer, inside, table, &app.theme);
    }
}

/// Says how long ago `query` was last answered, if it ever was.
fn age(query: &Query, app: &App) -> Option<Spans> {
    let store = &app.monitor.store;
    let age = store.reading(query)?.age(app.steady)?;
    let stale = if store.error(query).is_some() { "stale, " } else { "" };
    Some(vec![Span::styled(format!("{stale}{} ago", brief(age)), MUTED)])
}
