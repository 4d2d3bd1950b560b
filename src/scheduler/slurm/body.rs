//! Finds the rows in what a command printed. A reply that is cut short, or is not the one asked for,
//! must fail: it would otherwise read as a queue with fewer jobs.

use super::command::Tool;
use super::frame::ReplyLayout;
use crate::query::{Failure, FailureKind};

// With the limit on a reply's bytes, these bound the memory that parsing takes.
const MOST_LINES: usize = 2_000_000;
const LONGEST_LINE: usize = 1 << 20;

/// Checks that a reply is whole, and gives what follows its heading, if it has one. Whatever comes
/// before the heading is a site's banner.
pub fn of<'a>(tool: Tool, layout: &ReplyLayout, stdout: &'a [u8]) -> Result<&'a [u8], Failure> {
    let failure = |kind, what: &str| Failure { kind, message: format!("{} {what}", tool.name()) };
    let LineCount { lines, longest, unfinished } = LineCount::of(stdout);
    if lines > MOST_LINES {
        return Err(failure(
            FailureKind::TooWide,
            &format!("printed more than {MOST_LINES} lines"),
        ));
    }
    if longest > LONGEST_LINE {
        return Err(failure(FailureKind::Outage, "printed a line of more than 1 MiB"));
    }
    // A wrapper may sign off with a colour code, or a blank, and no newline.
    let is_sign_off = unfinished.first().is_none_or(|byte| b"\x1b \t\r".contains(byte));
    if !is_sign_off || layout.ends_inside_a_row(stdout) {
        return Err(failure(FailureKind::Outage, "stopped in the middle of a row"));
    }
    layout.after_heading(stdout).ok_or_else(|| foreign(tool, stdout))
}

/// The number and the size of a reply's lines.
struct LineCount<'a> {
    lines: usize,
    /// The length of the longest line, ended or not.
    longest: usize,
    /// What follows the last newline.
    unfinished: &'a [u8],
}

impl<'a> LineCount<'a> {
    fn of(stdout: &'a [u8]) -> Self {
        let mut lines = 0;
        let mut longest = 0;
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', stdout) {
            lines += 1;
            longest = longest.max(end - start);
            start = end + 1;
        }
        let unfinished = &stdout[start..];
        Self { lines, longest: longest.max(unfinished.len()), unfinished }
    }
}

/// The failure for a reply that is not in the format asked for. It quotes how the reply begins.
pub fn foreign(tool: Tool, stdout: &[u8]) -> Failure {
    let printed = match stdout.trim_ascii() {
        [] => "nothing".into(),
        text => format!("{:?}", String::from_utf8_lossy(&text[..text.len().min(60)])),
    };
    Failure {
        kind: FailureKind::Outage,
        message: format!(
            "{} did not print the format it was asked for, but {printed}; if it is a wrapper, \
             name the real one under [commands]",
            tool.name(),
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADING: &str = "ID\x1fNAME~T\n";

    fn body(reply: &str) -> Result<String, Failure> {
        let layout = ReplyLayout { headed: true, ..ReplyLayout::new(&["Id"], &["Name"], "T") };
        let body = of(Tool::Squeue, &layout, reply.as_bytes());
        body.map(|body| String::from_utf8_lossy(body).into())
    }

    #[test]
    fn a_banner_over_an_empty_queue_is_an_empty_queue() {
        assert_eq!(body(&format!("| Welcome |\n12 days to go\n\x1b[0m{HEADING}")).unwrap(), "");
    }

    #[test]
    fn silence_is_not_an_empty_queue() {
        assert!(body("").unwrap_err().message.contains("but nothing"));
        assert!(body("7\x1ftrain~T\n").unwrap_err().message.contains("did not print the format"));
    }

    #[test]
    fn a_reply_that_stops_inside_a_row_fails() {
        let row = "77\x1ftwo\n lines~T\n";
        for length in 1..row.len() {
            let error = body(&format!("{HEADING}{}", &row[..length])).unwrap_err();
            assert_eq!(error.message, "squeue stopped in the middle of a row", "{length}");
        }
        assert!(body(&format!("{HEADING}{row}Goodbye\n\x1b[0m")).is_ok());
    }

    #[test]
    fn a_flood_is_refused_before_it_is_parsed() {
        assert!(body(&"\n".repeat(MOST_LINES + 1)).unwrap_err().message.contains("2000000 lines"));
        assert!(body(&"x".repeat(LONGEST_LINE + 1)).unwrap_err().message.contains("1 MiB"));
    }
}
