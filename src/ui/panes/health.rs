//! How a job is doing: its alerts, progress and metrics, a chart of one metric, and what it uses now.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::style::Style;
use ratatui::symbols::Marker;
use ratatui::text::Span;
use ratatui::widgets::{Axis, Chart, Dataset, GraphType, Widget};

use super::{CHROME, Panel, paragraph, put_lines, separator, table};
use crate::config::Role;
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::model::state::JobState;
use crate::model::usage::{GpuUse, StepUse};
use crate::output::table::Table;
use crate::output::{health as words, tables};
use crate::query::Query;
use crate::text;
use crate::text::fit;
use crate::ui::app::{App, Page, usage_queries};
use crate::ui::table::columns::Cell;
use crate::ui::table::state::Sheet;
use crate::ui::theme::{BOLD, MUTED};
use crate::ui::view::Pane;

const METRICS_SHOWN: usize = 6;

/// What follows a running job's nodes in the list. An alert comes first, where it cannot be cut off.
pub fn beside_nodes(nodes: Span<'static>, job: &Job, app: &App) -> Cell {
    let health = app.monitor.health(job);
    let alert = health.and_then(|health| health.alerts.first());
    let alert = alert.map(|alert| {
        Span::styled(
            format!("! {}", alert.alert.short()),
            app.theme.style(Role::Warning).patch(BOLD),
        )
    });
    let progress = health.and_then(|health| health.progress.as_ref());
    let figures = [progress.map(words::percent), progress.and_then(words::left)]
        .into_iter()
        .flatten()
        .map(Span::raw);
    alert
        .into_iter()
        .chain([nodes])
        .chain(figures)
        .flat_map(|span| [separator(), span])
        .skip(1)
        .collect()
}

pub fn alert_lines(job: &Job, room: usize, app: &App) -> Vec<Cell> {
    let alerts = app.monitor.health(job).into_iter().flat_map(|health| &health.alerts);
    let warning = app.theme.style(Role::Warning);
    alerts
        .flat_map(|alert| {
            let evidence = format!("! {}. {}", alert.alert.short(), alert.evidence);
            [paragraph(&evidence, room, warning), paragraph(&alert.advice, room, Style::new())]
                .concat()
        })
        .collect()
}

pub fn lines(job: &Job, room: usize, app: &App) -> Vec<Cell> {
    let Some(health) = app.monitor.health(job) else { return Vec::new() };
    let label = |text: &str| Span::styled(format!("{:11}", fit(text, 10, '…')), MUTED);
    let progress = health.progress.map(|progress| {
        let finish = progress.left.map(|left| {
            format!(
                ", {} left, done at about {}",
                words::left(&progress).unwrap_or_default(),
                app.zone.brief(app.now + left, app.now)
            )
        });
        vec![label("Progress"), Span::raw(words::percent(&progress) + &finish.unwrap_or_default())]
    });
    let metrics = health.metrics.iter().take(METRICS_SHOWN).map(|metric| {
        let course = words::sparkline(&metric.values, room.saturating_sub(20).min(40));
        vec![
            label(&metric.name.replace("validation_", "val_")),
            Span::raw(format!("{:9}", words::value(metric))),
            Span::styled(course, app.theme.style(Role::Accent)),
        ]
    });
    alert_lines(job, room, app).into_iter().chain(progress).chain(metrics).collect()
}

pub fn draw_chart(buffer: &mut Buffer, area: Rect, app: &App) {
    let Some(Page::Chart { job, metric }) = &app.page else { return };
    let metrics = app.monitor.health(job).map_or(&[][..], |health| &health.metrics);
    let metric = metrics.get(metric % metrics.len().max(1));
    let mut title = super::title(job, app);
    title.extend(metric.into_iter().flat_map(|metric| {
        [separator(), Span::styled(format!("{} {}", metric.name, metric.latest), BOLD)]
    }));
    let status = vec![Span::styled("from where slurmtop began to read the log", MUTED)];
    let inside = Panel { title, status, focused: true }
        .draw(buffer, area, &app.theme)
        .inner(Margin::new(1, 0));
    let Some(metric) = metric.filter(|metric| metric.values.len() > 1) else {
        let text = "No values to draw. They are taken from lines such as loss=2.31, in your own jobs' logs.";
        return put_lines(buffer, inside, &paragraph(text, inside.width.into(), MUTED));
    };
    let points: Vec<(f64, f64)> =
        (0_u32..).zip(&metric.values).map(|(at, value)| (at.into(), f64::from(*value))).collect();
    let (low, high) = points
        .iter()
        .fold((f64::MAX, f64::MIN), |(low, high), point| (low.min(point.1), high.max(point.1)));
    let (low, high) = if high > low { (low, high) } else { (low - 1.0, high + 1.0) };
    let figure = |value: f64| {
        if (0.01..1e5).contains(&high.abs().max(low.abs())) {
            format!("{value:.3}")
        } else {
            format!("{value:.2e}")
        }
    };
    let marker = if app.theme.abilities.unicode { Marker::Braille } else { Marker::Custom('*') };
    let line = Dataset::default()
        .marker(marker)
        .graph_type(GraphType::Line)
        .style(app.theme.style(Role::Accent))
        .data(&points);
    Chart::new(vec![line])
        .x_axis(
            Axis::default()
                .bounds([0.0, points.len() as f64 - 1.0])
                .labels(["earlier", "latest"])
                .style(MUTED),
        )
        .y_axis(
            Axis::default()
                .bounds([low, high])
                .labels([low, low.midpoint(high), high].map(figure))
                .style(MUTED),
        )
        .render(inside, buffer);
}

pub fn draw_usage(buffer: &mut Buffer, area: Rect, app: &App) {
    let Some(Page::Usage { job }) = &app.page else { return };
    let (store, queries) = (&app.monitor.store, usage_queries(job, &app.monitor.me));
    let steps = queries.first().and_then(|query| store.get::<Listing<StepUse>>(query));
    let steps: Option<Vec<&StepUse>> =
        steps.map(|steps| steps.rows.iter().filter(|step| step.raw_id == job.raw_id).collect());
    let height = steps.as_ref().map_or(1, |steps| steps.len().min(999) as u16 + 1) + CHROME;
    let [upper, lower] =
        Layout::vertical([Length(height.min(area.height / 2)), Fill(1)]).areas(area);
    let absent = match () {
        () if job.state != JobState::Running => "It is not running.",
        () if queries.is_empty() => "Only your own jobs can be looked into.",
        () => "It has no GPUs.",
    };
    let mut panel = |area, title, query: Option<&Query>, table: Option<Table>| {
        let age = query.and_then(|query| store.reading(query)?.age(app.steady));
        let error = query.and_then(|query| store.error(query));
        let age = age.map(|age| {
            format!(
                "{}{} ago",
                if error.is_some() { "stale, " } else { "" },
                crate::model::units::brief(age)
            )
        });
        let status = age.map(|age| Span::styled(age, MUTED)).into_iter().collect();
        let inside = Panel { title, status, focused: true }.draw(buffer, area, &app.theme);
        match table {
            Some(table) => {
                _ = table::draw(
                    buffer,
                    inside,
                    &mut Sheet::from(table),
                    &app.theme,
                    Pane::Main,
                    false,
                )
            }
            None => {
                let text = query.map_or(absent, |query| store.why_missing(query));
                put_lines(
                    buffer,
                    inside.inner(Margin::new(1, 0)),
                    &paragraph(text, inside.width.saturating_sub(2).into(), MUTED),
                );
            }
        }
    };
    panel(
        upper,
        super::title(job, app),
        queries.first(),
        steps.map(|steps| tables::steps(job, &steps)),
    );
    let gpus = queries.get(1).and_then(|query| store.get::<Listing<GpuUse>>(query));
    let mut title = vec![Span::styled("GPUs", BOLD)];
    let some =
        matches!(queries.get(1), Some(Query::Gpus(_, nodes)) if Some(*nodes) < job.resources.nodes);
    title.extend(some.then(|| Span::raw(" of the first nodes")));
    let unreadable = gpus.and_then(|gpus| text::unreadable(gpus.unreadable(), "nvidia-smi"));
    title.extend(unreadable.into_iter().flat_map(|words| [separator(), Span::raw(words)]));
    panel(lower, title, queries.get(1), gpus.map(|gpus| tables::gpus(&gpus.rows)));
}
