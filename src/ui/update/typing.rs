//! Typing: a list's filter, a log's search, the request of the Free view, and the form.

use crossterm::event::{Event, KeyCode, KeyEvent};
use tui_input::backend::crossterm::EventHandler;
use tui_input::{Input, InputRequest};

use super::Effect;
use crate::task::Task;
use crate::ui::app::{App, Overlay, Page};
use crate::ui::keys::Action;
use crate::ui::view::{Pane, View};

impl App {
    /// Opens the input line, with the text that it would replace.
    pub(super) fn start_input(&mut self) {
        let text = match (&self.page, self.view) {
            (Some(Page::Log(_)), _) => String::new(),
            (Some(_), _) => return self.decline(Action::Search),
            (None, View::Runs) if self.focus != Pane::Main => return self.decline(Action::Search),
            (None, View::Free) => self.views.free.line.clone(),
            (None, View::Overview | View::Timeline) => {
                self.focus = Pane::Main;
                self.jobs.search.clone()
            }
            (None, _) => {
                self.sheet(self.focus).map(|sheet| sheet.search.clone()).unwrap_or_default()
            }
        };
        self.overlay = Some(Overlay::Input(Input::new(text)));
    }

    /// Edits the input line. The arrows still move through the list behind it.
    pub(super) fn press_in_input(&mut self, key: &KeyEvent, action: Option<Action>) {
        match (key.code, action) {
            (KeyCode::Enter, _) => self.finish_input(),
            (KeyCode::Esc, _) => {
                self.overlay = None;
                self.filter_list("");
            }
            (KeyCode::Up | KeyCode::Down, Some(Action::Move(motion))) => {
                self.go(self.focus, motion);
            }
            _ => self.edit(|input| {
                input.handle_event(&Event::Key(*key));
            }),
        }
    }

    /// Edits the form. Enter asks for the plan of the sweep that it describes.
    pub(super) fn fill_form(&mut self, key: &KeyEvent) -> Option<Effect> {
        match key.code {
            KeyCode::Esc => self.overlay = None,
            KeyCode::Enter => match self.form.words() {
                Ok(words) => return Some(Effect::Start(Task::Plan(words))),
                Err(problem) => self.notices.push(problem.to_string()),
            },
            _ => {
                let files: Vec<String> = self.sweep_files().into_iter().cloned().collect();
                self.form.press(key, &files);
            }
        }
        None
    }

    pub(super) fn paste(&mut self, text: &str) {
        self.edit(|input| {
            for c in text.chars().filter(|c| !c.is_control()) {
                input.handle(InputRequest::InsertChar(c));
            }
        });
    }

    /// Changes the text that is being typed, if any is.
    fn edit(&mut self, change: impl FnOnce(&mut Input)) {
        match &mut self.overlay {
            Some(Overlay::Form) => change(&mut self.form.inputs[self.form.current]),
            Some(Overlay::Edit(line)) => change(&mut line.input),
            Some(Overlay::Input(input)) => {
                change(input);
                let text = input.value().to_owned();
                self.filter_list(&text);
            }
            _ => {}
        }
    }

    /// Filters a list as the text is typed. A log's search and a request wait for Enter.
    fn filter_list(&mut self, text: &str) {
        if self.page.is_some() || self.view == View::Free {
            return;
        }
        if self.view.lists_jobs() {
            self.jobs.set_search(text);
        } else if let Some(sheet) = self.sheet(self.focus) {
            sheet.set_search(text);
        }
    }

    /// Closes the input line, and gives its text to whatever was waiting for Enter.
    fn finish_input(&mut self) {
        let Some(Overlay::Input(input)) = self.overlay.take() else {
            return;
        };
        match &mut self.page {
            Some(Page::Log(log)) => self.notices.extend(log.start_search(input.value())),
            None if self.view == View::Free => {
                self.views.free.line = input.value().to_owned();
                self.rebuild_view();
            }
            _ => {}
        }
    }
}
