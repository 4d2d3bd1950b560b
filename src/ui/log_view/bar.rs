//! Shortens a progress bar, so that the time and the figures at its right end stay on a narrow
//! pane.

use std::sync::LazyLock;

use regex::Regex;

use super::rows;
use crate::ui::table::columns::cell_width;

/// The bars of tqdm, rich and Keras. Each colour of one is a run of its own.
static BAR: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\|[█▉▊▋▌▍▎▏#\d ]{10,}\||[━╸╺]{6,}|\[[=>.]{10,}\]").ok());
const SHORTEST: usize = 5;

/// Takes cells evenly out of the line's bar, as far as it takes to fit in `room`.
pub fn with_short_bar(line: &str, room: usize) -> String {
    let mut excess = cell_width(&rows(line, usize::MAX, "")[0]).saturating_sub(room);
    let Some(bar) = &*BAR else { return line.to_owned() };
    let shorten = |found: &regex::Captures<'_>| {
        let cells: Vec<char> = found[0].chars().collect();
        // A table's cell of digits is no bar: tqdm's has one at most.
        if cells.iter().filter(|cell| cell.is_ascii_digit()).count() > 1 {
            return found[0].to_owned();
        }
        let kept = cells.len().saturating_sub(excess).max(SHORTEST);
        excess -= cells.len() - kept;
        (0..kept).map(|at| cells[at * (cells.len() - 1) / (kept - 1)]).collect()
    };
    bar.replace_all(line, shorten).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bar_gives_way_to_its_figures() {
        let line =
            format!("50%|{}{}| 5/10 [00:05<00:05, loss=0.3]", "█".repeat(30), " ".repeat(30));
        assert_eq!(with_short_bar(&line, 44), "50%|█████     | 5/10 [00:05<00:05, loss=0.3]");
        assert_eq!(with_short_bar(&line, 200), line);
    }

    #[test]
    fn a_number_in_a_table_keeps_its_digits() {
        let line = "| steps |    1234567890 | a long remark";
        assert_eq!(with_short_bar(line, 20), line);
    }
}
