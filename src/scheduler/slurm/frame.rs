//! Cuts a reply into rows and fields. Slurm escapes nothing, so each field that can hold a
//! user's text ends with a token that is random for every call.

use std::borrow::Cow;

use memchr::memmem::Finder;

use crate::model::listing::Listing;

const SEPARATOR: u8 = 0x1f;
/// A reply is drained in pieces of at least this many bytes, since each drain moves the rest.
const SMALLEST_PIECE: usize = 3 << 20;

/// How a reply is laid out. Recordings store it, so a reply is always read as it was asked for.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct ReplyLayout {
    pub columns: Vec<String>,
    /// This many leading columns have a fixed grammar, and end with the byte 0x1F.
    pub plain: usize,
    /// Ends each of the other columns.
    pub token: String,
    /// The rows follow a heading, which shows that the command has answered even if there are none.
    pub headed: bool,
}

/// Where a named column is, if the reply has it.
#[derive(Debug, Clone, Copy)]
pub struct ReplyColumn(Option<usize>);

impl ReplyColumn {
    pub fn is_present(self) -> bool {
        self.0.is_some()
    }
}

/// The fields of one row, borrowed from the reply.
#[derive(Default)]
pub struct ReplyRow<'a> {
    fields: Vec<&'a [u8]>,
    /// The leading fields again, as far as they are UTF-8. They are checked together, which is quicker.
    checked: Vec<&'a str>,
}

impl<'a> ReplyRow<'a> {
    /// A field as it was printed. It is empty if the column is missing.
    pub fn bytes(&self, column: ReplyColumn) -> &'a [u8] {
        column.0.and_then(|index| self.fields.get(index)).copied().unwrap_or_default()
    }

    /// A field of free text, with any bytes that are not UTF-8 replaced.
    pub fn text(&self, column: ReplyColumn) -> Cow<'a, str> {
        match self.utf8(column) {
            Some(text) => text.into(),
            None => String::from_utf8_lossy(self.bytes(column)),
        }
    }

    /// A field with a fixed grammar. It is empty if the column is missing or is not UTF-8.
    pub fn get(&self, column: ReplyColumn) -> &'a str {
        self.utf8(column).unwrap_or_default()
    }

    fn utf8(&self, column: ReplyColumn) -> Option<&'a str> {
        let checked = column.0.and_then(|index| self.checked.get(index));
        checked.copied().or_else(|| std::str::from_utf8(self.bytes(column)).ok())
    }
}

impl ReplyLayout {
    /// A layout of `plain` columns and then `text` columns, whose token is made from `nonce`.
    pub fn new(plain: &[&str], text: &[&str], nonce: &str) -> Self {
        Self {
            columns: plain.iter().chain(text).map(|&name| name.to_owned()).collect(),
            plain: plain.len(),
            token: format!("~{nonce}"),
            headed: false,
        }
    }

    /// The layout of the tools that end every field with `|`.
    pub(super) fn barred(columns: &[&str]) -> Self {
        Self { token: "|".into(), ..Self::new(&[], columns, "") }
    }

    /// The `--Format` of `squeue` and `sinfo`. Without `:0`, they cut each field at 20 bytes.
    pub(super) fn format_option(&self) -> String {
        let fields = self
            .columns
            .iter()
            .enumerate()
            .map(|(index, name)| format!("{name}:0{}", self.end_of(index)));
        format!("--Format={}", fields.collect::<Vec<_>>().join(","))
    }

    /// A row as Slurm would print it, from the value of each column.
    pub fn line(&self, mut value: impl FnMut(&str) -> String) -> String {
        let mut line = String::new();
        for (index, column) in self.columns.iter().enumerate() {
            line += &value(column);
            line += self.end_of(index);
        }
        line + "\n"
    }

    /// What ends the column at this index.
    fn end_of(&self, index: usize) -> &str {
        if index < self.plain { "\x1f" } else { &self.token }
    }

    pub(super) fn column(&self, name: &str) -> ReplyColumn {
        ReplyColumn(self.columns.iter().position(|column| column == name))
    }

    /// Skips the heading and any lines before it. It gives `None` if the heading is missing.
    pub(super) fn after_heading<'a>(&self, mut input: &'a [u8]) -> Option<&'a [u8]> {
        if !self.headed {
            return Some(input);
        }
        let token = Finder::new(&self.token);
        loop {
            let (line, rest) = input.split_at(memchr::memchr(b'\n', input)? + 1);
            if self.is_heading(line, &token) {
                return Some(rest);
            }
            input = rest;
        }
    }

    /// Whether the line has every column, and a title in place of the first number.
    fn is_heading(&self, line: &[u8], token: &Finder<'_>) -> bool {
        let first_end = memchr::memchr(SEPARATOR, line).or_else(|| token.find(line));
        let is_titled =
            first_end.and_then(|end| line[..end].last()).is_some_and(u8::is_ascii_alphabetic);
        let fields = memchr::memchr_iter(SEPARATOR, line).count() + token.find_iter(line).count();
        is_titled && fields == self.columns.len()
    }

    /// Whether the last row has been begun and not ended. A name may hold newlines, so they cannot tell.
    pub(super) fn ends_inside_a_row(&self, input: &[u8]) -> bool {
        if self.plain == 0 {
            return false;
        }
        let Some(last_token) = memchr::memmem::rfind(input, self.token.as_bytes()) else {
            return input.contains(&SEPARATOR);
        };
        let tail = &input[last_token + self.token.len()..];
        tail.contains(&SEPARATOR) || !tail.contains(&b'\n')
    }

    /// Reads each row with `read`, and counts those that it or the framing rejects.
    pub(super) fn rows<'a, T>(
        &self,
        input: &'a [u8],
        read: impl FnMut(&ReplyRow<'a>) -> Option<T>,
    ) -> Listing<T> {
        let mut listing = Listing::default();
        self.add_rows(input, read, &mut listing);
        listing.rows.shrink_to_fit();
        listing
    }

    fn add_rows<'a, T>(
        &self,
        mut input: &'a [u8],
        mut read: impl FnMut(&ReplyRow<'a>) -> Option<T>,
        listing: &mut Listing<T>,
    ) {
        let token = Finder::new(&self.token);
        let mut row = ReplyRow::default();
        let mut texts = Vec::new();
        while let Some(rest) = self.cut_texts(&token, input, &mut texts) {
            input = rest;
            let (before, head) = split_before_row(texts[0], self.plain);
            count_unframed(before, listing);
            texts[0] = head;
            if self.cut_fields(&texts, &mut row)
                && let Some(value) = read(&row)
            {
                listing.rows.push(value);
            } else {
                listing.broken_rows += 1;
            }
        }
        if !self.token.is_empty() && token.find(input).is_some() {
            listing.broken_rows += 1;
        } else {
            count_unframed(input, listing);
        }
    }

    /// Reads rows as `rows` does, but shrinks the reply on the way, so that a large one and its
    /// rows are never both held whole.
    pub(super) fn drain_rows<T>(
        &self,
        mut input: Vec<u8>,
        mut read: impl FnMut(&ReplyRow<'_>) -> Option<T>,
    ) -> Listing<T> {
        let mut all = Listing::default();
        let piece = (input.len() / 8).max(SMALLEST_PIECE);
        while input.len() > piece {
            let length = self.end_of_row_after(&input, piece);
            self.add_rows(&input[..length], &mut read, &mut all);
            input.drain(..length);
            input.shrink_to_fit();
        }
        self.add_rows(&input, &mut read, &mut all);
        all.rows.shrink_to_fit();
        all
    }

    /// The first offset, from `least` on, at which a row ends. With no such row, it is the end.
    fn end_of_row_after(&self, input: &[u8], least: usize) -> usize {
        let token = Finder::new(&self.token);
        let mut texts = Vec::new();
        let mut rest = input;
        while input.len() - rest.len() < least {
            rest = self.cut_texts(&token, rest, &mut texts).unwrap_or_default();
        }
        input.len() - rest.len()
    }

    /// Puts one row's token-ended pieces in `texts`, and gives the rest of the input. The first
    /// piece also holds the plain columns.
    fn cut_texts<'a>(
        &self,
        token: &Finder<'_>,
        mut input: &'a [u8],
        texts: &mut Vec<&'a [u8]>,
    ) -> Option<&'a [u8]> {
        if self.token.is_empty() || self.columns.len() <= self.plain {
            return None;
        }
        texts.clear();
        for _ in self.plain..self.columns.len() {
            let (text, rest) = input.split_at(token.find(input)?);
            texts.push(text);
            input = &rest[self.token.len()..];
        }
        Some(input)
    }

    /// Fills `row` from one row's pieces, and says whether its first line has every plain column.
    fn cut_fields<'a>(&self, texts: &[&'a [u8]], row: &mut ReplyRow<'a>) -> bool {
        row.fields.clear();
        row.checked.clear();
        let head = texts[0];
        let head_text = std::str::from_utf8(head).ok();
        let mut start = 0;
        for _ in 0..self.plain {
            let length = head[start..].iter().position(|&byte| byte == SEPARATOR || byte == b'\n');
            let end = match length {
                Some(length) if head[start + length] == SEPARATOR => start + length,
                _ => return false,
            };
            row.fields.push(&head[start..end]);
            if let Some(text) = head_text {
                row.checked.push(&text[start..end]);
            }
            start = end + 1;
        }
        row.fields.push(&head[start..]);
        row.fields.extend(&texts[1..]);
        true
    }
}

/// Splits off the lines that come before a row. The row starts on the first line that holds all
/// its plain columns; any later newline belongs to its text.
fn split_before_row(head: &[u8], plain: usize) -> (&[u8], &[u8]) {
    let mut start = 0;
    while let Some(length) = memchr::memchr(b'\n', &head[start..]) {
        if plain > 0
            && memchr::memchr_iter(SEPARATOR, &head[start..start + length]).count() >= plain
        {
            break;
        }
        start += length + 1;
    }
    head.split_at(start)
}

/// Counts lines that belong to no whole row: as broken rows if they have fields, else as stray.
fn count_unframed<T>(bytes: &[u8], listing: &mut Listing<T>) {
    for line in bytes.split(|&byte| byte == b'\n') {
        if line.contains(&SEPARATOR) {
            listing.broken_rows += 1;
        } else if !line.trim_ascii().is_empty() && !line.starts_with(b"CLUSTER: ") {
            listing.stray_lines += 1;
        }
    }
}

#[cfg(test)]
impl ReplyLayout {
    /// A generated reply of one row, with the named fields filled in and the others empty.
    pub(super) fn print(&self, fields: &[(&str, &str)]) -> Vec<u8> {
        let given = |column: &str| fields.iter().rfind(|(name, _)| *name == column);
        self.line(|column| given(column).map_or("", |(_, value)| value).into()).into_bytes()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn read(input: &[u8]) -> Listing<(u32, Vec<u8>)> {
        let layout = ReplyLayout::new(&["Id", "State"], &["Name"], "TOKEN");
        let (id, name) = (layout.column("Id"), layout.column("Name"));
        layout.rows(input, |row| Some((row.get(id).parse().ok()?, row.bytes(name).to_vec())))
    }

    #[test]
    fn banners_are_not_rows() {
        let listing = read(b"CLUSTER: north\nWelcome!\n1\x1fR\x1fa~TOKEN\nBye\n");
        assert_eq!(listing.rows, [(1, b"a".to_vec())]);
        assert_eq!((listing.broken_rows, listing.stray_lines), (0, 2));
    }

    #[test]
    fn a_bad_row_is_counted_and_costs_no_other() {
        let listing =
            read(b"x\x1fR\x1fa~TOKEN\n7\x1fR\n2\x1fR\x1fb~TOKEN\n3\x1fc~TOKEN\n4\x1fR\x1fcut");
        assert_eq!(listing.rows, [(2, b"b".to_vec())]);
        assert_eq!(listing.broken_rows, 4);
    }

    #[test]
    fn a_large_reply_gives_the_same_rows_in_pieces() {
        let row =
            |id| format!("{id}\x1fR\x1f\n{}~TOKEN\nstray\nx\x1fR\x1f~TOKEN\n", "n".repeat(5000));
        let reply: String = (0..2000).map(row).collect();
        let layout = ReplyLayout::new(&["Id", "State"], &["Name"], "TOKEN");
        let (id, name) = (layout.column("Id"), layout.column("Name"));
        let drained = layout.drain_rows(reply.clone().into(), |row| {
            Some((row.get(id).parse().ok()?, row.bytes(name).to_vec()))
        });
        assert!(reply.len() > 3 * SMALLEST_PIECE && drained == read(reply.as_bytes()));
    }

    #[test]
    fn a_missing_column_reads_as_empty() {
        let layout = ReplyLayout::new(&["Id"], &["Name"], "TOKEN");
        let added_later = layout.column("Comment");
        assert_eq!(layout.rows(b"1\x1fa~TOKEN\n", |row| Some(row.get(added_later))).rows, [""]);
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn any_name_comes_back_whole(names in prop::collection::vec(
            prop::collection::vec(prop_oneof![Just(b'\n'), Just(SEPARATOR), Just(b'~'), any::<u8>()], 0..30), 0..6,
        )) {
            let reply: Vec<u8> = names.iter().flat_map(|name| [b"5\x1fR\x1f", &name[..], b"~TOKEN\n"].concat()).collect();
            let expected: Vec<_> = names.into_iter().map(|name| (5, name)).collect();
            prop_assert_eq!(read(&reply), Listing::from(expected));
        }
    }
}
