//! For each partition and count of GPUs, the longest time limit that would start now.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use super::{Panel, padded, put_lines};
use crate::config::Role;
use crate::insight::fit::{GPU_COUNTS, Longest};
use crate::model::units::brief;
use crate::text::{fit, plural, printable, width};
use crate::ui::app::App;
use crate::ui::table::columns::Spans;
use crate::ui::theme::{BOLD, HEADING, MUTED, Theme};

const TIME_WIDTH: usize = 7;

pub fn draw(buffer: &mut Buffer, area: Rect, app: &App) {
    let rows = &app.views.free.longest.rows;
    let title = vec![Span::styled("The longest limit that would start now", BOLD)];
    let status =
        vec![Span::styled("~ likely  - not now  any full bar is the partition's limit", MUTED)];
    let inside = padded(Panel { title, status, focused: false }.draw(buffer, area, &app.theme));
    let names = rows.iter().map(|(name, _)| width(&printable(name))).fold(9, usize::max).min(20);
    let counts = rows.iter().map(|(_, cells)| cells.len()).max().unwrap_or(1).max(1);
    let cell_width =
        (usize::from(inside.width).saturating_sub(names + 2) / counts).clamp(TIME_WIDTH + 1, 28);
    let mut headings = vec![Span::styled(format!("{:names$}  ", "PARTITION"), HEADING)];
    for &count in &GPU_COUNTS[..counts] {
        headings
            .push(Span::styled(format!("{:cell_width$}", plural(count.into(), "GPU")), HEADING));
    }
    let mut lines = vec![headings];
    for (name, cells) in rows {
        let mut line = vec![Span::raw(format!("{:names$}  ", fit(&printable(name), names, '…')))];
        line.extend(cells.iter().flat_map(|longest| cell(*longest, cell_width, &app.theme)));
        lines.push(line);
    }
    put_lines(buffer, inside, &lines);
}

fn cell(longest: Option<Longest>, width: usize, theme: &Theme) -> Spans {
    let Some(Longest { time, ceiling, is_likely }) = longest else {
        return vec![Span::styled(format!("{:width$}", "-"), MUTED)];
    };
    let style = theme.style(if time == ceiling { Role::Low } else { Role::High });
    let text = format!("{}{}", if is_likely { "~" } else { "" }, brief(time));
    let room = width.saturating_sub(TIME_WIDTH + 2);
    let filled = (time.div_duration_f64(ceiling) * room as f64).ceil() as usize;
    vec![
        Span::styled(format!("{text:TIME_WIDTH$}"), style.patch(BOLD)),
        Span::styled("■".repeat(filled), style),
        Span::styled(
            format!("{:1$}", "·".repeat(room - filled), width - TIME_WIDTH - filled),
            MUTED,
        ),
    ]
}
