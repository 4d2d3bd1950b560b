//! Finds the GPUs in lists of generic and trackable resources (GRES and TRES), whose
//! spelling differs between fields and between releases.

use nom::branch::alt;
use nom::bytes::complete::{is_not, tag};
use nom::character::complete::{char, one_of};
use nom::combinator::opt;
use nom::multi::many0;
use nom::sequence::{delimited, preceded};
use nom::{IResult, Parser};

use super::values;
use crate::model::interned::Interner;
use crate::model::job::Resources;
use crate::model::node::Gpus;
use crate::model::tasks::TaskSet;

/// One item of a GRES list: `[gres/]name[:type][:count][(note)]`.
#[derive(Debug)]
struct GresItem<'a> {
    name: &'a str,
    kind: Option<&'a str>,
    count: u32,
    /// Sockets, device indices, or the use of each shared device.
    note: &'a str,
}

fn item(input: &str) -> IResult<&str, GresItem<'_>> {
    let prefix = opt(alt((tag("gres:"), tag("gres/"))));
    let word = || alt((tag("(null)"), is_not(":=,(")));
    let note = opt(delimited(char('('), is_not(")"), char(')')));
    let (rest, (name, mut words, note)) =
        preceded(prefix, (word(), many0(preceded(one_of(":="), word())), note)).parse(input)?;
    // A type may be all digits, but it is never the last word when a count is given.
    let mut count = 1;
    if let Some(last) = words.last()
        && !last.contains('.')
        && let Some(given) = gres_count(last)
    {
        count = given;
        words.pop();
    }
    let kind = words.into_iter().find(|word| !matches!(*word, "(null)" | "no_consume"));
    Ok((rest, GresItem { name, kind, count, note: note.unwrap_or_default() }))
}

/// Reads a count, which may have a suffix such as `K`.
pub fn gres_count(word: &str) -> Option<u32> {
    match values::scaled(word, 1) {
        Ok(("", count)) => Some(u32::try_from(count).unwrap_or(u32::MAX)),
        _ => None,
    }
}

/// Reads the items of a list. Commas part them, except in parentheses.
fn items(field: &str) -> impl Iterator<Item = GresItem<'_>> {
    let mut in_parentheses = false;
    let is_between = move |c| {
        in_parentheses = c == '(' || (in_parentheses && c != ')');
        c == ',' && !in_parentheses
    };
    field.split(is_between).filter_map(|text| Some(item(text).ok()?.1))
}

/// GPUs asked for or held, with their type if all are of one.
#[derive(Debug, PartialEq, Eq)]
pub struct GpuCount<'a> {
    pub count: u32,
    pub kind: Option<&'a str>,
}

/// A sum of typed and untyped items. The typed ones are part of an untyped one beside them.
#[derive(Default)]
struct GpuSum<'a> {
    untyped: Option<u32>,
    typed: u32,
    types: GpuTypes<'a>,
}

/// The types that the items of a list name.
#[derive(Default, Clone, Copy, PartialEq, Eq)]
enum GpuTypes<'a> {
    #[default]
    None,
    One(&'a str),
    Several,
}

impl<'a> GpuSum<'a> {
    fn add(&mut self, kind: Option<&'a str>, count: u32) {
        match kind {
            Some(kind) => {
                self.typed = self.typed.saturating_add(count);
                self.types = match self.types {
                    GpuTypes::None => GpuTypes::One(kind),
                    GpuTypes::One(_) | GpuTypes::Several => GpuTypes::Several,
                };
            }
            None => self.untyped = Some(count),
        }
    }

    fn total(&self) -> Option<GpuCount<'a>> {
        if self.untyped.is_none() && self.types == GpuTypes::None {
            return None;
        }
        let count = self.untyped.unwrap_or(0).max(self.typed);
        let kind = match self.types {
            GpuTypes::One(kind) if self.typed == count => Some(kind),
            _ => None,
        };
        Some(GpuCount { count, kind })
    }
}

/// The GPUs in a request such as `tres-per-node`, or `None` if it names none.
pub fn requested(field: &str) -> Option<GpuCount<'_>> {
    if !field.contains("gpu") {
        return None;
    }
    let mut sum = GpuSum::default();
    for item in items(field).filter(|item| item.name == "gpu") {
        sum.add(item.kind, item.count);
    }
    sum.total()
}

/// Each count of GPUs in a request, in the order in which they are written.
pub fn each_requested(field: &str) -> impl Iterator<Item = GpuCount<'_>> {
    let gpus = items(field).filter(|item| item.name == "gpu");
    gpus.map(|item| GpuCount { count: item.count, kind: item.kind })
}

/// A job's totals, from a list such as `cpu=8,mem=62.50G,node=1,gres/gpu=2`.
/// GPUs are missing from it unless the site accounts for them.
pub fn totals(field: &str, interner: &mut Interner) -> Resources {
    let mut resources = Resources::default();
    let mut gpus = GpuSum::default();
    for (name, value) in field.split(',').filter_map(|item| item.split_once('=')) {
        match name {
            "cpu" => resources.cpus = values::count(value),
            "node" => resources.nodes = values::count(value),
            "mem" => resources.memory = values::memory(value).filter(|bytes| bytes.0 > 0),
            _ if name == "gres/gpu" || name.starts_with("gres/gpu:") => {
                if let Some(count) = gres_count(value) {
                    gpus.add(name.strip_prefix("gres/gpu:"), count);
                }
            }
            _ => {}
        }
    }
    if let Some(GpuCount { count, kind }) = gpus.total() {
        resources.gpus = Some(count);
        resources.gpu_type = kind.map(|kind| interner.share(kind));
    }
    resources
}

/// A node's GPUs by type, from its `Gres` and `GresUsed`.
pub fn node_gpus(configured: &str, used: &str) -> Vec<Gpus> {
    let mut gpus = configured_gpus(configured);
    for item in items(used) {
        match item.name {
            "gpu" => mark_used(&mut gpus, item.kind, item.count),
            "shard" | "mps" => mark_used(&mut gpus, item.kind, shared_cards(&item)),
            _ => {}
        }
    }
    gpus
}

fn configured_gpus(field: &str) -> Vec<Gpus> {
    let mut gpus: Vec<Gpus> = Vec::new();
    for item in items(field).filter(|item| item.name == "gpu" && item.count > 0) {
        match gpus.iter_mut().find(|gpus| gpus.kind.as_deref() == item.kind) {
            Some(same) => same.total = same.total.saturating_add(item.count),
            None => gpus.push(Gpus { kind: item.kind.map(Into::into), total: item.count, used: 0 }),
        }
    }
    gpus
}

/// Marks free cards as used: those of this type, or of any type if the node has none of this one.
fn mark_used(all: &mut [Gpus], kind: Option<&str>, mut cards: u32) {
    let has_kind = all.iter().any(|gpus| gpus.kind.as_deref() == kind);
    for gpus in all {
        if has_kind && gpus.kind.as_deref() != kind {
            continue;
        }
        let taken = cards.min(gpus.total - gpus.used);
        gpus.used += taken;
        cards -= taken;
    }
}

/// Counts the cards that have a share taken, and so cannot be had whole.
fn shared_cards(item: &GresItem<'_>) -> u32 {
    if let Some(indices) = item.note.strip_prefix("IDX:") {
        return TaskSet::parse(indices).map_or(0, |(_, cards)| cards.count());
    }
    let shares = item.note.split(',').filter_map(|card| card.split_once('/'));
    // `-/8` is a card that was allocated whole, which the `gpu` item counts.
    let touched =
        shares.filter(|(taken, _)| taken.parse::<u64>().is_ok_and(|taken| taken > 0)).count();
    // Shares that are in use take at least one card, even if the note does not say which.
    if touched == 0 && item.count > 0 { 1 } else { touched as u32 }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn node(configured: &str, used: &str) -> String {
        let gpus = node_gpus(configured, used);
        let shown = gpus.iter().map(|gpus| {
            format!("{}/{} {}", gpus.used, gpus.total, gpus.kind.as_deref().unwrap_or("-"))
        });
        shown.collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn node_gpus_are_counted_by_type() {
        for (configured, used, expected) in [
            ("(null)", "gpu:0", ""),
            ("scratch:no_consume:1,tmp:900G", "scratch:0", ""),
            ("gpu:6(S:0,2)", "gpu:(null):2(IDX:0,5)", "2/6 -"),
            ("gpu:6", "gpu:2(IDX:0-1)", "2/6 -"),
            (
                "gpu:2g.10gb:3(S:0),gpu:4090:2",
                "gpu:2g.10gb:0(IDX:N/A),gpu:4090:1(IDX:3)",
                "0/3 2g.10gb, 1/2 4090",
            ),
            ("gpu:t4:2(S:0),gpu:t4:2(S:1),mps:1K", "gpu:t4:3(IDX:0-1,3),mps:0", "3/4 t4"),
            ("gpu:mi300-x:8", "gpu:mi300-x:7(IDX:0,1,2", "7/8 mi300-x"),
        ] {
            assert_eq!(node(configured, used), expected, "{configured}");
        }
    }

    #[test]
    fn a_card_with_a_share_taken_is_not_free() {
        let configured = "gpu:l40:4,shard:l40:32";
        assert_eq!(node(configured, "gpu:l40:0(IDX:N/A),shard:l40:3(2/8,0/8,1/8,0/8)"), "2/4 l40");
        assert_eq!(node(configured, "gpu:l40:1(IDX:0),shard:l40:1(-/8,1/8,0/8,0/8)"), "2/4 l40");
        assert_eq!(node(configured, "gpu:l40:0(IDX:N/A),shard:(null):2(IDX:1-2)"), "2/4 l40");
        assert_eq!(node(configured, "gpu:l40:0(IDX:N/A),shard:l40:5(0/8,0/8,0/8,0/8)"), "1/4 l40");
        assert_eq!(node(configured, "gpu:l40:0(IDX:N/A),shard:0"), "0/4 l40");
    }

    #[test]
    fn requests_are_read_in_every_releases_spelling() {
        for (field, count) in [
            ("gpu:2", 2),
            ("gres:gpu:t4:2", 2),
            ("gres/gpu:4090:2", 2),
            ("cpu=4,gres/gpu:t4=3", 3),
            ("gres/gpu", 1),
            ("gpu:1g.5gb", 1),
            ("gpu:2080ti", 1),
            ("gres/gpu:t4:1,gres/gpu:l4:2", 3),
            ("gres/gpu:1,gres/gpumem:40G", 1),
            ("gres/gpu:0", 0),
        ] {
            assert_eq!(requested(field).unwrap().count, count, "{field}");
        }
        for field in ["N/A", "(null)", "gres/shard:4", "gres/gpumem:40G", "gres:scratch:fast"] {
            assert_eq!(requested(field), None, "{field}");
        }
    }

    #[test]
    fn typed_totals_are_part_of_the_untyped_one() {
        let totals = |field| totals(field, &mut Interner::default());
        let both = totals("cpu=6,mem=1.50G,node=2,gres/gpu=4,gres/gpu:t4=4");
        assert_eq!(
            (both.gpus, both.gpu_type.as_deref(), both.cpus),
            (Some(4), Some("t4"), Some(6))
        );
        let typed_only = totals("gres/gpu:t4=1,gres/gpu:l4=2");
        assert_eq!((typed_only.gpus, typed_only.gpu_type), (Some(3), None));
        assert_eq!(totals("cpu=00:01:00,gres/gpumem=900M,gres/gpuutil=80,gres/shard=4").gpus, None);
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn no_text_uses_more_gpus_than_there_are(configured in "(gpu|shard|[:,()=/a0-9K.]|IDX:){0,14}", used in "(gpu|shard|[:,()=/a0-9K.-]|IDX:){0,14}") {
            prop_assert!(node_gpus(&configured, &used).iter().all(|gpus| gpus.used <= gpus.total));
        }
    }
}
