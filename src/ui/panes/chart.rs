//! A chart of one metric, of one job or of several laid over each other.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::symbols::Marker;
use ratatui::text::Span;
use ratatui::widgets::{Axis, Chart, Dataset, GraphType, Widget};

use super::{Panel, job_title, padded, put_lines, put_paragraph, separator};
use crate::config::Role;
use crate::model::digest::{self, Metric};
use crate::model::job::Job;
use crate::output::health;
use crate::text::plural;
use crate::ui::app::{App, Page};
use crate::ui::table::columns::Spans;
use crate::ui::theme::{BOLD, MUTED, Theme};

const NO_VALUES: &str =
    "No values to draw. They are taken from lines such as loss=2.31, in your own jobs' logs.";
/// The colours of the curves. Each also has its number on it, for where there is no colour.
pub const CURVES: [Role; 6] =
    [Role::Accent, Role::Running, Role::Waiting, Role::Warning, Role::Completed, Role::Failed];

pub fn draw_page(buffer: &mut Buffer, area: Rect, app: &App) {
    let Some(Page::Chart { job, overlaid, metric }) = &app.page else { return };
    let metrics_of = |job| app.monitor.health(job).map_or(&[][..], |health| &health.metrics);
    let jobs = if overlaid.is_empty() {
        vec![&**job]
    } else {
        overlaid.iter().map(|(_, job)| job).collect()
    };
    let names = jobs
        .iter()
        .map(|job| metrics_of(job))
        .find(|metrics| !metrics.is_empty())
        .unwrap_or_default();
    let chosen = names.get(metric % names.len().max(1));
    let curves: Vec<Option<&Metric>> = jobs
        .iter()
        .map(|job| {
            metrics_of(job).iter().find(|own| Some(&own.name) == chosen.map(|chosen| &chosen.name))
        })
        .collect();
    let mut title = if overlaid.is_empty() {
        job_title(job, app)
    } else {
        vec![Span::styled(plural(jobs.len() as u64, "job"), BOLD)]
    };
    if let Some(metric) = chosen {
        let latest =
            if overlaid.is_empty() { format!(" {}", metric.latest) } else { String::new() };
        title.extend([separator(), Span::styled(format!("{}{latest}", metric.name), BOLD)]);
    }
    let status = vec![Span::styled("sampled from the whole log", MUTED)];
    let inside = padded(Panel { title, status, focused: true }.draw(buffer, area, &app.theme));
    let [above, below] = Layout::vertical([Fill(1), Length(overlaid.len() as u16)]).areas(inside);
    put_lines(buffer, below, &legend(overlaid, &curves, &app.theme));
    if curves.iter().flatten().any(|metric| metric.values.len() > 1) {
        plot(buffer, above, &curves, &app.theme);
    } else {
        put_paragraph(buffer, above, NO_VALUES, MUTED);
    }
}

/// Gives a line for each job: the number of its curve, its latest value, and its label.
fn legend(overlaid: &[(String, Job)], curves: &[Option<&Metric>], theme: &Theme) -> Vec<Spans> {
    let mut lines = Vec::new();
    for (index, ((label, job), curve)) in overlaid.iter().zip(curves).enumerate() {
        let latest = curve.map_or("-".into(), health::value);
        lines.push(vec![
            Span::styled(format!("{} ── {latest:9}", index + 1), theme.bold(CURVES[index])),
            Span::styled(format!("{} {} ", job.id, job.code()), MUTED),
            Span::raw(label.clone()),
        ]);
    }
    lines
}

fn plot(buffer: &mut Buffer, area: Rect, curves: &[Option<&Metric>], theme: &Theme) {
    // Curves share an axis of steps or of epochs only if all of them have it.
    let mut axes = curves
        .iter()
        .flatten()
        .map(|metric| if metric.places.len() > 1 { metric.axis } else { None });
    let axis = axes.next().flatten().filter(|first| axes.all(|axis| axis == Some(*first)));
    let points: Vec<Vec<(f64, f64)>> = curves
        .iter()
        .map(|metric| metric.map(|metric| points(metric, axis)).unwrap_or_default())
        .collect();
    let bounds = extent(points.iter().flatten().map(|(place, _)| *place));
    let labels = match axis {
        Some(digest::Axis::Step) => bounds.map(|place| format!("step {place:.0}")),
        Some(digest::Axis::Epoch) => bounds.map(|place| format!("{place:.1} epochs")),
        None => ["earlier".into(), "latest".into()],
    };
    let marker = if theme.abilities.unicode { Marker::Braille } else { Marker::Custom('*') };
    let mut datasets = Vec::new();
    for (points, role) in points.iter().zip(CURVES) {
        datasets.push(
            Dataset::default()
                .marker(marker)
                .graph_type(GraphType::Line)
                .style(theme.style(role))
                .data(points),
        );
    }
    if curves.len() > 1 {
        for (index, (points, number)) in points.iter().zip('1'..).enumerate() {
            // Each at a place of its own, since curves often end together.
            let at = points.len() * (index + 2) / (curves.len() + 2);
            let point = points.get(at..=at).unwrap_or_default();
            datasets.push(
                Dataset::default()
                    .marker(Marker::Custom(number))
                    .style(theme.bold(CURVES[index]))
                    .data(point),
            );
        }
    }
    let time_axis = Axis::default().bounds(bounds).labels(labels).style(MUTED);
    let values = extent(points.iter().flatten().map(|(_, value)| *value));
    Chart::new(datasets).x_axis(time_axis).y_axis(value_axis(values)).render(area, buffer);
}

/// Returns the points of a metric's curve. Without an axis, each curve takes the whole width.
fn points(metric: &Metric, axis: Option<digest::Axis>) -> Vec<(f64, f64)> {
    let values = metric.values.iter().copied().map(f64::from);
    let last = metric.values.len().max(2) as f64 - 1.0;
    match axis {
        Some(_) => metric.places.iter().copied().map(f64::from).zip(values).collect(),
        None => (0..).map(|at| f64::from(at) / last).zip(values).collect(),
    }
}

fn extent(values: impl Iterator<Item = f64>) -> [f64; 2] {
    values.fold([f64::MAX, f64::MIN], |[low, high], value| [low.min(value), high.max(value)])
}

fn value_axis([mut low, mut high]: [f64; 2]) -> Axis<'static> {
    // A flat line is drawn in the middle.
    if high <= low {
        low -= 1.0;
        high += 1.0;
    }
    let needs_exponent = !(0.01..1e5).contains(&high.abs().max(low.abs()));
    let label = |value: f64| {
        if needs_exponent { format!("{value:.2e}") } else { format!("{value:.3}") }
    };
    Axis::default()
        .bounds([low, high])
        .labels([low, low.midpoint(high), high].map(label))
        .style(MUTED)
}
