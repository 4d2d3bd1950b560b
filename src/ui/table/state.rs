//! A table that can be scrolled, filtered and sorted.

use std::cell::OnceCell;
use std::cmp::Reverse;

use super::cursor::{Cursor, Motion};
use super::search_index::SearchIndex;
use super::sort::Sort;
use crate::output::table::Table;
use crate::text::{printable, width};

/// A table on screen, with its selection, filter and order.
#[derive(Debug, Default)]
pub struct Sheet {
    pub table: Table,
    /// The rows that show, as indices into the table.
    pub order: Vec<usize>,
    /// The width of the widest cell in each column.
    pub widths: Vec<usize>,
    pub cursor: Cursor,
    pub search: String,
    /// `None` is the table's own order.
    pub sort: Option<Sort<usize>>,
    /// It is made only when the table is first filtered or sorted.
    index: OnceCell<SearchIndex>,
}

impl From<Table> for Sheet {
    fn from(table: Table) -> Self {
        let mut sheet = Self::default();
        sheet.show(table);
        sheet
    }
}

impl Sheet {
    /// Returns the selected row, as an index into the table.
    pub fn selected(&self) -> Option<usize> {
        self.order.get(self.cursor.row).copied()
    }

    /// Replaces the table, and keeps the selection, the filter and the order.
    pub fn show(&mut self, table: Table) {
        let anchor = self.anchor();
        self.widths = (0..table.columns.len()).map(|column| widest(&table, column)).collect();
        // Columns may have come or gone.
        if let Some(sort) = self.sort
            && let Some(old) = self.table.columns.get(sort.column)
        {
            let place = table.columns.iter().position(|new| new.title() == old.title());
            self.sort = place.map(|column| Sort { column, ..sort });
        }
        self.table = table;
        self.index = OnceCell::new();
        self.arrange(anchor);
    }

    pub fn go(&mut self, motion: Motion) {
        self.cursor.go(motion, self.order.len());
    }

    pub fn set_search(&mut self, text: &str) {
        text.clone_into(&mut self.search);
        self.arrange(self.anchor());
    }

    pub fn sort_column(&self) -> Option<usize> {
        self.sort.map(|sort| sort.column)
    }

    /// Sorts by the column, or goes back to the table's own order.
    pub fn sort_by(&mut self, column: Option<usize>) {
        self.set_sort(column.map(Sort::by));
    }

    /// Reverses the order. A table that was not sorted is sorted by its first column, in reverse.
    pub fn reverse_sort(&mut self) {
        let sort = self.sort.unwrap_or(Sort::by(0));
        self.set_sort(Some(sort.the_other_way()));
    }

    /// Sorts by the column, or reverses the order if it is sorted by that one already.
    pub fn sort_or_reverse(&mut self, column: usize) {
        if self.sort_column() == Some(column) {
            self.reverse_sort();
        } else {
            self.sort_by(Some(column));
        }
    }

    fn set_sort(&mut self, sort: Option<Sort<usize>>) {
        self.sort = sort;
        self.arrange(self.anchor());
    }

    /// Returns the text that the selection should follow, which is that of its first cell.
    /// A selection that is at the top stays there.
    fn anchor(&self) -> Option<String> {
        if self.cursor.row == 0 {
            return None;
        }
        Some(self.table.rows[self.selected()?][0].text.clone())
    }

    /// Filters and sorts the rows, and puts the selection back on its row.
    fn arrange(&mut self, anchor: Option<String>) {
        self.order = self.rows_in_order();
        let rows = &self.table.rows;
        let found = self.order.iter().position(|&row| Some(&rows[row][0].text) == anchor.as_ref());
        self.go(Motion::To(found.unwrap_or(self.cursor.row)));
    }

    fn rows_in_order(&self) -> Vec<usize> {
        let rows = &self.table.rows;
        let mut order: Vec<usize> = (0..rows.len()).collect();
        for word in self.search.to_lowercase().split_whitespace() {
            let holds = self.index().search(word);
            order.retain(|&row| holds(row));
        }
        if let Some(Sort { column, reversed }) = self.sort {
            // Quantities sort from the largest, and text from A to Z.
            order.sort_by_cached_key(|&row| {
                (Reverse(rows[row][column].key), self.index().ranks(row)[column])
            });
            if reversed {
                order.reverse();
            }
        }
        order
    }

    fn index(&self) -> &SearchIndex {
        self.index.get_or_init(|| {
            let cells = self.table.rows.iter().flatten().map(|cell| cell.text.as_str());
            SearchIndex::of(self.table.columns.len(), cells)
        })
    }
}

/// Returns the width of the column's widest cell.
fn widest(table: &Table, column: usize) -> usize {
    table.rows.iter().map(|row| width(&printable(&row[column].text))).max().unwrap_or(0)
}
