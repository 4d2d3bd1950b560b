//! One drawing of a table that changes, as the package's `Display` takes it.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::monitor::Monitor;
use crate::output::Abilities;
use crate::output::table::{Align, Table};
use crate::text::printable;

/// The room that Python has to draw in.
#[derive(Deserialize, Clone, Copy)]
pub struct ScreenSize {
    rows: usize,
    width: Option<usize>,
    colour: bool,
}

/// The line for a table that may be out of date.
pub fn staleness(monitor: &Monitor) -> Option<String> {
    monitor.trouble().map(|what| format!("stale: {what}; still waiting"))
}

/// A table and the lines under it, as text and as cells.
pub fn frame(mut table: Table, mut notes: Vec<String>, screen: ScreenSize) -> Value {
    notes.retain(|note| !note.is_empty());
    let shown = screen.rows.saturating_sub(notes.len() + 3).max(1);
    if let Some(more @ 1..) = table.rows.len().checked_sub(shown) {
        table.rows.truncate(shown);
        notes.insert(0, format!("... and {more} more"));
    }
    let notes: Vec<_> = notes.iter().map(|note| printable(note)).collect();
    let abilities = Abilities { colour: screen.colour, unicode: false, width: screen.width };
    let columns: Vec<_> =
        table.columns.iter().map(|column| (column.0, column.1 == Align::Right)).collect();
    let rows: Vec<Vec<_>> = table
        .rows
        .iter()
        .map(|row| row.iter().map(|cell| (printable(&cell.text), cell.role)).collect())
        .collect();
    let text = if rows.is_empty() { String::new() } else { table.render(abilities) };
    json!({"columns": columns, "rows": rows, "text": text, "notes": notes})
}
