//! The axis of time: which column a time is in, and the labels above the bars.

use std::ops::Range;
use std::time::Duration;

use chrono::Timelike;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;

use crate::config::Role;
use crate::model::units::Timestamp;
use crate::ui::app::App;
use crate::ui::table::columns::{Side, put};
use crate::ui::theme::MUTED;
use crate::ui::zoom::TimeFrame;

/// The minutes between two labels of the axis.
const TICKS: [u64; 13] = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440, 2880];
const LABEL_WIDTH: u64 = 9;

/// Turns times into columns. Now has a column to itself, so that no fact and estimate share one.
pub struct Scale {
    now: Timestamp,
    pub now_column: i64,
    seconds_per_column: f64,
    pub width: i64,
}

impl Scale {
    pub fn new(now: Timestamp, TimeFrame { before, after }: TimeFrame, width: u16) -> Self {
        let seconds_per_column = (before + after).as_secs_f64() / f64::from(width.max(3) - 2);
        Self {
            now,
            now_column: (before.as_secs_f64() / seconds_per_column).ceil() as i64,
            seconds_per_column,
            width: width.into(),
        }
    }

    /// Returns a time's column, which may be off the screen. `is_ahead` says which side of now's
    /// own column it is on.
    fn column(&self, time: Timestamp, is_ahead: bool) -> i64 {
        let columns = (time - self.now).as_seconds_f64() / self.seconds_per_column;
        if is_ahead {
            self.now_column + (columns.ceil() as i64).max(1)
        } else {
            self.now_column + (columns.floor() as i64).min(-1)
        }
    }

    pub fn columns(&self, from: Timestamp, until: Timestamp) -> Range<usize> {
        let is_ahead = until > self.now;
        let first = self.column(from, is_ahead && from >= self.now).clamp(0, self.width);
        first as usize..(self.column(until, is_ahead) + 1).clamp(first, self.width) as usize
    }
}

pub fn draw_axis(buffer: &mut Buffer, line: Rect, scale: &Scale, app: &App) {
    let mut label = |column: i64, text: String, style: Style| {
        if (0..=scale.width - text.chars().count() as i64).contains(&column) {
            let place =
                Rect { x: line.x + column as u16, width: line.width - column as u16, ..line };
            put(buffer, place, &[Span::styled(text, style)], Side::Left);
        }
    };
    let least = (scale.seconds_per_column * LABEL_WIDTH as f64 / 60.0).ceil() as u64;
    let minutes = TICKS.into_iter().find(|minutes| *minutes >= least).unwrap_or(7 * 1440);
    let step = Duration::from_secs(60 * minutes);
    let into_day = u64::from(app.zone.at(app.now).num_seconds_from_midnight());
    let last_tick = app.now - Duration::from_secs(into_day % step.as_secs());
    for turn in 0..scale.width as u32 {
        for time in [last_tick - step * turn, last_tick + step * (turn + 1)] {
            let local = app.zone.at(time);
            let is_midnight = local.num_seconds_from_midnight() == 0;
            let text = local.format(if is_midnight { "%b %d" } else { "%H:%M" });
            let column = scale.column(time, time > app.now);
            if !(-7..5).contains(&(column - scale.now_column)) {
                label(column, format!("╷{text}"), MUTED);
            }
        }
    }
    label(scale.now_column, "╷now".into(), app.theme.bold(Role::Accent));
}
