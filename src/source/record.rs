//! Saves raw replies as they arrive.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use anyhow::{Context, Result, bail};
use serde::Serialize;

use super::Reply;
use super::format::{FORMAT, Frame, Header, is_recording_file};
use crate::model::cluster::User;
use crate::model::units::{Timestamp, Zone};
use crate::scheduler::Query;

pub struct Recorder {
    file: Mutex<File>,
    path: PathBuf,
    /// Nothing is written after a failure, so only the last line can be torn.
    error: OnceLock<io::Error>,
}

impl Recorder {
    pub fn create(folder: &Path, user: &User, now: Timestamp) -> Result<Self> {
        let create = || -> Result<Self> {
            fs::create_dir_all(folder)?;
            if fs::read_dir(folder)?.flatten().any(|entry| is_recording_file(&entry.path())) {
                bail!("it already holds a recording; name another folder");
            }
            let path = folder.join(format!("slurmtop-{}.jsonl", now.format("%Y%m%dT%H%M%S%.3fZ")));
            let recorder =
                Self { file: File::create_new(&path)?.into(), path, error: OnceLock::new() };
            recorder.write(&Header {
                format: FORMAT,
                user: user.name.clone(),
                uid: user.uid,
                started: now,
                utc_offset_seconds: Zone::Local.at(now).offset().local_minus_utc(),
            })?;
            Ok(recorder)
        };
        create().with_context(|| format!("cannot record into {}", folder.display()))
    }

    pub(super) fn save(&self, query: &Query, reply: &Reply) {
        if self.error.get().is_none()
            && let Err(error) = self.write(&Frame::of(query, reply))
        {
            let _ = self.error.set(error);
        }
    }

    pub fn error(&self) -> Option<String> {
        self.error
            .get()
            .map(|error| format!("the recording {} stopped early: {error}", self.path.display()))
    }

    fn write(&self, line: &impl Serialize) -> io::Result<()> {
        let mut bytes = serde_json::to_vec(line)?;
        bytes.push(b'\n');
        self.file.lock().unwrap_or_else(PoisonError::into_inner).write_all(&bytes)
    }
}
