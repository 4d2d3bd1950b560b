//! Answers queries from a recording. Only an index is kept in memory; a reply is read when asked for.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Cursor, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, bail, ensure};
use chrono::FixedOffset;
use flate2::read::MultiGzDecoder;

use super::Reply;
use super::format::{Frame, RecordedLine, RecordingHeader, is_recording_file};
use crate::host::caller::current_user;
use crate::host::debug_log::OrLog;
use crate::host::{files, private};
use crate::model::cluster::User;
use crate::model::digest::Digests;
use crate::model::error::{BadRequest, bad_request};
use crate::model::units::{Timestamp, Zone};
use crate::plan::stored::{self, NeedsNewer};
use crate::query::{Answer, Failure, FailureKind, Local, Query};

const DEMO: &[u8] = include_bytes!("../../assets/demo/slurmtop-demo.jsonl.gz");
/// For one line, and for a compressed file as a whole.
const LARGEST_IN_MEMORY: u64 = 500 << 20;
/// A reply to the very query that is asked has more fields, so it wins over one that is only this
/// many seconds nearer.
const AS_NEAR_SECONDS: i64 = 5;
const REPLIES_AROUND: usize = 12;

/// A file of a recording: on the disk, or unpacked in memory.
trait RecordedFile: BufRead + Seek + Send {}
impl<T: BufRead + Seek + Send> RecordedFile for T {}

/// A recording that has been opened.
pub struct Replay {
    /// In order of time.
    index: Vec<IndexEntry>,
    pub user: User,
    pub zone: Zone,
    pub start: Timestamp,
    pub end: Timestamp,
}

/// What one reply answers, and where it lies.
struct IndexEntry {
    kind: String,
    argument: String,
    time: Timestamp,
    place: ReplyPlace,
}

/// Where one reply lies.
#[derive(Clone)]
pub(super) struct ReplyPlace {
    file: Arc<Mutex<Box<dyn RecordedFile>>>,
    offset: u64,
    pub length: usize,
}

/// Builds the index, a file at a time.
#[derive(Default)]
struct Loader {
    index: Vec<IndexEntry>,
    headers: Vec<RecordingHeader>,
}

impl Replay {
    pub fn demo() -> Result<Self> {
        let mut loader = Loader::default();
        loader.add(unzipped(DEMO)?)?;
        loader.finish()
    }

    pub fn open(folder: &Path) -> Result<Self, BadRequest> {
        Self::load(folder).map_err(|error| {
            bad_request!("cannot replay {}: {error:#}", folder.display()).of_option("replay")
        })
    }

    fn load(folder: &Path) -> Result<Self> {
        let mut loader = Loader::default();
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let path = entry.path();
            if is_recording_file(&path) {
                loader.add_file(&path).with_context(|| entry.file_name().display().to_string())?;
            }
        }
        loader.finish()
    }

    /// The newest reply that had arrived by `now`, or else the first to arrive.
    pub(super) fn find(&self, query: &Query, now: Timestamp) -> Result<ReplyPlace, Failure> {
        let (past, future) =
            self.index.split_at(self.index.partition_point(|entry| entry.time <= now));
        let answers = |entry: &&IndexEntry| query.is_answered_by(&entry.kind, &entry.argument);
        let Some(nearest) = past.iter().rev().chain(future).find(answers) else {
            return Err(not_recorded("not recorded".into()));
        };
        let is_as_near = |entry: &&IndexEntry| {
            (entry.time - nearest.time).num_seconds().abs() <= AS_NEAR_SECONDS
        };
        let later = if nearest.time > now { future } else { &[] };
        let mut candidates = past.iter().rev().take_while(is_as_near).chain(later);
        let same_query = candidates
            .find(|entry| is_as_near(entry) && entry.kind == query.kind() && answers(entry));
        Ok(same_query.unwrap_or(nearest).place.clone())
    }

    /// The last few replies of the query's kind, the newest first, and then the next few.
    pub(super) fn around(&self, query: &Query, now: Timestamp) -> Vec<ReplyPlace> {
        let (past, future) =
            self.index.split_at(self.index.partition_point(|entry| entry.time <= now));
        let is_alike = |entry: &&IndexEntry| entry.kind == query.kind();
        let earlier = past.iter().rev().filter(is_alike).take(REPLIES_AROUND);
        let later = future.iter().filter(is_alike).take(REPLIES_AROUND);
        earlier.chain(later).map(|entry| entry.place.clone()).collect()
    }
}

/// Adds the logs that a reply of digests lacks, from others. Each command that recorded read only its own.
pub(super) fn fill_in(digests: &mut Digests, query: &Query, others: &[ReplyPlace]) {
    let Query::Local(Local::Digests(probes)) = query else { return };
    for place in others {
        if probes.0.iter().all(|probe| digests.contains_key(&probe.path)) {
            return;
        }
        let Ok(Answer::Digests(more)) = place.read().and_then(|reply| super::parse(query, reply))
        else {
            continue;
        };
        for (path, digest) in more.iter() {
            digests.entry(path.clone()).or_insert_with(|| digest.clone());
        }
    }
}

fn not_recorded(message: String) -> Failure {
    Failure { kind: FailureKind::NotRecorded, message }
}

impl ReplyPlace {
    pub(super) fn read(&self) -> Result<Reply, Failure> {
        self.frame().map_err(|error| {
            if error.is::<NeedsNewer>() {
                not_recorded(format!("cannot read the recorded run: {error}"))
            } else {
                not_recorded(format!("the recording is damaged: {error}"))
            }
        })
    }

    fn frame(&self) -> Result<Reply> {
        let file = &mut *self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.offset))?;
        Frame::read(file.take(self.length as u64))?.into_reply()
    }
}

fn unzipped(zipped: impl Read) -> Result<Box<dyn RecordedFile>> {
    let bytes = files::drain(MultiGzDecoder::new(zipped), LARGEST_IN_MEMORY)
        .context("cannot unpack it in memory (gunzip it, if it is only large)")?;
    Ok(Box::new(Cursor::new(bytes)))
}

/// Whether this user made the recording, with a version that let others read it.
fn was_left_open(header: &RecordingHeader) -> bool {
    let user = current_user();
    !header.made_private && header.uid == user.uid && header.user == user.name
}

impl Loader {
    fn add_file(&mut self, path: &Path) -> Result<()> {
        ensure!(path.is_file(), "not a regular file");
        let file = File::open(path)?;
        let zipped = path.extension().is_some_and(|extension| extension == "gz");
        let headers_before = self.headers.len();
        self.add(if zipped { unzipped(file)? } else { Box::new(BufReader::new(file)) })?;
        if self.headers.get(headers_before).is_some_and(was_left_open) {
            private::close_to_others(path).or_log("close a recording to others");
        }
        Ok(())
    }

    fn add(&mut self, file: Box<dyn RecordedFile>) -> Result<()> {
        let shared = Arc::new(Mutex::new(file));
        let mut file = shared.lock().unwrap_or_else(PoisonError::into_inner);
        let mut line = Vec::new();
        let mut offset = 0;
        let headers_before = self.headers.len();
        for number in 1.. {
            line.clear();
            let length = (&mut *file).take(LARGEST_IN_MEMORY).read_until(b'\n', &mut line)?;
            if length as u64 == LARGEST_IN_MEMORY {
                return Err(files::too_large(LARGEST_IN_MEMORY)).context(format!("line {number}"));
            }
            if length == 0 {
                break;
            }
            let place = ReplyPlace { file: Arc::clone(&shared), offset, length };
            offset += length as u64;
            if line.trim_ascii().is_empty() {
                continue;
            }
            // A recorder that was killed, or ran out of disk, leaves its last line torn.
            let may_be_torn = number > 1 && !line.ends_with(b"\n");
            match RecordedLine::parse(&line) {
                Ok(RecordedLine::Header(header)) => self.headers.push(header),
                Ok(RecordedLine::Reply { kind, argument, time }) => {
                    self.index.push(IndexEntry { kind, argument, time, place });
                }
                Ok(RecordedLine::Unknown) => {}
                Err(error) if may_be_torn && !error.is::<NeedsNewer>() => break,
                Err(error) => match error.downcast_ref() {
                    Some(damage) => bail!("line {number}: {}", stored::damage_in_line(damage)),
                    None => bail!("line {number}: {error:#}"),
                },
            }
            ensure!(self.headers.len() > headers_before, "line {number}: it has no format number");
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Replay> {
        self.index.sort_by_key(|entry| entry.time);
        let header = self.headers.into_iter().min_by_key(|header| header.started);
        let header = header.context("it holds no slurmtop-*.jsonl file; make one with --record")?;
        let end = self.index.last().context("it holds no replies")?.time;
        Ok(Replay {
            index: self.index,
            user: User { name: header.user, uid: header.uid },
            zone: FixedOffset::east_opt(header.utc_offset_seconds).map_or(Zone::Local, Zone::Fixed),
            start: header.started.min(end),
            end,
        })
    }
}
