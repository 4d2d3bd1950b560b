//! The forms in which programs tell of their progress. They are data, in assets/progress.toml.

use std::sync::{LazyLock, OnceLock};

use regex::bytes::{Captures, Regex, RegexSet, RegexSetBuilder};
use serde::Deserialize;

use crate::insight::log_patterns::{any_of, compile};

const BUILT_IN: &str = include_str!("../../../assets/progress.toml");

/// A pattern with one of these groups finds a line that is printed once, and says how to read the rest.
const LANDMARK_GROUPS: [&str; 5] =
    ["<steps>", "<more_steps>", "<first_step>", "<round>", "<heading>"];
/// The last drawing of a bar shows that a lower count after it is a new round.
const FULL_BAR: &str = r"100%\|";

/// What a form's lines mean, beyond the numbers in them. The file explains each.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FormRole {
    #[default]
    Plain,
    Bar,
    Workflow,
    Part,
    Stage,
    Side,
    Parts,
    WholeBar,
    Restart,
}

/// One way in which a program tells of its progress.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, serde(deny_unknown_fields))]
pub struct ProgressForm {
    pub program: String,
    #[serde(default)]
    pub role: FormRole,
    #[serde(default)]
    pub from_zero: bool,
    /// Whether the line must have metrics, or must have none.
    pub metrics: Option<bool>,
    #[serde(default)]
    pub columns: Vec<String>,
    pub hint: Option<String>,
    patterns: Vec<String>,
    #[cfg(test)]
    examples: Vec<String>,
}

#[derive(Deserialize)]
struct FormsFile {
    side_labels: Vec<String>,
    form: Vec<ProgressForm>,
}

/// One pattern of a form. It is compiled by itself only once a line has matched it.
struct FormPattern {
    form: usize,
    text: String,
    compiled: OnceLock<Option<Regex>>,
}

struct Forms {
    forms: Vec<ProgressForm>,
    patterns: Vec<FormPattern>,
    /// All the patterns, in the same order, to try in one pass.
    set: RegexSet,
    landmarks: Regex,
    side_label: Regex,
}

/// A fault in the file fails a test below.
static FORMS: LazyLock<Option<Forms>> = LazyLock::new(|| Forms::parse(BUILT_IN).ok());

impl Forms {
    fn parse(text: &str) -> anyhow::Result<Self> {
        let FormsFile { side_labels, form: forms } = toml::from_str(text)?;
        let mut patterns = Vec::new();
        let mut landmarks = vec![FULL_BAR.to_owned()];
        let group_name = regex::Regex::new(r"\(\?<\w+>")?;
        for (index, form) in forms.iter().enumerate() {
            for text in &form.patterns {
                patterns.push(FormPattern {
                    form: index,
                    text: text.clone(),
                    compiled: OnceLock::new(),
                });
                if form.is_landmark(text) {
                    landmarks.push(format!("(?mR){}", group_name.replace_all(text, "(?:")));
                }
            }
        }
        let texts = patterns.iter().map(|pattern| &pattern.text);
        Ok(Self {
            set: RegexSetBuilder::new(texts).unicode(false).build()?,
            landmarks: any_of(&landmarks)?,
            side_label: any_of(&side_labels)?,
            forms,
            patterns,
        })
    }
}

impl ProgressForm {
    fn is_landmark(&self, pattern: &str) -> bool {
        let sets_epochs = pattern.contains("<epochs>") && !pattern.contains("<epoch>");
        let counts_nothing = !pattern.contains("(?<") && self.role != FormRole::Side;
        sets_epochs
            || counts_nothing
            || self.role == FormRole::Workflow
            || LANDMARK_GROUPS.iter().any(|group| pattern.contains(group))
    }
}

/// Lists each form that a line is of, the most specific first, with what its pattern found.
pub fn in_line(line: &[u8]) -> Vec<(&'static ProgressForm, Captures<'_>)> {
    let Some(all) = FORMS.as_ref() else { return Vec::new() };
    let mut found = Vec::new();
    for index in &all.set.matches(line) {
        let pattern = &all.patterns[index];
        if let Some(regex) = pattern.compiled.get_or_init(|| compile(&pattern.text).ok())
            && let Some(groups) = regex.captures(line)
        {
            found.push((&all.forms[pattern.form], groups));
        }
    }
    found
}

pub fn has_any(line: &[u8]) -> bool {
    FORMS.as_ref().is_some_and(|all| all.set.is_match(line))
}

/// Gives an offset within each line of a piece that must not be passed over, however few are read.
pub fn landmarks(piece: &[u8]) -> impl Iterator<Item = usize> {
    // A match may take in the line's end, or the one before it.
    let found = FORMS.iter().flat_map(move |all| all.landmarks.find_iter(piece));
    found.map(|found| found.start().midpoint(found.end()))
}

/// Whether the words before a count show that it is of something like validation or a download.
pub fn is_side_label(label: &[u8]) -> bool {
    FORMS.as_ref().is_some_and(|all| all.side_label.is_match(label))
}

/// Says what would make a program's log tell its progress.
pub fn hint_for(program: &str) -> Option<&'static str> {
    let forms = &FORMS.as_ref()?.forms;
    forms.iter().filter(|form| form.program == program).find_map(|form| form.hint.as_deref())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_example_is_of_its_form() {
        Forms::parse(BUILT_IN).unwrap();
        for form in &FORMS.as_ref().unwrap().forms {
            assert!(!form.examples.is_empty(), "{}", form.program);
            for line in &form.examples {
                let found = in_line(line.as_bytes());
                assert!(found.iter().any(|(each, _)| std::ptr::eq(*each, form)), "{line}");
            }
        }
    }

    #[test]
    fn each_group_has_a_name_that_the_file_explains() {
        let explained = &BUILT_IN[..BUILT_IN.find("#   role").unwrap()];
        for pattern in &FORMS.as_ref().unwrap().patterns {
            for name in compile(&pattern.text).unwrap().capture_names().flatten() {
                let mut words = explained.split([' ', ',', '\n']);
                assert!(words.any(|word| word == name), "{name} in {}", pattern.text);
            }
        }
    }
}
