//! Fills `{name}` in a shell line, and refuses the values that would not stay text there.

use super::nested;
use super::outline::{SlotUse, leading_name};
use super::reader::{DEEPEST, ShellReader};
use crate::model::error::{BadRequest, bad_request};
use crate::plan::values::Param;
use crate::text::is_unsafe;

/// Replaces each `{name}` with that parameter's variable, as one word whatever quotes it stands in.
pub fn fill(line: &str, params: &[Param]) -> String {
    if params.is_empty() {
        return line.to_owned();
    }
    let (filled, _) = ShellReader::new(line, params).read();
    filled
}

/// Lists the parameters that none of the lines uses, in braces or by their variable's name.
pub fn unused<'a>(lines: &[String], params: &'a [Param]) -> Vec<&'a str> {
    let filled: Vec<String> = lines.iter().map(|line| fill(line, params)).collect();
    let is_unused = |param: &&Param| {
        let variable = param.variable();
        !filled.iter().any(|line| has_name(line, &variable))
    };
    params.iter().filter(is_unused).map(|param| param.name.as_str()).collect()
}

/// Whether a line has this name, and not only a longer one that begins with it.
fn has_name(line: &str, name: &str) -> bool {
    line.match_indices(name).any(|(at, _)| leading_name(&line[at..]) == name)
}

/// Lists the names in braces that stand where a parameter's would be filled, and are none.
pub fn unfilled(line: &str, params: &[Param]) -> Vec<String> {
    ShellReader::new(line, params).read().1.unfilled
}

/// Refuses a value that the line would run or evaluate, and a placeholder that cannot be filled.
pub fn check_values(line: &str, params: &[Param]) -> Result<(), BadRequest> {
    let (_, outline) = ShellReader::new(line, params).read();
    if outline.is_too_deep {
        return Err(bad_request!(
            "the command nests more than {DEEPEST} deep, so its parameters cannot be filled; move \
             it into a script"
        ));
    }
    for slot in &outline.slots {
        check_place(&params[slot.param], slot.place)?;
    }
    for text in nested::texts(&outline) {
        for &param in &text.params {
            check_nested(&params[param], text.program)?;
        }
    }
    Ok(())
}

fn check_place(Param { name, values }: &Param, place: SlotUse) -> Result<(), BadRequest> {
    let problem = match place {
        SlotUse::Text => return Ok(()),
        SlotUse::Arithmetic => {
            let Some(value) = values.iter().find(|value| !is_whole_number(value)) else {
                return Ok(());
            };
            bad_request!(
                "{{{name}}} stands in bash's arithmetic, which takes only whole numbers, and has \
                 the value {value:?}; compute with awk or Python instead"
            )
        }
        SlotUse::Subscript => {
            let Some(value) = values.iter().find(|value| !is_plain(value)) else { return Ok(()) };
            bad_request!(
                "{{{name}}} is an array's subscript, which bash evaluates, and its value {value:?} \
                 holds shell syntax; choose with case instead"
            )
        }
        SlotUse::Sequence => bad_request!(
            "{{{name}}} cannot be filled in a sequence in braces; use seq, as in $(seq 1 \
             {{{name}}})"
        ),
        SlotUse::Name => bad_request!(
            "{{{name}}} cannot be filled in a variable's name or a here-document's delimiter; \
             write a fixed name there"
        ),
    };
    Err(problem.of_option("param"))
}

fn check_nested(Param { name, values }: &Param, program: &str) -> Result<(), BadRequest> {
    let Some(value) = values.iter().find(|value| !is_plain(value)) else { return Ok(()) };
    let problem = bad_request!(
        "{{{name}}} goes into text that {program} runs as shell commands, and its value {value:?} \
         holds shell syntax; pass it as an argument, as in bash -c 'train \"$1\"' _ {{{name}}}, or \
         quote it, as in \"train $(printf %q {{{name}}})\""
    );
    Err(problem.of_option("param"))
}

/// Whether a shell reads it as itself, in any quotes or in none.
fn is_plain(value: &str) -> bool {
    value.chars().all(|c| match c {
        _ if c.is_ascii() => c.is_ascii_alphanumeric() || "_-+./:,@%=^".contains(c),
        _ => !is_unsafe(c),
    })
}

fn is_whole_number(value: &str) -> bool {
    value.parse::<i64>().is_ok()
}
