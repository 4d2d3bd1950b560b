//! Saves raw replies as they arrive.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use anyhow::{Result, bail};
use serde::Serialize;

use super::format::{FORMAT, Frame, RecordingHeader, is_recording_file};
use super::{Reply, redact};
use crate::host::debug_log::OrLog;
use crate::host::private;
use crate::model::aliases::Aliases;
use crate::model::cluster::User;
use crate::model::error::{BadRequest, bad_request};
use crate::model::units::{Timestamp, Zone};
use crate::query::Query;

/// Where to record, and how.
#[derive(Debug, Clone, Copy)]
pub struct Recording<'a> {
    pub folder: &'a Path,
    /// Names and paths are replaced.
    pub redacted: bool,
}

/// The writer of one recording.
pub struct Recorder {
    /// The stand-ins for names, if the recording is redacted.
    aliases: Option<Mutex<Aliases>>,
    file: Mutex<File>,
    path: PathBuf,
    /// Nothing is written after a failure, so only the last line can be torn.
    error: OnceLock<io::Error>,
    has_replies: AtomicBool,
    /// The folder, if it was made for this recording.
    own_folder: Option<PathBuf>,
}

impl Recorder {
    pub fn create(
        recording: Recording<'_>,
        user: &User,
        now: Timestamp,
    ) -> Result<Self, BadRequest> {
        Self::begin(recording, user, now).map_err(|error| {
            bad_request!("cannot record into {}: {error:#}", recording.folder.display())
                .of_option("record")
        })
    }

    /// Creates the file, and writes its header.
    fn begin(recording: Recording<'_>, user: &User, now: Timestamp) -> Result<Self> {
        let Recording { folder, redacted } = recording;
        let own_folder = if folder.exists() { None } else { Some(folder.to_owned()) };
        private::create_folder(folder)?;
        if fs::read_dir(folder)?.flatten().any(|entry| is_recording_file(&entry.path())) {
            bail!("it already holds a recording; name another folder");
        }
        let mut aliases = if redacted { Some(Aliases::default()) } else { None };
        let user = match &mut aliases {
            Some(aliases) => redact::user(user, aliases),
            None => user.clone(),
        };
        let path = folder.join(format!("slurmtop-{}.jsonl", now.format("%Y%m%dT%H%M%S%.3fZ")));
        let recorder = Self {
            aliases: aliases.map(Mutex::new),
            file: private::create_new(&path)?.into(),
            path,
            error: OnceLock::new(),
            has_replies: AtomicBool::new(false),
            own_folder,
        };
        recorder.write(&RecordingHeader {
            format: FORMAT,
            user: user.name,
            uid: user.uid,
            started: now,
            utc_offset_seconds: Zone::Local.at(now).offset().local_minus_utc(),
            made_private: true,
        })?;
        Ok(recorder)
    }

    pub(super) fn save(&self, query: &Query, reply: &Reply) {
        self.has_replies.store(true, Ordering::Relaxed);
        if let Some(frame) = self.frame(query, reply)
            && self.error.get().is_none()
            && let Err(error) = self.write(&frame)
        {
            self.error.get_or_init(|| error);
        }
    }

    /// The line for a reply, or `None` if redaction leaves it out.
    fn frame(&self, query: &Query, reply: &Reply) -> Option<Frame> {
        let Some(aliases) = &self.aliases else { return Some(Frame::of(query, reply)) };
        let mut aliases = aliases.lock().unwrap_or_else(PoisonError::into_inner);
        let (query, reply) = redact::exchange(query, reply, &mut aliases)?;
        Some(Frame::of(&query, &reply))
    }

    /// Says why the recording stopped early, if it did.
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

impl Drop for Recorder {
    /// A command that was refused before it asked anything leaves no recording, which would be in the
    /// way of the next try.
    fn drop(&mut self) {
        if *self.has_replies.get_mut() {
            return;
        }
        fs::remove_file(&self.path).or_log("remove an empty recording");
        if let Some(folder) = &self.own_folder {
            fs::remove_dir(folder).or_log("remove the folder of an empty recording");
        }
    }
}
