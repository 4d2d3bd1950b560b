//! The form for a new sweep. Each field is an option of `slurmtop sweep`, which does all the
//! checking.

use crossterm::event::{Event, KeyCode, KeyEvent};
use tui_input::Input;
use tui_input::backend::crossterm::EventHandler;

use crate::model::error::{BadRequest, bad_request};

/// A line of the form.
pub struct FormField {
    pub label: &'static str,
    pub example: &'static str,
    meaning: Meaning,
}

/// What a field's text becomes on the command line.
#[derive(Clone, Copy)]
enum Meaning {
    Command,
    /// The value of this option.
    Value(&'static str),
    /// A `--param` for each word.
    Params,
    /// More words, as they are.
    Words,
}

const fn field(label: &'static str, meaning: Meaning, example: &'static str) -> FormField {
    FormField { label, example, meaning }
}

pub const FIELDS: [FormField; 8] = [
    field("Command", Meaning::Command, "train.py --lr {lr}"),
    field("Name", Meaning::Value("--name"), "that of the script"),
    field("GPUs", Meaning::Value("--gpus"), "1, or a list: 1,2,4,8"),
    field("Partition", Meaning::Value("--partition"), "the one that fits"),
    field("Time", Meaning::Value("--time"), "2h"),
    field("Grid", Meaning::Params, "lr=0.1,0.01 batch=64,128"),
    field("Options", Meaning::Words, "--module pytorch --account x"),
    field("File", Meaning::Value("--file"), "a sweep or a pipeline; the fields above override it"),
];
pub const FILE_FIELD: usize = 7;

/// What has been typed in each of the `FIELDS`.
#[derive(Debug, Default)]
pub struct Form {
    pub inputs: [Input; FIELDS.len()],
    /// The field that has the keys.
    pub current: usize,
}

impl Form {
    /// Moves between the fields, or edits the current one. At the end of the File field, the right
    /// arrow goes through `files`.
    pub fn press(&mut self, key: &KeyEvent, files: &[String]) {
        let input = &mut self.inputs[self.current];
        match key.code {
            KeyCode::Down | KeyCode::Tab => self.current = (self.current + 1) % FIELDS.len(),
            KeyCode::Up | KeyCode::BackTab => {
                self.current = (self.current + FIELDS.len() - 1) % FIELDS.len();
            }
            KeyCode::Right if self.current == FILE_FIELD && cursor_is_at_end(input) => {
                *input = Input::new(file_after(input.value(), files));
            }
            _ => {
                input.handle_event(&Event::Key(*key));
            }
        }
    }

    /// Returns the arguments of `slurmtop sweep` that the form stands for.
    pub fn words(&self) -> Result<Vec<String>, BadRequest> {
        let mut words = Vec::new();
        // The command is the first field, and must come last, after `--`.
        for (&FormField { label, meaning, .. }, input) in FIELDS.iter().zip(&self.inputs).rev() {
            let value = input.value().trim();
            if value.is_empty() {
                continue;
            }
            match meaning {
                Meaning::Command => words.extend(["--".to_owned(), value.to_owned()]),
                Meaning::Words => words.extend(split_words(label, value)?),
                Meaning::Params => {
                    for param in split_words(label, value)? {
                        words.push(format!("--param={param}"));
                    }
                }
                Meaning::Value(option) => words.push(format!("{option}={value}")),
            }
        }
        Ok(words)
    }
}

fn cursor_is_at_end(input: &Input) -> bool {
    input.cursor() == input.value().chars().count()
}

/// Returns the next file to offer. After the last one, the field is left empty.
fn file_after(current: &str, files: &[String]) -> String {
    let next = files.iter().position(|file| file == current).map_or(0, |at| at + 1);
    files.get(next).cloned().unwrap_or_default()
}

/// Splits a field's text as a shell would.
fn split_words(label: &str, text: &str) -> Result<Vec<String>, BadRequest> {
    shlex::split(text).ok_or_else(|| bad_request!("{label}: a quote is not closed"))
}
