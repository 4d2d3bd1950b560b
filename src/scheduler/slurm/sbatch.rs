//! `sbatch`: its directives, and what its replies mean for the question "was a job made?".

use super::{gres, values};
use crate::model::error::{BadRequest, bad_request};
use crate::scheduler::{CommandExit, Output};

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

/// What came of a call that submits a job.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SubmitReply {
    Submitted(u32),
    /// The user has as many jobs in the queue as are allowed.
    AtLimit(String),
    /// No job was made.
    Refused(String),
    /// The job may exist. It must be looked for, never sent again blindly.
    InDoubt(String),
}

fn own_words(output: &Output) -> String {
    let lines = output.stderr.lines().map(|line| {
        ["sbatch: ", "error: ", "Batch job submission failed: ", "allocation failure: "]
            .iter()
            .fold(line, |line, noise| line.strip_prefix(noise).unwrap_or(line))
    });
    let words = lines.filter(|line| !line.trim().is_empty()).collect::<Vec<_>>().join("; ");
    if words.is_empty() { "sbatch gave no id and no message".into() } else { words }
}

pub fn reply(output: &Output) -> SubmitReply {
    let stdout = String::from_utf8_lossy(&output.stdout);
    let words = own_words(output);
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
    // A site's wrapper may print anything around the id, numbers included.
    let id = |line: &str| {
        let line = line.trim();
        let spelled_out =
            line.strip_prefix("Submitted batch job ").and_then(|rest| rest.split(' ').next());
        values::count(spelled_out.or(line.split(';').next())?)
    };
    let mut ids: Vec<u32> = stdout.lines().filter_map(id).collect();
    ids.dedup();
    match (output.ending, &ids[..]) {
        (CommandExit::Exited(0), [id]) => SubmitReply::Submitted(*id),
        (CommandExit::NotStarted, _) => SubmitReply::Refused(words),
        (CommandExit::Exited(1..), [])
            if says(&["SubmitJob", "MaxJobCount", "Resource temporarily unavailable"]) =>
        {
            SubmitReply::AtLimit(words)
        }
        (CommandExit::Exited(1..), [])
            if says(&[
                "timed out",
                "Zero Bytes",
                "send failure",
                "receive failure",
                "Communication",
                "Unexpected",
                "no id and no message",
            ]) =>
        {
            SubmitReply::InDoubt(words)
        }
        // Any other failure may be a wrapper's, after the real sbatch did its work.
        (CommandExit::Exited(1..), [])
            if output.stderr.contains("submission failed") || says(&["connect failure"]) =>
        {
            SubmitReply::Refused(words)
        }
        _ => SubmitReply::InDoubt(words),
    }
}

/// What `--test-only` holds against a job, if that would also keep it from being accepted.
pub fn objection(output: &Output) -> Option<String> {
    const PASSING: [&str; 11] = [
        "SubmitJob",
        "MaxJobCount",
        "temporarily",
        "timed out",
        "Unable to contact",
        "Required partition not available",
        "Required node not available",
        "nodes are busy",
        "PerUser",
        "PerAccount",
        "Grp",
    ];
    let words = own_words(output);
    let lasting =
        !PASSING.iter().any(|phrase| words.contains(phrase)) && !words.contains("MaxJobsLimit");
    let has_failed = matches!(output.ending, CommandExit::Exited(1..) | CommandExit::NotStarted);
    if has_failed && lasting { Some(words) } else { None }
}

/// Whether an objection is that no node suits the job. Slurm also says that of nodes that are merely down.
pub fn blames_the_nodes(objection: &str) -> bool {
    objection.contains("node configuration is not available")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(status: i32, stdout: &str, stderr: &str) -> SubmitReply {
        reply(&Output {
            ending: CommandExit::Exited(status),
            stdout: stdout.into(),
            stderr: stderr.into(),
        })
    }

    #[test]
    fn an_id_is_found_among_banners_but_never_guessed() {
        assert_eq!(
            read(0, "Quota: 93% of 500 hours\n41;north\nBye\n", "note"),
            SubmitReply::Submitted(41)
        );
        assert_eq!(
            read(0, "Submitted batch job 41 on cluster north\n", ""),
            SubmitReply::Submitted(41)
        );
        assert!(matches!(read(0, "2026\n41\n", ""), SubmitReply::InDoubt(_)));
        assert!(matches!(read(0, "", ""), SubmitReply::InDoubt(_)));
    }

    #[test]
    fn only_a_clear_refusal_means_that_no_job_exists() {
        assert!(matches!(read(1, "", "wrapper: cannot write its log"), SubmitReply::InDoubt(_)));
        assert!(matches!(
            read(
                1,
                "",
                "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation"
            ),
            SubmitReply::InDoubt(_)
        ));
        assert!(matches!(
            read(
                1,
                "",
                "sbatch: error: QOSMaxSubmitJobPerUserLimit\nsbatch: error: Job violates accounting/QOS policy"
            ),
            SubmitReply::AtLimit(_)
        ));
        assert!(matches!(
            read(1, "", "Unable to contact slurm controller (connect failure)"),
            SubmitReply::Refused(_)
        ));
    }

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
