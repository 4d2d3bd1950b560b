//! Draws the edges of a pipeline in lanes, as git draws history, or else as indents.

use crate::plan::pipeline::PipelineNode;

/// Beyond these, lanes are harder to follow than a list.
const MOST_LANES: usize = 8;
const MOST_NODES: usize = 200;
const DEEPEST_INDENT: usize = 10;

/// Draws what stands before each node's name: its lanes, or else an indent.
pub fn margins(nodes: &[PipelineNode]) -> Vec<String> {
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
