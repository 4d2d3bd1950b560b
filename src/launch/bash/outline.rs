//! What reading a shell line finds: its placeholders and its commands. Positions are byte offsets.

use std::ops::Range;

/// A part of the line.
pub type LinePart = Range<usize>;

/// All that bears on where a parameter's value goes.
#[derive(Default)]
pub struct Outline {
    pub slots: Vec<ParamSlot>,
    /// The names in braces that are no parameter's.
    pub unfilled: Vec<String>,
    /// Each `$name` that the line's own shell expands, with its position.
    pub expansions: Vec<(usize, String)>,
    pub commands: Vec<SimpleCommand>,
    /// Each here-document: the position of its `<<`, and its text.
    pub here_documents: Vec<(usize, LinePart)>,
    /// Whether reading was given up, which leaves the rest of the outline partial.
    pub is_too_deep: bool,
}

/// One `{name}` in the line.
pub struct ParamSlot {
    /// An index into the parameters.
    pub param: usize,
    pub at: usize,
    /// How many substitutions and expansions enclose it.
    pub depth: usize,
    pub place: SlotUse,
}

/// What bash does with the value in a slot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SlotUse {
    /// It stays text.
    Text,
    /// It is evaluated as an expression.
    Arithmetic,
    /// It is evaluated too, unless the array is associative.
    Subscript,
    /// As in `{1..{n}}`. Bash expands braces before variables.
    Sequence,
    /// The name in `${...}`, or the word that ends a here-document. Neither is expanded.
    Name,
}

/// A simple command.
#[derive(Default)]
pub struct SimpleCommand {
    pub words: Vec<Word>,
    /// The parts of the line that feed its standard input.
    pub inputs: Vec<LinePart>,
    /// The files that its output is redirected to.
    pub outputs: Vec<String>,
}

impl SimpleCommand {
    /// The parts of the line that what it prints can come from.
    pub fn sources(&self) -> Vec<LinePart> {
        let words = self.words.iter().map(|word| word.span.clone());
        words.chain(self.inputs.iter().cloned()).collect()
    }

    /// Its words from the program on, without assignments and the shell's own prefixes.
    pub fn call(&self) -> &[Word] {
        let is_prefix = |word: &&Word| {
            word.assigned().is_some()
                || word.text.starts_with('-')
                || matches!(word.text.as_str(), "command" | "builtin" | "exec")
        };
        &self.words[self.words.iter().take_while(is_prefix).count()..]
    }

    pub fn program(&self) -> &str {
        self.call().first().map_or("", Word::program)
    }
}

/// A word of a command.
#[derive(Clone)]
pub struct Word {
    /// Without its quotes. Expansions are left as they were written.
    pub text: String,
    pub span: LinePart,
    /// It is between backticks that hold escapes, so its span may be off by their backslashes.
    pub is_shifted: bool,
}

impl Word {
    pub fn new(line: &str, span: LinePart) -> Self {
        let written = &line[span.clone()];
        let quoted = written.strip_prefix('$').filter(|rest| rest.starts_with(['\'', '"']));
        let text = match shlex::split(quoted.unwrap_or(written)) {
            Some(mut words) if words.len() == 1 => words.remove(0),
            _ => written.to_owned(),
        };
        Self { text, span, is_shifted: false }
    }

    /// The program that it would name: `bash` for `/bin/bash` and for `$(which bash)`.
    pub fn program(&self) -> &str {
        let path = match self.text.strip_prefix("$(") {
            Some(lookup) => lookup.trim_end_matches(')').rsplit(' ').next().unwrap_or_default(),
            None => &self.text,
        };
        path.rsplit('/').next().unwrap_or_default()
    }

    /// The variable that it sets, if it has the form of an assignment.
    pub fn assigned(&self) -> Option<&str> {
        let name = leading_name(&self.text);
        let rest = &self.text[name.len()..];
        let sets_element = rest.starts_with('[') && rest.contains('=');
        if !name.is_empty() && (rest.starts_with('=') || rest.starts_with("+=") || sets_element) {
            return Some(name);
        }
        None
    }
}

/// The letters, digits and underscores that a text begins with.
pub fn leading_name(text: &str) -> &str {
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    &text[..end.unwrap_or(text.len())]
}
