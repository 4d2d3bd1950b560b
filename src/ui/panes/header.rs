//! The top line: who is looking at which cluster, and how old the data is.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::text::Span;

use super::separator;
use crate::config::Role;
use crate::model::units::brief;
use crate::scheduler::Query;
use crate::text::plural;
use crate::ui::app::{App, Playback};
use crate::ui::grid::{Cell, Side, cell_width, put};
use crate::ui::theme::{BOLD, MUTED};

pub fn draw(buffer: &mut Buffer, area: Rect, app: &App) {
    let area = area.inner(Margin::new(1, 0));
    let monitor = &app.monitor;
    let cluster =
        monitor.store.settings().map(|settings| format!("@{}", settings.name)).unwrap_or_default();
    let mut left = vec![
        Span::styled("slurmtop", app.theme.style(Role::Accent).patch(BOLD)),
        Span::raw(format!("  {}{cluster}", monitor.me.name)),
    ];
    if let Some(wait) = monitor.wait.as_ref().filter(|_| monitor.ledger.queue().is_some()) {
        let text = match wait.tally(&monitor.ledger).unfinished() {
            0 => "  asking how the jobs ended".to_owned(),
            count => format!("  waiting for {}", plural(count, "job")),
        };
        left.push(Span::styled(text, app.theme.style(Role::Waiting).patch(BOLD)));
    }
    let right = freshness(app);
    let room = area.width.saturating_sub(cell_width(&right) as u16 + 1);
    put(buffer, Rect { width: room, ..area }, &left, Side::Left);
    put(buffer, area, &right, Side::Right);
}

fn freshness(app: &App) -> Cell {
    let mut parts = match app.playback {
        Playback::Live => Vec::new(),
        Playback::Replaying => vec![Span::styled(
            format!("replay {}", app.zone.at(app.now).format("%H:%M:%S")),
            app.theme.style(Role::Warning),
        )],
        Playback::Ended => {
            return vec![Span::styled("replay ended", app.theme.style(Role::Warning))];
        }
    };
    let reading = app.monitor.store.reading(&Query::Jobs(app.scope()));
    if let Some((reading, age)) = reading.and_then(|reading| Some((reading, reading.age(app.now)?)))
    {
        parts.extend((!parts.is_empty()).then(separator));
        parts.push(match reading.stale_age(app.now) {
            Some(_) => Span::styled(
                format!("stale, {} ago", brief(age)),
                app.theme.style(Role::Failed).patch(BOLD),
            ),
            None => Span::styled(format!("{} ago", brief(age)), MUTED),
        });
    }
    parts
}
