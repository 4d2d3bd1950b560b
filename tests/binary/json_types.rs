//! Each key of the public JSON, with the types of its values. They are promises, so a change to one
//! of these snapshots may only add.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::support::{fixture, run, texts};

/// The types that have been seen under each path, such as `jobs.jobs[].id`.
#[derive(Default)]
struct Types(BTreeMap<String, BTreeSet<&'static str>>);

impl Types {
    fn note(&mut self, path: &str, value: &Value) {
        let name = match value {
            Value::Null => "null",
            Value::Bool(_) => "boolean",
            Value::Number(number) if number.is_f64() => "float",
            Value::Number(_) => "integer",
            Value::String(_) => "string",
            Value::Array(items) => {
                for item in items {
                    self.note(&format!("{path}[]"), item);
                }
                "list"
            }
            Value::Object(fields) => {
                for (key, field) in fields {
                    self.note(&format!("{path}.{key}"), field);
                }
                "object"
            }
        };
        self.0.entry(path.to_owned()).or_default().insert(name);
    }

    /// Runs `line` on the demo or a fixture, and notes what it prints under `name`.
    fn add(&mut self, name: &str, recording: &str, line: &str) {
        let folder = fixture(recording);
        let source = if recording == "demo" { vec!["--demo"] } else { vec!["--replay", &folder] };
        let args: Vec<&str> = line.split_whitespace().chain(source).chain(["--json"]).collect();
        let ran = run(&args);
        let objects = ran.json_lines();
        assert!(!objects.is_empty(), "{line}: {ran:#?}");
        for object in objects {
            match object["event"].as_str() {
                Some(event) => self.note(&format!("{name}({event})"), &object),
                None => self.note(name, &object),
            }
        }
    }

    fn listed(&self) -> String {
        let line = |(path, types): (&String, &BTreeSet<&str>)| {
            format!("{path}: {}\n", Vec::from_iter(types.iter().copied()).join(" | "))
        };
        self.0.iter().map(line).collect()
    }
}

#[test]
fn the_cluster_keeps_its_types() {
    let mut types = Types::default();
    for recording in ["demo", "slurm-22.05"] {
        types.add("overview", recording, "");
        types.add("jobs", recording, "jobs --all --states all");
        types.add("free", recording, "free --gpus 2");
        types.add("limits", recording, "limits");
        for command in ["partitions", "nodes", "users", "history", "doctor"] {
            types.add(command, recording, command);
        }
    }
    insta::assert_snapshot!(types.listed());
}

#[test]
fn answers_about_a_job_keep_their_types() {
    let mut types = Types::default();
    for id in ["778290", "778292", "778294", "778301"] {
        types.add("why", "queue", &format!("why {id}"));
    }
    types.add("progress", "demo", "jobs --progress");
    types.add("progress", "runs", "jobs --progress");
    types.add("logs", "demo", "logs 778303");
    types.add("paths", "demo", "logs --paths");
    types.add("paths", "demo", "logs --paths --with-err");
    types.add("cancel", "demo", "cancel 778303");
    insta::assert_snapshot!(types.listed());
}

#[test]
fn runs_and_launches_keep_their_types() {
    let mut types = Types::default();
    types.add("runs", "runs", "runs");
    let listed = run(&["runs", "--json", "--replay", &fixture("runs")]).json();
    let ids = texts(&listed["runs"], "run");
    assert_eq!(ids.len(), 4);
    for id in ids {
        types.add("runs RUN", "runs", &format!("runs {id}"));
        types.add("why RUN", "runs", &format!("why {id}"));
    }
    types.add("launch", "demo", "sweep -p gpu_p2 --gpus 1 --time 5 --param lr=1,2 train-{lr}.py");
    let pipeline = concat!(env!("CARGO_MANIFEST_DIR"), "/assets/pipeline/train.toml");
    types.add("launch", "demo", &format!("pipeline {pipeline}"));
    insta::assert_snapshot!(types.listed());
}

#[test]
fn a_wait_keeps_its_types() {
    let mut types = Types::default();
    types.add("wait", "forgotten", "--name sweep --until-empty");
    types.add("wait", "outage", "--until-empty");
    types.add("wait", "runs", "--name diverged --until-empty --timeout 2m");
    insta::assert_snapshot!(types.listed());
}
