//! The pictures above the history: where the hours went, and how the runs of one name have
//! differed.

use std::time::Duration;

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::Fill;
use ratatui::layout::{Layout, Rect};
use ratatui::style::Style;
use ratatui::text::Span;

use super::{Panel, padded, put_lines, put_paragraph, separator};
use crate::config::Role;
use crate::insight::efficiency;
use crate::insight::spending::{self, Ending, Spending};
use crate::model::job::Job;
use crate::model::units::{Bytes, DAY, brief};
use crate::text::{hours, plural};
use crate::ui::app::App;
use crate::ui::table::columns::Spans;
use crate::ui::theme::{BOLD, MUTED, Theme};
use crate::ui::views::KeptSpending;

/// The spread is of this many of the latest runs.
const MOST_RUNS: usize = 1000;
const HEIGHTS: [&str; 8] = ["▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"];

pub fn draw(buffer: &mut Buffer, area: Rect, selected: &Job, app: &mut App) {
    let [left, right] = Layout::horizontal([Fill(1), Fill(1)]).areas(area);
    let rows = usize::from(Panel::inside(left).height);
    let now = app.now;
    let zone = app.zone;
    let views = &mut app.views;
    // A year's history is too long to add up for each frame.
    if views.spending.as_ref().is_none_or(|kept| kept.rows != rows) {
        let hours = spending::of(&views.past_jobs, views.history.since, now, zone, rows);
        views.spending = Some(KeptSpending { rows, hours });
    }
    let hours = app.views.spending.as_ref().and_then(|kept| kept.hours.as_ref());
    draw_hours(buffer, left, hours, app);
    draw_spread(buffer, right, selected, app);
}

/// Returns the mark of an ending in the bars, its word in the legend, and its style.
fn mark(ending: Ending, theme: &Theme) -> (&'static str, &'static str, Style) {
    match ending {
        Ending::Completed => ("■", "done", theme.style(Role::Completed)),
        Ending::Failed => ("×", "failed", theme.style(Role::Failed)),
        Ending::TimedOut => ("░", "timed out", theme.style(Role::Waiting)),
        Ending::Stopped => ("·", "stopped", MUTED),
    }
}

fn draw_hours(buffer: &mut Buffer, area: Rect, spending: Option<&Spending>, app: &App) {
    let Some(Spending { is_of_gpus, period, rows }) = spending else {
        let inside =
            Panel::titled(vec![Span::styled("Hours", BOLD)]).draw(buffer, area, &app.theme);
        return put_paragraph(buffer, padded(inside), "None of these jobs has run.", MUTED);
    };
    let by = if *period == DAY { "day".into() } else { brief(*period) };
    let most = rows.iter().map(|(_, hours)| hours.iter().sum()).fold(f64::MIN_POSITIVE, f64::max);
    let (unit, per_hour) = if most < 1.0 { ("minutes", 60.0) } else { ("hours", 1.0) };
    let title = vec![
        Span::styled(format!("{}-{unit}", if *is_of_gpus { "GPU" } else { "CPU" }), BOLD),
        Span::raw(format!(" by {by}")),
    ];
    let is_present = |ending: &Ending| rows.iter().any(|(_, hours)| hours[*ending as usize] > 0.0);
    let legend = Ending::ALL.into_iter().filter(is_present).map(|ending| mark(ending, &app.theme));
    let status = legend
        .flat_map(|(mark, word, style)| {
            [Span::styled(mark, style), Span::styled(format!(" {word} "), MUTED)]
        })
        .collect();
    let inside = padded(Panel { title, status, focused: false }.draw(buffer, area, &app.theme));
    let width = f64::from(inside.width.saturating_sub(14));
    let line = |(start, shares): &(_, [f64; 4])| {
        let when = app.zone.at(*start).format(if *period < DAY { "%H:%M " } else { "%b %d" });
        let mut line = vec![
            Span::styled(format!("{when} "), MUTED),
            Span::raw(format!("{:>5} ", hours(shares.iter().sum::<f64>() * per_hour))),
        ];
        let mut sum = 0.0;
        let mut drawn = 0;
        for (ending, share) in Ending::ALL.into_iter().zip(shares) {
            sum += share;
            let cells = ((sum / most * width).round() as usize).saturating_sub(drawn);
            let (mark, _, style) = mark(ending, &app.theme);
            line.push(Span::styled(mark.repeat(cells), style));
            drawn += cells;
        }
        line
    };
    put_lines(buffer, inside, &Vec::from_iter(rows.iter().map(line)));
}

fn draw_spread(buffer: &mut Buffer, area: Rect, selected: &Job, app: &App) {
    let is_alike =
        |job: &&Job| job.name == selected.name && job.uid == selected.uid && job.has_run();
    let alike: Vec<&Job> = app.views.past_jobs.iter().filter(is_alike).take(MOST_RUNS).collect();
    let latest = if alike.len() == MOST_RUNS { "the latest " } else { "" };
    let title = vec![
        Span::styled(selected.name.to_string(), BOLD),
        separator(),
        Span::raw(format!("{latest}{}", plural(alike.len() as u64, "run"))),
    ];
    let status = vec![Span::styled("least, median, most; the axis ends at the request", MUTED)];
    let inside = padded(Panel { title, status, focused: false }.draw(buffer, area, &app.theme));
    let times = alike.iter().filter_map(|job| Some(job.elapsed?.as_secs())).collect();
    let peaks = alike.iter().filter_map(|job| Some(efficiency::of(job).peak_memory?.0)).collect();
    let limit = selected.time_limit.duration().map(|limit| limit.as_secs());
    let [upper, lower] = Layout::vertical([Fill(1), Fill(1)]).areas(inside);
    let time = Spread {
        name: "Time",
        values: times,
        asked: limit,
        words: |seconds| brief(Duration::from_secs(seconds)),
    };
    let memory = Spread {
        name: "Memory",
        values: peaks,
        asked: selected.resources.memory.map(|asked| asked.0),
        words: |bytes| Bytes(bytes).to_string(),
    };
    time.draw(buffer, upper, &app.theme);
    memory.draw(buffer, lower, &app.theme);
}

/// What some runs used of one thing.
struct Spread {
    name: &'static str,
    values: Vec<u64>,
    asked: Option<u64>,
    words: fn(u64) -> String,
}

impl Spread {
    /// Draws the figures, and below them how many runs there are at each value, from 0.
    fn draw(mut self, buffer: &mut Buffer, area: Rect, theme: &Theme) {
        self.values.sort_unstable();
        let name = Span::styled(format!("{:7}", self.name), MUTED);
        let (Some(&least), Some(&most)) = (self.values.first(), self.values.last()) else {
            return put_lines(buffer, area, &[vec![name, Span::styled("not measured", MUTED)]]);
        };
        let figures = [least, self.values[self.values.len() / 2], most].map(self.words);
        let asked =
            self.asked.map(|asked| format!(" of {}", (self.words)(asked))).unwrap_or_default();
        let figures = if least == most { figures[0].clone() } else { figures.join(", ") };
        let mut lines = vec![vec![name, Span::styled(figures, BOLD), Span::raw(asked)]];
        let end = self.asked.unwrap_or(0).max(most).max(1);
        let mut counts = vec![0_usize; area.width.max(1).into()];
        let last = counts.len() - 1;
        for value in &self.values {
            counts[(u128::from(*value) * last as u128 / u128::from(end)) as usize] += 1;
        }
        let height = usize::from(area.height.saturating_sub(1));
        let tallest = counts.iter().copied().max().unwrap_or(1);
        for level in (0..height).rev() {
            let cell = |count: &usize| {
                let whole_bar = (count * height * 8).div_ceil(tallest);
                match whole_bar.saturating_sub(level * 8) {
                    0 if level == 0 => Span::styled("·", MUTED),
                    0 => Span::raw(" "),
                    eighths => Span::styled(HEIGHTS[eighths.min(8) - 1], theme.style(Role::Accent)),
                }
            };
            lines.push(counts.iter().map(cell).collect::<Spans>());
        }
        put_lines(buffer, area, &lines);
    }
}
