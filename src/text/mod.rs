//! Makes text from the cluster safe to show, and fits it to columns.
//! Any user can put any byte in a job name.

pub mod log_line;
mod phrases;
mod similar;

use std::borrow::Cow;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

pub use self::phrases::{hours, plural, unchecked, unreadable};
pub use self::similar::{did_you_mean, nearest, nearest_alike};

/// Whether a terminal may act on the character, or reorder the line around it.
pub fn is_unsafe(c: char) -> bool {
    let is_direction_mark = matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}');
    let breaks_or_reorders = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    c.is_control() || is_direction_mark || breaks_or_reorders
}

/// Whether the text is all printable ASCII. Most text is, and this is quick to check.
pub fn is_plain_ascii(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
}

/// The text on one line, with each unsafe character spelled out: `\n`, `\x1b`, `\u{202e}`.
pub fn printable(text: &str) -> Cow<'_, str> {
    if is_plain_ascii(text) || !text.contains(is_unsafe) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if !is_unsafe(c) {
            shown.push(c);
        } else if matches!(c, '\n' | '\r' | '\t' | '\u{100}'..) {
            shown.extend(c.escape_default());
        } else {
            push_hex_escape(&mut shown, c as u8);
        }
    }
    shown.into()
}

/// Appends a code as `\x1b`.
fn push_hex_escape(text: &mut String, code: u8) {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    text.push_str("\\x");
    text.push(DIGITS[usize::from(code / 16)].into());
    text.push(DIGITS[usize::from(code % 16)].into());
}

/// The number of terminal cells that printable text takes.
pub fn width(text: &str) -> usize {
    if text.is_ascii() {
        text.len()
    } else {
        text.graphemes(true).map(UnicodeWidthStr::width).sum()
    }
}

/// Printable text cut to at most `cells`, ending in `ellipsis` (one cell wide) if it was cut.
pub fn fit(text: &str, cells: usize, ellipsis: char) -> Cow<'_, str> {
    if width(text) <= cells {
        return text.into();
    }
    if cells == 0 {
        return "".into();
    }
    let mut cut = String::new();
    // One cell is kept for the ellipsis.
    let mut used = 1;
    for grapheme in text.graphemes(true) {
        used += grapheme.width();
        if used > cells {
            break;
        }
        cut.push_str(grapheme);
    }
    cut.push(ellipsis);
    cut.into()
}

/// The text made printable and broken into lines of at most `cells`.
pub fn wrap(text: &str, cells: usize) -> Vec<String> {
    let options =
        textwrap::Options::new(cells.max(1)).word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(&printable(text), options).into_iter().map(Cow::into_owned).collect()
}

/// What stands for a drawing character where the terminal has only ASCII.
pub fn ascii(symbol: &str) -> char {
    match symbol {
        "╭" | "╮" | "╰" | "╯" | "┴" | "┼" => '+',
        "─" | "▄" | "▃" => '-',
        "│" | "├" | "┤" => '|',
        "└" => '`',
        "■" | "┃" | "▇" => '#',
        "·" | "▂" => '.',
        "▁" => '_',
        "▅" | "▆" => '=',
        "×" => 'x',
        "●" => '*',
        "…" => '~',
        "▸" | "→" => '>',
        "←" => '<',
        "▴" | "↑" => '^',
        "▾" | "↓" => 'v',
        "░" => ':',
        "▒" => '+',
        "▓" => '%',
        "█" => '#',
        "╌" => '~',
        "╷" => '|',
        "¹" => '1',
        "²" => '2',
        "³" => '3',
        "⁴" => '4',
        "⁵" => '5',
        "⁶" => '6',
        "⁷" => '7',
        "⁸" => '8',
        _ => '?',
    }
}

/// The width of a name that ends in a UUID, once the UUID is cut to its first group and an
/// ellipsis. `None` for any other name.
pub fn width_with_short_uuid(name: &str) -> Option<usize> {
    let (prefix, uuid) = name.split_at_checked(name.len().checked_sub(36)?)?;
    let is_uuid = uuid.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && uuid.chars().all(|c| c == '-' || c.is_ascii_hexdigit());
    if is_uuid { Some(width(prefix) + 9) } else { None }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(printable("a\n\x1b[2J\x1f\u{9b}\u{202e}名"), r"a\n\x1b[2J\x1f\x9b\u{202e}名");
    }

    #[test]
    fn wide_characters_are_never_split() {
        assert_eq!(fit("学習ジョブ", 6, '…'), "学習…");
        assert_eq!(fit("学習", 4, '…'), "学習");
        assert_eq!(fit("abc", 0, '…'), "");
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn any_text_ends_up_safe_and_within_its_column(
            chars in prop::collection::vec(any::<char>(), 0..40),
            cells in 0..30_usize,
        ) {
            let text: String = chars.into_iter().collect();
            let safe = printable(&text);
            let shown = fit(&safe, cells, '…');
            prop_assert!(!shown.contains(is_unsafe));
            prop_assert!(width(&shown) <= cells);
        }
    }
}
