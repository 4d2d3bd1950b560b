//! The selected row of a list, and the window of rows around it that is on screen.

use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Motion {
    Rows(isize),
    Pages(isize),
    To(usize),
}

impl Motion {
    pub fn applied_to(self, row: usize, page: usize) -> usize {
        match self {
            Self::Rows(count) => row.saturating_add_signed(count),
            Self::Pages(count) => row.saturating_add_signed(count * page.max(1).cast_signed()),
            Self::To(row) => row,
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Cursor {
    pub row: usize,
    top: usize,
    height: usize,
}

impl Cursor {
    pub fn go(&mut self, motion: Motion, rows: usize) {
        self.row = motion.applied_to(self.row, self.height).min(rows.saturating_sub(1));
    }

    pub fn is_on_first_page(&self) -> bool {
        self.row < self.height.max(1)
    }

    /// The rows to draw, scrolled no more than it takes to show the selected one.
    pub fn window(&mut self, rows: usize, height: usize) -> Range<usize> {
        self.height = height;
        self.row = self.row.min(rows.saturating_sub(1));
        self.top = self
            .top
            .max((self.row + 1).saturating_sub(height))
            .min(self.row)
            .min(rows.saturating_sub(height));
        self.top..rows.min(self.top + height)
    }
}
