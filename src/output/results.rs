//! A run's results as CSV, with a row for each job.

use std::collections::HashSet;

use anyhow::Result;

use super::runs;
use crate::insight::health::{Health, MetricOrder, Which};
use crate::model::job::Job;
use crate::session::questions::{ArrayDetail, RunDetail};
use crate::text::printable;

const OWN_COLUMNS: [&str; 7] =
    ["job", "node", "command", "task", "gpus", "state", "elapsed_seconds"];

/// One job of a run or of an array.
struct ResultRow<'a> {
    job: Option<&'a Job>,
    /// What tells it from the others, by heading.
    traits: Vec<(String, String)>,
    state: &'a str,
    health: Option<&'a Health>,
}

pub fn of_run(detail: &RunDetail, order: Option<&MetricOrder>) -> Result<String> {
    let status = &detail.status;
    let plan = &status.run.header.plan;
    let mut rows = Vec::new();
    for item in &status.items {
        let mut traits = Vec::new();
        if let Some(node) = plan.node_name(item.spec) {
            traits.push(("node".into(), node.into()));
        } else if plan.settings.commands.len() > 1 {
            traits.push(("command".into(), plan.specs[item.spec].command.clone()));
        }
        for (name, value) in item.point.iter().flat_map(|&point| plan.values(item.spec, point)) {
            let prefix = if OWN_COLUMNS.contains(&name) { "param." } else { "" };
            traits.push((format!("{prefix}{name}"), value.into()));
        }
        traits.push(("gpus".into(), or_empty(status.gpus(item))));
        let job = item.job();
        let health = job.and_then(|job| detail.health.health(job));
        rows.push(ResultRow { job, traits, state: runs::state_word(item), health });
    }
    write(rows, order)
}

pub fn of_array(array: &ArrayDetail, order: Option<&MetricOrder>) -> Result<String> {
    let rows = array.rows.iter().map(|job| ResultRow {
        job: Some(job),
        traits: vec![
            ("task".into(), or_empty(job.id.task_index())),
            ("gpus".into(), or_empty(job.resources.gpus)),
        ],
        state: job.word(),
        health: array.health.health(job),
    });
    write(rows.collect(), order)
}

fn write(mut rows: Vec<ResultRow<'_>>, order: Option<&MetricOrder>) -> Result<String> {
    let traits = distinct(rows.iter().flat_map(|row| &row.traits).map(|(name, _)| name));
    let metrics = rows.iter().filter_map(|row| row.health).flat_map(|health| &health.metrics);
    let metrics = distinct(metrics.map(|metric| &metric.name));
    let best = order.filter(|order| order.which == Which::Best);
    if let Some(order) = order {
        rows.sort_by_cached_key(|row| order.key(row.health));
    }

    let mut headings =
        [&["job".into()], &traits[..], &["state".into(), "elapsed_seconds".into()]].concat();
    let best_heading = best.map(|order| format!("best_{}", order.name));
    for name in &metrics {
        let is_taken = headings.contains(name) || best_heading.as_ref() == Some(name);
        headings.push(if is_taken { format!("metric.{name}") } else { name.clone() });
    }
    headings.extend(best_heading);
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(headings.iter().map(|heading| harmless(heading)))?;
    for ResultRow { job, traits: own, state, health } in &rows {
        let mut cells = vec![or_empty(job.map(|job| &job.id))];
        for name in &traits {
            cells.push(or_empty(own.iter().find(|(own, _)| own == name).map(|(_, value)| value)));
        }
        let ran = job.and_then(runs::time_run);
        cells.extend([(*state).to_owned(), or_empty(ran.map(|time| time.as_secs()))]);
        for name in &metrics {
            let mut own = health.iter().flat_map(|health| &health.metrics);
            let metric = own.find(|metric| metric.name == *name);
            cells.push(or_empty(metric.map(|metric| &metric.latest)));
        }
        cells.extend(best.map(|order| or_empty(order.value(*health))));
        writer.write_record(cells.iter().map(|cell| harmless(cell)))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

fn distinct<'a>(names: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut seen = HashSet::new();
    names.filter(|name| seen.insert(*name)).cloned().collect()
}

fn or_empty(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// Spells out control characters, and puts an apostrophe before what a spreadsheet would run as a
/// formula.
fn harmless(cell: &str) -> String {
    let text = printable(cell);
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula && text.parse::<f64>().is_err() { format!("'{text}") } else { text.into_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_formula_becomes_text_and_a_number_stays_one() {
        for (cell, written) in [
            ("=1+1", "'=1+1"),
            (" @SUM(A1)", "' @SUM(A1)"),
            ("--fast", "'--fast"),
            ("\t=A1", "\\t=A1"),
            ("-1e-3", "-1e-3"),
            ("a=b", "a=b"),
        ] {
            assert_eq!(harmless(cell), written);
        }
    }
}
