//! Puts text in columns. On a narrow screen, columns shrink and then the least important go.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use crate::text::{fit, printable, width};

/// One line of styled text.
pub type Spans = Vec<Span<'static>>;

/// The edge of its column that a text keeps to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Left,
    Right,
}

/// What a column needs of the screen's width.
#[derive(Debug, Clone, Copy)]
pub struct Track {
    /// With less than this, it is better to drop a column.
    pub least: usize,
    pub wanted: usize,
    /// Columns with a higher rank are dropped first, and widened last.
    pub rank: u8,
}

/// Returns how wide the text is on screen, once it is made printable.
pub fn cell_width(cell: &[Span<'_>]) -> usize {
    cell.iter().map(|span| width(&printable(&span.content))).sum()
}

/// Returns the place of each column within the one-line `area`, or `None` for one that is dropped.
pub fn layout(tracks: &[Track], area: Rect) -> Vec<Option<Rect>> {
    let room = usize::from(area.width);
    let mut kept: Vec<usize> = (0..tracks.len()).collect();
    kept.sort_by_key(|&index| tracks[index].rank);
    let mut widths: Vec<usize> = tracks.iter().map(|track| track.least.min(track.wanted)).collect();
    while kept.len() > 1 && width_needed(&kept, &widths) > room {
        kept.pop();
    }
    for &index in &kept {
        let spare = room.saturating_sub(width_needed(&kept, &widths));
        widths[index] = tracks[index].wanted.min(widths[index] + spare);
    }
    let gap = if room >= width_needed(&kept, &widths) + kept.len() { 2 } else { 1 };

    let mut places = vec![None; tracks.len()];
    let mut x = usize::from(area.x);
    for (index, &width) in widths.iter().enumerate() {
        if kept.contains(&index) {
            let column = Rect { x: x as u16, width: width.min(room) as u16, ..area };
            places[index] = Some(column.intersection(area));
            x += width + gap;
        }
    }
    places
}

/// Returns the width of the kept columns, with one blank between each two.
fn width_needed(kept: &[usize], widths: &[usize]) -> usize {
    kept.iter().map(|&index| widths[index] + 1).sum::<usize>().saturating_sub(1)
}

/// Draws one line of text in `area`, made printable and cut to fit.
pub fn put(buffer: &mut Buffer, area: Rect, cell: &[Span<'_>], side: Side) {
    let area = area.intersection(buffer.area);
    if area.is_empty() {
        return;
    }
    let mut to_draw = cell_width(cell);
    let mut room = usize::from(area.width);
    let mut x = match side {
        Side::Left => area.x,
        Side::Right => area.x + room.saturating_sub(to_draw) as u16,
    };
    for span in cell {
        let text = printable(&span.content);
        let cells = width(&text);
        if to_draw > room && cells >= room {
            // The extra character forces an ellipsis where this span fits but later ones do not.
            let longer = format!("{text} ");
            buffer.set_stringn(x, area.y, fit(&longer, room, '…'), room, span.style);
            return;
        }
        (x, _) = buffer.set_stringn(x, area.y, &text, room, span.style);
        room -= cells;
        to_draw -= cells;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn widths(room: u16) -> Vec<Option<u16>> {
        let tracks = [(5, 5, 0), (4, 4, 2), (6, 20, 1)].map(|(least, wanted, rank)| Track {
            least,
            wanted,
            rank,
        });
        layout(&tracks, Rect::new(0, 0, room, 1))
            .iter()
            .map(|column| column.map(|column| column.width))
            .collect()
    }

    #[test]
    fn columns_shrink_and_then_the_least_important_go() {
        assert_eq!(widths(60), [Some(5), Some(4), Some(20)]);
        assert_eq!(widths(18), [Some(5), Some(4), Some(7)]);
        assert_eq!(widths(16), [Some(5), None, Some(10)]);
        assert_eq!(widths(3), [Some(3), None, None]);
    }

    #[test]
    fn text_that_is_cut_always_says_so() {
        let mut buffer = Buffer::empty(Rect::new(0, 0, 4, 1));
        put(&mut buffer, Rect::new(0, 0, 4, 1), &["1234".into(), "5".into()], Side::Left);
        assert_eq!(buffer, Buffer::with_lines(["123…"]));
    }
}
