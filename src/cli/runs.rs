//! `slurmtop runs`

use anyhow::Result;

use super::context::{Context, noted};
use crate::insight::health::{Best, MetricOrder};
use crate::insight::run::{self, MoreResources};
use crate::model::exit_status::ExitStatus;
use crate::model::id::JobId;
use crate::output::json::runs::{Run, Runs};
use crate::output::runs as words;
use crate::output::{Abilities, dask, graph, health, note, print};
use crate::session::questions::{Metrics, RunDetail, Subject};
use crate::text::printable;

/// Each run that is listed may cost a call to accounting.
const LISTED: usize = 30;

pub async fn list(context: &Context, all: bool) -> Result<ExitStatus> {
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

/// Turns `--metric`, `--maximize` and `--minimize` into an order.
pub fn order(name: &str, maximize: bool, minimize: bool) -> MetricOrder {
    let chosen = match (maximize, minimize) {
        (true, _) => Some(Best::Highest),
        (_, true) => Some(Best::Lowest),
        _ => None,
    };
    MetricOrder::new(name, chosen)
}

pub async fn show(
    context: &Context,
    word: &str,
    order: Option<&MetricOrder>,
) -> Result<ExitStatus> {
    let metrics = match order {
        Some(order) => Metrics::Including(&order.name),
        None if context.json => Metrics::All,
        None => Metrics::None,
    };
    let id = match context.meaning(word).await?.subject {
        Subject::Run(id) => id,
        Subject::Job(id) => return show_array(context, &id, metrics, order).await,
    };
    let detail = noted(context.session.run_detail(&id, metrics).await?);
    if context.json {
        context.print_json(&Runs { runs: vec![Run::in_full(&detail, order)] })?;
    } else {
        print(&text(&detail, order))?;
    }
    Ok(ExitStatus::Done)
}

async fn show_array(
    context: &Context,
    id: &JobId,
    metrics: Metrics<'_>,
    order: Option<&MetricOrder>,
) -> Result<ExitStatus> {
    let array = noted(context.session.array_detail(id, metrics).await?);
    if context.json {
        context.print_json(&Runs { runs: vec![Run::of_array(&array, order)] })?;
        return Ok(ExitStatus::Done);
    }
    let table = words::tasks(&array, order).render(Abilities::detect());
    let mut text = format!("{}\n{table}", printable(&words::array_title(&array)));
    for line in
        [order.map(health::ranking), words::by_cause(&array.failures, None)].into_iter().flatten()
    {
        text += &format!("\n{}\n", printable(&line));
    }
    print(&text)?;
    Ok(ExitStatus::Done)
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
    let scaling = run::scaling(status);
    if !scaling.is_empty() {
        text += &format!("\n{}", words::scaling_table(&scaling).render(Abilities::detect()));
    }
    let more = MoreResources::of(status).map(|more| more.to_string());
    for advice in [words::by_cause(failures, Some(id)), more].into_iter().flatten() {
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
