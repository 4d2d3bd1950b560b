//! Listings of several clusters. `jobs` and `free` make one table, and the others one for each cluster.

use std::time::Duration;

use anyhow::{Context as _, Result};
use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use serde_json::Value;
use tokio::time::timeout;

use crate::cli::args::{Cli, Command};
use crate::cli::context::{Context, noted};
use crate::cli::door::{Door, Interrupted};
use crate::cli::filter::FilterArgs;
use crate::cli::{done_or_trouble, is_closed_pipe, run_in};
use crate::host::link::await_prompts;
use crate::insight::fit::Fit;
use crate::insight::questions::{self, Fields};
use crate::model::exit_status::ExitStatus;
use crate::model::job::Job;
use crate::output::json::{self, merged::Merged};
use crate::output::section::{self, Manner};
use crate::output::{self, Abilities, describe, note, print, tables};
use crate::query::NoAnswer;
use crate::request::resources::ResourceArgs;
use crate::text::printable;

/// Once one cluster has answered, a table waits this long for the others. Theirs then follow it.
const GRACE: Duration = Duration::from_secs(3);

pub async fn run(doors: &[Door<'_>], cli: &Cli) -> Result<ExitStatus> {
    match &cli.command {
        Some(Command::Doctor) => in_sections(doors, cli).await,
        _ if cli.global.json => as_json(doors, cli).await,
        Some(Command::Jobs { progress: false, filter }) => jobs(doors, filter).await,
        Some(Command::Free(resources)) => free(doors, resources).await,
        _ => in_sections(doors, cli).await,
    }
}

/// What came of asking one cluster.
enum Asked<T> {
    Answer(T),
    /// The error in words. It has been reported already.
    Failed(String),
}

/// Asks one cluster, and reports a failure under its name. An error is one that ends the command.
async fn ask<T>(
    door: &Door<'_>,
    manner: Manner,
    question: impl AsyncFn(Context) -> Result<T>,
) -> Result<Asked<T>> {
    section::about(&door.place, manner, async {
        let answer = async {
            let context = door.enter().await?;
            await_prompts().await;
            question(context).await
        };
        match answer.await {
            Ok(answer) => Ok(Asked::Answer(answer)),
            Err(error) if error.is::<Interrupted>() || is_closed_pipe(&error) => Err(error),
            Err(error) => {
                output::error::report(&error, door.prints_json());
                Ok(Asked::Failed(format!("{error:#}")))
            }
        }
    })
    .await
}

async fn in_sections(doors: &[Door<'_>], cli: &Cli) -> Result<ExitStatus> {
    let manner = if cli.global.json { Manner::Named } else { Manner::Headed };
    let run = async |context: Context| run_in(&context, cli).await;
    let mut is_whole = true;
    for status in join_all(doors.iter().map(|door| ask(door, manner, &run))).await {
        is_whole &= matches!(status?, Asked::Answer(status) if status.code() == 0);
    }
    Ok(done_or_trouble(is_whole))
}

async fn as_json(doors: &[Door<'_>], cli: &Cli) -> Result<ExitStatus> {
    let run = async |context: Context| -> Result<(Value, ExitStatus)> {
        let context = context.keeping_json();
        let status = run_in(&context, cli).await?;
        Ok((context.kept_json().context("it gave no listing")?, status))
    };
    let mut merged = Merged::default();
    let mut is_whole = true;
    let listings = join_all(doors.iter().map(|door| ask(door, Manner::Named, &run))).await;
    for (door, listing) in doors.iter().zip(listings) {
        let host = door.place.to_string();
        match listing? {
            Asked::Answer((listing, status)) => {
                merged.add(&host, listing);
                is_whole &= status.code() == 0;
            }
            Asked::Failed(error) => {
                merged.add_failure(&host, &error);
                is_whole = false;
            }
        }
    }
    if matches!(cli.command, Some(Command::Free(_))) {
        merged.rank_partitions();
    }
    if !merged.is_empty() {
        json::print(&merged)?;
    }
    Ok(done_or_trouble(is_whole))
}

/// Shows the clusters' rows together, as far as they come in time. It says whether every cluster answered.
async fn in_batches<T>(
    doors: &[Door<'_>],
    question: impl AsyncFn(Context) -> Result<Vec<T>>,
    mut show: impl FnMut(Vec<T>) -> Result<()>,
) -> Result<bool> {
    let question = &question;
    let numbered = |(index, door)| async move { (index, ask(door, Manner::Named, question).await) };
    let mut asking: FuturesUnordered<_> = doors.iter().enumerate().map(numbered).collect();
    let mut awaited: Vec<usize> = (0..doors.len()).collect();
    let mut is_whole = true;
    while let Some(first) = asking.next().await {
        let mut batch = vec![first];
        loop {
            let rest = async {
                while let Some(next) = asking.next().await {
                    batch.push(next)
                }
            };
            if timeout(GRACE, rest).await.is_ok() || !await_prompts().await {
                break;
            }
        }
        batch.sort_by_key(|(index, _)| *index);
        let mut answers = Vec::new();
        for (index, answer) in batch {
            awaited.retain(|other| *other != index);
            match answer? {
                Asked::Answer(rows) => answers.push(rows),
                Asked::Failed(_) => is_whole = false,
            }
        }
        if !answers.is_empty() {
            show(answers.into_iter().flatten().collect())?;
        }
        if !awaited.is_empty() {
            let names: Vec<String> =
                awaited.iter().map(|&index| doors[index].place.to_string()).collect();
            note(&format!("still waiting for {}", names.join(", ")));
        }
    }
    Ok(is_whole)
}

async fn jobs(doors: &[Door<'_>], args: &FilterArgs) -> Result<ExitStatus> {
    let filter = args.to_filter()?;
    let question = async |context: Context| -> Result<Vec<Job>> {
        let session = &context.session;
        let jobs = session.ask(|readings| questions::jobs(&filter, Fields::OfTable, readings));
        let jobs = noted(jobs.await?);
        context.note_age();
        Ok(jobs.rows().into_iter().cloned().collect())
    };
    let show = |jobs: Vec<Job>| {
        Ok(print(&tables::jobs_of_several(&Vec::from_iter(&jobs)).render(Abilities::detect()))?)
    };
    Ok(done_or_trouble(in_batches(doors, question, show).await?))
}

async fn free(doors: &[Door<'_>], resources: &ResourceArgs) -> Result<ExitStatus> {
    let request = resources.to_request()?;
    let question = async |context: Context| -> Result<Vec<(String, Fit)>> {
        let room = context.session.ask(|readings| questions::free_at_once(&request, readings));
        let fits = match room.await {
            // A partition or a type of GPU need not be on every cluster.
            Err(NoAnswer::BadRequest(problem)) => {
                note(&problem.to_string());
                Vec::new()
            }
            room => noted(room.context("cannot tell where there is room")?).survey.fits,
        };
        context.note_age();
        Ok(fits.into_iter().map(|fit| (context.place.to_string(), fit)).collect())
    };
    let rank = |(_, fit): &(String, Fit)| (fit.verdict, fit.contenders);
    let mut all = Vec::new();
    let show = |mut fits: Vec<(String, Fit)>| {
        fits.sort_by_key(rank);
        print(&tables::fits_of_several(&fits).render(Abilities::detect()))?;
        all.extend(fits);
        Ok(())
    };
    let is_whole = in_batches(doors, question, show).await?;
    let Some((host, fit)) = all.iter().min_by_key(|found| rank(found)) else {
        return Ok(ExitStatus::Trouble);
    };
    print(&format!("\n{}\n", printable(&describe::first_start(host, fit, is_whole))))?;
    Ok(done_or_trouble(is_whole))
}
