//! The built-in patterns by which logs are read.

use std::sync::LazyLock;

use regex::bytes::{Captures, Match, Regex, RegexBuilder};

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
    /// A bar of tqdm: done, total, the time so far, the time left, and the unit if it counts bytes.
    TqdmBar = r"\d%\|[^|]*\| *([\d.]+[kMGT]?)/([\d.]+[kMGT]?) \[([\d:]+)<([\d:]+|\?)(?:, *[\d.?]+[kMGT]?(i?B/s)?)?";
    /// A bar of Keras 2 or 3: done, total, the time left, and a step's time with its unit. The
    /// bytes are those of `━`.
    KerasBar = r"^[\s\x08]*(\d+)/(\d+) (?:\[[=>.]+\] - (?:ETA: )?|(?:\xE2\x94\x81)+ )([\d:]+)s?(?: ([\d.]+)(s|ms|us)/step)?";
    /// Lightning's rich bar: the end of a bar, the count, and two times around a `•`.
    RichBar = r"[\x81\xB8\xBA] +(\d+)/(\d+) +([\d:]+) \xE2\x80\xA2 ([\d:]+)";
    /// An epoch: its number, and then its decimals or the total.
    Epoch = r"(?i)\bepoch\b[ :=#\[(]*(\d+)(?:(\.\d)|\]? *(?:/|of) *(\d+)\b)?";
    /// A setting such as `max_epochs: 10`.
    PlannedEpochs = r#"(?i)\b(?:max|num|num_train|n|total)?[_ ]?epochs['"]? *[=:] *(\d+)\b"#;
    /// A count such as `step 5/100`: done and total.
    Step = r"(?i)(?:\b(?:(?:global_)?step|iter(?:ation)?|batch|update)\b[ :=#\[(]*|\] *\[ *)(\d[\d,]*) *(?:/|of) *(\d[\d,]*)\b";
    /// A percentage that stands alone or is called progress, in any one of three groups.
    Percent = r"(?i)^[^a-z%]*?([\d.]+) ?%[^a-z]*$|\b(?:progress|completed?|done|processed)\b[ :=(\[]*([\d.]+) ?%|([\d.]+) ?% (?:complete|done|finished)";
    /// A rate: its number, and the unit of time if it is a time for each step.
    Rate = r"([\d.]+) ?(?:(s|ms|sec)/(?:it|step|batch)|(?:it|steps?|batch(?:es)?)/s)";
    /// The date and the time of day at the start of a line.
    Timestamp = r"^\W{0,2}(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d:\d\d)";
    /// What a job does on the side of its work.
    SideWork = concat!(
        r"(?i)\bval(?:id\w*)?\b|\beval|\btest(?:ing)?\b|sanity|load(?:ing)?\b|fetch|receiving|resolving|extracting|shards|",
        r"^map\b|^filter\b|tokeniz|\bsplit\b|warm.?up|caching|scanning|saving|\.(?:safetensors|bin|pth?|ckpt|json|zip|gz)\b|\dK \.\.\."
    );

    /// A name, in either of two groups, and its value. A value must end the word, so `nan` is not
    /// found in `nanogpt`, nor `3` in `3/6` or `3:20`.
    NamedValue = concat!(
        r#"(?i)\b(?:([a-z_][\w/.-]{0,39})['"]? ?[=:] *['"]?(?:tensor\()?|(\w*loss) +)"#,
        r#"([-+]?(?:\d+\.?\d*(?:e[-+]?\d+)?|\.\d+|nan|inf(?:inity)?))(?:$|[\s,;|%'")\]}]|\.$)"#
    );
    /// The name of a value that measures nothing.
    NotAMetric = r"(?i)^(?:epochs?|(?:global_)?steps?|iter(?:ation)?|batch|eta|(?:local_)?rank|pid|port|line|v_num|info|debug|warning|error|progress)$";
    /// The name of a loss.
    Loss = r"(?i)loss$|^loss[/_](?:train|total)";
    /// The name of a value that begins as infinity on purpose.
    BestSoFar = r"(?i)best|min|max|prev|last";
    /// The name of a value that is worth showing even if it was printed only once.
    KeyMetric = r"(?i)loss|acc|score|f1|auc|error|ppl|perplexity|reward";

    /// What any error that is followed has in it.
    PossibleError = r"Traceback \(most|CUDA|NCCL|nccl|HIP |Watchdog caught|srun: error";
    /// An error of a GPU, or of the links between GPUs.
    DeviceError = r"(?:CUDA|HIP) (?:error|out of memory)|CUDA_ERROR_|NCCL (?:[Ee]rror|communicator was aborted)|nccl\w+Error|Watchdog caught collective";
    /// A sign that the program has dealt with the error on the same line.
    Survived = r"(?i)\bretry|\bskipp|fall(?:ing|s)? ?back|reducing|\bignor|\bwarn|\bhandled";
    /// What `srun --label` and PyTorch put before a rank's lines.
    RankPrefix = r"^ *(?:\d+: )?(\[rank\d+\]: ?)?";
    /// The frame at which a Python process begins.
    OutermostFrame = r"in (?:<module>|_run_module_as_main|_bootstrap)(?:\s|$)";
    /// How `srun` reports the death of a task.
    TaskDied = r"^srun: error: .*tasks? [\d,-]+: (?:Exited with exit code|Aborted|Segmentation)";
    /// What comes after an error without showing that the program goes on.
    Aftermath = r"^(?:\s|srun: |slurmstepd|frame #|During handling|The above exception|terminate called|Exception raised|For debugging|Compile with|Last error|Search for|\[[EW]\d|[EW]\d{4} )";

    /// Work during which a log may be silent for long.
    SlowWork = r"(?i)checkpoint|saving|evaluat|validat|compil|waiting|sleeping";
}

type Compiled = Result<Regex, regex::Error>;

/// Compiles a pattern that knows only ASCII, which keeps it small and quick.
fn compile(pattern: &str) -> Compiled {
    RegexBuilder::new(pattern).unicode(false).build()
}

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
