//! `slurmtop open jupyter`: finds the user's server, or else submits one.

mod forward;
mod watch;

use std::path::Path;

use anyhow::{Context as _, Result, bail};
use clap::{Args, ValueEnum};

use super::context::Context;
use super::{interruptible, launch};
use crate::host::relayed::{self, FromCommand};
use crate::host::{exec, private, servers};
use crate::insight::run;
use crate::launch::jupyter;
use crate::model::error::bad_request;
use crate::model::exit_status::ExitStatus;
use crate::model::filter::Scope;
use crate::model::identity::run_of;
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::model::state::JobState;
use crate::output::note;
use crate::plan::settings::LaunchSettings;
use crate::query::readings::Readings;
use crate::query::{Failure, NoAnswer, Query};
use crate::submit::Submission;

pub use self::watch::attend;

/// The options of `open`.
#[derive(Debug, Args)]
pub struct OpenArgs {
    /// What to start
    #[arg(value_name = "SERVER")]
    server: Server,
    /// The port to use on your own machine [default: 8888, or the next that is free]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    port: Option<u16>,
    /// Print the plan and the script, and submit nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    settings: LaunchSettings,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum Server {
    /// JupyterLab, or else the classic notebook
    Jupyter,
}

pub async fn run(context: &Context, args: &OpenArgs) -> Result<ExitStatus> {
    let mut run = None;
    let status = interruptible(async {
        run = find_or_submit(context, args).await?;
        Ok(ExitStatus::Done)
    })
    .await?;
    match (run, relayed::get()) {
        (None, _) => Ok(status),
        (Some(run), None) => attend(context, args, &run).await,
        (run, Some(relay)) => {
            relay.tell(&FromCommand::Launched { run, others: Vec::new() });
            Ok(status)
        }
    }
}

/// Gives the server's run, unless this is only a rehearsal.
async fn find_or_submit(context: &Context, args: &OpenArgs) -> Result<Option<String>> {
    let Server::Jupyter = args.server;
    let session = &context.session;
    let is_rehearsal = args.dry_run || session.rehearses();
    let name = args.settings.name.as_deref().unwrap_or(jupyter::DEFAULT_NAME);
    let found = session.ask(|readings| find(name, readings)).await;
    if let Some((run, job)) = found.context("cannot tell whether you have a server already")? {
        note(&format!(
            "your server is job {}, which keeps the resources that it has; --name starts another \
             beside it",
            job.id
        ));
        return Ok(if is_rehearsal { None } else { Some(run) });
    }
    let folder = servers::new_folder()?;
    let (work, settings) = jupyter::launch(args.settings.clone(), &folder)?;
    if !is_rehearsal {
        check_installed(&args.settings)?;
    }
    let prepared =
        context.launcher().launch(work, settings).await.context("cannot submit the server")?;
    launch::tell_of(&prepared, is_rehearsal);
    if is_rehearsal {
        launch::dry_run::print_plan(context, &prepared, None)?;
        return Ok(None);
    }
    private::create_folder(&folder)
        .with_context(|| format!("cannot create {}", folder.display()))?;
    let mut submission =
        Submission::begin(session, prepared).await.context("nothing was submitted")?;
    submission.send_all(|_, sent| note(&format!("submitted a server, as job {}", sent.id))).await?;
    Ok(Some(submission.run().to_owned()))
}

/// Finds the user's unfinished server of this name, with its run.
fn find(name: &str, readings: &Readings<'_>) -> Result<Option<(String, Job)>, Failure> {
    let queue = readings.require::<Listing<Job>>(Query::Jobs(Scope::Mine))?;
    let is_live =
        |job: &&Job| job.name == name && !job.is_finished() && job.state != JobState::Completing;
    for job in queue.rows.iter().filter(is_live) {
        let Some(id) = run_of(job) else { continue };
        match run::load(id, readings) {
            Ok(run) if jupyter::folder_of(&run.header.plan).is_some() => {
                return Ok(Some((id.to_owned(), job.clone())));
            }
            Err(NoAnswer::Unread(failure)) => return Err(failure),
            _ => {}
        }
    }
    Ok(None)
}

/// Fails if Jupyter seems to be missing, which is better learnt before an hour in the queue.
fn check_installed(settings: &LaunchSettings) -> Result<()> {
    let may_be_provided = !settings.modules.is_empty()
        || !settings.setup.is_empty()
        || !settings.env.is_empty()
        || settings.image.is_some();
    if may_be_provided
        || settings.force
        || jupyter::PROGRAMS.iter().any(|name| exec::locate(Path::new(name)).is_some())
    {
        return Ok(());
    }
    bail!(bad_request!(
        "there is no jupyter-lab on the cluster's PATH; provide it with --module NAME or --setup \
         'source VENV/bin/activate', or add --force if the nodes have it"
    ))
}
