//! A job's log: its end in a pane, or all of it on the whole screen.

use std::path::PathBuf;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use super::{ASKING, Panel, padded, paragraph, put_lines, put_paragraph, separator, trouble};
use crate::config::Role;
use crate::insight::locate::{LogFile, NoLog, log_file, tail, wrote_only_to_stderr};
use crate::model::job::Job;
use crate::model::log::{Excerpt, Log, LogRequest, Stream};
use crate::model::state::Phase;
use crate::model::units::Bytes;
use crate::query::readings::Depth;
use crate::query::store::Store;
use crate::query::{Local, Query};
use crate::ui::app::{App, Page};
use crate::ui::log_view::{LogView, rows, with_short_bar};
use crate::ui::table::columns::Spans;
use crate::ui::theme::{BOLD, MUTED, Theme};

/// The end of a log as it was last read, with a frame that names it.
struct Opened<'a> {
    panel: Panel,
    content: LogContent<'a>,
}

/// What goes inside a log's frame.
enum LogContent<'a> {
    Read {
        file: LogFile,
        tail: &'a Excerpt,
    },
    /// There are no lines to show, and this sentence says why.
    Absent(String),
}

pub fn draw_pane(buffer: &mut Buffer, area: Rect, job: &Job, app: &App) {
    let Opened { panel, content } = open(job, app, &app.monitor.store);
    let inside = padded(panel.draw(buffer, area, &app.theme));
    match content {
        LogContent::Read { tail, .. } => put_lines(buffer, inside, &last_lines(tail, inside)),
        LogContent::Absent(why) => put_paragraph(buffer, inside, &why, MUTED),
    }
}

pub fn draw_page(buffer: &mut Buffer, area: Rect, app: &mut App) {
    let Some(Page::Log(view)) = &app.page else {
        return;
    };
    let Opened { mut panel, content } = open(&view.job, app, &app.monitor.store);
    let Some(Page::Log(view)) = &mut app.page else {
        return;
    };
    let inside = Panel::inside(area);
    let lines = match content {
        LogContent::Read { file, tail } => {
            let size = (inside.width.into(), inside.height.into());
            let lines = view.frame(file.path.clone(), tail, size);
            if panel.status.is_empty() {
                panel.status = position(view, &file, &app.theme);
            }
            lines
        }
        LogContent::Absent(why) => paragraph(&why, inside.width.into(), MUTED),
    };
    panel.focused = true;
    panel.draw(buffer, area, &app.theme);
    put_lines(buffer, inside, &lines);
}

/// Whether standard error is shown unasked, because standard output has nothing.
pub fn stderr_stands_in(job: &Job, app: &App) -> bool {
    app.stream == Stream::Stdout
        && app.with_readings(job, Depth::Full, |readings| wrote_only_to_stderr(job, readings))
}

/// Gives the path of the log that is shown for the job, or says why there is none.
pub fn path(job: &Job, app: &App) -> Result<PathBuf, NoLog> {
    let stream = if stderr_stands_in(job, app) { Stream::Stderr } else { app.stream };
    app.with_readings(job, Depth::Full, |readings| Ok(log_file(job, stream, readings)?.path))
}

/// Finds the job's log, and asks for its end to be read. The result borrows only `store`, so the
/// rest of `app` can change while it is held.
fn open<'a>(job: &Job, app: &App, store: &'a Store) -> Opened<'a> {
    let stands_in = stderr_stands_in(job, app);
    let stream = if stands_in { Stream::Stderr } else { app.stream };
    let (file, is_waiting_for_slurm) = app.with_readings(job, Depth::Full, |readings| {
        let file = log_file(job, stream, readings);
        if let Ok(file) = &file {
            // Looking it up is what gets it read.
            tail(file, readings);
        }
        (file, readings.is_incomplete())
    });
    let mut panel = Panel::titled(vec![
        Span::styled(job.id.to_string(), BOLD),
        separator(),
        Span::raw(stream.name()),
    ]);
    if stands_in {
        panel.title.push(Span::styled(" (stdout is empty)", app.theme.style(Role::Warning)));
    }
    let content = match file {
        Err(_) if is_waiting_for_slurm => LogContent::Absent(ASKING.into()),
        Err(why) => LogContent::Absent(format!("No log: {why}.")),
        Ok(file) => {
            let query = Query::Local(Local::Log(LogRequest::tail(file.path.clone())));
            panel.title.extend([separator(), Span::styled(file_name(&file), MUTED)]);
            if store.error(&query).is_some() {
                panel.status = trouble(app, &query).unwrap_or_default();
            }
            content(job, file, &query, store)
        }
    };
    Opened { panel, content }
}

fn file_name(file: &LogFile) -> String {
    let name = file.path.file_name().unwrap_or_default().display();
    let guess = if file.guessed { " (a guess)" } else { "" };
    format!("{name}{guess}")
}

/// Looks up the answer to `query`, which asks for the end of `file`.
fn content<'a>(job: &Job, file: LogFile, query: &Query, store: &'a Store) -> LogContent<'a> {
    let path = file.path.display();
    let why = match store.get::<Log>(query).map(AsRef::as_ref) {
        Some(Log::Read(tail)) if tail.lines.is_empty() => "The log is empty.".into(),
        Some(Log::Read(tail)) => return LogContent::Read { file, tail },
        Some(Log::Missing { folder_exists: false }) => {
            format!("The folder of {path} does not exist.")
        }
        Some(Log::Missing { .. }) if job.phase() == Phase::Waiting => {
            format!("It will write to {path}.")
        }
        Some(Log::Missing { .. }) => format!("{path} does not exist."),
        Some(Log::Unreadable(why)) => format!("Cannot read {path}: {why}."),
        None => match store.error(query) {
            Some(failure) => format!("Cannot read {path}: {failure}."),
            None => "Reading…".into(),
        },
    };
    LogContent::Absent(why)
}

/// Returns the last lines that fit in `area`, unwrapped, and without blank ones at the end.
fn last_lines(tail: &Excerpt, area: Rect) -> Vec<Spans> {
    let end = tail.lines.iter().rposition(|line| !line.text.is_empty()).map_or(0, |last| last + 1);
    let start = end.saturating_sub(area.height.into());
    // A little more than fits, so that a line that is cut gets its ellipsis.
    let room = usize::from(area.width) + 2;
    let row = |text: &str| rows(&with_short_bar(text, area.width.into()), room, "").swap_remove(0);
    tail.lines[start..end].iter().map(|line| row(&line.text)).collect()
}

/// Says where in which file the view is.
fn position(view: &LogView, file: &LogFile, theme: &Theme) -> Spans {
    let place = if view.is_searching() {
        "searching…".to_owned()
    } else if view.follow {
        "following".to_owned()
    } else {
        format!("{}%", view.top_offset() * 100 / view.window.size.max(1))
    };
    let unit = if view.window.size < 1024 { " bytes" } else { "" };
    let about = format!("{}{unit} · {}", Bytes(view.window.size), file.path.display());
    vec![Span::styled(place, theme.style(Role::Accent)), separator(), Span::styled(about, MUTED)]
}
