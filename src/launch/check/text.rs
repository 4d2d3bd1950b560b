//! What is amiss in a script's text, whatever the cluster.

use super::{ScriptFinding, variables};
use crate::launch::bash;
use crate::model::units::{MINUTE, brief};
use crate::scheduler::slurm::batch_script;
use crate::scheduler::slurm::directives::MEMORY_OPTIONS;
use crate::scheduler::slurm::directives::lines::{self, Written};
use crate::scheduler::slurm::directives::{Directives, option_names};

const MARK: &str = "#SBATCH";

/// Finds what keeps the file from running at all, such as DOS line breaks.
pub fn unreadable(script: &[u8]) -> Option<ScriptFinding> {
    let problem = batch_script::check(script).err()?;
    let mut lines = script.split_inclusive(|byte| *byte == b'\n');
    let index = if script.starts_with(b"#!") {
        lines.position(|line| line.ends_with(b"\r\n") || line.contains(&0))
    } else {
        None
    };
    let message = format!("the script cannot run: {}", problem.message);
    Some(ScriptFinding::error(index.unwrap_or(0) + 1, message))
}

/// Finds the directives that `sbatch` passes over, or takes otherwise than they are meant.
pub fn findings(script: &str, home: Option<&str>) -> Vec<ScriptFinding> {
    let mut findings = late_directives(script);
    findings.extend(lines::head(script).filter_map(|(line, text)| false_mark(line, text)));
    findings.extend(lacks_its_hash(script));
    for option in &lines::written(script) {
        let finding = variables::unexpanded(option, home)
            .or_else(|| one_dash(option))
            .or_else(|| minutes_and_seconds(option))
            .or_else(|| megabytes(option));
        findings.extend(finding);
    }
    findings
}

/// Gives one finding for each run of directives after the first command. Those that the script
/// writes into another script are its text, and no directives of its own.
fn late_directives(script: &str) -> Vec<ScriptFinding> {
    let Some((command, its_text)) = lines::first_command(script) else { return Vec::new() };
    let surprise = if its_text.trim().is_empty() || its_text.trim_start().starts_with('#') {
        ", which is one because of a special space, such as a no-break space"
    } else {
        ""
    };
    let read = Directives::of(script);
    let texts = bash::texts(script);
    let mut late = Vec::new();
    let mut offset = 0;
    for (line, text) in (1..).zip(script.split_inclusive('\n')) {
        let adds_something = |option: &Written| {
            let Some(name) = &option.name else { return false };
            !read.has(name) || read.get(name) != option.value.as_deref()
        };
        if line > command
            && text.starts_with(MARK)
            && lines::written(text).iter().any(adds_something)
            && !texts.iter().any(|span| span.contains(&offset))
        {
            late.push(line);
        }
        offset += text.len();
    }
    let finding = |run: &[usize]| {
        let (which, them) = match run {
            [first, .., last] => (format!("the directives on lines {first} to {last}"), "them"),
            _ => ("this directive".to_owned(), "it"),
        };
        let message = format!(
            "sbatch ignores {which}, since it stops reading at the first command; move {them} \
             above line {command}{surprise}"
        );
        ScriptFinding::warning(run[0], message)
    };
    late.chunk_by(|above, below| above + 1 == *below).map(finding).collect()
}

/// Finds a directive that is indented, or whose `#SBATCH` is misspelt. People switch one off on
/// purpose by putting something before the word, as in `##SBATCH`, `# SBATCH` and `#xSBATCH`.
fn false_mark(line: usize, text: &str) -> Option<ScriptFinding> {
    let (mark, options) = text.trim_start().split_once(char::is_whitespace)?;
    let word = mark.strip_prefix('#')?;
    let mend = if mark == MARK && !text.starts_with(MARK) {
        format!("{MARK} is indented; move it to the start of the line")
    } else if word.chars().all(|c| c.is_ascii_alphabetic())
        && strsim::damerau_levenshtein(&word.to_ascii_uppercase(), "SBATCH") <= 1
        && !word.ends_with("SBATCH")
        && !text.starts_with(MARK)
    {
        format!("it begins with {mark}; write {MARK}")
    } else {
        return None;
    };
    // A comment may show how to call sbatch, and then it names the script too.
    let options = lines::written(&format!("{MARK} {options}"));
    if options.is_empty() || !options.iter().all(Written::is_known) {
        return None;
    }
    Some(ScriptFinding::warning(
        line,
        format!("sbatch takes this line for a comment, since {mend}"),
    ))
}

fn lacks_its_hash(script: &str) -> Option<ScriptFinding> {
    let (line, text) = lines::first_command(script)?;
    text.trim_start().strip_prefix("SBATCH -")?;
    let message = format!("without its #, this line is a command and no directive; write {MARK}");
    Some(ScriptFinding::warning(line, message))
}

/// Finds `-output=log` and `-o=log`, in which all that follows the letter is taken for its value.
fn one_dash(option: &Written) -> Option<ScriptFinding> {
    let word = option.word.strip_prefix('-')?;
    let (spelled, value) = word.split_once('=').unwrap_or((word, ""));
    let mend = if option_names().any(|name| name == spelled) {
        format!("--{word}")
    } else if spelled.len() == 1 && option.value.as_ref()?.starts_with('=') {
        format!("-{spelled} {value}")
    } else {
        return None;
    };
    let read = match (&option.name, &option.value) {
        (Some(name), Some(value)) => format!("--{name} with the value {value:?}"),
        _ => "options of one letter each".to_owned(),
    };
    Some(ScriptFinding::warning(
        option.line,
        format!("sbatch reads -{word} as {read}; write {mend}"),
    ))
}

/// Finds a time such as `1:30`, which is minutes and seconds. `10:00` and `30:00` are usual ways to
/// write minutes, and `1:00` is often meant for a trial.
fn minutes_and_seconds(option: &Written) -> Option<ScriptFinding> {
    let name = ["time", "time-min"].into_iter().find(|name| option.is(name))?;
    let value = option.value.as_deref()?;
    let (left, right) = value.split_once(':')?;
    let (left, right): (u16, u8) = (left.parse().ok()?, right.parse().ok()?);
    let left = u32::from(left);
    let right = u32::from(right);
    let minutes = left + right.div_ceil(60);
    let is_whole = right == 0 || right == 59;
    if is_whole && minutes.is_multiple_of(5) {
        return None;
    }
    let message = format!(
        "--{name}={value} is minutes and seconds, so the limit will be {}; for {}, write \
         {value}:00",
        brief(MINUTE * minutes),
        brief(MINUTE * (left * 60 + right)),
    );
    if is_whole && minutes <= 3 {
        return Some(ScriptFinding::note(option.line, message));
    }
    Some(ScriptFinding::warning(option.line, message))
}

/// Finds a size such as `16`, which has no unit and is too small to be meant in megabytes.
fn megabytes(option: &Written) -> Option<ScriptFinding> {
    let name = MEMORY_OPTIONS.into_iter().find(|name| option.is(name))?;
    let size @ 1..=64 = option.value.as_deref()?.parse::<u32>().ok()? else { return None };
    let message = format!("--{name}={size} is {size} megabytes; for gigabytes, write {size}G");
    Some(ScriptFinding::note(option.line, message))
}
