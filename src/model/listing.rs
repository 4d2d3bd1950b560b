//! The rows of one reply, with an account of what could not be read.

#[derive(Debug, Clone, PartialEq)]
pub struct Listing<T> {
    pub rows: Vec<T>,
    /// Rows that could not be parsed. Each may hide anything.
    pub broken_rows: usize,
    /// Lines that are not rows at all, such as a site's banner.
    pub stray_lines: usize,
}

impl<T> Listing<T> {
    pub fn append(&mut self, mut more: Self) {
        if self.rows.is_empty() {
            self.rows = more.rows;
        } else {
            self.rows.append(&mut more.rows);
        }
        self.broken_rows += more.broken_rows;
        self.stray_lines += more.stray_lines;
    }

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
