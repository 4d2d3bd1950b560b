//! A pipeline: nodes that are each a launch of their own, and the order among them.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, HashMap};
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::MOST_JOBS;
use super::Work;
use super::settings::LaunchSettings;
use crate::model::error::FilePlace;
use crate::model::error::{BadRequest, bad_request};
use crate::text::did_you_mean;

/// Every node comes after its parents. Node `i` becomes spec `i` of the plan.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pipeline {
    pub name: String,
    pub nodes: Vec<PipelineNode>,
}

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

/// Paths are taken from `folder`, which is absolute.
pub fn link(
    drafts: Vec<Draft>,
    selection: &Selection,
    folder: &Path,
) -> Result<Linked, BadRequest> {
    if drafts.iter().fold(0_u64, |jobs, draft| jobs.saturating_add(draft.node.settings.points()))
        > MOST_JOBS
    {
        return Err(bad_request!(
            "the pipeline has more than {MOST_JOBS} jobs, which is the limit"
        ));
    }
    let names = Names::of(&drafts)?;
    let makers = makers(&drafts, folder)?;
    let mut parents: Vec<BTreeSet<usize>> = vec![BTreeSet::new(); drafts.len()];
    let mut inputs = Vec::new();
    for (index, draft) in drafts.iter().enumerate() {
        for parent in &draft.after {
            let blame = |problem: BadRequest| draft.node.blame(problem.at(parent.place.clone()));
            parents[index].insert(names.find(&parent.text).map_err(blame)?);
        }
        for (path, input) in paths(draft, &draft.inputs, folder) {
            let maker = path.ancestors().find_map(|path| makers.get(path)).copied();
            parents[index].extend(maker);
            inputs.push((index, path, input, maker));
        }
    }
    let order = in_order(&parents).map_err(|cycle| {
        let names: Vec<&str> =
            cycle.iter().map(|&index| drafts[index].node.name.as_str()).collect();
        drafts[cycle[0]].node.blame(format!("it is in a cycle: {}", names.join(" -> ")))
    })?;
    let chosen = selection.apply(&names, &parents, &order)?;
    let unmade = inputs
        .into_iter()
        .filter(|(index, .., maker)| chosen[*index] && maker.is_none_or(|maker| !chosen[maker]));
    let needed = unmade.map(|(index, path, input, maker)| {
        let why = maker.map_or("no node makes it".to_owned(), |maker| {
            format!("{:?}, which makes it, is left out", drafts[maker].node.name)
        });
        let shown = path.strip_prefix(folder).unwrap_or(&path);
        let problem = format!("its input {shown:?} does not exist, and {why}");
        (path.clone(), drafts[index].node.blame(BadRequest::from(problem).at(input.place.clone())))
    });
    let needed = needed.collect();
    // A node that is left out passes its own parents on, so that the order of the others holds.
    let mut stand_ins: Vec<BTreeSet<usize>> = vec![BTreeSet::new(); drafts.len()];
    let mut nodes = Vec::new();
    for index in order {
        let before =
            parents[index].iter().flat_map(|&parent| &stand_ins[parent]).copied().collect();
        stand_ins[index] = before;
        if chosen[index] {
            let before = std::mem::replace(&mut stand_ins[index], BTreeSet::from([nodes.len()]));
            nodes.push(PipelineNode {
                parents: before.into_iter().collect(),
                ..drafts[index].node.clone()
            });
        }
    }
    Ok(Linked { nodes, needed })
}

struct Names<'a>(HashMap<&'a str, usize>);

impl<'a> Names<'a> {
    fn of(drafts: &'a [Draft]) -> Result<Self, BadRequest> {
        let mut names = HashMap::new();
        for (index, Draft { node, .. }) in drafts.iter().enumerate() {
            if let Some(first) = names.insert(node.name.as_str(), index) {
                let place = drafts[first]
                    .node
                    .place
                    .as_ref()
                    .map_or("another node".into(), FilePlace::to_string);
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
}

fn makers(drafts: &[Draft], folder: &Path) -> Result<HashMap<PathBuf, usize>, BadRequest> {
    let mut makers = HashMap::new();
    for (index, draft) in drafts.iter().enumerate() {
        for (path, output) in paths(draft, &draft.outputs, folder) {
            if let Some(other) = makers.insert(path, index).filter(|other| *other != index) {
                let problem = format!(
                    "its output {:?} is also made by {:?}",
                    output.text, drafts[other].node.name
                );
                return Err(draft.node.blame(BadRequest::from(problem).at(output.place.clone())));
            }
        }
    }
    Ok(makers)
}

/// Each path in one spelling, and once for each value of the parameters that it names.
fn paths<'a>(draft: &Draft, files: &'a [Mention], folder: &Path) -> Vec<(PathBuf, &'a Mention)> {
    let mut paths = Vec::new();
    for file in files {
        let mut texts = vec![file.text.clone()];
        for param in &draft.node.settings.params {
            let hole = format!("{{{}}}", param.name);
            if file.text.contains(&hole) {
                let filled = |text: &String| -> Vec<String> {
                    param.values.iter().map(|value| text.replace(&hole, value)).collect()
                };
                texts = texts.iter().flat_map(filled).collect();
            }
        }
        paths.extend(texts.iter().map(|text| (tidied(&folder.join(text)), file)));
    }
    paths
}

fn tidied(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut tidy, part| {
        match part {
            Component::ParentDir => _ = tidy.pop(),
            _ => tidy.push(part),
        }
        tidy
    })
}

/// The order of the file, as far as the edges allow. The error is a cycle, with its first node again
/// at its end.
fn in_order(parents: &[BTreeSet<usize>]) -> Result<Vec<usize>, Vec<usize>> {
    let mut children = vec![Vec::new(); parents.len()];
    for (child, own) in parents.iter().enumerate() {
        own.iter().for_each(|&parent| children[parent].push(child));
    }
    let mut open: Vec<usize> = parents.iter().map(BTreeSet::len).collect();
    let mut ready: BinaryHeap<_> =
        (0..open.len()).filter(|&node| open[node] == 0).map(Reverse).collect();
    let mut order = Vec::new();
    while let Some(Reverse(node)) = ready.pop() {
        order.push(node);
        for &child in &children[node] {
            open[child] -= 1;
            ready.extend((open[child] == 0).then_some(Reverse(child)));
        }
    }
    // Each node that is left has a parent that is left, so walking up must come round.
    let (mut walk, mut seen) = (Vec::new(), HashMap::new());
    let mut next = open.iter().position(|&count| count > 0);
    while let Some(node) = next {
        walk.push(node);
        if let Some(first) = seen.insert(node, walk.len() - 1) {
            return Err(walk[first..].iter().rev().copied().collect());
        }
        next = parents[node].iter().copied().find(|&parent| open[parent] > 0);
    }
    Ok(order)
}

impl Selection {
    fn apply(
        &self,
        names: &Names<'_>,
        parents: &[BTreeSet<usize>],
        order: &[usize],
    ) -> Result<Vec<bool>, BadRequest> {
        let mut chosen = vec![self.only.is_empty() && self.from.is_empty(); parents.len()];
        for name in &self.from {
            chosen[names.find(name).map_err(|problem| format!("--from: {problem}"))?] = true;
        }
        for &node in order {
            chosen[node] |= parents[node].iter().any(|&parent| chosen[parent]);
        }
        for name in &self.only {
            chosen[names.find(name).map_err(|problem| format!("--only: {problem}"))?] = true;
        }
        Ok(chosen)
    }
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
            let params = Vec::from_iter(line.contains("{v}").then(|| "v=1,2".parse().unwrap()));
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
