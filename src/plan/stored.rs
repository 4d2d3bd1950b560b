//! Reads what another version of slurmtop stored, since several share one home folder. Keys and
//! events that this version does not know are passed over, unless they are marked as needed.
//!
//! A plan must never go through a `Value` on its way in. That would sort its parameters, whose order
//! numbers the points of the grid. A `Value` is only looked at.

use std::collections::BTreeSet;
use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, IntoDeserializer, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::dask::Manager;
use super::edits::KeptEdit;
use super::pipeline::{Pipeline, PipelineNode};
use super::run::{DaskReport, FORMAT, JournalEvent, JournalHeader, KeptOutcome, Run};
use super::settings::LaunchSettings;
use super::{Spec, Work};
use crate::model::error::FilePlace;
use crate::model::units::Timestamp;

const EVENT_KINDS: [&str; 9] = [
    "intent",
    "submitted",
    "refused",
    "adopted",
    "replacing",
    "withdrawn",
    "released",
    "waiting",
    "closed",
];
const WORK_KINDS: [&str; 6] = ["sweep", "line", "program", "script", "pipeline", "dask"];
/// Read as a grid, such parameters would give each job another's values.
pub const PAIRED_VALUES: &str = "paired_values";

/// The refusal of a file that this version would misread.
#[derive(Debug, thiserror::Error)]
pub enum NeedsNewer {
    #[error("it has format {found}, and this slurmtop reads format {known}; use a newer one")]
    Format { found: u64, known: u32 },
    #[error("it needs {0}, which this version does not know; use a newer slurmtop")]
    Unknown(String),
}

/// Why a line of a journal cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum LineError {
    #[error(transparent)]
    Newer(#[from] NeedsNewer),
    #[error("{}", damage_in_line(.0))]
    Damaged(serde_json::Error),
}

/// Says what is wrong with one line of JSON, without the parser's own count of lines.
pub fn damage_in_line(error: &serde_json::Error) -> String {
    if !error.is_data() {
        return "it is not valid JSON".into();
    }
    let position = format!(" at line {} column {}", error.line(), error.column());
    error.to_string().replace(&position, "")
}

/// Whether the value of a `needed` or `needs` key, or of a setting, says anything.
pub fn is_set(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => false,
        Value::Array(items) => !items.is_empty(),
        Value::Object(entries) => !entries.is_empty(),
        _ => true,
    }
}

/// Refuses a header's `needs` if it names anything that this version does not know.
pub fn check_needs(needs: &Value) -> Result<(), NeedsNewer> {
    if !is_set(needs) {
        return Ok(());
    }
    let names = needs.as_array().map_or(std::slice::from_ref(needs), Vec::as_slice);
    let unknown: Vec<String> =
        names.iter().filter(|name| **name != PAIRED_VALUES).map(Value::to_string).collect();
    if unknown.is_empty() { Ok(()) } else { Err(NeedsNewer::Unknown(unknown.join(", "))) }
}

/// Refuses the header of an attempt if only a newer version can read it. Damage is left for the
/// parser to find.
pub fn check_header(header: &Value) -> Result<(), NeedsNewer> {
    if let Some(found) = header["format"].as_u64()
        && found != u64::from(FORMAT)
    {
        return Err(NeedsNewer::Format { found, known: FORMAT });
    }
    check_needs(&header["needs"])?;
    plan_and_nodes(header).try_for_each(|launch| check_work(&launch["work"]))
}

/// The parts of a header that have `work` and `settings`.
fn plan_and_nodes(header: &Value) -> impl Iterator<Item = &Value> {
    let plan = &header["plan"];
    let nodes = plan["work"]["pipeline"]["nodes"].as_array().map(Vec::as_slice);
    std::iter::once(plan).chain(nodes.unwrap_or_default())
}

fn check_work(work: &Value) -> Result<(), NeedsNewer> {
    let kinds: Vec<&str> = match work {
        Value::String(kind) => vec![kind],
        Value::Object(entries) => entries.keys().map(String::as_str).collect(),
        _ => Vec::new(),
    };
    if let Some(kind) = kinds.first()
        && !kinds.iter().any(|kind| WORK_KINDS.contains(kind))
    {
        return Err(NeedsNewer::Unknown(format!("the kind of work {kind:?}")));
    }
    let manager = &work["dask"]["manager"];
    if manager.is_string() && Manager::deserialize(manager).is_err() {
        return Err(NeedsNewer::Unknown(format!("the scheduler {manager}")));
    }
    Ok(())
}

/// The names of the settings in a header that are passed over. Every version writes all the
/// settings that it has, so those that were not set are left out: nothing is lost with them.
pub fn unknown_settings(header: &Value) -> Vec<String> {
    let known = LaunchSettings::keys();
    let names: BTreeSet<&String> = plan_and_nodes(header)
        .filter_map(|launch| launch["settings"].as_object())
        .flatten()
        .filter(|(name, value)| is_set(value) && !known.contains(name))
        .map(|(name, _)| name)
        .collect();
    names.into_iter().cloned().collect()
}

/// Whether this is an event that may be passed over. An unknown one that is needed is refused.
pub fn is_passed_over(event: &Value) -> Result<bool, NeedsNewer> {
    let Some(kind) = event["event"].as_str() else { return Ok(false) };
    if EVENT_KINDS.contains(&kind) {
        return Ok(false);
    }
    if is_set(&event["needed"]) {
        return Err(NeedsNewer::Unknown(format!("the event {kind:?}")));
    }
    Ok(true)
}

/// Reads a line of an attempt, and gives `None` if it is passed over. A known event that is damaged
/// is an error, since a job could be submitted twice without it.
pub fn event(line: &[u8]) -> Result<Option<JournalEvent>, LineError> {
    let damage = match serde_json::from_slice(line) {
        Ok(event) => return Ok(Some(event)),
        Err(damage) => damage,
    };
    if is_passed_over(&serde_json::from_slice(line).unwrap_or_default())? {
        return Ok(None);
    }
    Err(LineError::Damaged(damage))
}

/// Refuses a run in a recording, as its journal would be refused.
pub fn check_run(run: &Value) -> Result<(), NeedsNewer> {
    check_header(&run["header"])?;
    check_needs(&run["dask"]["needs"])?;
    for event in run["events"].as_array().into_iter().flatten() {
        is_passed_over(event)?;
    }
    Ok(())
}

/// Reads settings without the keys that they do not have, which in a sweep file are errors.
pub(super) fn settings<'de, D: Deserializer<'de>>(from: D) -> Result<LaunchSettings, D::Error> {
    Ok(KnownKeys::deserialize(from)?.known)
}

/// Reads work without any key that stands beside its kind.
pub(super) fn work<'de, D: Deserializer<'de>>(from: D) -> Result<Work, D::Error> {
    struct NameOrTable;
    impl<'de> Visitor<'de> for NameOrTable {
        type Value = Work;
        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a kind of work")
        }
        fn visit_str<E: de::Error>(self, kind: &str) -> Result<Work, E> {
            Work::deserialize(kind.into_deserializer())
        }
        fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Work, A::Error> {
            Ok(KnownKeys::deserialize(MapAccessDeserializer::new(map))?.known)
        }
    }
    from.deserialize_any(NameOrTable)
}

/// A value that is shown only the keys that it has, as serde does for a flattened field.
#[derive(Deserialize)]
struct KnownKeys<T> {
    #[serde(flatten)]
    known: T,
}

/// Reads a pipeline, with the work and settings of each node read as those of a plan are.
pub(super) fn pipeline<'de, D: Deserializer<'de>>(from: D) -> Result<Pipeline, D::Error> {
    #[derive(Deserialize)]
    struct StoredPipeline {
        name: String,
        nodes: Vec<StoredNode>,
    }
    #[derive(Deserialize)]
    struct StoredNode {
        name: String,
        #[serde(deserialize_with = "work")]
        work: Work,
        #[serde(deserialize_with = "settings")]
        settings: LaunchSettings,
        parents: Vec<usize>,
        place: Option<FilePlace>,
        for_each: Option<String>,
        #[serde(default)]
        row_parents: Vec<usize>,
        #[serde(default)]
        outputs: Vec<String>,
        points: Option<String>,
    }
    let StoredPipeline { name, nodes } = StoredPipeline::deserialize(from)?;
    let nodes = nodes.into_iter().map(|node| PipelineNode {
        parents: node.parents,
        place: node.place,
        for_each: node.for_each,
        row_parents: node.row_parents,
        outputs: node.outputs,
        points: node.points,
        ..PipelineNode::new(node.name, node.work, node.settings)
    });
    Ok(Pipeline { name, nodes: nodes.collect() })
}

/// A `Run` as a recording holds it, with any events that this version does not know.
#[derive(Deserialize)]
pub(super) struct StoredRun {
    id: String,
    header: JournalHeader,
    launched: Timestamp,
    attempts: u32,
    events: Vec<StoredEvent>,
    #[serde(default)]
    earlier: Vec<(usize, Vec<Spec>)>,
    outcomes: Vec<KeptOutcome>,
    #[serde(default)]
    edits: Vec<KeptEdit>,
    busy: Option<String>,
    dask: Option<DaskReport>,
    #[serde(default)]
    unknown_settings: Vec<String>,
}

/// An event in a `StoredRun`, or `None` for one that is passed over.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
struct StoredEvent(Option<JournalEvent>);

impl TryFrom<Value> for StoredEvent {
    type Error = LineError;
    fn try_from(event: Value) -> Result<Self, LineError> {
        if is_passed_over(&event)? {
            return Ok(Self(None));
        }
        Ok(Self(Some(serde_json::from_value(event).map_err(LineError::Damaged)?)))
    }
}

impl From<StoredRun> for Run {
    fn from(mut run: StoredRun) -> Self {
        // The ends of the earlier attempts are counted in events, so they move with those that go.
        for (end, _) in &mut run.earlier {
            *end -= run.events.iter().take(*end).filter(|event| event.0.is_none()).count();
        }
        Self {
            id: run.id,
            header: run.header,
            launched: run.launched,
            attempts: run.attempts,
            events: run.events.into_iter().filter_map(|event| event.0).collect(),
            earlier: run.earlier,
            outcomes: run.outcomes,
            edits: run.edits,
            busy: run.busy,
            dask: run.dask,
            unknown_settings: run.unknown_settings,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde::de::DeserializeOwned;
    use serde_json::json;

    use super::*;

    /// The variants that serde lists when it meets the one called `?`.
    fn kinds_of<T: DeserializeOwned + fmt::Debug>(unknown: Value) -> Vec<String> {
        let message = serde_json::from_value::<T>(unknown).unwrap_err().to_string();
        message.split('`').skip(3).step_by(2).map(str::to_owned).collect()
    }

    #[test]
    fn the_lists_of_kinds_are_whole() {
        assert_eq!(kinds_of::<JournalEvent>(json!({"event": "?"})), EVENT_KINDS);
        assert_eq!(kinds_of::<Work>(json!("?")), WORK_KINDS);
    }

    #[test]
    fn only_stored_settings_pass_over_a_key() {
        let text = r#"{"colour": "red", "nodes": 2}"#;
        let stored = settings(&mut serde_json::Deserializer::from_str(text)).unwrap();
        assert_eq!(stored.nodes, Some(2));
        let refusal = serde_json::from_str::<LaunchSettings>(text).unwrap_err().to_string();
        assert!(refusal.contains("unknown field `colour`"), "{refusal}");
    }
}
