//! Gathers a digest from the pieces of a log, at a cost that hardly depends on what the log holds.

use super::counters::{self, LineContext};
use super::course::PlaceInWork;
use super::extremes::ExtremeSearch;
use super::forms::FormRole;
use super::metrics::Metrics;
use super::rule::LogRule;
use super::sighting::Sighting;
use super::totals::Planner;
use super::{Pattern, crash, lines, metric_names, tick, values};
use crate::model::digest::{Axis, Counter, Digest, StatedTotals};
use crate::model::units::{Timestamp, between};
use crate::text::log_line::plain;

/// Some whole lines of a log.
#[derive(Clone, Copy)]
pub struct Piece<'a> {
    pub bytes: &'a [u8],
    /// Where in the log it begins.
    pub offset: u64,
    /// About how many of its lines to search for numbers.
    pub quota: usize,
}

/// All that is kept of one log between its pieces.
#[derive(Default)]
pub struct Gatherer {
    /// Its list of metrics is left empty, and filled in from `metrics` when it is asked for.
    digest: Digest,
    metrics: Metrics,
    planner: Planner,
    /// The names of the columns of the last table.
    heading: Vec<String>,
    /// Slurm has said that it stopped the job, which has not been seen to begin again.
    is_interrupted: bool,
}

impl Gatherer {
    /// Begins a log whose job's command line gives these totals. `wanted` names a metric to look for.
    pub fn new(commanded: StatedTotals, wanted: Option<String>) -> Self {
        let mut gatherer = Self::default();
        gatherer.digest.commanded = commanded;
        gatherer.metrics.wanted = wanted;
        gatherer
    }

    pub fn digest(&self) -> Digest {
        Digest { metrics: self.metrics.list(), ..self.digest.clone() }
    }

    /// Takes the piece at the end of the log, which was last written at `modified`. All its lines are
    /// searched for errors.
    pub fn absorb(&mut self, piece: Piece<'_>, modified: Timestamp, patterns: &[Pattern]) {
        let digest = &mut self.digest;
        if digest.modified > Timestamp::UNIX_EPOCH && modified > digest.modified {
            digest.rhythm.beat(between(digest.modified, modified).as_secs_f64());
        }
        digest.modified = modified;
        let lines = lines::split(piece.bytes);
        let chosen = lines::choose(piece.bytes, &lines, piece.quota);
        let may_have_error = crash::may_be_in(piece.bytes);
        let clock = modified.timestamp_millis() as f64 / 1000.0;
        digest.pausing &= lines.is_empty();
        for (index, line) in lines.iter().enumerate() {
            let from_end = lines.len() - 1 - index;
            let watches_errors =
                may_have_error || self.digest.crash.as_ref().is_some_and(crash::may_change);
            if !chosen[index] && !watches_errors {
                continue;
            }
            let text = String::from_utf8_lossy(line.bytes);
            let text = plain(&text);
            let is_error = watches_errors && crash::follow(&mut self.digest.crash, &text, modified);
            if !chosen[index] || is_error {
                continue;
            }
            // The file's time is that of its last lines.
            let clock = if from_end < 2 { Some(clock) } else { None };
            let is_work =
                self.read(&text, line.bytes, piece.offset + line.start as u64, clock, patterns);
            // Lines of stdout and stderr may reach a file out of order.
            if from_end < 3 && !is_work {
                self.digest.pausing |= LogRule::SlowWork.is_in(text.as_bytes());
            }
        }
    }

    /// Takes a piece from before the end of the log, for its settings and the course of its metrics.
    pub fn glance(&mut self, piece: Piece<'_>, patterns: &[Pattern]) {
        let lines = lines::split(piece.bytes);
        let chosen = lines::choose(piece.bytes, &lines, piece.quota);
        // The gaps between a few chosen lines are not the log's rhythm.
        let rhythm = self.digest.rhythm;
        for (line, _) in lines.iter().zip(chosen).filter(|(_, is_chosen)| *is_chosen) {
            let text = String::from_utf8_lossy(line.bytes);
            self.read(&plain(&text), line.bytes, piece.offset + line.start as u64, None, patterns);
        }
        self.digest.rhythm = rhythm;
    }

    /// Notes that some of the log is passed over, so that no count is known until it is seen again.
    pub fn skip(&mut self) {
        for counter in self.digest.counters() {
            counter.is_stale = true;
            counter.samples.clear();
        }
        self.digest.crash.take_if(|crash| !crash.certain);
    }

    /// Notes that the log is read without a gap only from this offset on.
    pub fn begin_at(&mut self, offset: u64) {
        self.metrics.unread_before = offset;
    }

    /// Forgets the counts so far, which are of an earlier start of the job.
    pub fn restart(&mut self) {
        self.digest.forget_inner_counts();
        self.digest.custom = None;
        self.digest.workflow = None;
        self.digest.rounds = None;
        self.digest.stage = None;
        self.planner = Planner::default();
    }

    pub fn take_extremes(&mut self, search: ExtremeSearch) {
        self.metrics.extremes = search.found;
    }

    /// The metric that the user has asked for, if its latest value has not been found.
    pub fn missing_metric(&self) -> Option<&str> {
        if self.metrics.lacks_wanted() { self.metrics.wanted.as_deref() } else { None }
    }

    /// Takes the value of that metric from a line that no later one with its name follows.
    pub fn take_missing_metric(&mut self, line: &[u8]) {
        let text = String::from_utf8_lossy(&line[..line.len().min(lines::LONGEST_LINE)]);
        let text = plain(&text);
        let mut values = values::in_line(text.as_bytes(), self.missing_metric());
        values.retain(|(name, _)| {
            self.missing_metric().is_some_and(|own| metric_names::are_same(own, name))
        });
        let is_at_work = false;
        self.metrics.record(&values, self.metrics.unread_before, None, is_at_work);
    }

    /// Reads the numbers in a line, and says whether it shows the job at its work.
    fn read(
        &mut self,
        text: &str,
        raw: &[u8],
        offset: u64,
        clock: Option<f64>,
        patterns: &[Pattern],
    ) -> bool {
        let line = crash::without_rank(text).as_bytes();
        let time = tick::timestamp(line).or(clock);
        let mut values = values::in_line(line, self.metrics.wanted.as_deref());
        let is_report = values.iter().any(|(name, _)| metric_names::best(name).is_some());
        let mut seen = Sighting::of(line, is_report, &self.heading);
        values.extend(values::in_row(std::mem::take(&mut seen.row)));
        if let Some(heading) = seen.heading {
            self.heading = heading.split_whitespace().map(str::to_owned).collect();
        }
        if seen.has(FormRole::Restart) {
            self.is_interrupted = true;
            return false;
        }
        let custom = patterns.iter().find_map(|pattern| pattern.tick(text.as_bytes()));
        let counts = custom.is_some() || seen.counts();
        // The steps of a job that is stopped print a little more, and its last counts still tell how
        // far it came. So they are kept until it begins again.
        if self.is_interrupted && self.has_begun_again(&seen) {
            self.is_interrupted = false;
            self.restart();
        }
        if let Some(tick) = custom {
            counters::note_custom(&mut self.digest, tick, time);
        } else {
            self.planner.note(&mut self.digest, &seen);
            let context = LineContext {
                // tqdm moves up a line after it draws a bar within another.
                is_nested: raw.ends_with(b"\x1b[A"),
                sums_up: !values.is_empty() || LogRule::IsOver.is_in(line),
                time,
            };
            counters::note(&mut self.digest, &seen, context);
        }
        if !values.is_empty() {
            self.metrics.record(&values, offset, self.place(&seen), counts);
        }
        counts || !values.is_empty()
    }

    /// Whether a line's count is behind the one that the log had reached.
    fn has_begun_again(&self, seen: &Sighting<'_>) -> bool {
        let digest = &self.digest;
        let is_behind = |own: Option<f64>, counter: &Option<Counter>| {
            own.zip(counter.as_ref()).is_some_and(|(own, counter)| own < counter.done)
        };
        let done = seen.count.map(|count| count.tick.done);
        seen.planned_steps.is_some()
            || is_behind(seen.round.map(|round| round.number), &digest.rounds)
            || is_behind(seen.epoch.map(|epoch| epoch.number), &digest.epochs)
            || is_behind(seen.step, &digest.open_steps)
            || [&digest.bar, &digest.steps, &digest.percent]
                .into_iter()
                .any(|each| is_behind(done, each))
    }

    /// Says where in its work the job was when it printed a line, as far as this log shows.
    fn place(&self, seen: &Sighting<'_>) -> Option<PlaceInWork> {
        let digest = &self.digest;
        let at = |axis, at: f64| Some(PlaceInWork { axis, at: at as f32 });
        if let Some(epoch) = seen.exact_epoch {
            return at(Axis::Epoch, epoch);
        }
        let fresh = |counter: &&Counter| !counter.is_stale;
        if let Some(steps) = digest.open_steps.iter().find(fresh).filter(|steps| !steps.repeats) {
            return at(Axis::Step, steps.done);
        }
        let inner = digest.steps.iter().chain(&digest.bar).find(fresh);
        let Some(epochs) = &digest.epochs else { return at(Axis::Step, inner?.done) };
        if epochs.is_stale {
            return None;
        }
        at(Axis::Epoch, epochs.epochs_over() + inner.map_or(0.0, |inner| inner.part_of(epochs)))
    }
}
