//! The screen of several clusters: how each stands, and the jobs of all in one list.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Position, Rect};
use ratatui::style::Style;
use ratatui::text::Span;

use super::freshness::{current_age, stale_age};
use super::jobs::{self, ListedRows};
use super::{
    Panel, below_headings, footer, header, headings_line, line, list_height, padded, paragraph,
    put_lines, put_paragraph, searched, separator,
};
use crate::config::Role;
use crate::model::job::Tally;
use crate::text::plural;
use crate::ui::app::{App, ClickTarget};
use crate::ui::board::{Board, Host, JointRow};
use crate::ui::draw;
use crate::ui::table::columns::{self, Side, Spans, Track, cell_width, put};
use crate::ui::theme::{BOLD, HEADING, MUTED, Theme};
use crate::ui::view::Pane;

/// The heading and the rank of each column of the hosts. The highest ranks are dropped first.
const COLUMNS: [(&str, u8); 5] = [("HOST", 0), ("LOGIN", 4), ("JOBS", 3), ("READ", 1), ("", 2)];

/// Fills the screen, and returns where the cursor is to show.
pub fn draw(buffer: &mut Buffer, board: &mut Board) -> Option<Position> {
    let screen = buffer.area;
    board.targets.clear();
    board.arrange();
    for app in board.apps_mut() {
        app.targets.clear();
        app.answers.begin_frame();
    }
    let notices = notice_lines(board, screen.width);
    let [top, hosts, list, notice_area, bottom] = Layout::vertical([
        Length(1),
        Length(list_height(board.hosts.len()).min(screen.height / 3)),
        Fill(1),
        Length((notices.len() as u16).min(screen.height / 4)),
        Length(1),
    ])
    .areas(screen);
    put(buffer, padded(top), &title(board), Side::Left);
    draw_hosts(buffer, hosts, board);
    let has_selection = board.focus == Pane::Main && !board.rows.is_empty();
    let list = match board.app() {
        Some(app) if has_selection => draw::beside_list(buffer, list, app),
        _ => list,
    };
    draw_jobs(buffer, list, board);
    put_lines(buffer, padded(notice_area), &notices);
    let focus = board.focus;
    let headings = board.targets.clone();
    let mut cursor = None;
    if let Some(app) = board.app() {
        app.targets.extend(
            headings.into_iter().filter(|(_, target)| matches!(target, ClickTarget::Heading(_))),
        );
        cursor =
            footer::draw(buffer, bottom, app, Some(focus)).or(draw::overlays(buffer, list, app));
    } else {
        footer::draw_without_host(buffer, bottom, &board.theme);
    }
    board.theme.adapt(buffer);
    cursor
}

/// Gives every host's messages, and in full the trouble of the selected one, which its row may cut
/// short.
fn notice_lines(board: &Board, width: u16) -> Vec<Spans> {
    let style = board.theme.style(Role::Warning);
    let messages = board.apps().flat_map(|app| footer::notice_lines(app, width));
    let mut lines: Vec<Spans> = messages.map(|text| vec![Span::styled(text, style)]).collect();
    let selected = &board.hosts[board.current];
    let stranded = board.hosts.iter().find(|host| host.app.is_none() && host.trouble.is_some());
    if let Some(trouble) = trouble(selected).or(stranded.and_then(trouble)) {
        lines.extend(paragraph(
            &trouble,
            width.saturating_sub(2).into(),
            board.theme.style(Role::Failed),
        ));
    }
    lines
}

fn trouble(host: &Host) -> Option<String> {
    host.trouble.clone().or_else(|| host.app.as_ref()?.monitor.trouble())
}

fn title(board: &Board) -> Spans {
    let mut title = vec![
        Span::styled("slurmtop ", board.theme.bold(Role::Accent)),
        Span::raw(plural(board.hosts.len() as u64, "cluster")),
    ];
    let waits: Vec<_> = board.apps().filter_map(|app| app.monitor.wait.as_ref()).collect();
    if !waits.is_empty() {
        let jobs = plural(waits.iter().map(|wait| wait.unfinished()).sum(), "job");
        title.push(Span::styled(format!("  waiting for {jobs}"), board.theme.bold(Role::Waiting)));
    }
    title
}

fn draw_hosts(buffer: &mut Buffer, area: Rect, board: &mut Board) {
    let focused = board.focus == Pane::Other;
    let title = vec![Span::styled("Clusters", BOLD)];
    let inside = Panel { title, status: Spans::new(), focused }.draw(buffer, area, &board.theme);
    let list = below_headings(inside);
    let rows: Vec<[Spans; 5]> =
        board.hosts.iter().map(|host| host_row(host, &board.theme)).collect();
    let mut tracks = Vec::new();
    for (column, (heading, rank)) in COLUMNS.into_iter().enumerate() {
        let widths = rows.iter().map(|row| cell_width(&row[column]));
        let wanted = widths.fold(heading.len(), usize::max);
        tracks.push(Track { least: wanted.min(24), wanted, rank });
    }
    let window = board.host_cursor.window(rows.len(), list.height.into());
    for (column, place) in columns::layout(&tracks, headings_line(inside)).into_iter().enumerate() {
        let Some(place) = place else { continue };
        let (heading, _) = COLUMNS[column];
        put(buffer, place, &[Span::styled(heading, HEADING)], Side::Left);
        for (row, y) in rows[window.clone()].iter().zip(list.y..) {
            put(buffer, Rect { y, ..place }, &row[column], Side::Left);
        }
    }
    for (index, line) in window.zip(list.rows()) {
        board.targets.push((line, ClickTarget::Row(Pane::Other, index)));
        if index == board.current {
            put(buffer, line, &[Span::raw("▸")], Side::Left);
            buffer.set_style(line, if focused { board.theme.selected() } else { Style::new() });
        }
    }
}

fn host_row(host: &Host, theme: &Theme) -> [Spans; 5] {
    let name = vec![Span::styled(host.place.to_string(), BOLD)];
    let unknown = || vec![Span::styled("?", MUTED)];
    // The row shows only the advice that ends a message, since the whole has a line below.
    let trouble = trouble(host).map(|trouble| {
        let brief = trouble
            .rsplit_once("; ")
            .filter(|(_, advice)| advice.len() < 24)
            .map_or(trouble.as_str(), |(_, advice)| advice);
        vec![Span::styled(brief.to_owned(), theme.style(Role::Failed))]
    });
    let Some(app) = &host.app else {
        return [
            name,
            unknown(),
            unknown(),
            unknown(),
            trouble.unwrap_or(vec![Span::styled("logging in…", MUTED)]),
        ];
    };
    let monitor = &app.monitor;
    let cluster = monitor.store.settings().map(|settings| format!("@{}", settings.name));
    let login = vec![Span::raw(format!("{}{}", monitor.me.name, cluster.unwrap_or_default()))];
    let reading = monitor.store.reading(&monitor.jobs_query());
    let Some(age) = reading.and_then(|reading| reading.age(app.steady)) else {
        return [name, login, unknown(), unknown(), trouble.unwrap_or_default()];
    };
    let age = match reading.and_then(|reading| reading.stale_age(app.steady)) {
        Some(_) => stale_age(age, theme),
        None => current_age(age),
    };
    let mut counts: Spans = jobs::counts(&app.jobs.tally, theme).into_iter().skip(1).collect();
    if counts.is_empty() {
        counts.push(Span::styled("none", MUTED));
    }
    [name, login, counts, vec![age], trouble.unwrap_or_else(|| header::cautions(app))]
}

fn draw_jobs(buffer: &mut Buffer, area: Rect, board: &mut Board) {
    let Board { hosts, rows, cursor, theme, targets, focus, .. } = board;
    let apps: Vec<&App> = hosts.iter().filter_map(|host| host.app.as_ref()).collect();
    let mut title = vec![Span::styled("Jobs on all clusters", BOLD)];
    title.extend(apps.first().and_then(|app| searched(&app.jobs.search, app)));
    let marked: u64 = apps.iter().map(|app| app.jobs.marked_count).sum();
    if marked > 0 {
        title.extend([
            separator(),
            Span::styled(format!("{marked} marked"), theme.bold(Role::Warning)),
        ]);
    }
    title.extend(jobs::counts(&apps.iter().map(|app| app.jobs.tally).sum::<Tally>(), theme));
    let is_unread =
        |host: &&Host| host.app.as_ref().is_none_or(|app| app.monitor.ledger.queue().is_none());
    let unread: Vec<String> =
        hosts.iter().filter(is_unread).map(|host| host.place.to_string()).collect();
    let mut status = Spans::new();
    if !unread.is_empty() {
        status.push(Span::styled(
            format!("without those of {}", unread.join(", ")),
            theme.style(Role::Warning),
        ));
    }
    let focused = *focus == Pane::Main;
    let inside = Panel { title, status, focused }.draw(buffer, area, theme);
    let listed: Vec<(&App, usize)> = rows
        .iter()
        .filter_map(|&JointRow { host, row }| Some((hosts[host].app.as_ref()?, row)))
        .collect();
    if listed.is_empty() {
        let text =
            if unread.len() == hosts.len() { "Nothing has been read yet." } else { "No jobs." };
        return put_paragraph(buffer, padded(line(inside, 0)), text, MUTED);
    }
    let rows =
        ListedRows { count: listed.len(), at: &|index| listed[index], has_hosts: true, focused };
    targets.extend(jobs::draw_rows(buffer, inside, &rows, cursor));
}
