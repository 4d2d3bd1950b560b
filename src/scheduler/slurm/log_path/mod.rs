//! Works out the path of a log as Slurm does.

mod given;

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

pub use self::given::{GivenLogs, from_script, from_submit_line, time_in_submit_line};
use crate::model::detail::LogPatterns;
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::model::log::Stream;
use crate::model::state::JobState;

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
        Some(b'r') => Number(restarts(job)),
        Some(b'S') => match job.detail.as_ref().and_then(|detail| detail.sluid.as_deref()) {
            Some(_) if job.id.tasks().is_some() => NotSettled,
            Some(sluid) => Text(sluid),
            None => NoSuchLetter,
        },
        Some(b'n' | b't') => Number(0),
        Some(b's') => Text("batch"),
        Some(b'x') => Text(&job.name),
        Some(b'u') => Text(&job.user),
        Some(b'N') => host.map_or(NotSettled, Text),
        _ => NoSuchLetter,
    }
}

/// Accounting keeps a record for each start, and one for each change of size.
fn restarts(job: &Job) -> u32 {
    let earlier = job.earlier_records().iter().filter(|run| run.state != JobState::Resizing);
    job.detail.as_ref().and_then(|detail| detail.restarts).unwrap_or(earlier.count() as u32)
}

/// Whether a stream's log has the job's id in its path, so that no other job writes to it.
pub fn is_named_for_job(job: &Job, patterns: &LogPatterns, stream: Stream) -> bool {
    let path = |job: &Job| resolve(job, Path::new(""), patterns, stream, Some(""));
    let next = |number: u32| number.wrapping_add(1);
    let mut fellow_task = Job { raw_id: next(job.raw_id), ..job.clone() };
    if let Some(detail) = &mut fellow_task.detail {
        detail.sluid = detail.sluid.as_ref().map(|_| "".into());
    }
    let mut later_job = fellow_task.clone();
    later_job.id.base = next(job.id.base);
    if let Some(index) = job.id.task_index() {
        fellow_task.id = JobId::task(job.id.base, next(index));
    }
    let own = path(job);
    own != path(&fellow_task) && own != path(&later_job)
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
    fn a_sluid_is_filled_in_where_slurm_has_them() {
        let mut job = job("57", "R");
        let patterns = LogPatterns { stdout: Some("%S.out".into()), stderr: None };
        let path = |job: &Job| resolve(job, Path::new("/w"), &patterns, Stream::Stdout, None);
        assert_eq!(path(&job).unwrap(), Path::new("/w/%S.out"));
        job.detail.get_or_insert_default().sluid = Some("s8FNWGF0DX1E00".into());
        assert_eq!(path(&job).unwrap(), Path::new("/w/s8FNWGF0DX1E00.out"));
    }

    #[test]
    fn accounting_tells_the_restarts_by_its_records() {
        let mut requeued = job("57", "CD");
        requeued.detail.get_or_insert_default().earlier_records =
            vec![job("57", "RQ"), job("57", "RS")];
        assert_eq!(expand(b"try%r", &requeued, None).unwrap(), b"try1");
    }

    #[test]
    fn a_log_is_a_jobs_own_only_if_no_other_task_or_job_would_have_its_name() {
        for (id, pattern, expected) in [
            ("57", "%x-%j", true),
            ("57", "%A/log", true),
            ("57", "%x.%N.log", false),
            ("57", "%%j", false),
            ("50_3", "%A_%a", true),
            ("50_3", "%j", true),
            ("50_3", "%A", false),
            ("50_3", "%a", false),
        ] {
            let patterns = LogPatterns { stdout: Some(pattern.into()), stderr: None };
            let is_own = is_named_for_job(&job(id, "R"), &patterns, Stream::Stdout);
            assert_eq!(is_own, expected, "{pattern} of {id}");
        }
    }
}
