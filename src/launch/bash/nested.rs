//! Finds the parameters whose values become part of the text that another shell reads.

use std::collections::{BTreeSet, HashSet};

use super::outline::{LinePart, Outline, SimpleCommand, Word};

const SHELLS: [&str; 14] = [
    "sh", "bash", "dash", "ash", "zsh", "ksh", "mksh", "csh", "tcsh", "fish", "$SHELL", "${SHELL}",
    "$BASH", "${BASH}",
];
/// They join their arguments into a line for a shell, or hand it their input.
const JOINERS: [&str; 11] =
    ["ssh", "rsh", "oarsh", "pdsh", "clush", "parallel", "watch", "tmux", "oarsub", "su", "sg"];
/// They hand a shell the value of `-c` or `--command`.
const TAKE_COMMAND: [&str; 3] = ["runuser", "flock", "script"];
/// They run a script from a file or from their input.
const TAKE_SCRIPT: [&str; 3] = ["sbatch", "qsub", "at"];
/// Their arguments are never a command, whatever they are called.
const RUN_NOTHING: [&str; 7] = ["echo", "printf", "grep", "cat", "for", "[[", "["];
/// After an option, as in `--strategy parallel`, these are its value and no program.
const COMMON_WORDS: [&str; 6] = ["parallel", "watch", "script", "at", "su", "sg"];

/// Text that a program reads as shell commands.
pub struct NestedText<'a> {
    pub program: &'a str,
    /// Indexes into the parameters.
    pub params: BTreeSet<usize>,
}

pub fn texts(outline: &Outline) -> Vec<NestedText<'_>> {
    let mut texts = Vec::new();
    for command in &outline.commands {
        if RUN_NOTHING.contains(&command.program()) {
            continue;
        }
        // Any word may be the program, since `srun`, `env` and their like run their arguments.
        for (index, word) in command.call().iter().enumerate() {
            let spans = shell_text(outline, command, index);
            if !spans.is_empty() {
                texts.push(NestedText { program: word.program(), params: reach(outline, spans) });
            }
        }
    }
    texts
}

/// The parts of the line that become shell text, if the word at `index` of the call is a program.
fn shell_text(outline: &Outline, command: &SimpleCommand, index: usize) -> Vec<LinePart> {
    let call = command.call();
    let args = &call[index + 1..];
    let program = call[index].program();
    let follows_option = call[..index].last().is_some_and(|before| {
        before.text.starts_with("--") && before.text != "--" && !before.text.contains('=')
    });
    let mut spans = Vec::new();
    match program {
        _ if follows_option && COMMON_WORDS.contains(&program) => {}
        "eval" | "trap" | "alias" if index == 0 => spans.extend(args.iter().map(span)),
        "source" | "." if index == 0 => spans = script(outline, command, args.first()),
        _ if SHELLS.contains(&program) => {
            spans = shell_arguments(outline, command, args);
            // `xargs -I` pastes its input into the arguments.
            let pastes = |word: &Word| word.text.starts_with("-I") || word.text.starts_with("-i");
            if call[..index].iter().skip_while(|word| word.program() != "xargs").any(pastes) {
                spans.extend_from_slice(&command.inputs);
            }
        }
        _ if JOINERS.contains(&program) => {
            spans.extend(args.iter().map(span));
            spans.extend_from_slice(&command.inputs);
        }
        _ if TAKE_COMMAND.contains(&program) => spans.extend(value(args, "--command", Some('c'))),
        _ if TAKE_SCRIPT.contains(&program) => {
            spans.extend(value(args, "--wrap", None));
            spans.extend_from_slice(&command.inputs);
            spans.extend(args.iter().flat_map(|file| written_to(outline, &file.text)));
        }
        // `sudo -s` and `sudo -i` leave `$` in the arguments for the shell.
        "sudo" if args.first().is_some_and(|option| has_flag(option, &['s', 'i'])) => {
            spans = command.sources();
        }
        _ if index == 0 || call[index].text.starts_with("./") => {
            spans = written_to(outline, &call[index].text);
        }
        _ => {}
    }
    spans
}

fn span(word: &Word) -> LinePart {
    word.span.clone()
}

/// Whether it is a cluster of short options with one of these in it.
fn has_flag(word: &Word, flags: &[char]) -> bool {
    word.text.starts_with('-') && !word.text.starts_with("--") && word.text.contains(flags)
}

/// Finds the value of an option, in the same word or the next.
fn value(args: &[Word], long: &str, short: Option<char>) -> Option<LinePart> {
    let is_it = |word: &Word| word.text.starts_with(long) || has_flag(word, short.as_slice());
    let index = args.iter().position(is_it)?;
    let stands_alone = args[index].text.chars().all(|c| c == '-' || c.is_ascii_alphabetic());
    args.get(index + usize::from(stands_alone)).map(span)
}

/// A shell runs its first operand. Those after it are `$0`, `$1` and so on, and stay text.
fn shell_arguments(outline: &Outline, command: &SimpleCommand, args: &[Word]) -> Vec<LinePart> {
    let mut count = 0;
    while let Some(option) = args.get(count).filter(|word| word.text.starts_with(['-', '+'])) {
        let takes_value = match option.text.strip_prefix("--") {
            Some(long) => matches!(long, "rcfile" | "init-file"),
            None => option.text.contains(['o', 'O']),
        };
        count += 1 + usize::from(takes_value);
    }
    let (options, operands) = args.split_at(count.min(args.len()));
    if options.iter().any(|option| has_flag(option, &['c'])) {
        let Some(text) = operands.first() else { return command.inputs.clone() };
        return vec![span(text)];
    }
    if options.iter().any(|option| has_flag(option, &['s'])) {
        return command.inputs.clone();
    }
    script(outline, command, operands.first())
}

/// The parts of the line that a script comes from. Without a file, it is the standard input.
fn script(outline: &Outline, command: &SimpleCommand, file: Option<&Word>) -> Vec<LinePart> {
    match file {
        Some(file) if file.text.starts_with("<(") => vec![span(file)],
        Some(file) if !file.text.starts_with("/dev/") => written_to(outline, &file.text),
        _ => command.inputs.clone(),
    }
}

/// The parts of the line that it writes to a file.
fn written_to(outline: &Outline, file: &str) -> Vec<LinePart> {
    let is_it = |other: &str| other.trim_start_matches("./") == file.trim_start_matches("./");
    let mut spans = Vec::new();
    for command in &outline.commands {
        let tees =
            command.program() == "tee" && command.call()[1..].iter().any(|word| is_it(&word.text));
        if tees || command.outputs.iter().any(|output| is_it(output)) {
            spans.extend(command.sources());
        }
    }
    spans
}

/// The parts of the line that it puts in a variable.
fn assigned_to(outline: &Outline, name: &str) -> Vec<LinePart> {
    let mut spans = Vec::new();
    for command in &outline.commands {
        spans.extend(command.words.iter().filter(|word| word.assigned() == Some(name)).map(span));
        let names_it = command.words.iter().any(|word| word.text == name);
        if names_it && matches!(command.program(), "for" | "read" | "printf") {
            spans.extend(command.sources());
        }
    }
    spans
}

/// The parameters in these parts of the line, and in the here-documents and variables that they use.
fn reach(outline: &Outline, mut spans: Vec<LinePart>) -> BTreeSet<usize> {
    let quoted = quoted_for_a_shell(outline);
    let mut params = BTreeSet::new();
    let mut seen = HashSet::new();
    while let Some(span) = spans.pop() {
        if !seen.insert(span.clone()) {
            continue;
        }
        let holds = |at: &usize| span.contains(at) && !quoted.iter().any(|word| word.contains(at));
        params.extend(outline.slots.iter().filter(|slot| holds(&slot.at)).map(|slot| slot.param));
        for (operator_at, text) in &outline.here_documents {
            if holds(operator_at) {
                spans.push(text.clone());
            }
        }
        for (at, name) in &outline.expansions {
            if holds(at) {
                spans.extend(assigned_to(outline, name));
            }
        }
    }
    params
}

/// The arguments of each `printf` that has no conversion but `%q`.
fn quoted_for_a_shell(outline: &Outline) -> Vec<LinePart> {
    let mut spans = Vec::new();
    for command in outline.commands.iter().filter(|command| command.program() == "printf") {
        let mut args = &command.call()[1..];
        if let [option, _name, rest @ ..] = args
            && option.text == "-v"
        {
            args = rest;
        }
        if let [format, values @ ..] = args
            && !format.text.replace("%q", "").contains('%')
        {
            spans.extend(values.iter().map(span));
        }
    }
    spans
}
