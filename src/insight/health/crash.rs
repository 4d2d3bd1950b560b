//! Follows errors through a log. One that ordinary output follows was survived, and is forgotten.

use super::rule::LogRule;
use crate::model::digest::Crash;
use crate::text::fit;

const TRACEBACK: &str = "Traceback (most recent call last)";

/// Whether a piece of a log is worth following line by line.
pub fn may_be_in(bytes: &[u8]) -> bool {
    LogRule::PossibleError.is_in(bytes)
}

/// Takes the next line of a log, and returns whether it is part of an error.
pub fn follow(state: &mut Option<Crash>, line: &str) -> bool {
    let line = RankLine::of(line);
    let was_certain = state.as_ref().is_some_and(|crash| crash.certain);
    if line.text.contains(TRACEBACK) && !was_certain {
        // PyTorch labels only a traceback that ends its process.
        let certain = line.labelled_by_torch;
        *state = Some(Crash { line: line.quoted(), certain, open: true, ..Crash::default() });
        return true;
    }
    match state {
        Some(crash) if crash.open => continue_traceback(crash, &line),
        Some(crash) if line.has(LogRule::TaskDied) => crash.certain = true,
        Some(crash) if crash.certain => return false,
        _ if line.has(LogRule::DeviceError) && !line.has(LogRule::Survived) => {
            let crash =
                state.get_or_insert_with(|| Crash { line: line.quoted(), ..Crash::default() });
            crash.uncaught |= crash.frames == 0;
        }
        Some(_) if line.has(LogRule::Aftermath) || line.is_blank() => {}
        _ => {
            *state = None;
            return false;
        }
    }
    true
}

/// Takes a line of a traceback. The first that is not part of a frame names the exception, and ends it.
fn continue_traceback(crash: &mut Crash, line: &RankLine<'_>) {
    let is_in_frame = line.text.starts_with([' ', '│', '╰']) || line.is_blank();
    if !is_in_frame {
        crash.line = line.quoted();
        crash.open = false;
    } else if line.text.contains(" in ") {
        crash.uncaught |= crash.frames == 0 && line.has(LogRule::OutermostFrame);
        crash.frames += 1;
    }
}

/// A line without the label of the rank that wrote it.
struct RankLine<'a> {
    text: &'a str,
    labelled_by_torch: bool,
}

impl<'a> RankLine<'a> {
    fn of(line: &'a str) -> Self {
        match LogRule::RankPrefix.find(line.as_bytes()) {
            Some(prefix) if !prefix[0].trim_ascii().is_empty() => {
                Self { text: &line[prefix[0].len()..], labelled_by_torch: prefix.get(1).is_some() }
            }
            _ => Self { text: line, labelled_by_torch: false },
        }
    }

    fn has(&self, rule: LogRule) -> bool {
        rule.is_in(self.text.as_bytes())
    }

    fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }

    fn quoted(&self) -> String {
        fit(self.text.trim(), 200, '~').into_owned()
    }
}
