//! Rows of text in columns, for printing or for the dashboard. Every cell is made printable when
//! it is shown, so none can shift another.

use std::borrow::Cow;
use std::fmt::Display;
use std::io;

use serde::{Deserialize, Serialize};

use super::{Abilities, print};
use crate::config::Role;
use crate::text::{fit, printable, width, width_with_short_uuid};

/// The side of its column that a cell keeps to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Align {
    Left,
    Right,
    /// Left, for users' text: one long name must not widen every row.
    Capped,
}

/// The most cells that a `Capped` column takes.
pub const CAP: usize = 48;
/// Snakemake names its jobs with a UUID. On a narrower terminal than this, that is cut short, to
/// leave room for the comment that says what each job is.
const ROOM_FOR_UUID: usize = 120;
/// A long table is printed this many rows at a time.
const ROWS_HELD: usize = 10_000;
/// The spaces between two columns.
const GAP: usize = 2;

/// A column's title, alignment and rank. On a narrow terminal the highest ranks are dropped; 0
/// never is.
#[derive(Debug, Clone, Copy)]
pub struct Column(pub &'static str, pub Align, pub u8);

impl Column {
    pub fn title(&self) -> &'static str {
        self.0
    }
}

/// One entry of a table. Empty text becomes a dash.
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

/// Rows of cells, under their columns.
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

/// Lays out a table for printing. It takes the rows one at a time, and keeps only their text, so
/// that a long table costs little.
pub fn render(
    columns: &[Column],
    rows: impl Iterator<Item = impl AsRef<[Cell]>>,
    abilities: Abilities,
) -> String {
    let mut table = MeasuredTable::new(columns, abilities);
    for row in rows {
        table.add_row(row.as_ref());
    }
    table.finish()
}

/// The cells of a table that is being rendered, headings first, and the widths that they need.
struct MeasuredTable<'a> {
    columns: &'a [Column],
    abilities: Abilities,
    /// The text of every cell, end to end.
    texts: String,
    cells: Vec<MeasuredCell>,
    /// The width of each column's widest cell.
    widths: Vec<usize>,
}

struct MeasuredCell {
    /// The bytes that it takes in `texts`.
    length: u32,
    width: u32,
    emphasis: Option<Emphasis>,
}

#[derive(Debug, Clone, Copy)]
enum Emphasis {
    Bold,
    Colour(Role),
}

/// Prints a table that may be too long to hold. Each row is made twice: to be measured, and to be
/// printed.
pub fn print_in_pieces<T>(
    columns: &[Column],
    items: &[T],
    row: impl Fn(&T) -> Vec<Cell>,
    abilities: Abilities,
) -> io::Result<()> {
    let mut table = MeasuredTable::new(columns, abilities);
    if items.len() > ROWS_HELD {
        for item in items {
            table.add_row(&row(item));
            table.clear();
        }
        table = MeasuredTable { widths: table.widths, ..MeasuredTable::new(columns, abilities) };
    }
    for (index, item) in items.iter().enumerate() {
        if index > 0 && index % ROWS_HELD == 0 {
            print(&table.finish())?;
            table.clear();
        }
        table.add_row(&row(item));
    }
    print(&table.finish())
}

impl<'a> MeasuredTable<'a> {
    fn new(columns: &'a [Column], abilities: Abilities) -> Self {
        let widths = vec![0; columns.len()];
        let mut table =
            Self { columns, abilities, texts: String::new(), cells: Vec::new(), widths };
        for (index, column) in columns.iter().enumerate() {
            table.add_cell(index, &Cell::text(column.title()), Some(Emphasis::Bold));
        }
        table
    }

    /// Adds a row, without any cells that it has beyond the last column.
    fn add_row(&mut self, row: &[Cell]) {
        for (index, cell) in row.iter().take(self.columns.len()).enumerate() {
            self.add_cell(index, cell, cell.role.map(Emphasis::Colour));
        }
    }

    fn add_cell(&mut self, column: usize, cell: &Cell, emphasis: Option<Emphasis>) {
        let Column(_, align, _) = self.columns[column];
        let text = shown(cell, align, self.abilities);
        let width = width(&text);
        self.texts += &text;
        self.cells.push(MeasuredCell { length: text.len() as u32, width: width as u32, emphasis });
        self.widths[column] = self.widths[column].max(width);
    }

    /// Drops the rows, and keeps the widths.
    fn clear(&mut self) {
        self.texts.clear();
        self.cells.clear();
    }

    fn finish(&self) -> String {
        let room = self.abilities.width.unwrap_or(usize::MAX);
        let kept = columns_that_fit(self.columns, &self.widths, room);
        let blanks = " ".repeat(self.widths.iter().max().unwrap_or(&0) + GAP);
        let mut output = String::new();
        let mut rest = self.texts.as_str();
        for (column, cell) in (0..self.columns.len()).cycle().zip(&self.cells) {
            let (text, later) = rest.split_at(cell.length as usize);
            rest = later;
            if !kept.contains(&column) {
                continue;
            }
            let Column(_, align, _) = self.columns[column];
            let padding = self.widths[column] - cell.width as usize;
            let before = if align == Align::Right { padding } else { 0 };
            output += &blanks[..before];
            match cell.emphasis {
                Some(emphasis) if self.abilities.colour => {
                    output.extend([emphasis.escape(), text, "\x1b[0m"]);
                }
                _ => output += text,
            }
            if kept.last() == Some(&column) {
                output.push('\n');
            } else {
                output += &blanks[..padding - before + GAP];
            }
        }
        output
    }
}

impl Emphasis {
    /// Returns the ANSI sequence that turns it on.
    fn escape(self) -> &'static str {
        match self {
            Self::Bold => "\x1b[1m",
            Self::Colour(Role::Failed | Role::Full) => "\x1b[31m",
            Self::Colour(Role::Running | Role::Low) => "\x1b[32m",
            Self::Colour(Role::Waiting | Role::High) => "\x1b[33m",
            Self::Colour(Role::Accent) => "\x1b[34m",
            Self::Colour(Role::Warning) => "\x1b[35m",
            Self::Colour(Role::Completed) => "\x1b[36m",
        }
    }
}

/// Drops columns, the highest rank first, until the rest fit in `room`. Returns their indices.
fn columns_that_fit(columns: &[Column], widths: &[usize], room: usize) -> Vec<usize> {
    let rank = |&index: &usize| {
        let Column(.., rank) = columns[index];
        rank
    };
    let mut kept: Vec<usize> = (0..widths.len()).collect();
    while kept.iter().map(|&index| widths[index] + GAP).sum::<usize>().saturating_sub(GAP) > room {
        let droppable = kept.iter().copied().filter(|index| rank(index) > 0);
        let Some(dropped) = droppable.max_by_key(rank) else { break };
        kept.retain(|&index| index != dropped);
    }
    kept
}

/// Returns a cell's text, made printable, and cut if its column is capped.
fn shown(cell: &Cell, align: Align, abilities: Abilities) -> Cow<'_, str> {
    let text = printable(&cell.text);
    let is_cramped = abilities.width.is_some_and(|width| width < ROOM_FOR_UUID);
    let cap = if is_cramped { width_with_short_uuid(&text).unwrap_or(CAP).min(CAP) } else { CAP };
    if align == Align::Capped && text.len() > cap {
        return fit(&text, cap, if abilities.unicode { '…' } else { '~' }).into_owned().into();
    }
    text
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
