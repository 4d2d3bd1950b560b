//! A chart of one of a job's metrics.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::symbols::Marker;
use ratatui::text::Span;
use ratatui::widgets::{Axis, Chart, Dataset, GraphType, Widget};

use super::{Panel, job_title, padded, put_paragraph, separator};
use crate::config::Role;
use crate::model::digest::{self, Metric};
use crate::ui::app::{App, Page};
use crate::ui::theme::{BOLD, MUTED, Theme};

const NO_VALUES: &str =
    "No values to draw. They are taken from lines such as loss=2.31, in your own jobs' logs.";

pub fn draw_page(buffer: &mut Buffer, area: Rect, app: &App) {
    let Some(Page::Chart { job, metric }) = &app.page else {
        return;
    };
    let metrics = app.monitor.health(job).map_or(&[][..], |health| &health.metrics);
    let metric = metrics.get(metric % metrics.len().max(1));
    let mut title = job_title(job, app);
    if let Some(metric) = metric {
        let latest = format!("{} {}", metric.name, metric.latest);
        title.extend([separator(), Span::styled(latest, BOLD)]);
    }
    let status = vec![Span::styled("sampled from the whole log", MUTED)];
    let inside = padded(Panel { title, status, focused: true }.draw(buffer, area, &app.theme));
    match metric {
        Some(metric) if metric.values.len() > 1 => plot(buffer, inside, metric, &app.theme),
        _ => put_paragraph(buffer, inside, NO_VALUES, MUTED),
    }
}

fn plot(buffer: &mut Buffer, area: Rect, metric: &Metric, theme: &Theme) {
    let values = &metric.values;
    let (places, labels) = match (metric.axis, &metric.places[..]) {
        (Some(axis), [first, .., last]) => {
            let label = |place: f32| match axis {
                digest::Axis::Step => format!("step {place:.0}"),
                digest::Axis::Epoch => format!("{place:.1} epochs"),
            };
            (metric.places.clone(), [label(*first), label(*last)])
        }
        _ => ((0..values.len()).map(|at| at as f32).collect(), ["earlier".into(), "latest".into()]),
    };
    let points: Vec<(f64, f64)> =
        places.iter().zip(values).map(|(at, value)| (f64::from(*at), f64::from(*value))).collect();
    let bounds = [points.first(), points.last()].map(|point| point.map_or(0.0, |(at, _)| *at));
    let marker = if theme.abilities.unicode { Marker::Braille } else { Marker::Custom('*') };
    let line = Dataset::default()
        .marker(marker)
        .graph_type(GraphType::Line)
        .style(theme.style(Role::Accent))
        .data(&points);
    let time_axis = Axis::default().bounds(bounds).labels(labels).style(MUTED);
    Chart::new(vec![line]).x_axis(time_axis).y_axis(value_axis(values)).render(area, buffer);
}

fn value_axis(values: &[f32]) -> Axis<'static> {
    let mut low = values.iter().copied().map(f64::from).fold(f64::MAX, f64::min);
    let mut high = values.iter().copied().map(f64::from).fold(f64::MIN, f64::max);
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
