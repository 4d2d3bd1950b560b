//! Variables in a directive, which nothing expands, and those of the environment that override one.

use super::{ScriptFinding, line_of};
use crate::launch::bash::leading_name;
use crate::scheduler::slurm::directives::Directives;
use crate::scheduler::slurm::directives::environment::Preset;
use crate::scheduler::slurm::directives::lines::Written;

/// The variables that the name of a log has a pattern for.
const LOG_PATTERNS: [(&str, &str); 7] = [
    ("SLURM_JOB_ID", "%j"),
    ("SLURM_JOBID", "%j"),
    ("SLURM_ARRAY_JOB_ID", "%A"),
    ("SLURM_ARRAY_TASK_ID", "%a"),
    ("SLURM_JOB_NAME", "%x"),
    ("HOSTNAME", "%N"),
    ("USER", "%u"),
];

/// The command that submits a script.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sender {
    Sbatch,
    /// It lets no variable override a directive.
    Slurmtop,
}

/// Finds the first part of a value that a shell would expand: `~`, `$NAME`, `${...}` or a command.
pub(super) fn expansion(value: &str) -> Option<&str> {
    if value == "~" || value.starts_with("~/") {
        return Some("~");
    }
    value.match_indices(['$', '`']).find_map(|(at, sign)| {
        let rest = &value[at + 1..];
        let through = |end: char| rest.find(end).map_or(rest.len(), |last| last + 1);
        let length = match rest.chars().next()? {
            _ if sign == "`" => through('`'),
            '{' => through('}'),
            '(' => through(')'),
            _ => match leading_name(rest) {
                "" => return None,
                name => name.len(),
            },
        };
        Some(&value[at..=at + length])
    })
}

pub(super) fn unexpanded(option: &Written, home: Option<&str>) -> Option<ScriptFinding> {
    let name = option.name.as_deref()?;
    let value = option.value.as_deref()?;
    // A plug-in may expand its own values, and the text of `--wrap` does reach a shell.
    if !option.is_known() || name == "wrap" {
        return None;
    }
    let written = expansion(value)?;
    let variable = written.trim_matches(['$', '{', '}']);
    let is_log = matches!(name, "output" | "error");
    let stand_in = match LOG_PATTERNS.iter().find(|(known, _)| *known == variable) {
        Some((_, pattern)) if is_log => Some(*pattern),
        _ if matches!(variable, "~" | "HOME") => home,
        _ => None,
    };
    let mend = match stand_in {
        Some(text) => format!("write {text} in its place"),
        None => format!("write the value out, or give --{name} on sbatch's command line"),
    };
    let in_folder = |(folder, _): (&str, &str)| folder.contains(written);
    let harm = if name == "chdir" || (is_log && value.rsplit_once('/').is_some_and(in_folder)) {
        ", and the job will fail as it starts or write to a folder of that name"
    } else {
        ""
    };
    let message = format!(
        "nothing expands {written} in a directive, so --{name} is the very text {value:?}{harm}; \
         {mend}"
    );
    Some(ScriptFinding::warning(option.line, message))
}

/// Finds the directives to which the environment gives other values.
pub fn overridden(script: &str, presets: &[Preset<'_>], sender: Sender) -> Vec<ScriptFinding> {
    let own = Directives::of(script);
    let finding = |preset: &Preset<'_>| {
        let name = preset.overrides(&own)?;
        let Preset { variable, value, .. } = preset;
        let directive = match own.get(name) {
            Some(own) => format!("--{name}={own}"),
            None => format!("--{name}"),
        };
        let effect = match sender {
            Sender::Sbatch => "so sbatch ignores",
            Sender::Slurmtop => "so plain sbatch, unlike slurmtop, would ignore",
        };
        let message = format!(
            "{variable}={value} is in your environment, {effect} the script's {directive}; run \
             `unset {variable}`"
        );
        Some(ScriptFinding::warning(line_of(script, &[name]), message))
    };
    presets.iter().filter_map(finding).collect()
}
