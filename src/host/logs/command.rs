//! Reads what a job's command line and script say of the length of its work.

use std::io::Read;
use std::path::Path;

use super::read::open_regular;
use crate::insight::health::totals;
use crate::model::digest::{JobCommand, SKEW, StatedTotals};
use crate::model::units::Timestamp;

/// A longer script is not read, since its end may hold a second command.
const LONGEST_SCRIPT: u64 = 64 << 10;

pub fn totals(command: &JobCommand) -> StatedTotals {
    let text = format!("{}\n{}", command.line, script(command).unwrap_or_default());
    totals::in_command(&text, command.is_array)
}

/// Reads the script from its file, which spares the controller a call for each job.
fn script(command: &JobCommand) -> Option<String> {
    let path = Path::new(command.line.split(' ').next()?);
    if !path.is_absolute() {
        return None;
    }
    let (file, metadata) = open_regular(path).ok()?;
    let modified = Timestamp::from(metadata.modified().ok()?);
    if metadata.len() > LONGEST_SCRIPT || modified > command.submitted? + SKEW {
        return None;
    }
    let mut bytes = Vec::new();
    file.take(LONGEST_SCRIPT).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
