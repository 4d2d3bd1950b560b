//! `slurmtop logs JOB`

mod follow;
pub mod paths;
mod reader;

use anyhow::Result;
use clap::Args;

use self::reader::{Lines, LogPrinter};
use super::context::Context;
use crate::insight::locate::{log_file, wrote_only_to_stderr};
use crate::model::error::{BadRequest, bad_request};
use crate::model::exit_status::ExitStatus;
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::model::log::Stream;
use crate::model::state::{JobState, Phase};
use crate::output::{self, describe, note, print};
use crate::query::store::Store;
use crate::query::{FailureKind, NoAnswer, Query};
use crate::session::questions::{LatestOf, Subject};

/// The last lines are read at once, whereas "all" is read in pages.
const MOST_LINES: usize = 100_000;

/// The options of `logs`.
#[derive(Debug, Args)]
pub struct LogsArgs {
    /// A job id, such as 123 or 123_4, or a run: its id, its name or `last` [default: your latest job]
    #[arg(value_name = "JOB|RUN")]
    pub job: Option<String>,
    /// List the logs under slurm/log, the oldest first
    #[arg(long, conflicts_with_all = ["job", "follow", "stderr", "lines"])]
    pub paths: bool,
    /// With --paths: the whole name of the jobs, or a pattern
    #[arg(short, long, conflicts_with = "job", requires = "paths")]
    name: Option<String>,
    /// With --paths: text in the rest of the file's name, such as a date or an id; * joins several
    #[arg(long, value_name = "PATTERN", conflicts_with = "job", requires = "paths")]
    contains: Option<String>,
    /// With --paths: list the .err files too
    #[arg(long, conflicts_with = "job", requires = "paths")]
    with_err: bool,
    /// Go on printing until the job ends
    #[arg(short, long)]
    pub follow: bool,
    /// Show standard error, where it has a file of its own
    #[arg(long)]
    stderr: bool,
    /// How many lines from the end, or "all"
    #[arg(long, value_name = "N", default_value = "100", value_parser = parse_lines)]
    lines: Lines,
}

fn parse_lines(text: &str) -> Result<Lines, BadRequest> {
    match text.parse() {
        _ if text == "all" => Ok(Lines::All),
        Ok(count @ ..=MOST_LINES) => Ok(Lines::Last(count)),
        _ => Err(bad_request!("give a number up to {MOST_LINES}, or \"all\"")),
    }
}

/// Chooses the row whose log to show. Of an array, that is a task that runs, or else a failed one.
fn worth_reading(rows: &[Job]) -> Option<&Job> {
    rows.iter().min_by_key(|job| (job.started.is_none(), job.phase(), job.id.key()))
}

pub async fn run(context: &Context, args: &LogsArgs) -> Result<ExitStatus> {
    let subject = &context.subject(args.job.as_deref(), LatestOf::Batch).await?;
    let mut store = Store::default();
    let rows = match context.session.rows_of(subject, &mut store).await {
        Err(NoAnswer::Unread(failure)) if args.follow && failure.kind == FailureKind::Outage => {
            store = context.session.await_own_jobs().await?;
            context.session.rows_of(subject, &mut store).await?
        }
        rows => rows?,
    };
    if args.follow && !follows(context, args) {
        note("a replay shows the log as it first stood, and does not follow it");
    }
    let chosen = match subject {
        Subject::Run(_) if !args.follow => {
            return show_each(context, args, &rows, &mut store).await;
        }
        Subject::Run(_) => rows.iter().min_by_key(|job| job.phase()),
        Subject::Job(_) => worth_reading(&rows),
    };
    let mut job = chosen.ok_or_else(|| bad_request!("there is no {subject}"))?.clone();
    if follows(context, args) && job.phase() == Phase::Waiting {
        let id = if let Subject::Job(id) = subject { id } else { &job.id };
        note(&format!("waiting for job {id} to start"));
        job = await_start(context, id).await?;
        store = Store::default();
    }
    match subject {
        Subject::Run(_) => note(&format!("following job {}", job.id)),
        Subject::Job(id) if rows.len() > 1 || *id != job.id => {
            note(&format!("showing the log of {}", job.id))
        }
        Subject::Job(_) => {}
    }
    show(context, args, &job, &mut store).await?;
    Ok(ExitStatus::Done)
}

/// Whether to go on printing. A replay runs through at once, so there is nothing in it to follow.
fn follows(context: &Context, args: &LogsArgs) -> bool {
    args.follow && !context.session.rehearses()
}

async fn show_each(
    context: &Context,
    args: &LogsArgs,
    jobs: &[Job],
    store: &mut Store,
) -> Result<ExitStatus> {
    let mut status = ExitStatus::Done;
    for job in jobs.iter().filter(|job| job.phase() != Phase::Waiting) {
        if !context.json {
            print(&format!("==> {} {}\n", job.id, job.word()))?;
        }
        if never_started(job) {
            continue;
        }
        if let Err(error) = show(context, args, job, store).await {
            output::error::report(&error, context.json);
            status = ExitStatus::Trouble;
        }
        store.retain(|query| !matches!(query, Query::Local(_)));
    }
    let counts =
        describe::count_phrases(&jobs.iter().filter(|job| never_started(job)).collect()).join(", ");
    if !counts.is_empty() {
        note(&format!("the jobs that have not started have no log: {counts}"));
    }
    Ok(status)
}

fn never_started(job: &Job) -> bool {
    job.phase() == Phase::Waiting
        || job.is_skipped()
        || (job.state == JobState::Cancelled && !job.has_run())
}

/// Returns once a part of the job has started, or none of it waits any more.
async fn await_start(context: &Context, id: &JobId) -> Result<Job> {
    let has_started =
        |rows: &[Job]| worth_reading(rows).is_none_or(|job| job.phase() != Phase::Waiting);
    follow::until(&context.session, id, has_started, None).await?;
    let rows = context.session.find(id, &mut Store::default()).await?;
    Ok(worth_reading(&rows).ok_or_else(|| bad_request!("there is no job {id}"))?.clone())
}

async fn show(context: &Context, args: &LogsArgs, job: &Job, store: &mut Store) -> Result<()> {
    let session = &context.session;
    let stream = if args.stderr { Stream::Stderr } else { Stream::Stdout };
    // A log named after its host can only be found once it exists.
    if follows(context, args)
        && job.elapsed.is_some_and(|elapsed| elapsed < follow::BETWEEN_READS * 4)
    {
        session.pause(follow::BETWEEN_READS).await;
    }
    let file = session.ask_with(store, |readings| log_file(job, stream, readings)).await;
    let file = file.map_err(|why| anyhow::anyhow!("job {} has no log to show: {why}", job.id))?;
    if file.guessed {
        note(&format!(
            "the path {} is a guess, since Slurm no longer says where job {} wrote",
            file.path.display(),
            job.id
        ));
    }
    let mut printer = LogPrinter::new(context, job, &file, args.lines);
    if !follows(context, args) {
        hint_at_stderr(context, args, job, store).await;
        return printer.print_once().await;
    }
    let has_hinted = hint_at_stderr(context, args, job, store).await;
    if !job.is_finished() {
        let has_ended = |rows: &[Job]| rows.iter().all(Job::is_finished);
        follow::until(session, &job.id, has_ended, Some(&mut printer)).await?;
    }
    // The job's state was read first, so this read comes after its last write.
    printer.print_rest().await?;
    if !has_hinted {
        store.retain(|query| !matches!(query, Query::Local(_)));
        hint_at_stderr(context, args, job, store).await;
    }
    Ok(())
}

/// Says so if there is nothing to print because the job wrote only to its standard error, and
/// returns whether it did.
async fn hint_at_stderr(context: &Context, args: &LogsArgs, job: &Job, store: &mut Store) -> bool {
    let applies = !args.stderr
        && context.session.ask_with(store, |readings| wrote_only_to_stderr(job, readings)).await;
    if applies {
        let id = &job.id;
        note(&format!(
            "the stdout of job {id} is empty, but its stderr is not: `slurmtop logs {id} --stderr`"
        ));
    }
    applies
}
