//! What keys do: an event goes in, and at most one effect comes out.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind};
use tui_input::backend::crossterm::EventHandler;
use tui_input::{Input, InputRequest};

use super::app::{App, Overlay, Page, Target};
use super::jobs::{Row, Sort};
use super::keys::{self, Action};
use super::log_view::LogView;
use super::table::cursor::Motion;
use super::tasks::Task;
use super::view::{Pane, View};
use crate::model::action::Verb;
use crate::model::exit_status::ExitStatus;
use crate::model::filter::Owner;
use crate::model::job::Job;
use crate::model::log::Stream;

/// What only the loop can do.
#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    Quit(ExitStatus),
    Refresh,
    Suspend,
    Repaint,
    Copy(String),
    Start(Task),
    Shell(Box<Job>),
}

impl App {
    pub fn handle(&mut self, event: &Event) -> Option<Effect> {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => {
                self.notices.clear();
                let effect = self.press(key);
                self.show_run();
                return effect;
            }
            Event::Mouse(mouse) => {
                self.point(*mouse);
                self.show_run();
            }
            Event::Paste(text) => self.edit(|input| {
                for c in text.chars().filter(|c| !c.is_control()) {
                    input.handle(InputRequest::InsertChar(c));
                }
            }),
            _ => {}
        }
        None
    }

    fn press(&mut self, key: &KeyEvent) -> Option<Effect> {
        match (keys::action(key, self.page.as_ref()), &mut self.overlay) {
            (Some(action @ (Action::Interrupt | Action::Suspend | Action::Repaint)), _)
            | (Some(action), None) => return self.act(action),
            (_, Some(Overlay::Form)) => return self.fill_form(key),
            (action, Some(Overlay::Input(_))) => match (key.code, action) {
                (KeyCode::Enter, _) => self.finish_input(),
                (KeyCode::Esc, _) => {
                    self.overlay = None;
                    self.set_search("");
                }
                (KeyCode::Up | KeyCode::Down, Some(Action::Move(motion))) => {
                    self.go(self.focus, motion)
                }
                _ => self.edit(|input| _ = input.handle_event(&Event::Key(*key))),
            },
            (Some(Action::Move(motion)), Some(_)) => self.scroll_overlay(motion),
            (_, Some(Overlay::Dialog(dialog)))
                if key.code == KeyCode::Char('y') && dialog.proposal.is_some() =>
            {
                return self.confirm();
            }
            (_, Some(_)) => self.overlay = None,
            (None, None) => {}
        }
        None
    }

    pub(super) fn scroll_overlay(&mut self, motion: Motion) {
        match &mut self.overlay {
            Some(Overlay::Help { scroll }) => *scroll = motion.applied_to(*scroll, 10),
            Some(Overlay::Dialog(dialog)) => dialog.sheet.go(motion),
            _ => {}
        }
    }

    /// Lists are filtered as the text is typed; a log's search and a request wait for Enter.
    fn edit(&mut self, edit: impl FnOnce(&mut Input)) {
        if let Some(Overlay::Form) = self.overlay {
            return edit(&mut self.form.inputs[self.form.current]);
        }
        if let Some(Overlay::Input(input)) = &mut self.overlay {
            edit(input);
            let text = input.value().to_owned();
            self.set_search(&text);
        }
    }

    fn set_search(&mut self, text: &str) {
        match (&self.page, self.view) {
            (Some(_), _) | (None, View::Free) => {}
            (None, View::Overview) => self.jobs.set_search(text),
            (None, _) => {
                self.sheet(self.focus).into_iter().for_each(|sheet| sheet.set_search(text))
            }
        }
    }

    fn finish_input(&mut self) {
        match (self.overlay.take(), &mut self.page) {
            (Some(Overlay::Input(input)), Some(Page::Log(log))) => {
                self.notices.extend(log.start_search(input.value()))
            }
            (Some(Overlay::Input(input)), None) if self.view == View::Free => {
                self.views.free.line = input.value().to_owned();
                self.rebuild_view();
            }
            _ => {}
        }
    }

    fn start_input(&mut self) {
        let text = match (&self.page, self.view) {
            (Some(Page::Log(_)), _) => String::new(),
            (Some(_), _) => return,
            (None, View::Free) => self.views.free.line.clone(),
            (None, View::Overview) => {
                self.focus = Pane::Main;
                self.jobs.search.clone()
            }
            (None, _) => {
                self.sheet(self.focus).map(|sheet| sheet.search.clone()).unwrap_or_default()
            }
        };
        self.overlay = Some(Overlay::Input(Input::new(text)));
    }

    fn act(&mut self, action: Action) -> Option<Effect> {
        match action {
            Action::Move(motion) => self.go(self.focus, motion),
            Action::Search => self.start_input(),
            Action::Show(view) => self.show(view),
            Action::NextView(step) => self.show(
                View::ALL
                    [(self.view as isize + step).rem_euclid(View::ALL.len() as isize) as usize],
            ),
            Action::Log if !matches!(self.page, Some(Page::Log(_))) => {
                self.page = Some(Page::Log(Box::new(LogView::new(self.current_job()?.clone()))))
            }
            Action::OtherStream => {
                self.stream =
                    if self.stream == Stream::Stdout { Stream::Stderr } else { Stream::Stdout }
            }
            Action::Act(Verb::Requeue) if self.view == View::Runs && self.page.is_none() => {
                return Some(Effect::Start(Task::PlanRetry(
                    self.views.runs.selected()?.run.id.clone(),
                    None,
                )));
            }
            Action::RetryAlike if self.view == View::Runs => {
                let runs = &self.views.runs;
                let Some(cause) = self.current_job().and_then(|job| runs.causes.get(&job.id))
                else {
                    self.notices
                        .push("select a job that has failed, to retry those with its cause".into());
                    return None;
                };
                return Some(Effect::Start(Task::PlanRetry(
                    runs.selected()?.run.id.clone(),
                    Some(cause.cause.clone()),
                )));
            }
            Action::Chart if !matches!(self.page, Some(Page::Chart { .. })) => {
                self.page =
                    Some(Page::Chart { job: Box::new(self.current_job()?.clone()), metric: 0 })
            }
            Action::Usage if !matches!(self.page, Some(Page::Usage { .. })) => {
                self.page = Some(Page::Usage { job: Box::new(self.current_job()?.clone()) })
            }
            Action::Act(verb) => self.propose(verb),
            Action::New => self.overlay = Some(Overlay::Form),
            Action::Shell => return Some(Effect::Shell(Box::new(self.current_job()?.clone()))),
            Action::Copy => {
                let row = self
                    .jobs
                    .selected()
                    .filter(|_| self.page.is_none() && self.view == View::Overview);
                let id = row
                    .map(|row| self.jobs.id(row))
                    .or_else(|| Some(self.current_job()?.id.to_string()))?;
                self.notices.push(format!("sent {id} to the terminal's clipboard"));
                return Some(Effect::Copy(id));
            }
            Action::Help => self.overlay = Some(Overlay::Help { scroll: 0 }),
            Action::Refresh => {
                self.views.history.expire(self.now);
                return Some(Effect::Refresh);
            }
            Action::Repaint => return Some(Effect::Repaint),
            Action::Suspend => return Some(Effect::Suspend),
            Action::Back | Action::Quit | Action::Log | Action::Chart | Action::Usage
                if self.page.is_some() =>
            {
                self.page = None
            }
            // A script must not take an abandoned wait for jobs that completed.
            Action::Quit if self.monitor.wait.is_none() => {
                return Some(Effect::Quit(ExitStatus::Done));
            }
            Action::Quit | Action::Interrupt => return Some(Effect::Quit(ExitStatus::Interrupted)),
            _ if self.page.is_some() => self.act_on_page(action),
            Action::ToggleEveryone => {
                self.filter.owner =
                    if self.lists_everyone() { self.home.clone() } else { Owner::Everyone };
                self.monitor.follow(self.filter.clone());
                self.list_jobs();
                self.rebuild_view();
            }
            Action::SwitchPane
                if matches!(self.view, View::Overview | View::Users | View::Runs) =>
            {
                self.focus = if self.focus == Pane::Main { Pane::Other } else { Pane::Main };
            }
            _ if self.view == View::Overview => self.act_on_overview(action),
            Action::Metric if self.view == View::Runs => {
                let runs = &mut self.views.runs;
                let names = runs.metrics(&self.monitor);
                let next = |name: &String| {
                    names.iter().skip_while(|own| *own != name).nth(1).map(|&next| next.to_owned())
                };
                runs.metric = runs.metric.as_ref().map_or(Some(String::new()), next);
            }
            Action::Open if self.view == View::Runs && self.focus == Pane::Main => {
                self.focus = Pane::Other
            }
            _ if self.view == View::Runs && self.focus == Pane::Other => self.act_on_grid(action),
            _ => self.act_on_sheet(action),
        }
        None
    }

    fn act_on_page(&mut self, action: Action) {
        match (action, &mut self.page) {
            (Action::Open, Some(Page::Detail { .. })) => self.page = None,
            (Action::Open, _) => self.open_detail(),
            (Action::Metric, Some(Page::Chart { metric, .. })) => *metric += 1,
            (Action::Wrap, Some(Page::Log(log))) => log.toggle_wrap(),
            (Action::Follow, Some(Page::Log(log))) => log.set_follow(!log.follow),
            (Action::Right, Some(Page::Log(log))) => log.pan(1),
            (Action::Left, Some(Page::Log(log))) => log.pan(-1),
            (Action::NextMatch | Action::PreviousMatch, Some(Page::Log(log))) => {
                self.notices.extend(log.find(action == Action::PreviousMatch))
            }
            _ => {}
        }
    }

    fn act_on_overview(&mut self, action: Action) {
        match action {
            Action::Open if self.focus == Pane::Other => {
                let name =
                    self.partitions.selected().map(|selected| selected.partition.name.clone());
                self.jobs.set_search(&name.unwrap_or_default());
                self.focus = Pane::Main;
            }
            Action::Open => self.open_row(),
            Action::Right => self.jobs.set_unfolded(|_| true),
            Action::Left => self.jobs.set_unfolded(|_| false),
            Action::Mark => self.jobs.toggle_mark(),
            Action::MarkAll => self.jobs.toggle_all_marks(),
            Action::Back if self.focus == Pane::Other => self.focus = Pane::Main,
            Action::Back if !self.jobs.marks.is_empty() => self.jobs.marks.clear(),
            Action::Back => self.jobs.set_search(""),
            Action::NextSort => {
                let headings = self.targets.iter().filter_map(|(_, target)| {
                    if let Target::Heading(column) = target { Some(*column) } else { None }
                });
                if let Some(column) = after(headings, Some(self.jobs.sort.column)) {
                    self.jobs.set_sort(Sort { column, reversed: false });
                }
            }
            Action::ReverseSort => {
                self.jobs.set_sort(Sort { reversed: !self.jobs.sort.reversed, ..self.jobs.sort })
            }
            _ => {}
        }
    }

    fn act_on_grid(&mut self, action: Action) {
        let runs = &mut self.views.runs;
        match action {
            Action::Right => runs.column += 1,
            Action::Left => runs.column = runs.column.saturating_sub(1),
            Action::Open => self.open_detail(),
            Action::Mark => {
                let job = runs.item().and_then(|item| item.job()).cloned();
                runs.marks.toggle(&Vec::from_iter(&job));
                self.go(Pane::Other, Motion::Rows(1));
            }
            Action::NextSort | Action::ReverseSort => {
                let order = action == Action::ReverseSort;
                runs.ranked = Some(order).filter(|_| runs.ranked != Some(order));
                runs.metric.get_or_insert_default();
            }
            Action::Back if !runs.marks.is_empty() => runs.marks.clear(),
            Action::Back => self.focus = Pane::Main,
            _ => {}
        }
    }

    fn act_on_sheet(&mut self, action: Action) {
        let (focus, view) = (self.focus, self.view);
        let headings = self.targets.iter().filter_map(move |(_, target)| match target {
            Target::SheetHeading(pane, column) if *pane == focus => Some(*column),
            _ => None,
        });
        let Some(sheet) = self.views.sheet(view, focus) else { return };
        match action {
            Action::NextSort => sheet.set_sort(
                after(headings, sheet.sort.map(|(column, _)| column)).map(|column| (column, false)),
            ),
            Action::ReverseSort => sheet.set_sort(Some(
                sheet.sort.map_or((0, true), |(column, reversed)| (column, !reversed)),
            )),
            Action::Back if sheet.search.is_empty() => self.show(View::Overview),
            Action::Back => sheet.set_search(""),
            Action::Open if view == View::Free => self.start_input(),
            Action::Open => self.open_detail(),
            Action::More | Action::Less => {
                self.views.step(view, action == Action::More, self.now);
                self.rebuild_view();
            }
            _ => {}
        }
    }

    pub(super) fn open_row(&mut self) {
        match self.jobs.selected() {
            Some(Row::Array(_)) if self.view == View::Overview => {
                self.jobs.set_unfolded(|unfolded| !unfolded)
            }
            _ => self.open_detail(),
        }
    }

    fn open_detail(&mut self) {
        self.page =
            self.current_job().map(|job| Page::Detail { job: Box::new(job.clone()), scroll: 0 });
    }

    pub(super) fn show(&mut self, view: View) {
        (self.view, self.focus, self.page) = (view, Pane::Main, None);
        self.rebuild_view();
    }

    pub(super) fn go(&mut self, pane: Pane, motion: Motion) {
        match (&mut self.page, self.view, pane) {
            (Some(Page::Detail { scroll, .. }), ..) => *scroll = motion.applied_to(*scroll, 10),
            (Some(Page::Log(log)), ..) => log.go(motion),
            (Some(_), ..) => {}
            (None, View::Overview, Pane::Main) => self.jobs.go(motion),
            (None, View::Overview, Pane::Other) => {
                let rows = self.partitions.len();
                self.partitions.cursor.go(motion, rows);
            }
            (None, View::Runs, Pane::Other) => {
                let rows = self.views.runs.selected().map_or(0, |status| status.grid().len());
                self.views.runs.row.go(motion, rows);
            }
            (None, ..) => self.sheet(pane).into_iter().for_each(|sheet| sheet.go(motion)),
        }
    }
}

/// The item that follows `current`, or else the first.
fn after<T: PartialEq + Copy>(
    items: impl Iterator<Item = T> + Clone,
    current: Option<T>,
) -> Option<T> {
    items.clone().skip_while(|item| Some(*item) != current).nth(1).or(items.clone().next())
}
