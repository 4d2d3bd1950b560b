//! Reads a TOML file that a person wrote, with errors that give the file, the line and the fix.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use serde::de::DeserializeOwned;

use crate::text::did_you_mean;

/// Stops a wrong path, such as a device or a data set, from filling memory.
const LARGEST: u64 = 16 << 20;

pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(LARGEST + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        bytes.len() as u64 <= LARGEST,
        "cannot read {}: it is larger than 16 MiB",
        path.display()
    );
    parse(&bytes).map_err(|(line, problem)| anyhow!("{}:{line}: {problem}", path.display()))
}

fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, (usize, String)> {
    let bytes = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes);
    let line_at = |bytes: &[u8], offset: usize| {
        1 + bytes.iter().take(offset).filter(|&&byte| byte == b'\n').count()
    };
    let text = std::str::from_utf8(bytes).map_err(|error| {
        (
            line_at(bytes, error.valid_up_to()),
            "this is not UTF-8 text; save the file as UTF-8".to_owned(),
        )
    })?;
    // A line break inside a string must not depend on the editor either.
    let text = text.replace("\r\n", "\n");
    toml::from_str(&text).map_err(|error| {
        let line = line_at(text.as_bytes(), error.span().map_or(0, |span| span.start));
        (
            line,
            reworded(error.message())
                + &pasted_character(text.lines().nth(line - 1).unwrap_or_default()),
        )
    })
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
        let read = |text: &str| parse::<toml::Table>(text.as_bytes()).unwrap();
        assert_eq!(read("setup = '''\r\na\r\nb'''\r\n"), read("setup = '''\na\nb'''\n"));
    }
}
