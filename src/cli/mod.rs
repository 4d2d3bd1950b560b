//! Turns the command line into a subcommand, and its result into an exit status.

mod act;
mod answers;
mod args;
mod check;
mod choice;
mod context;
mod dask;
mod door;
mod edit;
mod filter;
mod history;
mod launch;
mod logs;
mod manual;
mod open;
mod options;
mod places;
mod prompt;
mod remote;
mod runs;
mod several;
mod shell;
mod usage;
mod watch;

use std::io::{self, ErrorKind};
use std::ops::ControlFlow::{self, Break, Continue};
use std::process::ExitCode;

use anyhow::{Result, bail};

pub use self::args::Cli;
use self::args::Command;
use self::context::Context;
use self::door::{Door, Interrupted};
use crate::bridge;
use crate::config::Config;
use crate::host::signals::ExitSignals;
use crate::host::{allocator, debug_log, relayed};
use crate::model::action::Verb;
use crate::model::exit_status::ExitStatus;
use crate::model::place::Place;
use crate::output;
use crate::output::section::{self, Manner};

/// Runs slurmtop with the process's arguments.
pub fn run() -> ExitCode {
    allocator::tune();
    let Some(mut cli) = usage::parse() else {
        return ExitCode::from(ExitStatus::Trouble.code());
    };
    let status = start(&mut cli).unwrap_or_else(|error| report(&cli, &error));
    log::info!("exiting with status {}", status.code());
    ExitCode::from(status.code())
}

/// Says what has gone wrong, and gives the status for it.
fn report(cli: &Cli, error: &anyhow::Error) -> ExitStatus {
    // The reader of a table has seen enough. A wait that ends this way has not seen its jobs complete.
    if is_closed_pipe(error) {
        return if cli.watch().until_empty { ExitStatus::PipeClosed } else { ExitStatus::Done };
    }
    if error.is::<Interrupted>() {
        return ExitStatus::Interrupted;
    }
    output::error::report(error, cli.global.json);
    ExitStatus::Trouble
}

/// Reports an error while it is still known which cluster the commands that it advises are for.
async fn reported(cli: &Cli, work: impl Future<Output = Result<ExitStatus>>) -> Result<ExitStatus> {
    Ok(work.await.unwrap_or_else(|error| report(cli, &error)))
}

fn start(cli: &mut Cli) -> Result<ExitStatus> {
    debug_log::start()?;
    relayed::start()?;
    if let Some(relay) = relayed::get() {
        // These were for the user's own host, and have done their work.
        let global = &mut cli.global;
        global.host.clear();
        global.folder = None;
        global.config = None;
        global.clusters.clone_from(&relay.terms.place.cluster);
    }
    // The default runtime starts a thread per core, and login nodes have many.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(2)
        .build()?;
    let status = runtime.block_on(dispatch(cli));
    runtime.shutdown_background();
    status
}

/// Runs what needs no cluster at once, and the rest for the clusters that it names.
async fn dispatch(cli: &Cli) -> Result<ExitStatus> {
    match &cli.command {
        Some(Command::Completions { shell }) => return manual::completions(*shell),
        Some(Command::Man) => return manual::man(),
        Some(Command::Serve(args)) => return remote::serve::run(args).await,
        _ => {}
    }
    cli.global.refuse_conflicts()?;
    // A filter that is wrong is said to be so even where there is no cluster.
    if let Some(filter) = cli.filter() {
        filter.to_filter()?;
    }
    let mut config = Config::load(cli.global.config.as_deref())?;
    config.lower_ceiling(relayed::get().and_then(|relay| relay.terms.max_gpu_hours));
    let place = match <[Place; 1]>::try_from(places::of(cli, &config)?) {
        Ok([place]) => place,
        Err(places) => return Box::pin(several::run(places, cli, &config)).await,
    };
    let as_named = relayed::get().map_or(place.clone(), |relay| relay.terms.place.clone());
    section::about(&as_named, Manner::Alone, reported(cli, run_at(place, cli, &config))).await
}

async fn run_at(place: Place, cli: &Cli, config: &Config) -> Result<ExitStatus> {
    let door = Door::to(place, cli, config);
    let context = match (&cli.command, &door.link) {
        (Some(Command::Logs(args)), None) if args.paths => {
            return logs::paths::list(args, cli.global.json);
        }
        (Some(Command::Dask(command)), None) => return dask::run(command, &cli.global).await,
        (_, None) => door.enter().await?,
        (_, Some(_)) => match unless_signalled(door.enter()).await? {
            Continue(context) => context,
            Break(status) => return Ok(status),
        },
    };
    run_in(&context, cli).await
}

/// Runs the command on a cluster that has been reached.
async fn run_in(context: &Context, cli: &Cli) -> Result<ExitStatus> {
    let work = Box::pin(async {
        match (&cli.command, context.session.link()) {
            (Some(_), Some(link)) if cli.runs_on_the_cluster() => {
                remote::run(context, link, cli).await
            }
            (Some(command), _) => {
                // A recording is then read at its first moment, however long the reading takes.
                context.session.clock().skip_sleeps();
                Box::pin(subcommand(context, command)).await
            }
            (None, _) => watch::run(context, cli).await,
        }
    });
    let result = remote::offering_logins(std::slice::from_ref(context), cli, work).await;
    context.session.finish().await;
    let status = result?;
    if cli.only_looks() {
        context.note_age();
    }
    if let Some(error) = context.session.recording_error() {
        bail!(error);
    }
    Ok(status)
}

/// Runs a subcommand, until a signal. Launches, shells and the bridge deal with signals themselves.
async fn subcommand(context: &Context, command: &Command) -> Result<ExitStatus> {
    match command {
        Command::Submit(args) => launch::submit(context, args).await,
        Command::Sweep(args) => launch::sweep(context, args).await,
        Command::Pipeline(args) => launch::pipeline(context, args).await,
        Command::Retry(args) => launch::retry(context, args).await,
        Command::Open(args) => open::run(context, args).await,
        Command::Shell(args) => shell::run(context, args).await,
        Command::PythonBridge => bridge::serve(context.launcher()).await,
        Command::Jobs { progress: true, filter } => {
            interruptible(answers::progress(context, filter)).await
        }
        Command::Jobs { filter, .. } => interruptible(answers::jobs(context, filter)).await,
        Command::Partitions(filter) => interruptible(answers::partitions(context, filter)).await,
        Command::Nodes(filter) => interruptible(answers::nodes(context, filter)).await,
        Command::Users(filter) => interruptible(answers::users(context, filter)).await,
        Command::Free(resources) => interruptible(answers::free(context, resources)).await,
        Command::Limits { all } => interruptible(answers::limits(context, *all)).await,
        Command::Why { job } => interruptible(answers::why(context, job.as_deref())).await,
        Command::Check(args) => interruptible(check::run(context, args)).await,
        Command::Doctor => interruptible(answers::doctor(context)).await,
        Command::Publish { folder, interval } => {
            let session =
                context.session.every(interval.unwrap_or(context.session.timing().interval));
            interruptible(async { session.publish(folder).await.map(|()| ExitStatus::Done) }).await
        }
        Command::History(args) => interruptible(history::run(context, args)).await,
        Command::Runs(args) => interruptible(runs::run(context, args)).await,
        Command::Logs(args) => interruptible(logs::run(context, args)).await,
        Command::Cancel(args) => interruptible(act::run(context, Verb::Cancel, args)).await,
        Command::Hold(args) => interruptible(act::run(context, Verb::Hold, args)).await,
        Command::Release(args) => interruptible(act::run(context, Verb::Release, args)).await,
        Command::Requeue(args) => interruptible(act::run(context, Verb::Requeue, args)).await,
        Command::Edit(args) => interruptible(edit::run(context, args)).await,
        Command::Completions { .. } | Command::Man | Command::Dask(_) | Command::Serve(_) => {
            unreachable!("these need no session")
        }
    }
}

/// Stops at a signal by dropping the work, which kills the commands that it started.
async fn interruptible(work: impl Future<Output = Result<ExitStatus>>) -> Result<ExitStatus> {
    let (Continue(status) | Break(status)) = unless_signalled(work).await?;
    Ok(status)
}

/// Gives the work's value, or else the status for the signal that has stopped it.
async fn unless_signalled<T>(
    work: impl Future<Output = Result<T>>,
) -> Result<ControlFlow<ExitStatus, T>> {
    let mut signals = ExitSignals::listen()?;
    tokio::select! {
        result = work => Ok(Continue(result?)),
        status = signals.next() => Ok(Break(status)),
    }
}

/// The status of a command that may have done only a part of what was asked.
fn done_or_trouble(has_done_all: bool) -> ExitStatus {
    if has_done_all { ExitStatus::Done } else { ExitStatus::Trouble }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}
