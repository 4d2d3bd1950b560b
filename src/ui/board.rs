//! The dashboards of one or more clusters. With several, it opens on one list of the jobs of all. A
//! key for a job goes to the dashboard of that job's own cluster, so it can never reach another's.

use crossterm::event::{Event, KeyEventKind, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Rect;

use super::app::{App, ClickTarget};
use super::jobs::Row;
use super::keys::{self, Action};
use super::mouse::{WHEEL_ROWS, target_under};
use super::table::cursor::{Cursor, Motion};
use super::theme::Theme;
use super::update::Effect;
use super::view::{Pane, View};
use crate::config::JobColumn;
use crate::model::exit_status::ExitStatus;
use crate::model::place::Place;
use crate::model::state::Phase;
use crate::task::Done;
use crate::text::plural;

/// One cluster of the board.
pub struct Host {
    pub place: Place,
    /// `None` until the first login.
    pub app: Option<App>,
    /// Why it cannot be reached, if it cannot.
    pub trouble: Option<String>,
}

/// What is on screen.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Showing {
    /// There is only one cluster.
    TheOnlyOne,
    All,
    OneOfSeveral,
}

/// A row of the joint list.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct JointRow {
    pub host: usize,
    /// Its place in that host's own list.
    pub row: usize,
}

/// Every cluster's dashboard, and which has the keys.
pub struct Board {
    pub hosts: Vec<Host>,
    pub current: usize,
    pub showing: Showing,
    /// The list that has the keys: `Main` is the jobs, and `Other` the hosts.
    pub focus: Pane,
    pub rows: Vec<JointRow>,
    pub cursor: Cursor,
    pub host_cursor: Cursor,
    /// Until the user has done anything, the selection stays on the first row.
    has_moved: bool,
    pub targets: Vec<(Rect, ClickTarget)>,
    pub theme: Theme,
}

impl Board {
    pub fn new(places: Vec<Place>, theme: Theme) -> Self {
        Self {
            showing: if places.len() == 1 { Showing::TheOnlyOne } else { Showing::All },
            hosts: places
                .into_iter()
                .map(|place| Host { place, app: None, trouble: None })
                .collect(),
            current: 0,
            focus: Pane::Main,
            rows: Vec::new(),
            cursor: Cursor::default(),
            host_cursor: Cursor::default(),
            has_moved: false,
            targets: Vec::new(),
            theme,
        }
    }

    /// Takes the dashboard of a host that has been reached.
    pub fn seat(&mut self, host: usize, mut app: App) {
        if self.showing != Showing::TheOnlyOne {
            app.join_others();
        }
        self.hosts[host].app = Some(app);
    }

    /// Returns the current host's dashboard, if that host has been reached.
    pub fn app(&mut self) -> Option<&mut App> {
        self.hosts[self.current].app.as_mut()
    }

    pub fn apps(&self) -> impl Iterator<Item = &App> {
        self.hosts.iter().filter_map(|host| host.app.as_ref())
    }

    pub fn apps_mut(&mut self) -> impl Iterator<Item = &mut App> {
        self.hosts.iter_mut().filter_map(|host| host.app.as_mut())
    }

    /// Whether the current host's dashboard has a page or a question open, which then takes the
    /// keys.
    fn is_busy(&self) -> bool {
        self.hosts[self.current]
            .app
            .as_ref()
            .is_some_and(|app| app.page.is_some() || app.overlay.is_some())
    }

    /// Brings to the screen what a host's task has come to, unless that would take the keys from
    /// another.
    pub fn finish(&mut self, host: usize, done: Done) {
        let is_elsewhere = host != self.current;
        let may_take_keys = !is_elsewhere || (self.showing == Showing::All && !self.is_busy());
        let Host { place, app: Some(app), .. } = &mut self.hosts[host] else { return };
        app.finish(done);
        if !may_take_keys {
            // A question that nobody sees must not be there to meet a later `y`.
            let unseen = app.overlay.take().is_some();
            let mut notices: Vec<String> = app
                .notices
                .drain(..)
                .map(|notice| format!("{place}: {}", place.aim(&notice)))
                .collect();
            if unseen {
                notices.push(format!("{place} answered while you were elsewhere; ask it again"));
            }
            app.return_to_own_jobs();
            return self.tell(notices);
        }
        let has_left_list = app.view != View::Overview;
        self.current = host;
        self.has_moved = true;
        if self.showing == Showing::All && has_left_list {
            self.showing = Showing::OneOfSeveral;
        }
    }

    /// Shows messages until the next key.
    pub fn tell(&mut self, notices: impl IntoIterator<Item = String>) {
        let current = if self.hosts[self.current].app.is_some() { self.current } else { 0 };
        if let Some(app) = self.hosts[current..].iter_mut().find_map(|host| host.app.as_mut()) {
            app.notices.extend(notices);
        }
    }

    /// Joins the hosts' lists, and keeps the selection on its job.
    pub fn arrange(&mut self) {
        let mut ranked = Vec::new();
        for (index, host) in self.hosts.iter().enumerate() {
            let Some(App { jobs, .. }) = &host.app else { continue };
            let is_by_state = jobs.sort.column == JobColumn::State && !jobs.sort.reversed;
            let mut rank = None;
            for (row, entry) in jobs.rows.iter().enumerate() {
                // An array's tasks stay below it.
                if is_by_state && !matches!(entry, Row::Task(_)) {
                    rank = rank.max(Some(jobs.lead(entry).phase().min(Phase::Failed)));
                }
                ranked.push((rank, JointRow { host: index, row }));
            }
        }
        ranked.sort_unstable();
        self.rows = ranked.into_iter().map(|(_, row)| row).collect();
        self.host_cursor.row = self.current;
        if self.focus == Pane::Other || self.is_busy() {
            return self.follow_selection();
        }
        if !self.has_moved {
            return self.select(Motion::To(0));
        }
        self.follow_selection();
        if self.rows.get(self.cursor.row).is_some_and(|row| row.host != self.current) {
            self.select(Motion::Rows(0));
        }
    }

    fn follow_selection(&mut self) {
        let Some(app) = &self.hosts[self.current].app else { return };
        let selected = JointRow { host: self.current, row: app.jobs.cursor.row };
        if let Some(row) = self.rows.iter().position(|row| *row == selected) {
            self.cursor.row = row;
        }
    }

    fn select(&mut self, motion: Motion) {
        self.cursor.go(motion, self.rows.len());
        let Some(&JointRow { host, row }) = self.rows.get(self.cursor.row) else { return };
        self.current = host;
        if let Some(app) = self.app() {
            app.jobs.go(Motion::To(row));
        }
    }

    fn go(&mut self, motion: Motion) {
        if self.focus == Pane::Main {
            return self.select(motion);
        }
        self.host_cursor.go(motion, self.hosts.len());
        self.current = self.host_cursor.row;
    }

    /// Applies a key, a click or pasted text. The effect is for the current host.
    pub fn handle(&mut self, event: &Event) -> Option<Effect> {
        let action = match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => keys::action(key, None),
            _ => None,
        };
        match self.showing {
            Showing::TheOnlyOne => self.app()?.handle(event),
            Showing::OneOfSeveral => {
                let app = self.app()?;
                let wants_out = action == Some(Action::Hosts)
                    || (action == Some(Action::Back) && app.has_nothing_to_close());
                if !wants_out || app.overlay.is_some() {
                    return app.handle(event);
                }
                app.notices.clear();
                app.return_to_own_jobs();
                self.showing = Showing::All;
                self.share_order();
                None
            }
            Showing::All => {
                let effect = self.handle_in_list(event, action);
                self.share_order();
                // Arranging may make another host the current one, and the effect is for this one.
                if effect.is_none() {
                    self.arrange();
                }
                effect
            }
        }
    }

    fn handle_in_list(&mut self, event: &Event, action: Option<Action>) -> Option<Effect> {
        if matches!(event, Event::Key(_) | Event::Mouse(_)) {
            self.has_moved = true;
            for app in self.apps_mut() {
                app.notices.clear();
            }
        }
        if self.is_busy() {
            return self.pass_on(event);
        }
        if let Event::Mouse(mouse) = event {
            self.point(*mouse);
            return None;
        }
        let marked = self
            .hosts
            .iter()
            .position(|host| host.app.as_ref().is_some_and(|app| !app.jobs.marks.is_empty()));
        match action? {
            Action::Move(motion) => self.go(motion),
            Action::SwitchPane => self.focus = self.focus.next_in(View::Overview),
            Action::Back if self.focus == Pane::Other => self.focus = Pane::Main,
            Action::Open if self.focus == Pane::Other => self.enter(),
            Action::Hosts => self.enter(),
            Action::Show(_) | Action::NextView | Action::PreviousView | Action::ToggleEveryone => {
                self.enter();
                return self.pass_on(event);
            }
            Action::Mark | Action::MarkAll if marked.is_some_and(|host| host != self.current) => {
                self.tell(["marks are for one cluster at a time; Esc clears them".to_owned()]);
            }
            Action::Mark => {
                self.pass_on(event);
                self.select(Motion::Rows(1));
            }
            Action::MarkAll => {
                self.pass_on(event);
                let left_out = self.rows.iter().filter(|row| row.host != self.current).count();
                if left_out > 0 && marked.is_none() {
                    let place = &self.hosts[self.current].place;
                    let rows = plural(left_out as u64, "row");
                    self.tell([format!(
                        "only the jobs on {place} are marked, and not the {rows} of other clusters"
                    )]);
                }
            }
            Action::Act(_) | Action::Edit | Action::Back => {
                self.current = marked.unwrap_or(self.current);
                return self.pass_on(event);
            }
            action if self.app().is_none() => {
                return without_a_host(action, self.apps().any(|app| app.monitor.wait.is_some()));
            }
            _ => return self.pass_on(event),
        }
        None
    }

    fn pass_on(&mut self, event: &Event) -> Option<Effect> {
        let app = self.app()?;
        let effect = app.handle(event);
        if app.view != View::Overview {
            self.showing = Showing::OneOfSeveral;
        }
        effect
    }

    fn enter(&mut self) {
        if self.app().is_some() {
            self.showing = Showing::OneOfSeveral;
        }
    }

    /// Gives every host's list the filter and the order of the current one.
    fn share_order(&mut self) {
        let Some((search, sort)) = self.app().map(|app| (app.jobs.search.clone(), app.jobs.sort))
        else {
            return;
        };
        for App { jobs, .. } in self.apps_mut() {
            if jobs.search != search {
                jobs.set_search(&search);
            }
            if jobs.sort != sort {
                jobs.set_sort(sort);
            }
        }
    }

    fn point(&mut self, mouse: MouseEvent) {
        match (mouse.kind, target_under(mouse, &self.targets)) {
            (MouseEventKind::ScrollUp, _) => self.go(Motion::Rows(-WHEEL_ROWS)),
            (MouseEventKind::ScrollDown, _) => self.go(Motion::Rows(WHEEL_ROWS)),
            (MouseEventKind::Down(MouseButton::Left), Some(ClickTarget::Row(pane, row))) => {
                self.focus = pane;
                self.go(Motion::To(row));
            }
            (MouseEventKind::Down(MouseButton::Left), Some(ClickTarget::Heading(column))) => {
                if let Some(app) = self.app() {
                    app.jobs.sort_or_reverse(column);
                }
            }
            _ => {}
        }
    }
}

/// The keys that work while the current host has not been reached.
fn without_a_host(action: Action, is_waiting: bool) -> Option<Effect> {
    match action {
        Action::Quit if !is_waiting => Some(Effect::Quit(ExitStatus::Done)),
        Action::Quit | Action::Interrupt => Some(Effect::Quit(ExitStatus::Interrupted)),
        Action::Refresh => Some(Effect::Refresh),
        Action::Repaint => Some(Effect::Repaint),
        Action::Suspend => Some(Effect::Suspend),
        _ => None,
    }
}
