//! Puts users' text into a bash script so that it stays text.

use std::fmt::Write;

use crate::plan::values::Param;

/// One word that bash reads back byte for byte. It never holds a line break, which `sbatch` could
/// take for DOS text or a directive.
pub fn quote(word: impl AsRef<[u8]>) -> String {
    let word = word.as_ref();
    match std::str::from_utf8(word) {
        Ok(text)
            if !text.is_empty()
                && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-+./:,@%=".contains(c)) =>
        {
            text.to_owned()
        }
        Ok(text) if !text.contains(crate::text::is_unsafe) => {
            format!("'{}'", text.replace('\'', r"'\''"))
        }
        _ => {
            word.iter().fold("$'".to_owned(), |mut quoted, &byte| {
                let plain = matches!(byte, b' '..=b'~') && !b"'\\".contains(&byte);
                let _ = if plain {
                    quoted.write_char(byte.into())
                } else {
                    write!(quoted, "\\x{byte:02x}")
                };
                quoted
            }) + "'"
        }
    }
}

pub fn variable(param: &Param) -> String {
    format!("SLURMTOP_PARAM_{}", param.name)
}

/// Replaces each `{name}` with that parameter's variable, as one word whatever quotes it stands in.
/// Also returns which parameters were used.
pub fn fill(line: &str, params: &[Param]) -> (String, Vec<bool>) {
    let (mut filled, mut used) = (String::new(), vec![false; params.len()]);
    // What ends each quote, comment and substitution that is open.
    let (mut rest, mut open, mut escaped) = (line, Vec::new(), false);
    while let Some(c) = rest.chars().next() {
        let inner = open.last().copied();
        let named = |param: &Param| {
            rest[1..].strip_prefix(&param.name).is_some_and(|after| after.starts_with('}'))
        };
        if let Some(index) = (c == '{' && !escaped && !filled.ends_with('$') && inner != Some('\n'))
            .then(|| params.iter().position(named))
            .flatten()
        {
            let value = format!("${{{}}}", variable(&params[index]));
            filled += &match inner {
                Some('"') => value,
                Some('\'') => format!("'\"{value}\"'"),
                _ => format!("\"{value}\""),
            };
            used[index] = true;
            rest = &rest[params[index].name.len() + 2..];
            continue;
        }
        let begins_word = filled.is_empty() || filled.ends_with([' ', '\t', '\n', ';', '&', '|']);
        match (c, inner) {
            _ if escaped => {}
            _ if Some(c) == inner => _ = open.pop(),
            (_, Some('\'' | '\n')) => {}
            ('(', _) if filled.ends_with('$') || inner == Some(')') => open.push(')'),
            ('`', _) => open.push(c),
            (_, Some('"')) => {}
            ('\'' | '"', _) => open.push(c),
            ('#', _) if begins_word => open.push('\n'),
            _ => {}
        }
        escaped = c == '\\' && !escaped && !matches!(inner, Some('\'' | '\n'));
        filled.push(c);
        rest = &rest[c.len_utf8()..];
    }
    (filled, used)
}

/// The words of a command, as far as they can be told without running it, from the program on.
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
