//! The nodes: a heat map above a table.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Span;

use super::node_map::{Map, grouped};
use super::table::SheetPane;
use super::{Panel, padded, placeholder, put_lines, searched, separator, table, trouble};
use crate::config::Role;
use crate::model::node::NodeState;
use crate::query::Query;
use crate::text::plural;
use crate::ui::app::App;
use crate::ui::theme::{BOLD, MUTED};

pub fn draw(buffer: &mut Buffer, area: Rect, app: &mut App) {
    let rest = draw_map(buffer, area, app);
    draw_list(buffer, rest, app);
}

/// Draws the heat map in the top of `area`, and returns the rest.
fn draw_map(buffer: &mut Buffer, area: Rect, app: &App) -> Rect {
    let views = &app.views;
    let mut shown = views.nodes_sheet.order.clone();
    shown.sort_unstable();
    let room = usize::from(area.width.saturating_sub(4));
    let most_lines = usize::from(area.height.saturating_sub(4) / 2);
    let map = Map {
        groups: grouped(shown.iter().map(|&index| &views.nodes[index]), most_lines),
        selected: views.nodes_sheet.selected().map(|index| &views.nodes[index]),
        theme: &app.theme,
    };
    let (lines, legend) = map.lines(room, most_lines);
    // A panel has a frame only from a height of four.
    let height = if lines.is_empty() { 0 } else { lines.len().max(2) as u16 + 2 };
    let [upper, lower] = Layout::vertical([Length(height), Fill(1)]).areas(area);
    let title = vec![
        Span::styled("Load", BOLD),
        separator(),
        Span::styled("GPUs where a node has them, else CPUs", MUTED),
    ];
    let panel = Panel { title, status: vec![Span::styled(legend, MUTED)], focused: false };
    let inside = panel.draw(buffer, upper, &app.theme);
    put_lines(buffer, padded(inside), &lines);
    lower
}

fn draw_list(buffer: &mut Buffer, area: Rect, app: &mut App) {
    let views = &app.views;
    let shown = &views.nodes_sheet.order;
    let failed = app.theme.style(Role::Failed);
    let out =
        shown.iter().filter(|&&index| views.nodes[index].state == NodeState::Unavailable).count();
    let mut title = vec![Span::styled(plural(shown.len() as u64, "node"), BOLD)];
    title.extend(searched(&views.nodes_sheet.search, app));
    if out > 0 {
        title.extend([separator(), Span::styled(format!("{out} unavailable"), failed)]);
    }
    let reason = views.nodes_sheet.selected().and_then(|index| views.nodes[index].reason.clone());
    let reason = reason.map(|reason| vec![Span::styled(reason, failed)]);
    let warning = views.warnings.first().map(|warning| vec![Span::styled(warning.clone(), MUTED)]);
    let status = trouble(app, &Query::Nodes).or(reason).or(warning).unwrap_or_default();
    let inside = Panel { title, status, focused: true }.draw(buffer, area, &app.theme);
    if shown.is_empty() {
        let query = views.lacking.as_ref().unwrap_or(&Query::Nodes);
        return placeholder(buffer, inside, app, query, "No node matches.");
    }
    let sheet = &mut app.views.nodes_sheet;
    app.targets.extend(table::draw(buffer, inside, sheet, &app.theme, SheetPane::MAIN));
}
