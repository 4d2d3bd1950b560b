//! How a job is doing: its alerts, progress and metrics, as parts of other panes.

use ratatui::style::Style;
use ratatui::text::Span;

use super::fields::LABEL_WIDTH;
use super::{paragraph, separator};
use crate::config::Role;
use crate::insight::health::{Alert, Progress};
use crate::model::digest::Metric;
use crate::model::job::Job;
use crate::output::{gpus, health as words};
use crate::text::{fit, wrap};
use crate::ui::app::App;
use crate::ui::table::columns::Spans;
use crate::ui::theme::{MUTED, Theme};

const METRICS_SHOWN: usize = 6;

/// Names an alert in a few words, for a row of the job list.
pub fn alert_flag(alert: &Alert, theme: &Theme) -> Span<'static> {
    Span::styled(format!("! {}", alert.alert.short()), theme.bold(Role::Warning))
}

/// Adds a job's gravest alert and its progress to its `nodes`, for the job list. The alert comes
/// first, where it cannot be cut off.
pub fn beside_nodes(nodes: Span<'static>, job: &Job, app: &App) -> Spans {
    let Some(health) = app.monitor.health(job) else {
        return vec![nodes];
    };
    let mut cell = Spans::new();
    if let Some(alert) = health.alerts.first() {
        cell.extend([alert_flag(alert, &app.theme), separator()]);
    }
    cell.push(nodes);
    if let Some(progress) = &health.progress {
        cell.extend([separator(), Span::raw(words::percent(progress))]);
        if let Some(left) = words::left(progress) {
            cell.extend([separator(), Span::raw(left)]);
        }
    }
    if let Some(stage) = &health.stage {
        cell.extend([separator(), Span::styled(words::stage(stage), MUTED)]);
    }
    cell
}

/// Gives each of a job's alerts with its evidence and its advice.
pub fn alert_lines(job: &Job, room: usize, app: &App) -> Vec<Spans> {
    let Some(health) = app.monitor.health(job) else {
        return Vec::new();
    };
    let mut lines = Vec::new();
    for alert in &health.alerts {
        let evidence = format!("! {}. {}", alert.alert.short(), alert.evidence);
        lines.extend(paragraph(&evidence, room, app.theme.style(Role::Warning)));
        lines.extend(paragraph(&app.place.aim(&alert.advice), room, Style::new()));
    }
    lines
}

/// Gives a job's alerts, its progress and its first few metrics.
pub fn lines(job: &Job, room: usize, app: &App) -> Vec<Spans> {
    let Some(health) = app.monitor.health(job) else {
        return Vec::new();
    };
    let mut lines = alert_lines(job, room, app);
    if let Some(progress) = &health.progress {
        lines.push(progress_line(progress, app));
    }
    if let Some(stage) = &health.stage {
        lines.push(vec![label("Stage"), Span::raw(words::stage(stage))]);
    }
    if let Some(text) = gpus::full_use(health.live_use) {
        lines.push(vec![label("GPU use"), Span::raw(text)]);
    }
    for metric in health.metrics.iter().take(METRICS_SHOWN) {
        lines.push(metric_line(metric, room, &app.theme));
    }
    lines
}

/// Says what would let a job's progress be known, if it is not.
pub fn hint_lines(job: &Job, room: usize, app: &App) -> Vec<Spans> {
    let Some(hint) = app.monitor.health(job).and_then(|health| health.hint) else {
        return Vec::new();
    };
    let lines = wrap(hint, room.saturating_sub(LABEL_WIDTH)).into_iter().enumerate();
    let line = |(index, text)| {
        vec![label(if index == 0 { "Progress" } else { "" }), Span::styled(text, MUTED)]
    };
    lines.map(line).collect()
}

fn progress_line(progress: &Progress, app: &App) -> Spans {
    let mut text = words::percent(progress);
    if let Some(left) = progress.left {
        let finish = app.zone.brief(app.now + left, app.now);
        let left = words::left(progress).unwrap_or_default();
        text += &format!(", {left} left, done at about {finish}");
    }
    vec![label("Progress"), Span::raw(text)]
}

fn metric_line(metric: &Metric, room: usize, theme: &Theme) -> Spans {
    let sparkline = words::sparkline(&metric.values, room.saturating_sub(20).min(40));
    vec![
        label(&metric.name.replace("validation_", "val_")),
        Span::raw(format!("{:9}", words::value(metric))),
        Span::styled(sparkline, theme.style(Role::Accent)),
    ]
}

fn label(text: &str) -> Span<'static> {
    Span::styled(format!("{:LABEL_WIDTH$}", fit(text, LABEL_WIDTH - 1, '…')), MUTED)
}
