//! The messages of a link, as bytes. docs/architecture.md describes them. Whatever is read is bounded.

use std::io::{self, BufRead, Read, Write};

use flate2::Compression;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::delta;
use crate::scheduler::LARGEST_REPLY;

/// It changes only if an older slurmtop would misread something. New kinds and new keys leave it as it is.
pub const PROTOCOL: u32 = 1;
/// Begins the line with which the serving side opens. Start-up files may have printed before it.
pub const GREETING: &str = "slurmtop-serves:";

/// Asks only for a sign of life, which is the same again.
pub const PING: &str = "ping";
/// Any message of a call but its first.
pub const MORE: &str = "more";
/// The answer to a first message that the serving side cannot read.
pub const UNKNOWN: &str = "unknown";

const LONGEST_HEADER: u64 = 1024;
const LARGEST_BODY: usize = 16 << 20;
const LARGEST_CONTENT: usize = LARGEST_BODY + LARGEST_REPLY as usize;
/// Both sides keep the last content of this many series, unless it is larger than `LARGEST_KEPT`.
const SLOTS: usize = 32;
const LARGEST_KEPT: usize = 32 << 20;

/// One message, in either direction.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Message {
    /// The number of the call that it belongs to.
    pub id: u64,
    pub kind: String,
    /// JSON.
    body: Vec<u8>,
    /// What goes with it that need not be text.
    pub bytes: Vec<u8>,
    /// Messages of one series are alike, so each is sent as its difference from the last.
    series: Option<String>,
}

impl Message {
    pub fn new(id: u64, kind: &str, body: &impl Serialize) -> Self {
        // An empty body is unreadable, and is answered as such.
        let body = serde_json::to_vec(body).unwrap_or_default();
        Self { id, kind: kind.to_owned(), body, bytes: Vec::new(), series: None }
    }

    pub fn in_series(self, series: String) -> Self {
        Self { series: Some(series), ..self }
    }

    pub fn with_bytes(self, bytes: Vec<u8>) -> Self {
        Self { bytes, ..self }
    }

    pub fn body<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_slice(&self.body)
    }
}

/// The line before each message's content.
#[derive(Serialize, Deserialize)]
struct Header {
    id: u64,
    kind: String,
    /// Where the content is kept. It is written as a difference from what was there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    slot: Option<usize>,
    length: u64,
}

/// The sending end.
pub struct Writer<W> {
    to: W,
    slots: Vec<Slot>,
    sent: u64,
}

#[derive(Default, Clone)]
struct Slot {
    series: String,
    content: Vec<u8>,
    /// How many messages had been sent when it was last used.
    used: u64,
}

impl<W: Write> Writer<W> {
    pub fn new(to: W) -> Self {
        Self { to, slots: vec![Slot::default(); SLOTS], sent: 0 }
    }

    pub fn write(&mut self, message: Message) -> io::Result<()> {
        let Message { id, kind, body: mut content, bytes, series } = message;
        content.push(b'\n');
        content.extend(bytes);
        self.sent += 1;
        let slot = match &series {
            Some(series) if content.len() <= LARGEST_KEPT => Some(self.slot_for(series)),
            _ => None,
        };
        let base = slot.map_or(&[][..], |slot| &self.slots[slot].content);
        let mut packer = DeflateEncoder::new(Vec::new(), Compression::new(3));
        packer.write_all(&delta::encode(base, &content))?;
        let packed = packer.finish()?;
        if let (Some(slot), Some(series)) = (slot, series) {
            self.slots[slot] = Slot { series, content, used: self.sent };
        }
        let mut frame =
            serde_json::to_vec(&Header { id, kind, slot, length: packed.len() as u64 })?;
        frame.push(b'\n');
        frame.extend(packed);
        self.to.write_all(&frame)?;
        self.to.flush()
    }

    /// Finds the series' own slot, or else the one that has gone unused for longest.
    fn slot_for(&self, series: &str) -> usize {
        let rank = |&slot: &usize| (self.slots[slot].series != series, self.slots[slot].used);
        (0..SLOTS).min_by_key(rank).unwrap_or_default()
    }
}

/// The receiving end.
pub struct Reader<R> {
    from: R,
    slots: Vec<Vec<u8>>,
}

impl<R: BufRead> Reader<R> {
    pub fn new(from: R) -> Self {
        Self { from, slots: vec![Vec::new(); SLOTS] }
    }

    /// Gives `None` once the other side has hung up.
    pub fn read(&mut self) -> io::Result<Option<Message>> {
        let mut line = Vec::new();
        if (&mut self.from).take(LONGEST_HEADER).read_until(b'\n', &mut line)? == 0 {
            return Ok(None);
        }
        let Header { id, kind, slot, length } = serde_json::from_slice(&line)?;
        let damaged =
            || io::Error::new(io::ErrorKind::InvalidData, "a message is damaged or too large");
        let mut packed = (&mut self.from).take(length);
        let mut steps = Vec::new();
        DeflateDecoder::new(&mut packed).take(LARGEST_CONTENT as u64).read_to_end(&mut steps)?;
        if packed.limit() > 0 {
            return Err(damaged());
        }
        let mut content = match slot {
            Some(slot) => {
                let kept = self.slots.get_mut(slot).ok_or_else(damaged)?;
                *kept = delta::decode(kept, &steps, LARGEST_KEPT).ok_or_else(damaged)?;
                kept.clone()
            }
            None => delta::decode(&[], &steps, LARGEST_CONTENT).ok_or_else(damaged)?,
        };
        let end = memchr::memchr(b'\n', &content).filter(|end| *end <= LARGEST_BODY);
        let mut body: Vec<u8> = content.drain(..=end.ok_or_else(damaged)?).collect();
        body.pop();
        Ok(Some(Message { id, kind, body, bytes: content, series: None }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(messages: &[Message]) -> Vec<u8> {
        let mut writer = Writer::new(Vec::new());
        for message in messages {
            writer.write(message.clone()).unwrap();
        }
        writer.to
    }

    fn noise(seed: u64) -> Vec<u8> {
        let mut random = fastrand::Rng::with_seed(seed);
        std::iter::repeat_with(|| random.u8(..)).take(5000).collect()
    }

    #[test]
    fn messages_come_back_whole_when_there_are_more_series_than_slots() {
        let of_series = |turn: u64| {
            let series = turn % 7 + turn % 41;
            Message::new(turn, MORE, &turn).with_bytes(noise(series)).in_series(series.to_string())
        };
        let messages: Vec<Message> = (0..200).map(of_series).collect();
        let bytes = written(&messages);
        let mut reader = Reader::new(&bytes[..]);
        for message in messages {
            assert_eq!(reader.read().unwrap(), Some(Message { series: None, ..message }));
        }
        assert_eq!(reader.read().unwrap(), None);
    }

    #[test]
    fn a_message_that_repeats_its_series_costs_almost_nothing() {
        let message = Message::new(1, MORE, &()).with_bytes(noise(1)).in_series("jobs".into());
        let once = written(std::slice::from_ref(&message)).len();
        assert!(written(&[message.clone(), message]).len() < once + 80);
    }

    #[test]
    fn a_message_that_is_cut_short_is_never_taken_for_whole() {
        let bytes = written(&[Message::new(1, MORE, &()).with_bytes(noise(1))]);
        for length in (1..bytes.len()).step_by(97).chain([bytes.len() - 1]) {
            assert!(Reader::new(&bytes[..length]).read().is_err(), "{length}");
        }
    }

    #[test]
    fn a_line_without_end_is_not_read_to_its_end() {
        assert!(Reader::new(io::BufReader::new(io::repeat(b' '))).read().is_err());
    }
}
