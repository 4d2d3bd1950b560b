//! Which job or run does a typed word stand for? A job's id wins, then a run's id, then `last`, then a name.

use std::fmt;

use super::Subject;
use crate::host::journal::is_run_id;
use crate::model::error::bad_request;
use crate::model::id::JobId;
use crate::model::units::{Timestamp, between, brief};
use crate::query::readings::Readings;
use crate::query::{JournalReading, Local, NoAnswer, Query};
use crate::session::Session;
use crate::text::{did_you_mean, plural};

/// The word for the run that was launched last.
const LAST: &str = "last";
/// Journals are read so many at a time. They are listed by when their launch ended, and a slow launch
/// ends after later ones, so the search goes on for this many beyond its first match.
const PAGE: usize = 32;

/// What a typed word stands for.
#[derive(Debug, Clone)]
pub struct Meaning {
    pub subject: Subject,
    /// Set if the word was `last` or a name. An action then shows the run, and asks.
    pub alias: Option<RunAlias>,
}

/// A run that was found by `last` or by its name. It is shown as a sentence that says which it is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RunAlias {
    word: String,
    run: RunOutline,
    now: Timestamp,
}

/// Enough of a run for a user to know it by.
#[derive(Debug, Clone, PartialEq, Eq)]
struct RunOutline {
    id: String,
    name: String,
    launched: Timestamp,
    jobs: u64,
}

impl fmt::Display for RunAlias {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let RunOutline { id, name, launched, jobs } = &self.run;
        let age = brief(between(*launched, self.now));
        let jobs = plural(*jobs, "job");
        write!(f, "{:?} is run {id} ({name}), with {jobs}, launched {age} ago", self.word)
    }
}

impl Session {
    /// Finds the job or the run that a word stands for. It asks nothing of the scheduler.
    pub async fn meaning(&self, word: &str) -> Result<Meaning, NoAnswer> {
        let not_an_id = match word.parse::<JobId>() {
            Ok(id) => return Ok(Meaning { subject: Subject::Job(id), alias: None }),
            Err(problem) => problem,
        };
        let by_id = Meaning { subject: Subject::Run(word.to_owned()), alias: None };
        let looks_numeric = !word.starts_with(|c: char| !c.is_ascii_digit());
        let listed = self.ask(|readings| readings.shared::<Vec<String>>(Query::Local(Local::Runs)));
        let ids = match listed.await {
            Ok(ids) => ids,
            // A recording may hold one run without the list.
            Err(_) if is_run_id(word) && word != LAST => return Ok(by_id),
            Err(_) if looks_numeric => return Err(not_an_id.into()),
            Err(failure) => return Err(failure.about("cannot list the runs").into()),
        };
        if ids.iter().any(|id| id == word) {
            return Ok(by_id);
        }
        let mut search = Search { word, read: Vec::new() };
        for page in ids.chunks(PAGE) {
            let had_a_match = search.latest().is_some();
            let outlines = |readings: &Readings<'_>| -> Vec<_> {
                page.iter().map(|id| outline(id, readings)).collect()
            };
            search.read.extend(self.ask(outlines).await);
            if had_a_match {
                break;
            }
        }
        let Some(run) = search.certain_latest()? else {
            if looks_numeric {
                return Err(not_an_id.into());
            }
            if word == LAST {
                return Err(bad_request!("there is no last run: nothing has been launched").into());
            }
            let names = search.read.iter().flatten().map(|run| run.name.as_str());
            let hint =
                did_you_mean(word, ids.iter().map(String::as_str).chain(names).chain([LAST]));
            return Err(bad_request!("there is no run {word:?}{hint}").into());
        };
        let alias = RunAlias { word: word.to_owned(), run: run.clone(), now: self.now() };
        Ok(Meaning { subject: Subject::Run(run.id.clone()), alias: Some(alias) })
    }
}

/// A run whose journal could not be read.
struct Unreadable {
    id: String,
    why: String,
}

fn outline(id: &str, readings: &Readings<'_>) -> Result<RunOutline, Unreadable> {
    let unreadable = |why: &str| Unreadable { id: id.to_owned(), why: why.to_owned() };
    let reading = readings.require::<JournalReading>(Query::Local(Local::Run(id.to_owned())));
    let run = reading.map_err(|failure| unreadable(&failure.message))?;
    let run = run.as_ref().map_err(|why| unreadable(why))?;
    Ok(RunOutline {
        id: id.to_owned(),
        name: run.header.plan.name().to_owned(),
        launched: run.launched,
        jobs: run.header.plan.job_count(),
    })
}

/// The runs that have been read in search of a word, as they are listed: the newest first.
struct Search<'a> {
    word: &'a str,
    read: Vec<Result<RunOutline, Unreadable>>,
}

impl Search<'_> {
    /// The match that was launched last, with its place in the list.
    fn latest(&self) -> Option<(usize, &RunOutline)> {
        let runs = self.read.iter().enumerate();
        runs.filter_map(|(place, run)| Some((place, run.as_ref().ok()?)))
            .filter(|(_, run)| self.word == LAST || run.name == self.word)
            .min_by_key(|(_, run)| std::cmp::Reverse(run.launched))
    }

    /// The same, unless a newer run that cannot be read may be the one that was meant.
    fn certain_latest(&self) -> Result<Option<&RunOutline>, NoAnswer> {
        let latest = self.latest();
        let newer = match latest {
            Some((place, _)) => &self.read[..place],
            None if self.word == LAST => &self.read,
            None => return Ok(None),
        };
        if let Some(Unreadable { id, why }) = newer.iter().find_map(|run| run.as_ref().err()) {
            let word = self.word;
            return Err(
                bad_request!("give a run's id, since {word:?} may be run {id}: {why}").into()
            );
        }
        Ok(latest.map(|(_, run)| run))
    }
}
