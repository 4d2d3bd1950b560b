//! The rows of one reply, with an account of what could not be read.

/// The rows that were read from a reply, and counts of what was not.
#[derive(Debug, Clone, PartialEq)]
pub struct Listing<T> {
    pub rows: Vec<T>,
    /// Rows that could not be parsed. Each may hide anything.
    pub broken_rows: usize,
    /// Lines that are not rows at all, such as a site's banner.
    pub stray_lines: usize,
}

impl<T> Listing<T> {
    pub fn unreadable(&self) -> usize {
        self.broken_rows + self.stray_lines
    }
}

impl<T> From<Vec<T>> for Listing<T> {
    fn from(rows: Vec<T>) -> Self {
        Self { rows, broken_rows: 0, stray_lines: 0 }
    }
}

impl<T> Default for Listing<T> {
    fn default() -> Self {
        Vec::new().into()
    }
}
