//! Lists the logs of launches by name. It reads both of the orders in which idr_pytools has
//! written the parts of a name, and sorts by the time in them.

use std::fs;
use std::io::{self, ErrorKind};

use regex::Regex;
use wildmatch::WildMatch;

pub const FOLDER: &str = "./slurm/log";

/// The names that end in `.out` or `.err`, in order of time.
pub fn find(name: Option<&str>, contains: Option<&str>) -> io::Result<Vec<String>> {
    let entries = match fs::read_dir(FOLDER) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    choose(entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok()), name, contains)
        .map_err(io::Error::other)
}

fn choose(
    files: impl Iterator<Item = String>,
    name: Option<&str>,
    contains: Option<&str>,
) -> Result<Vec<String>, regex::Error> {
    const TIME: &str = r"(\d{4}-\d\d-\d\d_\d\d[:.]\d\d[:.]\d\d)";
    let time_first =
        Regex::new(&format!(r"_{TIME}_\d+tasks_\d+nodes_(\d+)(?:_(\d+))?\.(?:out|err)$"))?;
    let id_first = Regex::new(&format!(r"_(\d+)_\d+nodes_\d+tasks_{TIME}\.(?:out|err)$"))?;
    let name = WildMatch::new(&name.unwrap_or("*").replace(['/', '\\'], "_"));
    let pattern = WildMatch::new(&format!("*{}*", contains.unwrap_or("")));
    // A number is an id, which must not match a longer one.
    let number =
        contains.filter(|text| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()));
    let holds = |rest: &str| {
        number.map_or_else(
            || pattern.matches(rest),
            |number| rest.split(|c: char| !c.is_ascii_digit()).any(|digits| digits == number),
        )
    };
    let order = |file: &str| {
        let number = |text: &str| text.parse::<u64>().unwrap_or(0);
        let first = time_first.captures(file).map(|parts| {
            (
                parts[1].replace('.', ":"),
                number(&parts[2]),
                parts.get(3).map(|task| number(task.as_str())),
            )
        });
        first.or_else(|| {
            id_first
                .captures(file)
                .map(|parts| (parts[2].replace('.', ":"), number(&parts[1]), None))
        })
    };
    let wanted = |file: &String| {
        file.rsplit_once('@').is_some_and(|(own, rest)| name.matches(own) && holds(rest))
    };
    let mut found: Vec<_> =
        files.filter(wanted).filter_map(|file| Some((order(&file)?, file))).collect();
    found.sort();
    Ok(found.into_iter().map(|(_, file)| file).collect())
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
