//! Works out the path of a log as Slurm does.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::model::detail::LogPatterns;
use crate::model::job::Job;
use crate::model::log::Stream;
use crate::model::units::{MINUTE, parse_time};

/// What Slurm writes for `%a` in a job that is not part of an array.
const NO_TASK: u32 = u32::MAX - 1;
/// Slurm pads a number to no more digits than this.
const WIDEST_NUMBER: usize = 10;

/// Works out the path of one of a job's logs, with `host` for `%N`. It gives `None` if the name
/// depends on something that is settled only when the job starts.
pub fn resolve(
    job: &Job,
    work_dir: &Path,
    patterns: &LogPatterns,
    stream: Stream,
    host: Option<&str>,
) -> Option<PathBuf> {
    let default = Path::new(if job.id.is_array() { "slurm-%A_%a.out" } else { "slurm-%j.out" });
    let given = match stream {
        Stream::Stdout => patterns.stdout.as_deref(),
        Stream::Stderr => patterns.stderr.as_deref().or(patterns.stdout.as_deref()),
    };
    let path = expand(given.unwrap_or(default).as_os_str().as_bytes(), job, host)?;
    Some(work_dir.join(OsString::from_vec(path)))
}

fn expand(pattern: &[u8], job: &Job, host: Option<&str>) -> Option<Vec<u8>> {
    // A backslash anywhere turns off every replacement.
    if pattern.contains(&b'\\') {
        return Some(pattern.iter().copied().filter(|&byte| byte != b'\\').collect());
    }
    let mut path = Vec::new();
    let mut rest = pattern;
    while let Some(at) = rest.iter().position(|&byte| byte == b'%') {
        path.extend(&rest[..at]);
        rest = &rest[at + 1..];
        let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let width = String::from_utf8_lossy(&rest[..digits])
            .parse::<usize>()
            .unwrap_or(0)
            .min(WIDEST_NUMBER);
        match replacement(rest.get(digits), job, host) {
            Replacement::Number(number) => path.extend(format!("{number:0width$}").bytes()),
            Replacement::Text(text) => path.extend(text.bytes()),
            Replacement::NotSettled => return None,
            Replacement::NoSuchLetter => {
                path.push(b'%');
                continue;
            }
        }
        rest = &rest[digits + 1..];
    }
    path.extend(rest);
    Some(path)
}

/// What a letter after `%` stands for.
enum Replacement<'a> {
    Number(u32),
    Text(&'a str),
    /// It is known only once the job starts.
    NotSettled,
    /// Slurm leaves the text as it is.
    NoSuchLetter,
}

fn replacement<'a>(letter: Option<&u8>, job: &'a Job, host: Option<&'a str>) -> Replacement<'a> {
    use Replacement::{NoSuchLetter, NotSettled, Number, Text};

    let task = job.id.task_index().unwrap_or(NO_TASK);
    match letter {
        Some(b'%') => Text("%"),
        // Tasks that Slurm still keeps as one record have neither an id nor one index.
        Some(b'j' | b'J' | b'a' | b'b') if job.id.tasks().is_some() => NotSettled,
        Some(b'j' | b'J') => Number(job.raw_id),
        Some(b'A') => Number(if job.id.is_array() { job.id.base } else { job.raw_id }),
        Some(b'a') => Number(task),
        Some(b'b') => Number(task % 10),
        Some(b'r') => Number(job.detail.as_ref().and_then(|detail| detail.restarts).unwrap_or(0)),
        Some(b'n' | b't') => Number(0),
        Some(b's') => Text("batch"),
        Some(b'x') => Text(&job.name),
        Some(b'u') => Text(&job.user),
        Some(b'N') => host.map_or(NotSettled, Text),
        _ => NoSuchLetter,
    }
}

/// The patterns among the options of an `sbatch` command line. Accounting stores it without its
/// quotes, so this is only ever a guess.
pub fn from_submit_line(line: &str) -> LogPatterns {
    let words: Vec<&str> = line.split(' ').take_while(|word| !word.starts_with("--wrap")).collect();
    LogPatterns {
        stdout: option_value(&words, "-o", "--output").map(PathBuf::from),
        stderr: option_value(&words, "-e", "--error").map(PathBuf::from),
    }
}

/// The time limit among the options of such a command line, which is as much of a guess.
pub fn time_in_submit_line(line: &str) -> Option<Duration> {
    // The words after the script are its own arguments, and only an option's value can stand before it.
    let mut words: Vec<&str> = Vec::new();
    for word in line.split(' ').skip(1) {
        let is_value =
            words.last().is_some_and(|last| last.starts_with('-') && !last.contains('='));
        if word.starts_with("--wrap") || !(word.starts_with('-') || is_value) {
            break;
        }
        words.push(word);
    }
    // The last one counts.
    let value =
        (0..words.len()).rev().find_map(|from| option_value(&words[from..], "-t", "--time"));
    parse_time(value?, MINUTE).ok()
}

/// The first value of an option, written as `-o x`, `-ox`, `--output x` or `--output=x`.
fn option_value<'a>(words: &[&'a str], short: &str, long: &str) -> Option<&'a str> {
    for (index, &word) in words.iter().enumerate() {
        if word == short || word == long {
            return words.get(index + 1).copied();
        }
        let after_long = word.strip_prefix(long).and_then(|rest| rest.strip_prefix('='));
        if let Some(value) = after_long.or(word.strip_prefix(short)) {
            return Some(value);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::job;

    fn path(id: &str, pattern: Option<&str>) -> Option<String> {
        let job = Job { raw_id: 57, ..job(id, "R") };
        let patterns = LogPatterns { stdout: pattern.map(Into::into), stderr: None };
        resolve(&job, Path::new("/w"), &patterns, Stream::Stderr, Some("gpu08"))
            .map(|path| path.display().to_string())
    }

    #[test]
    fn patterns_expand_as_in_slurm() {
        for (id, pattern, expected) in [
            ("57", None, "/w/slurm-57.out"),
            ("50_3", None, "/w/slurm-50_3.out"),
            ("50_3", Some("logs/%x-%A-%3a-%j"), "/w/logs/train-50-003-57"),
            ("57", Some("/s/%u/%N.%A.%a"), "/s/alice/gpu08.57.4294967294"),
            ("50_13", Some("%b%r%s%t%99j"), "/w/30batch00000000057"),
            ("57", Some("100%%-%q-%4"), "/w/100%-%q-%4"),
            ("57", Some(r"a\%j-%j"), "/w/a%j-%j"),
        ] {
            assert_eq!(path(id, pattern).unwrap(), expected);
        }
    }

    #[test]
    fn tasks_that_have_not_started_have_no_name_yet() {
        assert_eq!(path("50_[1-9]", None), None);
        assert_eq!(path("50_[1-9]", Some("all-%A.log")).unwrap(), "/w/all-50.log");
    }

    #[test]
    fn a_submit_line_gives_its_options() {
        let found =
            from_submit_line("sbatch --exclusive -o out/%j.log --error=err.log --wrap gcc -o x");
        assert_eq!(
            found,
            LogPatterns { stdout: Some("out/%j.log".into()), stderr: Some("err.log".into()) }
        );
        assert_eq!(
            from_submit_line("sbatch --open-mode=append --wrap gcc -o x"),
            LogPatterns::default()
        );
    }
}
