//! The selected row of a list, and the window of rows around it that is on screen.

use std::ops::Range;

/// A move through a list. A negative count goes up.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Motion {
    Rows(isize),
    Pages(isize),
    To(usize),
}

impl Motion {
    /// Returns where the move leads from `row`, if a page has `page` rows. That may be past the
    /// end.
    pub fn applied_to(self, row: usize, page: usize) -> usize {
        match self {
            Self::Rows(count) => row.saturating_add_signed(count),
            Self::Pages(count) => row.saturating_add_signed(count * page.max(1).cast_signed()),
            Self::To(row) => row,
        }
    }
}

/// The selection and the scroll position of a list.
#[derive(Debug, Clone, Default)]
pub struct Cursor {
    pub row: usize,
    /// The first row on screen.
    top: usize,
    /// How many rows there was room for in the latest frame.
    height: usize,
}

impl Cursor {
    /// Moves the selection within a list of `rows` rows.
    pub fn go(&mut self, motion: Motion, rows: usize) {
        self.row = motion.applied_to(self.row, self.height).min(rows.saturating_sub(1));
    }

    pub fn is_on_first_page(&self) -> bool {
        self.row < self.height.max(1)
    }

    /// Returns the rows to draw, scrolled no more than it takes to show the selected one.
    pub fn window(&mut self, rows: usize, height: usize) -> Range<usize> {
        self.height = height;
        self.row = self.row.min(rows.saturating_sub(1));
        let top_with_row_last = (self.row + 1).saturating_sub(height);
        let top_of_last_page = rows.saturating_sub(height);
        self.top = self.top.max(top_with_row_last).min(self.row).min(top_of_last_page);
        self.top..rows.min(self.top + height)
    }
}
