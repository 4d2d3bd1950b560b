//! Reports the error that ends a command: in words, and with `--json` as an object too.

use std::io;

use super::{json, note};
use crate::host::debug_log::OrLog;

/// An error whose further lines quote a log, and are shown as lines.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct WithLog(pub String);

/// Writes the error to standard error.
pub fn report(error: &anyhow::Error, as_json: bool) {
    log::error!("{error:#}");
    match error.downcast_ref() {
        Some(WithLog(text)) => {
            for line in text.lines() {
                note(line);
            }
        }
        None => note(&format!("{error:#}")),
    }
    if as_json {
        print_object(error);
    }
}

/// Writes only the object, for an error whose words have been written already.
pub fn print_object(error: &anyhow::Error) {
    json::write(io::stderr().lock(), &json::error::ErrorLine::new(error))
        .or_log("write the error as JSON");
}
