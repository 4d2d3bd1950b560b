//! Finds what a job was given in its script or on its command line: the patterns for its logs, and
//! its time limit.

use std::path::PathBuf;
use std::time::Duration;

use crate::model::detail::LogPatterns;
use crate::model::units::{MINUTE, parse_time};
use crate::scheduler::slurm::directives::{Directives, options_and_script};

/// The patterns in a script's directives.
pub fn from_script(script: &str) -> LogPatterns {
    patterns_in(&Directives::of(script))
}

fn patterns_in(directives: &Directives) -> LogPatterns {
    LogPatterns {
        stdout: directives.get("output").map(PathBuf::from),
        stderr: directives.get("error").map(PathBuf::from),
    }
}

/// What an `sbatch` command line says of a job's logs. Accounting stores it without its quotes, so
/// this is only ever a guess.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct GivenLogs {
    pub patterns: LogPatterns,
    /// As it was typed. A job from `--wrap` or from standard input has none.
    pub script: Option<PathBuf>,
}

/// Reads the command line of a job that has this `name`, whose spaces then part no words.
pub fn from_submit_line(line: &str, name: &str) -> GivenLogs {
    let mut line = line.to_owned();
    for option in [" -J ", " -J", " --job-name ", " --job-name="] {
        if name.contains(' ') {
            line = line.replacen(&format!("{option}{name}"), "", 1);
        }
    }
    let (options, script) = options_and_script_in(&line);
    GivenLogs { patterns: patterns_in(&options), script }
}

/// The time limit among the options of such a command line, which is as much of a guess.
pub fn time_in_submit_line(line: &str) -> Option<Duration> {
    let (options, _) = options_and_script_in(line);
    parse_time(options.get("time")?, MINUTE).ok()
}

fn options_and_script_in(line: &str) -> (Directives, Option<PathBuf>) {
    let words: Vec<String> = line.split(' ').skip(1).map(str::to_owned).collect();
    let (mut options, mut script) = options_and_script(&words);
    // Any word before the command is an option's, even if another value has spaces.
    if let Some(wrap) = words.iter().position(|word| word.starts_with("--wrap")) {
        (options, script) = (&words[..wrap], &[]);
    }
    (Directives::default().with(options), script.first().map(PathBuf::from))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scripts_own_arguments_hold_no_time_limit() {
        for (line, minutes) in [
            ("-t 5 --exclusive --time=7 job.sh -t 500", Some(7)),
            ("--exclusive job.sh -t 500", None),
            ("-Ht9 --wrap fit -t 500", Some(9)),
        ] {
            let found = time_in_submit_line(&format!("sbatch {line}"));
            assert_eq!(found, minutes.map(Duration::from_mins), "{line}");
        }
    }

    #[test]
    fn a_submit_line_gives_its_options_and_its_script() {
        for (line, stdout, stderr, script) in [
            (
                "--exclusive -o out/%j.log --error=err.log --wrap gcc -o x",
                "out/%j.log",
                "err.log",
                "",
            ),
            ("--open-mode=append --wrap gcc -o x", "", "", ""),
            ("--comment two words -o a --wrap=true", "a", "", ""),
            ("-p gpu -Hoa --out b job.sh -o results -e 3", "b", "", "job.sh"),
            ("-J my job -e a /s/job.sh", "", "a", "/s/job.sh"),
            ("-t", "", "", ""),
        ] {
            let path = |text: &str| if text.is_empty() { None } else { Some(PathBuf::from(text)) };
            let patterns = LogPatterns { stdout: path(stdout), stderr: path(stderr) };
            let found = from_submit_line(&format!("sbatch {line}"), "my job");
            assert_eq!(found, GivenLogs { patterns, script: path(script) }, "{line}");
        }
    }
}
