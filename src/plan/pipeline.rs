//! A pipeline: nodes that are each a launch of their own, and the order among them.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, HashMap};
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::settings::LaunchSettings;
use super::values::Param;
use super::{MOST_JOBS, Work};
use crate::model::error::{BadRequest, FilePlace, bad_request};
use crate::text::did_you_mean;

/// A named list of nodes, in which each comes after its parents. Node `i` becomes spec `i` of the plan.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pipeline {
    pub name: String,
    pub nodes: Vec<PipelineNode>,
}

/// One step of a pipeline: a launch that waits for its parents to complete.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PipelineNode {
    pub name: String,
    pub work: Work,
    pub settings: LaunchSettings,
    pub parents: Vec<usize>,
    /// Where it is written.
    pub place: Option<FilePlace>,
}

impl PipelineNode {
    /// Makes a problem this node's, at the line of its name unless a nearer one is known.
    pub fn blame(&self, problem: impl Into<BadRequest>) -> BadRequest {
        problem.into().about(&format!("node {:?}", self.name)).at(self.place.clone())
    }
}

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
    fn blame(&self, mention: &Mention, problem: impl Into<BadRequest>) -> BadRequest {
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
}

/// Finds the edges among the nodes, and puts the chosen ones in order. Paths are taken from
/// `folder`, which is absolute.
pub fn link(
    drafts: Vec<Draft>,
    selection: &Selection,
    folder: &Path,
) -> Result<Linked, BadRequest> {
    let jobs = drafts.iter().map(|draft| draft.node.settings.points()).fold(0, u64::saturating_add);
    if jobs > MOST_JOBS {
        return Err(bad_request!(
            "the pipeline has more than {MOST_JOBS} jobs, which is the limit"
        ));
    }
    let graph = DraftGraph::of(&drafts, folder)?;
    let order = graph.order()?;
    let chosen = graph.chosen(selection, &order)?;
    Ok(Linked { nodes: graph.nodes(&order, &chosen), needed: graph.needed(&chosen, folder) })
}

/// The drafts and the edges among them. A node is known by its index in `drafts`.
struct DraftGraph<'a> {
    drafts: &'a [Draft],
    names: NodeNames<'a>,
    parents: Vec<BTreeSet<usize>>,
    inputs: Vec<NodeInput<'a>>,
}

/// A file that a node reads.
struct NodeInput<'a> {
    reader: usize,
    path: PathBuf,
    mention: &'a Mention,
    /// The node that makes it, or makes a folder that holds it.
    maker: Option<usize>,
}

impl<'a> DraftGraph<'a> {
    /// Makes each node a child of those that it names in `after`, and of those that make its inputs.
    fn of(drafts: &'a [Draft], folder: &Path) -> Result<Self, BadRequest> {
        let names = NodeNames::of(drafts)?;
        let makers = makers(drafts, folder)?;
        let mut parents = vec![BTreeSet::new(); drafts.len()];
        let mut inputs = Vec::new();
        for (index, draft) in drafts.iter().enumerate() {
            for name in &draft.after {
                let parent =
                    names.find(&name.text).map_err(|problem| draft.blame(name, problem))?;
                parents[index].insert(parent);
            }
            for (path, mention) in paths(draft, &draft.inputs, folder) {
                let maker = path.ancestors().find_map(|path| makers.get(path)).copied();
                if let Some(maker) = maker {
                    parents[index].insert(maker);
                }
                inputs.push(NodeInput { reader: index, path, mention, maker });
            }
        }
        Ok(Self { drafts, names, parents, inputs })
    }

    /// Puts the nodes in the order of the file, as far as the edges allow.
    fn order(&self) -> Result<Vec<usize>, BadRequest> {
        let mut children = vec![Vec::new(); self.parents.len()];
        for (child, parents) in self.parents.iter().enumerate() {
            for &parent in parents {
                children[parent].push(child);
            }
        }
        let mut parents_left: Vec<usize> = self.parents.iter().map(BTreeSet::len).collect();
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
            node = self.parents[node].iter().copied().find(|&parent| parents_left[parent] > 0)?;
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
            chosen[node] |= self.parents[node].iter().any(|&parent| chosen[parent]);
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
        let mut stand_ins: Vec<BTreeSet<usize>> = vec![BTreeSet::new(); self.drafts.len()];
        let mut nodes = Vec::new();
        for &index in order {
            let before: BTreeSet<usize> = self.parents[index]
                .iter()
                .flat_map(|&parent| &stand_ins[parent])
                .copied()
                .collect();
            if chosen[index] {
                stand_ins[index] = BTreeSet::from([nodes.len()]);
                let parents = before.into_iter().collect();
                nodes.push(PipelineNode { parents, ..self.drafts[index].node.clone() });
            } else {
                stand_ins[index] = before;
            }
        }
        nodes
    }

    fn needed(&self, chosen: &[bool], folder: &Path) -> Vec<(PathBuf, BadRequest)> {
        let mut needed = Vec::new();
        for NodeInput { reader, path, mention, maker } in &self.inputs {
            if !chosen[*reader] {
                continue;
            }
            let why = match *maker {
                Some(maker) if chosen[maker] => continue,
                Some(maker) => {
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

/// Finds the node that makes each output, and refuses an output that two nodes make.
fn makers(drafts: &[Draft], folder: &Path) -> Result<HashMap<PathBuf, usize>, BadRequest> {
    let mut makers = HashMap::new();
    for (index, draft) in drafts.iter().enumerate() {
        for (path, output) in paths(draft, &draft.outputs, folder) {
            if let Some(other) = makers.insert(path, index)
                && other != index
            {
                let other = &drafts[other].node.name;
                let problem = format!("its output {:?} is also made by {other:?}", output.text);
                return Err(draft.blame(output, problem));
            }
        }
    }
    Ok(makers)
}

/// Lists each path in one spelling, and once for each value of the parameters that it names.
fn paths<'a>(draft: &Draft, files: &'a [Mention], folder: &Path) -> Vec<(PathBuf, &'a Mention)> {
    let mut paths = Vec::new();
    for file in files {
        for text in with_each_value(&file.text, &draft.node.settings.params) {
            paths.push((tidied(&folder.join(text)), file));
        }
    }
    paths
}

fn with_each_value(pattern: &str, params: &[Param]) -> Vec<String> {
    let mut texts = vec![pattern.to_owned()];
    for param in params {
        let placeholder = format!("{{{}}}", param.name);
        if !pattern.contains(&placeholder) {
            continue;
        }
        let mut filled = Vec::new();
        for text in &texts {
            filled.extend(param.values.iter().map(|value| text.replace(&placeholder, value)));
        }
        texts = filled;
    }
    texts
}

/// Resolves `.` and `..` without looking at the disk, where the file need not be yet.
fn tidied(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            tidy.pop();
        } else {
            tidy.push(part);
        }
    }
    tidy
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// Each line is a name, then `^parent`, `<input` and `>output` words.
    fn linked(lines: &str, selection: &Selection) -> Result<Linked, BadRequest> {
        let draft = |line: &str| {
            let words = |mark| {
                let marked = line.split(' ').filter_map(|word| word.strip_prefix(mark));
                marked.map(|text| Mention { text: text.into(), place: None }).collect()
            };
            let params =
                if line.contains("{v}") { vec!["v=1,2".parse().unwrap()] } else { Vec::new() };
            let node = PipelineNode {
                name: line.split(' ').next().unwrap().into(),
                work: Work::Line { logs: None },
                settings: LaunchSettings { params, ..LaunchSettings::default() },
                parents: Vec::new(),
                place: None,
            };
            Draft { node, after: words('^'), inputs: words('<'), outputs: words('>') }
        };
        link(lines.split(", ").map(draft).collect(), selection, Path::new("/top"))
    }

    pub fn nodes(lines: &str) -> Vec<PipelineNode> {
        linked(lines, &Selection::default()).unwrap().nodes
    }

    fn edges(nodes: &[PipelineNode]) -> String {
        let line = |node: &PipelineNode| {
            let parents = node.parents.iter().map(|&parent| format!(" ^{}", nodes[parent].name));
            node.name.clone() + &parents.collect::<String>()
        };
        nodes.iter().map(line).collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn files_make_edges_however_they_are_spelt() {
        let nodes = nodes("c </top/x/../b.txt, b >./b.txt <out/part, a >out/, d >{v}.pt, e <2.pt");
        assert_eq!(edges(&nodes), "a, b ^a, c ^b, d, e ^d");
    }

    #[test]
    fn a_cycle_is_shown_without_what_merely_hangs_from_it() {
        let error = |lines| linked(lines, &Selection::default()).err().unwrap().to_string();
        assert_eq!(
            error("tail ^a, a ^c, b ^a ^root, c ^b, root"),
            "node \"a\": it is in a cycle: a -> b -> c -> a"
        );
        assert!(error("a <x >x").ends_with("a -> a"));
    }

    #[test]
    fn a_part_keeps_its_order_and_needs_what_the_rest_would_make() {
        let lines = "a, b ^a >x, c <x, d";
        let only = Selection { only: vec!["c".into(), "a".into()], from: Vec::new() };
        let part = linked(lines, &only).unwrap();
        assert_eq!(edges(&part.nodes), "a, c ^a");
        assert!(matches!(&part.needed[..], [(path, _)] if path == Path::new("/top/x")));
        let from = Selection { only: Vec::new(), from: vec!["b".into()] };
        let part = linked(lines, &from).unwrap();
        assert_eq!((edges(&part.nodes), part.needed.len()), ("b, c ^b".into(), 0));
    }
}
