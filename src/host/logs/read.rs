//! Reads lines by offset. The work and the memory are bounded, whatever the size of the file or of its lines.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use memchr::{memchr, memrchr, memrchr_iter};
use regex::bytes::{Regex, RegexBuilder};

use crate::model::log::{Excerpt, Log, LogLine, LogPlace, LogRequest};
use crate::model::units::Timestamp;
use crate::text::log_line::clean;

const CHUNK: u64 = 64 << 10;
/// Of a longer line, only the end is kept.
const LONGEST_LINE: usize = 64 << 10;
/// One read scans this much in each direction, and a further `SCAN_PER_LINE` for each line asked for.
const SCAN: u64 = 1 << 20;
const SCAN_PER_LINE: u64 = 4 << 10;
/// A search reads this much at a time.
const STRIDE: u64 = 1 << 20;

pub fn read(request: &LogRequest) -> Log {
    let excerpt = |log: OpenLog| Ok(Excerpt { modified: log.modified, ..log.excerpt(request)? });
    match open(&request.path).and_then(excerpt) {
        Ok(excerpt) => Log::Read(excerpt),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Log::Missing { folder_exists: request.path.parent().is_some_and(Path::is_dir) }
        }
        Err(error) => Log::Unreadable(error.to_string()),
    }
}

fn open(path: &Path) -> io::Result<OpenLog> {
    let (file, metadata) = open_regular(path)?;
    Ok(OpenLog { file, size: metadata.len(), modified: metadata.modified().ok().map(Into::into) })
}

/// Opens a file for reading, unless it is a FIFO, a device or a folder.
pub(super) fn open_regular(path: &Path) -> io::Result<(File, fs::Metadata)> {
    let refusal = || {
        io::Error::other(if path == Path::new("/dev/null") {
            "the job discards its output"
        } else {
            "it is not a regular file"
        })
    };
    // Merely opening a FIFO would wake its writer, and reading one would steal the data.
    if !fs::metadata(path)?.is_file() {
        return Err(refusal());
    }
    let file = OpenOptions::new()
        .read(true)
        .custom_flags(nix::libc::O_NONBLOCK | nix::libc::O_NOCTTY)
        .open(path)?;
    let metadata = file.metadata()?;
    if metadata.is_file() { Ok((file, metadata)) } else { Err(refusal()) }
}

/// An open log, and its size when it was opened.
struct OpenLog {
    file: File,
    size: u64,
    modified: Option<Timestamp>,
}

impl OpenLog {
    fn excerpt(&self, request: &LogRequest) -> io::Result<Excerpt> {
        let lines = request.lines.max(1);
        let budget = SCAN.saturating_add(SCAN_PER_LINE.saturating_mul(lines as u64));
        match &request.place {
            LogPlace::End => self.forwards(self.back(self.size, lines, budget)?, lines, u64::MAX),
            LogPlace::From(offset) => self.forwards(self.size.min(*offset), lines, budget),
            LogPlace::Around(offset) => self.around(*offset, lines, budget),
            LogPlace::Match { text, from, backwards } => {
                match self.find(text, self.size.min(*from), *backwards)? {
                    Some(found) => {
                        Ok(Excerpt { found: Some(found), ..self.around(found, lines, budget)? })
                    }
                    None => Ok(Excerpt { size: self.size, ..Excerpt::default() }),
                }
            }
        }
    }

    fn around(&self, offset: u64, lines: usize, budget: u64) -> io::Result<Excerpt> {
        let start = self.back(offset.saturating_add(1).min(self.size), lines / 2 + 1, budget)?;
        self.forwards(start, lines, 2 * budget)
    }

    /// Reads a range. It is shorter than asked for if the file has been truncated meanwhile.
    fn bytes(&self, start: u64, end: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; (end - start) as usize];
        let mut filled = 0;
        while let length @ 1.. = self.file.read_at(&mut bytes[filled..], start + filled as u64)? {
            filled += length;
        }
        bytes.truncate(filled);
        Ok(bytes)
    }

    /// Where the `count`th line before `end` starts, or where the search gave up.
    fn back(&self, end: u64, mut count: usize, budget: u64) -> io::Result<u64> {
        // The newline that ends the last line does not start another.
        let mut position = end.saturating_sub(1);
        while position > 0 && end - position < budget {
            let start = position.saturating_sub(CHUNK);
            for at in memrchr_iter(b'\n', &self.bytes(start, position)?) {
                count -= 1;
                if count == 0 {
                    return Ok(start + at as u64 + 1);
                }
            }
            position = start;
        }
        Ok(position)
    }

    /// Reads `count` lines from `start`, or as many as `budget` bytes hold.
    fn forwards(&self, start: u64, count: usize, budget: u64) -> io::Result<Excerpt> {
        let mut excerpt = Excerpt { size: self.size, end: start, ..Excerpt::default() };
        let mid_line = start > 0 && !matches!(self.bytes(start - 1, start)?[..], [b'\n' | b'\r']);
        let mut line = PartialLine { offset: start, kept: Vec::new(), cut: mid_line };
        while excerpt.end < self.size && excerpt.end - start < budget {
            let chunk = self.bytes(excerpt.end, self.size.min(excerpt.end + CHUNK))?;
            let mut rest = &chunk[..];
            while let Some(at) = memchr(b'\n', rest) {
                line.extend(&rest[..at]);
                rest = &rest[at + 1..];
                excerpt.end += at as u64 + 1;
                excerpt.lines.push(line.finish(excerpt.end));
                if excerpt.lines.len() == count {
                    return Ok(excerpt);
                }
            }
            line.extend(rest);
            excerpt.end += rest.len() as u64;
            if chunk.is_empty() {
                break;
            }
        }
        if !line.kept.is_empty() {
            excerpt.unfinished_from = Some(excerpt.end - line.kept.len() as u64);
            excerpt.lines.push(line.finish(excerpt.end));
        }
        Ok(excerpt)
    }

    /// The offset of the nearest match of `text`, in any case.
    fn find(&self, text: &str, from: u64, backwards: bool) -> io::Result<Option<u64>> {
        let pattern = RegexBuilder::new(&regex::escape(text))
            .case_insensitive(true)
            .build()
            .map_err(io::Error::other)?;
        // A match may run on into the next stride, and be longer in another case.
        let overlap = 4 * text.len() as u64;
        if backwards {
            self.find_before(&pattern, from, overlap)
        } else {
            self.find_after(&pattern, from, overlap)
        }
    }

    fn find_before(&self, pattern: &Regex, mut end: u64, overlap: u64) -> io::Result<Option<u64>> {
        while end > 0 {
            let start = end.saturating_sub(STRIDE);
            let bytes = self.bytes(start, self.size.min(end + overlap))?;
            let offsets = pattern.find_iter(&bytes).map(|found| start + found.start() as u64);
            if let Some(offset) = offsets.take_while(|&offset| offset < end).last() {
                return Ok(Some(offset));
            }
            end = start;
        }
        Ok(None)
    }

    fn find_after(&self, pattern: &Regex, mut start: u64, overlap: u64) -> io::Result<Option<u64>> {
        while start < self.size {
            let end = self.size.min(start + STRIDE);
            let bytes = self.bytes(start, self.size.min(end + overlap))?;
            if let Some(offset) = pattern.find(&bytes).map(|found| start + found.start() as u64)
                && offset < end
            {
                return Ok(Some(offset));
            }
            start = end;
        }
        Ok(None)
    }
}

/// The end of the line that is being read.
struct PartialLine {
    offset: u64,
    kept: Vec<u8>,
    /// Its beginning is missing.
    cut: bool,
}

impl PartialLine {
    fn extend(&mut self, bytes: &[u8]) {
        self.kept.extend(bytes);
        if self.kept.len() > LONGEST_LINE {
            let excess = self.kept.len() - LONGEST_LINE;
            // What a carriage return has overwritten is no loss.
            let redraw = memchr(b'\r', &self.kept[excess..self.kept.len() - 1]);
            self.cut = redraw.is_none();
            self.kept.drain(..excess + redraw.map_or(0, |at| at + 1));
        }
    }

    fn finish(&mut self, next_offset: u64) -> LogLine {
        let redrawn = memrchr(b'\r', self.kept.trim_ascii_end()).is_some();
        let mark = if self.cut && !redrawn { "..." } else { "" };
        let line = LogLine { offset: self.offset, text: format!("{mark}{}", clean(&self.kept)) };
        self.kept.clear();
        self.offset = next_offset;
        self.cut = false;
        line
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use tempfile::NamedTempFile;

    use super::*;

    fn file(content: &[u8]) -> NamedTempFile {
        let mut file = NamedTempFile::new().unwrap();
        file.write_all(content).unwrap();
        file
    }

    fn excerpt(file: &NamedTempFile, place: LogPlace, lines: usize) -> Excerpt {
        match read(&LogRequest { path: file.path().into(), place, lines }) {
            Log::Read(excerpt) => excerpt,
            other => panic!("{other:?}"),
        }
    }

    fn texts(excerpt: &Excerpt) -> Vec<&str> {
        excerpt.lines.iter().map(|line| line.text.as_str()).collect()
    }

    #[test]
    fn the_tail_is_the_same_with_or_without_a_last_newline() {
        for (content, unfinished_from) in [(&b"a\n\nb\nc\n"[..], None), (b"a\n\nb\nc", Some(5))] {
            let tail = excerpt(&file(content), LogPlace::End, 3);
            assert_eq!((texts(&tail), tail.unfinished_from), (vec!["", "b", "c"], unfinished_from));
        }
        let empty = file(b"");
        let modified = Some(fs::metadata(empty.path()).unwrap().modified().unwrap().into());
        assert_eq!(excerpt(&empty, LogPlace::End, 3), Excerpt { modified, ..Excerpt::default() });
    }

    #[test]
    fn a_huge_single_line_costs_only_its_end() {
        let huge = file(b"");
        huge.as_file().write_all_at(b"the end", 2 << 30).unwrap();
        let tail = excerpt(&huge, LogPlace::End, 100);
        assert_eq!(texts(&tail), ["...the end"]);
        assert!(tail.end - tail.start() < 2 << 20);
    }

    #[test]
    fn a_long_progress_bar_is_one_whole_line() {
        let content = format!("start\n{}\r100%\nend\n", "\r 42% ......".repeat(20_000));
        assert_eq!(
            texts(&excerpt(&file(content.as_bytes()), LogPlace::End, 9)),
            ["start", "100%", "end"]
        );
    }

    #[test]
    fn a_search_goes_through_the_whole_file_in_either_direction() {
        let log =
            file(format!("a\nFirst NaN\n{}second nan\nz\n", "filler\n".repeat(400_000)).as_bytes());
        let search = |from, backwards| {
            excerpt(&log, LogPlace::Match { text: "nan".into(), from, backwards }, 3)
        };
        assert_eq!(texts(&search(12, false)), ["filler", "second nan", "z"]);
        assert_eq!(texts(&search(2_000_000, true)), ["a", "First NaN", "filler"]);
        assert_eq!(search(2, true).found, None);
    }

    #[test]
    fn what_is_not_a_readable_file_says_why() {
        let folder = tempfile::tempdir().unwrap();
        nix::unistd::mkfifo(&folder.path().join("fifo"), nix::sys::stat::Mode::S_IRWXU).unwrap();
        let read = |name: &str| read(&LogRequest::tail(folder.path().join(name)));
        assert_eq!(read("fifo"), Log::Unreadable("it is not a regular file".into()));
        assert_eq!(read("none"), Log::Missing { folder_exists: true });
        assert_eq!(read("no/folder"), Log::Missing { folder_exists: false });
    }
}
