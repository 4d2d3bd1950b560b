//! Finds what would go wrong with a user's batch script, each thing with its line and its mend.

pub mod logs;
pub mod past_runs;
pub mod refusal;
pub mod rules;
#[cfg(test)]
mod tests;
pub mod text;
pub mod variables;

use crate::scheduler::slurm::directives::lines;

/// How much a finding matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// The job will be refused, never start, or fail as it starts.
    Error,
    /// It will not do what the script seems to mean, or something is in its way.
    Warning,
    /// The script may well be right as it is.
    Note,
}

impl Severity {
    pub fn word(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        }
    }
}

/// One thing that is amiss in a script.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ScriptFinding {
    /// From 1. What no directive is to blame for is put on the first line.
    pub line: usize,
    pub severity: Severity,
    /// What will happen, and the mend.
    pub message: String,
}

impl ScriptFinding {
    pub fn error(line: usize, message: String) -> Self {
        Self { line, severity: Severity::Error, message }
    }

    pub fn warning(line: usize, message: String) -> Self {
        Self { line, severity: Severity::Warning, message }
    }

    pub fn note(line: usize, message: String) -> Self {
        Self { line, severity: Severity::Note, message }
    }

    /// Writes it as compilers do, so that an editor can go to the line.
    pub fn in_file(&self, file: &str) -> String {
        format!("{file}:{}: {}: {}", self.line, self.severity.word(), self.message)
    }
}

/// Finds the line of the first of these options that the script sets, or else gives its first line.
fn line_of(script: &str, names: &[&str]) -> usize {
    names.iter().find_map(|name| lines::line_of(script, name)).unwrap_or(1)
}
