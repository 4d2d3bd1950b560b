//! Reads a long line of a recording a piece at a time, so that a large queue is not held twice.

use std::io::Read;

use anyhow::{Context, Result};
use serde::de::IgnoredAny;

/// How much of a long line is read at a time.
pub const PIECE: u64 = 256 << 10;
const STDOUT_KEY: &[u8] = br#""stdout":""#;
/// The length of a pair of surrogates.
const LONGEST_ESCAPE: usize = 12;

/// Takes the text of `stdout` out of a line. Returns the rest of the line, and that text.
pub fn without_stdout(mut line: impl Read, piece: u64) -> Result<(Vec<u8>, Option<String>)> {
    let mut rest = Vec::new();
    let mut text = None;
    (&mut line).take(piece).read_to_end(&mut rest)?;
    if let Some(start) = start_of_stdout(&rest) {
        let mut pending = rest.split_off(start);
        text = Some(read_string(&mut line, &mut pending, piece)?);
        rest.append(&mut pending);
    }
    line.read_to_end(&mut rest)?;
    Ok((rest, text))
}

/// Where the text of the line's own `stdout` begins, if it is the first key of that name.
fn start_of_stdout(head: &[u8]) -> Option<usize> {
    let start = memchr::memmem::find(head, STDOUT_KEY)? + STDOUT_KEY.len();
    // One brace closes the line only if the key is not within the value of another.
    let closed = [&head[..start], b"\"}"].concat();
    serde_json::from_slice::<IgnoredAny>(&closed).ok()?;
    Some(start)
}

/// Decodes a JSON string that begins in `pending` and goes on in `line`. It leaves in `pending` what
/// was read from the closing quote on.
fn read_string(line: &mut impl Read, pending: &mut Vec<u8>, piece: u64) -> Result<String> {
    let mut text = String::new();
    loop {
        let is_last = line.take(piece).read_to_end(pending)? == 0;
        let cut = if is_last { Some(pending.len()) } else { last_safe_cut(pending) };
        let Some(cut) = cut else { continue };
        let quoted = [b"\"", &pending[..cut], b"\""].concat();
        let mut strings = serde_json::Deserializer::from_slice(&quoted).into_iter::<String>();
        text += &strings.next().context("a reply is cut short")??;
        let used = strings.byte_offset() - 2;
        pending.drain(..used);
        if used < cut || is_last {
            return Ok(text);
        }
    }
}

/// The last place in a piece of a JSON string that is within neither a character nor an escape.
fn last_safe_cut(piece: &[u8]) -> Option<usize> {
    (LONGEST_ESCAPE..piece.len())
        .rfind(|&at| piece[at].is_ascii() && !piece[at - LONGEST_ESCAPE..at].contains(&b'\\'))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn a_stdout_within_an_unknown_key_is_not_the_reply() {
        let line = br#"{"later":{"stdout":"other"},"stdout":"own"}"#;
        assert_eq!(without_stdout(&line[..], PIECE).unwrap(), (line.to_vec(), None));
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn a_text_is_the_same_however_it_is_cut(text in r#"([a-c]{0,20}[\\"\n\x1fé😀]{0,2}){0,12}"#, piece in 11..60_u64) {
            let line = serde_json::json!({"stdout": text, "token": "~"}).to_string();
            let line = line.replace('😀', r"\ud83d\ude00");
            let (rest, read) = without_stdout(line.as_bytes(), piece).unwrap();
            prop_assert_eq!((&rest[..], read), (&br#"{"stdout":"","token":"~"}"#[..], Some(text)));
        }
    }
}
