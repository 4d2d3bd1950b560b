//! Finds the edges among a pipeline's nodes, and puts those that are to run in order.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap};
use std::path::{Path, PathBuf};

use super::PipelineNode;
use super::inputs::{self, NodeInput};
use crate::model::error::{BadRequest, FilePlace, bad_request};
use crate::plan::MOST_JOBS;
use crate::plan::node_files::RowSet;
use crate::text::did_you_mean;

/// Some words, and where they are written.
#[derive(Debug, Clone, Default)]
pub struct Mention {
    pub text: String,
    pub place: Option<FilePlace>,
}

/// A node before its edges are known.
#[derive(Debug, Clone)]
pub struct Draft {
    pub node: PipelineNode,
    pub after: Vec<Mention>,
    pub inputs: Vec<Mention>,
    pub outputs: Vec<Mention>,
}

impl Draft {
    /// Makes a problem this node's, at the line where some of its words are written.
    pub(super) fn blame(&self, mention: &Mention, problem: impl Into<BadRequest>) -> BadRequest {
        self.node.blame(problem.into().at(mention.place.clone()))
    }
}

/// The nodes to run: all of them, if both lists are empty.
#[derive(Debug, Default, Clone, clap::Args)]
pub struct Selection {
    /// Run only these nodes
    #[arg(long, value_name = "NODE", value_delimiter = ',')]
    pub only: Vec<String>,
    /// Run these nodes, and all that come after them
    #[arg(long, value_name = "NODE", value_delimiter = ',')]
    pub from: Vec<String>,
}

/// The chosen nodes in order, and the inputs that none of them makes, each with the error to give
/// if it is not there.
pub struct Linked {
    pub nodes: Vec<PipelineNode>,
    pub needed: Vec<(PathBuf, BadRequest)>,
    /// For each of `nodes`.
    pub inputs: Vec<NodeInputs>,
}

/// The files that a node reads, by its points. Those under `None` are read at every point.
pub type NodeInputs = HashMap<Option<u32>, Vec<PathBuf>>;

/// How much of a parent a job waits for. Of two edges between the same nodes, the greater holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Edge {
    SameRow,
    Whole,
}

type Edges = BTreeMap<usize, Edge>;

fn add_edge(edges: &mut Edges, parent: usize, edge: Edge) {
    let known = edges.entry(parent).or_insert(edge);
    *known = edge.max(*known);
}

/// Finds the edges among the nodes, and puts the chosen ones in order. Paths are taken from
/// `folder`, which is absolute.
pub fn link(
    drafts: Vec<Draft>,
    sets: &[RowSet],
    selection: &Selection,
    folder: &Path,
) -> Result<Linked, BadRequest> {
    let jobs = drafts.iter().map(|draft| draft.node.settings.points()).fold(0, u64::saturating_add);
    if jobs > MOST_JOBS {
        return Err(bad_request!(
            "the pipeline has more than {MOST_JOBS} jobs, which is the limit"
        ));
    }
    let graph = DraftGraph::of(&drafts, sets, folder)?;
    let order = graph.order()?;
    let chosen = graph.chosen(selection, &order)?;
    let nodes = graph.nodes(&order, &chosen);
    let needed = graph.needed(&chosen, folder);
    let mut inputs = vec![NodeInputs::new(); drafts.len()];
    for NodeInput { reader: (node, point), path, .. } in graph.inputs {
        inputs[node].entry(point).or_default().push(path);
    }
    let listed = order.into_iter().filter(|&node| chosen[node]);
    let inputs = listed.map(|node| std::mem::take(&mut inputs[node])).collect();
    Ok(Linked { nodes, needed, inputs })
}

/// The drafts and the edges among them. A node is known by its index in `drafts`.
struct DraftGraph<'a> {
    drafts: &'a [Draft],
    names: NodeNames<'a>,
    parents: Vec<Edges>,
    inputs: Vec<NodeInput<'a>>,
}

impl<'a> DraftGraph<'a> {
    /// Makes each node a child of those that it names in `after`, and of those that make its inputs.
    fn of(drafts: &'a [Draft], sets: &[RowSet], folder: &Path) -> Result<Self, BadRequest> {
        let names = NodeNames::of(drafts)?;
        let inputs = inputs::of(drafts, sets, folder)?;
        let usual_edge = |child: usize, parent: usize| {
            let set = &drafts[child].node.for_each;
            if set.is_some() && *set == drafts[parent].node.for_each {
                Edge::SameRow
            } else {
                Edge::Whole
            }
        };
        let mut parents = vec![Edges::new(); drafts.len()];
        for (index, draft) in drafts.iter().enumerate() {
            for name in &draft.after {
                let parent =
                    names.find(&name.text).map_err(|problem| draft.blame(name, problem))?;
                add_edge(&mut parents[index], parent, usual_edge(index, parent));
            }
        }
        for NodeInput { reader: (child, point), maker, .. } in &inputs {
            if let Some((parent, made_at)) = *maker {
                let edge = if made_at == *point { usual_edge(*child, parent) } else { Edge::Whole };
                add_edge(&mut parents[*child], parent, edge);
            }
        }
        Ok(Self { drafts, names, parents, inputs })
    }

    /// Puts the nodes in the order of the file, as far as the edges allow.
    fn order(&self) -> Result<Vec<usize>, BadRequest> {
        let mut children = vec![Vec::new(); self.parents.len()];
        for (child, parents) in self.parents.iter().enumerate() {
            for &parent in parents.keys() {
                children[parent].push(child);
            }
        }
        let mut parents_left: Vec<usize> = self.parents.iter().map(Edges::len).collect();
        let mut ready: BinaryHeap<_> =
            (0..parents_left.len()).filter(|&node| parents_left[node] == 0).map(Reverse).collect();
        let mut order = Vec::new();
        while let Some(Reverse(node)) = ready.pop() {
            order.push(node);
            for &child in &children[node] {
                parents_left[child] -= 1;
                if parents_left[child] == 0 {
                    ready.push(Reverse(child));
                }
            }
        }
        let Some(cycle) = self.cycle(&parents_left) else { return Ok(order) };
        let names: Vec<&str> =
            cycle.iter().map(|&node| self.drafts[node].node.name.as_str()).collect();
        Err(self.drafts[cycle[0]].node.blame(format!("it is in a cycle: {}", names.join(" -> "))))
    }

    /// Finds a cycle among the nodes that could not be put in order, with its first node again at
    /// its end. Each such node has such a parent, so walking up must come round.
    fn cycle(&self, parents_left: &[usize]) -> Option<Vec<usize>> {
        let mut walk = Vec::new();
        let mut step_of = HashMap::new();
        let mut node = parents_left.iter().position(|&count| count > 0)?;
        loop {
            walk.push(node);
            if let Some(first) = step_of.insert(node, walk.len() - 1) {
                return Some(walk[first..].iter().rev().copied().collect());
            }
            node = self.parents[node].keys().copied().find(|&parent| parents_left[parent] > 0)?;
        }
    }

    /// Says for each node whether it is to run.
    fn chosen(&self, selection: &Selection, order: &[usize]) -> Result<Vec<bool>, BadRequest> {
        let Selection { only, from } = selection;
        let mut chosen = vec![only.is_empty() && from.is_empty(); self.drafts.len()];
        for name in from {
            chosen[self.names.find_for_option(name, "from")?] = true;
        }
        for &node in order {
            chosen[node] |= self.parents[node].keys().any(|&parent| chosen[parent]);
        }
        for name in only {
            chosen[self.names.find_for_option(name, "only")?] = true;
        }
        Ok(chosen)
    }

    /// Lists the chosen nodes, with their parents as indices in that list. A node that is left out
    /// passes its own parents on, so that the order of the others holds.
    fn nodes(&self, order: &[usize], chosen: &[bool]) -> Vec<PipelineNode> {
        // For each draft, the listed nodes that its children must wait for.
        let mut stand_ins = vec![Edges::new(); self.drafts.len()];
        let mut nodes = Vec::new();
        for &index in order {
            let mut before = Edges::new();
            for (&parent, &edge) in &self.parents[index] {
                for (&listed, &further) in &stand_ins[parent] {
                    add_edge(&mut before, listed, edge.max(further));
                }
            }
            if chosen[index] {
                stand_ins[index] = Edges::from([(nodes.len(), Edge::SameRow)]);
                let Draft { node, outputs, .. } = &self.drafts[index];
                let by_row = before.iter().filter(|(_, edge)| **edge == Edge::SameRow);
                nodes.push(PipelineNode {
                    parents: before.keys().copied().collect(),
                    row_parents: by_row.map(|(parent, _)| *parent).collect(),
                    outputs: outputs.iter().map(|output| output.text.clone()).collect(),
                    ..node.clone()
                });
            } else {
                stand_ins[index] = before;
            }
        }
        nodes
    }

    fn needed(&self, chosen: &[bool], folder: &Path) -> Vec<(PathBuf, BadRequest)> {
        let mut needed = Vec::new();
        for NodeInput { reader: (reader, _), path, mention, maker } in &self.inputs {
            if !chosen[*reader] {
                continue;
            }
            let why = match *maker {
                Some((maker, _)) if chosen[maker] => continue,
                Some((maker, _)) => {
                    format!("{:?}, which makes it, is left out", self.drafts[maker].node.name)
                }
                None => "no node makes it".to_owned(),
            };
            let shown = path.strip_prefix(folder).unwrap_or(path);
            let problem = format!("its input {shown:?} does not exist, and {why}");
            needed.push((path.clone(), self.drafts[*reader].blame(mention, problem)));
        }
        needed
    }
}

/// Each node's index, by its name.
struct NodeNames<'a>(HashMap<&'a str, usize>);

impl<'a> NodeNames<'a> {
    fn of(drafts: &'a [Draft]) -> Result<Self, BadRequest> {
        let mut names = HashMap::new();
        for (index, Draft { node, .. }) in drafts.iter().enumerate() {
            if let Some(first) = names.insert(node.name.as_str(), index) {
                let place = match &drafts[first].node.place {
                    Some(place) => place.to_string(),
                    None => "another node".to_owned(),
                };
                return Err(
                    node.blame(format!("the name is repeated; it is first used at {place}"))
                );
            }
        }
        Ok(Self(names))
    }

    fn find(&self, name: &str) -> Result<usize, BadRequest> {
        self.0.get(name).copied().ok_or_else(|| {
            bad_request!("there is no node {name:?}{}", did_you_mean(name, self.0.keys().copied()))
        })
    }

    fn find_for_option(&self, name: &str, option: &str) -> Result<usize, BadRequest> {
        self.find(name).map_err(|problem| problem.about(&format!("--{option}")).of_option(option))
    }
}
