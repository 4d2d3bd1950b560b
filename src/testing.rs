//! Builders that the unit tests share.

use std::time::Duration;

use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use crate::insight::run::RunStatus;
use crate::model::cluster::User;
use crate::model::job::Job;
use crate::model::state::JobState;
use crate::model::units::Timestamp;
use crate::plan::layout::TaskLayout;
use crate::plan::pipeline::{Pipeline, PipelineNode};
use crate::plan::run::Origin;
use crate::plan::settings::LaunchSettings;
use crate::plan::{Plan, Spec, Work};
use crate::query::schedule::Timing;
use crate::query::store::Answered;
use crate::query::{Answer, Failure};

/// Property tests try the same inputs on every run.
pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(20_110), failure_persistence: None, ..Config::default() }
}

/// The timing of a user who has set nothing.
pub fn usual_timing() -> Timing {
    let interval = Duration::from_secs(5);
    Timing { interval, floor: Duration::from_secs(1), is_floor_set: false, keeps_interval: false }
}

pub fn alice() -> User {
    User { name: "alice".into(), uid: 1001 }
}

pub fn at(seconds: i64) -> Timestamp {
    Timestamp::from_timestamp(1_800_000_000 + seconds, 0).unwrap()
}

/// One of alice's jobs, named `train`.
pub fn job(id: &str, state: &str) -> Job {
    Job {
        name: "train".into(),
        uid: Some(alice().uid),
        user: "alice".into(),
        partition: "gpu".into(),
        state: JobState::read(state),
        submitted: Some(at(0)),
        ..Job::unknown(id.parse().unwrap())
    }
}

/// A reply that came this long after the start, with no jump of the clock.
pub fn answered(result: Result<Answer, Failure>, seconds: u64) -> Answered {
    let steady = Duration::from_secs(seconds);
    Answered { result, at: at(0) + steady, steady, took: Duration::ZERO, age: Duration::ZERO }
}

fn spec() -> Spec {
    Spec {
        name: "train".into(),
        command: "true".into(),
        layout: Some(TaskLayout {
            nodes: 1,
            gpus_per_node: 0,
            tasks_per_node: 1,
            cpus_per_task: None,
        }),
        gpus: Some(0),
        partition: None,
        time: None,
        own_ranks: false,
        options: Vec::new(),
        purge_modules: false,
        modules: Vec::new(),
        points: None,
    }
}

/// A sweep of one command over a grid of this many points.
pub fn sweep_plan(points: u32) -> Plan {
    Plan {
        work: Work::Sweep,
        settings: LaunchSettings::default(),
        cluster: "lab".into(),
        log_name: "lab".into(),
        specs: vec![Spec { points: Some(format!("0-{}", points - 1)), ..spec() }],
    }
}

/// A pipeline with a node for each list of parents.
pub fn pipeline_plan(parents: &[&[usize]]) -> Plan {
    let node = |(index, parents): (usize, &&[usize])| PipelineNode {
        parents: parents.to_vec(),
        ..PipelineNode::new(
            format!("node{index}"),
            Work::Line { logs: None },
            LaunchSettings::default(),
        )
    };
    let pipeline =
        Pipeline { name: "steps".into(), nodes: parents.iter().enumerate().map(node).collect() };
    Plan { work: Work::Pipeline(pipeline), specs: vec![spec(); parents.len()], ..sweep_plan(1) }
}

/// A run of this plan, with no events and no items.
pub fn run_status(plan: Plan) -> RunStatus {
    let origin = Origin::default();
    let header = json!({
        "format": 1, "started": at(0), "host": "login1", "pid": 1, "origin": origin, "plan": plan,
    });
    let run = json!({
        "id": "abc", "header": header, "launched": at(0), "attempts": 1, "events": [],
        "outcomes": [],
    });
    RunStatus {
        run: serde_json::from_value(run).unwrap(),
        read: at(0),
        items: Vec::new(),
        calls: Vec::new(),
        displaced: Default::default(),
        withdrawals: Vec::new(),
        new_outcomes: Vec::new(),
    }
}
