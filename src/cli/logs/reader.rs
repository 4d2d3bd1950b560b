//! Prints a log a page at a time, from where it last stopped.

use std::path::Path;

use anyhow::{Result, bail};

use crate::cli::context::Context;
use crate::insight::locate::LogFile;
use crate::model::job::Job;
use crate::model::log::{Excerpt, Log, LogLine, LogPlace, LogRequest};
use crate::model::state::Phase;
use crate::output::json::{self, answers};
use crate::output::{self, Abilities, note, print};
use crate::query::{Failure, FailureKind, Local, Query};
use crate::session::Session;
use crate::text::fit;
use crate::text::log_line::plain;

const PAGE: usize = 5000;

/// How much of a log to begin with.
#[derive(Debug, Clone, Copy)]
pub enum Lines {
    Last(usize),
    All,
}

/// Whether the job may still write. While it may, a line counts only once it is finished.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Writer {
    Running,
    Gone,
}

/// One log, and how far it has been printed.
pub struct LogPrinter<'a> {
    context: &'a Context,
    session: Session,
    job: &'a Job,
    file: &'a LogFile,
    lines: Lines,
    /// Where to read on from, once anything has been read.
    next: Option<u64>,
    size: u64,
    /// An unfinished line is on the terminal, to be overwritten.
    provisional: bool,
    /// The lines for the next JSON object.
    collected: Vec<String>,
}

impl<'a> LogPrinter<'a> {
    pub fn new(context: &'a Context, job: &'a Job, file: &'a LogFile, lines: Lines) -> Self {
        Self {
            context,
            session: context.session.clone(),
            job,
            file,
            lines,
            next: None,
            size: 0,
            provisional: false,
            collected: Vec::new(),
        }
    }

    /// The log's path, and its size when it was last read.
    pub fn extent(&self) -> (&Path, u64) {
        (&self.file.path, self.size)
    }

    /// Prints the log as it stands. As JSON that is one object, even if it has no lines.
    pub async fn print_once(&mut self) -> Result<()> {
        self.catch_up(Writer::Gone).await?;
        if self.context.json {
            self.print_json()?;
        }
        Ok(())
    }

    /// Prints the finished lines that are new.
    pub async fn print_while_running(&mut self) -> Result<()> {
        match self.catch_up(Writer::Running).await {
            // The next read goes on from the same place.
            Err(error) if is_outage(&error) => log::warn!("{error:#}"),
            caught_up => caught_up?,
        }
        self.print_new_json()
    }

    /// Prints all that is new, once the job has ended.
    pub async fn print_rest(&mut self) -> Result<()> {
        self.session = self.session.through_loss();
        self.catch_up(Writer::Gone).await?;
        self.print_new_json()
    }

    async fn catch_up(&mut self, writer: Writer) -> Result<()> {
        loop {
            let (place, count) = match (self.next, self.lines) {
                (None, Lines::Last(count)) => (LogPlace::End, count),
                (next, _) => (LogPlace::From(next.unwrap_or(0)), PAGE),
            };
            let Some(mut excerpt) = self.read(place, count, writer).await? else {
                self.next = Some(0);
                return Ok(());
            };
            if excerpt.size < self.size {
                note("the log was truncated, as a requeue does; reading it from the start");
                self.next = Some(0);
                self.size = 0;
                continue;
            }
            // A recording holds a longer tail than may have been asked for.
            excerpt.lines.drain(..excerpt.lines.len().saturating_sub(count));
            self.size = excerpt.size;
            self.next = Some(excerpt.unfinished_from.unwrap_or(excerpt.end));
            let is_at_end = excerpt.end >= excerpt.size;
            let may_go_on = writer == Writer::Running || !is_at_end;
            let unfinished = if excerpt.unfinished_from.is_some() && may_go_on {
                excerpt.lines.pop()
            } else {
                None
            };
            if is_at_end {
                return self.emit(&excerpt.lines, unfinished);
            }
            self.emit(&excerpt.lines, None)?;
        }
    }

    /// `None` for a log that a running job has yet to create.
    async fn read(&self, place: LogPlace, lines: usize, writer: Writer) -> Result<Option<Excerpt>> {
        let path = &self.file.path;
        let query = Query::Local(Local::Log(LogRequest { path: path.clone(), place, lines }));
        let log =
            self.session.ask(|readings| readings.require::<Log>(query.clone()).cloned()).await;
        let subject = format!("cannot read {}", path.display());
        let why = match log.map_err(|failure| failure.about(&subject))? {
            Log::Read(excerpt) => return Ok(Some(excerpt)),
            Log::Missing { .. } if writer == Writer::Running => return Ok(None),
            Log::Missing { folder_exists: false } => "its folder does not exist".into(),
            Log::Missing { .. } if self.job.phase() == Phase::Waiting => {
                "the job has not started".into()
            }
            Log::Missing { .. } => "it does not exist here".into(),
            Log::Unreadable(why) => why,
        };
        bail!("{subject}: {why}")
    }

    fn emit(&mut self, lines: &[LogLine], unfinished: Option<LogLine>) -> Result<()> {
        if self.context.json {
            self.collected.extend(lines.iter().map(|line| plain(&line.text).into_owned()));
            return Ok(());
        }
        let abilities = Abilities::detect();
        let mut text = String::new();
        if std::mem::take(&mut self.provisional) {
            text += "\r\x1b[K";
        }
        for line in lines {
            if abilities.colour && line.text.contains('\x1b') {
                text += &format!("{}\x1b[0m\n", line.text);
            } else {
                text += &format!("{}\n", plain(&line.text));
            }
        }
        if let Some(line) = unfinished
            && output::is_terminal()
        {
            text += &fit(&plain(&line.text), abilities.width.unwrap_or(80).saturating_sub(1), '~');
            self.provisional = true;
        }
        Ok(print(&text)?)
    }

    fn print_new_json(&mut self) -> Result<()> {
        if self.collected.is_empty() { Ok(()) } else { self.print_json() }
    }

    fn print_json(&mut self) -> Result<()> {
        let lines = std::mem::take(&mut self.collected);
        Ok(json::print(&answers::Log::new(self.job, self.file, &lines))?)
    }
}

fn is_outage(error: &anyhow::Error) -> bool {
    error.downcast_ref::<Failure>().is_some_and(|failure| failure.kind == FailureKind::Outage)
}
