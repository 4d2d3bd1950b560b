//! Everything about one job, starting with why it waits or why it ended.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::Span;

use super::title;
use super::{Panel, health, log, paragraph, put_lines, scrollbar};
use crate::config::Role;
use crate::insight::efficiency;
use crate::insight::locate::log_file;
use crate::insight::why::Outlook;
use crate::model::job::Job;
use crate::model::log::Stream;
use crate::model::state::Phase;
use crate::model::units::{Timestamp, brief};
use crate::output::describe::{self, or_unknown};
use crate::query::Query;
use crate::query::readings::{Depth, Readings};
use crate::text;
use crate::text::{plural, wrap};
use crate::ui::answers::Explained;
use crate::ui::app::{App, Page};
use crate::ui::table::columns::Cell;
use crate::ui::theme::{BOLD, MUTED};

const LABEL_WIDTH: usize = 11;

pub fn outlook_style(explained: &Explained, job: &Job, app: &App) -> Style {
    app.theme.style(match explained.why.outlook {
        Outlook::Never => Role::Failed,
        Outlook::NeedsAction => Role::Warning,
        _ => describe::role(job.phase()),
    })
}

fn why(job: &Job, explained: &Explained, room: usize, app: &App) -> Vec<Cell> {
    let why = &explained.why;
    if explained.provisional && why.outlook == Outlook::Unknown {
        return paragraph("Asking Slurm…", room, MUTED);
    }
    let mut lines = paragraph(&why.sentence(job), room, outlook_style(explained, job, app));
    lines.extend(
        why.evidence.iter().map(|line| vec![Span::styled("│ ", MUTED), Span::raw(line.clone())]),
    );
    lines.extend(why.advice.iter().flat_map(|advice| paragraph(advice, room, Style::new())));
    lines.extend(
        text::unchecked(&explained.unchecked).iter().flat_map(|gaps| paragraph(gaps, room, MUTED)),
    );
    lines
}

fn fields(job: &Job, readings: &Readings<'_>) -> Vec<(&'static str, Option<String>)> {
    let (resources, detail) = (&job.resources, readings.detail(job));
    let time = |time: Option<Timestamp>| {
        time.map(|time| readings.zone.at(time).format("%Y-%m-%d %H:%M:%S").to_string())
    };
    let gpu = resources.gpu_type.as_ref().map_or("GPU".to_owned(), |kind| format!("{kind} GPU"));
    let amounts = [
        resources.nodes.map(|nodes| plural(nodes.into(), "node")),
        resources.cpus.map(|cpus| plural(cpus.into(), "CPU")),
        resources.memory.map(|memory| memory.to_string()),
        resources.gpus.filter(|&gpus| gpus > 0).map(|gpus| plural(gpus.into(), &gpu)),
    ];
    let list = |items: &[Option<String>]| {
        Some(items.iter().flatten().cloned().collect::<Vec<_>>().join(", "))
            .filter(|list| !list.is_empty())
    };
    let path = |stream| {
        log_file(job, stream, readings).ok().map(|file| {
            format!("{}{}", file.path.display(), if file.guessed { " (a guess)" } else { "" })
        })
    };
    let (stdout, stderr) = (path(Stream::Stdout), path(Stream::Stderr));
    let used = job.usage.is_some().then(|| efficiency::of(job));
    let labelled = |label: &str, value: Option<&str>| value.map(|value| format!("{label} {value}"));
    vec![
        (
            "Owner",
            list(&[
                Some(job.user.to_string()),
                labelled("account", job.account.as_deref()),
                labelled("QoS", job.qos.as_deref()),
            ]),
        ),
        (
            "Partition",
            list(&[
                Some(job.partition.to_string()),
                labelled("reservation", detail.and_then(|detail| detail.reservation.as_deref())),
            ]),
        ),
        (
            "Request",
            detail.and_then(|detail| detail.request.clone()).filter(|_| job.started.is_some()),
        ),
        (if job.started.is_some() { "Allocation" } else { "Request" }, list(&amounts)),
        ("Constraint", detail.and_then(|detail| detail.constraint.clone())),
        ("Nodes", job.node_list.as_ref().map(ToString::to_string)),
        (
            "Time",
            list(&[
                job.started.map(|_| format!("{} used", or_unknown(job.elapsed.map(brief)))),
                Some(format!("limit {}", describe::limit(job.time_limit))),
            ]),
        ),
        (
            "Used",
            used.as_ref().and_then(|used| {
                list(&[
                    labelled("CPU", used.cpu.map(describe::percent).as_deref()),
                    used.peak_memory.map(|peak| format!("{peak} of memory")),
                ])
            }),
        ),
        (
            "Next time",
            used.map(|used| used.suggestion.options()).filter(|options| !options.is_empty()),
        ),
        ("Submitted", time(job.submitted)),
        ("Started", time(job.started)),
        ("Estimate", time(job.expected_start).map(|time| format!("start at about {time}"))),
        ("Ended", time(job.ended)),
        (
            "Restarts",
            detail
                .and_then(|detail| detail.restarts)
                .filter(|&count| count > 0)
                .map(|count| count.to_string()),
        ),
        ("Reason", job.reason.as_ref().map(|reason| reason.text().to_owned())),
        ("Depends on", detail.and_then(|detail| Some(detail.dependencies.as_ref()?.text.clone()))),
        ("Folder", detail.map(|detail| detail.work_dir.display().to_string())),
        (
            "Command",
            detail.and_then(|detail| detail.command.clone().or(detail.submit_line.clone())),
        ),
        ("Stderr", stderr.filter(|stderr| Some(stderr) != stdout.as_ref())),
        ("Stdout", stdout),
    ]
}

fn field_lines(job: &Job, room: usize, app: &App) -> Vec<Cell> {
    let mut lines = Vec::new();
    for (label, value) in app.with_readings(job, Depth::Full, |readings| fields(job, readings)) {
        for (index, text) in
            value.iter().flat_map(|value| wrap(value, room.saturating_sub(LABEL_WIDTH))).enumerate()
        {
            lines.push(vec![
                Span::styled(
                    format!("{:LABEL_WIDTH$}", if index == 0 { label } else { "" }),
                    MUTED,
                ),
                Span::raw(text),
            ]);
        }
    }
    lines
}

fn script_lines(job: &Job, room: usize, app: &App) -> Vec<Cell> {
    let query = Query::Script(job.raw_id);
    let script = match job.batch {
        Some(false) => return Vec::new(),
        Some(true) => app.with_readings(job, Depth::Full, |readings| {
            readings
                .need::<String>(query.clone())
                .cloned()
                .ok_or(readings.store.why_missing(&query).to_owned())
        }),
        None => Err("Slurm keeps it only while the job is in the queue".into()),
    };
    let mut lines = vec![Cell::new(), vec![Span::styled("Batch script", BOLD)]];
    match script {
        Ok(script) => lines.extend(script.lines().take(5000).flat_map(|line| {
            paragraph(
                &line.replace('\t', "    "),
                room,
                if line.starts_with("#SBATCH") {
                    app.theme.style(Role::Accent)
                } else {
                    Style::new()
                },
            )
        })),
        Err(why) => lines.extend(paragraph(&format!("Not available: {why}"), room, MUTED)),
    }
    lines
}

fn room_in(area: Rect) -> usize {
    area.width.saturating_sub(4).into()
}

pub fn draw_page(buffer: &mut Buffer, area: Rect, app: &mut App) {
    let Some(Page::Detail { job, scroll }) = &app.page else {
        return;
    };
    let room = room_in(area);
    let lines = [
        why(job, &app.explain(job, Depth::Full), room, app),
        health::lines(job, room, app),
        vec![Cell::new()],
        field_lines(job, room, app),
        script_lines(job, room, app),
    ]
    .concat();
    let inside = Panel { title: title(job, app), status: Cell::new(), focused: true }
        .draw(buffer, area, &app.theme);
    let top = lines.len().saturating_sub(inside.height.into()).min(*scroll);
    put_lines(buffer, inside.inner(Margin::new(1, 0)), &lines[top..]);
    scrollbar(buffer, inside, &(top..lines.len()), lines.len());
    if let Some(Page::Detail { scroll, .. }) = &mut app.page {
        *scroll = top;
    }
}

/// Takes the top of `area`, and returns the rest.
pub fn draw_pane(buffer: &mut Buffer, area: Rect, job: &Job, app: &App) -> Rect {
    let room = room_in(area);
    let lines = [
        why(job, &app.explain(job, Depth::Glance), room, app),
        health::lines(job, room, app),
        vec![Cell::new()],
        field_lines(job, room, app),
    ]
    .concat();
    let height = (lines.len() as u16 + 2).max(area.height * 2 / 5).min(area.height * 2 / 3);
    let inside = Panel { title: title(job, app), ..Panel::default() }.draw(
        buffer,
        Rect { height, ..area },
        &app.theme,
    );
    put_lines(buffer, inside.inner(Margin::new(1, 0)), &lines);
    Rect { y: area.y + height, height: area.height - height, ..area }
}

/// For a small space: the log of a job that is doing well, or else the explanation.
pub fn draw_brief(buffer: &mut Buffer, area: Rect, job: &Job, app: &App) {
    let alerts = health::alert_lines(job, room_in(area), app);
    if matches!(job.phase(), Phase::Running | Phase::Completed)
        && job.batch != Some(false)
        && alerts.is_empty()
    {
        return log::draw_pane(buffer, area, job, app);
    }
    let inside =
        Panel { title: title(job, app), ..Panel::default() }.draw(buffer, area, &app.theme);
    put_lines(
        buffer,
        inside.inner(Margin::new(1, 0)),
        &if alerts.is_empty() {
            why(job, &app.explain(job, Depth::Glance), room_in(area), app)
        } else {
            alerts
        },
    );
}
