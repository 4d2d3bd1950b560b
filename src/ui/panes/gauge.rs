//! Bars that show how much of something is taken.

use ratatui::style::Style;
use ratatui::text::Span;

use crate::config::Role;
use crate::insight::load::Capacity;
use crate::ui::table::columns::Spans;
use crate::ui::theme::{MUTED, Theme};

/// Returns a bar of `width` cells, of which the first `filled` are in `style`.
pub fn filled_bar(filled: usize, width: usize, style: Style) -> Spans {
    vec![Span::styled("■".repeat(filled), style), Span::styled("·".repeat(width - filled), MUTED)]
}

/// Returns a bar of `width` cells, divided between what is used, free and unavailable.
pub fn gauge(capacity: Capacity, width: usize, theme: &Theme) -> Spans {
    let [used, free, unavailable] = segments(capacity, width);
    vec![
        Span::styled("■".repeat(used), theme.load(pressure(capacity))),
        Span::styled("·".repeat(free), MUTED),
        Span::styled("×".repeat(unavailable), theme.style(Role::Failed).patch(MUTED)),
    ]
}

/// Returns the percentage of the capacity that cannot be had, for whatever reason.
fn pressure(capacity: Capacity) -> u64 {
    100 - (capacity.free * 100).checked_div(capacity.total()).unwrap_or(0)
}

/// Shares `width` cells between used, free and unavailable. Whatever is above zero gets at least
/// one, and each cell after that goes to the part that is furthest below its share.
fn segments(capacity: Capacity, width: usize) -> [usize; 3] {
    let amounts = [capacity.used, capacity.free, capacity.unavailable];
    let mut cells = [0; 3];
    for _ in 0..width {
        let claim = |&part: &usize| {
            let share = amounts[part] * width as u64;
            let given = cells[part] as u64 * capacity.total();
            (cells[part] == 0, share.cast_signed() - given.cast_signed())
        };
        // `max_by_key` takes the last of equals, so in reverse a tie goes to the earlier part.
        if let Some(part) = (0..3).rev().filter(|&part| amounts[part] > 0).max_by_key(claim) {
            cells[part] += 1;
        }
    }
    cells
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gauge_is_in_proportion_and_hides_nothing() {
        let cells = |used, free, unavailable| segments(Capacity { used, free, unavailable }, 20);
        assert_eq!(cells(32, 88, 40), [4, 11, 5]);
        assert_eq!(cells(9998, 1, 1), [18, 1, 1]);
        assert_eq!(cells(0, 8, 0), [0, 20, 0]);
        assert_eq!(cells(0, 0, 0), [0, 0, 0]);
    }
}
