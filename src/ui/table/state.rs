//! A table that can be scrolled, filtered and sorted.

use std::cell::OnceCell;
use std::cmp::Reverse;

use super::cursor::{Cursor, Motion};
use super::search_index::Lexicon;
use crate::output::table::Table;
use crate::text::{printable, width};

#[derive(Debug, Default)]
pub struct Sheet {
    pub table: Table,
    /// The rows that show, as indices into the table.
    pub order: Vec<usize>,
    /// Of the widest cell in each column.
    pub widths: Vec<usize>,
    pub cursor: Cursor,
    pub search: String,
    /// A column, and whether its order is reversed. `None` is the table's own order.
    pub sort: Option<(usize, bool)>,
    lexicon: OnceCell<Lexicon>,
}

impl From<Table> for Sheet {
    fn from(table: Table) -> Self {
        let mut sheet = Self::default();
        sheet.show(table);
        sheet
    }
}

impl Sheet {
    pub fn selected(&self) -> Option<usize> {
        self.order.get(self.cursor.row).copied()
    }

    pub fn show(&mut self, table: Table) {
        let anchor = self.anchor();
        let widest = |column: usize| {
            table.rows.iter().map(|row| width(&printable(&row[column].text))).max().unwrap_or(0)
        };
        self.widths = (0..table.columns.len()).map(widest).collect();
        (self.table, self.lexicon) = (table, OnceCell::new());
        self.arrange(anchor);
    }

    pub fn go(&mut self, motion: Motion) {
        self.cursor.go(motion, self.order.len());
    }

    pub fn set_search(&mut self, text: &str) {
        text.clone_into(&mut self.search);
        self.arrange(self.anchor());
    }

    pub fn set_sort(&mut self, sort: Option<(usize, bool)>) {
        self.sort = sort;
        self.arrange(self.anchor());
    }

    /// The selection follows the text of its first cell, unless it is at the top.
    fn anchor(&self) -> Option<String> {
        self.selected()
            .filter(|_| self.cursor.row > 0)
            .map(|row| self.table.rows[row][0].text.clone())
    }

    fn arrange(&mut self, anchor: Option<String>) {
        let rows = &self.table.rows;
        let cells = || rows.iter().flatten().map(|cell| cell.text.as_str());
        let lexicon =
            || self.lexicon.get_or_init(|| Lexicon::of(self.table.columns.len(), cells()));
        self.order = (0..rows.len()).collect();
        for word in self.search.to_lowercase().split_whitespace() {
            let holds = lexicon().search(word);
            self.order.retain(|&row| holds(row));
        }
        if let Some((column, reversed)) = self.sort {
            let key = |&row: &usize| (Reverse(rows[row][column].key), lexicon().ranks(row)[column]);
            self.order.sort_by_cached_key(key);
            if reversed {
                self.order.reverse();
            }
        }
        let found = self.order.iter().position(|&row| Some(&rows[row][0].text) == anchor.as_ref());
        self.go(Motion::To(found.unwrap_or(self.cursor.row)));
    }
}
