//! The folder and environment that the package sends with whatever it launches.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;

use super::Services;
use crate::host::caller::Caller;
use crate::submit::Launcher;

/// The Python program's folder and environment at the time of a request.
#[derive(Deserialize)]
pub struct CallerContext {
    folder: PathBuf,
    /// `NAME=value` entries, each ended by NUL, in base 64: they need not be UTF-8.
    environment: String,
}

impl CallerContext {
    /// Makes a launcher that works in this folder and with these variables.
    pub fn launcher(self, services: &Services) -> Result<Launcher> {
        let entries = BASE64_STANDARD.decode(self.environment)?;
        let variables = entries.split(|&byte| byte == 0).filter_map(|entry| {
            let (name, value) = entry.split_at(entry.iter().position(|&byte| byte == b'=')?);
            Some((OsStr::from_bytes(name).into(), OsStr::from_bytes(&value[1..]).into()))
        });
        let caller = Arc::new(Caller { folder: self.folder, variables: variables.collect() });
        Ok(Launcher { caller, ..services.launcher.clone() })
    }
}
