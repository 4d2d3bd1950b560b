//! Answers queries from a recording. Only an index is kept in memory; a reply is read when asked for.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Cursor, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, bail, ensure};
use chrono::FixedOffset;
use flate2::read::MultiGzDecoder;

use super::Reply;
use super::format::{FORMAT, Frame, RecordingHeader, Summary, is_recording_file};
use crate::host::files;
use crate::model::cluster::User;
use crate::model::units::{Timestamp, Zone};
use crate::query::{Failure, FailureKind, Query};

const DEMO: &[u8] = include_bytes!("../../assets/demo/slurmtop-demo.jsonl.gz");
/// For one line, and for a compressed file as a whole.
const LARGEST_IN_MEMORY: u64 = 500 << 20;

trait Lines: BufRead + Seek + Send {}
impl<T: BufRead + Seek + Send> Lines for T {}

pub struct Replay {
    /// In order of time.
    index: Vec<Entry>,
    pub user: User,
    pub zone: Zone,
    pub start: Timestamp,
    pub end: Timestamp,
}

struct Entry {
    kind: String,
    argument: String,
    time: Timestamp,
    place: ReplyPlace,
}

/// Where one reply lies.
#[derive(Clone)]
pub(super) struct ReplyPlace {
    file: Arc<Mutex<Box<dyn Lines>>>,
    offset: u64,
    pub length: usize,
}

#[derive(Default)]
struct Loader {
    index: Vec<Entry>,
    headers: Vec<RecordingHeader>,
}

impl Replay {
    pub fn demo() -> Result<Self> {
        let mut loader = Loader::default();
        loader.add(unzipped(DEMO)?)?;
        loader.finish()
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let open = || -> Result<Self> {
            let paths = fs::read_dir(folder)?
                .map(|entry| Ok(entry?.path()))
                .collect::<Result<Vec<PathBuf>>>()?;
            let mut loader = Loader::default();
            for path in paths.iter().filter(|path| is_recording_file(path)) {
                loader
                    .add_file(path)
                    .with_context(|| path.file_name().unwrap_or_default().display().to_string())?;
            }
            loader.finish()
        };
        open().with_context(|| format!("cannot replay {}", folder.display()))
    }

    /// The newest reply that had arrived by `now`, or else the first to arrive.
    pub(super) fn find(&self, query: &Query, now: Timestamp) -> Result<ReplyPlace, Failure> {
        let (past, future) =
            self.index.split_at(self.index.partition_point(|entry| entry.time <= now));
        let failure = |message| Failure { kind: FailureKind::NotRecorded, message };
        let answers = |entry: &&Entry| query.is_answered_by(&entry.kind, &entry.argument);
        let nearest = past.iter().rev().chain(future).find(answers);
        let nearest = nearest
            .ok_or_else(|| failure(format!("{}: not recorded", query.kind().replace('_', " "))))?;
        // The reply to the very same query has more fields, so it wins over one that is hardly nearer.
        let as_near = |entry: &&Entry| (entry.time - nearest.time).num_seconds().abs() <= 5;
        let mut same_query = past
            .iter()
            .rev()
            .take_while(as_near)
            .chain(future.iter().take_while(|_| nearest.time > now));
        let entry = same_query
            .find(|entry| as_near(entry) && entry.kind == query.kind() && answers(entry))
            .unwrap_or(nearest);
        Ok(entry.place.clone())
    }
}

impl ReplyPlace {
    pub(super) fn read(&self) -> Result<Reply, Failure> {
        self.frame().map_err(|error| Failure {
            kind: FailureKind::NotRecorded,
            message: format!("the recording is damaged: {error}"),
        })
    }

    fn frame(&self) -> Result<Reply> {
        let file = &mut *self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.offset))?;
        Frame::read(file.take(self.length as u64))?.into_reply()
    }
}

fn unzipped(zipped: impl Read) -> Result<Box<dyn Lines>> {
    let bytes = files::drain(MultiGzDecoder::new(zipped), LARGEST_IN_MEMORY)
        .context("cannot unpack it in memory (gunzip it, if it is only large)")?;
    Ok(Box::new(Cursor::new(bytes)))
}

impl Loader {
    fn add_file(&mut self, path: &Path) -> Result<()> {
        ensure!(path.is_file(), "not a regular file");
        let file = File::open(path)?;
        let zipped = path.extension().is_some_and(|extension| extension == "gz");
        self.add(if zipped { unzipped(file)? } else { Box::new(BufReader::new(file)) })
    }

    fn add(&mut self, file: Box<dyn Lines>) -> Result<()> {
        let shared = Arc::new(Mutex::new(file));
        let mut file = shared.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut line, mut offset) = (Vec::new(), 0);
        for number in 1.. {
            line.clear();
            let length = (&mut *file).take(LARGEST_IN_MEMORY).read_until(b'\n', &mut line)?;
            if length as u64 == LARGEST_IN_MEMORY {
                return Err(files::too_large(LARGEST_IN_MEMORY)).context(format!("line {number}"));
            }
            if length == 0 {
                break;
            }
            let added =
                self.add_line(&line, ReplyPlace { file: Arc::clone(&shared), offset, length });
            // A recorder that was killed, or ran out of disk, leaves its last line torn.
            if number == 1 || line.ends_with(b"\n") {
                added.with_context(|| format!("line {number}"))?;
            }
            offset += length as u64;
        }
        Ok(())
    }

    fn add_line(&mut self, line: &[u8], place: ReplyPlace) -> Result<()> {
        let offset = place.offset;
        if line.trim_ascii().is_empty() {
            return Ok(());
        }
        let summary: Summary = serde_json::from_slice(line)?;
        match (summary.format, summary.time) {
            (Some(FORMAT), _) => self.headers.push(serde_json::from_slice(line)?),
            (Some(other), _) => bail!(
                "it has format {other}, and this slurmtop reads format {FORMAT}; use a newer one"
            ),
            (None, Some(time)) if offset > 0 => {
                self.index.push(Entry {
                    kind: summary.query,
                    argument: summary.argument,
                    time,
                    place,
                });
            }
            (None, _) => bail!("it has no {}", if offset > 0 { "time" } else { "format number" }),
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
