//! Reads what `scontrol show` prints.

mod groups;
mod nodes;
mod partitions;
mod reservations;
mod settings;

pub use self::groups::{groups, rewritten_groups};
pub use self::nodes::nodes;
pub use self::partitions::partitions;
pub use self::reservations::reservations;
pub use self::settings::settings;
use super::values;
use crate::model::interned::Interned;
use crate::model::listing::Listing;
use crate::model::policy::Access;

const REASON: &str = " Reason=";
/// Keys whose values are an administrator's free text. They come last in a node's record.
const FREE_TEXT: [&str; 3] = [REASON, " Comment=", " Extra="];

/// The most keys that are read from one record, which bounds the cost of looking one up.
const MOST_KEYS: usize = 1000;

/// One `--oneliner` record of `Key=value` words.
struct Record<'a> {
    pairs: Vec<(&'a str, &'a str)>,
    /// All that comes before the free text.
    fixed: &'a str,
    free_text: &'a str,
}

impl<'a> Record<'a> {
    fn new(text: &'a str) -> Self {
        let (fixed, free_text) = text.split_at(first_of(&FREE_TEXT, text));
        let pairs = fixed.split_ascii_whitespace().filter_map(|word| word.split_once('='));
        Self { pairs: pairs.take(MOST_KEYS).collect(), fixed, free_text }
    }

    fn get(&self, wanted: &str) -> &'a str {
        self.pairs.iter().find(|(key, _)| *key == wanted).map_or("", |(_, value)| value)
    }

    fn optional(&self, key: &str) -> Option<Interned> {
        values::word(self.get(key).as_bytes())
    }

    fn count(&self, key: &str) -> Option<u32> {
        values::count(self.get(key))
    }

    /// A name without the id that follows it.
    fn name(&self, key: &str) -> Option<Interned> {
        self.optional(key).map(|name| without_id(&name).into())
    }

    fn list(&self, key: &str) -> Vec<Interned> {
        match self.optional(key) {
            Some(list) => list.split(',').map(Into::into).collect(),
            None => Vec::new(),
        }
    }

    fn access(&self, allow: &str, deny: &str) -> Access {
        match (self.get(allow), self.list(deny)) {
            ("" | "ALL", denied) if !denied.is_empty() => Access::Except(denied),
            ("" | "ALL", _) => Access::All,
            _ => Access::Only(self.list(allow)),
        }
    }
}

/// Where the first of these keys stands in the text, or the text's end if none does.
fn first_of(keys: &[&str], text: &str) -> usize {
    keys.iter().filter_map(|key| text.find(key)).min().unwrap_or(text.len())
}

/// Drops the id that `scontrol` puts after a name, as in `alice(1001)`.
pub fn without_id(name: &str) -> &str {
    name.split_once('(').map_or(name, |(name, _)| name)
}

/// Reads each record with `read`. A record runs from a line that opens with one of `starts` to the
/// next such line, since free text may hold newlines.
fn records<T>(
    stdout: &[u8],
    starts: &[&str],
    mut read: impl FnMut(&Record<'_>) -> Option<T>,
) -> Listing<T> {
    let text = String::from_utf8_lossy(stdout);
    let line_starts = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1));
    let bounds: Vec<usize> = line_starts
        .filter(|&at| starts.iter().any(|start| text[at..].starts_with(start)))
        .chain([text.len()])
        .collect();
    let mut listing = Listing::default();
    for span in bounds.windows(2) {
        match read(&Record::new(&text[span[0]..span[1]])) {
            Some(row) => listing.rows.push(row),
            None => listing.broken_rows += 1,
        }
    }
    // Lines before the first record are a site's banner, but with no record they may be anything.
    let is_expected = |line: &str| line.starts_with("No ") || line.contains("Association");
    if bounds.len() == 1 && !text.lines().any(is_expected) {
        listing.stray_lines = text.lines().count();
    }
    listing
}

impl Record<'_> {
    /// Writes it again, with only the values that `keep` gives, and no free text.
    fn rewritten(&self, keep: &mut impl FnMut(&str, &str) -> Option<String>) -> String {
        let mut words = Vec::new();
        for (key, value) in &self.pairs {
            if let Some(value) = keep(key, value) {
                words.push(format!("{key}={value}"));
            }
        }
        if self.free_text.contains(REASON) {
            words.push("Reason=(withheld)".to_owned());
        }
        words.join(" ")
    }
}

/// Writes nodes, partitions or reservations again, with only the values that `keep` gives.
pub fn rewritten(stdout: &[u8], mut keep: impl FnMut(&str, &str) -> Option<String>) -> String {
    let line = |record: &Record<'_>| Some(record.rewritten(&mut keep) + "\n");
    records(stdout, &["NodeName=", "PartitionName=", "ReservationName="], line).rows.concat()
}

/// Writes nodes or partitions again, with only these keys and the reason why a node is out of service.
pub fn only(stdout: &[u8], is_kept: impl Fn(&str) -> bool) -> String {
    let line = |record: &Record<'_>| {
        let kept = record.pairs.iter().filter(|(key, _)| is_kept(key));
        let words: Vec<String> = kept.map(|(key, value)| format!("{key}={value}")).collect();
        let reason = nodes::node_reason(record.free_text).map(|reason| format!("{REASON}{reason}"));
        Some(format!("{}{}\n", words.join(" "), reason.unwrap_or_default()))
    };
    records(stdout, &["NodeName=", "PartitionName="], line).rows.concat()
}
