//! Reads a TOML file that a person wrote, with errors that give the file, the line and the fix.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};
use toml_parser::Source;
use toml_parser::lexer::TokenKind;

use crate::host::files;
use crate::model::error::{BadRequest, FilePlace, bad_request};
use crate::text::did_you_mean;

const LARGEST: u64 = 16 << 20;

pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T, BadRequest> {
    TomlFile::open(path)?.whole()
}

/// Reads the file that an option names. A fault that is at no line of the file is the option's.
pub fn read_for_option<T: DeserializeOwned>(path: &Path, option: &str) -> Result<T, BadRequest> {
    read(path).map_err(|problem| problem.or_option(option))
}

/// Reads text that is already at hand. `name` is what errors call it.
pub fn parse<T: DeserializeOwned>(name: &str, text: &str) -> Result<T, BadRequest> {
    TomlFile::of(name.into(), text.as_bytes())?.whole()
}

/// The text of a TOML file, which can tell the line of any byte in it.
pub struct TomlFile {
    name: PathBuf,
    text: String,
    /// Where each line but the last ends.
    breaks: Vec<usize>,
}

impl TomlFile {
    pub fn open(path: &Path) -> Result<Self, BadRequest> {
        let bytes = files::read(path, LARGEST)
            .map_err(|error| bad_request!("cannot read {}: {error}", path.display()))?;
        Self::of(path.to_owned(), &bytes)
    }

    fn of(name: PathBuf, bytes: &[u8]) -> Result<Self, BadRequest> {
        let bytes = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes);
        let text = std::str::from_utf8(bytes).map_err(|error| {
            let line = 1 + memchr::memchr_iter(b'\n', &bytes[..error.valid_up_to()]).count();
            BadRequest::from("this is not UTF-8 text; save the file as UTF-8")
                .at(FilePlace { file: name.clone(), line })
        })?;
        // A line break inside a string must not depend on the editor either.
        let text = text.replace("\r\n", "\n");
        Ok(Self { name, breaks: memchr::memchr_iter(b'\n', text.as_bytes()).collect(), text })
    }

    /// Finds where a list has more than `most` values, without the memory that parsing them takes.
    pub fn check_lists(&self, most: u64) -> Result<(), BadRequest> {
        let mut commas = 0;
        for token in Source::new(&self.text).lex() {
            commas += u64::from(token.kind() == TokenKind::Comma);
            if commas > most {
                let problem = format!("its lists have more than {most} values, which is the limit");
                return Err(BadRequest::from(problem).at(self.place(token.span().start())));
            }
        }
        Ok(())
    }

    /// Whether the word stands anywhere as a key, or in the heading of a table.
    pub fn may_have_key(&self, key: &str) -> bool {
        let source = Source::new(&self.text);
        let is_key = |token| {
            source.get(token).is_some_and(|raw| raw.as_str().trim_matches(['"', '\'']) == key)
        };
        source.lex().any(is_key)
    }

    fn line(&self, offset: usize) -> usize {
        1 + self.breaks.partition_point(|&end| end < offset)
    }

    pub fn place(&self, offset: usize) -> FilePlace {
        FilePlace { file: self.name.clone(), line: self.line(offset) }
    }

    /// Blames the line that holds the byte at `offset`.
    pub fn error(&self, offset: usize, problem: &str) -> BadRequest {
        let line = self.text.lines().nth(self.line(offset) - 1).unwrap_or_default();
        bad_request!("{problem}{}{}", pasted_character_hint(line), dotted_name_hint(line))
            .at(self.place(offset))
    }

    fn explain(&self, error: &toml::de::Error, otherwise_at: usize) -> BadRequest {
        self.error(error.span().map_or(otherwise_at, |span| span.start), &reworded(error.message()))
    }

    fn whole<T: DeserializeOwned>(&self) -> Result<T, BadRequest> {
        toml::from_str(&self.text).map_err(|error| self.explain(&error, 0))
    }

    /// Parses the file's values with their places, for a reader that takes them apart itself.
    pub fn table(&self) -> Result<Spanned<DeTable<'_>>, BadRequest> {
        DeTable::parse(&self.text).map_err(|error| self.explain(&error, 0))
    }

    pub fn value<T: DeserializeOwned>(&self, value: Spanned<DeValue<'_>>) -> Result<T, BadRequest> {
        let start = value.span().start;
        T::deserialize(ValueDeserializer::from(value)).map_err(|error| self.explain(&error, start))
    }

    pub fn as_table<'a>(
        &self,
        value: Spanned<DeValue<'a>>,
        advice: &str,
    ) -> Result<Spanned<DeTable<'a>>, BadRequest> {
        let span = value.span();
        match value.into_inner() {
            DeValue::Table(table) => Ok(Spanned::new(span, table)),
            _ => Err(self.error(span.start, advice)),
        }
    }

    pub fn check_keys(&self, table: &DeTable<'_>, valid: &[&str]) -> Result<(), BadRequest> {
        match table.keys().find(|key| !valid.contains(&key.get_ref().as_ref())) {
            Some(key) => Err(self.error(key.span().start, &unknown("key", key.get_ref(), valid))),
            None => Ok(()),
        }
    }
}

/// Turns serde's "unknown field `x`, expected one of `a`, `b`" into a suggestion.
fn reworded(message: &str) -> String {
    for (opening, noun) in [("unknown field `", "key"), ("unknown variant `", "name")] {
        if let Some(rest) = message.strip_prefix(opening)
            && let Some((wrong, expected)) = rest.rsplit_once("`, expected ")
        {
            let valid: Vec<&str> = expected.split('`').skip(1).step_by(2).collect();
            return unknown(noun, wrong, &valid);
        }
    }
    message
        .trim()
        .replace('\n', "; ")
        .replace("expected u32", "expected a whole number")
        .replace("expected f64", "expected a number")
}

fn unknown(noun: &str, wrong: &str, valid: &[&str]) -> String {
    format!(
        "unknown {noun} {wrong:?}{}; the choices are {}",
        did_you_mean(wrong, valid.iter().copied()),
        valid.join(", ")
    )
}

/// TOML reads `[hosts.login.example.org]` as tables within tables.
fn dotted_name_hint(line: &str) -> String {
    let heading = line.trim().strip_prefix('[').and_then(|rest| rest.split(']').next());
    match heading.and_then(|heading| heading.split_once('.')) {
        Some((table, name)) if name.contains('.') && !name.contains(['"', '\'']) => {
            format!("; a name with dots goes in quotes, as in [{table}.\"{name}\"]")
        }
        _ => String::new(),
    }
}

/// Points out a character that only looks like one of TOML's, as text copied from a web page or a
/// document often holds.
fn pasted_character_hint(line: &str) -> String {
    let looks_alike =
        |c: &char| !c.is_ascii() && (c.is_whitespace() || "\u{200b}\u{feff}‘’“”".contains(*c));
    let Some(found) = line.chars().find(looks_alike) else { return String::new() };
    format!("; the line holds U+{:04X}, which is not a plain space or quote", u32::from(found))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_that_is_not_utf8_is_blamed_on_its_line() {
        let problem = TomlFile::of("a.toml".into(), b"a = 1\nb = '\xe9'").err().unwrap();
        assert_eq!(problem.place, Some(FilePlace { file: "a.toml".into(), line: 2 }));
    }

    #[test]
    fn dos_line_breaks_give_the_same_values() {
        let read = |text: &str| {
            TomlFile::of(PathBuf::new(), text.as_bytes()).unwrap().whole::<toml::Table>().unwrap()
        };
        assert_eq!(read("setup = '''\r\na\r\nb'''\r\n"), read("setup = '''\na\nb'''\n"));
    }
}
