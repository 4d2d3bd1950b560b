//! The forms that give a log its structure, whatever the program.

use std::sync::LazyLock;

use regex::Regex;

/// The compiled forms.
pub struct LogForms {
    /// What `srun --label`, torchrun and PyTorch put before a rank's lines.
    pub rank: Regex,
    /// The frame that Python draws around an exception group.
    pub gutter: Regex,
    /// A progress bar, which leaves its line open for whatever is printed next.
    pub bar: Regex,
    pub exception: Regex,
    pub outermost_frame: Regex,
    pub warning: Regex,
    /// Words of a program that has dealt with an error.
    pub handled: Regex,
    /// A line of a program that is still at its work.
    pub work: Regex,
    /// A sign that several processes ran side by side.
    pub several: Regex,
}

/// A fault in one of them fails every test of the root.
pub static FORMS: LazyLock<Option<LogForms>> = LazyLock::new(|| {
    // Unicode's classes would take several times the time and the memory.
    let form = |pattern: &str| Regex::new(&format!("(?-u){pattern}")).ok();
    Some(LogForms {
        rank: form(r"^(?: *\d+: )?(?:\[(?:rank|default)\d+\]: ?)*")?,
        gutter: form(r"^ +[|+] ")?,
        bar: form(r"\d%\|(?u:.)*?\| *\d(?u:[^ ])* \[(?u:[^\]])*\] *")?,
        exception: form(r"^[A-Za-z_][\w.]*(?:: |:?$)")?,
        outermost_frame: form(r"in (?:<module>|_run_module_as_main|_bootstrap)(?:\s|$)")?,
        warning: form(r"(?i:\bwarn\b|warning\b)|^\[?W\d{0,4} |: W \w+/")?,
        handled: form(
            r"(?i)\b(?:retrying|will retry|trying again|ignoring|ignored|skipping|continuing|reducing|fall(?:ing|s)? ?back|caught was)\b",
        )?,
        work: form(
            r"(?i)\d%\||\d ?(?:it/s|s/it|s/step)|\b(?:step|iter|iteration|epoch|batch)\b[ :=\[]*\d|\bloss'?[ :=]+'?\d",
        )?,
        several: form(r"^srun: error: (?u:.)*task(?:s| [1-9])|^Process [\w:-]+:$|\[rank\d+\]")?,
    })
});
