//! A job's log: its end in a pane, or all of it on the whole screen.

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::text::Span;

use super::{Panel, paragraph, put_lines, separator, trouble};
use crate::config::Role;
use crate::insight::locate::{LogFile, log_file, tail};
use crate::model::job::Job;
use crate::model::log::{Log, LogRequest};
use crate::model::state::Phase;
use crate::model::units::Bytes;
use crate::query::readings::Depth;
use crate::query::{Local, Query};
use crate::ui::app::{App, Page};
use crate::ui::log_view::rows;
use crate::ui::table::columns::Cell;
use crate::ui::theme::{BOLD, MUTED};

/// The end of a log as it was last read, with a frame that names it.
struct Opened {
    panel: Panel,
    /// The error is what to say in place of the log.
    content: Result<(LogFile, Arc<Log>), String>,
}

fn open(job: &Job, app: &App) -> Opened {
    let (file, pending) = app.with_readings(job, Depth::Full, |readings| {
        let file = log_file(job, app.stream, readings).map_err(|why| why.to_string());
        // Looking it up is what gets it read.
        file.iter().for_each(|file| _ = tail(file, readings));
        (file, readings.is_incomplete())
    });
    let mut panel = Panel {
        title: vec![
            Span::styled(job.id.to_string(), BOLD),
            separator(),
            Span::raw(app.stream.name()),
        ],
        ..Panel::default()
    };
    let content = file
        .map_err(|why| if pending { "Asking Slurm…".into() } else { format!("No log: {why}.") })
        .and_then(|file| {
            let (query, store) =
                (Query::Local(Local::Log(LogRequest::tail(file.path.clone()))), &app.monitor.store);
            let name = file.path.file_name().unwrap_or_default().display();
            panel.title.extend([
                separator(),
                Span::styled(
                    format!("{name}{}", if file.guessed { " (a guess)" } else { "" }),
                    MUTED,
                ),
            ]);
            panel.status =
                store.error(&query).and_then(|_| trouble(app, &query)).unwrap_or_default();
            let path = file.path.display();
            match store.get::<Log>(&query).map(|log| (log, log.as_ref())) {
                Some((_, Log::Read(excerpt))) if excerpt.lines.is_empty() => {
                    Err("The log is empty.".into())
                }
                Some((log, Log::Read(_))) => Ok((file.clone(), Arc::clone(log))),
                Some((_, Log::Missing { folder_exists: false })) => {
                    Err(format!("The folder of {path} does not exist."))
                }
                Some((_, Log::Missing { .. })) if job.phase() == Phase::Waiting => {
                    Err(format!("It will write to {path}."))
                }
                Some((_, Log::Missing { .. })) => Err(format!("{path} does not exist.")),
                Some((_, Log::Unreadable(why))) => Err(format!("Cannot read {path}: {why}.")),
                None => Err(store.error(&query).map_or("Reading…".into(), |failure| {
                    format!("Cannot read {path}: {failure}.")
                })),
            }
        });
    Opened { panel, content }
}

pub fn draw_pane(buffer: &mut Buffer, area: Rect, job: &Job, app: &App) {
    let Opened { panel, content } = open(job, app);
    let inside = panel.draw(buffer, area, &app.theme).inner(Margin::new(1, 0));
    let lines: Vec<Cell> = match content.as_ref().map(|(_, log)| log.as_ref()) {
        Ok(Log::Read(excerpt)) => {
            let end = excerpt
                .lines
                .iter()
                .rposition(|line| !line.text.is_empty())
                .map_or(0, |last| last + 1);
            let last = &excerpt.lines[end.saturating_sub(inside.height.into())..end];
            last.iter()
                .map(|line| rows(&line.text, usize::from(inside.width) + 2, "").swap_remove(0))
                .collect()
        }
        other => paragraph(other.err().map_or("", String::as_str), inside.width.into(), MUTED),
    };
    put_lines(buffer, inside, &lines);
}

pub fn draw_page(buffer: &mut Buffer, area: Rect, app: &mut App) {
    let Some(Page::Log(view)) = &app.page else {
        return;
    };
    let Opened { mut panel, content } = open(&view.job, app);
    let Some(Page::Log(view)) = &mut app.page else {
        return;
    };
    let inside = Panel::inside(area);
    let lines = match content.as_ref().map(|(file, log)| (file, log.as_ref())) {
        Ok((file, Log::Read(tail))) => {
            view.frame(file.path.clone(), tail, (inside.width.into(), inside.height.into()))
        }
        other => paragraph(other.err().map_or("", String::as_str), inside.width.into(), MUTED),
    };
    if let (Ok((file, _)), true) = (&content, panel.status.is_empty()) {
        let place = match (view.is_searching(), view.follow) {
            (true, _) => "searching…".to_owned(),
            (_, true) => "following".to_owned(),
            _ => format!("{}%", view.top_offset() * 100 / view.window.size.max(1)),
        };
        let about = format!("{} · {}", Bytes(view.window.size), file.path.display());
        panel.status = vec![
            Span::styled(place, app.theme.style(Role::Accent)),
            separator(),
            Span::styled(about, MUTED),
        ];
    }
    Panel { focused: true, ..panel }.draw(buffer, area, &app.theme);
    put_lines(buffer, inside, &lines);
}
