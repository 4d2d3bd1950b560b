//! Turns a line of a log into rows of the screen, in its own colours.

use ansi_to_tui::IntoText;
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::Span;
use unicode_segmentation::UnicodeSegmentation;

use crate::text::log_line::plain;
use crate::text::width;
use crate::ui::table::columns::Spans;

/// Breaks a cleaned line into rows of at most `room` cells, and highlights what matches `search`.
/// There is always at least one row.
pub fn rows(line: &str, room: usize, search: &str) -> Vec<Spans> {
    let matches = Matches::find(line, search);
    let mut rows = Vec::new();
    let mut row = Spans::new();
    let mut used = 0;
    let mut offset = 0;
    for span in &coloured_spans(line) {
        let style = readable(span.style);
        for grapheme in span.content.graphemes(true) {
            let cells = width(grapheme);
            if used > 0 && used + cells > room {
                rows.push(std::mem::take(&mut row));
                used = 0;
            }
            let style =
                if matches.cover(offset) { style.add_modifier(Modifier::REVERSED) } else { style };
            append(&mut row, grapheme, style);
            used += cells;
            offset += grapheme.len();
        }
    }
    rows.push(row);
    rows
}

/// Where a search matches a line, in bytes of the line without its escape codes.
struct Matches {
    starts: Vec<usize>,
    length: usize,
}

impl Matches {
    fn find(line: &str, search: &str) -> Self {
        if search.is_empty() {
            return Self { starts: Vec::new(), length: 0 };
        }
        let line = plain(line).to_ascii_lowercase();
        let search = search.to_ascii_lowercase();
        let starts = line.match_indices(&search).map(|(start, _)| start).collect();
        Self { starts, length: search.len() }
    }

    fn cover(&self, offset: usize) -> bool {
        let begun = self.starts.partition_point(|&start| start <= offset);
        self.starts[..begun].last().is_some_and(|start| offset < start + self.length)
    }
}

/// Reads the line's escape codes as styles. If they make no sense, the text is shown without them.
fn coloured_spans(line: &str) -> Vec<Span<'static>> {
    if let Ok(text) = line.into_text()
        && let Some(first) = text.lines.into_iter().next()
    {
        return first.spans;
    }
    vec![Span::raw(plain(line).into_owned())]
}

/// Takes out of a style what would let a log hide its own text, or make it flash.
fn readable(mut style: Style) -> Style {
    if style.bg == Some(Color::Reset) {
        style.bg = None;
    }
    style.remove_modifier(Modifier::HIDDEN | Modifier::SLOW_BLINK | Modifier::RAPID_BLINK)
}

/// Adds to the row's last span if the style is the same, and otherwise starts a new one.
fn append(row: &mut Spans, grapheme: &str, style: Style) {
    match row.last_mut() {
        Some(last) if last.style == style => last.content.to_mut().push_str(grapheme),
        _ => row.push(Span::styled(grapheme.to_owned(), style)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(rows: &[Spans]) -> Vec<String> {
        rows.iter().map(|row| row.iter().map(|span| span.content.as_ref()).collect()).collect()
    }

    #[test]
    fn a_line_wraps_by_cells_and_keeps_its_colours() {
        let wrapped = rows("ab\x1b[31m学習c\x1b[0md", 3, "");
        assert_eq!(texts(&wrapped), ["ab", "学", "習c", "d"]);
        assert_eq!((wrapped[2][0].style.fg, wrapped[0][0].style.fg), (Some(Color::Red), None));
    }

    #[test]
    fn a_match_is_highlighted_across_colours() {
        let row = rows("a N\x1b[1maN b", 80, "nan").remove(0);
        let highlighted: String = row
            .iter()
            .filter(|span| span.style.add_modifier.contains(Modifier::REVERSED))
            .map(|span| span.content.as_ref())
            .collect();
        assert_eq!(highlighted, "NaN");
    }
}
