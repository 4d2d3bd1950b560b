//! The top line: who is looking at which cluster, the views, and how old the data is.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::text::Span;

use crate::config::Role;
use crate::model::filter::Scope;
use crate::model::units::brief;
use crate::query::Query;
use crate::text::plural;
use crate::ui::app::{App, Playback, Target};
use crate::ui::table::columns::{Cell, Side, cell_width, put};
use crate::ui::theme::{BOLD, MUTED};
use crate::ui::view::View;

pub fn draw(buffer: &mut Buffer, area: Rect, app: &mut App) {
    let area = area.inner(Margin::new(1, 0));
    let (left, right) = (identity(app), freshness(app));
    let room = usize::from(area.width).saturating_sub(cell_width(&right) + 1);
    put(buffer, area, &right, Side::Right);
    let tab = |view: View, named: bool| {
        let name = if named || view == app.view { format!(" {view:?}") } else { String::new() };
        let style = if view == app.view { app.theme.selected() } else { MUTED };
        Span::styled(
            format!(" {}{name}{}", view as usize + 1, if view == app.view { " " } else { "" }),
            style,
        )
    };
    // The program's own name goes first, then the names of the other views.
    let fits = |(skipped, named): &(usize, bool)| {
        cell_width(&left[*skipped..]) + 1 + cell_width(&View::ALL.map(|view| tab(view, *named)))
            <= room
    };
    let (skipped, named) =
        [(0, true), (1, true), (0, false)].into_iter().find(fits).unwrap_or((1, false));
    let tabs = View::ALL.map(|view| (view, tab(view, named)));
    let mut rest = Rect { width: room as u16, ..area };
    let mut place = |cell: &[Span<'_>], gap: u16| {
        let taken = Rect { width: rest.width.min(cell_width(cell) as u16), ..rest };
        put(buffer, taken, cell, Side::Left);
        rest = Rect {
            x: taken.right() + gap,
            width: rest.width.saturating_sub(taken.width + gap),
            ..rest
        };
        taken
    };
    place(&left[skipped..], 1);
    for (view, span) in tabs {
        app.targets.push((place(&[span], 0), Target::Tab(view)));
    }
}

fn identity(app: &App) -> Cell {
    let monitor = &app.monitor;
    let cluster =
        monitor.store.settings().map(|settings| format!("@{}", settings.name)).unwrap_or_default();
    let mut spans = vec![
        Span::styled("slurmtop ", app.theme.style(Role::Accent).patch(BOLD)),
        Span::raw(format!("{}{cluster}", monitor.me.name)),
    ];
    if let Some(wait) = monitor.wait.as_ref().filter(|_| monitor.ledger.queue().is_some()) {
        let text = match wait.unfinished() {
            0 => "  asking how the jobs ended".to_owned(),
            count => format!("  waiting for {}", plural(count, "job")),
        };
        spans.push(Span::styled(text, app.theme.style(Role::Waiting).patch(BOLD)));
    }
    spans
}

fn freshness(app: &App) -> Cell {
    // The age of a recorded reply says nothing, unless it is stale.
    let replay = |text| vec![Span::styled(text, app.theme.style(Role::Warning))];
    let store = &app.monitor.store;
    let reading = match app.view {
        View::Overview => store.reading(&Query::Jobs(app.scope())),
        View::Nodes | View::Free => store.reading(&Query::Nodes),
        View::History => Some(&app.views.history.reading),
        View::Runs => store.reading(&Query::Jobs(Scope::Mine)),
        View::Users => store.reading(&Query::Jobs(Scope::Everyone)),
    };
    let ages = reading
        .map(|reading| (reading.age(app.steady), reading.stale_age(app.steady)))
        .unwrap_or_default();
    match (app.playback, ages) {
        (Playback::Ended, _) => replay("replay ended"),
        (_, (_, Some(age))) => vec![Span::styled(
            format!("stale, {} ago", brief(age)),
            app.theme.style(Role::Failed).patch(BOLD),
        )],
        (Playback::Replaying, _) => replay("replay"),
        // A fixed width keeps the tabs still as the seconds count.
        (_, (Some(age), _)) => vec![Span::styled(format!("{:>3} ago", brief(age)), MUTED)],
        (_, (None, _)) => Vec::new(),
    }
}
