//! The form for a new sweep. Each field is an option of `slurmtop sweep`, which does all the checking.

use crossterm::event::{Event, KeyCode, KeyEvent};
use tui_input::Input;
use tui_input::backend::crossterm::EventHandler;

use crate::model::error::BadRequest;

/// Each field's label, its option, and an example.
pub const FIELDS: [(&str, &str, &str); 8] = [
    ("Command", "--", "train.py --lr {lr}"),
    ("Name", "--name", "that of the script"),
    ("GPUs", "--gpus", "1, or a list: 1,2,4,8"),
    ("Partition", "--partition", "the one that fits"),
    ("Time", "--time", "2h"),
    ("Grid", "--param", "lr=0.1,0.01 batch=64,128"),
    ("Options", "", "--module pytorch --account x"),
    ("File", "--file", "a sweep or a pipeline; the fields above override it"),
];
pub const FILE_FIELD: usize = 7;

#[derive(Debug, Default)]
pub struct Form {
    pub inputs: [Input; FIELDS.len()],
    pub current: usize,
}

impl Form {
    /// `files` are the sweep files that the right arrow goes through.
    pub fn press(&mut self, key: &KeyEvent, files: &[String]) {
        let input = &mut self.inputs[self.current];
        match key.code {
            KeyCode::Down | KeyCode::Tab => self.current = (self.current + 1) % FIELDS.len(),
            KeyCode::Up | KeyCode::BackTab => {
                self.current = (self.current + FIELDS.len() - 1) % FIELDS.len()
            }
            KeyCode::Right
                if self.current == FILE_FIELD
                    && input.cursor() == input.value().chars().count() =>
            {
                let next =
                    files.iter().position(|file| file == input.value()).map_or(0, |at| at + 1);
                *input = Input::new(files.get(next).cloned().unwrap_or_default());
            }
            _ => _ = input.handle_event(&Event::Key(*key)),
        }
    }

    /// The arguments of `slurmtop sweep` that the form stands for.
    pub fn words(&self) -> Result<Vec<String>, BadRequest> {
        let mut words = Vec::new();
        // The command goes last, after `--`.
        for ((label, option, _), input) in FIELDS
            .iter()
            .zip(&self.inputs)
            .rev()
            .filter(|(_, input)| !input.value().trim().is_empty())
        {
            let value = input.value().trim();
            let split =
                || shlex::split(value).ok_or_else(|| format!("{label}: a quote is not closed"));
            match *option {
                "--" => words.extend(["--".to_owned(), value.to_owned()]),
                "" => words.extend(split()?),
                "--param" => words.extend(split()?.iter().map(|param| format!("--param={param}"))),
                _ => words.push(format!("{option}={value}")),
            }
        }
        Ok(words)
    }
}
