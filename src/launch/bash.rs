//! Puts users' text into a bash script so that it stays text.

use crate::plan::values::Param;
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

/// Names the variable that holds a parameter's value in the job.
pub fn variable(param: &Param) -> String {
    format!("SLURMTOP_PARAM_{}", param.name)
}

/// Replaces each `{name}` with that parameter's variable, as one word whatever quotes it stands in.
/// Also returns which parameters were used.
pub fn fill(line: &str, params: &[Param]) -> (String, Vec<bool>) {
    let mut filled = String::new();
    let mut used = vec![false; params.len()];
    let mut quoting = Quoting::default();
    let mut rest = line;
    while let Some(c) = rest.chars().next() {
        rest = &rest[c.len_utf8()..];
        if c == '{'
            && quoting.allows_placeholder(&filled)
            && let Some((index, after)) = placeholder(rest, params)
        {
            filled += &quoting.expansion(&variable(&params[index]));
            used[index] = true;
            rest = after;
        } else {
            quoting.read(c, &filled);
            filled.push(c);
        }
    }
    (filled, used)
}

/// Reads the `name}` that follows a brace. Returns the index of that parameter, and the text after.
fn placeholder<'a>(text: &'a str, params: &[Param]) -> Option<(usize, &'a str)> {
    params.iter().enumerate().find_map(|(index, param)| {
        Some((index, text.strip_prefix(&param.name)?.strip_prefix('}')?))
    })
}

/// A stretch of a shell line that has rules of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Enclosure {
    SingleQuotes,
    DoubleQuotes,
    Backticks,
    /// `$(...)`, or parentheses inside one.
    Substitution,
    Comment,
}

impl Enclosure {
    fn ending(self) -> char {
        match self {
            Self::SingleQuotes => '\'',
            Self::DoubleQuotes => '"',
            Self::Backticks => '`',
            Self::Substitution => ')',
            Self::Comment => '\n',
        }
    }

    /// Whether only its ending has a meaning inside it.
    fn is_literal(self) -> bool {
        matches!(self, Self::SingleQuotes | Self::Comment)
    }
}

/// How bash would take the next character of a line. `before` is always the line so far.
#[derive(Default)]
struct Quoting {
    /// The innermost is last.
    open: Vec<Enclosure>,
    after_backslash: bool,
}

impl Quoting {
    fn innermost(&self) -> Option<Enclosure> {
        self.open.last().copied()
    }

    /// Whether a brace may begin a placeholder. `\{` and `${` are the shell's own.
    fn allows_placeholder(&self, before: &str) -> bool {
        !self.after_backslash
            && !before.ends_with('$')
            && self.innermost() != Some(Enclosure::Comment)
    }

    /// Writes a variable so that, at this point of the line, it expands to one word.
    fn expansion(&self, variable: &str) -> String {
        match self.innermost() {
            Some(Enclosure::DoubleQuotes) => format!("${{{variable}}}"),
            Some(Enclosure::SingleQuotes) => format!("'\"${{{variable}}}\"'"),
            _ => format!("\"${{{variable}}}\""),
        }
    }

    fn read(&mut self, c: char, before: &str) {
        if self.after_backslash {
            self.after_backslash = false;
            return;
        }
        match self.innermost() {
            Some(inner) if c == inner.ending() => {
                self.open.pop();
            }
            Some(inner) if inner.is_literal() => {}
            _ if c == '\\' => self.after_backslash = true,
            _ => {
                if let Some(opened) = self.opened_by(c, before) {
                    self.open.push(opened);
                }
            }
        }
    }

    fn opened_by(&self, c: char, before: &str) -> Option<Enclosure> {
        let inner = self.innermost();
        let begins_word = before.is_empty() || before.ends_with([' ', '\t', '\n', ';', '&', '|']);
        match c {
            '(' if before.ends_with('$') || inner == Some(Enclosure::Substitution) => {
                Some(Enclosure::Substitution)
            }
            '`' => Some(Enclosure::Backticks),
            _ if inner == Some(Enclosure::DoubleQuotes) => None,
            '\'' => Some(Enclosure::SingleQuotes),
            '"' => Some(Enclosure::DoubleQuotes),
            '#' if begins_word => Some(Enclosure::Comment),
            _ => None,
        }
    }
}

/// Splits a command into its words from the program on, as far as can be told without running it.
pub fn words(line: &str) -> Vec<String> {
    let words =
        shlex::split(line).unwrap_or_else(|| line.split_whitespace().map(str::to_owned).collect());
    let is_assignment = |word: &String| {
        word.split_once('=')
            .is_some_and(|(name, _)| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
    };
    words.into_iter().skip_while(is_assignment).collect()
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn bash(script: &str) -> Vec<u8> {
        Command::new("bash")
            .args(["-c", script])
            .env("SLURMTOP_PARAM_v", "a  $(b) '*'")
            .output()
            .unwrap()
            .stdout
    }

    #[test]
    fn a_value_is_one_word_in_any_quotes() {
        let params = ["v=x".parse().unwrap()];
        let (line, used) = fill(r#"printf '<%s>' {v} "x_{v}" 'y_{v}' \{v} {other} ${v}"#, &params);
        assert_eq!(
            String::from_utf8(bash(&line)).unwrap(),
            "<a  $(b) '*'><x_a  $(b) '*'><y_a  $(b) '*'><{v}><{other}>"
        );
        assert_eq!(used, [true]);
    }

    #[test]
    fn comments_and_substitutions_have_quotes_of_their_own() {
        let line = "# don't tune\nprintf '<%s>' {v} \"$(printf '[%s]' {v})\" \"`printf '[%s]' {v}`\" a#'{v}'";
        let printed = bash(&fill(line, &["v=x".parse().unwrap()]).0);
        assert_eq!(
            String::from_utf8(printed).unwrap().replace("a  $(b) '*'", "V"),
            "<V><[V]><[V]><a#V>"
        );
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn any_word_comes_back_byte_for_byte(word in prop::collection::vec(prop_oneof![prop::sample::select(&b"'\"\\$`\n\r ~*#;"[..]), 1..=255_u8], 0..12)) {
            prop_assert_eq!(bash(&format!("printf %s {}", quote(&word))), word);
        }
    }
}
