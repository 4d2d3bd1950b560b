//! Rows of text in columns, for printing or for the dashboard. Every cell is made printable when
//! it is shown, so none can shift another.

use std::borrow::Cow;
use std::fmt::{Display, Write};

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

/// A title, an alignment and a rank. On a narrow terminal the highest ranks are dropped; 0 never is.
#[derive(Debug, Clone, Copy)]
pub struct Column(pub &'static str, pub Align, pub u8);

#[derive(Debug, Clone, Default)]
pub struct Cell {
    pub text: String,
    pub role: Option<Role>,
    /// What it sorts by, if not by its text.
    pub key: Option<u64>,
}

impl Cell {
    pub fn text(text: impl Display) -> Self {
        text.to_string().into()
    }

    pub fn number(number: u64) -> Self {
        Self::text(number).keyed(Some(number))
    }

    pub fn keyed(self, key: Option<u64>) -> Self {
        Self { key, ..self }
    }

    pub fn role(self, role: impl Into<Option<Role>>) -> Self {
        Self { role: role.into(), ..self }
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self { text: if text.is_empty() { "-".into() } else { text }, role: None, key: None }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Table {
    pub columns: &'static [Column],
    pub rows: Vec<Vec<Cell>>,
}

impl Table {
    pub fn render(&self, abilities: Abilities) -> String {
        let titles: Vec<Cell> = self.columns.iter().map(|column| Cell::text(column.0)).collect();
        let all = || std::iter::once(&titles).chain(&self.rows);
        let mut widths = vec![0; self.columns.len()];
        for row in all() {
            for ((cell, column), widest) in row.iter().zip(self.columns).zip(&mut widths) {
                *widest = width(&shown(cell, column.1, abilities)).max(*widest);
            }
        }
        let kept = self.columns_that_fit(&widths, abilities.width.unwrap_or(usize::MAX));
        let mut text = String::new();
        for (number, row) in all().enumerate() {
            for (position, &index) in kept.iter().enumerate() {
                let cell = shown(&row[index], self.columns[index].1, abilities);
                let padding = widths[index] - width(&cell);
                let (before, after) =
                    if self.columns[index].1 == Align::Right { (padding, 0) } else { (0, padding) };
                text.extend(std::iter::repeat_n(' ', before));
                match (if number == 0 { Some(1) } else { row[index].role.map(ansi) })
                    .filter(|_| abilities.colour)
                {
                    Some(code) => _ = write!(text, "\x1b[{code}m{cell}\x1b[0m"),
                    None => text += &cell,
                }
                if position + 1 < kept.len() {
                    text.extend(std::iter::repeat_n(' ', after + 2));
                }
            }
            text.push('\n');
        }
        text
    }

    fn columns_that_fit(&self, widths: &[usize], room: usize) -> Vec<usize> {
        let mut kept: Vec<usize> = (0..widths.len()).collect();
        while kept.iter().map(|&index| widths[index] + 2).sum::<usize>().saturating_sub(2) > room {
            let Some(least) = kept
                .iter()
                .copied()
                .filter(|&index| self.columns[index].2 > 0)
                .max_by_key(|&index| self.columns[index].2)
            else {
                break;
            };
            kept.retain(|&index| index != least);
        }
        kept
    }
}

fn shown(cell: &Cell, align: Align, abilities: Abilities) -> Cow<'_, str> {
    let text = printable(&cell.text);
    if align == Align::Capped && text.len() > CAP {
        return fit(&text, CAP, if abilities.unicode { '…' } else { '~' }).into_owned().into();
    }
    text
}

fn ansi(role: Role) -> u8 {
    match role {
        Role::Failed | Role::Full => 31,
        Role::Running | Role::Low => 32,
        Role::Waiting | Role::High => 33,
        Role::Accent => 34,
        Role::Warning => 35,
        Role::Completed => 36,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(names: &[&str], width: Option<usize>) -> String {
        let rows = names.iter().map(|name| vec![Cell::text(name), Cell::number(12)]).collect();
        let table = Table {
            columns: &[Column("NAME", Align::Capped, 0), Column("N", Align::Right, 1)],
            rows,
        };
        table.render(Abilities { colour: false, unicode: true, width })
    }

    #[test]
    fn no_cell_shifts_the_next_column() {
        let text = render(&["a\nb\x1b[2J", "学習", &"x".repeat(900), ""], None);
        assert_eq!(text.lines().map(width).collect::<Vec<_>>(), [CAP + 4; 5]);
        assert!(!text.contains('\x1b'));
    }

    #[test]
    fn a_narrow_terminal_loses_columns_instead_of_wrapping() {
        assert_eq!(render(&["train"], Some(9)), "NAME    N\ntrain  12\n");
        assert_eq!(render(&["train"], Some(8)), "NAME\ntrain\n");
    }
}
