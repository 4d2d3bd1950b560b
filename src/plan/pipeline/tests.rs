//! The edges and the order that linking finds, and pipelines for the tests of other modules.

use super::link::Linked;
use super::*;
use crate::plan::node_files::RowSet;
use crate::plan::values::Param;

/// Each line is a name, then `^parent`, `<input` and `>output` words. With `*`, it runs for each
/// of the rows x, y and z, as `{s}`.
pub fn linked(lines: &str, selection: &Selection) -> Result<Linked, BadRequest> {
    let rows: Param = "s=x,y,z".parse().unwrap();
    let sets = [RowSet { name: "rows".into(), table: rows.clone().into() }];
    let draft = |line: &str| {
        let words = |mark| {
            let marked = line.split(' ').filter_map(|word| word.strip_prefix(mark));
            marked.map(|text| Mention { text: text.into(), place: None }).collect()
        };
        let params = if line.contains("{v}") { vec!["v=1,2".parse().unwrap()] } else { Vec::new() };
        let name = line.split(' ').next().unwrap().into();
        let settings = LaunchSettings { params, ..LaunchSettings::default() };
        let mut node = PipelineNode::new(name, Work::Line { logs: None }, settings);
        if line.contains('*') {
            node.for_each = Some("rows".into());
            node.settings.params = vec![rows.clone()];
        }
        Draft { node, after: words('^'), inputs: words('<'), outputs: words('>') }
    };
    link(lines.split(", ").map(draft).collect(), &sets, selection, Path::new("/top"))
}

pub fn nodes(lines: &str) -> Vec<PipelineNode> {
    linked(lines, &Selection::default()).unwrap().nodes
}

fn edges(nodes: &[PipelineNode]) -> String {
    let line = |node: &PipelineNode| {
        let mark = |parent| if node.row_parents.contains(&parent) { '=' } else { '^' };
        let parents =
            node.parents.iter().map(|&parent| format!(" {}{}", mark(parent), nodes[parent].name));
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
fn a_row_waits_for_its_own_row_unless_it_reads_anothers() {
    let lines = "a * >{s}.a, b * <{s}.a >{s}.b, c * ^b, d * <{s}.a <x.a, all <{s}.b, e * ^all";
    assert_eq!(edges(&nodes(lines)), "a, b =a, c =b, d ^a, all ^b, e ^all");
    let only = Selection { only: ["a", "c", "e"].map(Into::into).into(), from: Vec::new() };
    assert_eq!(edges(&linked(lines, &only).unwrap().nodes), "a, c =a, e ^a");
}

#[test]
fn rows_that_would_write_one_file_are_refused() {
    let problem = linked("a * >out.bam", &Selection::default()).err().unwrap();
    assert!(problem.message.contains("several of its rows would write"), "{problem}");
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
