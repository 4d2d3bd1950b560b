//! Turns the command line into a subcommand, and its result into an exit status.

mod args;
mod cancel;
mod context;
mod dask;
mod doctor;
mod filter;
mod free;
mod history;
mod launch;
mod logs;
mod manual;
mod nodes;
mod options;
mod prompt;
mod runs;
mod shell;
mod snapshot;
mod users;
mod watch;
mod why;

use std::io::{self, ErrorKind};
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::parser::ValueSource;
use clap::{ArgMatches, CommandFactory, FromArgMatches};

pub use self::args::Cli;
use self::args::Command;
use self::context::Context;
use crate::bridge;
use crate::host::signals::ExitSignals;
use crate::model::exit_status::ExitStatus;
use crate::output::note;
use crate::scheduler::slurm::Target;
use crate::source::Live;

/// Runs slurmtop with the process's arguments.
pub fn run() -> ExitCode {
    crate::host::allocator::tune();
    let matches = Cli::command().get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let status = match refuse_misplaced_options(&matches).and_then(|()| start(&cli)) {
        Ok(status) => status,
        // The reader of a table has seen enough. A wait that ends this way has not seen its jobs complete.
        Err(error) if is_closed_pipe(&error) && cli.watch().until_empty => ExitStatus::PipeClosed,
        Err(error) if is_closed_pipe(&error) => ExitStatus::Done,
        Err(error) => {
            note(&format!("{error:#}"));
            ExitStatus::Trouble
        }
    };
    ExitCode::from(status.code())
}

fn start(cli: &Cli) -> Result<ExitStatus> {
    crate::host::debug_log::start()?;
    // The default runtime starts a thread per core, and login nodes have many.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(2)
        .build()?;
    let status = runtime.block_on(dispatch(cli));
    runtime.shutdown_background();
    status
}

async fn dispatch(cli: &Cli) -> Result<ExitStatus> {
    let filter_args = match &cli.command {
        Some(
            Command::Jobs { filter, .. }
            | Command::Partitions(filter)
            | Command::Nodes(filter)
            | Command::Users(filter),
        ) => filter,
        Some(Command::History(args)) => &args.filter,
        _ => &cli.filter,
    };
    // These need neither a cluster nor a configuration.
    match &cli.command {
        Some(Command::Logs(args)) if args.paths => return logs::paths::list(args, cli.global.json),
        Some(Command::Completions { shell }) => return manual::completions(*shell),
        Some(Command::Man) => return manual::man(),
        _ => {}
    }
    let filter = filter_args.to_filter()?;
    let hidden_partitions = filter_args.wants_hidden_partitions()
        || matches!(
            cli.command,
            Some(
                Command::Free(_)
                    | Command::Submit(_)
                    | Command::Sweep(_)
                    | Command::Pipeline(_)
                    | Command::Retry(_)
                    | Command::PythonBridge
            )
        );
    let check =
        if let Some(Command::PythonBridge | Command::Dask(_) | Command::Doctor) = cli.command {
            |_: &Live| Ok(())
        } else {
            Live::require_slurm
        };
    let context =
        &Context::new(&cli.global, Target { hidden_partitions, ..Target::default() }, check)?;
    if cli.command.is_some() {
        // A recording is then read at its first moment, however long the reading takes.
        context.source.clock.skip_sleeps();
    }
    let awaited = filter_args.run.as_ref().filter(|_| cli.watch.until_empty);
    let filter = match &filter_args.run {
        Some(run) if awaited.is_none() => {
            runs::narrow(filter, &context.source.run_status(run).await?)?
        }
        _ => filter,
    };
    let result = match &cli.command {
        Some(Command::Submit(args)) => launch::submit(context, args).await,
        Some(Command::Sweep(args)) => launch::sweep(context, args).await,
        Some(Command::Pipeline(args)) => launch::pipeline(context, args).await,
        Some(Command::Retry(args)) => launch::retry(context, args).await,
        Some(Command::Runs { run: Some(run), metric, .. }) => {
            interruptible(runs::show(context, run, metric.as_deref())).await
        }
        Some(Command::Runs { all, .. }) => interruptible(runs::list(context, *all)).await,
        Some(Command::Jobs { progress: true, .. }) => {
            interruptible(snapshot::progress(context, &filter)).await
        }
        Some(Command::Jobs { .. }) => interruptible(snapshot::jobs(context, &filter)).await,
        Some(Command::Partitions(_)) => interruptible(snapshot::partitions(context, &filter)).await,
        Some(Command::Nodes(_)) => interruptible(nodes::run(context, &filter)).await,
        Some(Command::Users(_)) => interruptible(users::run(context, &filter)).await,
        Some(Command::History(args)) => interruptible(history::run(context, args, &filter)).await,
        Some(Command::Free(resources)) => interruptible(free::run(context, resources)).await,
        Some(Command::Why { job }) => interruptible(why::run(context, job)).await,
        Some(Command::Logs(args)) => interruptible(logs::run(context, args)).await,
        Some(Command::Cancel(args)) => interruptible(cancel::run(context, args)).await,
        Some(Command::Doctor) => interruptible(doctor::run(context)).await,
        Some(Command::Completions { .. } | Command::Man) => Ok(ExitStatus::Done),
        Some(Command::Dask(command)) => dask::run(command, &cli.global).await,
        Some(Command::Shell(args)) => shell::run(context, args).await,
        Some(Command::PythonBridge) => {
            bridge::serve(context.launcher(), context.timing(None)).await
        }
        None => match awaited {
            Some(run) => {
                watch::follow_run(context, filter, &cli.watch, run, cli.require_match).await
            }
            None => {
                watch::run(
                    context,
                    filter,
                    &cli.watch,
                    filter_args.run.as_deref(),
                    cli.require_match,
                )
                .await
            }
        },
    };
    if let Some(cluster) = context.source.cluster() {
        cluster.finish().await;
    }
    let status = result?;
    match context.source.recording_error() {
        Some(error) => bail!(error),
        None => Ok(status),
    }
}

/// Stops at a signal by dropping the work, which kills the commands that it started.
async fn interruptible(work: impl Future<Output = Result<ExitStatus>>) -> Result<ExitStatus> {
    let mut exit_signals = ExitSignals::listen()?;
    tokio::select! {
        result = work => result,
        status = exit_signals.next() => Ok(status),
    }
}

/// An option of the dashboard that stands before a subcommand would otherwise be silently ignored.
fn refuse_misplaced_options(matches: &ArgMatches) -> Result<()> {
    let Some(subcommand) = matches.subcommand_name() else {
        return Ok(());
    };
    let command = Cli::command();
    let given = |arg: &&clap::Arg| {
        matches.value_source(arg.get_id().as_str()) == Some(ValueSource::CommandLine)
    };
    let Some(option) = command.get_arguments().filter(|arg| !arg.is_global_set()).find(given)
    else {
        return Ok(());
    };
    let long = option.get_long().unwrap_or_default();
    let takes_it =
        |command: &clap::Command| command.get_arguments().any(|arg| arg.get_long() == Some(long));
    if command.find_subcommand(subcommand).is_some_and(takes_it) {
        bail!("--{long} must come after the subcommand: slurmtop {subcommand} --{long} ...");
    }
    bail!("--{long} cannot be used with the subcommand {subcommand}")
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}
