//! Cuts a piece of a log into lines, and chooses the few of them that are worth reading.

use std::collections::HashSet;

use super::forms;

/// Of a longer line, only the start is looked at.
pub const LONGEST_LINE: usize = 1024;
/// This many lines at the end are always read.
const LAST_LINES: usize = 5;
const SEARCHED_FOR_A_COUNT: usize = 500;
// How many kinds of line there may be of which one is read from each end.
const FEWEST_KINDS: usize = 8;
const MOST_KINDS: usize = 64;
/// A line's kind shows in this many of its bytes.
const TELLING_BYTES: usize = 160;

/// One line, or one drawing of a bar.
#[derive(Clone, Copy)]
pub struct DrawnLine<'a> {
    /// Where in its piece it begins.
    pub start: usize,
    pub bytes: &'a [u8],
}

/// Counts the bytes that are whole lines or drawings of a bar. A buffered program's output ends in the
/// middle of a line, where a number may be cut short. A drawing comes after its `\r`, and in one piece
/// unless `srun` has cut it, which shows in a bar of tqdm.
pub fn whole(bytes: &[u8]) -> usize {
    let start = memchr::memrchr2(b'\n', b'\r', bytes).map_or(0, |at| at + 1);
    let has = |bytes: &[u8], part: &[u8]| memchr::memmem::find(bytes, part).is_some();
    let last = &bytes[start..];
    let is_cut =
        has(&bytes[start.saturating_sub(200)..], b"%|") && !has(last, b"]") && !has(last, b"ETA");
    let is_drawing = bytes[..start].ends_with(b"\r") && !is_cut;
    if is_drawing || last.len() > LONGEST_LINE { bytes.len() } else { start }
}

/// Counts the bytes that need not be read again. The rest of a last drawing may be yet to come.
pub fn settled(bytes: &[u8]) -> usize {
    match memchr::memrchr2(b'\n', b'\r', bytes) {
        Some(at) if bytes[at] == b'\r' && bytes.len() - at <= LONGEST_LINE => at,
        _ => whole(bytes),
    }
}

/// Splits a piece into its lines and drawings, without the blank ones.
pub fn split(piece: &[u8]) -> Vec<DrawnLine<'_>> {
    let mut lines = Vec::new();
    let mut start = 0;
    for end in memchr::memchr2_iter(b'\n', b'\r', piece).chain([piece.len()]) {
        let bytes = &piece[start..end.min(start + LONGEST_LINE)];
        if !bytes.trim_ascii().is_empty() {
            lines.push(DrawnLine { start, bytes });
        }
        start = end + 1;
    }
    lines
}

/// Says of each line whether to read it. About `quota` are, evenly spread. So are the first and the last
/// of each kind, since what is printed seldom, such as an epoch's number or a validation, matters most.
pub fn choose(piece: &[u8], lines: &[DrawnLine<'_>], quota: usize) -> Vec<bool> {
    let stride = lines.len().div_ceil(quota.max(1));
    let is_regular = |from_end: usize| from_end < LAST_LINES || from_end.is_multiple_of(stride);
    let mut chosen: Vec<bool> = (0..lines.len()).rev().map(is_regular).collect();
    if stride <= 1 {
        return chosen;
    }
    // The latest count may have many other lines after it.
    let near_end = (0..lines.len()).rev().take(SEARCHED_FOR_A_COUNT);
    for index in near_end.filter(|&index| forms::has_any(lines[index].bytes)).take(2) {
        chosen[index] = true;
    }
    let all: Vec<usize> = (0..lines.len()).collect();
    let line_at = |offset| lines.partition_point(|line| line.start <= offset).saturating_sub(1);
    let landmarks: Vec<usize> = forms::landmarks(piece).map(line_at).collect();
    for (indices, most) in [(all, quota.clamp(FEWEST_KINDS, MOST_KINDS)), (landmarks, MOST_KINDS)] {
        choose_one_of_each_kind(lines, indices.iter().copied(), most, &mut chosen);
        choose_one_of_each_kind(lines, indices.iter().rev().copied(), most, &mut chosen);
    }
    chosen
}

fn choose_one_of_each_kind(
    lines: &[DrawnLine<'_>],
    indices: impl Iterator<Item = usize>,
    most: usize,
    chosen: &mut [bool],
) {
    let mut kinds = HashSet::new();
    for index in indices {
        chosen[index] |= kinds.insert(kind(lines[index].bytes));
        if kinds.len() >= most {
            return;
        }
    }
}

/// Lines are of one kind if they have the same letters, whatever their numbers.
fn kind(line: &[u8]) -> u64 {
    let letters = line.iter().take(TELLING_BYTES).filter(|byte| byte.is_ascii_alphabetic());
    letters.fold(0, |hash: u64, &letter| hash.wrapping_mul(31).wrapping_add(letter.into()))
}
