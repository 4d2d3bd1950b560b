//! Draws a pipeline with a row for each node and its edges in lanes beside them, as git draws history.

use std::time::Duration;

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

/// Beyond these, lanes are harder to follow than a list.
const MOST_LANES: usize = 8;
const MOST_NODES: usize = 200;
const DEEPEST_INDENT: usize = 10;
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
    let nodes = &plan.pipeline().filter(|pipeline| !pipeline.nodes.is_empty())?.nodes;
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

/// Draws what stands before each node's name: its lanes, or else an indent.
fn margins(nodes: &[PipelineNode]) -> Vec<String> {
    lanes(nodes).unwrap_or_else(|| indents(nodes))
}

fn indents(nodes: &[PipelineNode]) -> Vec<String> {
    let mut depths: Vec<usize> = Vec::new();
    for node in nodes {
        depths.push(node.parents.iter().map(|&parent| depths[parent] + 1).max().unwrap_or(0));
    }
    depths.into_iter().map(|depth| "  ".repeat(depth.min(DEEPEST_INDENT))).collect()
}

/// Draws the edges in lanes, unless there are too many of them or of the nodes.
fn lanes(nodes: &[PipelineNode]) -> Option<Vec<String>> {
    if nodes.len() > MOST_NODES {
        return None;
    }
    let mut lanes = Lanes::new(nodes);
    let mut rows = Vec::new();
    for (index, node) in nodes.iter().enumerate() {
        let own = lanes.choose(index, node)?;
        rows.push(lanes.draw(index, node, own));
        lanes.advance(index, own);
    }
    let width = rows.iter().map(|row| row.chars().count()).max()?;
    Some(rows.iter().map(|row| format!("{row:width$} ")).collect())
}

/// The lanes as they come down to the next row. A lane is a vertical line that runs from a node,
/// its owner, to that node's last child.
struct Lanes {
    owners: [Option<usize>; MOST_LANES],
    /// The last child of each node, if it has any.
    last_child: Vec<Option<usize>>,
    /// The lane of the node in the row above.
    above: Option<usize>,
}

impl Lanes {
    fn new(nodes: &[PipelineNode]) -> Self {
        let mut last_child = vec![None; nodes.len()];
        for (index, node) in nodes.iter().enumerate() {
            for &parent in &node.parents {
                last_child[parent] = Some(index);
            }
        }
        Self { owners: [None; MOST_LANES], last_child, above: None }
    }

    fn ends_at(&self, lane: usize, index: usize) -> bool {
        self.owners[lane].is_some_and(|owner| self.last_child[owner] == Some(index))
    }

    fn leads_to(&self, lane: usize, node: &PipelineNode) -> bool {
        self.owners[lane].is_some_and(|owner| node.parents.contains(&owner))
    }

    /// Finds a lane for the node at `index`: one that ends at it, or else a free one.
    fn choose(&self, index: usize, node: &PipelineNode) -> Option<usize> {
        if let Some(lane) = (0..MOST_LANES).find(|&lane| self.ends_at(lane, index)) {
            return Some(lane);
        }
        // A root right under another node would read as its child.
        let avoided = if node.parents.is_empty() { self.above } else { None };
        (0..MOST_LANES).find(|&lane| self.owners[lane].is_none() && Some(lane) != avoided)
    }

    /// Draws the node in its `own` lane, with a line across to those of its parents. That line
    /// passes behind any lane that it only crosses.
    fn draw(&self, index: usize, node: &PipelineNode, own: usize) -> String {
        let parents = (0..MOST_LANES).filter(|&lane| self.leads_to(lane, node));
        let left = parents.clone().fold(own, usize::min);
        let right = parents.fold(own, usize::max);
        let mut row = String::new();
        for lane in 0..MOST_LANES {
            let across = if (left..right).contains(&lane) { '─' } else { ' ' };
            let junction = |at_left, between, at_right| {
                if lane == left {
                    at_left
                } else if lane == right {
                    at_right
                } else {
                    between
                }
            };
            let mark = if lane == own {
                '●'
            } else if self.ends_at(lane, index) {
                junction('╰', '┴', '╯')
            } else if self.leads_to(lane, node) {
                junction('├', '┼', '┤')
            } else if self.owners[lane].is_some() {
                '│'
            } else {
                across
            };
            row.extend([mark, across]);
        }
        row.truncate(row.trim_end().len());
        row
    }

    /// Frees the lanes that end at the node at `index`, and starts its own if it has children.
    fn advance(&mut self, index: usize, own: usize) {
        for lane in 0..MOST_LANES {
            if self.ends_at(lane, index) {
                self.owners[lane] = None;
            }
        }
        if self.last_child[index].is_some() {
            self.owners[own] = Some(index);
        }
        self.above = Some(own);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::pipeline::tests::nodes;

    fn drawn(graph: &str) -> Vec<String> {
        let nodes = nodes(graph);
        margins(&nodes).into_iter().zip(nodes).map(|(margin, node)| margin + &node.name).collect()
    }

    #[test]
    fn a_crossing_is_told_from_a_junction() {
        assert_eq!(
            drawn("a, b ^a, c ^a, d ^a ^b, e ^b ^c ^d, f"),
            ["●     a", "├─●   b", "├─│─● c", "●─┤ │ d", "●─┴─╯ e", "  ●   f"]
        );
    }

    #[test]
    fn a_graph_too_wide_to_draw_is_an_indented_list() {
        let sides: String = (0..12).map(|side| format!("s{side} ^a, ")).collect();
        let all: String = (0..12).map(|side| format!(" ^s{side}")).collect();
        let rows = drawn(&format!("a, {sides}z{all}"));
        assert_eq!([&rows[0], &rows[1], &rows[13]], ["a", "  s0", "    z"]);
    }
}
