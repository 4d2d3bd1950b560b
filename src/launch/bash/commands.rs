//! Reads the commands of a shell line: where each ends, and what feeds it.

use std::mem;

use super::here_documents::HereDocument;
use super::outline::{LinePart, SimpleCommand, SlotUse, Word};
use super::reader::ShellReader;

/// Where one begins with another, the longer is first.
const REDIRECTIONS: [&str; 12] =
    ["<<<", "<<-", "<<", "<&", "<>", "<", "&>>", "&>", ">>", ">&", ">|", ">"];
const COMPARISONS: [&str; 6] = ["-eq", "-ne", "-lt", "-le", "-gt", "-ge"];

/// What the next word would be.
#[derive(Default, Clone, Copy, PartialEq, Eq)]
enum Expected {
    #[default]
    Command,
    /// A term of `[[ ... ]]`, where operators join no commands.
    Condition,
    FunctionName,
    CaseSubject,
    CaseIn,
    /// A pattern of `case`, whose `)` closes nothing.
    Pattern,
}

/// What closes a compound command.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Closer {
    /// The `)` of a subshell.
    Parenthesis,
    /// A word such as `}`, `fi` or `done`.
    Keyword,
}

/// A compound command that is still open.
struct Block {
    closer: Closer,
    /// The part of its pipeline that comes before it.
    upstream: LinePart,
    /// An index into the outline's commands.
    first_command: usize,
}

/// How far the commands of a line, or of one substitution, have been read.
#[derive(Default)]
struct List {
    expected: Expected,
    command: SimpleCommand,
    blocks: Vec<Block>,
    /// Where the current pipeline began, and its current command.
    pipeline_start: usize,
    command_start: usize,
    /// The first command of a block that has just closed, which a redirection would feed too.
    closed_from: Option<usize>,
    follows_pipe: bool,
}

impl ShellReader<'_> {
    /// Reads to the end of the line, or to a `)` that closes something further out.
    pub fn commands(&mut self) {
        let mut list = List { pipeline_start: self.at, command_start: self.at, ..List::default() };
        loop {
            self.blanks();
            let Some(c) = self.peek() else { break };
            let is_word = !";&|<>()".contains(c) || self.substitutes_process();
            let in_subshell =
                list.blocks.last().is_some_and(|block| block.closer == Closer::Parenthesis);
            if c == '#' {
                self.comment();
            } else if self.take("\n") {
                self.here_documents();
                if !list.follows_pipe && list.expected != Expected::Condition {
                    self.end_pipeline(&mut list);
                }
            } else if is_word {
                let word = self.word();
                self.add_word(&mut list, word);
            } else if matches!(list.expected, Expected::Condition | Expected::Pattern) {
                self.advance();
                if c == ')' && list.expected == Expected::Pattern {
                    list.expected = Expected::Command;
                }
            } else if c == ')' && !in_subshell {
                break;
            } else {
                self.operator(&mut list);
            }
        }
        self.end_command(&mut list);
    }

    fn blanks(&mut self) {
        while self.take(" ") || self.take("\t") || self.take("\\\n") {}
    }

    fn substitutes_process(&self) -> bool {
        self.rest().starts_with("<(") || self.rest().starts_with(">(")
    }

    fn operator(&mut self, list: &mut List) {
        let start = self.at;
        if let Some(operator) = REDIRECTIONS.into_iter().find(|operator| self.take(operator)) {
            self.redirection(list, operator, start);
        } else if self.opens_arithmetic() {
            self.arithmetic();
            self.end_command(list);
        } else if self.take("(") {
            self.end_command(list);
            self.open_block(list, Closer::Parenthesis);
        } else if self.take(")") {
            self.close_block(list);
        } else if self.take(";;&") || self.take(";;") || self.take(";&") {
            self.end_pipeline(list);
            list.expected = Expected::Pattern;
        } else if !self.rest().starts_with("||") && (self.take("|&") || self.take("|")) {
            self.end_command(list);
            list.follows_pipe = true;
        } else {
            if !self.take("||") {
                self.advance();
            }
            self.end_pipeline(list);
        }
    }

    fn redirection(&mut self, list: &mut List, operator: &str, operator_at: usize) {
        self.blanks();
        let target = self.word();
        if operator.starts_with('<') {
            let input = operator_at..self.at;
            if let Some(first) = list.closed_from {
                for command in &mut self.outline.commands[first..] {
                    command.inputs.push(input.clone());
                }
            }
            list.command.inputs.push(input);
        }
        match operator {
            "<<" | "<<-" => {
                let strips_tabs = operator == "<<-";
                self.awaited.push(HereDocument { operator_at, delimiter: target, strips_tabs });
            }
            _ if operator.contains('>') => list.command.outputs.push(target.text),
            _ => {}
        }
    }

    fn add_word(&mut self, list: &mut List, word: Word) {
        // A quoted word is never a keyword.
        let written = &self.line[word.span.clone()];
        let is_descriptor =
            written.bytes().all(|b| b.is_ascii_digit()) && self.rest().starts_with(['<', '>']);
        list.follows_pipe = false;
        match (list.expected, written) {
            (Expected::FunctionName, _) => list.expected = Expected::Command,
            (Expected::CaseSubject, _) => list.expected = Expected::CaseIn,
            (Expected::CaseIn, _) => list.expected = Expected::Pattern,
            (Expected::Pattern, "esac") => {
                list.expected = Expected::Command;
                self.close_block(list);
            }
            (Expected::Pattern, _) => {}
            (Expected::Condition, "]]") => {
                list.expected = Expected::Command;
                self.end_command(list);
            }
            (Expected::Command, _) if is_descriptor => {}
            (Expected::Command, _) if list.command.words.is_empty() => {
                self.first_word(list, written, word);
            }
            _ => list.command.words.push(word),
        }
    }

    fn first_word(&mut self, list: &mut List, written: &str, word: Word) {
        match written {
            "then" | "elif" | "else" | "do" | "!" | "time" | "coproc" => {}
            "{" | "if" | "while" | "until" => self.open_block(list, Closer::Keyword),
            "}" | "fi" | "done" | "esac" => self.close_block(list),
            "function" => list.expected = Expected::FunctionName,
            "case" => {
                self.open_block(list, Closer::Keyword);
                list.expected = Expected::CaseSubject;
            }
            "for" | "select" => {
                self.open_block(list, Closer::Keyword);
                list.command.words.push(word);
            }
            "[[" => {
                list.expected = Expected::Condition;
                list.command.words.push(word);
            }
            _ => list.command.words.push(word),
        }
    }

    fn open_block(&mut self, list: &mut List, closer: Closer) {
        let upstream = list.pipeline_start..list.command_start;
        let first_command = self.outline.commands.len();
        list.blocks.push(Block { closer, upstream, first_command });
        self.end_pipeline(list);
    }

    fn close_block(&mut self, list: &mut List) {
        self.end_command(list);
        let Some(block) = list.blocks.pop() else { return };
        list.pipeline_start = block.upstream.start;
        list.closed_from = Some(block.first_command);
    }

    fn end_pipeline(&mut self, list: &mut List) {
        self.end_command(list);
        list.pipeline_start = self.at;
    }

    fn end_command(&mut self, list: &mut List) {
        let mut command = mem::take(&mut list.command);
        command.inputs.push(list.pipeline_start..list.command_start);
        command.inputs.extend(list.blocks.iter().map(|block| block.upstream.clone()));
        command.inputs.retain(|input| !input.is_empty());
        list.command_start = self.at;
        list.closed_from = None;
        if !command.words.is_empty() || !command.outputs.is_empty() {
            self.mark_arguments(&command);
            self.outline.commands.push(command);
        }
    }

    /// Marks the arguments that one of bash's own commands evaluates.
    fn mark_arguments(&mut self, command: &SimpleCommand) {
        let words = command.call();
        let declares_integers =
            words.iter().any(|word| word.text.starts_with('-') && word.text.contains('i'));
        for (index, word) in words.iter().enumerate().skip(1) {
            let is_compared = words[index - 1..]
                .iter()
                .take(3)
                .any(|near| COMPARISONS.contains(&near.text.as_str()));
            match command.program() {
                "let" => self.mark(&word.span, SlotUse::Arithmetic),
                "[[" if is_compared => self.mark(&word.span, SlotUse::Arithmetic),
                "declare" | "typeset" | "local" if declares_integers => {
                    self.mark(&word.span, SlotUse::Arithmetic);
                }
                // It reads its words again, so there even `{1..{n}}` works.
                "eval" => self.mark(&word.span, SlotUse::Text),
                _ => {}
            }
        }
    }
}
