//! `slurmtop submit`, `sweep` and `retry`

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use clap::Args;

use super::context::Context;
use super::options::WatchArgs;
use super::{interruptible, prompt, watch};
use crate::launch::bash::quote;
use crate::model::exit_status::ExitStatus;
use crate::model::filter::Filter;
use crate::output::json::runs::Launch;
use crate::output::runs as words;
use crate::output::{Abilities, graph, json, note, print};
use crate::plan::Work;
use crate::plan::settings::LaunchSettings;
use crate::request::pipeline::PipelineRequest;
use crate::request::sweep::SweepRequest;
use crate::submit::{Prepared, RetryChoice, Sending, Submission, own_script};
use crate::text::{plural, printable};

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

#[derive(Debug, Args)]
pub struct SweepArgs {
    #[command(flatten)]
    request: SweepRequest,
    #[command(flatten)]
    pub launch: LaunchArgs,
}

#[derive(Debug, Args)]
pub struct PipelineArgs {
    #[command(flatten)]
    request: PipelineRequest,
    #[command(flatten)]
    pub launch: LaunchArgs,
}

#[derive(Debug, Args)]
pub struct RetryArgs {
    /// The run's id, as slurmtop runs lists it
    run: String,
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

pub async fn submit(context: &Context, args: &SubmitArgs) -> Result<ExitStatus> {
    let work = match &args.script {
        Some(path) => {
            let text = own_script(path)?;
            let words = args.words.iter().map(|word| {
                word.to_str().map(str::to_owned).context("a script's arguments must be UTF-8")
            });
            Work::Script {
                file_name: path.display().to_string(),
                text,
                args: words.collect::<Result<_>>()?,
            }
        }
        None if args.words.is_empty() => {
            bail!("say what to run: slurmtop submit -- PROGRAM ARG..., or --script FILE")
        }
        None => Work::Program(args.words.iter().map(|word| quote(word.as_bytes())).collect()),
    };
    run(context, &args.launch, async {
        context
            .launcher()
            .launch(work, args.settings.clone())
            .await
            .context("cannot submit the job")
    })
    .await
}

pub async fn sweep(context: &Context, args: &SweepArgs) -> Result<ExitStatus> {
    let settings = args.request.to_settings()?;
    run(context, &args.launch, async {
        context.launcher().launch(Work::Sweep, settings).await.context("cannot submit the sweep")
    })
    .await
}

pub async fn pipeline(context: &Context, args: &PipelineArgs) -> Result<ExitStatus> {
    run(context, &args.launch, async {
        args.request.prepare(&context.launcher()).await.context("cannot submit the pipeline")
    })
    .await
}

pub async fn retry(context: &Context, args: &RetryArgs) -> Result<ExitStatus> {
    let again = RetryChoice {
        cancelled: args.cancelled,
        unknown: args.unknown,
        causes: args.causes.clone(),
    };
    run(context, &args.launch, async {
        context
            .launcher()
            .retry(&args.run, args.settings.clone(), again)
            .await
            .with_context(|| format!("cannot retry {}", args.run))
    })
    .await
}

async fn run(
    context: &Context,
    args: &LaunchArgs,
    prepare: impl Future<Output = Result<Prepared>>,
) -> Result<ExitStatus> {
    let mut launched = None;
    let work = interruptible(async { launch(context, args, prepare.await?, &mut launched).await });
    let deadline =
        args.watch.timeout.filter(|_| args.watch.until_empty).unwrap_or(std::time::Duration::MAX);
    let status = tokio::time::timeout(deadline, work).await.unwrap_or(Ok(ExitStatus::TimedOut))?;
    match launched {
        Some(run) if status != ExitStatus::Done => note(&format!(
            "stopped before every job was submitted; `slurmtop retry {run}` sends the rest"
        )),
        Some(run) if args.watch.until_empty => {
            return watch::follow_run(context, Filter::default(), &args.watch, &run, false).await;
        }
        _ => {}
    }
    Ok(status)
}

/// Sets `launched` to the run's id as soon as there is one.
async fn launch(
    context: &Context,
    args: &LaunchArgs,
    prepared: Prepared,
    launched: &mut Option<String>,
) -> Result<ExitStatus> {
    prepared.warnings.iter().for_each(|warning| note(warning));
    let earlier = prepared.attempt.as_ref().map(|(run, _)| run.clone());
    if args.dry_run || context.source.is_replay() {
        return rehearse(context, &prepared, earlier.as_deref());
    }
    if prepared.is_empty() {
        note("there is nothing to retry");
        context
            .json
            .then(|| json::print(&Launch::new(earlier.as_deref(), &prepared, &[])))
            .transpose()?;
        *launched = earlier;
        return Ok(ExitStatus::Done);
    }
    if prepared.job_count() > 1 && !args.yes {
        let (table, question) = (
            words::plan(&prepared).render(Abilities::detect()),
            format!("Submit {}?", words::cost(&prepared)),
        );
        ensure!(prompt::confirm(&table, &question).await? != Some(false), "nothing was submitted");
    }
    let mut submission =
        Submission::begin(&context.source, prepared).await.context("nothing was submitted")?;
    let run = launched.insert(submission.run().to_owned());
    let mut report = Report { json: context.json, announced: false };
    let sent = send_all(context, args, &mut submission, &mut report).await;
    report.bar(None);
    let announced = report.announce(&submission);
    let (count, total) = (submission.jobs_sent(), submission.prepared.job_count());
    sent.with_context(|| match count {
        0 => format!("no job is known to have gone in, and `slurmtop retry {run}` checks before it tries again"),
        _ => format!(
            "{count} of {} went in, and `slurmtop retry {run}` sends the rest",
            plural(total, "job")
        ),
    })?;
    note(&format!(
        "run {run}: {} submitted; follow it with `slurmtop runs {run}`",
        plural(total, "job")
    ));
    announced?;
    Ok(ExitStatus::Done)
}

async fn send_all(
    context: &Context,
    args: &LaunchArgs,
    submission: &mut Submission,
    report: &mut Report,
) -> Result<()> {
    let (timing, mut warned) = (context.timing(args.watch.interval), false);
    loop {
        match submission.step().await? {
            Sending::Finished => return Ok(()),
            Sending::Sent => report.sent(submission),
            Sending::AtLimit(words) if !args.watch.until_empty => {
                return Err(anyhow!(
                    "a submit limit is reached ({words}); with --until-empty, jobs are fed in as room appears"
                ));
            }
            Sending::AtLimit(words) => {
                if !std::mem::replace(&mut warned, true) {
                    report.bar(None);
                    let _ = report.announce(submission);
                    note(&format!(
                        "a submit limit is reached ({words}). The other jobs of run {} are fed in as room appears, so slurmtop must stay running",
                        submission.run()
                    ));
                }
                submission.await_room(timing).await?;
            }
        }
    }
}

fn rehearse(context: &Context, prepared: &Prepared, run: Option<&str>) -> Result<ExitStatus> {
    let scripts = prepared.batches.iter().map(|batch| prepared.script(batch, &context.source));
    if context.json {
        let mut launch = Launch::new(run, prepared, &[]);
        launch.scripts = scripts.map(|script| script.text).collect();
        json::print(&launch)?;
        return Ok(ExitStatus::Done);
    }
    let layouts = prepared.batches.chunk_by(|left, right| {
        prepared.plan.specs[left.spec].layout == prepared.plan.specs[right.spec].layout
    });
    let layouts = layouts.filter(|_| prepared.plan.work == Work::Sweep).filter_map(|batches| {
        words::layout_line(batches[0].spec, &prepared.plan.specs[batches[0].spec])
    });
    let graph = graph::of_plan(&prepared.plan).map(|graph| graph.render(Abilities::detect()));
    print(&format!(
        "{}{}{}. Nothing was submitted.\n",
        layouts.chain(graph).map(|line| line + "\n").collect::<String>(),
        words::plan(prepared).render(Abilities::detect()),
        words::cost(prepared)
    ))?;
    for script in scripts {
        let options = if script.log.is_none() {
            format!(", with {}", script.options.iter().map(quote).collect::<Vec<_>>().join(" "))
        } else {
            String::new()
        };
        let lines: String = script
            .text
            .lines()
            .map(|line| format!("{}\n", printable(&line.replace('\t', "    "))))
            .collect();
        print(&format!(
            "\n==> {}\n{lines}",
            printable(&format!("slurm/{}_*.slurm{options}", script.file_stem))
        ))?;
    }
    Ok(ExitStatus::Done)
}

/// What is printed while jobs go in. A reader that has gone away does not stop a launch half-way.
struct Report {
    json: bool,
    announced: bool,
}

impl Report {
    fn sent(&self, submission: &Submission) {
        self.bar(None);
        if !self.json {
            let _ = print(&words::sent_lines(&submission.prepared.plan, &submission.sent));
        }
        if submission.prepared.batches.len() >= 10 && io::stderr().is_terminal() {
            self.bar(Some((submission.jobs_sent(), submission.prepared.job_count())));
        }
    }

    /// Draws the progress bar, or with `None` removes it.
    fn bar(&self, progress: Option<(u64, u64)>) {
        if io::stderr().is_terminal() {
            let bar = progress.map(|(sent, total)| {
                format!("[{:<30}] {sent}/{total}", "#".repeat((sent * 30 / total) as usize))
            });
            let _ = write!(io::stderr(), "\r\x1b[K{}", bar.unwrap_or_default());
        }
    }

    /// Prints the launch object, once.
    fn announce(&mut self, submission: &Submission) -> io::Result<()> {
        match self.json && !std::mem::replace(&mut self.announced, true) {
            true => json::print(&Launch::new(
                Some(submission.run()),
                &submission.prepared,
                &submission.sent,
            )),
            false => Ok(()),
        }
    }
}
