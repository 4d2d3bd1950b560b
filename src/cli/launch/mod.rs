//! `slurmtop submit`, `sweep`, `pipeline` and `retry`

pub mod dry_run;
mod sending;

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use clap::Args;

use super::context::Context;
use super::interruptible;
use super::options::WatchArgs;
use super::prompt;
use super::watch::Watch;
use crate::host::relayed::{self, FromCommand};
use crate::insight::fit;
use crate::launch::bash::quote;
use crate::model::error::bad_request;
use crate::model::exit_status::ExitStatus;
use crate::model::filter::Filter;
use crate::model::id::JobId;
use crate::output::json::runs::Launch;
use crate::output::runs as words;
use crate::output::{Abilities, json, note};
use crate::plan::Work;
use crate::plan::settings::LaunchSettings;
use crate::request::pipeline::PipelineRequest;
use crate::request::sweep::SweepRequest;
use crate::scheduler::slurm::control;
use crate::session::questions::{Meaning, Subject};
use crate::submit::{Asking, Prepared, RetryChoice, Submission, own_script};
use crate::text;

/// The options that every launch has.
#[derive(Debug, Args)]
pub struct LaunchArgs {
    /// Print the plan, its greatest cost and the scripts, and submit nothing
    #[arg(long, help_heading = "Launch")]
    dry_run: bool,
    /// Do not ask before submitting several jobs
    #[arg(short, long, help_heading = "Launch")]
    yes: bool,
    #[command(flatten)]
    pub watch: WatchArgs,
}

/// The options of `submit`.
#[derive(Debug, Args)]
pub struct SubmitArgs {
    /// Submit this batch script unchanged; options override its directives
    #[arg(long, value_name = "FILE")]
    script: Option<PathBuf>,
    /// The program and its arguments, after --; with --script, the script's arguments
    #[arg(last = true, value_name = "PROGRAM")]
    words: Vec<OsString>,
    #[command(flatten)]
    settings: LaunchSettings,
    #[command(flatten)]
    pub launch: LaunchArgs,
}

/// The options of `sweep`.
#[derive(Debug, Args)]
pub struct SweepArgs {
    #[command(flatten)]
    request: SweepRequest,
    #[command(flatten)]
    pub launch: LaunchArgs,
}

/// The options of `pipeline`.
#[derive(Debug, Args)]
pub struct PipelineArgs {
    #[command(flatten)]
    request: PipelineRequest,
    #[command(flatten)]
    pub launch: LaunchArgs,
}

/// The options of `retry`.
#[derive(Debug, Args)]
pub struct RetryArgs {
    /// One of your jobs, such as 123 or 123_4, or a run: its id, its name or `last`
    #[arg(value_name = "JOB|RUN")]
    pub target: String,
    /// Also take what still waits, and cancel it; if all has ended, also what completed
    #[arg(long, conflicts_with = "causes")]
    again: bool,
    /// Also take the jobs that you cancelled
    #[arg(long)]
    cancelled: bool,
    /// Also take the jobs whose outcome cannot be learnt
    #[arg(long)]
    unknown: bool,
    /// Take only the jobs that failed with this cause, as slurmtop why RUN names them
    #[arg(long = "cause", value_name = "CAUSE", value_delimiter = ',')]
    causes: Vec<String>,
    #[command(flatten)]
    settings: LaunchSettings,
    #[command(flatten)]
    pub launch: LaunchArgs,
}

impl SubmitArgs {
    fn work(&self) -> Result<Work> {
        let Some(path) = &self.script else {
            if self.words.is_empty() {
                bail!(bad_request!(
                    "say what to run: slurmtop submit -- PROGRAM ARG..., or --script FILE"
                ));
            }
            return Ok(Work::Program(
                self.words.iter().map(|word| quote(word.as_bytes())).collect(),
            ));
        };
        let text = own_script(path).map_err(|problem| problem.of_option("script"))?;
        let args: Option<Vec<String>> =
            self.words.iter().map(|word| word.to_str().map(str::to_owned)).collect();
        let args = args.ok_or_else(|| bad_request!("a script's arguments must be UTF-8"))?;
        Ok(Work::Script { file_name: path.display().to_string(), text, args })
    }
}

pub async fn submit(context: &Context, args: &SubmitArgs) -> Result<ExitStatus> {
    let work = args.work()?;
    let prepare = async {
        let launcher = context.launcher();
        let mut prepared = launcher.launch(work.clone(), args.settings.clone()).await;
        if let Work::Script { file_name, text, .. } = &work {
            for finding in launcher.script_warnings(text, prepared.as_ref().ok()).await {
                match &mut prepared {
                    Ok(prepared) => prepared.warnings.push(finding.in_file(file_name)),
                    Err(_) => note(&finding.in_file(file_name)),
                }
            }
        }
        prepared.context("cannot submit the job")
    };
    run(context, &args.launch, "submit", prepare).await
}

pub async fn sweep(context: &Context, args: &SweepArgs) -> Result<ExitStatus> {
    let typed = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    args.request.check_quoting(&typed.collect::<Vec<_>>())?;
    let prepare = async {
        let launcher = context.launcher();
        args.request.prepare(&launcher, Work::Sweep).await.context("cannot submit the sweep")
    };
    run(context, &args.launch, "add", prepare).await
}

pub async fn pipeline(context: &Context, args: &PipelineArgs) -> Result<ExitStatus> {
    let prepare = async {
        args.request.prepare(&context.launcher()).await.context("cannot submit the pipeline")
    };
    run(context, &args.launch, "run", prepare).await
}

pub async fn retry(context: &Context, args: &RetryArgs) -> Result<ExitStatus> {
    let choice = RetryChoice {
        cancelled: args.cancelled,
        unknown: args.unknown,
        causes: args.causes.clone(),
        again: args.again,
        job: None,
    };
    let prepare = async {
        let Meaning { subject, alias } = context.meaning(&args.target).await?;
        let launcher = context.launcher();
        let changes = args.settings.clone();
        let prepared = match &subject {
            Subject::Job(id) => launcher.retry_job(id, None, changes, choice).await,
            Subject::Run(id) => launcher.retry(id, changes, choice).await,
        };
        let mut prepared = prepared.with_context(|| format!("cannot retry {subject}"))?;
        if alias.is_some() {
            prepared.asking = Asking::Always;
        }
        Ok(prepared)
    };
    run(context, &args.launch, "retry", prepare).await
}

/// Prepares a launch, sends it, and waits for its jobs if asked to. `verb` says what it does with jobs.
async fn run(
    context: &Context,
    args: &LaunchArgs,
    verb: &str,
    prepare: impl Future<Output = Result<Prepared>>,
) -> Result<ExitStatus> {
    let mut launched = None;
    let mut others = Vec::new();
    let work = interruptible(async {
        let prepared = prepare.await?;
        if !args.dry_run {
            others = control::exact_ids(&prepared.left_to_others);
        }
        launch(context, args, verb, prepared, &mut launched).await?;
        Ok(ExitStatus::Done)
    });
    let limit = match args.watch.timeout {
        Some(limit) if args.watch.until_empty => limit,
        _ => Duration::MAX,
    };
    let status = tokio::time::timeout(limit, work).await.unwrap_or(Ok(ExitStatus::TimedOut))?;
    if status != ExitStatus::Done
        && let Some(run) = &launched
    {
        note(&format!(
            "stopped before every job was submitted; `slurmtop retry {run}` sends the rest"
        ));
    }
    if status != ExitStatus::Done || !args.watch.until_empty {
        return Ok(status);
    }
    // Its user waits on their own host, where the wait outlasts a lost link.
    if let Some(relay) = relayed::get() {
        relay.tell(&FromCommand::Launched { run: launched, others });
        return Ok(status);
    }
    await_launched(context, &args.watch, Launched { run: launched, others }).await
}

/// What there is to wait for after a launch.
pub struct Launched {
    pub run: Option<String>,
    /// The jobs of other runs that do a part of its work.
    pub others: Vec<JobId>,
}

/// Waits for a run, and then for the jobs of other runs that do a part of its work.
pub async fn await_launched(
    context: &Context,
    args: &WatchArgs,
    Launched { run, others }: Launched,
) -> Result<ExitStatus> {
    let watch = Watch { contexts: std::slice::from_ref(context), args, require_match: false };
    let mut status = ExitStatus::Done;
    if let Some(run) = &run {
        status = watch.await_run(run, Filter::default()).await?;
    }
    if status == ExitStatus::Done && !others.is_empty() {
        status = watch.await_jobs(Filter { ids: others, ..Filter::default() }).await?;
    }
    Ok(status)
}

/// Says what the user should know of a launch before it is made.
pub fn tell_of(prepared: &Prepared, is_dry_run: bool) {
    if let Some(relay) = relayed::get() {
        note(&format!(
            "this runs on {}, in {}",
            relay.terms.place,
            prepared.origin.work_dir.display()
        ));
    }
    for remark in prepared.remarks() {
        note(&remark);
    }
    let mut unchecked = prepared.unchecked.clone();
    // What a filter does to a job that is submitted is read back, and told then.
    unchecked.retain(|rule| is_dry_run || !rule.starts_with(fit::SUBMIT_FILTER));
    if let Some(sentence) = text::unchecked(&unchecked) {
        note(&sentence);
    }
}

/// Asks before a launch. With no terminal it goes ahead, unless it is one that always needs a yes.
async fn confirm(prepared: &Prepared) -> Result<()> {
    if !prompt::can_ask() && prepared.asking != Asking::Always {
        return Ok(());
    }
    let table = words::plan(prepared).render(Abilities::detect());
    let question = format!("Submit {}?", words::cost(prepared));
    prompt::require_yes(&table, &question, "submitted").await
}

/// Shows, confirms and sends a launch. It sets `launched` to the run's id as soon as there is one.
async fn launch(
    context: &Context,
    args: &LaunchArgs,
    verb: &str,
    prepared: Prepared,
    launched: &mut Option<String>,
) -> Result<()> {
    tell_of(&prepared, args.dry_run);
    let earlier = if prepared.adopted.is_none() {
        prepared.attempt.clone().map(|(run, _)| run)
    } else {
        None
    };
    if args.dry_run || context.session.rehearses() {
        return dry_run::print_plan(context, &prepared, earlier.as_deref());
    }
    if prepared.is_empty() {
        note(&format!("there is nothing to {verb}"));
        if context.json {
            json::print(&Launch::new(earlier.as_deref(), &prepared, &[]))?;
        }
        *launched = earlier;
        return Ok(());
    }
    if (prepared.job_count() > 1 || prepared.asking > Asking::IfSeveral) && !args.yes {
        confirm(&prepared).await?;
    }
    let session = context.session.warning_with(sending::note_above_bar);
    let submission =
        Submission::begin(&session, prepared).await.context("nothing was submitted")?;
    *launched = Some(submission.run().to_owned());
    sending::send(submission, &args.watch, context.json).await
}
