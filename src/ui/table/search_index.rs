//! Makes long lists quick to search and to sort. Each distinct text is kept once, in lower case and
//! in order, so that a row is a few numbers and a number is its text's rank.

use std::fmt::{Display, Write};

use compact_str::CompactString;
use foldhash::HashMap;
use memchr::memmem::Finder;

use crate::host::debug_log::OrLog;

/// Many texts, kept end to end, so that one pass searches them all.
#[derive(Debug, Default)]
pub struct JoinedTexts {
    /// Each is followed by a blank, which no word of a search holds.
    all: String,
    /// Where each text ends in `all`, after its blank.
    ends: Vec<usize>,
}

impl<T: Display> FromIterator<T> for JoinedTexts {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut texts = Self::default();
        for item in items {
            // Written in place, since a String for each of a long queue's ids would be slow.
            write!(texts.all, "{item} ").or_log("index a text");
            texts.ends.push(texts.all.len());
        }
        texts
    }
}

impl JoinedTexts {
    /// Tells for each text whether it holds the word.
    pub fn holding(&self, word: &str) -> Vec<bool> {
        let finder = Finder::new(word);
        let mut found = vec![false; self.ends.len()];
        let mut from = 0;
        let mut index = 0;
        while let Some(offset) = finder.find(&self.all.as_bytes()[from..]) {
            let hit = from + offset;
            index += self.ends[index..].iter().take_while(|&&end| end <= hit).count();
            found[index] = true;
            from = self.ends[index];
        }
        found
    }
}

/// The cells of a table, each as the rank of its text among all the distinct ones.
#[derive(Debug, Default)]
pub struct SearchIndex {
    /// The distinct texts, in order of rank.
    texts: JoinedTexts,
    /// How many cells a row has.
    width: usize,
    /// The rank of each cell, row by row.
    ranks: Vec<u32>,
}

impl SearchIndex {
    /// Indexes cells that come row by row, `width` to a row.
    pub fn of<'a>(width: usize, cells: impl Iterator<Item = &'a str>) -> Self {
        // The texts are first numbered as they appear, so that only the distinct ones are sorted.
        let mut numbers: HashMap<&str, u32> = HashMap::default();
        let mut ranks = Vec::with_capacity(cells.size_hint().0);
        for cell in cells {
            let unused = numbers.len() as u32;
            ranks.push(*numbers.entry(cell).or_insert(unused));
        }

        let mut distinct: Vec<(CompactString, u32)> = numbers
            .into_iter()
            .map(|(text, number)| (CompactString::from_str_to_lowercase(text), number))
            .collect();
        distinct.sort_unstable();

        // Each cell's number then gives way to its rank.
        let mut rank_of = vec![0; distinct.len()];
        for (rank, (_, number)) in (0..).zip(&distinct) {
            rank_of[*number as usize] = rank;
        }
        for cell in &mut ranks {
            *cell = rank_of[*cell as usize];
        }
        Self { texts: distinct.iter().map(|(text, _)| text).collect(), width, ranks }
    }

    /// Returns the ranks of a row's cells. They sort as the texts do, in any case.
    pub fn ranks(&self, row: usize) -> &[u32] {
        &self.ranks[row * self.width..][..self.width]
    }

    /// Returns a test of whether a row has a cell that holds the word, which is in lower case.
    pub fn search(&self, word: &str) -> impl Fn(usize) -> bool + use<'_> {
        let found = self.texts.holding(word);
        move |row| self.ranks(row).iter().any(|&rank| found[rank as usize])
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn it_agrees_with_reading_each_cell(
            cells in prop::collection::vec("[abAB É]{0,4}", 0..12),
            word in "[abé]{1,2}",
        ) {
            let index = SearchIndex::of(1, cells.iter().map(String::as_str));
            let holds = index.search(&word);
            for (row, cell) in cells.iter().enumerate() {
                prop_assert_eq!(holds(row), cell.to_lowercase().contains(&word));
                let is_before = cell.to_lowercase() < cells[0].to_lowercase();
                prop_assert!(!is_before || index.ranks(row) < index.ranks(0));
            }
        }
    }
}
