//! The heat map of the nodes. With few nodes each gets a gauge of its own; with many, a cell; with
//! thousands, a cell stands for several neighbours.

use ratatui::style::{Modifier, Style};
use ratatui::text::Span;

use super::gauge::gauge;
use crate::config::Role;
use crate::insight::load::Capacity;
use crate::model::node::{Node, NodeState};
use crate::text::{fit, plural, width};
use crate::ui::table::columns::Spans;
use crate::ui::theme::{BOLD, MUTED, Theme};

const GAUGE_WIDTH: usize = 8;
const LABEL_WIDTH: usize = 11;

/// The nodes that show under each label, and the selected one among them.
pub struct Map<'a> {
    pub groups: Vec<(&'a str, Vec<&'a Node>)>,
    pub selected: Option<&'a Node>,
    pub theme: &'a Theme,
}

/// Puts nodes in at most `most` groups, by each one's first partition. Where there are more
/// partitions than that, the last share a group.
pub fn grouped<'a>(
    nodes: impl Iterator<Item = &'a Node>,
    most: usize,
) -> Vec<(&'a str, Vec<&'a Node>)> {
    let mut groups: Vec<(&str, Vec<&Node>)> = Vec::new();
    if most == 0 {
        return groups;
    }
    for node in nodes {
        let label = node.partitions.first().map_or("-", |name| name.as_str());
        match groups.iter_mut().rfind(|(known, _)| *known == label) {
            Some((_, members)) => members.push(node),
            None => groups.push((label, vec![node])),
        }
    }
    if groups.len() > most {
        let rest = groups.drain(most - 1..).flat_map(|(_, members)| members).collect();
        groups.push(("others", rest));
    }
    groups
}

fn capacity(node: &Node) -> Capacity {
    let gpus = node.gpus_of(None);
    let (used, total) =
        if gpus.total == 0 { (node.cpus_used, node.cpus) } else { (gpus.used, gpus.total) };
    let rest = u64::from(total.saturating_sub(used));
    let used = u64::from(used);
    if node.state == NodeState::Unavailable {
        Capacity { used, free: 0, unavailable: rest }
    } else {
        Capacity { used, free: rest, unavailable: 0 }
    }
}

impl Map<'_> {
    fn height(&self, nodes_per_line: usize) -> usize {
        self.groups.iter().map(|(_, members)| members.len().div_ceil(nodes_per_line.max(1))).sum()
    }

    fn highlight(&self, nodes: &[&Node]) -> Style {
        let selected = nodes
            .iter()
            .any(|node| self.selected.is_some_and(|selected| std::ptr::eq(selected, *node)));
        if selected { Style::new().add_modifier(Modifier::REVERSED) } else { Style::new() }
    }

    /// The map in at most `most_lines`, and its legend.
    pub fn lines(&self, room: usize, most_lines: usize) -> (Vec<Spans>, String) {
        let room = room.saturating_sub(LABEL_WIDTH).max(1);
        let longest = self
            .groups
            .iter()
            .flat_map(|(_, members)| members)
            .map(|node| width(&node.name))
            .max()
            .unwrap_or(0);
        let tiles = room / (longest + GAUGE_WIDTH + 2);
        if tiles > 0 && self.height(tiles) <= most_lines {
            let tile = |nodes: &[&Node]| {
                let name = format!("{:longest$}", nodes[0].name);
                let mut tile = vec![Span::styled(name, self.highlight(nodes)), Span::raw(" ")];
                tile.extend(gauge(capacity(nodes[0]), GAUGE_WIDTH, self.theme));
                tile.push(Span::raw(" "));
                tile
            };
            return (self.arrange(1, tiles, tile), "■ used  · free  × unavailable".into());
        }
        let most_nodes = self.groups.iter().map(|(_, members)| members.len()).max().unwrap_or(1);
        let per_cell = (1..most_nodes)
            .find(|per_cell| self.height(per_cell * room) <= most_lines)
            .unwrap_or(most_nodes);
        let each = plural(per_cell as u64, "node");
        let legend = format!("each cell is {each}:  · idle  ▂▄▆ used  ▇ full  × unavailable");
        (self.arrange(per_cell, room, |nodes| vec![self.cell(nodes)]), legend)
    }

    fn arrange(
        &self,
        per_item: usize,
        per_line: usize,
        item: impl Fn(&[&Node]) -> Spans,
    ) -> Vec<Spans> {
        let mut lines = Vec::new();
        for (label, members) in &self.groups {
            for (index, nodes) in members.chunks(per_item * per_line).enumerate() {
                let label = fit(if index == 0 { label } else { "" }, LABEL_WIDTH - 1, '…');
                let mut line = vec![Span::styled(format!("{label:LABEL_WIDTH$}"), BOLD)];
                line.extend(nodes.chunks(per_item).flat_map(&item));
                lines.push(line);
            }
        }
        lines
    }

    fn cell(&self, nodes: &[&Node]) -> Span<'static> {
        let mut sum = Capacity::default();
        for node in nodes {
            sum += capacity(node);
        }
        let percent = Capacity { unavailable: 0, ..sum }.percent_used().unwrap_or(0);
        let (glyph, style) = match percent {
            _ if sum.unavailable * 2 >= sum.total() => ("×", self.theme.style(Role::Failed)),
            0 => ("·", MUTED),
            100 => ("▇", self.theme.load(percent)),
            _ => (["▂", "▄", "▆"][(percent * 3 / 100) as usize], self.theme.load(percent)),
        };
        Span::styled(glyph, style.patch(self.highlight(nodes)))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;
    use crate::model::units::Bytes;
    use crate::output::Abilities;
    use crate::ui::table::columns::cell_width;

    #[test]
    fn any_number_of_nodes_fits_its_room_and_none_is_left_out() {
        let theme =
            Theme::new(HashMap::new(), Abilities { colour: true, unicode: true, width: None });
        for (count, legend) in [(16, "■ used"), (300, "1 node:"), (10_000, "20 nodes:")] {
            let node = |index: usize| Node {
                name: format!("n{index}").into(),
                state: NodeState::Mixed,
                state_text: "mixed".into(),
                partitions: vec![format!("p{}", index * 4 / count).into()],
                features: "".into(),
                cpus: 8,
                cores: 8,
                sockets: 1,
                cpus_used: 2,
                memory: Bytes(1),
                memory_used: Bytes(0),
                gpus: Vec::new(),
                ..Node::default()
            };
            let nodes: Vec<Node> = (0..count).map(node).collect();
            let (lines, told) =
                Map { groups: grouped(nodes.iter(), 9), selected: None, theme: &theme }
                    .lines(76, 9);
            assert!(lines.len() <= 9 && lines.iter().all(|line| cell_width(line) <= 76));
            assert!(told.contains(legend), "{told}");
        }
    }
}
