//! Everything about one job, starting with why it waits or why it ended.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::Fill;
use ratatui::layout::{Layout, Rect};
use ratatui::style::Style;
use ratatui::text::Span;

use super::{
    ASKING, Panel, fields, health, job_title, log, padded, paragraph, put_lines, scrollbar,
};
use crate::config::Role;
use crate::insight::why::Outlook;
use crate::model::job::Job;
use crate::model::state::Phase;
use crate::output::describe;
use crate::plan::script_text::ScriptText;
use crate::query::Query;
use crate::query::readings::Depth;
use crate::text;
use crate::ui::answers::Explained;
use crate::ui::app::{App, Page};
use crate::ui::table::columns::Spans;
use crate::ui::theme::{BOLD, MUTED, Theme};

/// From this width, a job's detail and its log are both shown.
pub const ROOM_BESIDE: u16 = 150;
const ROOM_FOR_FIELDS: u16 = 10;
const SCRIPT_LINES_SHOWN: usize = 5000;

pub fn draw_page(buffer: &mut Buffer, area: Rect, app: &mut App) {
    let Some(Page::Detail { job, scroll }) = &app.page else {
        return;
    };
    let room = room_in(area);
    let mut lines = description(job, Depth::Full, room, app);
    if job.batch != Some(false) {
        lines.extend([Spans::new(), vec![Span::styled("Batch script", BOLD)]]);
        lines.extend(script_lines(job, room, app));
    }
    let panel = Panel { title: job_title(job, app), status: Spans::new(), focused: true };
    let inside = panel.draw(buffer, area, &app.theme);
    let top = lines.len().saturating_sub(inside.height.into()).min(*scroll);
    put_lines(buffer, padded(inside), &lines[top..]);
    scrollbar(buffer, inside, &(top..lines.len()), lines.len());
    if let Some(Page::Detail { scroll, .. }) = &mut app.page {
        *scroll = top;
    }
}

/// Draws in the top of `area`, and returns the rest.
pub fn draw_pane(buffer: &mut Buffer, area: Rect, job: &Job, app: &App) -> Rect {
    let lines = description(job, Depth::Glance, room_in(area), app);
    let most = if job.phase() == Phase::Waiting { area.height * 4 / 5 } else { area.height / 2 };
    let height = (lines.len() as u16 + 2).min(most).max(4);
    draw_framed(buffer, Rect { height, ..area }, job, &lines, app);
    Rect { y: area.y + height, height: area.height - height, ..area }
}

/// Draws what matters most, for a small space: any alerts, or else the log of a job that is doing
/// well, or else the explanation. A large space has the detail beside the log.
pub fn draw_brief(buffer: &mut Buffer, area: Rect, job: &Job, app: &App) {
    if area.width >= ROOM_BESIDE && area.height >= ROOM_FOR_FIELDS {
        let [left, right] = Layout::horizontal([Fill(1), Fill(1)]).areas(area);
        draw_framed(buffer, left, job, &description(job, Depth::Glance, room_in(left), app), app);
        return log::draw_pane(buffer, right, job, app);
    }
    let room = room_in(area);
    let alerts = health::alert_lines(job, room, app);
    if !alerts.is_empty() {
        draw_framed(buffer, area, job, &alerts, app);
    } else if matches!(job.phase(), Phase::Running | Phase::Completed) && job.batch != Some(false) {
        log::draw_pane(buffer, area, job, app);
    } else {
        draw_framed(buffer, area, job, &explanation(job, Depth::Glance, room, app), app);
    }
}

/// Returns the style for a job's explanation, which stands out if the job cannot start as it is.
pub fn outlook_style(explained: &Explained, job: &Job, app: &App) -> Style {
    app.theme.style(match explained.why.outlook {
        Outlook::Never => Role::Failed,
        Outlook::NeedsAction => Role::Warning,
        _ => describe::role(job.phase()),
    })
}

fn draw_framed(buffer: &mut Buffer, area: Rect, job: &Job, lines: &[Spans], app: &App) {
    let inside = Panel::titled(job_title(job, app)).draw(buffer, area, &app.theme);
    put_lines(buffer, padded(inside), lines);
}

/// Returns the width for text, inside the frame and its padding.
fn room_in(area: Rect) -> usize {
    area.width.saturating_sub(4).into()
}

/// Gives the job's explanation, its health and its fields.
fn description(job: &Job, depth: Depth, room: usize, app: &App) -> Vec<Spans> {
    let mut lines = explanation(job, depth, room, app);
    lines.extend(health::lines(job, room, app));
    lines.push(Spans::new());
    lines.extend(fields::lines(job, depth, room, app));
    lines.extend(health::hint_lines(job, room, app));
    lines
}

fn explanation(job: &Job, depth: Depth, room: usize, app: &App) -> Vec<Spans> {
    let explained = app.explain(job, depth);
    let why = &explained.why;
    if explained.provisional && why.outlook == Outlook::Unknown {
        return paragraph(ASKING, room, MUTED);
    }
    let mut lines = paragraph(&why.sentence(job), room, outlook_style(&explained, job, app));
    for line in &why.evidence {
        lines.push(vec![Span::styled("│ ", MUTED), Span::raw(line.clone())]);
    }
    for remedy in why.remedies() {
        lines.extend(paragraph(&app.place.aim(&remedy), room, Style::new()));
    }
    if !why.fixes.is_empty() {
        lines.extend(paragraph("F shows what that would change, and asks.", room, MUTED));
    }
    if let Some(unchecked) = text::unchecked(&explained.unchecked) {
        lines.extend(paragraph(&unchecked, room, MUTED));
    }
    lines
}

/// Gives the job's batch script, or says why it cannot be had.
fn script_lines(job: &Job, room: usize, app: &App) -> Vec<Spans> {
    let missing = |why: &str| paragraph(&format!("Not available: {why}"), room, MUTED);
    if job.batch.is_none() {
        return missing("Slurm keeps it only while the job is in the queue");
    }
    let query = Query::Script(job.raw_id);
    app.with_readings(job, Depth::Full, |readings| {
        match readings.need::<ScriptText>(query.clone()) {
            Some(script) => highlight_directives(&script.to_text(), room, &app.theme),
            None => missing(readings.store.why_missing(&query)),
        }
    })
}

fn highlight_directives(script: &str, room: usize, theme: &Theme) -> Vec<Spans> {
    let mut lines = Vec::new();
    for line in script.lines().take(SCRIPT_LINES_SHOWN) {
        let is_directive = line.starts_with("#SBATCH");
        let style = if is_directive { theme.style(Role::Accent) } else { Style::new() };
        lines.extend(paragraph(&line.replace('\t', "    "), room, style));
    }
    lines
}
