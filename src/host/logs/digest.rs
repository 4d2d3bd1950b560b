//! Keeps a digest of each of many logs, reading only what is new, within a budget.

use std::collections::HashMap;
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::time::{Duration, Instant};

use super::read::open_regular;
use super::{command, sample};
use crate::insight::health::gather::{Gatherer, Piece};
use crate::insight::health::{Pattern, lines};
use crate::model::digest::{Digests, LogProbe, SKEW};
use crate::model::units::Timestamp;

/// For one refresh, shared among the logs. A log that has outrun its share is read from its end.
const BYTES: usize = 4 << 20;
const LINES: usize = 1000;
/// A first look gets more, since it is the only one that a command has.
const BYTES_AT_FIRST: usize = 4 * BYTES;
const LINES_AT_FIRST: usize = 8 * LINES;
const MOST_BYTES_EACH: usize = 512 << 10;
const MOST_LOGS: usize = 2000;
const TIME_TO_SEARCH: Duration = Duration::from_secs(90);

/// How far one log has been read, and what was found in it.
#[derive(Default)]
struct LogCursor {
    gatherer: Gatherer,
    inode: u64,
    /// Where to read on from.
    offset: u64,
    /// The size at the last look.
    size: u64,
    /// Why the last look failed, so that a lasting fault is logged only once.
    fault: Option<io::ErrorKind>,
}

/// A reader of many logs that remembers where it stopped in each.
#[derive(Default)]
pub struct Digester {
    patterns: Vec<Pattern>,
    cursors: HashMap<LogProbe, LogCursor>,
    /// When this refresh stops searching whole logs.
    search_deadline: Option<Instant>,
}

impl Digester {
    pub fn new(patterns: Vec<Pattern>) -> Self {
        Self { patterns, ..Self::default() }
    }

    /// Reads what is new in each log. Logs that are not asked about any more are forgotten.
    pub fn refresh(&mut self, probes: &[LogProbe]) -> Digests {
        self.search_deadline = Some(Instant::now() + TIME_TO_SEARCH);
        let mut earlier = std::mem::take(&mut self.cursors);
        let mut digests = Digests::new();
        let count = probes.len().clamp(1, MOST_LOGS);
        for probe in probes.iter().take(MOST_LOGS) {
            let mut cursor = earlier.remove(probe).unwrap_or_default();
            // A path that is not UTF-8 cannot be a key in JSON, and would spoil all the digests.
            if probe.path.to_str().is_some()
                && self.try_to_follow(probe, &mut cursor, count)
                && cursor.size > 0
            {
                digests.insert(probe.path.clone(), cursor.gatherer.digest());
            }
            self.cursors.insert(probe.clone(), cursor);
        }
        digests
    }

    /// Follows a log, and says whether it could. One that is not there yet is no fault.
    fn try_to_follow(&self, probe: &LogProbe, cursor: &mut LogCursor, count: usize) -> bool {
        let Err(error) = self.follow(probe, cursor, count) else {
            cursor.fault = None;
            return true;
        };
        let earlier = cursor.fault.replace(error.kind());
        if error.kind() != io::ErrorKind::NotFound && earlier != cursor.fault {
            log::warn!("cannot read progress from {}: {error}", probe.path.display());
        }
        false
    }

    /// Adds what is new in a log to its digest, within its share among `count` logs.
    fn follow(&self, probe: &LogProbe, cursor: &mut LogCursor, count: usize) -> io::Result<()> {
        let (file, metadata) = open_regular(&probe.path)?;
        let size = metadata.len();
        let modified = Timestamp::from(metadata.modified()?);
        if probe.started.is_some_and(|started| modified + SKEW < started) {
            return Err(io::Error::other("it is from before the job started"));
        }
        if size < cursor.size || metadata.ino() != cursor.inode {
            let totals = probe.command.as_ref().map(command::totals).unwrap_or_default();
            let gatherer = Gatherer::new(totals, probe.wanted.clone());
            *cursor = LogCursor { gatherer, inode: metadata.ino(), ..LogCursor::default() };
        }
        if size == cursor.size {
            return Ok(());
        }
        let is_first_look = cursor.size == 0;
        let (all_bytes, all_lines) =
            if is_first_look { (BYTES_AT_FIRST, LINES_AT_FIRST) } else { (BYTES, LINES) };
        let share = (all_bytes / count).min(MOST_BYTES_EACH) as u64;
        let start = cursor.offset.max(size.saturating_sub(share));
        let gatherer = &mut cursor.gatherer;
        let mut bytes = vec![0; (size - start) as usize];
        file.read_exact_at(&mut bytes, start)?;
        let mut cut = 0;
        if start > cursor.offset {
            if is_first_look {
                sample::earlier_parts(&file, start, count, gatherer, &self.patterns)?;
                gatherer.begin_at(start);
            }
            gatherer.skip();
            if is_first_look && probe.is_restarted {
                gatherer.restart();
            }
            // After a jump, the first line has lost its beginning.
            cut = memchr::memchr2(b'\n', b'\r', &bytes).unwrap_or(bytes.len());
        }
        let end = cut + lines::whole(&bytes[cut..]);
        let offset = start + cut as u64;
        let piece = Piece { bytes: &bytes[cut..end], offset, quota: all_lines / count };
        gatherer.absorb(piece, modified, &self.patterns);
        if is_first_look {
            sample::missing_metric(&file, offset, count, gatherer)?;
        }
        if probe.wants_extremes
            && let Some(deadline) = self.search_deadline
            && let Some(name) = &probe.wanted
        {
            sample::extremes(&file, size, count, name, deadline, gatherer)?;
        }
        cursor.offset = offset + lines::settled(&bytes[cut..]) as u64;
        cursor.size = size;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::fs::{self, File};
    use std::io::Write;

    use super::*;

    #[test]
    fn a_log_is_followed_through_a_split_line_a_flood_and_a_truncation() {
        let folder = tempfile::tempdir().unwrap();
        let probes = [LogProbe { path: folder.path().join("log"), ..LogProbe::default() }];
        let (mut file, mut digester) =
            (File::create(&probes[0].path).unwrap(), Digester::default());
        let mut after = |bytes: &[u8]| {
            file.write_all(bytes).unwrap();
            digester.refresh(&probes)[&probes[0].path]
                .steps
                .as_ref()
                .map(|steps| (steps.done, steps.total))
        };
        assert_eq!(after(b"step 1/500\nstep 2/5"), Some((1.0, 500.0)));
        assert_eq!(after(b"00\n"), Some((2.0, 500.0)));
        let flood: Vec<u8> = (0..4 << 20)
            .map(|index: u32| (index.wrapping_mul(2_654_435_761) >> 24) as u8)
            .collect();
        assert_eq!(
            after(&[&flood[..], &[b'x'; 1 << 20], b"\nstep 3/500\n"].concat()),
            Some((3.0, 500.0))
        );
        fs::write(&probes[0].path, "starting\n").unwrap();
        assert_eq!(digester.refresh(&probes)[&probes[0].path].steps, None);
    }

    /// A log of 8 MiB: settings, one rare value, and a loss that falls from 10 over 200,000 steps.
    fn long_log(folder: &tempfile::TempDir) -> LogProbe {
        let mut text = String::from("max_steps = 400000\n");
        for step in 0..=200_000 {
            text += &format!(
                "step {step} loss={:.4} and some other words\n",
                10.0 - f64::from(step) / 25e3
            );
            if step == 77_777 {
                text += "final chrF2pp 41.5\n";
            }
        }
        let path = folder.path().join("log");
        fs::write(&path, text).unwrap();
        LogProbe { path, ..LogProbe::default() }
    }

    #[test]
    fn a_long_log_gives_its_total_and_the_whole_course_of_its_loss() {
        let folder = tempfile::tempdir().unwrap();
        let probe = long_log(&folder);
        // The others are not there, but take their share of the budget.
        for logs in [1, 400] {
            let other = |index| LogProbe {
                path: folder.path().join(format!("{index}")),
                ..LogProbe::default()
            };
            let probes: Vec<LogProbe> = (1..logs).map(other).chain([probe.clone()]).collect();
            let digest = &Digester::default().refresh(&probes)[&probe.path];
            assert_eq!(
                (digest.planned_steps, digest.open_steps.as_ref().unwrap().done),
                (Some(4e5), 2e5)
            );
            let [loss] = &digest.metrics[..] else { panic!("{:?}", digest.metrics) };
            assert_eq!((loss.values[0], loss.values.last()), (10.0, Some(&2.0)));
            for (step, value) in loss.places.iter().zip(&loss.values) {
                assert!((10.0 - step / 25e3 - value).abs() < 0.001);
            }
            let widest = loss.places.windows(2).map(|pair| pair[1] - pair[0]).reduce(f32::max);
            assert!(widest.unwrap() < 20_000.0, "{:?}", loss.places);
        }
    }

    #[test]
    fn a_metric_that_is_asked_for_is_found_far_from_the_end() {
        let folder = tempfile::tempdir().unwrap();
        let probe = LogProbe { wanted: Some("chrf2pp".into()), ..long_log(&folder) };
        let digest = &Digester::default().refresh(std::slice::from_ref(&probe))[&probe.path];
        let found = digest.metrics.iter().find(|metric| metric.name == "chrF2pp");
        assert_eq!(found.unwrap().latest, "41.5");
    }

    #[test]
    fn the_best_value_is_found_on_the_one_line_that_has_it() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("log");
        let line = |step| {
            let loss = if step == 7_777 { 0.125 } else { 2.0 + f64::from(step % 3) };
            format!("step {step} loss={loss} val_loss=0.01 {}\n", "and more words ".repeat(8))
        };
        fs::write(&path, (0..12_000).map(line).collect::<String>()).unwrap();
        let wanted = Some("loss".into());
        let probe = LogProbe { path, wanted, wants_extremes: true, ..LogProbe::default() };
        let digest = &Digester::default().refresh(std::slice::from_ref(&probe))[&probe.path];
        let loss = digest.metrics.iter().find(|metric| metric.name == "loss").unwrap();
        assert!(!loss.values.contains(&0.125));
        assert_eq!(loss.extremes.map(|ends| (ends.lowest, ends.highest)), Some((0.125, 4.0)));
    }

    #[test]
    fn an_epoch_from_before_a_gap_is_not_taken_for_the_present_one() {
        let folder = tempfile::tempdir().unwrap();
        let probe = LogProbe { path: folder.path().join("log"), ..LogProbe::default() };
        fs::write(&probe.path, format!("Epoch 1/9\n{}", "no count here\n".repeat(100_000)))
            .unwrap();
        let digest = &Digester::default().refresh(std::slice::from_ref(&probe))[&probe.path];
        assert!(digest.epochs.as_ref().unwrap().is_stale);
    }
}
