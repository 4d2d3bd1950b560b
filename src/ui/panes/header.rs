//! The top line: who is looking at which cluster, the views, and how old the data is. A maintenance
//! that is near, or a budget that is nearly spent, goes beside the views or on a line below them.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::text::Span;

use super::freshness::{current_age, stale_age};
use super::{line, padded, separator};
use crate::config::Role;
use crate::model::filter::Scope;
use crate::model::units::brief;
use crate::output::limits::{budget_caution, maintenance_caution};
use crate::query::Query;
use crate::query::store::Reading;
use crate::text::plural;
use crate::ui::app::{App, ClickTarget, Playback};
use crate::ui::cautions::Cautions;
use crate::ui::table::columns::{Side, Spans, cell_width, put};
use crate::ui::theme::MUTED;
use crate::ui::view::View;

/// The longest words for the age of the data, with the gaps between the parts of the line.
const ROOM_FOR_FRESHNESS: usize = 24;

const RAISED: [char; View::ALL.len()] = ['¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸'];

/// How the tabs of the views that are not showing are labelled.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum OtherTabs {
    Named,
    /// With a raised number, which takes less room than one with a space.
    Tight,
    Numbered,
}

pub fn draw(buffer: &mut Buffer, area: Rect, app: &mut App) {
    let below = line(padded(area), 1);
    let area = line(padded(area), 0);
    let freshness = freshness(app);
    put(buffer, area, &freshness, Side::Right);

    let room = usize::from(area.width).saturating_sub(cell_width(&freshness) + 1);
    let identity = identity(app);
    let (identity, others) = shorten(&identity, room, app);
    let mut rest = Rect { width: room as u16, ..area };
    put_next(buffer, &mut rest, identity, 1);
    for view in View::ALL {
        let place = put_next(buffer, &mut rest, &tab(view, others, app), 0);
        app.targets.push((place, ClickTarget::Tab(view)));
    }
    let mut rest = if below.is_empty() { rest.inner(Margin::new(2, 0)) } else { below };
    let place = put_next(buffer, &mut rest, &cautions(app), 0);
    app.targets.push((place, ClickTarget::Tab(View::Limits)));
}

/// Whether there are cautions that do not fit beside the rest.
pub fn needs_second_line(width: u16, app: &App) -> bool {
    let cautions = cell_width(&cautions(app));
    let tabs = View::ALL.map(|view| tab(view, OtherTabs::Named, app)).concat();
    let rest = cell_width(&identity(app)) + cell_width(&tabs) + ROOM_FOR_FRESHNESS;
    cautions > 0 && cautions + rest > usize::from(width)
}

/// Warns of the largest maintenance and the lowest budget, and counts the others.
pub fn cautions(app: &App) -> Spans {
    let Cautions { maintenances, budgets, .. } = &app.cautions;
    let others = |all: usize| if all > 1 { format!(" (+{})", all - 1) } else { String::new() };
    let mut spans = Spans::new();
    if let Some(maintenance) = maintenances.first() {
        let text = maintenance_caution(maintenance, app.zone, app.now);
        spans.push(Span::styled(text + &others(maintenances.len()), app.theme.bold(Role::Warning)));
    }
    if let Some(budget) = budgets.first() {
        if !spans.is_empty() {
            spans.push(separator());
        }
        let text = budget_caution(budget) + &others(budgets.len());
        spans.push(Span::styled(text, app.theme.bold(Role::Failed)));
    }
    spans
}

/// Chooses how much fits in `room`. The program's own name and the user's, which are the first two
/// spans of `identity`, are dropped first, and then the names of the other views.
fn shorten<'a>(
    identity: &'a [Span<'static>],
    room: usize,
    app: &App,
) -> (&'a [Span<'static>], OtherTabs) {
    let without_program = &identity[1..];
    let choices = [
        (identity, OtherTabs::Named),
        (without_program, OtherTabs::Named),
        (identity, OtherTabs::Tight),
        (without_program, OtherTabs::Tight),
        (&identity[2..], OtherTabs::Tight),
        (identity, OtherTabs::Numbered),
    ];
    for (identity, others) in choices {
        let tabs = View::ALL.map(|view| tab(view, others, app)).concat();
        if cell_width(identity) + 1 + cell_width(&tabs) <= room {
            return (identity, others);
        }
    }
    (without_program, OtherTabs::Numbered)
}

fn tab(view: View, others: OtherTabs, app: &App) -> [Span<'static>; 2] {
    let number = view as usize + 1;
    let raised = RAISED[number - 1];
    let text = match others {
        OtherTabs::Tight => format!("{raised}{view:?}"),
        OtherTabs::Numbered if view != app.view => format!(" {number}"),
        OtherTabs::Named | OtherTabs::Numbered => format!(" {number} {view:?} "),
    };
    let gap = Span::raw(if others == OtherTabs::Tight { " " } else { "" });
    [Span::styled(text, if view == app.view { app.theme.selected() } else { MUTED }), gap]
}

/// Draws `cell` at the left of `rest`, moves `rest` past it and a `gap`, and returns its place.
fn put_next(buffer: &mut Buffer, rest: &mut Rect, cell: &[Span<'_>], gap: u16) -> Rect {
    let place = Rect { width: rest.width.min(cell_width(cell) as u16), ..*rest };
    put(buffer, place, cell, Side::Left);
    rest.x = place.right() + gap;
    rest.width = rest.width.saturating_sub(place.width + gap);
    place
}

/// Names the program, the user and the cluster, and says what is being waited for.
fn identity(app: &App) -> Spans {
    let monitor = &app.monitor;
    let (user, cluster) = match monitor.store.settings() {
        // The name that the user typed tells two clusters apart, whatever they call themselves.
        _ if app.place.host.is_some() => (format!("{}@", monitor.me.name), app.place.to_string()),
        Some(settings) => (format!("{}@", monitor.me.name), settings.name.clone()),
        None => (monitor.me.name.clone(), String::new()),
    };
    let program = Span::styled("slurmtop ", app.theme.bold(Role::Accent));
    let mut spans = vec![program, Span::raw(user), Span::raw(cluster)];
    if let Some(wait) = &monitor.wait
        && monitor.ledger.queue().is_some()
    {
        let text = match (wait.unfinished(), wait.lingers_for()) {
            (_, Some(left)) => format!("  waiting {} for more jobs", brief(left)),
            (0, None) => "  asking how the jobs ended".to_owned(),
            (count, None) => format!("  waiting for {}", plural(count, "job")),
        };
        spans.push(Span::styled(text, app.theme.bold(Role::Waiting)));
    }
    spans
}

/// Says how old the view's data is.
fn freshness(app: &App) -> Spans {
    let warning = app.theme.style(Role::Warning);
    if app.playback == Playback::Ended {
        return vec![Span::styled("replay ended", warning)];
    }
    let reading = main_reading(app);
    if let Some(age) = reading.and_then(|reading| reading.stale_age(app.steady)) {
        return vec![stale_age(age, &app.theme)];
    }
    // The age of a recorded reply says nothing, unless it is stale.
    if app.playback == Playback::Replaying {
        return vec![Span::styled("replay", warning)];
    }
    match reading.and_then(|reading| reading.age(app.steady)) {
        Some(age) => vec![current_age(age)],
        None => Spans::new(),
    }
}

/// Returns the reading that the view is mostly drawn from.
fn main_reading(app: &App) -> Option<&Reading> {
    let store = &app.monitor.store;
    match app.view {
        View::Overview | View::Timeline => store.reading(&Query::Jobs(app.scope())),
        View::Nodes | View::Free => store.reading(&Query::Nodes),
        View::History => Some(&app.views.history.reading),
        View::Runs => store.reading(&Query::Jobs(Scope::Mine)),
        View::Users => store.reading(&Query::Jobs(Scope::Everyone)),
        View::Limits => store.reading(&Query::Reservations),
    }
}
