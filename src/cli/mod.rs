//! Turns the command line into a subcommand, and its result into an exit status.

mod act;
mod answers;
mod args;
mod check;
mod choice;
mod context;
mod dask;
mod edit;
mod filter;
mod history;
mod launch;
mod logs;
mod manual;
mod options;
mod prompt;
mod runs;
mod shell;
mod usage;
mod watch;

use std::io::{self, ErrorKind};
use std::process::ExitCode;

use anyhow::{Result, bail};

pub use self::args::Cli;
use self::args::Command;
use self::context::{Context, Needs};
use crate::bridge;
use crate::host::signals::ExitSignals;
use crate::host::{allocator, debug_log};
use crate::model::action::Verb;
use crate::model::exit_status::ExitStatus;
use crate::output;

/// Runs slurmtop with the process's arguments.
pub fn run() -> ExitCode {
    allocator::tune();
    let Some(cli) = usage::parse() else {
        return ExitCode::from(ExitStatus::Trouble.code());
    };
    let status = match start(&cli) {
        Ok(status) => status,
        // The reader of a table has seen enough. A wait that ends this way has not seen its jobs complete.
        Err(error) if is_closed_pipe(&error) && cli.watch().until_empty => ExitStatus::PipeClosed,
        Err(error) if is_closed_pipe(&error) => ExitStatus::Done,
        Err(error) => {
            output::error::report(&error, cli.global.json);
            ExitStatus::Trouble
        }
    };
    log::info!("exiting with status {}", status.code());
    ExitCode::from(status.code())
}

fn start(cli: &Cli) -> Result<ExitStatus> {
    debug_log::start()?;
    // The default runtime starts a thread per core, and login nodes have many.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(2)
        .build()?;
    let status = runtime.block_on(dispatch(cli));
    runtime.shutdown_background();
    status
}

/// Runs what needs no session at once, and the rest within one.
async fn dispatch(cli: &Cli) -> Result<ExitStatus> {
    match &cli.command {
        Some(Command::Logs(args)) if args.paths => return logs::paths::list(args, cli.global.json),
        Some(Command::Completions { shell }) => return manual::completions(*shell),
        Some(Command::Man) => return manual::man(),
        Some(Command::Dask(command)) => return dask::run(command, &cli.global).await,
        _ => {}
    }
    let context = Context::new(cli, Needs::of(cli))?;
    let result = match &cli.command {
        Some(command) => {
            // A recording is then read at its first moment, however long the reading takes.
            context.session.clock().skip_sleeps();
            subcommand(&context, command).await
        }
        None => watch::run(&context, cli).await,
    };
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

/// Launches, shells and the bridge deal with signals themselves.
async fn subcommand(context: &Context, command: &Command) -> Result<ExitStatus> {
    match command {
        Command::Submit(args) => launch::submit(context, args).await,
        Command::Sweep(args) => launch::sweep(context, args).await,
        Command::Pipeline(args) => launch::pipeline(context, args).await,
        Command::Retry(args) => launch::retry(context, args).await,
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
        Command::Completions { .. } | Command::Man | Command::Dask(_) => {
            unreachable!("these need no session")
        }
    }
}

/// Stops at a signal by dropping the work, which kills the commands that it started.
async fn interruptible(work: impl Future<Output = Result<ExitStatus>>) -> Result<ExitStatus> {
    let mut signals = ExitSignals::listen()?;
    tokio::select! {
        result = work => result,
        status = signals.next() => Ok(status),
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}
