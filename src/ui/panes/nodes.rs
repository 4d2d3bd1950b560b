//! The nodes: a heat map above a table. With few nodes each gets a gauge of its own; with many, a
//! cell; with thousands, a cell stands for several neighbours.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::style::{Modifier, Style};
use ratatui::text::Span;

use super::{Panel, placeholder, put_lines, searched, separator, table, trouble};
use crate::config::Role;
use crate::insight::load::Capacity;
use crate::model::node::{Node, NodeState};
use crate::query::Query;
use crate::text::{fit, plural, width};
use crate::ui::app::App;
use crate::ui::table::columns::Cell;
use crate::ui::theme::{BOLD, MUTED, Theme};
use crate::ui::view::Pane;

const GAUGE_WIDTH: usize = 8;
const LABEL_WIDTH: usize = 11;

/// The nodes that show under one label, and the selected one among them.
struct Map<'a> {
    groups: Vec<(&'a str, Vec<&'a Node>)>,
    selected: Option<&'a Node>,
    theme: &'a Theme,
}

pub fn draw(buffer: &mut Buffer, area: Rect, app: &mut App) {
    let views = &app.views;
    let mut shown = views.nodes_sheet.order.clone();
    shown.sort_unstable();
    let (room, most_lines) =
        (usize::from(area.width.saturating_sub(4)), usize::from(area.height.saturating_sub(4) / 2));
    let map = Map {
        groups: grouped(shown.iter().map(|&index| &views.nodes[index]), most_lines),
        selected: views.nodes_sheet.selected().map(|index| &views.nodes[index]),
        theme: &app.theme,
    };
    let (lines, legend) = map.lines(room, most_lines);
    let [upper, lower] = Layout::vertical([
        Length(if lines.len() < 2 { 4 * lines.len() } else { lines.len() + 2 } as u16),
        Fill(1),
    ])
    .areas(area);
    let title = vec![
        Span::styled("Load", BOLD),
        separator(),
        Span::styled("GPUs where a node has them, else CPUs", MUTED),
    ];
    let inside = Panel { title, status: vec![Span::styled(legend, MUTED)], focused: false }
        .draw(buffer, upper, &app.theme);
    put_lines(buffer, inside.inner(Margin::new(1, 0)), &lines);

    let out =
        shown.iter().filter(|&&index| views.nodes[index].state == NodeState::Unavailable).count();
    let mut title = vec![Span::styled(plural(shown.len() as u64, "node"), BOLD)];
    title.extend(searched(&views.nodes_sheet.search, app));
    if out > 0 {
        title.extend([
            separator(),
            Span::styled(format!("{out} unavailable"), app.theme.style(Role::Failed)),
        ]);
    }
    let reason = map
        .selected
        .and_then(|node| node.reason.clone())
        .map(|reason| vec![Span::styled(reason, app.theme.style(Role::Failed))]);
    let warning = views.warnings.first().map(|warning| vec![Span::styled(warning.clone(), MUTED)]);
    let status = trouble(app, &Query::Nodes).or(reason).or(warning).unwrap_or_default();
    let inside = Panel { title, status, focused: true }.draw(buffer, lower, &app.theme);
    if shown.is_empty() {
        let query = views.lacking.as_ref().unwrap_or(&Query::Nodes);
        return placeholder(buffer, inside, app, query, "No node matches.");
    }
    app.targets.extend(table::draw(
        buffer,
        inside,
        &mut app.views.nodes_sheet,
        &app.theme,
        Pane::Main,
        true,
    ));
}

/// By each node's first partition. Where there are more partitions than lines, the last share one.
fn grouped<'a>(
    nodes: impl Iterator<Item = &'a Node>,
    most: usize,
) -> Vec<(&'a str, Vec<&'a Node>)> {
    let mut groups: Vec<(&str, Vec<&Node>)> = Vec::new();
    for node in nodes.take_while(|_| most > 0) {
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
    let (used, total) = match node.gpus_of(None) {
        (_, 0) => (node.cpus_used, node.cpus),
        gpus => gpus,
    };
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
    fn lines(&self, room: usize, most_lines: usize) -> (Vec<Cell>, String) {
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
                let name = [
                    Span::styled(format!("{:longest$}", nodes[0].name), self.highlight(nodes)),
                    Span::raw(" "),
                ];
                [
                    &name[..],
                    &super::partitions::gauge(capacity(nodes[0]), GAUGE_WIDTH, self.theme),
                    &[Span::raw(" ")],
                ]
                .concat()
            };
            return (self.arrange(1, tiles, tile), "■ used  · free  × unavailable".into());
        }
        let most_nodes = self.groups.iter().map(|(_, members)| members.len()).max().unwrap_or(1);
        let per_cell = (1..most_nodes)
            .find(|per_cell| self.height(per_cell * room) <= most_lines)
            .unwrap_or(most_nodes);
        (
            self.arrange(per_cell, room, |nodes| vec![self.cell(nodes)]),
            format!(
                "each cell is {}:  · idle  ▂▄▆ used  ▇ full  × unavailable",
                plural(per_cell as u64, "node")
            ),
        )
    }

    fn arrange(
        &self,
        per_item: usize,
        per_line: usize,
        item: impl Fn(&[&Node]) -> Cell,
    ) -> Vec<Cell> {
        let mut lines = Vec::new();
        for (label, members) in &self.groups {
            for (index, nodes) in members.chunks(per_item * per_line).enumerate() {
                let label = Span::styled(
                    format!(
                        "{:LABEL_WIDTH$}",
                        fit(if index == 0 { label } else { "" }, LABEL_WIDTH - 1, '…')
                    ),
                    BOLD,
                );
                lines.push(
                    std::iter::once(label).chain(nodes.chunks(per_item).flat_map(&item)).collect(),
                );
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
