//! Answers the queries that need only this machine: logs, journals, marks, users and processes.
//! Any of them can hang on a network file system, so each runs on a thread that can be abandoned.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, mpsc};
use std::time::Duration;

use nix::unistd::{Uid, User};
use regex::Regex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::{Semaphore, oneshot};
use tokio::time::timeout;

use crate::host::debug_log::OrLog;
use crate::host::logs::digest::Digester;
use crate::host::logs::{path_cache, read, script};
use crate::host::{journal, looks, marks, servers, system};
use crate::insight::health::Pattern;
use crate::model::digest::{Digests, LogProbes};
use crate::model::job::Job;
use crate::model::log::{Log, LogPlace, LogRequest};
use crate::model::marks::StartMarks;
use crate::model::units::brief;
use crate::plan::run::KeptOutcome;
use crate::query::{
    ANY_TEXT, Answer, Failure, FailureKind, JournalReading, Local, Query, ScriptLogs, SeenLogs,
};
use crate::scheduler::{CommandExit, Output};
use crate::text::is_unsafe;
use crate::text::log_line::clean;

const THREADS: usize = 4;
/// Beyond this many, jobs are noted afresh, so that those long gone take no memory.
const MOST_NOTED: usize = 200_000;
const DEADLINE: Duration = Duration::from_secs(5);
const SEARCH_DEADLINE: Duration = Duration::from_secs(120);

/// The threads that read and write files, and what they remember between calls.
pub struct Files {
    /// A thread that is stuck keeps its permit, so stuck threads cannot pile up.
    threads: Arc<Semaphore>,
    /// What a thread is reading now. A file that is stuck is not given a second thread.
    busy: Arc<Mutex<HashSet<Local>>>,
    writer: Arc<Semaphore>,
    noted: Mutex<HashSet<u32>>,
    digester: Arc<Mutex<Digester>>,
    /// Regular expressions build their tables anew for each thread, so one stays to read all digests.
    digesting: OnceLock<Option<mpsc::Sender<Work>>>,
}

type Work = Box<dyn FnOnce() + Send>;

/// Starts a thread that does the work which it is sent, for as long as more can be.
fn lasting_thread() -> Option<mpsc::Sender<Work>> {
    let (sender, receiver) = mpsc::channel::<Work>();
    let serve = move || {
        for work in receiver {
            work();
        }
    };
    std::thread::Builder::new().spawn(serve).ok_or_log("start a thread to read logs")?;
    Some(sender)
}

/// A place in `Files::busy`, which is given up even if its thread never starts.
struct InFlight {
    key: Local,
    busy: Arc<Mutex<HashSet<Local>>>,
}

impl InFlight {
    fn of(key: Local, busy: &Arc<Mutex<HashSet<Local>>>) -> Self {
        busy.lock().unwrap_or_else(PoisonError::into_inner).insert(key.clone());
        Self { key, busy: Arc::clone(busy) }
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        self.busy.lock().unwrap_or_else(PoisonError::into_inner).remove(&self.key);
    }
}

impl Files {
    pub fn new(patterns: Vec<Pattern>) -> Self {
        Self {
            threads: Arc::new(Semaphore::new(THREADS)),
            busy: Arc::default(),
            writer: Arc::new(Semaphore::new(1)),
            noted: Mutex::default(),
            digester: Arc::new(Mutex::new(Digester::new(patterns))),
            digesting: OnceLock::new(),
        }
    }

    /// The answer as JSON, so that it is recorded and replayed like a command's.
    pub async fn ask(&self, local: Local) -> Output {
        let deadline = deadline_of(&local);
        let key = thread_key(&local);
        let digester = Arc::clone(&self.digester);
        match self.detached(key, deadline, move || answer(&local, &digester)).await {
            Some(stdout) => {
                Output { ending: CommandExit::Exited(0), stdout, stderr: String::new() }
            }
            None => stalled(deadline),
        }
    }

    /// The same for digests, without the way through JSON. That is a sixth of the cost of watching many jobs.
    pub async fn digests(&self, probes: LogProbes) -> Result<Answer, Failure> {
        let deadline = deadline_of_digests(&probes);
        let digester = Arc::clone(&self.digester);
        let refresh =
            move || digester.lock().unwrap_or_else(PoisonError::into_inner).refresh(&probes.0);
        match self.detached(Local::Digests(LogProbes::default()), deadline, refresh).await {
            Some(digests) => Ok(digests.into()),
            None => Err(Failure { kind: FailureKind::Outage, message: stalled(deadline).stderr }),
        }
    }

    /// Runs work on another thread, and gives `None` if it has not ended by the deadline.
    async fn detached<T: Send + 'static>(
        &self,
        key: Local,
        deadline: Duration,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        let run = async {
            let is_free =
                || !self.busy.lock().unwrap_or_else(PoisonError::into_inner).contains(&key);
            let permit = loop {
                let permit = Arc::clone(&self.threads).acquire_owned().await.ok()?;
                if is_free() {
                    break permit;
                }
                drop(permit);
                tokio::time::sleep(Duration::from_millis(20)).await;
            };
            let is_of_digests = matches!(key, Local::Digests(_));
            let claim = InFlight::of(key, &self.busy);
            let (sender, receiver) = oneshot::channel();
            let thread = move || {
                let result = work();
                drop(claim);
                if sender.send(result).is_err() {
                    log::warn!("a file was read only after it had been given up on");
                }
                drop(permit);
            };
            if is_of_digests {
                self.digesting.get_or_init(lasting_thread).as_ref()?.send(Box::new(thread)).ok()?;
            } else {
                std::thread::Builder::new().spawn(thread).ok()?;
            }
            receiver.await.ok()
        };
        timeout(deadline, run).await.ok().flatten()
    }

    /// Remembers where these jobs write, for when the controller has forgotten them.
    pub fn note_logs<'a>(&self, jobs: impl Iterator<Item = &'a Job>) {
        let Ok(permit) = Arc::clone(&self.writer).try_acquire_owned() else {
            return;
        };
        let mut noted = self.noted.lock().unwrap_or_else(PoisonError::into_inner);
        let first_time = noted.is_empty();
        if noted.len() > MOST_NOTED {
            noted.clear();
        }
        let new: Vec<_> = jobs
            .filter_map(|job| Some((job.id.base, path_cache::of(job)?)))
            .filter(|(id, _)| noted.insert(*id))
            .collect();
        if !new.is_empty() {
            let started = std::thread::Builder::new().spawn(move || {
                path_cache::save(&new);
                if first_time {
                    path_cache::prune();
                }
                drop(permit);
            });
            started.or_log("start a thread to note the paths of logs");
        }
    }

    /// Adds outcomes to a run's journal. Writes wait their turn, so a home that has stalled holds one thread.
    pub async fn keep_outcomes(&self, run: String, outcomes: Vec<KeptOutcome>) {
        let (sender, written) = oneshot::channel::<()>();
        let write = async {
            let permit = Arc::clone(&self.writer).acquire_owned().await;
            let started = std::thread::Builder::new().spawn(move || {
                journal::keep_outcomes(&run, &outcomes);
                drop((permit, sender));
            });
            started.or_log("start a thread to keep outcomes");
            // The thread sends nothing; it hangs up when it is done.
            written.await.ok();
        };
        timeout(DEADLINE, write).await.or_log("keep outcomes in time");
    }

    /// Gives notes that are still being written a moment to reach the disk.
    pub async fn finish(&self) {
        tokio::task::yield_now().await;
        timeout(Duration::from_millis(300), self.writer.acquire())
            .await
            .or_log("finish writing notes");
    }
}

fn deadline_of(local: &Local) -> Duration {
    match local {
        Local::Log(LogRequest { place: LogPlace::Match { .. }, .. }) => SEARCH_DEADLINE,
        Local::Digests(probes) => deadline_of_digests(probes),
        _ => DEADLINE,
    }
}

fn deadline_of_digests(probes: &LogProbes) -> Duration {
    if probes.0.iter().any(|probe| probe.wants_extremes) { SEARCH_DEADLINE } else { DEADLINE }
}

/// What a query counts as in `Files::busy`. One thread gathers all digests, whatever their logs.
fn thread_key(local: &Local) -> Local {
    match local {
        Local::Digests(_) => Local::Digests(LogProbes::default()),
        _ => local.clone(),
    }
}

fn stalled(deadline: Duration) -> Output {
    Output {
        ending: CommandExit::Killed,
        stdout: Vec::new(),
        stderr: format!("the file system gave no answer within {}", brief(deadline)),
    }
}

fn answer(local: &Local, digester: &Mutex<Digester>) -> Vec<u8> {
    fn json(value: &impl Serialize) -> Vec<u8> {
        serde_json::to_vec(value).unwrap_or_default()
    }
    match local {
        Local::Log(request) => json(&read::read(request)),
        Local::Digests(probes) => {
            json(&digester.lock().unwrap_or_else(PoisonError::into_inner).refresh(&probes.0))
        }
        Local::SeenLogs(id) => json(&path_cache::load(*id)),
        Local::ScriptLogs(path) => json(&script::logs(path)),
        Local::UserName(uid) => json(&Vec::from_iter(
            User::from_uid(Uid::from_raw(*uid)).ok().flatten().map(|user| user.name),
        )),
        Local::FilesLike(path) => json(&files_like(path).unwrap_or_default()),
        Local::ProcessesWith(word) => json(&system::processes_with(word)),
        Local::Marks(folder) => {
            json(&marks::read(folder).ok_or_log("read the marks of started jobs"))
        }
        Local::Absent { folder, paths } => {
            let is_kept = folder.is_dir();
            json(&Vec::from_iter(paths.iter().filter(|path| is_kept && !path.exists())))
        }
        Local::Server(folder) => json(&servers::address(folder)),
        Local::LastLook(cluster) => json(&Vec::from_iter(looks::last(cluster))),
        Local::NoteLook(cluster, time) => {
            looks::note(cluster, *time).or_log("note this look");
            json(&[(); 0])
        }
        Local::Runs => json(&journal::list()),
        Local::Run(id) => json(&journal::load(id).map_err(|error| format!("{error:#}"))),
        Local::Groups => json(&system::groups()),
    }
}

fn files_like(path: &Path) -> Option<Vec<String>> {
    let pieces: Vec<String> =
        path.file_name()?.to_str()?.split(ANY_TEXT).map(regex::escape).collect();
    let pattern = Regex::new(&format!("^{}$", pieces.join("[^.]+"))).ok()?;
    let names = std::fs::read_dir(path.parent()?)
        .ok()?
        .filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    Some(names.filter(|name| pattern.is_match(name)).take(50).collect())
}

/// Cleans a log's lines again, since a recording may come from someone else.
fn cleaned(mut log: Log) -> Answer {
    if let Log::Read(excerpt) = &mut log {
        for line in excerpt.lines.iter_mut().filter(|line| line.text.contains(is_unsafe)) {
            line.text = clean(line.text.as_bytes());
        }
    }
    log.into()
}

pub fn parse(query: &Query, output: &Output) -> Result<Answer, Failure> {
    fn as_answer<T: DeserializeOwned + Into<Answer>>(bytes: &[u8]) -> Option<Answer> {
        serde_json::from_slice::<T>(bytes).ok().map(Into::into)
    }
    let answer = match query {
        Query::Local(Local::Log(_)) => serde_json::from_slice(&output.stdout).ok().map(cleaned),
        Query::Local(Local::Digests(_)) => as_answer::<Digests>(&output.stdout),
        Query::Local(Local::SeenLogs(_)) => as_answer::<Option<SeenLogs>>(&output.stdout),
        Query::Local(Local::ScriptLogs(_)) => as_answer::<Option<ScriptLogs>>(&output.stdout),
        Query::Local(Local::Marks(_)) => as_answer::<Option<StartMarks>>(&output.stdout),
        Query::Local(Local::Run(_)) => as_answer::<JournalReading>(&output.stdout),
        _ => as_answer::<Vec<String>>(&output.stdout),
    };
    answer.ok_or_else(|| Failure { kind: FailureKind::Outage, message: output.stderr.clone() })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::log::{Excerpt, LogLine};
    use crate::query::Payload;

    #[tokio::test]
    async fn a_stuck_read_is_abandoned_and_holds_up_no_other() {
        let files = Files::new(Vec::new());
        let (release, stuck) = std::sync::mpsc::channel::<Vec<u8>>();
        let ask = |uid| Local::UserName(uid);
        assert_eq!(
            files.detached(ask(1), Duration::from_millis(1), move || stuck.recv().unwrap()).await,
            None
        );
        for _ in 0..2 * THREADS {
            assert_eq!(files.detached(ask(1), Duration::from_millis(30), || vec![1]).await, None);
        }
        assert_eq!(files.detached(ask(2), Duration::MAX, || vec![2]).await, Some(vec![2]));
        // A second reader of one file waits its turn.
        let (second, _) = tokio::join!(files.detached(ask(1), Duration::MAX, || vec![3]), async {
            release.send(Vec::new())
        });
        assert_eq!(second, Some(vec![3]));
    }

    #[test]
    fn a_recorded_line_cannot_control_the_terminal() {
        let log = |text: &str| {
            let lines = vec![LogLine { offset: 0, text: text.into() }];
            Log::Read(Excerpt { lines, ..Excerpt::default() })
        };
        let stdout = serde_json::to_vec(&log("\x1b]52;c;AAAA\x07\x1b[31mred\n")).unwrap();
        let output = Output { ending: CommandExit::Exited(0), stdout, stderr: String::new() };
        let answer = parse(&Query::Local(Local::Log(LogRequest::tail("x".into()))), &output);
        assert_eq!(**Log::within(&answer.unwrap()).unwrap(), log("\x1b[31mred"));
    }
}
