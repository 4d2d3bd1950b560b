//! The order that the user has chosen for a list.

/// The column that a list is sorted by, and which way.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Sort<C> {
    pub column: C,
    pub reversed: bool,
}

impl<C> Sort<C> {
    /// Sorts by the column, in its usual order.
    pub fn by(column: C) -> Self {
        Self { column, reversed: false }
    }

    pub fn the_other_way(self) -> Self {
        Self { reversed: !self.reversed, ..self }
    }
}
