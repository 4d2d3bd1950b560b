//! Splits a directive's line into words, by the rules of `sbatch`, which are not a shell's.

/// Whether C's `isspace` holds. Rust's own tests take in more, or leave out the vertical tab.
pub(super) fn is_space(c: char) -> bool {
    c.is_ascii_whitespace() || c == '\x0b'
}

/// Lists the words of a line, up to a `#` outside quotes. An empty word also ends the line.
pub(super) fn split(line: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut rest = line;
    loop {
        let (word, after) = first_word(rest.trim_start_matches(is_space));
        if word.is_empty() {
            return words;
        }
        words.push(word);
        rest = after.unwrap_or_default();
    }
}

/// Whether a quote is still open where the line ends, which `sbatch` refuses.
pub(super) fn has_open_quote(line: &str) -> bool {
    let mut rest = line;
    loop {
        match first_word(rest.trim_start_matches(is_space)) {
            (_, None) => return true,
            (word, _) if word.is_empty() => return false,
            (_, Some(after)) => rest = after,
        }
    }
}

/// Takes one word, and returns it with the rest of the line, unless the line ends within quotes.
/// A backslash works in any quotes.
fn first_word(line: &str) -> (String, Option<&str>) {
    let mut word = String::new();
    let mut quote = None;
    let mut chars = line.chars();
    while let Some(c) = chars.next() {
        match (c, quote) {
            ('\\', _) => word.extend(chars.next()),
            (_, Some(open)) if c == open => quote = None,
            (_, Some(_)) => word.push(c),
            ('"' | '\'', None) => quote = Some(c),
            ('#', None) => return (word, Some("")),
            (_, None) if is_space(c) => break,
            (_, None) => word.push(c),
        }
    }
    if quote.is_some() { (word, None) } else { (word, Some(chars.as_str())) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_split_as_sbatch_does_and_not_as_a_shell_would() {
        assert_eq!(split(r#" -J 'a #\'b' -N2#two -n4"#), ["-J", "a #'b", "-N2"]);
        assert_eq!(split("-J a\u{a0}b '' -N2"), ["-J", "a\u{a0}b"]);
    }
}
