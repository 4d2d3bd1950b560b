//! Makes long lists quick to search and to sort. Each distinct text is kept once, in lower case and
//! in order, so that a row is a few numbers and a number is its text's rank.

use std::fmt::{Display, Write};

use compact_str::CompactString;
use foldhash::HashMap;
use memchr::memmem::Finder;

/// Texts end to end, so that one pass searches them all.
#[derive(Debug, Default)]
pub struct Texts {
    /// Each is followed by a blank, which no word of a search holds.
    all: String,
    ends: Vec<usize>,
}

impl<T: Display> FromIterator<T> for Texts {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut texts = Self::default();
        for item in items {
            // Writing to a String cannot fail.
            let _ = write!(texts.all, "{item} ");
            texts.ends.push(texts.all.len());
        }
        texts
    }
}

impl Texts {
    /// For each text, whether it holds the word.
    pub fn holding(&self, word: &str) -> Vec<bool> {
        let (finder, mut found) = (Finder::new(word), vec![false; self.ends.len()]);
        let (mut from, mut index) = (0, 0);
        while let Some(offset) = finder.find(&self.all.as_bytes()[from..]) {
            index += self.ends[index..].iter().take_while(|&&end| end <= from + offset).count();
            (found[index], from) = (true, self.ends[index]);
        }
        found
    }
}

#[derive(Debug, Default)]
pub struct Lexicon {
    texts: Texts,
    width: usize,
    ranks: Vec<u32>,
}

impl Lexicon {
    /// `cells` come row by row, `width` to a row.
    pub fn of<'a>(width: usize, cells: impl Iterator<Item = &'a str>) -> Self {
        let mut numbers: HashMap<&str, u32> = HashMap::default();
        let number = |cell| {
            let next = numbers.len() as u32;
            *numbers.entry(cell).or_insert(next)
        };
        let mut ranks: Vec<u32> = cells.map(number).collect();
        let lower = |(text, number)| (CompactString::from_str_to_lowercase(text), number);
        let mut distinct: Vec<(CompactString, u32)> = numbers.into_iter().map(lower).collect();
        distinct.sort_unstable();
        let mut rank_of = vec![0; distinct.len()];
        for (rank, (_, number)) in (0..).zip(&distinct) {
            rank_of[*number as usize] = rank;
        }
        ranks.iter_mut().for_each(|number| *number = rank_of[*number as usize]);
        Self { texts: distinct.iter().map(|(text, _)| text).collect(), width, ranks }
    }

    pub fn ranks(&self, row: usize) -> &[u32] {
        &self.ranks[row * self.width..][..self.width]
    }

    /// Tells whether a row has a cell that holds the word, which is in lower case.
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
        fn it_agrees_with_reading_each_cell(cells in prop::collection::vec("[abAB É]{0,4}", 0..12), word in "[abé]{1,2}") {
            let lexicon = Lexicon::of(1, cells.iter().map(String::as_str));
            let holds = lexicon.search(&word);
            for (row, cell) in cells.iter().enumerate() {
                prop_assert_eq!(holds(row), cell.to_lowercase().contains(&word));
                let is_before = cell.to_lowercase() < cells[0].to_lowercase();
                prop_assert!(!is_before || lexicon.ranks(row) < lexicon.ranks(0));
            }
        }
    }
}
