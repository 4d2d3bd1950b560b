//! Lines up text in columns. Every cell is made printable, so none can shift another.

use std::fmt::Write;

use super::Abilities;
use crate::config::Role;
use crate::text::{fit, printable, width};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Align {
    Left,
    Right,
    /// Left, for users' text: one long name must not widen every row.
    Capped,
}

const CAP: usize = 48;

pub struct Table {
    aligns: Vec<Align>,
    widths: Vec<usize>,
    /// Row after row, the titles first.
    cells: Vec<String>,
    /// The column that is coloured, and the colour of each row after the titles.
    colours: Vec<Option<(usize, Role)>>,
    abilities: Abilities,
}

impl Table {
    pub fn new(columns: &[(&str, Align)], abilities: Abilities) -> Self {
        let aligns = columns.iter().map(|(_, align)| *align).collect();
        let mut table = Self {
            aligns,
            widths: vec![0; columns.len()],
            cells: Vec::new(),
            colours: Vec::new(),
            abilities,
        };
        table.push(columns.iter().map(|(title, _)| (*title).to_owned()), None);
        table
    }

    pub fn push(&mut self, cells: impl IntoIterator<Item = String>, colour: Option<(usize, Role)>) {
        let ellipsis = if self.abilities.unicode { '…' } else { '~' };
        for ((mut cell, align), widest) in cells.into_iter().zip(&self.aligns).zip(&mut self.widths)
        {
            if !cell.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
                cell = printable(&cell).into_owned();
            }
            if *align == Align::Capped && cell.len() > CAP {
                cell = fit(&cell, CAP, ellipsis).into_owned();
            }
            if cell.is_empty() {
                cell.push('-');
            }
            *widest = width(&cell).max(*widest);
            self.cells.push(cell);
        }
        self.colours.push(colour);
    }

    pub fn render(&self) -> String {
        let mut text = String::new();
        for (number, (row, colour)) in
            self.cells.chunks(self.aligns.len()).zip(&self.colours).enumerate()
        {
            for (column, cell) in row.iter().enumerate() {
                let padding = self.widths[column] - width(cell);
                let (before, after) =
                    if self.aligns[column] == Align::Right { (padding, 0) } else { (0, padding) };
                let code = if number == 0 {
                    Some(1)
                } else {
                    colour.filter(|(at, _)| *at == column).map(|(_, role)| ansi(role))
                };
                text.extend(std::iter::repeat_n(' ', before));
                match code.filter(|_| self.abilities.colour) {
                    Some(code) => _ = write!(text, "\x1b[{code}m{cell}\x1b[0m"),
                    None => text += cell,
                }
                if column + 1 < row.len() {
                    text.extend(std::iter::repeat_n(' ', after + 2));
                }
            }
            text.push('\n');
        }
        text
    }
}

fn ansi(role: Role) -> u8 {
    match role {
        Role::Failed | Role::Full => 31,
        Role::Running | Role::Low => 32,
        Role::Waiting | Role::High => 33,
        Role::Completed => 36,
        Role::Warning => 35,
        Role::Accent => 34,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cell_shifts_the_next_column() {
        let mut table = Table::new(
            &[("NAME", Align::Capped), ("N", Align::Right)],
            Abilities { colour: false, unicode: true },
        );
        for name in ["a\nb\x1b[2J", "学習", &"x".repeat(900), ""] {
            table.push([name.to_owned(), "12".to_owned()], None);
        }
        let text = table.render();
        assert_eq!(text.lines().map(width).collect::<Vec<_>>(), [CAP + 4; 5]);
        assert!(!text.contains('\x1b'));
    }
}
