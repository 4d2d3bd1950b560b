//! Reads here-documents, whose text comes on the lines after their command.

use std::mem;

use super::outline::{LinePart, SlotUse, Word};
use super::reader::{Quotes, ShellReader};

/// A `<<` whose text has not been read yet.
pub struct HereDocument {
    pub operator_at: usize,
    pub delimiter: Word,
    /// Whether it is `<<-`.
    pub strips_tabs: bool,
}

impl ShellReader<'_> {
    /// Reads the text of those that were opened on the line that has just ended.
    pub fn here_documents(&mut self) {
        for document in mem::take(&mut self.awaited) {
            self.mark(&document.delimiter.span, SlotUse::Name);
            let is_literal = self.line[document.delimiter.span.clone()].contains(['\'', '"', '\\']);
            let ending = self.ending(&document, is_literal);
            let text = self.at..ending.start;
            let whole_line = self.line;
            self.line = &whole_line[..text.end];
            if is_literal {
                self.literal_text(&document.delimiter, &ending);
            } else {
                self.expanding_text();
            }
            self.line = whole_line;
            self.at = ending.end;
            self.take("\n");
            self.outline.here_documents.push((document.operator_at, text));
        }
    }

    /// Finds the delimiter that ends the text. The end of the line serves too, as it does for bash.
    fn ending(&self, document: &HereDocument, is_literal: bool) -> LinePart {
        let delimiter = &document.delimiter.text;
        let mut start = self.at;
        let mut is_continued = false;
        for row in self.rest().split('\n') {
            let bare = if document.strips_tabs { row.trim_start_matches('\t') } else { row };
            if !is_continued
                && let Some(after) = bare.strip_prefix(delimiter)
                && (after.is_empty() || (self.depth > 0 && after.starts_with(')')))
            {
                return start..start + row.len() - after.len();
            }
            is_continued = (self.joins_lines || !is_literal) && ends_in_escape(row);
            start += row.len() + 1;
        }
        self.line.len()..self.line.len()
    }

    fn expanding_text(&mut self) {
        let outer = mem::replace(&mut self.joins_lines, true);
        while self.peek().is_some() {
            self.expanding(Quotes::Double);
        }
        self.joins_lines = outer;
    }

    /// Nothing expands after a quoted delimiter. So where there is a placeholder, the delimiter
    /// loses its quotes, and all else in the text that could then expand is escaped.
    fn literal_text(&mut self, delimiter: &Word, ending: &LinePart) {
        let text = self.rest();
        let slots_before = self.outline.slots.len();
        let mut escapes = Vec::new();
        while let Some(c) = self.peek() {
            let joins = self.joins_lines
                && self.rest().starts_with("\\\n")
                && !ends_in_escape(&self.line[..self.at]);
            if "\\$`".contains(c) && !joins {
                escapes.push((self.at..self.at + 1, format!("\\{c}")));
            }
            if !self.placeholder(Quotes::Double) {
                self.advance();
            }
        }
        let is_named_by_param = self.edits.iter().any(|(at, _)| delimiter.span.contains(&at.start));
        if self.outline.slots.len() == slots_before || is_named_by_param {
            return;
        }
        let mut unquoted = "END".to_owned();
        while text.contains(&unquoted) {
            unquoted.push('_');
        }
        self.edits.extend(escapes);
        if !ending.is_empty() || text.ends_with('\n') {
            self.edits.push((ending.clone(), unquoted.clone()));
        }
        self.edits.push((delimiter.span.clone(), unquoted));
    }
}

/// Whether it ends in a backslash that is not itself escaped.
fn ends_in_escape(text: &str) -> bool {
    (text.len() - text.trim_end_matches('\\').len()) % 2 == 1
}
