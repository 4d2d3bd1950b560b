//! Reads the summary that Princeton's Jobstats leaves in a finished job's `AdminComment`: `JS1:` and the
//! base64 of gzipped JSON. Any other text there is no summary, and no error.

use std::collections::BTreeMap;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::{Compress, Compression, Crc, Decompress, FlushCompress, FlushDecompress};
use serde::{Deserialize, Serialize};

use crate::model::detail::GpuSummary;
use crate::model::units::Bytes;

const PREFIX: &str = "JS1:";
/// A job of a thousand nodes needs about half of this, unpacked.
const MOST_BYTES: usize = 1 << 20;
/// The header of gzip with no optional field. Jobstats' differs only after the first four bytes.
const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];

/// The parts of a summary that are about GPUs.
#[derive(Serialize, Deserialize)]
struct Stats {
    nodes: BTreeMap<String, NodeStats>,
    /// The seconds from the job's start to its end.
    total_time: f64,
}

/// Each figure is given by the GPU's number. A slice of a card has no utilisation.
#[derive(Serialize, Deserialize)]
struct NodeStats {
    /// The mean, in percent.
    #[serde(default)]
    gpu_utilization: BTreeMap<String, f64>,
    /// The peak, in bytes.
    #[serde(default)]
    gpu_used_memory: BTreeMap<String, f64>,
}

fn unpack(comment: &str) -> Option<Stats> {
    let packed = STANDARD.decode(comment.strip_prefix(PREFIX)?.trim()).ok()?;
    let (deflated, end) = packed.get(HEADER.len()..)?.split_last_chunk::<8>()?;
    let size = u32::from_le_bytes(*end.last_chunk()?) as usize;
    if packed[..4] != HEADER[..4] || size > MOST_BYTES {
        return None;
    }
    let mut json = Vec::with_capacity(size);
    Decompress::new(false).decompress_vec(deflated, &mut json, FlushDecompress::Finish).ok()?;
    if trailer(&json) == end { serde_json::from_slice(&json).ok() } else { None }
}

/// The end of gzip: the checksum and the size of what it holds.
fn trailer(json: &[u8]) -> Vec<u8> {
    let mut crc = Crc::new();
    crc.update(json);
    [crc.sum().to_le_bytes(), crc.amount().to_le_bytes()].concat()
}

/// Gives what a comment says of a job's GPUs. A figure that leaves some of them out is not given.
pub fn summary(comment: &str, gpus: u32) -> Option<GpuSummary> {
    if gpus == 0 {
        return None;
    }
    let stats = unpack(comment)?;
    let of_all = |figures: fn(&NodeStats) -> &BTreeMap<String, f64>, most: f64| {
        let values = || stats.nodes.values().flat_map(|node| figures(node).values());
        let is_sound =
            values().count() == gpus as usize && values().all(|value| (0.0..=most).contains(value));
        if is_sound { Some(values().sum::<f64>()) } else { None }
    };
    Some(GpuSummary {
        span: Duration::try_from_secs_f64(stats.total_time).ok()?,
        mean: of_all(|node| &node.gpu_utilization, 100.0).map(|sum| sum / 100.0 / f64::from(gpus)),
        peak_memory: of_all(|node| &node.gpu_used_memory, 1e13).map(|sum| Bytes(sum as u64)),
    })
}

/// Rewrites a comment with nothing but the figures that `summary` reads.
pub fn redacted(comment: &str) -> Option<String> {
    fn numbered<T>(items: impl IntoIterator<Item = T>) -> BTreeMap<String, T> {
        items.into_iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect()
    }
    let Stats { nodes, total_time } = unpack(comment)?;
    let nodes = numbered(nodes.into_values().map(|node| NodeStats {
        gpu_utilization: numbered(node.gpu_utilization.into_values()),
        gpu_used_memory: numbered(node.gpu_used_memory.into_values()),
    }));
    pack(&serde_json::to_vec(&Stats { nodes, total_time }).ok()?)
}

/// Makes a comment of a summary's JSON.
pub fn pack(json: &[u8]) -> Option<String> {
    let mut deflated = Vec::with_capacity(2 * json.len() + 64);
    let mut packer = Compress::new(Compression::fast(), false);
    packer.compress_vec(json, &mut deflated, FlushCompress::Finish).ok()?;
    let packed = [&HEADER[..], &deflated, &trailer(json)].concat();
    Some(format!("{PREFIX}{}", STANDARD.encode(packed)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn comment(utilization: &str) -> String {
        let node = format!(r#""cpus":4,"gpu_used_memory":{{"0":100,"3":50}}{utilization}"#);
        let json = format!(r#"{{"nodes":{{"secret":{{{node}}}}},"total_time":600,"gpus":2}}"#);
        pack(json.as_bytes()).unwrap()
    }

    fn whole() -> String {
        comment(r#","gpu_utilization":{"0":90.0,"3":10}"#)
    }

    #[test]
    fn the_mean_and_the_memory_are_those_of_all_the_gpus() {
        let span = Duration::from_secs(600);
        let expected = GpuSummary { span, mean: Some(0.5), peak_memory: Some(Bytes(150)) };
        assert_eq!(summary(&whole(), 2), Some(expected));
    }

    #[test]
    fn a_mean_that_leaves_out_a_gpu_or_cannot_be_is_unknown() {
        for figures in
            ["", r#","gpu_utilization":{"0":90}"#, r#","gpu_utilization":{"0":9,"3":900}"#]
        {
            let read = summary(&comment(figures), 2).unwrap();
            assert_eq!((read.mean, read.peak_memory), (None, Some(Bytes(150))), "{figures}");
        }
    }

    #[test]
    fn other_text_and_damaged_or_huge_data_are_no_summary() {
        let huge = format!(r#"{{"nodes":{{}},{}"total_time":1}}"#, " ".repeat(2 << 20));
        let packed = [huge.as_bytes(), b"[]", br#"{"nodes":{},"total_time":-1}"#];
        let whole = whole();
        let plain = ["", "JS1:Short", "JS1:None", "JS1:", "{\"a\":1}", &whole[..whole.len() - 12]];
        for text in
            plain.map(String::from).into_iter().chain(packed.map(|json| pack(json).unwrap()))
        {
            assert_eq!(summary(&text, 2), None, "{text:.40}");
        }
    }

    #[test]
    fn redaction_keeps_the_figures_and_no_text() {
        let kept = redacted(&whole()).unwrap();
        assert_eq!(summary(&kept, 2), summary(&whole(), 2));
        assert_eq!(Vec::from_iter(unpack(&kept).unwrap().nodes.into_keys()), ["0"]);
        assert_eq!(redacted("suspended for mining"), None);
    }
}
