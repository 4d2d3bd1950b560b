//! Works out the path of a log as Slurm does.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use crate::model::detail::LogPatterns;
use crate::model::id::Part;
use crate::model::job::Job;
use crate::model::log::Stream;

/// `None` if the name depends on something that is settled only when the job starts.
/// `host` stands for `%N`.
pub fn resolve(
    job: &Job,
    work_dir: &Path,
    patterns: &LogPatterns,
    stream: Stream,
    host: Option<&str>,
) -> Option<PathBuf> {
    let default = Path::new(if job.id.is_array() { "slurm-%A_%a.out" } else { "slurm-%j.out" });
    let own = patterns.stderr.as_deref().filter(|_| stream == Stream::Stderr);
    let pattern = own.or(patterns.stdout.as_deref()).unwrap_or(default);
    Some(work_dir.join(OsString::from_vec(expand(pattern.as_os_str().as_bytes(), job, host)?)))
}

fn expand(pattern: &[u8], job: &Job, host: Option<&str>) -> Option<Vec<u8>> {
    if pattern.contains(&b'\\') {
        return Some(pattern.iter().copied().filter(|&byte| byte != b'\\').collect());
    }
    let task = match &job.id.part {
        Part::Task(index) => Some(*index),
        Part::Tasks(_) => None,
        Part::Whole | Part::Component(_) => Some(u32::MAX - 1),
    };
    let mut path = Vec::new();
    let mut rest = pattern;
    while let Some(at) = rest.iter().position(|&byte| byte == b'%') {
        path.extend(&rest[..at]);
        let digits = rest[at + 1..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        let width = String::from_utf8_lossy(&rest[at + 1..][..digits])
            .parse::<usize>()
            .unwrap_or(0)
            .min(10);
        let number = |value: u32| format!("{value:0width$}");
        let text = match rest.get(at + 1 + digits) {
            Some(b'%') => "%".to_owned(),
            Some(b'j' | b'J') => number(task.map(|_| job.raw_id)?),
            Some(b'A') => number(if job.id.is_array() { job.id.base } else { job.raw_id }),
            Some(b'a') => number(task?),
            Some(b'b') => number(task? % 10),
            Some(b'r') => {
                number(job.detail.as_ref().and_then(|detail| detail.restarts).unwrap_or(0))
            }
            Some(b'n' | b't') => number(0),
            Some(b's') => "batch".to_owned(),
            Some(b'x') => job.name.to_string(),
            Some(b'u') => job.user.to_string(),
            Some(b'N') => host?.to_owned(),
            _ => {
                path.push(b'%');
                rest = &rest[at + 1..];
                continue;
            }
        };
        path.extend(text.bytes());
        rest = &rest[at + digits + 2..];
    }
    path.extend(rest);
    Some(path)
}

/// The patterns among the options of an `sbatch` command line. Accounting stores it without its
/// quotes, so this is only ever a guess.
pub fn from_submit_line(line: &str) -> LogPatterns {
    let words: Vec<&str> = line.split(' ').take_while(|word| !word.starts_with("--wrap")).collect();
    let option = |short: &str, long: &str| {
        words.iter().enumerate().find_map(|(index, word)| {
            let joined = word
                .strip_prefix(long)
                .and_then(|rest| rest.strip_prefix('='))
                .or(word.strip_prefix(short));
            let value = if *word == short || *word == long {
                words.get(index + 1).copied()
            } else {
                joined
            };
            value.map(PathBuf::from)
        })
    };
    LogPatterns { stdout: option("-o", "--output"), stderr: option("-e", "--error") }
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
