//! Keeps a digest of each of many logs, reading only what is new, within a budget.

use std::collections::HashMap;
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};

use super::read::open_regular;
use crate::insight::health::{Pattern, gather};
use crate::model::digest::{Digest, Digests, LogProbe, SKEW};
use crate::model::units::Timestamp;

/// For one refresh, shared among the logs. A log that has outrun its share is read from its end.
const BYTES: usize = 4 << 20;
const LINES: usize = 2000;
/// A first look gets more, since it is the only one that a command has.
const FIRST_LOOK_FACTOR: usize = 4;
const MOST_BYTES_EACH: usize = 512 << 10;
const MOST_LOGS: usize = 2000;

/// How far one log has been read, and what was found in it.
#[derive(Default)]
struct LogCursor {
    digest: Digest,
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
}

impl Digester {
    pub fn new(patterns: Vec<Pattern>) -> Self {
        Self { patterns, cursors: HashMap::new() }
    }

    /// Reads what is new in each log. Logs that are not asked about any more are forgotten.
    pub fn refresh(&mut self, probes: &[LogProbe]) -> Digests {
        let mut earlier = std::mem::take(&mut self.cursors);
        let mut digests = Digests::new();
        let count = probes.len().clamp(1, MOST_LOGS);
        for probe in probes.iter().take(MOST_LOGS) {
            let mut cursor = earlier.remove(probe).unwrap_or_default();
            if probe.path.to_str().is_some()
                && self.try_to_follow(probe, &mut cursor, count)
                && cursor.size > 0
            {
                digests.insert(probe.path.clone(), cursor.digest.clone());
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
            *cursor = LogCursor { inode: metadata.ino(), ..LogCursor::default() };
        }
        if size == cursor.size {
            return Ok(());
        }
        let factor = if cursor.size == 0 { FIRST_LOOK_FACTOR } else { 1 };
        let share = (factor * BYTES / count).min(MOST_BYTES_EACH) as u64;
        let start = cursor.offset.max(size.saturating_sub(share));
        let mut bytes = vec![0; (size - start) as usize];
        file.read_exact_at(&mut bytes, start)?;
        // After a jump, the first line has lost its beginning.
        let cut = if start > cursor.offset {
            memchr::memchr2(b'\n', b'\r', &bytes).unwrap_or(bytes.len())
        } else {
            0
        };
        let end = cut + gather::whole(&bytes[cut..]);
        gather::absorb(
            &mut cursor.digest,
            &bytes[cut..end],
            modified,
            factor * LINES / count,
            &self.patterns,
        );
        cursor.offset = start + end as u64;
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
        let probes = [LogProbe { path: folder.path().join("log"), started: None }];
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
}
