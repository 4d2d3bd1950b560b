//! Makes text from the cluster safe to show, and fits it to columns.
//! Any user can put any byte in a job name.

pub mod log_line;

use std::borrow::Cow;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// Whether a terminal may act on the character, or reorder the line around it.
pub fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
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

/// The cells that a name which ends in a UUID takes, once all but the first group of that is an ellipsis.
pub fn width_with_short_uuid(name: &str) -> Option<usize> {
    let (prefix, uuid) = name.split_at_checked(name.len().checked_sub(36)?)?;
    let is_uuid = uuid.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && uuid.chars().all(|c| c == '-' || c.is_ascii_hexdigit());
    if is_uuid { Some(width(prefix) + 9) } else { None }
}

/// A count with its noun: `1 job`, `2 jobs`.
pub fn plural(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The distinct candidates, most like `wanted` first.
pub fn nearest<'a>(wanted: &str, candidates: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let mut distinct: Vec<&str> = candidates.into_iter().collect();
    distinct.sort_unstable();
    distinct.dedup();
    let mut scored: Vec<(f64, &str)> =
        distinct.into_iter().map(|candidate| (likeness(wanted, candidate), candidate)).collect();
    scored.sort_by(|left, right| right.0.total_cmp(&left.0));
    scored.into_iter().map(|(_, candidate)| candidate).collect()
}

/// ` (did you mean "x"?)` with the nearest candidate, or nothing if none is alike.
pub fn did_you_mean<'a>(wanted: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    match nearest_alike(wanted, candidates) {
        Some(best) => format!(" (did you mean {best:?}?)"),
        None => String::new(),
    }
}

/// The nearest candidate, if it is like enough to have been meant.
pub fn nearest_alike<'a>(
    wanted: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    const ALIKE: f64 = 0.65;
    nearest(wanted, candidates).first().copied().filter(|best| likeness(wanted, best) >= ALIKE)
}

/// From 0, for nothing in common, to 1.
fn likeness(left: &str, right: &str) -> f64 {
    strsim::jaro_winkler(&left.to_lowercase(), &right.to_lowercase())
}

/// The warning that some rows of a reply could not be read, if there are any.
pub fn unreadable(count: usize, tool: &str) -> Option<String> {
    if count == 0 {
        return None;
    }
    Some(format!("{} from {tool} could not be read", plural(count as u64, "row")))
}

/// A number of hours, with fewer decimals the larger it is: `0.25`, `12.5`, `340`.
pub fn hours(hours: f64) -> String {
    let decimals = if hours < 1.0 {
        2
    } else if hours < 100.0 {
        1
    } else {
        0
    };
    format!("{hours:.decimals$}")
}

/// The sentence that names what could not be checked, if there is anything.
pub fn unchecked(gaps: &[String]) -> Option<String> {
    if gaps.is_empty() {
        return None;
    }
    Some(format!("Could not check {}.", gaps.join("; ")))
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

    #[test]
    fn the_nearest_name_comes_first() {
        assert_eq!(nearest("imagnet", ["bert", "Imagenet_r50", "bert"]), ["Imagenet_r50", "bert"]);
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn any_text_ends_up_safe_and_within_its_column(chars in prop::collection::vec(any::<char>(), 0..40), cells in 0..30_usize) {
            let text: String = chars.into_iter().collect();
            let safe = printable(&text);
            let shown = fit(&safe, cells, '…');
            prop_assert!(!shown.contains(is_unsafe));
            prop_assert!(width(&shown) <= cells);
        }
    }
}
