//! `slurmtop dask`. The scheduler is Dask's own, so it runs in the user's Python, driven by the copy
//! of the package that is built in.

mod args;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde::Deserialize;
use serde_json::json;

pub use self::args::DaskCommand;
use self::args::{Common, RunArgs};
use super::interruptible;
use super::options::GlobalArgs;
use crate::host::exec::{self, Helper};
use crate::host::signals::ExitSignals;
use crate::launch::bash::quote;
use crate::model::error::{BadRequest, bad_request};
use crate::model::exit_status::ExitStatus;
use crate::output::error::WithLog;
use crate::output::json::answers::{DaskScript, DaskStarted};
use crate::output::{json, print};
use crate::text::printable;

/// Each file of the package, by its path under `python/`.
const PACKAGE: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/package.rs"));
const BOOTSTRAP: &str = include_str!("../../../python/bootstrap.py");

/// What the driver says, a line at a time.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum DriverMessage {
    Ready(Ready),
    Script(String),
    Error(String),
}

/// A cluster that has started.
#[derive(Deserialize)]
struct Ready {
    address: String,
    run: Option<String>,
    dashboard: String,
    /// What makes `Client()` and `Client(address)` work.
    environment: BTreeMap<String, String>,
}

pub async fn run(command: &DaskCommand, global: &GlobalArgs) -> Result<ExitStatus> {
    check_global_options(global)?;
    let python = python(match command {
        DaskCommand::Run(args) => &args.common,
        DaskCommand::Start(args) => &args.job.common,
        DaskCommand::Script(args) => &args.common,
    })?;
    // It is looked for before anything is started.
    let program =
        if let DaskCommand::Run(args) = command { program(args, &python)? } else { Vec::new() };
    let mut signals = ExitSignals::listen()?;
    let mut driver = start_driver(&python, command, global).await?;
    let result = tokio::select! {
        message = next_message(&mut driver) => match (message, command) {
            (DriverMessage::Error(why), _) => Err(WithLog(why).into()),
            (DriverMessage::Script(script), _) => show_script(&script, global.json),
            (DriverMessage::Ready(ready), DaskCommand::Run(args)) => {
                run_program(program, args, &ready).await
            }
            (DriverMessage::Ready(ready), _) => {
                interruptible(keep(&mut driver, &ready, global.json)).await
            }
        },
        status = signals.next() => Ok(status),
    };
    driver.finish().await;
    result
}

fn check_global_options(global: &GlobalArgs) -> Result<()> {
    if global.demo || global.replay.is_some() || global.record.is_some() {
        bail!(bad_request!("a Dask cluster can be neither recorded nor replayed"));
    }
    Ok(())
}

fn python(common: &Common) -> Result<PathBuf, BadRequest> {
    let found = match &common.python {
        Some(python) => exec::locate(python)
            .ok_or_else(|| bad_request!("--python: there is no program {python:?} to run")),
        None => exec::locate(Path::new("python"))
            .or_else(|| exec::locate(Path::new("python3")))
            .ok_or_else(|| {
                bad_request!("there is no Python on PATH; name one that has Dask with --python")
            }),
    };
    found.map_err(|problem| problem.of_option("python"))
}

/// The words to run. A `.py` file is given to the Python that has Dask.
fn program(args: &RunArgs, python: &Path) -> Result<Vec<OsString>, BadRequest> {
    let first = Path::new(&args.words[0]);
    if first.extension().is_some_and(|ending| ending == "py") && first.is_file() {
        return Ok([vec![python.into(), "-u".into()], args.words.clone()].concat());
    }
    if exec::locate(first).is_none() {
        return Err(bad_request!("there is no program {first:?} to run"));
    }
    Ok(args.words.clone())
}

async fn run_program(
    mut words: Vec<OsString>,
    args: &RunArgs,
    ready: &Ready,
) -> Result<ExitStatus> {
    if !args.no_scheduler_option && !args.scheduler_option.is_empty() {
        words.extend([(&args.scheduler_option).into(), (&ready.address).into()]);
    }
    Ok(ExitStatus::OfChild(exec::wrapped(&words, &ready.environment).await?))
}

async fn start_driver(python: &Path, command: &DaskCommand, global: &GlobalArgs) -> Result<Helper> {
    let (name, options) = match command {
        DaskCommand::Run(args) => ("run", json!(args)),
        DaskCommand::Start(args) => ("start", json!(args)),
        DaskCommand::Script(args) => ("script", json!(args)),
    };
    let mut binary_options = Vec::new();
    if let Some(file) = &global.config {
        binary_options.push(format!("--config={}", file.display()));
    }
    if let Some(name) = &global.clusters {
        binary_options.push(format!("--clusters={name}"));
    }
    let request = json!({
        "package": PACKAGE.iter().copied().collect::<BTreeMap<_, _>>(),
        "binary": std::env::current_exe()?,
        "binary_options": binary_options,
        "command": name,
        "options": options,
    });
    Helper::with_request(python, &["-c".into(), BOOTSTRAP.into()], &format!("{request}\n")).await
}

/// Waits for the driver's next message. Other lines are passed over: a Python may print anything.
async fn next_message(driver: &mut Helper) -> DriverMessage {
    while let Some(line) = driver.line().await {
        match serde_json::from_str(&line) {
            Ok(message) => return message,
            Err(_) => log::debug!("the Python that runs the scheduler printed: {line}"),
        }
    }
    DriverMessage::Error("the Python that runs the scheduler has ended".into())
}

fn show_script(script: &str, as_json: bool) -> Result<ExitStatus> {
    if as_json {
        json::print(&DaskScript { script })?;
    } else {
        print(&script.lines().map(|line| format!("{}\n", printable(line))).collect::<String>())?;
    }
    Ok(ExitStatus::Done)
}

/// Says how to reach the cluster, and keeps it until the driver fails.
async fn keep(driver: &mut Helper, ready: &Ready, as_json: bool) -> Result<ExitStatus> {
    let Ready { address, run, dashboard, environment } = ready;
    if as_json {
        json::print(&DaskStarted { address, run: run.as_deref(), dashboard, environment })?;
    } else {
        let exports: String = environment
            .iter()
            .map(|(name, value)| format!("  export {name}={}\n", quote(value)))
            .collect();
        let run = run.as_deref().unwrap_or("-");
        print(&format!(
            "Scheduler: {address}\nDashboard: {dashboard}\nRun:       {run}\n\n\
             With these variables set, Client() connects to it:\n\n{exports}\n\
             Ctrl-C closes the cluster and cancels its jobs.\n"
        ))?;
    }
    loop {
        if let DriverMessage::Error(why) = next_message(driver).await {
            bail!(WithLog(why));
        }
    }
}
