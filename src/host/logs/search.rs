//! Lists the logs of launches by name. It reads both of the orders in which idr_pytools has
//! written the parts of a name, and sorts by the time in them.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result};
use regex::Regex;
use wildmatch::WildMatch;

use crate::host::launch_folders::{self, LOGS, USUAL, is_anothers};

/// The paths that end in `.out` or `.err`, in order of time.
pub fn find(name: Option<&str>, contains: Option<&str>) -> Result<Vec<String>> {
    let mut paths = logs_under(Path::new(USUAL))?;
    paths.extend(logs_under(&launch_folders::personal())?);
    Ok(choose(paths.into_iter(), name, contains)?)
}

fn logs_under(parent: &Path) -> Result<Vec<String>> {
    let folder = Path::new(".").join(parent).join(LOGS);
    let entries = match fs::read_dir(&folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        // A colleague's folder that is closed holds no logs of this user's.
        Err(error) if error.kind() == ErrorKind::PermissionDenied && is_anothers(&folder) => {
            return Ok(Vec::new());
        }
        entries => entries.with_context(|| format!("cannot list {}", folder.display()))?,
    };
    Ok(entries.filter_map(|entry| entry.ok()?.path().into_os_string().into_string().ok()).collect())
}

fn choose(
    paths: impl Iterator<Item = String>,
    name: Option<&str>,
    contains: Option<&str>,
) -> Result<Vec<String>, regex::Error> {
    let formats = NameFormats::new()?;
    let name = WildMatch::new(&name.unwrap_or("*").replace(['/', '\\'], "_"));
    let part = NamePart::new(contains.unwrap_or(""));
    let mut found = Vec::new();
    for path in paths {
        let file = path.rsplit('/').next().unwrap_or_default();
        if let Some((own, rest)) = file.rsplit_once('@')
            && name.matches(own)
            && part.is_in(rest)
            && let Some(order) = formats.order_of(file)
        {
            found.push((order, path));
        }
    }
    found.sort();
    Ok(found.into_iter().map(|(_, path)| path).collect())
}

/// What a log's name must hold after its `@`.
enum NamePart<'a> {
    /// An id, which must not match a longer one.
    Number(&'a str),
    Pattern(WildMatch),
}

impl<'a> NamePart<'a> {
    fn new(text: &'a str) -> Self {
        if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()) {
            Self::Number(text)
        } else {
            Self::Pattern(WildMatch::new(&format!("*{text}*")))
        }
    }

    fn is_in(&self, name: &str) -> bool {
        match self {
            Self::Number(number) => {
                name.split(|c: char| !c.is_ascii_digit()).any(|digits| digits == *number)
            }
            Self::Pattern(pattern) => pattern.matches(name),
        }
    }
}

/// The parts of a log's name that it is sorted by.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct LogOrder {
    time: String,
    job: u64,
    task: Option<u64>,
}

/// The two orders in which the parts of a name have been written.
struct NameFormats {
    time_first: Regex,
    id_first: Regex,
}

impl NameFormats {
    fn new() -> Result<Self, regex::Error> {
        const TIME: &str = r"(?<time>\d{4}-\d\d-\d\d_\d\d[:.]\d\d[:.]\d\d)";
        Ok(Self {
            time_first: Regex::new(&format!(
                r"_{TIME}_\d+tasks_\d+nodes_(?<job>\d+)(?:_(?<task>\d+))?\.(?:out|err)$"
            ))?,
            id_first: Regex::new(&format!(r"_(?<job>\d+)_\d+nodes_\d+tasks_{TIME}\.(?:out|err)$"))?,
        })
    }

    /// Gives `None` for a name in neither format.
    fn order_of(&self, file: &str) -> Option<LogOrder> {
        let parts = self.time_first.captures(file).or_else(|| self.id_first.captures(file))?;
        Some(LogOrder {
            time: parts["time"].replace('.', ":"),
            job: parts["job"].parse().unwrap_or(0),
            task: parts.name("task").map(|task| task.as_str().parse().unwrap_or(0)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILES: [&str; 5] = [
        "b@X_99_1nodes_4tasks_2024-10-01_09.00.00.out",
        "a@X_2025-02-12_22:01:00_8tasks_1nodes_999.out",
        "a@X_2025-02-12_22:01:00_8tasks_2nodes_1000_2.out",
        "a@X_2025-02-12_22:01:00_8tasks_2nodes_1000_10.out",
        "ab@X_100_1nodes_4tasks_2025-02-12_22.01.30.out",
    ];

    fn found(name: Option<&str>, contains: Option<&str>) -> Vec<String> {
        choose(
            FILES.iter().rev().chain(&["notes.txt"]).map(|&file| file.to_owned()),
            name,
            contains,
        )
        .unwrap()
    }

    #[test]
    fn both_formats_sort_by_time_and_then_by_number() {
        assert_eq!(found(None, None), FILES);
    }

    #[test]
    fn a_name_is_whole_and_an_id_matches_no_longer_one() {
        assert_eq!(found(Some("a"), Some("02-12_22:*1node")), [FILES[1]]);
        assert_eq!(found(None, Some("99")), [FILES[0]]);
    }
}
