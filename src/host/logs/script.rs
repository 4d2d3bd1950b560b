//! Reads where a batch script on disk sends its logs.

use std::io::Read;
use std::path::Path;

use super::read::open_regular;
use crate::model::units::Timestamp;
use crate::query::ScriptLogs;
use crate::scheduler::slurm::log_path;

/// Directives stand at the top, so a script that carries its data need not be read whole.
const MOST_BYTES: u64 = 256 << 10;

/// Gives `None` for a file that cannot be read, or is no script.
pub fn logs(path: &Path) -> Option<ScriptLogs> {
    let (file, metadata) = open_regular(path).ok()?;
    let mut bytes = Vec::new();
    file.take(MOST_BYTES).read_to_end(&mut bytes).ok()?;
    if !bytes.starts_with(b"#!") {
        return None;
    }
    Some(ScriptLogs {
        modified: Timestamp::from(metadata.modified().ok()?),
        patterns: log_path::from_script(&String::from_utf8_lossy(&bytes)),
    })
}
