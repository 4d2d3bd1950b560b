//! `slurmtop logs JOB`

pub mod paths;
mod reader;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use clap::Args;

use self::reader::Lines;
use self::reader::Reader;
use super::context::Context;
use super::runs::Subject;
use crate::insight::locate::log_file;
use crate::model::error::{BadRequest, bad_request};
use crate::model::exit_status::ExitStatus;
use crate::model::filter::Scope;
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::model::log::Stream;
use crate::model::state::Phase;
use crate::output::{note, print};
use crate::query::schedule::{Pace, Want};
use crate::query::store::Store;
use crate::query::{Answer, Query};
use crate::session::poller::Poller;

const FOLLOW_PAUSE: Duration = Duration::from_millis(500);
/// The last lines are read at once, whereas "all" is read in pages.
const MOST_LINES: usize = 100_000;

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

fn parse_lines(text: &str) -> Result<Lines, BadRequest> {
    if text == "all" {
        Ok(Lines::All)
    } else {
        let count = text.parse().ok().filter(|count| *count <= MOST_LINES);
        count
            .map(Lines::Last)
            .ok_or_else(|| bad_request!("give a number up to {MOST_LINES}, or \"all\""))
    }
}

/// Of an array: a task that is running, or else one that failed.
fn worth_reading(rows: &[Job]) -> Option<&Job> {
    rows.iter().min_by_key(|job| (job.started.is_none(), job.phase(), job.id.key()))
}

pub async fn run(context: &Context, args: &LogsArgs) -> Result<ExitStatus> {
    let subject = args.job.as_ref().ok_or_else(|| anyhow!("name a job or a run"))?;
    let mut store = Store::default();
    let rows = subject.rows(context, &mut store).await?;
    if matches!(subject, Subject::Run(_)) && !args.follow {
        return show_each(context, args, &rows, &mut store).await;
    }
    let chosen = match subject {
        Subject::Job(_) => worth_reading(&rows),
        Subject::Run(_) => rows.iter().min_by_key(|job| job.phase()),
    };
    let mut job = chosen.ok_or_else(|| anyhow!("there is no {}", subject.describe()))?.clone();
    let follow = args.follow && !context.source.is_replay();
    if follow && job.phase() == Phase::Waiting {
        let id = if let Subject::Job(id) = subject { id } else { &job.id };
        note(&format!("waiting for job {id} to start"));
        (job, store) = (await_start(context, id).await?, Store::default());
    }
    match subject {
        Subject::Run(_) => note(&format!("following job {}", job.id)),
        Subject::Job(id) if rows.len() > 1 || *id != job.id => {
            note(&format!("showing the log of {}", job.id));
        }
        Subject::Job(_) => {}
    }
    show(context, args, &job, &mut store).await.map(|()| ExitStatus::Done)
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
            print(&format!("==> {} {}\n", job.id, job.state.word()))?;
        }
        if let Err(error) = show(context, args, job, store).await {
            note(&format!("{error:#}"));
            status = ExitStatus::Trouble;
        }
        store.retain(|query| !matches!(query, Query::Local(_)));
    }
    Ok(status)
}

/// Returns once a part of the job has started, or none of it waits any more.
async fn await_start(context: &Context, id: &JobId) -> Result<Job> {
    let mut queue = Queue::of(context, id);
    while queue
        .still(Duration::MAX, |rows| {
            worth_reading(rows).is_some_and(|job| job.phase() == Phase::Waiting)
        })
        .await
    {}
    let rows = context.source.find(&mut Store::default(), id).await?;
    worth_reading(&rows).cloned().ok_or_else(|| anyhow!("there is no job {id}"))
}

async fn show(context: &Context, args: &LogsArgs, job: &Job, store: &mut Store) -> Result<()> {
    let stream = if args.stderr { Stream::Stderr } else { Stream::Stdout };
    let follow = args.follow && !context.source.is_replay();
    // A log named after its host can only be found once it exists.
    if follow && job.elapsed.is_some_and(|elapsed| elapsed < FOLLOW_PAUSE * 4) {
        tokio::time::sleep(FOLLOW_PAUSE).await;
    }
    let file = context.source.answer(store, |readings| log_file(job, stream, readings)).await;
    let file = file.map_err(|why| anyhow!("job {} has no log to show: {why}", job.id))?;
    if file.guessed {
        note(&format!(
            "the path {} is a guess, since Slurm no longer says where job {} wrote",
            file.path.display(),
            job.id
        ));
    }
    let (mut reader, mut queue) = (Reader::new(context, job, &file), Queue::of(context, &job.id));
    let mut live = follow && !job.is_finished();
    loop {
        // The job's state is read first, so that the last read comes after its last write.
        reader.catch_up(args.lines, live).await?;
        if context.json && (!follow || reader.has_collected()) {
            reader.print_json()?;
        }
        if !live {
            return Ok(());
        }
        let until = context.source.clock.uptime() + FOLLOW_PAUSE;
        live = queue.still(until, |rows| !rows.iter().all(Job::is_finished)).await;
    }
}

/// Polls the rows of one job.
struct Queue {
    poller: Poller,
    wants: [Want; 1],
}

impl Queue {
    fn of(context: &Context, id: &JobId) -> Self {
        Self {
            poller: Poller::new(Arc::clone(&context.source), context.timing(None)),
            wants: [Want(Query::Jobs(Scope::Jobs(vec![id.clone()])), Pace::Always)],
        }
    }

    /// Waits for a reply, until this uptime at most. Only a whole one can show that `holds` no longer does.
    async fn still(&mut self, until: Duration, holds: impl Fn(&[Job]) -> bool) -> bool {
        match self.poller.next(&self.wants, until).await.map(|update| update.answered.result) {
            Some(Ok(Answer::Jobs(jobs))) => jobs.broken_rows > 0 || holds(&jobs.rows),
            _ => true,
        }
    }
}
