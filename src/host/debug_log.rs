//! The log that `SLURMTOP_LOG` asks for: each command that is run, and each error that the user is
//! not told of.

use std::env;
use std::fmt::Display;
use std::fs::{File, Permissions};
use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, Result};
use chrono::{SecondsFormat, Utc};
use log::{LevelFilter, Log, Metadata, Record};

use crate::text::printable;

const VARIABLE: &str = "SLURMTOP_LOG";
const OWNER_ONLY: u32 = 0o600;

/// Starts the log, if the variable names a file. Several processes may add to one file.
pub fn start() -> Result<()> {
    let Some(path) = env::var_os(VARIABLE).filter(|path| !path.is_empty()) else {
        return Ok(());
    };
    let path = Path::new(&path);
    let file =
        open(path).with_context(|| format!("{VARIABLE}: cannot write {}", path.display()))?;
    log::set_boxed_logger(Box::new(DebugLog(file)))?;
    log::set_max_level(LevelFilter::Debug);
    log::info!("slurmtop {} started", env!("CARGO_PKG_VERSION"));
    Ok(())
}

/// Commands hold the user's own text, so a file that was already there is closed to others too.
/// A device, such as a terminal, is left as it is.
fn open(path: &Path) -> std::io::Result<File> {
    let file = File::options().create(true).append(true).mode(OWNER_ONLY).open(path)?;
    if file.metadata()?.is_file() {
        file.set_permissions(Permissions::from_mode(OWNER_ONLY))?;
    }
    Ok(file)
}

struct DebugLog(File);

impl Log for DebugLog {
    /// Libraries log too, and would bury what matters.
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with(env!("CARGO_CRATE_NAME"))
    }

    fn log(&self, record: &Record<'_>) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let time = Utc::now().to_rfc3339_opts(SecondsFormat::Millis, true);
        let message = record.args().to_string();
        let line =
            format!("{time} [{}] {} {}\n", std::process::id(), record.level(), printable(&message));
        // There is nowhere left to report a log that cannot be written.
        (&self.0).write_all(line.as_bytes()).ok();
    }

    fn flush(&self) {}
}

/// For an error that must not stop the work, and that is not worth the user's attention.
pub trait OrLog<T>: Sized {
    /// Gives the value, or else does as `or_log` does.
    fn ok_or_log(self, task: &str) -> Option<T>;

    /// Puts the error in the debug log. `task` goes after "cannot", as in "keep the outcomes".
    fn or_log(self, task: &str) {
        self.ok_or_log(task);
    }
}

impl<T, E: Display> OrLog<T> for Result<T, E> {
    fn ok_or_log(self, task: &str) -> Option<T> {
        match self {
            Ok(value) => Some(value),
            Err(error) => {
                log::warn!("cannot {task}: {error:#}");
                None
            }
        }
    }
}
