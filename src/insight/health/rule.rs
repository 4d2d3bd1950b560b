//! The patterns of a log's structure. Those of each program's progress are data: see `forms`.

use std::sync::LazyLock;

use regex::bytes::{Captures, Match, Regex};

use crate::insight::log_patterns::compile;

/// Defines `LogRule`, and from the same list the `ALL` that the test below compiles. A rule is a
/// variant, so there is no way to make one that the test misses.
macro_rules! log_rules {
    ($($(#[$doc:meta])* $name:ident = $pattern:expr;)*) => {
        /// A built-in pattern. Each is compiled when it is first used.
        #[derive(Debug, Clone, Copy)]
        pub enum LogRule {
            $($(#[$doc])* $name,)*
        }

        impl LogRule {
            #[cfg(test)]
            const ALL: &[Self] = &[$(Self::$name),*];

            fn compiled(self) -> &'static Compiled {
                match self {
                    $(Self::$name => {
                        static COMPILED: LazyLock<Compiled> = LazyLock::new(|| compile($pattern));
                        &COMPILED
                    })*
                }
            }
        }
    };
}

log_rules! {
    /// The date and the time of day near the start of a line.
    Timestamp = r"^.{0,24}?(?:(?<year>\d{4})[-/])?(?<month>\d\d)[-/](?<day>\d\d)[ T](?<time>\d\d:\d\d:\d\d)";
    /// An epoch's number with no sign before it that would make it a setting.
    BareEpoch = r"(?i)\bepoch[ #\[(]+\d|^\W*epoch:? *\d+\W*$";
    /// An epoch that a sentence refers to.
    MentionedEpoch = r"(?i)\b(?:at|from|in|of|on|for|since|to|every|last) epoch";
    /// A word that says that an epoch or a round is over.
    IsOver = r"(?i)\b(?:done|finished|completed?|ended|took)\b";
    /// The words that begin and end a loop in a shell.
    LoopStart = r"(?:^|;)\s*do(?:\s|$)";
    LoopEnd = r"(?:^|[;&])\s*done\b";

    /// A name and its value. A value must end the word, so `nan` is not found in `nanogpt`, nor `3` in
    /// `3/6` or `3:20`. Lightning pads `nan` to `nan.0`.
    NamedValue = concat!(
        r#"(?i)\b(?<name>[a-z_][\w/.@-]{0,39})(?:\([a-z]{1,3}\))?"#,
        r#"(?:['"]? {0,2}(?<sign>[=:]) *['"]?(?:tensor\(|np\.float\d+\()?| +(?:(?:so far )?is )?)"#,
        r#"(?<value>[-+]?(?:\d{1,3}(?:,\d{3})+|\d+\.?\d*(?:e[-+]?\d+)?|\.\d+|nan|inf(?:inity)?))"#,
        r#"(?:\.0)?(?:$|[\s,;|%'")\]}]|\.$)"#
    );
    /// The name of a loss.
    Loss = r"(?i)loss$|^loss[/_](?:train|total)";
    /// The name of the loss that is minimized, and not of one of its terms.
    WholeLoss = r"(?i)^(?:(?:train(?:ing)?|total|avg|mean)[_/])?loss(?:[_/](?:train|total))?$";
    /// A word that says of the values after it which part of the data they are of.
    Split = r"(?i)(?:^|[\s\[(|*])(?<split>train(?:ing)?|val|valid|validation|eval|test)[\s:\])]";
    /// A name that says by itself that it is of the data that is held out.
    HeldOut = r"(?i)val|test|dev";
    /// A layer of a model, as PyTorch prints it with its sizes.
    Layer = r"^ *\([\w-]+\): \w";
    /// The name of a value that begins as infinity on purpose.
    BestSoFar = r"(?i)best|min|max|prev|last";

    /// What any error that is followed has in it.
    PossibleError = r"Traceback \(most|CUDA|NCCL|nccl|HIP |Watchdog caught|srun: error|Segmentation|Killed|Bus error|Illegal inst|Aborted|signal|exitcode|oom[-_]kill";
    /// An error of a GPU, or of the links between GPUs.
    DeviceError = r"(?:CUDA|HIP) (?:error|out of memory)|CUDA_ERROR_|NCCL (?:[Ee]rror|communicator was aborted)|nccl\w+Error|Watchdog caught collective";
    /// A sign that the program has dealt with the error on the same line.
    Survived = r"(?i)\bretry|\bskipp|fall(?:ing|s)? ?back|reducing|\bignor|\bwarn|\bhandled|\bcuInit\b|NO_DEVICE";
    /// An exception that programs often catch at their top, and print. Uncaught, it ends every rank at once.
    OftenCaught = r"^(?:ModuleNotFound|Import)Error";
    /// What `srun --label` and PyTorch put before a rank's lines.
    RankPrefix = r"^ *(?:\d+: )?(?:\[default\d+\]:)?(\[rank\d+\]: ?)?";
    /// The frame at which a Python process begins.
    OutermostFrame = r"in (?:<module>|_run_module_as_main|_bootstrap)(?:\s|$)";
    /// How `srun` reports the death of a task.
    TaskDied = r"^srun: error: .*tasks? [\d,-]+: (?:Exited with exit code|Aborted|Segmentation|Killed|Bus error|Illegal|Floating|Out Of Memory)";
    /// How a shell, Python, MPI, torchrun or Slurm reports that a process was ended by a signal.
    ProcessDied = concat!(
        r"line \d+: +\d+ (?:Segmentation fault|Killed|Bus error|Illegal instruction|Aborted)|^Segmentation fault|",
        r"^Fatal Python error: (?:Segm|Bus|Abort|Illegal)|\*\*\* Process received signal \*\*\*|exited on signal \d|",
        r"Caught signal (?:11|7) |^Program received signal SIG|failed \(exitcode: -\d|Detected \d+ oom[-_]kill event"
    );
    /// A line of a program that is at its work.
    AtWork = r"(?i)\d%\||\d ?(?:it/s|s/it)|\b(?:step|iter|iteration|epoch|batch|loss)\W{1,3}\d|^\s*\d+/\d+ |^\s*\d+(?: +-?\d+\.\d+){2}";
    /// What comes after an error without showing that the program goes on.
    Aftermath = r"^(?:\s|srun: |slurmstepd|frame #|During handling|The above exception|terminate called|Exception raised|For debugging|Compile with|Last error|Search for|\[[EW]\d|[EW]\d{4} )";

    /// Work during which a log may be silent for long.
    SlowWork = r"(?i)checkpoint|saving|evaluat|validat|compil|waiting|sleeping";
}

type Compiled = Result<Regex, regex::Error>;

impl LogRule {
    pub fn is_in(self, line: &[u8]) -> bool {
        self.compiled().as_ref().is_ok_and(|regex| regex.is_match(line))
    }

    pub fn find(self, line: &[u8]) -> Option<Captures<'_>> {
        self.compiled().as_ref().ok()?.captures(line)
    }

    pub fn find_all(self, line: &[u8]) -> impl Iterator<Item = Captures<'_>> {
        self.compiled().iter().flat_map(move |regex| regex.captures_iter(line))
    }
}

/// Gives the text of a group, if it took part in the match.
pub fn text(group: Option<Match<'_>>) -> Option<&str> {
    std::str::from_utf8(group?.as_bytes()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_rule_compiles() {
        for rule in LogRule::ALL {
            if let Err(error) = rule.compiled() {
                panic!("{rule:?} does not compile: {error}");
            }
        }
    }
}
