//! Reads a TOML file that a person wrote, with errors that give the file, the line and the fix.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use crate::host::files;
use crate::model::error::{BadRequest, FilePlace};
use crate::text::did_you_mean;

const LARGEST: u64 = 16 << 20;

pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    TomlFile::open(path)?.whole()
}

pub struct TomlFile {
    name: PathBuf,
    text: String,
    /// Where each line but the last ends.
    breaks: Vec<usize>,
}

impl TomlFile {
    pub fn open(path: &Path) -> Result<Self> {
        let bytes = files::read(path, LARGEST)
            .with_context(|| format!("cannot read {}", path.display()))?;
        Self::of(path.to_owned(), &bytes)
    }

    fn of(name: PathBuf, bytes: &[u8]) -> Result<Self> {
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

    fn line(&self, offset: usize) -> usize {
        1 + self.breaks.partition_point(|&end| end < offset)
    }

    pub fn place(&self, offset: usize) -> FilePlace {
        FilePlace { file: self.name.clone(), line: self.line(offset) }
    }

    pub fn error(&self, offset: usize, problem: &str) -> anyhow::Error {
        let line = self.text.lines().nth(self.line(offset) - 1).unwrap_or_default();
        BadRequest::from(format!("{problem}{}", pasted_character(line)))
            .at(self.place(offset))
            .into()
    }

    fn explain(&self, error: &toml::de::Error, otherwise_at: usize) -> anyhow::Error {
        self.error(error.span().map_or(otherwise_at, |span| span.start), &reworded(error.message()))
    }

    fn whole<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.text).map_err(|error| self.explain(&error, 0))
    }

    /// The file's values with their places, for a reader that takes them apart itself.
    pub fn table(&self) -> Result<Spanned<DeTable<'_>>> {
        DeTable::parse(&self.text).map_err(|error| self.explain(&error, 0))
    }

    pub fn value<T: DeserializeOwned>(&self, value: Spanned<DeValue<'_>>) -> Result<T> {
        let start = value.span().start;
        T::deserialize(ValueDeserializer::from(value)).map_err(|error| self.explain(&error, start))
    }

    pub fn as_table<'a>(
        &self,
        value: Spanned<DeValue<'a>>,
        advice: &str,
    ) -> Result<Spanned<DeTable<'a>>> {
        match (value.span(), value.into_inner()) {
            (span, DeValue::Table(table)) => Ok(Spanned::new(span, table)),
            (span, _) => Err(self.error(span.start, advice)),
        }
    }

    pub fn check_keys(&self, table: &DeTable<'_>, valid: &[&str]) -> Result<()> {
        match table.keys().find(|key| !valid.contains(&key.get_ref().as_ref())) {
            Some(key) => Err(self.error(key.span().start, &unknown("key", key.get_ref(), valid))),
            None => Ok(()),
        }
    }
}

/// Turns serde's "unknown field `x`, expected one of `a`, `b`" into a suggestion.
fn reworded(message: &str) -> String {
    let unknown = [("unknown field `", "key"), ("unknown variant `", "name")].into_iter().find_map(
        |(start, noun)| Some((noun, message.strip_prefix(start)?.rsplit_once("`, expected ")?)),
    );
    let Some((noun, (wrong, expected))) = unknown else {
        return message
            .trim()
            .replace('\n', "; ")
            .replace("expected u32", "expected a whole number")
            .replace("expected f64", "expected a number");
    };
    let valid: Vec<&str> = expected.split('`').skip(1).step_by(2).collect();
    self::unknown(noun, wrong, &valid)
}

fn unknown(noun: &str, wrong: &str, valid: &[&str]) -> String {
    format!(
        "unknown {noun} {wrong:?}{}; the choices are {}",
        did_you_mean(wrong, valid.iter().copied()),
        valid.join(", ")
    )
}

/// Text copied from a web page or a document often holds characters that only look like TOML's.
fn pasted_character(line: &str) -> String {
    let looks_alike =
        |c: &char| !c.is_ascii() && (c.is_whitespace() || "\u{200b}\u{feff}‘’“”".contains(*c));
    let found = line.chars().find(looks_alike);
    found
        .map(|c| {
            format!("; the line holds U+{:04X}, which is not a plain space or quote", u32::from(c))
        })
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dos_line_breaks_give_the_same_values() {
        let read = |text: &str| {
            TomlFile::of(PathBuf::new(), text.as_bytes()).unwrap().whole::<toml::Table>().unwrap()
        };
        assert_eq!(read("setup = '''\r\na\r\nb'''\r\n"), read("setup = '''\na\nb'''\n"));
    }
}
