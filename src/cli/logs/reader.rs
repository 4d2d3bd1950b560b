//! Prints a log a page at a time, from where it last stopped.

use anyhow::{Result, bail};

use crate::cli::context::Context;
use crate::insight::locate::LogFile;
use crate::model::job::Job;
use crate::model::log::{Excerpt, Log, LogLine, LogPlace, LogRequest};
use crate::model::state::Phase;
use crate::output::json::{self, answers};
use crate::output::{self, Abilities, note, print};
use crate::query::store::Store;
use crate::query::{Local, Query};
use crate::text::fit;
use crate::text::log_line::plain;

const PAGE: usize = 5000;

pub struct Reader<'a> {
    context: &'a Context,
    job: &'a Job,
    file: &'a LogFile,
    /// Where to read on from, once anything has been read.
    next: Option<u64>,
    size: u64,
    /// An unfinished line is on the terminal, to be overwritten.
    provisional: bool,
    collected: Vec<String>,
}

impl<'a> Reader<'a> {
    pub fn new(context: &'a Context, job: &'a Job, file: &'a LogFile) -> Self {
        Self { context, job, file, next: None, size: 0, provisional: false, collected: Vec::new() }
    }

    pub fn has_collected(&self) -> bool {
        !self.collected.is_empty()
    }

    /// Prints what is new. While the job is `live`, a line counts only once it is finished.
    pub async fn catch_up(&mut self, lines: Lines, live: bool) -> Result<()> {
        loop {
            let (place, count) = match (self.next, lines) {
                (None, Lines::Last(count)) => (LogPlace::End, count),
                (next, _) => (LogPlace::From(next.unwrap_or(0)), PAGE),
            };
            let Some(mut excerpt) = self.read(place, count, live).await? else {
                self.next = Some(0);
                return Ok(());
            };
            if excerpt.size < self.size {
                note("the log was truncated, as a requeue does; reading it from the start");
                (self.next, self.size) = (Some(0), 0);
                continue;
            }
            // A recording holds a longer tail than may have been asked for.
            excerpt.lines.drain(..excerpt.lines.len().saturating_sub(count));
            let at_end = excerpt.end >= excerpt.size;
            let unfinished =
                excerpt.unfinished_from.filter(|_| live || !at_end).map(|_| excerpt.lines.pop());
            self.size = excerpt.size;
            self.next = Some(excerpt.unfinished_from.unwrap_or(excerpt.end));
            self.emit(&excerpt.lines, unfinished.flatten().filter(|_| at_end))?;
            if at_end {
                return Ok(());
            }
        }
    }

    async fn read(&self, place: LogPlace, lines: usize, live: bool) -> Result<Option<Excerpt>> {
        let query =
            Query::Local(Local::Log(LogRequest { path: self.file.path.clone(), place, lines }));
        let mut store = Store::default();
        self.context.source.fetch(&mut store, [query.clone()]).await;
        let why = match store.get::<Log>(&query).map(AsRef::as_ref) {
            Some(Log::Read(excerpt)) => return Ok(Some(excerpt.clone())),
            Some(Log::Missing { .. }) if live => return Ok(None),
            Some(Log::Missing { folder_exists: false }) => "its folder does not exist",
            Some(Log::Missing { .. }) if self.job.phase() == Phase::Waiting => {
                "the job has not started"
            }
            Some(Log::Missing { .. }) => "it does not exist here",
            Some(Log::Unreadable(why)) => why,
            None => store.why_missing(&query),
        };
        bail!("cannot read {}: {why}", self.file.path.display())
    }

    fn emit(&mut self, lines: &[LogLine], unfinished: Option<LogLine>) -> Result<()> {
        if self.context.json {
            self.collected.extend(lines.iter().map(|line| plain(&line.text).into_owned()));
            return Ok(());
        }
        let abilities = Abilities::detect();
        let mut text =
            String::from(if std::mem::take(&mut self.provisional) { "\r\x1b[K" } else { "" });
        for line in lines {
            let coloured = abilities.colour && line.text.contains('\x1b');
            text += &if coloured {
                format!("{}\x1b[0m\n", line.text)
            } else {
                format!("{}\n", plain(&line.text))
            };
        }
        if let Some(line) = unfinished.filter(|_| output::is_terminal()) {
            text += &fit(&plain(&line.text), abilities.width.unwrap_or(80).saturating_sub(1), '~');
            self.provisional = true;
        }
        Ok(print(&text)?)
    }

    pub fn print_json(&mut self) -> Result<()> {
        let collected = std::mem::take(&mut self.collected);
        let lines = collected.iter().map(String::as_str).collect();
        Ok(json::print(&answers::Log {
            id: self.job.id.to_string(),
            path: self.file.path.display().to_string(),
            path_is_guess: self.file.guessed,
            lines,
        })?)
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Lines {
    Last(usize),
    All,
}
