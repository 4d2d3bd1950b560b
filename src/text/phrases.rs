//! Counts and sentences that many messages share.

/// A count with its noun: `1 job`, `2 jobs`.
pub fn plural(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The warning that some rows of a reply could not be read, if there are any.
pub fn unreadable(count: usize, tool: &str) -> Option<String> {
    if count == 0 {
        return None;
    }
    Some(format!("{} from {tool} could not be read", plural(count as u64, "row")))
}

/// A number of hours, with fewer decimals the larger it is: `0.25`, `12.5`, `340`.
pub fn hours(hours: f64) -> String {
    let decimals = if hours < 1.0 {
        2
    } else if hours < 100.0 {
        1
    } else {
        0
    };
    format!("{hours:.decimals$}")
}

/// The sentence that names what could not be checked, if there is anything.
pub fn unchecked(gaps: &[String]) -> Option<String> {
    if gaps.is_empty() {
        return None;
    }
    Some(format!("Could not check {}.", gaps.join("; ")))
}
