//! Reads the user's own batch script from the disk.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use crate::model::error::{BadRequest, bad_request};
use crate::plan::script_text::ScriptText;

const LARGEST_SCRIPT: u64 = 4 << 20;

/// Reads a batch script that the user wrote.
pub fn own_script(path: &Path) -> Result<ScriptText, BadRequest> {
    let shown = path.display();
    let unreadable = |error: io::Error| match error.kind() {
        ErrorKind::NotFound => bad_request!("the script {shown} does not exist"),
        _ => bad_request!("cannot read the script {shown}: {error}"),
    };
    let file = path.metadata().map_err(unreadable)?;
    if !file.is_file() {
        return Err(bad_request!("the script {shown} is not a regular file"));
    }
    if file.len() > LARGEST_SCRIPT {
        return Err(bad_request!("the script {shown} is larger than 4 MiB"));
    }
    Ok(fs::read(path).map_err(unreadable)?.into())
}
