//! The job list. Only the rows on screen are turned into text.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;

use super::detail::outlook_style;
use super::{Panel, line, placeholder, scrollbar, searched, separator, trouble};
use crate::config::{JobColumn, Role};
use crate::insight::why::Outlook;
use crate::model::filter::{NamePattern, Owner, Scope};
use crate::model::job::Job;
use crate::model::state::Phase;
use crate::model::units::Bytes;
use crate::output::describe;
use crate::query::Query;
use crate::query::store::PRIVATE_JOBS;
use crate::ui::app::{App, Target};
use crate::ui::jobs;
use crate::ui::jobs::Row;
use crate::ui::jobs::fold::Fold;
use crate::ui::table::columns;
use crate::ui::table::columns::{Cell, Side, Track, cell_width, put};
use crate::ui::theme::{BOLD, MUTED};
use crate::ui::view::Pane;

#[rustfmt::skip]
const DEFAULT_COLUMNS: [JobColumn; 13] = [
    JobColumn::Id, JobColumn::Name, JobColumn::Partition, JobColumn::User, JobColumn::Account, JobColumn::Qos, JobColumn::State,
    JobColumn::Nodes, JobColumn::Cpus, JobColumn::Memory, JobColumn::Gpus, JobColumn::Time, JobColumn::Where,
];

/// Columns are sized for this many rows from the top as well as for those on screen, so that
/// they seldom move while scrolling.
const MEASURED_ROWS: usize = 100;

/// A column's heading, its side, the width it needs at least, and its rank for being dropped.
fn spec(column: JobColumn, app: &App, room: usize) -> (&'static str, Side, usize, u8) {
    let others =
        app.lists_everyone() || matches!(&app.filter.owner, Owner::Users(users) if users.len() > 1);
    let roomy = room >= 110;
    match column {
        JobColumn::Id => ("JOB", Side::Left, 14, 0),
        JobColumn::State => ("ST", Side::Left, 3, 1),
        JobColumn::Name => ("NAME", Side::Left, (room / 4 + 1).clamp(8, 32), 2),
        JobColumn::Where => ("WHERE OR WHY", Side::Left, (room / 6).clamp(12, 34), 3),
        JobColumn::Time => ("TIME", Side::Right, 13, 4),
        JobColumn::User => ("USER", Side::Left, 8, if others { 5 } else { 11 }),
        JobColumn::Gpus => ("GPUS", Side::Right, 5, 6),
        JobColumn::Partition => {
            (if roomy { "PARTITION" } else { "PART" }, Side::Left, if roomy { 16 } else { 8 }, 7)
        }
        JobColumn::Nodes => (if roomy { "NODES" } else { "N" }, Side::Right, 6, 8),
        JobColumn::Cpus => ("CPUS", Side::Right, 6, 9),
        JobColumn::Memory => ("MEM", Side::Right, 5, 10),
        JobColumn::Account => ("ACCOUNT", Side::Left, 12, 12),
        JobColumn::Qos => ("QOS", Side::Left, 12, 13),
    }
}

fn columns(app: &App, room: usize) -> Vec<JobColumn> {
    // On a modest screen, spare room is worth more to names and reasons than to another column.
    let worthwhile = |column: &JobColumn| spec(*column, app, room).3 <= 8 || room >= 135;
    app.columns.clone().unwrap_or_else(|| DEFAULT_COLUMNS.into_iter().filter(worthwhile).collect())
}

pub fn draw(buffer: &mut Buffer, area: Rect, app: &mut App) {
    app.targets.push((area, Target::Pane(Pane::Main)));
    let query = Query::Jobs(app.scope());
    let is_partial = app.monitor.store.hides_jobs() && app.scope() != Scope::Mine;
    let private = is_partial.then(|| vec![Span::styled(PRIVATE_JOBS, MUTED)]);
    let status = trouble(app, &query).or(private).unwrap_or_default();
    let focused = app.focus == Pane::Main;
    let inside = Panel { title: title(app), status, focused }.draw(buffer, area, &app.theme);
    let count = app.jobs.rows.len();
    if count == 0 {
        let filtered = app.filter.narrows() || !app.jobs.search.is_empty();
        return placeholder(
            buffer,
            inside,
            app,
            &query,
            if filtered { "No job matches." } else { "No jobs in the queue." },
        );
    }
    let heading_height = u16::from(inside.height > 1);
    let list =
        Rect { y: inside.y + heading_height, height: inside.height - heading_height, ..inside };
    let window = app.jobs.cursor.window(count, list.height.into());
    let room = usize::from(inside.width);
    let columns = columns(app, room);
    let measured =
        (0..count.min(MEASURED_ROWS)).chain(window.clone().filter(|&index| index >= MEASURED_ROWS));
    let track = |column: &JobColumn| {
        let (_, _, least, rank) = spec(*column, app, room);
        // An explanation may need a log read, so only the rows on screen get one.
        let on_screen = |index: &usize| *column != JobColumn::Where || window.contains(index);
        let widest = measured
            .clone()
            .filter(on_screen)
            .map(|index| cell_width(&cell(*column, index, app)))
            .max()
            .unwrap_or(0);
        Track {
            least,
            wanted: widest.max(cell_width(&heading(*column, app, room))).min(room / 2),
            rank,
        }
    };
    let tracks: Vec<Track> = columns.iter().map(track).collect();
    let top = line(inside, 0);
    let places =
        columns::layout(&tracks, Rect { x: top.x + 1, width: top.width.saturating_sub(1), ..top });
    for (column, place) in columns.into_iter().zip(places) {
        let Some(place) = place else { continue };
        let side = spec(column, app, room).1;
        if heading_height > 0 {
            put(buffer, place, &heading(column, app, room), side);
            app.targets.push((place, Target::Heading(column)));
        }
        for (index, y) in window.clone().zip(list.y..) {
            put(buffer, Rect { y, ..place }, &cell(column, index, app), side);
        }
    }
    for (index, line) in window.clone().zip(list.rows()) {
        app.targets.push((line, Target::Row(Pane::Main, index)));
        let marked = app
            .jobs
            .members(&app.jobs.rows[index])
            .any(|job| app.jobs.marks.part_of(job).is_some());
        if marked {
            buffer.set_style(line, app.theme.style(Role::Warning).patch(BOLD));
        }
        let selected = index == app.jobs.cursor.row;
        put(
            buffer,
            line,
            &[Span::raw(if marked {
                "●"
            } else if selected {
                "▸"
            } else {
                ""
            })],
            Side::Left,
        );
        if selected {
            buffer.set_style(line, if focused { app.theme.selected() } else { Style::new() });
        }
    }
    scrollbar(buffer, list, &window, count);
}

fn title(app: &App) -> Cell {
    let whose = match &app.filter.owner {
        _ if app.is_falling_back() => "Everyone's jobs (you have none)".to_owned(),
        Owner::Unspecified | Owner::Me => "My jobs".to_owned(),
        Owner::Users(users) => format!("Jobs of {}", users.join(", ")),
        Owner::Everyone if app.filter.ids.is_empty() => "Everyone's jobs".to_owned(),
        Owner::Everyone => "Jobs".to_owned(),
    };
    let mut title = vec![Span::styled(whose, BOLD)];
    let names: Vec<&str> = app.filter.names.iter().map(NamePattern::text).collect();
    let accent = app.theme.style(Role::Accent);
    if !names.is_empty() {
        title.push(Span::styled(format!(" named {}", names.join(", ")), accent));
    } else if app.filter.narrows() {
        title.push(Span::styled(" (filtered)", accent));
    }
    title.extend(searched(&app.jobs.search, app));
    if !app.jobs.marks.is_empty() {
        let marked = app.jobs.marked_count;
        title.extend([
            separator(),
            Span::styled(format!("{marked} marked"), app.theme.style(Role::Warning).patch(BOLD)),
        ]);
    }
    for (phase, count, word) in describe::counts(&app.jobs.tally) {
        let word = if phase == Phase::Completed { "done" } else { word };
        title.extend([
            separator(),
            Span::styled(format!("{count} {word}"), app.theme.style(describe::role(phase))),
        ]);
    }
    let alerted = app
        .monitor
        .tracker
        .iter()
        .flat_map(|tracker| tracker.running())
        .filter(|(_, health)| !health.alerts.is_empty());
    if let count @ 1.. = alerted.count() {
        title.extend([
            separator(),
            Span::styled(format!("! {count}"), app.theme.style(Role::Warning).patch(BOLD)),
        ]);
    }
    title
}

fn heading(column: JobColumn, app: &App, room: usize) -> Cell {
    let sort = app.jobs.sort;
    super::heading(
        spec(column, app, room).0,
        (sort.column == column).then_some(sort.reversed),
        &app.theme,
    )
}

fn cell(column: JobColumn, index: usize, app: &App) -> Cell {
    let (list, row) = (&app.jobs, &app.jobs.rows[index]);
    let job = list.lead(row);
    let phase_style = app.theme.style(describe::role(job.phase()));
    let base = if job.phase() == Phase::Completed { MUTED } else { Style::new() };
    let text = |text: String| vec![Span::styled(text, base)];
    let amount = |of: fn(&Job) -> Option<u64>| list.amount(row, of);
    match (column, row) {
        (JobColumn::Id, Row::Array(fold)) => {
            vec![
                Span::styled(job.id.base.to_string(), base),
                Span::styled(format!("[{}]", fold.tally.total()), app.theme.style(Role::Accent)),
            ]
        }
        (JobColumn::Id, Row::Task(_)) => {
            let last = !matches!(list.rows.get(index + 1), Some(Row::Task(_)));
            vec![
                Span::styled(if last { "└" } else { "├" }, MUTED),
                Span::styled(job.id.to_string(), base),
            ]
        }
        (JobColumn::Id, Row::Job(_)) => text(job.id.to_string()),
        (JobColumn::Name, _) => text(job.name.to_string()),
        (JobColumn::Partition, _) => text(job.partition.to_string()),
        (JobColumn::User, _) if app.lists_everyone() && Owner::Me.owns(job, &app.monitor.me) => {
            vec![Span::styled(job.user.to_string(), BOLD)]
        }
        (JobColumn::User, _) => text(job.user.to_string()),
        (JobColumn::Account, _) => text(job.account.as_deref().unwrap_or("-").to_owned()),
        (JobColumn::Qos, _) => text(job.qos.as_deref().unwrap_or("-").to_owned()),
        (JobColumn::State, _) => vec![Span::styled(job.state.code(), phase_style.patch(BOLD))],
        (JobColumn::Nodes, Row::Array(fold)) if job.phase() == Phase::Running => {
            text(fold.summary(&list.listed).distinct_nodes.to_string())
        }
        (JobColumn::Nodes, _) => text(describe::or_unknown(job.resources.nodes)),
        (JobColumn::Cpus, _) => text(describe::or_unknown(amount(jobs::cpus))),
        (JobColumn::Memory, _) => text(describe::or_unknown(amount(jobs::memory).map(Bytes))),
        (JobColumn::Gpus, _) => match amount(jobs::gpus) {
            Some(0) => vec![Span::styled("-", MUTED)],
            gpus => text(describe::or_unknown(gpus)),
        },
        (JobColumn::Time, _) => {
            let nearly_out = job
                .elapsed
                .zip(job.time_limit.duration())
                .is_some_and(|(used, limit)| used * 10 >= limit * 9);
            vec![Span::styled(
                describe::time(job),
                if nearly_out && !job.is_finished() { app.theme.style(Role::Failed) } else { base },
            )]
        }
        (JobColumn::Where, Row::Array(fold)) => {
            let waiting =
                list.members(row).find(|job| job.id.tasks().is_some() && !job.is_finished());
            let doomed =
                waiting.is_some_and(|job| app.glance_at(job).why.outlook == Outlook::Never);
            let mut running = fold.running(&list.listed);
            let alert = running.find_map(|job| app.monitor.health(job)?.alerts.first());
            let warning = app.theme.style(Role::Warning).patch(BOLD);
            doomed
                .then(|| Span::styled("never: ", app.theme.style(Role::Failed).patch(BOLD)))
                .into_iter()
                .chain(alert.into_iter().flat_map(|alert| {
                    [Span::styled(format!("! {}", alert.alert.short()), warning), separator()]
                }))
                .chain(state_counts(fold, app))
                .collect()
        }
        (JobColumn::Where, _) if matches!(job.phase(), Phase::Running | Phase::Completed) => {
            super::health::beside_nodes(Span::styled(describe::where_or_why(job), base), job, app)
        }
        (JobColumn::Where, _) => {
            let explained = app.glance_at(job);
            let short =
                explained.why.short.clone().filter(|_| !job.interactive || job.is_finished());
            vec![Span::styled(
                short.unwrap_or_else(|| describe::where_or_why(job)),
                outlook_style(&explained, job, app),
            )]
        }
    }
}

/// `4 R · 76 PD · 20 CD`
fn state_counts(fold: &Fold, app: &App) -> Cell {
    let spans = fold.summary(&app.jobs.listed).states.iter().flat_map(|(state, count)| {
        [
            separator(),
            Span::styled(
                format!("{count} {}", state.code()),
                app.theme.style(describe::role(state.phase())),
            ),
        ]
    });
    spans.skip(1).collect()
}
