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
        render(self.columns, self.rows.iter(), abilities)
    }
}

/// Takes the rows one at a time, and keeps only their text, so that a long table costs little.
pub fn render(
    columns: &[Column],
    rows: impl Iterator<Item = impl AsRef<[Cell]>>,
    abilities: Abilities,
) -> String {
    const BOLD: u8 = 1;
    let (mut texts, mut widths) = (String::new(), vec![0; columns.len()]);
    // Of each cell: its length in `texts`, its width, and its colour.
    let mut cells: Vec<(u32, u32, Option<u8>)> = Vec::new();
    let mut add = |row: &[Cell], style: Option<u8>| {
        for ((cell, column), widest) in row.iter().zip(columns).zip(&mut widths) {
            let text = shown(cell, column.1, abilities);
            let (width, style) = (width(&text), style.or(cell.role.map(ansi)));
            texts += &text;
            cells.push((text.len() as u32, width as u32, style.filter(|_| abilities.colour)));
            *widest = width.max(*widest);
        }
    };
    add(&columns.iter().map(|column| Cell::text(column.0)).collect::<Vec<_>>(), Some(BOLD));
    rows.for_each(|row| add(row.as_ref(), None));
    let kept = columns_that_fit(columns, &widths, abilities.width.unwrap_or(usize::MAX));
    let blanks = " ".repeat(widths.iter().max().unwrap_or(&0) + 2);
    let (mut table, mut rest) = (String::new(), texts.as_str());
    for (index, (length, width, style)) in (0..columns.len()).cycle().zip(cells) {
        let text;
        (text, rest) = rest.split_at(length as usize);
        if !kept.contains(&index) {
            continue;
        }
        let padding = widths[index] - width as usize;
        let (before, after) =
            if columns[index].1 == Align::Right { (padding, 0) } else { (0, padding) };
        table += &blanks[..before];
        match style {
            Some(code) => _ = write!(table, "\x1b[{code}m{text}\x1b[0m"),
            None => table += text,
        }
        table += if kept.last() == Some(&index) { "\n" } else { &blanks[..after + 2] };
    }
    table
}

fn columns_that_fit(columns: &[Column], widths: &[usize], room: usize) -> Vec<usize> {
    let mut kept: Vec<usize> = (0..widths.len()).collect();
    while kept.iter().map(|&index| widths[index] + 2).sum::<usize>().saturating_sub(2) > room {
        let droppable = kept.iter().copied().filter(|&index| columns[index].2 > 0);
        let Some(least) = droppable.max_by_key(|&index| columns[index].2) else { break };
        kept.retain(|&index| index != least);
    }
    kept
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
