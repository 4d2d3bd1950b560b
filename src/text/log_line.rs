//! Turns one raw line of a log into what a terminal would be left showing. Colours are kept;
//! every other control sequence is dropped.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::text::{is_unsafe, printable, width};

/// Matches a control sequence; a string such as a title or a clipboard write; or any other escape.
/// A test checks that the pattern compiles.
static ESCAPE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"\x1b(?:\[[0-?]*[ -/]*[@-~]?|[\]PX^_][^\x07\x1b]*(?:\x07|\x1b\\)?|[ -/]*[0-~]?)")
        .ok()
});

const TAB_STOP: usize = 8;
const LONGEST_COLOUR: usize = 64;

/// Turns a raw line into the text that a terminal would show, with its colours.
pub fn clean(raw: &[u8]) -> String {
    // A progress bar redraws itself after each carriage return, so only its last drawing counts.
    for drawing in without_torn_character(raw).rsplit(|&byte| byte == b'\r') {
        let shown = drawn(&String::from_utf8_lossy(drawing));
        if !plain(&shown).trim().is_empty() {
            return shown;
        }
    }
    String::new()
}

/// Drops the start of a character from the end. `srun` passes a long line on in pieces, which may
/// end within one.
fn without_torn_character(raw: &[u8]) -> &[u8] {
    let Some(last) = raw.utf8_chunks().last() else { return raw };
    let torn = last.invalid();
    // 0xE2 begins the blocks that bars are drawn with. Any other lone byte may be another encoding.
    if torn.len() > 1 || torn == [0xE2] { &raw[..raw.len() - torn.len()] } else { raw }
}

/// Applies tabs and backspaces, and drops every control but colours.
fn drawn(text: &str) -> String {
    let coloured =
        replace_escapes(text, |sequence| if is_colour(sequence) { sequence } else { "" });
    let mut shown = String::with_capacity(coloured.len());
    // Where the last tab ended. That is on a tab stop, so the next tab is measured from there.
    let mut after_tab = 0;
    for c in coloured.chars() {
        match c {
            '\t' => {
                let column = width(&plain(&shown[after_tab..]));
                shown.extend(std::iter::repeat_n(' ', TAB_STOP - column % TAB_STOP));
                after_tab = shown.len();
            }
            // A backspace must not eat into a colour, and leave half a sequence behind.
            '\x08' if !ends_with_colour(&shown) && shown.len() > after_tab => {
                shown.pop();
            }
            _ if c == '\x1b' || !is_unsafe(c) => shown.push(c),
            _ => {}
        }
    }
    shown
}

fn ends_with_colour(text: &str) -> bool {
    let Some(parameters) = text.strip_suffix('m') else { return false };
    parameters.trim_end_matches(|c: char| c.is_ascii_digit() || c == ';').ends_with("\x1b[")
}

fn is_colour(sequence: &str) -> bool {
    let parameters = sequence.strip_prefix("\x1b[").and_then(|rest| rest.strip_suffix('m'));
    parameters.is_some_and(|parameters| {
        parameters.bytes().all(|byte| byte.is_ascii_digit() || byte == b';')
    })
}

/// Makes what another host has printed fit for a terminal. Lines, tabs and colours stay, and any
/// other control is spelled out.
pub fn harmless(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((at, c)) =
        rest.char_indices().find(|(_, c)| is_unsafe(*c) && !matches!(c, '\n' | '\t'))
    {
        shown += &rest[..at];
        rest = &rest[at..];
        let end = rest.bytes().take(LONGEST_COLOUR).position(|byte| byte == b'm');
        let length = match end.map(|end| &rest[..=end]) {
            Some(sequence) if is_colour(sequence) => {
                shown += sequence;
                sequence.len()
            }
            _ => {
                shown += &printable(&rest[..c.len_utf8()]);
                c.len_utf8()
            }
        };
        rest = &rest[length..];
    }
    shown + rest
}

/// A cleaned line without its colours.
pub fn plain(text: &str) -> Cow<'_, str> {
    replace_escapes(text, |_| "")
}

fn replace_escapes<'a>(text: &'a str, with: impl Fn(&str) -> &str) -> Cow<'a, str> {
    if !text.contains('\x1b') {
        return text.into();
    }
    match &*ESCAPE {
        Some(escape) => escape.replace_all(text, |found: &Captures<'_>| with(&found[0]).to_owned()),
        None => text.replace('\x1b', "").into(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn the_pattern_for_escapes_compiles() {
        assert!(ESCAPE.is_some());
    }

    #[test]
    fn each_tab_moves_to_the_next_stop() {
        assert_eq!(clean(b"ab\t\x08c\td"), "ab      c       d");
    }

    #[test]
    fn a_progress_bar_leaves_its_last_drawing() {
        assert_eq!(clean(b" 10%\r 55%\r100%\r"), "100%");
        assert_eq!(clean(b"done\r\x1b[K"), "done");
        assert_eq!(clean(b"5m\x08\x086m"), "6m");
        assert_eq!(clean(b"1/9\x08\x08\x082/9"), "2/9");
        assert_eq!([clean(b"9%|\xe2"), clean(b"9%|\xe2\x96")], ["9%|", "9%|"]);
    }

    #[test]
    fn only_colours_survive() {
        let raw =
            b"\x1b]52;c;AAAA\x07\x1b[2J\x1b[1;31mred\x1b[0m\x1b[?1049h\x1bc\x07\xc2\x9b\tx\xff";
        assert_eq!(clean(raw), "\x1b[1;31mred\x1b[0m     x\u{fffd}");
    }

    /// Any byte, but often one that a control sequence is made of.
    fn log_byte() -> impl Strategy<Value = u8> {
        prop_oneof![prop::sample::select(&b"\x1b\x1b[]m3;\x08\r\t\x07J"[..]), any::<u8>()]
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn no_bytes_leave_any_other_sequence(raw in prop::collection::vec(log_byte(), 0..40)) {
            let colour = Regex::new(r"\x1b\[[0-9;]*m").unwrap();
            let without_colours = colour.replace_all(&clean(&raw), "").into_owned();
            prop_assert!(!without_colours.contains(is_unsafe), "{without_colours:?}");
        }
    }
}
