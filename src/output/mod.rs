//! Tables, JSON and messages for scripts and for people outside the dashboard.

pub mod acting;
pub mod check;
pub mod dask;
pub mod describe;
pub mod doctor;
pub mod edit;
pub mod error;
pub mod gpus;
pub mod graph;
pub mod health;
pub mod json;
pub mod limits;
pub mod notify;
pub mod results;
pub mod runs;
pub mod section;
pub mod table;
pub mod tables;
pub mod waiting;
pub mod why;

use std::env;
use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};

use crate::host::debug_log::OrLog;
use crate::host::relayed::{self, RelayTerms};
use crate::text::printable;

/// What the terminal and the user's environment allow.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Abilities {
    pub colour: bool,
    pub unicode: bool,
    /// `None` where output is not a terminal.
    pub width: Option<usize>,
}

impl Abilities {
    pub fn detect() -> Self {
        if let Some(relay) = relayed::get() {
            let RelayTerms { colour, unicode, width, .. } = relay.terms;
            return Self { colour, unicode, width };
        }
        Self {
            width: terminal_width(),
            colour: is_terminal() && variable("NO_COLOR").is_none(),
            unicode: locale_is_utf8(),
        }
    }
}

/// Returns a variable of the environment, unless it is unset or empty.
fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

fn locale_is_utf8() -> bool {
    let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(variable).unwrap_or_default();
    locale.to_string_lossy().to_ascii_lowercase().replace('-', "").contains("utf8")
}

fn terminal_width() -> Option<usize> {
    if !is_terminal() {
        return None;
    }
    match crossterm::terminal::size() {
        Ok((width @ 1.., _)) => Some(width.into()),
        _ => None,
    }
}

/// Whether standard output is a terminal that can be drawn on.
pub fn is_terminal() -> bool {
    io::stdout().is_terminal() && env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// Writes text that is already safe. Unlike `print!`, it returns the error of a closed pipe.
pub fn print(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    if let Some(heading) = section::heading() {
        stdout.write_all(heading.as_bytes())?;
    }
    stdout.write_all(text.as_bytes())?;
    stdout.flush()
}

/// Tells the user something on standard error, whatever text from the cluster it quotes.
pub fn note(message: &str) {
    let name = section::name().map(|name| name + ": ").unwrap_or_default();
    writeln!(io::stderr(), "slurmtop: {name}{}", printable(&section::aim(message)))
        .or_log("write to standard error");
}
