//! Reads, once and within a budget, the part of a long log that lies before its end.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::time::Instant;

use memchr::{memchr2, memrchr2};
use regex::bytes::RegexBuilder;

use crate::insight::health::extremes::ExtremeSearch;
use crate::insight::health::gather::{Gatherer, Piece};
use crate::insight::health::{Pattern, lines};

/// For the samples of all the logs together, and of one.
const BYTES: u64 = 32 << 20;
const MOST_BYTES_EACH: u64 = 384 << 10;
/// The start of a log has its settings, and gets most of its share, up to this.
const LONGEST_START: u64 = 128 << 10;
const SHORTEST_SAMPLE: u64 = 2 << 10;
const MOST_SAMPLES: u64 = 64;
/// For all the logs together, to find a metric that the user has asked for and their ends lack.
const BYTES_TO_SEARCH: u64 = 256 << 20;
/// For all the logs together, to find the best value of a metric.
const BYTES_FOR_EXTREMES: u64 = 1 << 30;
const SEARCHED_AT_A_TIME: u64 = 256 << 10;

/// Reads the start of one of `logs` logs, and samples that are evenly spread from there to `end`.
pub fn earlier_parts(
    file: &File,
    end: u64,
    logs: usize,
    gatherer: &mut Gatherer,
    patterns: &[Pattern],
) -> io::Result<()> {
    let share = (BYTES / logs as u64).min(MOST_BYTES_EACH);
    let start = (share * 3 / 5).min(LONGEST_START);
    let samples = ((share - start) / SHORTEST_SAMPLE).clamp(1, MOST_SAMPLES);
    let mut glance = |range: Range<u64>, quota| {
        let (offset, bytes) = whole_lines(file, range)?;
        gatherer.glance(Piece { bytes: &bytes, offset, quota }, patterns);
        gatherer.skip();
        io::Result::Ok(())
    };
    if end <= share {
        return glance(0..end, 2 * samples as usize);
    }
    glance(0..start, samples as usize)?;
    let stride = (end - start) / samples;
    for index in 1..=samples {
        let middle = start + index * stride - stride / 2;
        let half = (share - start) / samples / 2;
        glance(middle - half..middle + half, 1)?;
    }
    Ok(())
}

/// Searches back from `end` for the last value of the metric that the user has asked for, if it is missing.
pub fn missing_metric(
    file: &File,
    mut end: u64,
    logs: usize,
    gatherer: &mut Gatherer,
) -> io::Result<()> {
    let Some(name) = gatherer.missing_metric() else { return Ok(()) };
    // A line may have `val loss` for `val_loss`, and `Val loss: 1, acc: 2` for `val_acc`.
    let pattern = regex::escape(name).replace(['_', ' '], "(?:_| .*)");
    let name =
        RegexBuilder::new(&pattern).case_insensitive(true).build().map_err(io::Error::other)?;
    let earliest = end.saturating_sub(BYTES_TO_SEARCH / logs as u64);
    while end > earliest {
        let start = end.saturating_sub(SEARCHED_AT_A_TIME);
        let (offset, bytes) = whole_lines(file, start..end + 1)?;
        if name.is_match(&bytes) {
            for line in
                bytes.rsplit(|byte| b"\n\r".contains(byte)).filter(|line| name.is_match(line))
            {
                gatherer.take_missing_metric(line);
                if gatherer.missing_metric().is_none() {
                    return Ok(());
                }
            }
        }
        // The line that was cut is read whole next time, unless it has filled all of this stretch.
        end = if offset < end { offset } else { start };
    }
    Ok(())
}

/// Searches a whole log for the ends of a metric's values, unless it is larger than its share or
/// the `deadline` passes.
pub fn extremes(
    file: &File,
    size: u64,
    logs: usize,
    name: &str,
    deadline: Instant,
    gatherer: &mut Gatherer,
) -> io::Result<()> {
    if size > BYTES_FOR_EXTREMES / logs as u64 {
        return Ok(());
    }
    let mut search = ExtremeSearch::new(name).map_err(io::Error::other)?;
    let mut start = 0;
    while start < size {
        if Instant::now() > deadline {
            return Ok(());
        }
        let mut bytes = vec![0; SEARCHED_AT_A_TIME.min(size - start) as usize];
        file.read_exact_at(&mut bytes, start)?;
        if start + SEARCHED_AT_A_TIME < size
            && let Some(end) = memrchr2(b'\n', b'\r', &bytes)
        {
            bytes.truncate(end + 1);
        }
        start += bytes.len() as u64;
        search.take(&bytes[..lines::whole(&bytes)]);
    }
    gatherer.take_extremes(search);
    Ok(())
}

/// Reads a range without the lines that it cuts, and gives the offset of what is left.
fn whole_lines(file: &File, range: Range<u64>) -> io::Result<(u64, Vec<u8>)> {
    let mut bytes = vec![0; (range.end - range.start) as usize];
    let length = file.read_at(&mut bytes, range.start)?;
    bytes.truncate(memrchr2(b'\n', b'\r', &bytes[..length]).unwrap_or(0));
    let cut =
        if range.start == 0 { 0 } else { memchr2(b'\n', b'\r', &bytes).unwrap_or(bytes.len()) };
    bytes.drain(..cut);
    Ok((range.start + cut as u64, bytes))
}
