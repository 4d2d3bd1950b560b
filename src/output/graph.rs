//! Draws a pipeline with a row for each node and its edges in lanes beside them, as git draws history.

use std::time::Duration;

use super::runs::standing;
use super::table::Align::{Capped, Left, Right};
use super::table::{Cell, Column, Table};
use super::{Abilities, describe};
use crate::config::Role;
use crate::insight::run::graph::longest_path;
use crate::insight::run::{RunItem, RunStatus};
use crate::model::job::Tally;
use crate::model::state::Phase;
use crate::model::units::brief;
use crate::plan::Plan;
use crate::plan::pipeline::PipelineNode;
use crate::text::{ascii, fit, plural, printable};

/// Beyond these, lanes are harder to follow than a list.
const MOST_LANES: usize = 8;
const MOST_NODES: usize = 200;
const DEEPEST_INDENT: usize = 10;
const NAMED: usize = 4;

/// What stands before each node's name.
fn margins(nodes: &[PipelineNode]) -> Vec<String> {
    lanes(nodes).unwrap_or_else(|| {
        let mut depths: Vec<usize> = Vec::new();
        for node in nodes {
            depths.push(node.parents.iter().map(|&parent| depths[parent] + 1).max().unwrap_or(0));
        }
        depths.into_iter().map(|depth| "  ".repeat(depth.min(DEEPEST_INDENT))).collect()
    })
}

/// A node's lane runs down to its last child. A line that only crosses a lane passes behind it.
fn lanes(nodes: &[PipelineNode]) -> Option<Vec<String>> {
    let mut last_child = vec![0; nodes.len()];
    for (index, node) in nodes.iter().enumerate() {
        node.parents.iter().for_each(|&parent| last_child[parent] = index);
    }
    let (mut lanes, mut rows, mut above) =
        ([None::<usize>; MOST_LANES], Vec::<String>::new(), None);
    for (index, node) in (nodes.len() <= MOST_NODES).then_some(nodes)?.iter().enumerate() {
        let is_parent =
            |lane: usize| lanes[lane].is_some_and(|owner| node.parents.contains(&owner));
        let ends = |lane: usize| lanes[lane].is_some_and(|owner| last_child[owner] == index);
        // A root right under another node would read as its child.
        let is_free = |&lane: &usize| {
            lanes[lane].is_none() && (above != Some(lane) || !node.parents.is_empty())
        };
        let own = (0..MOST_LANES).find(|&lane| ends(lane)).or((0..MOST_LANES).find(is_free))?;
        let joined = || (0..MOST_LANES).filter(|&lane| lane == own || is_parent(lane));
        let (left, right) = (joined().min()?, joined().max()?);
        let draw = |lane: usize| {
            let edge = usize::from(lane > left) + usize::from(lane == right);
            let mark = match lanes[lane] {
                _ if lane == own => '●',
                Some(_) if ends(lane) => ['╰', '┴', '╯'][edge],
                Some(_) if is_parent(lane) => ['├', '┼', '┤'][edge],
                Some(_) => '│',
                None if (left..right).contains(&lane) => '─',
                None => ' ',
            };
            [mark, if (left..right).contains(&lane) { '─' } else { ' ' }]
        };
        rows.push((0..MOST_LANES).flat_map(draw).collect::<String>().trim_end().to_owned());
        lanes = lanes.map(|owner| owner.filter(|&owner| last_child[owner] != index));
        (lanes[own], above) = ((last_child[index] > index).then_some(index), Some(own));
    }
    let width = rows.iter().map(|row| row.chars().count()).max()?;
    Some(rows.iter().map(|row| format!("{row:width$} ")).collect())
}

fn names(nodes: &[PipelineNode], indices: &[usize], joint: &str) -> String {
    let name = |index: &usize| fit(&nodes[*index].name, 40, '~').into_owned();
    let mut names: Vec<String> = indices.iter().take(NAMED).map(name).collect();
    if let Some(rest @ [.., last]) = indices.get(NAMED..) {
        names.extend((rest.len() > 1).then(|| format!("{} more", rest.len() - 1)));
        names.push(name(last));
    }
    names.join(joint)
}

pub struct Drawing {
    pub table: Table,
    /// Names the longest path, whose nodes have a `*`.
    pub caption: String,
}

impl Drawing {
    pub fn render(&self, abilities: Abilities) -> String {
        let text = format!("{}{}\n", self.table.render(abilities), printable(&self.caption));
        let plain = |c: char| match c {
            '●' => 'o',
            '\u{2500}'..='\u{257f}' => ascii(c.encode_utf8(&mut [0; 4])),
            _ => c,
        };
        if abilities.unicode { text } else { text.chars().map(plain).collect() }
    }
}

/// `times` is `None` for a node whose time nothing bounds.
fn draw(
    nodes: &[PipelineNode],
    times: &[Option<Duration>],
    is_final: bool,
    columns: &'static [Column],
    cells: impl Fn(usize) -> Vec<Cell>,
) -> Drawing {
    let known: Vec<Duration> = times.iter().map(|time| time.unwrap_or_default()).collect();
    let (path, total) = longest_path(nodes, &known);
    let row = |(index, margin): (usize, String)| {
        let mark = if path.binary_search(&index).is_ok() { " *" } else { "" };
        let name = Cell::from(format!("{margin}{}{mark}", fit(&nodes[index].name, 48, '~')));
        std::iter::once(name).chain(cells(index)).collect()
    };
    let length = match (times.contains(&None), is_final) {
        (true, _) => "as far as times are known".to_owned(),
        (_, true) => brief(total),
        (_, false) => format!("at most {} of running", brief(total)),
    };
    Drawing {
        table: Table { columns, rows: margins(nodes).into_iter().enumerate().map(row).collect() },
        caption: format!("* longest path, {length}: {}", names(nodes, &path, " > ")),
    }
}

pub fn of_plan(plan: &Plan) -> Option<Drawing> {
    let nodes = &plan.pipeline()?.nodes;
    let limits: Vec<_> = plan.specs.iter().map(|spec| Some(spec.time?.duration())).collect();
    let columns = &[Column("NODE", Left, 0), Column("AFTER", Left, 0)];
    Some(draw(nodes, &limits, false, columns, |index| {
        vec![names(nodes, &nodes[index].parents, ", ").into()]
    }))
}

pub fn of_run(status: &RunStatus) -> Option<Drawing> {
    let plan = &status.run.header.plan;
    let (nodes, rows) = (&plan.pipeline()?.nodes, status.grid());
    let is_over = |item: &RunItem| {
        item.skipped_for.is_some() || item.job().is_some_and(|job| job.is_finished())
    };
    let time = |item: &&RunItem| match item.job() {
        _ if item.skipped_for.is_some() => Some(Duration::ZERO),
        Some(job) if job.is_finished() => job.elapsed,
        _ => Some(status.spec(item).time?.duration()),
    };
    let times: Vec<Option<Duration>> = rows
        .iter()
        .map(|items| {
            items.iter().map(time).try_fold(Duration::ZERO, |most, time| Some(most.max(time?)))
        })
        .collect();
    let columns = &[
        Column("NODE", Left, 0),
        Column("STATE", Left, 0),
        Column("TIME", Right, 0),
        Column("JOB", Capped, 2),
        Column("AFTER OR WHY", Left, 1),
    ];
    Some(draw(nodes, &times, status.items.iter().all(is_over), columns, |index| {
        node_cells(status, nodes, index, &rows[index])
    }))
}

fn node_cells(
    status: &RunStatus,
    nodes: &[PipelineNode],
    index: usize,
    items: &[&RunItem],
) -> Vec<Cell> {
    let urgency = [Role::Failed, Role::Warning, Role::Running, Role::Waiting, Role::Completed];
    let telling =
        items.iter().min_by_key(|item| urgency.iter().position(|role| *role == standing(item).1));
    let Some(item) = telling else { return vec![Cell::default(); 4] };
    let ((word, role), jobs) = (standing(item), || items.iter().filter_map(|item| item.job()));
    let slowest = jobs().filter(|_| item.skipped_for.is_none()).max_by_key(|job| job.elapsed);
    let id = item.job().map(|job| match items.len() {
        1 => job.id.to_string(),
        count => format!("{} ({})", job.id.base, plural(count as u64, "job")),
    });
    let tally: Tally = jobs().collect();
    let counts: Vec<String> =
        describe::counts(&tally).map(|(_, count, word)| format!("{count} {word}")).collect();
    let why = match (status.why_skipped(item), item.job()) {
        (Some(why), _) => why,
        _ if counts.len() > 1 => counts.join(", "),
        (_, Some(job)) if job.phase() == Phase::Failed || job.obstacle().is_some() => {
            describe::where_or_why(job)
        }
        _ => names(nodes, &nodes[index].parents, ", "),
    };
    let time = slowest.map(describe::time).unwrap_or_default();
    vec![Cell::text(word).role(role), time.into(), id.unwrap_or_default().into(), why.into()]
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
