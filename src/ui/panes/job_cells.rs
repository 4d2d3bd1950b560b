//! The text of each cell in the job list.

use ratatui::style::Style;
use ratatui::text::Span;

use super::detail::outlook_style;
use super::{health, separator};
use crate::config::{JobColumn, Role};
use crate::insight::why::Outlook;
use crate::model::filter::Owner;
use crate::model::job::Job;
use crate::model::state::Phase;
use crate::model::units::Bytes;
use crate::output::describe::{self, or_unknown};
use crate::text::{fit, width_with_short_uuid};
use crate::ui::app::App;
use crate::ui::jobs::fold::{Fold, StateCount};
use crate::ui::jobs::{self, Row};
use crate::ui::table::columns::Spans;
use crate::ui::theme::{BOLD, MUTED};

/// Returns the cell in `column` of the list's row at `index`.
pub fn cell(column: JobColumn, index: usize, app: &App) -> Spans {
    let list = &app.jobs;
    let row = &list.rows[index];
    let job = list.lead(row);
    let text = |text: String| vec![Span::styled(text, plain_style(job))];
    match column {
        JobColumn::Id => id(job, index, app),
        JobColumn::Name => match width_with_short_uuid(&job.name) {
            // The comment says what such a job is, and needs the room.
            Some(cells) if job.comment.is_some() => text(fit(&job.name, cells, '…').into_owned()),
            _ => text(job.name.to_string()),
        },
        JobColumn::Comment => text(job.comment.as_deref().unwrap_or("-").to_owned()),
        JobColumn::Partition => text(job.partition.to_string()),
        JobColumn::User if app.lists_everyone() && Owner::Me.owns(job, &app.monitor.me) => {
            vec![Span::styled(job.user.to_string(), BOLD)]
        }
        JobColumn::User => text(job.user.to_string()),
        JobColumn::Account => text(job.account.as_deref().unwrap_or("-").to_owned()),
        JobColumn::Qos => text(job.qos.as_deref().unwrap_or("-").to_owned()),
        JobColumn::State => {
            vec![Span::styled(job.code(), app.theme.bold(describe::role(job.phase())))]
        }
        JobColumn::Nodes => match row {
            Row::Array(fold) if job.phase() == Phase::Running => {
                text(fold.summary(&list.listed).distinct_nodes.to_string())
            }
            _ => text(or_unknown(job.resources.nodes)),
        },
        JobColumn::Cpus => text(or_unknown(list.amount(row, jobs::cpus))),
        JobColumn::Memory => text(or_unknown(list.amount(row, jobs::memory).map(Bytes))),
        JobColumn::Gpus => match list.amount(row, jobs::gpus) {
            Some(0) => vec![Span::styled("-", MUTED)],
            gpus => text(or_unknown(gpus)),
        },
        JobColumn::Time if is_nearly_out_of_time(job) => {
            vec![Span::styled(describe::time(job), app.theme.style(Role::Failed))]
        }
        JobColumn::Time => text(describe::time(job)),
        JobColumn::Where => match row {
            Row::Array(fold) => array_summary(row, fold, app),
            Row::Job(_) | Row::Task(_) => where_or_why(job, app),
        },
    }
}

/// Returns the style of a job's ordinary cells, which fade once it has completed.
fn plain_style(job: &Job) -> Style {
    if job.phase() == Phase::Completed { MUTED } else { Style::new() }
}

/// Gives an array's id with its size, and a task's id on a branch below its array.
fn id(job: &Job, index: usize, app: &App) -> Spans {
    let rows = &app.jobs.rows;
    let style = plain_style(job);
    match &rows[index] {
        Row::Job(_) => vec![Span::styled(job.id.to_string(), style)],
        Row::Array(fold) => vec![
            Span::styled(job.id.base.to_string(), style),
            Span::styled(format!("[{}]", fold.tally.total()), app.theme.style(Role::Accent)),
        ],
        Row::Task(_) => {
            let more_follow = matches!(rows.get(index + 1), Some(Row::Task(_)));
            let branch = if more_follow { "├" } else { "└" };
            vec![Span::styled(branch, MUTED), Span::styled(job.id.to_string(), style)]
        }
    }
}

/// Tells whether an unfinished job has used nine tenths of its time limit.
fn is_nearly_out_of_time(job: &Job) -> bool {
    match (job.elapsed, job.time_limit.duration()) {
        (Some(used), Some(limit)) => !job.is_finished() && used * 10 >= limit * 9,
        _ => false,
    }
}

fn where_or_why(job: &Job, app: &App) -> Spans {
    if matches!(job.phase(), Phase::Running | Phase::Completed) {
        let nodes = Span::styled(describe::where_or_why(job), plain_style(job));
        return health::beside_nodes(nodes, job, app);
    }
    let explained = app.glance_at(job);
    // The short explanation would hide that a waiting job is someone's shell.
    let is_open_shell = job.interactive && !job.is_finished();
    let text = match &explained.why.short {
        Some(short) if !is_open_shell => short.clone(),
        _ => describe::where_or_why(job),
    };
    vec![Span::styled(text, outlook_style(&explained, job, app))]
}

/// Counts an array's tasks by state, as in `4 R · 76 PD · 20 CD`, after any warnings.
fn array_summary(row: &Row, fold: &Fold, app: &App) -> Spans {
    let list = &app.jobs;
    let mut cell = Spans::new();
    let waiting = list.members(row).find(|job| job.id.tasks().is_some() && !job.is_finished());
    if waiting.is_some_and(|job| app.glance_at(job).why.outlook == Outlook::Never) {
        cell.push(Span::styled("never: ", app.theme.bold(Role::Failed)));
    }
    let alert = fold.running(&list.listed).find_map(|job| app.monitor.health(job)?.alerts.first());
    if let Some(alert) = alert {
        cell.extend([health::alert_flag(alert, &app.theme), separator()]);
    }
    let states = &fold.summary(&list.listed).states;
    for (index, StateCount { code, phase, count }) in states.iter().enumerate() {
        if index > 0 {
            cell.push(separator());
        }
        let style = app.theme.style(describe::role(*phase));
        cell.push(Span::styled(format!("{count} {code}"), style));
    }
    cell
}
