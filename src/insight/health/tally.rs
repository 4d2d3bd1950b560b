//! The counters and the totals of all of a job's logs, together.

use super::Signs;
use crate::model::digest::{Counter, Digest, InEpoch};
use crate::model::units::between;

/// What a job's logs count. Each counter is from the log that was written last, of those that have it.
pub struct LogTally<'a> {
    pub custom: Option<&'a Counter>,
    pub workflow: Option<&'a Counter>,
    pub stage: Option<&'a Counter>,
    pub rounds: Option<&'a Counter>,
    pub epochs: Option<&'a Counter>,
    pub bar: Option<&'a Counter>,
    pub steps: Option<&'a Counter>,
    pub open_steps: Option<&'a Counter>,
    pub percent: Option<&'a Counter>,
    pub planned_epochs: Option<f64>,
    pub planned_steps: Option<f64>,
    pub first_step: f64,
    pub has_parts: bool,
    pub has_whole_bar: bool,
    pub program: Option<&'a str>,
    pub is_array_task: bool,
    /// How long the job has run, in seconds.
    pub ran: f64,
    /// The newest first.
    digests: Vec<&'a Digest>,
}

impl<'a> LogTally<'a> {
    pub fn of(signs: &Signs<'a>) -> Self {
        let job = signs.job;
        let mut digests = signs.digests.to_vec();
        digests.sort_by_key(|digest| std::cmp::Reverse(digest.modified));
        let all = || digests.iter().copied();
        let newest =
            |pick: fn(&Digest) -> &Option<Counter>| all().find_map(|digest| pick(digest).as_ref());
        let commanded =
            signs.commanded.or(all().next().map(|digest| digest.commanded)).unwrap_or_default();
        let with_steps = all().find(|digest| digest.planned_steps.is_some());
        let end = if job.is_finished() { job.ended } else { Some(signs.read_at) };
        Self {
            custom: newest(|digest| &digest.custom),
            workflow: newest(|digest| &digest.workflow),
            stage: newest(|digest| &digest.stage),
            rounds: newest(|digest| &digest.rounds),
            epochs: newest(|digest| &digest.epochs),
            bar: newest(|digest| &digest.bar),
            steps: newest(|digest| &digest.steps),
            open_steps: newest(|digest| &digest.open_steps),
            percent: newest(|digest| &digest.percent),
            // A log may print defaults, which the command line then overrides.
            planned_epochs: commanded.epochs.or(all().find_map(|digest| digest.planned_epochs)),
            planned_steps: commanded.steps.or(with_steps.and_then(|digest| digest.planned_steps)),
            first_step: with_steps.map_or(0.0, |digest| digest.first_step),
            has_parts: all().any(|digest| digest.has_parts),
            has_whole_bar: commanded.has_whole_bar || all().any(|digest| digest.has_whole_bar),
            program: all().find_map(|digest| digest.program.as_deref()),
            is_array_task: job.id.is_array(),
            ran: job.started.zip(end).map_or(0.0, |(start, end)| between(start, end).as_secs_f64()),
            digests,
        }
    }

    /// The count of steps that is under way. A bar that has ended was some stage before the steps.
    pub fn inner(&self) -> Option<&'a Counter> {
        let steps = self.steps.filter(|steps| !steps.is_stale);
        self.bar.filter(|bar| !bar.is_stale && (bar.fraction() < 1.0 || steps.is_none())).or(steps)
    }

    /// Whether an epoch or a count of steps has begun and not ended.
    pub fn has_count_under_way(&self) -> bool {
        match self.epochs {
            Some(epochs) => epochs.epoch_number() < epochs.total,
            None => self.inner().is_some_and(|inner| inner.fraction() < 1.0),
        }
    }

    /// How much of the epoch that is under way `inner` has counted.
    pub fn part_of_epoch(&self, inner: &Counter) -> f64 {
        let Some(epochs) = self.epochs else { return inner.fraction() };
        // Of two logs, only their times tell whether a full bar is that of the epoch before.
        let is_epoch_newer = self.digests.first().is_some_and(|digest| digest.epochs.is_some());
        if inner.in_epoch == InEpoch::Unknown && inner.fraction() >= 1.0 && is_epoch_newer {
            return 0.0;
        }
        inner.part_of(epochs)
    }
}
