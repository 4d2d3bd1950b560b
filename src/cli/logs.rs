//! `slurmtop logs JOB`

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use clap::Args;

use super::context::Context;
use super::runs::Subject;
use crate::insight::locate::{LogFile, log_file};
use crate::logs::clean::plain;
use crate::logs::search;
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::model::log::{Excerpt, Line, Log, LogRequest, Place, Stream};
use crate::model::state::Phase;
use crate::output::json::{self, answers};
use crate::output::status::Status;
use crate::output::{self, Abilities, note, print};
use crate::scheduler::{Local, Query};
use crate::store::Store;
use crate::text::fit;

const PAGE: usize = 5000;
const FOLLOW_PAUSE: Duration = Duration::from_millis(500);

#[derive(Debug, Args)]
pub struct LogsArgs {
    /// A job id, such as 123 or 123_4, or a run's id
    #[arg(value_name = "JOB|RUN", required_unless_present = "paths")]
    job: Option<Subject>,
    /// List the logs under slurm/log, the oldest first
    #[arg(long, conflicts_with_all = ["job", "follow", "stderr", "lines"])]
    pub paths: bool,
    /// With --paths: the whole name of the jobs, or a pattern
    #[arg(short, long, conflicts_with = "job")]
    name: Option<String>,
    /// With --paths: text in the rest of the file's name, such as a date or an id; * joins several
    #[arg(long, value_name = "PATTERN", conflicts_with = "job")]
    contains: Option<String>,
    /// With --paths: list the .err files too
    #[arg(long, conflicts_with = "job")]
    with_err: bool,
    /// Go on printing until the job ends
    #[arg(short, long)]
    follow: bool,
    /// Show standard error, where it has a file of its own
    #[arg(long)]
    stderr: bool,
    /// How many lines from the end, or "all"
    #[arg(long, value_name = "N", default_value = "100", value_parser = parse_lines)]
    lines: Lines,
}

#[derive(Debug, Clone, Copy)]
enum Lines {
    Last(usize),
    All,
}

fn parse_lines(text: &str) -> Result<Lines, String> {
    if text == "all" {
        Ok(Lines::All)
    } else {
        text.parse().map(Lines::Last).map_err(|_| "give a number, or \"all\"".into())
    }
}

/// Of an array: a task that is running, or else one that failed.
fn worth_reading(rows: &[Job]) -> Option<&Job> {
    rows.iter().min_by_key(|job| (job.started.is_none(), job.phase(), job.id.key()))
}

async fn locate(
    context: &Context,
    id: &JobId,
    stream: Stream,
) -> Result<(Job, usize, Result<LogFile, String>)> {
    let mut store = Store::default();
    let rows = context.source.find(&mut store, id).await?;
    let job = worth_reading(&rows).ok_or_else(|| anyhow!("there is no job {id}"))?.clone();
    let file = context.source.answer(&mut store, |facts| log_file(&job, stream, facts)).await;
    Ok((job, rows.len(), file))
}

pub fn paths(args: &LogsArgs, as_json: bool) -> Result<Status> {
    let files = search::find(args.name.as_deref(), args.contains.as_deref())
        .map_err(|error| anyhow!("cannot list {}: {error}", search::FOLDER))?;
    let ending = |endings: &[&str]| -> Vec<String> {
        files
            .iter()
            .filter(|file| endings.iter().any(|ending| file.ends_with(ending)))
            .map(|file| format!("{}/{file}", search::FOLDER))
            .collect()
    };
    if as_json {
        json::print(&answers::LogPaths {
            stdout: ending(&[".out"]),
            stderr: args.with_err.then(|| ending(&[".err"])),
        })?;
    } else {
        let paths = ending(if args.with_err { &[".out", ".err"] } else { &[".out"] });
        print(
            &paths
                .iter()
                .map(|path| format!("{}\n", crate::text::printable(path)))
                .collect::<String>(),
        )?;
    }
    Ok(Status::Done)
}

pub async fn run(context: &Context, args: &LogsArgs) -> Result<Status> {
    match &args.job {
        Some(Subject::Job(id)) => show(context, args, id).await,
        Some(run) if args.follow => {
            let jobs = run.rows(context, &mut Store::default()).await?;
            let job = jobs
                .iter()
                .min_by_key(|job| job.phase())
                .ok_or_else(|| anyhow!("the run has no jobs"))?;
            note(&format!("following job {}", job.id));
            show(context, args, &job.id).await
        }
        Some(run) => {
            let mut status = Status::Done;
            for job in run
                .rows(context, &mut Store::default())
                .await?
                .iter()
                .filter(|job| job.phase() != Phase::Waiting)
            {
                (!context.json)
                    .then(|| print(&format!("==> {} {}\n", job.id, job.state.word())))
                    .transpose()?;
                if let Err(error) = show(context, args, &job.id).await {
                    note(&format!("{error:#}"));
                    status = Status::Trouble;
                }
            }
            Ok(status)
        }
        None => paths(args, context.json),
    }
}

async fn show(context: &Context, args: &LogsArgs, id: &JobId) -> Result<Status> {
    let stream = if args.stderr { Stream::Stderr } else { Stream::Stdout };
    let follow = args.follow && !context.source.is_replay();
    let interval = context.timing(None).interval;
    let (mut job, mut rows, mut file) = locate(context, id, stream).await?;
    if follow && job.phase() == Phase::Waiting {
        note(&format!("waiting for job {} to start", job.id));
    }
    while follow && job.phase() == Phase::Waiting {
        tokio::time::sleep(interval).await;
        if let Ok(found) = locate(context, id, stream).await {
            (job, rows, file) = found;
        }
    }
    // A log named after its host can only be found once it exists.
    if follow && job.elapsed.is_some_and(|elapsed| elapsed < FOLLOW_PAUSE * 4) {
        tokio::time::sleep(FOLLOW_PAUSE).await;
        file = locate(context, &job.id, stream).await.map_or(file, |found| found.2);
    }
    let file = file.map_err(|why| anyhow!("job {} has no log to show: {why}", job.id))?;
    if rows > 1 {
        note(&format!("showing the log of {}", job.id));
    }
    if file.guessed {
        note(&format!(
            "the path {} is a guess, since Slurm no longer says where job {} wrote",
            file.path.display(),
            job.id
        ));
    }
    let mut reader = Reader {
        context,
        job: &job,
        file: &file,
        next: None,
        size: 0,
        provisional: false,
        collected: Vec::new(),
    };
    let (mut live, mut checked) = (follow && !job.is_finished(), Instant::now());
    loop {
        // The job's state is read first, so that the last read comes after its last write.
        reader.catch_up(args.lines, live).await?;
        if context.json && (!follow || !reader.collected.is_empty()) {
            reader.print_json()?;
        }
        if !live {
            break;
        }
        tokio::time::sleep(FOLLOW_PAUSE).await;
        if checked.elapsed() >= interval {
            live = is_queued(context, &job.id).await;
            checked = Instant::now();
        }
    }
    Ok(Status::Done)
}

/// A poll that fails is not taken for the job's end.
async fn is_queued(context: &Context, id: &JobId) -> bool {
    let scope = crate::model::filter::Scope::Jobs(vec![id.clone()]);
    let mut store = Store::default();
    context.source.fetch(&mut store, [Query::Jobs(scope.clone())]).await;
    store.jobs(&scope).is_none_or(|jobs| jobs.rows.iter().any(|job| !job.is_finished()))
}

struct Reader<'a> {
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

impl Reader<'_> {
    /// Prints what is new. While the job is `live`, a line counts only once it is finished.
    async fn catch_up(&mut self, lines: Lines, live: bool) -> Result<()> {
        loop {
            let (place, count) = match (self.next, lines) {
                (None, Lines::Last(count)) => (Place::End, count),
                (next, _) => (Place::From(next.unwrap_or(0)), PAGE),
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

    async fn read(&self, place: Place, lines: usize, live: bool) -> Result<Option<Excerpt>> {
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

    fn emit(&mut self, lines: &[Line], unfinished: Option<Line>) -> Result<()> {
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

    fn print_json(&mut self) -> Result<()> {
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
