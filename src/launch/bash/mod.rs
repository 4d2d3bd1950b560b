//! Puts users' text into a bash script so that it stays text.

mod commands;
mod here_documents;
mod nested;
mod outline;
mod params;
mod reader;

pub use self::outline::{Word, leading_name};
pub use self::params::{check_values, fill, unfilled, unused};
use crate::text::is_unsafe;

/// Makes one word that bash reads back byte for byte. It never holds a line break, which `sbatch`
/// could take for DOS text or a directive.
pub fn quote(word: impl AsRef<[u8]>) -> String {
    let word = word.as_ref();
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-+./:,@%=".contains(c);
    match std::str::from_utf8(word) {
        Ok(text) if !text.is_empty() && text.chars().all(is_plain) => text.to_owned(),
        Ok(text) if !text.contains(is_unsafe) => format!("'{}'", text.replace('\'', r"'\''")),
        _ => quote_with_escapes(word),
    }
}

/// Writes `$'...'`, in which any byte can be spelt in hexadecimal.
fn quote_with_escapes(word: &[u8]) -> String {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    let mut quoted = "$'".to_owned();
    for &byte in word {
        if matches!(byte, b' '..=b'~') && !b"'\\".contains(&byte) {
            quoted.push(byte.into());
        } else {
            quoted.push_str("\\x");
            quoted.push(DIGITS[usize::from(byte / 16)].into());
            quoted.push(DIGITS[usize::from(byte % 16)].into());
        }
    }
    quoted + "'"
}

/// Splits a command into its words from the program on, as far as can be told without running it.
pub fn words(line: &str) -> Vec<String> {
    let words =
        shlex::split(line).unwrap_or_else(|| line.split_whitespace().map(str::to_owned).collect());
    let is_assignment = |word: &String| word[leading_name(word).len()..].starts_with('=');
    words.into_iter().skip_while(is_assignment).collect()
}

/// Lists a line's simple commands, each as its words from the program on.
pub fn commands(line: &str) -> Vec<Vec<Word>> {
    let (_, outline) = reader::ShellReader::new(line, &[]).read();
    outline.commands.iter().map(|command| command.call().to_vec()).collect()
}

/// Lists the variables that a line expands and does not set itself.
pub fn inherited_variables(line: &str) -> Vec<String> {
    let (_, outline) = reader::ShellReader::new(line, &[]).read();
    let words = outline.commands.iter().flat_map(|command| &command.words);
    let assigned: Vec<&str> = words.filter_map(Word::assigned).collect();
    let names = outline.expansions.iter().map(|(_, name)| name);
    names.filter(|name| !assigned.contains(&name.as_str())).cloned().collect()
}

/// Lists the parts of a script that its commands take as text: their words, and here-documents.
/// A `#` there begins no comment.
pub fn texts(script: &str) -> Vec<outline::LinePart> {
    let (_, outline) = reader::ShellReader::new(script, &[]).read();
    let here_documents = outline.here_documents.into_iter().map(|(_, text)| text);
    outline
        .commands
        .iter()
        .flat_map(outline::SimpleCommand::sources)
        .chain(here_documents)
        .collect()
}

#[cfg(test)]
mod tests;
