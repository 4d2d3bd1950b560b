//! The stretch of time that the Timeline shows.

use std::time::Duration;

use crate::model::units::{DAY, MINUTE};

/// How far back it can look, in minutes.
const STEPS: [u32; 10] = [1, 5, 15, 60, 180, 360, 720, 1440, 3 * 1440, 7 * 1440];

/// How much time is on screen, before now and after.
#[derive(Debug, Clone, Copy)]
pub struct TimeFrame {
    pub before: Duration,
    pub after: Duration,
}

/// How far back the Timeline looks.
#[derive(Debug, Clone, Copy, Default)]
pub struct Zoom {
    /// `None` until the user has zoomed: it then has the last day's jobs, and as much of the day as
    /// they take.
    chosen: Option<Duration>,
    /// As it was last drawn.
    shown: Duration,
}

impl Zoom {
    /// How long ago a job may have ended, and still be listed.
    pub fn reach(&self) -> Duration {
        self.chosen.unwrap_or(DAY)
    }

    /// Gives how much to show before now and after, for jobs that reach so far each way.
    pub fn frame(&mut self, back: Duration, ahead: Duration) -> TimeFrame {
        self.shown = self.chosen.unwrap_or(back.clamp(MINUTE, DAY));
        TimeFrame { before: self.shown, after: ahead.clamp(self.shown / 8, self.shown) }
    }

    /// Zooms one step in or out. Returns false if it can go no further.
    pub fn step(&mut self, closer: bool) -> bool {
        let shown = self.chosen.unwrap_or(self.shown);
        let mut spans = STEPS.iter().map(|minutes| *minutes * MINUTE);
        let next = if closer {
            spans.rfind(|span| *span < shown)
        } else {
            spans.find(|span| *span > shown)
        };
        self.chosen = next.or(self.chosen);
        next.is_some()
    }
}
