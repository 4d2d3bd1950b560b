//! What comes over a link, in either direction.

use std::hint::black_box;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::seeds::files_in;
use crate::host::link::wire::{Message, Reader, Writer};
use crate::host::relayed::FromCommand;
use crate::output::Abilities;
use crate::serve::command::SentCommand;
use crate::source::remote::{Ask, Greeting, Keep, Opening, SentReply};
use crate::task::remote::TaskStage;
use crate::task::{Done, Task};
use crate::text::is_unsafe;
use crate::text::log_line::{harmless, plain};

pub fn link(input: &[u8]) {
    let mut reader = Reader::new(input);
    while let Ok(Some(message)) = reader.read() {
        black_box(message.body::<Value>().ok());
    }
    if let Ok(call) = serde_json::from_slice::<Value>(input) {
        black_box(read_and_write(&call));
        if let Ok(TaskStage::Done(Done::Proposed { details, .. })) =
            serde_json::from_value(call["body"].clone())
        {
            black_box(details.table.render(Abilities {
                colour: true,
                unicode: true,
                width: Some(40),
            }));
        }
    }
    let shown = harmless(&String::from_utf8_lossy(input));
    assert!(!plain(&shown).contains(|c| is_unsafe(c) && !matches!(c, '\n' | '\t')));
    assert_eq!(shown.matches('\x1b').count(), shown.matches("\x1b[").count());
}

/// Reads a sample's body as the type of its kind, and writes it again.
fn read_and_write(call: &Value) -> Option<Value> {
    fn as_type<T: Serialize + DeserializeOwned>(body: &Value) -> Option<Value> {
        Some(json!(T::deserialize(body).ok()?))
    }
    let as_its_type = match call["kind"].as_str()? {
        "open" => as_type::<Opening>,
        "ask" => as_type::<Ask>,
        "keep" => as_type::<Keep>,
        "task" => as_type::<Task>,
        "command" => as_type::<SentCommand>,
        "greeting" => as_type::<Greeting>,
        "reply" => as_type::<SentReply>,
        "stage" => as_type::<TaskStage>,
        _ => as_type::<FromCommand>,
    };
    as_its_type(&call["body"])
}

fn samples() -> Vec<Vec<u8>> {
    let files = files_in("fixtures/link-1", "jsonl").concat();
    files.trim_ascii().split(|byte| *byte == b'\n').map(<[u8]>::to_vec).collect()
}

pub fn seeds() -> Vec<Vec<u8>> {
    let mut stream = Vec::new();
    let mut writer = Writer::new(&mut stream);
    for sample in samples() {
        writer
            .write(Message::new(1, "more", &()).with_bytes(sample).in_series(String::new()))
            .unwrap();
    }
    [samples(), vec![stream, b"\x1b[1mJOB\x1b[0m\t\x1b]52;c;AA\x07\r\n".to_vec()]].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether `now` has all that `then` had.
    fn has_all_of(now: &Value, then: &Value) -> bool {
        match (now, then) {
            (_, Value::Object(keys)) => {
                keys.iter().all(|(key, value)| has_all_of(&now[key], value))
            }
            (Value::Array(now), Value::Array(then)) => {
                now.len() == then.len()
                    && now.iter().zip(then).all(|(now, then)| has_all_of(now, then))
            }
            _ => now == then,
        }
    }

    #[test]
    fn the_messages_of_protocol_1_are_still_read_and_written() {
        assert!(samples().len() > 10);
        for sample in samples() {
            let call: Value = serde_json::from_slice(&sample).unwrap();
            assert!(
                read_and_write(&call).is_some_and(|now| has_all_of(&now, &call["body"])),
                "{call}"
            );
        }
    }

    #[test]
    fn keys_and_events_of_a_newer_version_are_passed_over() {
        let ask = json!({ "kind": "ask", "body": { "query": "nodes", "urgency": 3 } });
        assert_eq!(read_and_write(&ask).unwrap()["query"], "nodes");
        let event = json!({ "kind": "event", "body": { "event": "progress", "done": 3 } });
        assert_eq!(read_and_write(&event).unwrap()["event"], "unknown");
    }
}
