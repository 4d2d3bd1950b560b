//! Whether a job could write its logs, and whether the tasks of an array would write the same one.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{ScriptFinding, line_of, variables};
use crate::launch::bash::quote;
use crate::launch::options::appends_to_logs;
use crate::model::detail::LogPatterns;
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::model::log::Stream;
use crate::model::tasks::TaskSet;
use crate::scheduler::slurm::directives::Directives;
use crate::scheduler::slurm::log_path;

/// Of a larger array, only the logs of the first tasks are looked at.
const MOST_TASKS: usize = 100;

/// What the user would find at a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PathEntry {
    Missing,
    Folder { is_writable: bool },
    File { is_writable: bool },
}

/// A script's job, as far as its logs depend on it.
pub struct Logs<'a> {
    pub script: &'a str,
    /// With all that overrides the script.
    pub directives: &'a Directives,
    pub name: &'a str,
    pub user: &'a str,
    /// The folder that it is submitted in.
    pub folder: &'a Path,
    /// Slurm makes a log's folder, as it does from 23.02 on.
    pub makes_folders: bool,
}

/// What is settled only once a job has been submitted or has started. A path that differs between
/// two samples cannot be known beforehand.
#[derive(Clone, Copy)]
struct SampleJob {
    id: u32,
    node: &'static str,
}

const ONE_SAMPLE: SampleJob = SampleJob { id: 1000, node: "node1" };
const ANOTHER_SAMPLE: SampleJob = SampleJob { id: 2111, node: "node2" };

impl Logs<'_> {
    /// `look` says what is at a path.
    pub fn findings(&self, look: impl Fn(&Path) -> PathEntry) -> Vec<ScriptFinding> {
        // A variable in the folder has a finding of its own, and is the cause of all the rest.
        if self.directives.get("chdir").and_then(variables::expansion).is_some() {
            return Vec::new();
        }
        let mut findings = Vec::new();
        for (name, stream) in [("output", Stream::Stdout), ("error", Stream::Stderr)] {
            let pattern = self.directives.get(name);
            let is_own_file = pattern.is_some() && pattern != self.directives.get("output");
            let is_device = pattern.is_some_and(|path| path == "none" || path.starts_with("/dev/"));
            if (stream == Stream::Stderr && !is_own_file)
                || is_device
                || pattern.and_then(variables::expansion).is_some()
            {
                continue;
            }
            let line = line_of(self.script, &[name, "chdir"]);
            findings.extend(self.unwritable(stream, line, &look));
            findings.extend(self.shared(stream, name, line));
        }
        findings.dedup_by(|later, earlier| later.message == earlier.message);
        let work_dir = self.work_dir();
        if look(&work_dir) == PathEntry::Missing && findings.is_empty() {
            let message = format!(
                "the folder {} does not exist, so the job will run in /tmp; run `mkdir -p {}`",
                self.shown(&work_dir),
                quote(self.shown(&work_dir))
            );
            findings.push(ScriptFinding::warning(line_of(self.script, &["chdir"]), message));
        }
        findings
    }

    fn unwritable(
        &self,
        stream: Stream,
        line: usize,
        look: impl Fn(&Path) -> PathEntry,
    ) -> Option<ScriptFinding> {
        const FAILS: &str = "so the job will fail as it starts, and leave no log";
        let error = |message| Some(ScriptFinding::error(line, message));
        let others = self.paths(stream, ANOTHER_SAMPLE);
        for (path, other) in self.paths(stream, ONE_SAMPLE).iter().zip(&others) {
            let folder = path.parent()?;
            let shown = self.shown(path);
            let is_folder = || format!("the log {shown} is a folder, {FAILS}; name a file in it");
            match look(path) {
                _ if path.to_string_lossy().ends_with('/') => return error(is_folder()),
                _ if path != other => {}
                PathEntry::Folder { .. } => return error(is_folder()),
                PathEntry::File { is_writable: false } => {
                    return error(format!("you may not write {shown}, {FAILS}; name another log"));
                }
                PathEntry::File { is_writable: true } => continue,
                PathEntry::Missing => {}
            }
            let nearest = folder.ancestors().find(|above| look(above) != PathEntry::Missing)?;
            let is_foreseen = Some(folder) == other.parent();
            let shown = self.shown(folder);
            if look(nearest) != (PathEntry::Folder { is_writable: true }) {
                let problem = if nearest == folder {
                    format!("you may not write in {shown}")
                } else {
                    format!("the folder {shown} does not exist, and you may not make it")
                };
                return error(format!("{problem}, {FAILS}; put the log elsewhere with --output"));
            }
            if nearest == folder || (self.makes_folders && !is_foreseen) {
                continue;
            }
            if self.makes_folders {
                let message =
                    format!("the folder {shown} does not exist; Slurm will make it for the log");
                return Some(ScriptFinding::note(line, message));
            }
            if !is_foreseen {
                return error(format!(
                    "the log's folder is named after the job's id or node, and this Slurm makes no \
                     folders, {FAILS}; use the pattern in the file's name"
                ));
            }
            let mend = format!("run `mkdir -p {}`", quote(&shown));
            return error(format!("the folder {shown} does not exist, {FAILS}; {mend}"));
        }
        None
    }

    /// Tasks that append to one log lose nothing, and are taken to do so on purpose.
    fn shared(&self, stream: Stream, name: &str, line: usize) -> Option<ScriptFinding> {
        let appends = appends_to_logs(self.directives);
        let paths = self.paths(stream, ONE_SAMPLE);
        if appends || paths.iter().collect::<HashSet<_>>().len() == paths.len() {
            return None;
        }
        let message = format!(
            "the tasks of the array share the log {}, and each will empty it as it starts; put \
             %A_%a in its name",
            self.directives.get(name)?
        );
        Some(ScriptFinding::warning(line, message))
    }

    /// The log of the job, or of each of its tasks.
    fn paths(&self, stream: Stream, SampleJob { id, node }: SampleJob) -> Vec<PathBuf> {
        let patterns = LogPatterns {
            stdout: self.directives.get("output").map(PathBuf::from),
            stderr: self.directives.get("error").map(PathBuf::from),
        };
        let ids = match self.directives.get("array").map(TaskSet::parse) {
            Some(Ok((_, tasks))) => {
                tasks.iter().take(MOST_TASKS).map(|index| JobId::task(id, index)).collect()
            }
            _ => vec![JobId::whole(id)],
        };
        let work_dir = self.work_dir();
        let path = |(raw_id, id)| {
            let job =
                Job { raw_id, name: self.name.into(), user: self.user.into(), ..Job::unknown(id) };
            log_path::resolve(&job, &work_dir, &patterns, stream, Some(node))
        };
        (id..).zip(ids).filter_map(path).collect()
    }

    pub fn work_dir(&self) -> PathBuf {
        self.folder.join(self.directives.get("chdir").unwrap_or_default()).components().collect()
    }

    /// Writes a path as the user would type it.
    fn shown(&self, path: &Path) -> String {
        let relative = path.strip_prefix(self.folder).ok();
        relative.filter(|rest| !rest.as_os_str().is_empty()).unwrap_or(path).display().to_string()
    }
}
