//! Takes options out of a script, for the few that the command line cannot override.

use super::{directive_words, is_command, lacks_value, options, quoted};

/// Leaves out the options with these names, and their values.
pub fn words_without(words: &[String], names: &[&str]) -> Vec<String> {
    let mut kept = Vec::new();
    let mut rest = words;
    while let Some(first) = rest.first() {
        let length = if lacks_value(first) { rest.len().min(2) } else { 1 };
        let option;
        (option, rest) = rest.split_at(length);
        if !options::read(option).iter().any(|given| names.contains(&given.name.as_str())) {
            kept.extend_from_slice(option);
        }
    }
    kept
}

/// Leaves the options with these names out of a script's `#SBATCH` lines. Every other line keeps its
/// bytes and its number.
pub fn script_without(script: &[u8], names: &[&str]) -> Vec<u8> {
    let mut changed = Vec::with_capacity(script.len());
    let mut lines = script.split_inclusive(|&byte| byte == b'\n');
    for line in lines.by_ref() {
        let text = String::from_utf8_lossy(line);
        let words = directive_words(&text);
        let kept = words_without(&words, names);
        if kept.len() == words.len() {
            changed.extend_from_slice(line);
        } else if kept.is_empty() {
            changed.push(b'#');
            changed.extend_from_slice(line);
        } else {
            let kept: Vec<String> = kept.iter().map(|word| quoted(word)).collect();
            changed.extend(format!("#SBATCH {}\n", kept.join(" ")).bytes());
        }
        if is_command(&text) {
            break;
        }
    }
    changed.extend(lines.flatten());
    changed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_named_options_leave_the_directives() {
        for (line, expected) in [
            ("#SBATCH --mem=4G # enough", "##SBATCH --mem=4G # enough"),
            ("#SLURM -N 2 --mem 4G -J 'a b'", "#SBATCH -N 2 -J \"a b\""),
            (
                "#SBATCH --comment --mem --mem-bind=local",
                "#SBATCH --comment --mem --mem-bind=local",
            ),
            ("true\n#SBATCH --mem=4G", "true\n#SBATCH --mem=4G"),
        ] {
            let script = |line: &str| [b"#!/bin/sh\n# \xff\n", line.as_bytes(), b"\nend"].concat();
            assert_eq!(script_without(&script(line), &["mem"]), script(expected), "{line}");
        }
    }
}
