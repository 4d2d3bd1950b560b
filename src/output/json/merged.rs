//! One listing from those of several clusters.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::answers::verdict_name;
use crate::insight::fit::FitVerdict;

/// The listings of several clusters as one. Each list holds the rows of all, and each row has its
/// `host`. What else a cluster gave is under `hosts`.
#[derive(Default, Serialize)]
pub struct Merged {
    #[serde(flatten)]
    shared: Map<String, Value>,
    hosts: Vec<Value>,
}

impl Merged {
    pub fn add(&mut self, host: &str, listing: Value) {
        let mut own = json!({ "host": host, "error": null });
        let Value::Object(listing) = listing else { return };
        for (key, value) in listing {
            let earlier = self.shared.remove(&key);
            let merged = match (key.as_str(), value, earlier) {
                (_, Value::Array(rows), earlier) => {
                    let mut all =
                        if let Some(Value::Array(all)) = earlier { all } else { Vec::new() };
                    all.extend(rows.into_iter().map(|row| with_host(row, host)));
                    Some(all.into())
                }
                ("unreadable_rows", count, earlier) => {
                    let counts = earlier.iter().chain([&count]).filter_map(Value::as_u64);
                    Some(counts.sum::<u64>().into())
                }
                ("read_time", time, earlier) => {
                    own[&key] = time.clone();
                    // Times in UTC sort as their texts do.
                    let times = earlier.iter().chain([&time]).filter_map(Value::as_str);
                    Some(times.min().into())
                }
                (_, value, earlier) => {
                    own[&key] = value;
                    earlier
                }
            };
            if let Some(merged) = merged {
                self.shared.insert(key, merged);
            }
        }
        self.hosts.push(own);
    }

    pub fn add_failure(&mut self, host: &str, error: &str) {
        self.hosts.push(json!({ "host": host, "error": error }));
    }

    pub fn is_empty(&self) -> bool {
        self.shared.is_empty()
    }

    /// Puts the partitions of `free` in order, the best first.
    pub fn rank_partitions(&mut self) {
        use FitVerdict::{Full, Likely, Limit, Never, Now, Queue};
        let verdicts = [Now, Likely, Queue, Full, Limit, Never].map(verdict_name);
        if let Some(Value::Array(rows)) = self.shared.get_mut("partitions") {
            rows.sort_by_key(|row| {
                (
                    verdicts.iter().position(|name| row["verdict"] == *name),
                    row["jobs_in_line"].as_u64(),
                )
            });
        }
    }
}

/// Says in a row which cluster it is from.
fn with_host(mut row: Value, host: &str) -> Value {
    match &mut row {
        Value::Object(keys) => _ = keys.insert("host".into(), host.into()),
        Value::String(text) => *text = format!("{host}: {text}"),
        _ => {}
    }
    row
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_are_joined_and_what_is_one_clusters_stays_its_own() {
        let listing = |id: u32, time: &str| {
            json!({
                "jobs": [{ "id": id }],
                "unreadable_rows": id,
                "read_time": time,
                "totals": { "gpus": id },
            })
        };
        let mut merged = Merged::default();
        merged.add("jz", listing(1, "2026-01-01T10:00:05Z"));
        merged.add("mila", listing(2, "2026-01-01T10:00:00Z"));
        merged.add_failure("cedar", "no answer");
        let merged = json!(merged);
        assert_eq!(merged["jobs"], json!([{ "id": 1, "host": "jz" }, { "id": 2, "host": "mila" }]));
        assert_eq!(
            (&merged["unreadable_rows"], &merged["read_time"]),
            (&json!(3), &json!("2026-01-01T10:00:00Z"))
        );
        assert_eq!(
            (merged.get("totals"), &merged["hosts"][1]["totals"]),
            (None, &json!({ "gpus": 2 }))
        );
        assert_eq!(merged["hosts"][2]["error"], "no answer");
    }
}
