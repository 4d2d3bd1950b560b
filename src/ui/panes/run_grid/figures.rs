//! A job's progress and metrics, where a sweep is drawn as a list.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use crate::config::Role;
use crate::insight::run::RunItem;
use crate::model::job::Job;
use crate::model::state::Phase;
use crate::model::units::brief;
use crate::output::health;
use crate::ui::app::App;
use crate::ui::panes::gauge::filled_bar;
use crate::ui::runs_view::CellValue;
use crate::ui::table::columns::{Side, Spans, put};
use crate::ui::theme::{HEADING, MUTED};

const PROGRESS_WIDTH: u16 = 26;
const BAR_WIDTH: usize = 8;
const METRIC_WIDTH: u16 = 24;

/// Fills the rest of a list's row with the job's progress, and with as many metrics as fit.
pub fn draw_figures(
    buffer: &mut Buffer,
    mut rest: Rect,
    headings_y: u16,
    item: &RunItem,
    metrics: &[&str],
    app: &App,
) {
    let job = item.job();
    let health = job.and_then(|job| app.monitor.health(job));
    let mut column = |heading: &str, width: u16, cell: Spans| {
        if rest.width < width / 2 {
            return;
        }
        let place = Rect { width: rest.width.min(width - 1), ..rest };
        let above = Rect { y: headings_y, ..place };
        put(buffer, above, &[Span::styled(heading, HEADING)], Side::Left);
        put(buffer, place, &cell, Side::Left);
        rest = Rect {
            x: rest.x + width.min(rest.width),
            width: rest.width.saturating_sub(width),
            ..rest
        };
    };
    column("PROGRESS", PROGRESS_WIDTH, job.map(|job| progress(job, app)).unwrap_or_default());
    for name in metrics {
        let is_on_show = matches!(&app.views.runs.shown, CellValue::Metric(shown) if shown == name);
        let figure = health.and_then(|health| health.metric(name)).map(|metric| {
            let value =
                if is_on_show { String::new() } else { format!("{:8} ", health::value(metric)) };
            let room = usize::from(METRIC_WIDTH) - 3 - value.len().min(12);
            let curve = health::sparkline(&metric.values, room);
            vec![Span::raw(value), Span::styled(curve, app.theme.style(Role::Accent))]
        });
        let heading = if is_on_show { "ITS CURVE" } else { name };
        column(heading, METRIC_WIDTH, figure.unwrap_or_default());
    }
}

/// Gives how far a job has got, or else why it failed, or else how long it ran.
fn progress(job: &Job, app: &App) -> Spans {
    if job.phase() == Phase::Running
        && let Some(progress) = app.monitor.health(job).and_then(|health| health.progress)
    {
        let filled = (progress.fraction.clamp(0.0, 1.0) * BAR_WIDTH as f64) as usize;
        let left = health::left(&progress).unwrap_or_default();
        let mut cell = filled_bar(filled, BAR_WIDTH, app.theme.style(Role::Running));
        cell.push(Span::raw(format!(" {} {left}", health::percent(&progress))));
        return cell;
    }
    if job.phase() == Phase::Failed {
        let cause = app.views.runs.causes.get(&job.id).map(|cause| cause.label.clone());
        return vec![Span::styled(cause.unwrap_or_default(), app.theme.style(Role::Failed))];
    }
    if job.started.is_none() {
        return Spans::new();
    }
    vec![Span::styled(format!("ran {}", job.elapsed.map(brief).unwrap_or_default()), MUTED)]
}
