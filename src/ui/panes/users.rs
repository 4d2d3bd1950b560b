//! Who holds how much, by user and by account.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Span;

use super::table::SheetPane;
use super::{
    CHROME, Panel, bars, jobs, list_height, placeholder, searched, separator, table, trouble,
};
use crate::insight::users::Holders;
use crate::model::job::Job;
use crate::model::state::Phase;
use crate::output::table::Table;
use crate::output::tables;
use crate::ui::app::App;
use crate::ui::table::columns::Spans;
use crate::ui::theme::{BOLD, MUTED};
use crate::ui::view::{Pane, View};
use crate::ui::views::Views;

/// From this width, the accounts sit beside the users.
const ROOM_BESIDE: u16 = 180;
const LEAST_FOR_JOBS: u16 = 5;

pub fn draw(buffer: &mut Buffer, area: Rect, app: &mut App) {
    let Views { users_sheet, accounts_sheet, .. } = &app.views;
    let [users, accounts] =
        [users_sheet, accounts_sheet].map(|sheet| list_height(sheet.table.rows.len().max(1)));
    let (layout, needed) = if area.width >= ROOM_BESIDE {
        (Layout::horizontal([Fill(1), Fill(1)]), users.max(accounts))
    } else if users + accounts <= area.height {
        (Layout::vertical([Fill(users), Fill(accounts)]), users + accounts)
    } else {
        (Layout::vertical([Fill(3), Fill(2)]), area.height)
    };
    let spare = area.height.saturating_sub(needed).max(area.height.saturating_sub(30) / 2);
    let jobs_height = if spare >= LEAST_FOR_JOBS { spare } else { 0 };
    let [lists, below] = Layout::vertical([Fill(1), Length(jobs_height)]).areas(area);
    if !below.is_empty() {
        draw_jobs(buffer, below, app);
    }
    let [first, second] = layout.areas(lists);
    let query = app.views.users_query(&app.filter);
    let status = trouble(app, &query).unwrap_or_default();
    draw_pane(buffer, first, app, Pane::Main, status);
    let status = vec![Span::raw(app.views.fair_share.clone())];
    draw_pane(buffer, second, app, Pane::Other, status);
}

fn draw_pane(buffer: &mut Buffer, area: Rect, app: &mut App, pane: Pane, status: Spans) {
    let (name, shown) = match pane {
        Pane::Main => ("Users", &app.views.users_sheet),
        Pane::Other | Pane::Third => ("Accounts", &app.views.accounts_sheet),
    };
    let mut title = vec![Span::styled(name, BOLD)];
    title.extend(searched(&shown.search, app));
    for warning in &app.views.warnings {
        title.extend([separator(), Span::styled(warning.clone(), MUTED)]);
    }
    let focused = app.focus == pane;
    let inside = Panel { title, status, focused }.draw(buffer, area, &app.theme);
    if shown.order.is_empty() {
        let query = app.views.users_query(&app.filter);
        placeholder(buffer, inside, app, &query, "Nobody has a job that matches.");
    } else if let Some(shown) = app.views.sheet(View::Users, pane) {
        let [list, beside] = bars::split(inside, shown);
        let pane = SheetPane { pane, focused };
        app.targets.extend(table::draw_within(buffer, [inside, list], shown, &app.theme, pane));
        bars::shares(buffer, beside, shown, &app.theme);
    }
}

/// Lists the jobs of the selected user or account, those that hold the most first.
fn draw_jobs(buffer: &mut Buffer, area: Rect, app: &App) {
    let Views { users_sheet, accounts_sheet, holdings: Some(holdings), .. } = &app.views else {
        return;
    };
    let (sheet, holders) = if app.focus == Pane::Main {
        (users_sheet, Holders::Users)
    } else {
        (accounts_sheet, Holders::Accounts)
    };
    let Some(row) = sheet.selected() else { return };
    let name = &sheet.table.rows[row][0].text;
    // The row of the jobs that have no account shows a dash.
    let mut held = holdings.jobs_of(holders, if name == "-" { "" } else { name });
    let mut title = vec![Span::styled(format!("Jobs of {name}"), BOLD)];
    title.extend(jobs::counts(&held.iter().copied().collect(), &app.theme));
    let more = held.len().saturating_sub(area.height.saturating_sub(CHROME).into());
    held.truncate(held.len() - more);
    let status =
        if more > 0 { vec![Span::styled(format!("and {more} more"), MUTED)] } else { Vec::new() };
    let inside = Panel { title, status, focused: false }.draw(buffer, area, &app.theme);
    table::draw_still(buffer, inside, explained(&held, app), &app.theme);
}

/// Lists jobs with the Overview's words for why each waits, in place of Slurm's code.
fn explained(jobs: &[&Job], app: &App) -> Table {
    let mut table = tables::jobs(jobs);
    for (job, row) in jobs.iter().zip(&mut table.rows) {
        if job.phase() == Phase::Waiting
            && let Some(short) = &app.glance_at(job).why.short
        {
            row[tables::WHERE_OR_WHY].text.clone_from(short);
        }
    }
    table
}
