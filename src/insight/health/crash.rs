//! Follows errors through a log. One that ordinary output follows was survived, and is forgotten.

use std::time::Duration;

use super::rule::LogRule;
use crate::insight::log_patterns::TRACEBACK_HEADING;
use crate::model::digest::Crash;
use crate::model::units::{Timestamp, between};
use crate::text::fit;

/// After a process has died, the others may print for this long, or this many lines of work, before
/// they wait for it. A job that prints more has gone on without it.
pub const TIME_TO_HANG: Duration = Duration::from_secs(30);
const WORK_BEFORE_A_HANG: u32 = 3;

/// Whether a piece of a log is worth following line by line.
pub fn may_be_in(bytes: &[u8]) -> bool {
    LogRule::PossibleError.is_in(bytes)
}

/// Whether any next line could change what is known of an error.
pub fn may_change(crash: &Crash) -> bool {
    !crash.certain || crash.open
}

/// Takes the label of a rank off a line.
pub fn without_rank(line: &str) -> &str {
    RankLine::of(line).text
}

/// Takes the next line of a log, written by `now`, and returns whether it is part of an error.
pub fn follow(state: &mut Option<Crash>, line: &str, now: Timestamp) -> bool {
    let line = RankLine::of(line);
    let was_certain = state.as_ref().is_some_and(|crash| crash.certain);
    if line.text.contains(TRACEBACK_HEADING) && !was_certain {
        // PyTorch labels only a traceback that ends its process.
        let certain = line.labelled_by_torch;
        *state = Some(Crash { line: line.quoted(), certain, open: true, ..Crash::default() });
        return true;
    }
    match state {
        Some(crash) if crash.open => continue_traceback(crash, &line),
        Some(crash) if line.has(LogRule::TaskDied) && crash.died_at.is_none() => {
            crash.certain = true
        }
        Some(crash) if crash.certain => return false,
        None | Some(Crash { died_at: None, .. })
            if line.has(LogRule::TaskDied) || line.has(LogRule::ProcessDied) =>
        {
            *state = Some(Crash { line: line.quoted(), died_at: Some(now), ..Crash::default() });
        }
        Some(Crash { died_at: Some(died_at), work_since, .. }) => {
            *work_since += u32::from(line.has(LogRule::AtWork));
            if *work_since > WORK_BEFORE_A_HANG || between(*died_at, now) > TIME_TO_HANG {
                *state = None;
            }
            return false;
        }
        _ if line.has(LogRule::DeviceError) && !line.has(LogRule::Survived) => {
            let crash =
                state.get_or_insert_with(|| Crash { line: line.quoted(), ..Crash::default() });
            crash.uncaught |= crash.frames == 0;
        }
        Some(_)
            if (line.has(LogRule::Aftermath) && !line.has(LogRule::AtWork)) || line.is_blank() => {}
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
        crash.uncaught &= !line.has(LogRule::OftenCaught);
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
