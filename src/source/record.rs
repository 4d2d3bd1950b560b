//! Saves raw replies as they arrive.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use anyhow::{Context, Result, bail};
use serde::Serialize;

use super::format::{FORMAT, Frame, RecordingHeader, is_recording_file};
use super::{Reply, redact};
use crate::model::aliases::Aliases;
use crate::model::cluster::User;
use crate::model::units::{Timestamp, Zone};
use crate::query::Query;

#[derive(Debug, Clone, Copy)]
pub struct Recording<'a> {
    pub folder: &'a Path,
    /// Names and paths are replaced.
    pub redacted: bool,
}

pub struct Recorder {
    aliases: Option<Mutex<Aliases>>,
    file: Mutex<File>,
    path: PathBuf,
    /// Nothing is written after a failure, so only the last line can be torn.
    error: OnceLock<io::Error>,
}

impl Recorder {
    pub fn create(
        Recording { folder, redacted }: Recording<'_>,
        user: &User,
        now: Timestamp,
    ) -> Result<Self> {
        let mut aliases = redacted.then(Aliases::default);
        let user =
            aliases.as_mut().map_or_else(|| user.clone(), |aliases| redact::user(user, aliases));
        let create = || -> Result<Self> {
            fs::create_dir_all(folder)?;
            if fs::read_dir(folder)?.flatten().any(|entry| is_recording_file(&entry.path())) {
                bail!("it already holds a recording; name another folder");
            }
            let path = folder.join(format!("slurmtop-{}.jsonl", now.format("%Y%m%dT%H%M%S%.3fZ")));
            let recorder = Self {
                aliases: aliases.map(Mutex::new),
                file: File::create_new(&path)?.into(),
                path,
                error: OnceLock::new(),
            };
            recorder.write(&RecordingHeader {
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
        let frame = match &self.aliases {
            None => Some(Frame::of(query, reply)),
            Some(aliases) => redact::exchange(
                query,
                reply,
                &mut aliases.lock().unwrap_or_else(PoisonError::into_inner),
            )
            .map(|(query, reply)| Frame::of(&query, &reply)),
        };
        if let (Some(frame), None) = (frame, self.error.get())
            && let Err(error) = self.write(&frame)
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
