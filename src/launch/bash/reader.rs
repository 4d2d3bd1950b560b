//! Reads the words of a shell line, with their quotes and expansions, and fills the placeholders.

use std::mem;

use super::here_documents::HereDocument;
use super::outline::{LinePart, Outline, ParamSlot, SlotUse, Word, leading_name};
use crate::plan::values::Param;

/// Substitutions may nest this deep, which bounds the recursion.
pub const DEEPEST: usize = 64;

/// The quotes that a placeholder stands in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quotes {
    None,
    Single,
    /// `$'...'`
    Escaping,
    /// Also here-documents and arithmetic, where bash splits no words either.
    Double,
}

/// A place in a shell line, and what has been found before it.
pub struct ShellReader<'a> {
    pub line: &'a str,
    pub at: usize,
    pub params: &'a [Param],
    pub depth: usize,
    pub outline: Outline,
    /// What replaces parts of the line. They do not overlap.
    pub edits: Vec<(LinePart, String)>,
    /// Those whose text begins after the next line break.
    pub awaited: Vec<HereDocument>,
    /// Whether a backslash joins two lines even in quotes, as anywhere in an expanding here-document.
    pub joins_lines: bool,
}

impl<'a> ShellReader<'a> {
    pub fn new(line: &'a str, params: &'a [Param]) -> Self {
        let outline = Outline::default();
        Self {
            line,
            at: 0,
            params,
            depth: 0,
            outline,
            edits: Vec::new(),
            awaited: Vec::new(),
            joins_lines: false,
        }
    }

    /// Reads the rest of the line, and returns it filled.
    pub fn read(mut self) -> (String, Outline) {
        let mut copied = self.at;
        self.commands();
        // Bash will report a stray parenthesis.
        while self.take(")") {
            self.commands();
        }
        self.edits.sort_by_key(|(span, _)| span.start);
        let mut filled = String::new();
        for (span, text) in &self.edits {
            filled += &self.line[copied..span.start];
            filled += text;
            copied = span.end;
        }
        (filled + &self.line[copied..], self.outline)
    }

    pub fn rest(&self) -> &'a str {
        &self.line[self.at..]
    }

    pub fn peek(&self) -> Option<char> {
        self.rest().chars().next()
    }

    pub fn advance(&mut self) {
        self.at += self.peek().map_or(0, char::len_utf8);
    }

    /// Passes over `text` if it comes next.
    pub fn take(&mut self, text: &str) -> bool {
        let is_next = self.rest().starts_with(text);
        if is_next {
            self.at += text.len();
        }
        is_next
    }

    /// Says what becomes of the values in a part of the line, save those that a substitution takes.
    pub fn mark(&mut self, span: &LinePart, place: SlotUse) {
        for slot in &mut self.outline.slots {
            if slot.depth == self.depth && span.contains(&slot.at) {
                slot.place = place;
            }
        }
    }

    /// Fills the placeholder that comes next, if one does. `${` is never the start of one.
    pub fn placeholder(&mut self, quotes: Quotes) -> bool {
        let before = &self.line[..self.at];
        let Some(after_brace) = self.rest().strip_prefix('{') else { return false };
        let length = after_brace.find(|c| !Param::is_name_char(c)).unwrap_or(after_brace.len());
        let name = &after_brace[..length];
        if before.ends_with('$') || !after_brace[length..].starts_with('}') {
            return false;
        }
        let Some(param) = self.params.iter().position(|param| param.name == name) else {
            self.outline.unfilled.push(name.to_owned());
            return false;
        };
        let value = format!("${{{}}}", self.params[param].variable());
        let expansion = match quotes {
            Quotes::None => format!("\"{value}\""),
            Quotes::Single => format!("'\"{value}\"'"),
            Quotes::Escaping => format!("'\"{value}\"$'"),
            Quotes::Double => value,
        };
        let at = self.at;
        self.outline.slots.push(ParamSlot { param, at, depth: self.depth, place: SlotUse::Text });
        self.at += name.len() + "{}".len();
        self.edits.push((at..self.at, expansion));
        true
    }

    /// Reads up to the next blank or operator.
    pub fn word(&mut self) -> Word {
        let start = self.at;
        let mut sequences = Vec::new();
        while let Some(c) = self.peek() {
            let so_far = &self.line[start..self.at];
            if self.take("<(") || self.take(">(") {
                self.substitution();
            } else if c == '(' && so_far.ends_with(['=', '@', '?', '*', '+', '!']) {
                self.nested(Self::parenthesised_words);
            } else if " \t\n;&|<>()".contains(c) {
                break;
            } else if !self.placeholder(Quotes::None) {
                sequences.extend(self.sequence());
                self.unquoted();
            }
        }
        for sequence in &sequences {
            self.mark(sequence, SlotUse::Sequence);
        }
        let written = &self.line[start..self.at];
        if written[leading_name(written).len()..].starts_with('[')
            && let Some(end) = written.find("]=").or_else(|| written.find("]+="))
        {
            self.mark(&(start..start + end), SlotUse::Subscript);
        }
        Word::new(self.line, start..self.at)
    }

    /// Reads the values of an array, or the alternatives of an extended pattern.
    fn parenthesised_words(&mut self) {
        self.advance();
        while let Some(c) = self.peek() {
            if self.take(")") {
                return;
            }
            if c == '#' {
                self.comment();
            } else if self.word().span.is_empty() {
                self.advance();
            }
        }
    }

    pub fn comment(&mut self) {
        self.at += self.rest().find('\n').unwrap_or(self.rest().len());
    }

    /// Finds the extent of a sequence such as `{1..{n}}`, if one comes next.
    fn sequence(&self) -> Option<LinePart> {
        let inside = self.rest().strip_prefix('{')?;
        let mut open = 0;
        for (index, c) in inside.char_indices() {
            match c {
                '{' => open += 1,
                '}' if open > 0 => open -= 1,
                '}' if inside[..index].contains("..") => return Some(self.at..self.at + index + 1),
                _ if c.is_ascii_alphanumeric() || "_-.".contains(c) => {}
                _ => return None,
            }
        }
        None
    }

    /// Reads one character, or the whole of the quotation or expansion that it opens.
    fn unquoted(&mut self) {
        if self.take("'") {
            self.single_quoted(Quotes::Single);
        } else if self.take("$'") {
            self.single_quoted(Quotes::Escaping);
        } else if self.take("\"") {
            self.double_quoted();
        } else {
            self.expanding(Quotes::None);
        }
    }

    fn single_quoted(&mut self, quotes: Quotes) {
        while self.peek().is_some() && !self.take("'") {
            if !self.placeholder(quotes) {
                if quotes == Quotes::Escaping {
                    self.take("\\");
                }
                self.advance();
            }
        }
    }

    fn double_quoted(&mut self) {
        while self.peek().is_some() && !self.take("\"") {
            if self.take("`") {
                self.backticks("$`\\\"");
            } else {
                self.expanding(Quotes::Double);
            }
        }
    }

    /// Reads one character where only `\`, `$` and backticks are special, or all that it opens.
    pub fn expanding(&mut self, quotes: Quotes) {
        if self.placeholder(quotes) || self.take("$$") {
            return;
        }
        if self.take("\\") {
            self.advance();
        } else if self.take("`") {
            self.backticks("$`\\");
        } else if !self.take("$") {
            self.advance();
        } else if self.take("[") {
            self.nested(|reader| reader.expression("]", SlotUse::Arithmetic));
        } else if self.take("{") {
            self.nested(|reader| reader.braced_expansion(quotes));
        } else if self.opens_arithmetic() {
            self.arithmetic();
        } else if self.take("(") {
            self.substitution();
        } else {
            self.variable_name();
        }
    }

    fn variable_name(&mut self) {
        let name = leading_name(self.rest());
        self.outline.expansions.push((self.at, name.to_owned()));
        self.at += name.len();
    }

    /// Reads what follows `${`.
    fn braced_expansion(&mut self, quotes: Quotes) {
        if self.rest().starts_with(['#', '!', '@', '*']) {
            self.advance();
        }
        let start = self.at;
        self.variable_name();
        if self.placeholder(Quotes::Double) {
            self.mark(&(start..self.at), SlotUse::Name);
        }
        if self.take("[") {
            self.expression("]", SlotUse::Subscript);
        }
        let has_colon = self.take(":");
        let has_default = self.rest().starts_with(['-', '+', '=', '?']);
        if has_colon && !has_default {
            self.expression("}", SlotUse::Arithmetic);
            return;
        }
        while self.peek().is_some() && !self.take("}") {
            if has_default && quotes == Quotes::Double && !self.rest().starts_with('"') {
                // Single quotes are plain text here.
                self.expanding(quotes);
            } else {
                // Quotes of its own keep the value from being a pattern, even inside double quotes.
                self.unquoted();
            }
        }
    }

    /// Whether `((` comes next and is closed by `))`. Otherwise bash takes it for two subshells.
    pub fn opens_arithmetic(&self) -> bool {
        let Some(inside) = self.rest().strip_prefix("((") else { return false };
        let mut open = 0;
        for (index, c) in inside.char_indices() {
            match c {
                '(' => open += 1,
                ')' if open > 0 => open -= 1,
                ')' => return inside[index..].starts_with("))"),
                _ => {}
            }
        }
        false
    }

    pub fn arithmetic(&mut self) {
        self.take("((");
        self.nested(|reader| reader.expression("))", SlotUse::Arithmetic));
    }

    fn expression(&mut self, ending: &str, place: SlotUse) {
        let start = self.at;
        let mut open = 0_usize;
        while let Some(c) = self.peek() {
            if open == 0 && self.take(ending) {
                break;
            }
            match c {
                '(' | '[' => open += 1,
                ')' | ']' => open = open.saturating_sub(1),
                _ => {}
            }
            self.expanding(Quotes::Double);
        }
        self.mark(&(start..self.at), place);
    }

    /// Reads what follows `$(`. Here-documents from outside it do not begin inside it.
    fn substitution(&mut self) {
        let outer = mem::take(&mut self.awaited);
        self.nested(Self::commands);
        self.take(")");
        self.awaited.splice(..0, outer);
    }

    /// Reads what follows a backtick. Bash first takes the backslashes off the `escapable`
    /// characters there, and only then reads the commands.
    fn backticks(&mut self, escapable: &str) {
        let start = self.at;
        // What comes before is kept, so that positions inside fall between the backticks.
        let mut unescaped = self.line[..start].to_owned();
        while self.peek().is_some_and(|c| c != '`') {
            if self.take("\\\n") {
                continue;
            }
            if self.take("\\") && !self.peek().is_some_and(|c| escapable.contains(c)) {
                unescaped.push('\\');
            }
            unescaped.extend(self.peek());
            self.advance();
        }
        let inside = start..self.at;
        self.take("`");
        self.nested(|outer| {
            let slots_before = outer.outline.slots.len();
            let commands_before = outer.outline.commands.len();
            let inner = ShellReader {
                at: start,
                depth: outer.depth,
                outline: mem::take(&mut outer.outline),
                ..ShellReader::new(&unescaped, outer.params)
            };
            let filled;
            (filled, outer.outline) = inner.read();
            if unescaped.len() < inside.end {
                let commands = &mut outer.outline.commands[commands_before..];
                for word in commands.iter_mut().flat_map(|command| &mut command.words) {
                    word.is_shifted = true;
                }
            }
            if outer.outline.slots.len() > slots_before {
                outer.edits.push((inside, filled.replace('\\', r"\\").replace('`', r"\`")));
            }
        });
    }

    fn nested(&mut self, read: impl FnOnce(&mut Self)) {
        if self.depth == DEEPEST {
            self.outline.is_too_deep = true;
            self.at = self.line.len();
            return;
        }
        self.depth += 1;
        read(self);
        self.depth -= 1;
    }
}
