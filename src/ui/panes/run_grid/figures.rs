//! A job's progress and metrics, where a sweep is drawn as a list.

use crate::config::Role;
use crate::insight::run::RunItem;
use crate::model::state::Phase;
use crate::model::units::brief;
use crate::output::health;
use crate::ui::app::App;
use crate::ui::runs_view::CellValue;
use crate::ui::table::columns::{Cell, Side, put};
use crate::ui::theme::{BOLD, MUTED};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

const PROGRESS_WIDTH: u16 = 26;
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
    let mut column = |heading: &str, width: u16, cell: Cell| {
        if rest.width < width / 2 {
            return;
        }
        let place = Rect { width: rest.width.min(width - 1), ..rest };
        put(
            buffer,
            Rect { y: headings_y, ..place },
            &[Span::styled(heading, MUTED.patch(BOLD))],
            Side::Left,
        );
        put(buffer, place, &cell, Side::Left);
        rest = Rect {
            x: rest.x + width.min(rest.width),
            width: rest.width.saturating_sub(width),
            ..rest
        };
    };
    let progress = match (job, health.and_then(|health| health.progress)) {
        (Some(job), Some(progress)) if job.phase() == Phase::Running => {
            let filled = (progress.fraction.clamp(0.0, 1.0) * 8.0) as usize;
            let words = format!(
                " {} {}",
                health::percent(&progress),
                health::left(&progress).unwrap_or_default()
            );
            vec![
                Span::styled("■".repeat(filled), app.theme.style(Role::Running)),
                Span::styled("·".repeat(8 - filled), MUTED),
                Span::raw(words),
            ]
        }
        (Some(job), _) if job.phase() == Phase::Failed => {
            let cause = app.views.runs.causes.get(&job.id).map(|cause| cause.label.clone());
            vec![Span::styled(cause.unwrap_or_default(), app.theme.style(Role::Failed))]
        }
        (Some(job), _) if job.started.is_some() => {
            vec![Span::styled(format!("ran {}", job.elapsed.map(brief).unwrap_or_default()), MUTED)]
        }
        _ => Cell::new(),
    };
    column("PROGRESS", PROGRESS_WIDTH, progress);
    for name in metrics {
        let is_on_show = matches!(&app.views.runs.shown, CellValue::Metric(shown) if shown == name);
        let figure = health.and_then(|health| health.metric(name)).map(|metric| {
            let value =
                if is_on_show { String::new() } else { format!("{:8} ", health::value(metric)) };
            let curve = health::sparkline(
                &metric.values,
                usize::from(METRIC_WIDTH) - 3 - value.len().min(12),
            );
            vec![Span::raw(value), Span::styled(curve, app.theme.style(Role::Accent))]
        });
        column(
            if is_on_show { "ITS CURVE" } else { name },
            METRIC_WIDTH,
            figure.unwrap_or_default(),
        );
    }
}
