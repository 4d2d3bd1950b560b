//! Draws a pipeline as a table, with a row for each node and its edges beside them.

mod margins;

use std::time::Duration;

use self::margins::margins;
use super::table::Align::{Capped, Left, Right};
use super::table::{Cell, Column, Table};
use super::{Abilities, describe, runs};
use crate::insight::run::graph::longest_path;
use crate::insight::run::{RunItem, RunStatus};
use crate::model::job::{Job, Tally};
use crate::model::state::Phase;
use crate::model::units::brief;
use crate::plan::Plan;
use crate::plan::pipeline::PipelineNode;
use crate::text::{ascii, fit, plural, printable};

/// A list of nodes names this many, and then only its last.
const NAMED: usize = 4;

/// A pipeline as a table, with the graph in its first column.
pub struct Drawing {
    pub table: Table,
    /// Names the longest path, whose nodes have a `*`.
    pub caption: String,
}

impl Drawing {
    pub fn render(&self, abilities: Abilities) -> String {
        let text = format!("{}{}\n", self.table.render(abilities), printable(&self.caption));
        if abilities.unicode { text } else { text.chars().map(without_line_drawing).collect() }
    }
}

/// Replaces the graph's own characters with ASCII, and leaves those of users' names.
fn without_line_drawing(c: char) -> char {
    match c {
        '●' => 'o',
        '\u{2500}'..='\u{257f}' => ascii(c.encode_utf8(&mut [0; 4])),
        _ => c,
    }
}

/// What the times of a pipeline's nodes stand for.
#[derive(Debug, Clone, Copy)]
enum NodeTimes {
    /// Every node is over, and they are how long each took.
    Final,
    /// Some are time limits.
    AtMost,
}

/// Draws a plan that has not been launched, if it is a pipeline.
pub fn of_plan(plan: &Plan) -> Option<Drawing> {
    let nodes = &plan.pipeline()?.nodes;
    if nodes.is_empty() {
        return None;
    }
    let limits: Vec<_> = plan.specs.iter().map(|spec| Some(spec.time?.duration())).collect();
    let columns = &[Column("NODE", Left, 0), Column("AFTER", Left, 0)];
    Some(draw(nodes, &limits, NodeTimes::AtMost, columns, |index| {
        let PipelineNode { parents, row_parents, .. } = &nodes[index];
        let how = if !parents.is_empty() && parents == row_parents { ", row by row" } else { "" };
        vec![(names(nodes, parents, ", ") + how).into()]
    }))
}

/// Draws a run with the state of each node, if it is a pipeline.
pub fn of_run(status: &RunStatus) -> Option<Drawing> {
    let nodes = &status.run.header.plan.pipeline()?.nodes;
    let rows = status.grid();
    let times: Vec<_> = rows.iter().map(|items| node_time(status, items)).collect();
    let kind = if status.items.iter().all(is_over) { NodeTimes::Final } else { NodeTimes::AtMost };
    let columns = &[
        Column("NODE", Left, 0),
        Column("STATE", Left, 0),
        Column("TIME", Right, 0),
        Column("JOB", Capped, 2),
        Column("AFTER OR WHY", Left, 1),
    ];
    Some(draw(nodes, &times, kind, columns, |index| node_cells(status, nodes, index, &rows[index])))
}

fn is_over(item: &RunItem) -> bool {
    item.skipped_for.is_some() || item.job().is_some_and(Job::is_finished)
}

/// Returns the longest that any of a node's `items` took or may take, if that is known of all.
fn node_time(status: &RunStatus, items: &[&RunItem]) -> Option<Duration> {
    let mut longest = Duration::ZERO;
    for item in items.iter().filter(|item| item.skipped_for.is_none()) {
        let time = match item.job() {
            Some(job) if job.is_finished() => job.elapsed?,
            _ => status.spec(item).time?.duration(),
        };
        longest = longest.max(time);
    }
    Some(longest)
}

/// Draws `nodes`, each followed by its `cells`. A time is `None` if nothing bounds it.
fn draw(
    nodes: &[PipelineNode],
    times: &[Option<Duration>],
    kind: NodeTimes,
    columns: &'static [Column],
    cells: impl Fn(usize) -> Vec<Cell>,
) -> Drawing {
    let known: Vec<Duration> = times.iter().map(|time| time.unwrap_or_default()).collect();
    let (path, total) = longest_path(nodes, &known);
    let mut rows = Vec::with_capacity(nodes.len());
    for (index, margin) in margins(nodes).into_iter().enumerate() {
        let mark = if path.binary_search(&index).is_ok() { " *" } else { "" };
        let name = Cell::from(format!("{margin}{}{mark}", fit(&nodes[index].name, 48, '~')));
        rows.push(std::iter::once(name).chain(cells(index)).collect());
    }
    let length = match kind {
        _ if times.contains(&None) => "as far as times are known".to_owned(),
        NodeTimes::Final => brief(total),
        NodeTimes::AtMost => format!("at most {} of running", brief(total)),
    };
    Drawing {
        table: Table { columns, rows },
        caption: format!("* longest path, {length}: {}", names(nodes, &path, " > ")),
    }
}

/// Names the nodes at `indices`. Those in the middle of a long list are only counted.
fn names(nodes: &[PipelineNode], indices: &[usize], joint: &str) -> String {
    let name = |index: &usize| fit(&nodes[*index].name, 40, '~').into_owned();
    let mut names: Vec<String> = indices.iter().take(NAMED).map(name).collect();
    if let Some([unnamed @ .., last]) = indices.get(NAMED..) {
        if !unnamed.is_empty() {
            names.push(format!("{} more", unnamed.len()));
        }
        names.push(name(last));
    }
    names.join(joint)
}

/// Returns the cells that follow the name of the node at `index`, whose jobs are `items`.
fn node_cells(
    status: &RunStatus,
    nodes: &[PipelineNode],
    index: usize,
    items: &[&RunItem],
) -> Vec<Cell> {
    let Some(item) = runs::most_urgent(items.iter().copied()) else {
        return vec![Cell::default(); 4];
    };
    let jobs = items.iter().filter_map(|item| item.job());
    let time = if item.skipped_for.is_none()
        && let Some(slowest) = jobs.clone().max_by_key(|job| job.elapsed)
    {
        describe::time(slowest)
    } else {
        String::new()
    };
    let id = match item.job() {
        None => String::new(),
        Some(job) if items.len() == 1 => job.id.to_string(),
        Some(job) => format!("{} ({})", job.id.base, plural(items.len() as u64, "job")),
    };
    let after_or_why = remark(status, item, &jobs.collect())
        .unwrap_or_else(|| names(nodes, &nodes[index].parents, ", "));
    vec![runs::state(item), time.into(), id.into(), after_or_why.into()]
}

/// Says why a node was skipped, how its jobs differ, or what is wrong with its most urgent `item`.
fn remark(status: &RunStatus, item: &RunItem, tally: &Tally) -> Option<String> {
    let counts = describe::count_phrases(tally);
    match status.why_skipped(item) {
        Some(why) if counts.len() > 1 => return Some(format!("{}: {why}", counts.join(", "))),
        None if counts.len() > 1 => return Some(counts.join(", ")),
        Some(why) => return Some(why),
        None => {}
    }
    let job = item.job()?;
    if job.phase() == Phase::Failed || job.obstacle().is_some() {
        return Some(describe::where_or_why(job));
    }
    None
}
