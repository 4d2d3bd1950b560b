//! `slurmtop runs`

use anyhow::{Result, bail};
use clap::{ArgGroup, Args};

use super::context::{Context, noted};
use crate::insight::health::{Best, MetricOrder, Which};
use crate::insight::run::{self, MoreResources};
use crate::model::error::bad_request;
use crate::model::exit_status::ExitStatus;
use crate::output::json::runs::{Run, Runs};
use crate::output::runs as words;
use crate::output::{Abilities, dask, graph, health, note, print, results, section};
use crate::plan::points::RandomSearch;
use crate::session::questions::{ArrayDetail, RunDetail, Subject, WantedMetrics};
use crate::text::printable;

/// Each run that is listed may cost a call to accounting.
const LISTED: usize = 30;

/// The options of `runs`.
#[derive(Debug, Args)]
#[command(group(ArgGroup::new("ranked").args(["metric", "best"]).multiple(true)))]
pub struct RunsArgs {
    /// A run's id, its name, or `last`; or the id of any array
    pub run: Option<String>,
    /// List every run, not only the latest
    #[arg(short, long)]
    all: bool,
    /// Show each job's latest value of this, such as loss, with the best first
    #[arg(long, value_name = "NAME", requires = "run")]
    metric: Option<String>,
    /// Rank by each job's best value in place of its latest [default metric: the logs' first]
    #[arg(long, requires = "run")]
    best: bool,
    /// Take the highest value of the metric for the best, whatever its name
    #[arg(long, requires = "ranked", conflicts_with = "minimize")]
    maximize: bool,
    /// Take the lowest value of the metric for the best, whatever its name
    #[arg(long, requires = "ranked")]
    minimize: bool,
    /// Print a row for each job, with its parameters, state, time and metrics
    #[arg(long, requires = "run")]
    csv: bool,
}

pub async fn run(context: &Context, args: &RunsArgs) -> Result<ExitStatus> {
    let Some(word) = &args.run else { return list(context, args.all).await };
    if args.csv && context.json {
        bail!(bad_request!("give only one of --csv and --json").of_option("csv"));
    }
    let subject = context.meaning(word).await?.subject;
    let order = order(context, args, &subject).await?;
    let order = order.as_ref();
    let metrics = match order {
        Some(order) => WantedMetrics::Including(order),
        None if context.json || args.csv => WantedMetrics::All,
        None => WantedMetrics::None,
    };
    match &subject {
        Subject::Run(id) => {
            let detail = noted(context.session.run_detail(id, metrics).await?);
            if context.json {
                context.print_json(&Runs { runs: vec![Run::in_full(&detail, order)] })?;
            } else if args.csv {
                print(&results::of_run(&detail, order)?)?;
            } else {
                print(&text(&detail, order))?;
            }
        }
        Subject::Job(id) => {
            let array = noted(context.session.array_detail(id, metrics).await?);
            if context.json {
                context.print_json(&Runs { runs: vec![Run::of_array(&array, order)] })?;
            } else if args.csv {
                print(&results::of_array(&array, order)?)?;
            } else {
                print(&array_text(&array, order))?;
            }
        }
    }
    Ok(ExitStatus::Done)
}

async fn list(context: &Context, all: bool) -> Result<ExitStatus> {
    let session = &context.session;
    let listed = noted(session.runs(if all { usize::MAX } else { LISTED }).await?);
    if !context.json {
        let rows: Vec<_> =
            listed.iter().rev().map(|(id, status)| (id.as_str(), status.as_ref())).collect();
        print(&words::list(&rows, session.zone(), session.now()).render(Abilities::detect()))?;
        return Ok(ExitStatus::Done);
    }
    let mut runs = Vec::new();
    for (_, status) in &listed {
        match status {
            Ok(status) => runs.push(status.into()),
            Err(why) => note(&why.to_string()),
        }
    }
    context.print_json(&Runs { runs })?;
    Ok(ExitStatus::Done)
}

/// Turns the options that rank jobs into an order.
async fn order(
    context: &Context,
    args: &RunsArgs,
    subject: &Subject,
) -> Result<Option<MetricOrder>> {
    let name = match &args.metric {
        Some(name) => name.clone(),
        None if args.best => context.session.first_metric(subject).await?,
        None => return Ok(None),
    };
    let chosen = if args.maximize {
        Some(Best::Highest)
    } else if args.minimize {
        Some(Best::Lowest)
    } else {
        None
    };
    let which = if args.best { Which::Best } else { Which::Latest };
    Ok(Some(MetricOrder { which, ..MetricOrder::new(&name, chosen) }))
}

fn array_text(array: &ArrayDetail, order: Option<&MetricOrder>) -> String {
    let table = words::tasks(array, order).render(Abilities::detect());
    let mut text = format!("{}\n{table}", printable(&words::array_title(array)));
    for line in
        [order.map(health::ranking), words::by_cause(&array.failures, None)].into_iter().flatten()
    {
        text += &format!("\n{}\n", printable(&line));
    }
    text
}

fn text(detail: &RunDetail, order: Option<&MetricOrder>) -> String {
    let RunDetail { status, failures, .. } = detail;
    let id = &status.run.id;
    let header = &status.run.header;
    let title = format!(
        "Run {id} ({}), from {}: {}",
        header.plan.name(),
        header.origin.folder.display(),
        words::progress(status)
    );
    let mut text = format!("{}\n{}", printable(&title), tables(detail, order).join("\n"));
    if let Some(order) = order {
        text += &format!("\n{}\n", printable(&health::ranking(order)));
    }
    if let Some(RandomSearch { ranges, seed }) = &header.plan.settings.search {
        let ranges = ranges.join(" ");
        text += &format!("\nLast drawn from {}, with --random-seed {seed}.\n", printable(&ranges));
    }
    let scaling = run::scaling(status);
    if !scaling.is_empty() {
        text += &format!("\n{}", words::scaling_table(&scaling).render(Abilities::detect()));
    }
    let more = MoreResources::of(status).map(|more| more.to_string());
    for advice in [words::by_cause(failures, Some(id)), more].into_iter().flatten() {
        let advice = section::aim(&advice);
        text += &format!("\n{}\n", printable(&advice));
    }
    text
}

/// As far as the run has them: a Dask cluster's counts, a pipeline's graph, and the jobs.
fn tables(
    RunDetail { status, health, .. }: &RunDetail,
    order: Option<&MetricOrder>,
) -> Vec<String> {
    let mut tables = Vec::new();
    if let Some(report) = &status.run.dask {
        let lines = dask::lines(report, status.read).into_iter();
        tables.push(lines.map(|line| format!("{}\n", printable(&line))).collect());
    }
    if let Some(graph) = graph::of_run(status) {
        tables.push(graph.render(Abilities::detect()));
    }
    let items = words::items(status, order, |job| health.health(job));
    if !items.rows.is_empty() {
        tables.push(items.render(Abilities::detect()));
    }
    tables.retain(|table| !table.is_empty());
    tables
}
