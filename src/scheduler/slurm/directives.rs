//! The `#SBATCH` lines of a script: reading them, and writing them.

use super::{gres, values};
use crate::model::error::{BadRequest, bad_request};

/// Options that slurmtop relies on setting itself, or on leaving out.
const RESERVED: [&str; 10] =
    ["--array", "-a", "--job-name", "-J", "--comment", "--output", "-o", "--error", "-e", "--wrap"];
/// With these, `sbatch` prints no id, or none until the job has ended.
const HIDE_THE_ID: [&str; 5] = ["--wait", "-W", "--quiet", "-Q", "--test-only"];

/// An option as a `#SBATCH` line, unless no line can hold it safely.
pub fn directive(option: &str) -> Option<String> {
    // On 20.11 these words start a new component wherever they stand.
    let lower = option.to_lowercase();
    if option.contains(char::is_control) || lower.contains("hetjob") || lower.contains("packjob") {
        return None;
    }
    Some(option.split_once('=').map_or_else(
        || format!("#SBATCH {}", quoted(option)),
        |(key, value)| format!("#SBATCH {}={}", quoted(key), quoted(value)),
    ))
}

/// One word of a directive.
pub fn quoted(text: &str) -> String {
    let plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "_-+./:,@%=".contains(c));
    if plain {
        text.to_owned()
    } else {
        format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""))
    }
}

/// The words of a script's `#SBATCH` lines.
#[derive(Default)]
pub struct Directives(Vec<String>);

impl Directives {
    pub fn of(script: &str) -> Result<Self, BadRequest> {
        if !script.starts_with("#!") {
            return Err("a batch script must begin with #!, as in #!/bin/bash".into());
        }
        if script.contains("\r\n") || script.contains('\0') {
            return Err("sbatch refuses a script with DOS line breaks or NUL bytes; convert it with dos2unix".into());
        }
        let head = script
            .lines()
            .take_while(|line| line.trim().is_empty() || line.trim_start().starts_with('#'));
        let directives = Self(
            head.filter_map(|line| shlex::split(line.strip_prefix("#SBATCH")?)).flatten().collect(),
        );
        if let Some(option) = directives.0.iter().find(|word| HIDE_THE_ID.contains(&word.as_str()))
        {
            return Err(bad_request!(
                "its {option} would hide the job's id; remove that, and use --until-empty to wait"
            ));
        }
        Ok(directives)
    }

    /// A line of options from the user, as words that can each stand alone in a directive.
    pub fn extra(text: &str) -> Result<Vec<String>, BadRequest> {
        let words = shlex::split(text.trim().trim_start_matches("#SBATCH")).unwrap_or_default();
        let malformed =
            || bad_request!("--directive takes options of sbatch, such as --nice=10, not {text:?}");
        let option = |words: &[String]| {
            let option = match words {
                [option] if option.starts_with('-') => option.clone(),
                [key, value] if key.starts_with("--") && !key.contains('=') => {
                    format!("{key}={value}")
                }
                [key, value] if key.starts_with('-') && key.len() == 2 => format!("{key}{value}"),
                _ => return Err(malformed()),
            };
            let key =
                if option.starts_with("--") { option.split('=').next() } else { option.get(..2) };
            match RESERVED.iter().chain(&HIDE_THE_ID).find(|reserved| Some(**reserved) == key) {
                Some(key) => Err(bad_request!(
                    "--directive cannot set {key}, which slurmtop needs to follow the job"
                )),
                None => Ok(option),
            }
        };
        if words.is_empty() {
            return Err(malformed());
        }
        words.chunk_by(|_, next| !next.starts_with('-')).map(option).collect()
    }

    /// With options that come later, and so override these.
    pub fn then(mut self, options: &[String]) -> Self {
        self.0.extend_from_slice(options);
        self
    }

    /// Whether an option begins in one of these ways.
    pub fn has_any(&self, beginnings: &[&str]) -> bool {
        self.0.iter().any(|word| beginnings.iter().any(|beginning| word.starts_with(beginning)))
    }

    /// The last value given to an option.
    pub fn get(&self, long: &str, short: char) -> Option<&str> {
        let long = format!("--{long}");
        let short = format!("-{short}");
        self.0.iter().enumerate().rev().find_map(|(index, word)| {
            if *word == long || *word == short {
                return self.0.get(index + 1).map(String::as_str);
            }
            let after_long = word.strip_prefix(&long).and_then(|rest| rest.strip_prefix('='));
            after_long.or(word.strip_prefix(&short))
        })
    }

    pub fn nodes(&self) -> Option<u32> {
        values::count(self.get("nodes", 'N')?.rsplit('-').next()?)
    }

    /// `None` if it asks for GPUs in a way that cannot be added up here.
    pub fn gpus(&self, nodes: u32) -> Option<u32> {
        let count = |value: &str| value.rsplit(':').next().and_then(values::count);
        let per_node = self
            .get("gres", ' ')
            .and_then(gres::requested)
            .map(|gpus| gpus.count)
            .or(self.get("gpus-per-node", ' ').and_then(count));
        let known = self
            .get("gpus", 'G')
            .and_then(count)
            .or(per_node.map(|gpus| gpus.saturating_mul(nodes)));
        if known.is_none() && !self.has_any(&["--gpus"]) {
            return Some(0);
        }
        known
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_directive_keeps_its_value_as_text_or_is_left_out() {
        assert_eq!(
            directive(r#"--job-name=a #b "c\"#).unwrap(),
            r#"#SBATCH --job-name="a #b \"c\\""#
        );
        assert_eq!(
            (directive("--job-name=a\n#SBATCH --exclusive"), directive("--job-name=myHetJob")),
            (None, None)
        );
    }

    #[test]
    fn only_the_head_of_a_script_holds_directives() {
        let own = Directives::of("#!/bin/sh\n#SBATCH -J one -N2\n\n#SBATCH --job-name 'two b' --gres=gpu:4 # why\ntrue\n#SBATCH -J late").unwrap();
        assert_eq!(
            (own.get("job-name", 'J'), own.gpus(own.nodes().unwrap())),
            (Some("two b"), Some(8))
        );
    }
}
