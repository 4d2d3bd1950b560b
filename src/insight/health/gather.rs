//! Adds a new piece of a log to its digest, at a cost that does not depend on what the log holds.

use super::counters::{self, LineContext};
use super::rule::LogRule;
use super::{Pattern, crash, metrics};
use crate::model::digest::Digest;
use crate::model::units::{Timestamp, between};
use crate::text::log_line::plain;

/// Of a longer line, only the start is looked at.
pub const LONGEST_LINE: usize = 1024;
/// This many lines at the end are always looked at.
const LAST_LINES: usize = 5;
/// So are this many of the last lines that name an epoch.
const EPOCH_LINES: usize = 3;

/// Counts the bytes that are whole lines or whole drawings of a bar. A buffered program's output ends
/// in the middle of a line, where a number may be cut short. A drawing comes after its `\r`, and in
/// one piece unless `srun` has cut it, which shows in a bar of tqdm.
pub fn whole(bytes: &[u8]) -> usize {
    let start = memchr::memrchr2(b'\n', b'\r', bytes).map_or(0, |at| at + 1);
    let near_end = &bytes[start.saturating_sub(200)..];
    let is_cut = memchr::memmem::find(near_end, b"%|").is_some() && !bytes[start..].contains(&b']');
    let is_drawing = bytes[..start].ends_with(b"\r") && !is_cut;
    if is_drawing || bytes.len() - start > LONGEST_LINE { bytes.len() } else { start }
}

/// Adds a piece of a log to its digest. About `quota` lines, evenly spread, are searched for numbers,
/// and all are searched for errors.
pub fn absorb(
    digest: &mut Digest,
    bytes: &[u8],
    modified: Timestamp,
    quota: usize,
    patterns: &[Pattern],
) {
    if digest.modified > Timestamp::UNIX_EPOCH && modified > digest.modified {
        digest.rhythm.beat(between(digest.modified, modified).as_secs_f64());
    }
    digest.modified = modified;
    let lines = lines_of(bytes);
    let epochs = last_to_name_an_epoch(&lines);
    let stride = lines.len().div_ceil(quota.max(1));
    let may_have_error = crash::may_be_in(bytes);
    let clock = modified.timestamp_millis() as f64 / 1000.0;
    let mut pausing = digest.pausing && lines.is_empty();
    for (index, raw) in lines.iter().enumerate() {
        let from_end = lines.len() - 1 - index;
        let is_sampled =
            from_end < LAST_LINES || from_end.is_multiple_of(stride) || epochs.contains(&index);
        let watches_errors = may_have_error
            || digest.crash.as_ref().is_some_and(|crash| !crash.certain || crash.open);
        if !is_sampled && !watches_errors {
            continue;
        }
        let line = String::from_utf8_lossy(raw);
        let line = plain(&line);
        let is_error = watches_errors && crash::follow(&mut digest.crash, &line);
        if is_sampled && !is_error {
            let has_metrics = metrics::note(&mut digest.metrics, line.as_bytes());
            let context = LineContext {
                // tqdm moves up a line after it draws a bar within another.
                is_nested: raw.ends_with(b"\x1b[A"),
                has_metrics,
                // The file's time is that of its last lines.
                clock: if from_end < 2 { Some(clock) } else { None },
            };
            let counted = counters::note(digest, line.as_bytes(), context, patterns);
            // Lines of stdout and stderr may reach a file out of order.
            if from_end < 3 && !counted && !has_metrics {
                pausing |= LogRule::SlowWork.is_in(line.as_bytes());
            }
        }
    }
    digest.pausing = pausing;
}

/// Splits a piece into its lines and drawings, without the blank ones.
fn lines_of(bytes: &[u8]) -> Vec<&[u8]> {
    bytes
        .split(|&byte| byte == b'\n' || byte == b'\r')
        .filter(|line| !line.trim_ascii().is_empty())
        .map(|line| &line[..line.len().min(LONGEST_LINE)])
        .collect()
}

/// Gives the indices of the last few lines that have `epoch` or `Epoch` in them.
fn last_to_name_an_epoch(lines: &[&[u8]]) -> Vec<usize> {
    let epoch = memchr::memmem::Finder::new("poch");
    let indices = (0..lines.len()).rev();
    indices.filter(|&index| epoch.find(lines[index]).is_some()).take(EPOCH_LINES).collect()
}
