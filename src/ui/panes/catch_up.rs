//! The panel for what has ended since the user last looked.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Span;

use super::{Panel, jobs, padded, put_lines, separator};
use crate::model::job::Job;
use crate::model::state::{JobState, Phase};
use crate::model::units::{between, brief};
use crate::output::describe;
use crate::text::{fit, printable};
use crate::ui::app::App;
use crate::ui::table::columns::Spans;
use crate::ui::theme::{BOLD, MUTED};

/// A shorter overview has no room for it. The jobs are in its list all the same.
const LEAST_HEIGHT: u16 = 11;

/// Draws in the top of `area`, if there is anything to tell, and returns the rest.
pub fn draw(buffer: &mut Buffer, area: Rect, app: &App) -> Rect {
    let Some(since) = app.catch_up.since else { return area };
    if !app.catch_up.is_showing() || area.height < LEAST_HEIGHT {
        return area;
    }
    let ended = &app.catch_up.jobs;
    // The tasks of an array that fared alike share a line.
    let mut groups: Vec<(&Job, u32)> = Vec::new();
    let room = usize::from((area.height / 7).clamp(2, 6));
    let mut left_out = 0;
    for job in ended {
        let has_room = groups.len() < room;
        match groups
            .iter_mut()
            .find(|(first, _)| first.id.base == job.id.base && first.state == job.state)
        {
            Some((_, count)) => *count += job.id.job_count(),
            None if has_room => groups.push((job, job.id.job_count())),
            None => left_out += job.id.job_count(),
        }
    }
    let mut title = vec![
        Span::styled("Since you left", BOLD),
        separator(),
        Span::raw(format!("{} ago", brief(between(since, app.now)))),
    ];
    title.extend(jobs::counts(&ended.iter().collect(), &app.theme));
    let more =
        if left_out > 0 { format!("{left_out} more in the list · ") } else { String::new() };
    let panel =
        Panel { title, status: vec![Span::styled(more + "Esc closes", MUTED)], focused: false };
    let [top, rest] =
        Layout::vertical([Length(groups.len().max(2) as u16 + 2), Fill(1)]).areas(area);
    let lines: Vec<Spans> = groups.into_iter().map(|(job, count)| line(job, count, app)).collect();
    let inside = panel.draw(buffer, top, &app.theme);
    put_lines(buffer, padded(inside), &lines);
    rest
}

fn line(job: &Job, count: u32, app: &App) -> Spans {
    let style = app.theme.style(describe::role(job.phase()));
    let others = if count > job.id.job_count() {
        format!(" and {} more", count - job.id.job_count())
    } else {
        String::new()
    };
    let (what, quoted) = if job.phase() == Phase::Completed {
        (format!("completed in {}", describe::or_unknown(job.elapsed.map(brief))), None)
    } else {
        let why = &app.glance_at(job).why;
        let what = why.short.clone().unwrap_or_else(|| describe::where_or_why(job));
        let quoted = why
            .evidence
            .last()
            .filter(|line| job.state == JobState::Failed && !line.contains(&what));
        (what, quoted.cloned())
    };
    vec![
        Span::styled(format!("{:3} ", job.code()), style.patch(BOLD)),
        Span::raw(format!("{} {}", job.id, fit(&printable(&job.name), 24, '…'))),
        Span::styled(others, MUTED),
        separator(),
        Span::styled(what, style),
        Span::styled(quoted.map(|line| format!(" │ {}", line.trim())).unwrap_or_default(), MUTED),
    ]
}
