//! Builders that the unit tests share.

use std::time::Duration;

use proptest::test_runner::{Config, RngSeed};

use crate::model::cluster::User;
use crate::model::job::Job;
use crate::model::state::JobState;
use crate::model::units::Timestamp;
use crate::query::store::Answered;
use crate::query::{Answer, Failure};

/// Property tests try the same inputs on every run.
pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(20_110), failure_persistence: None, ..Config::default() }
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
    Answered { result, at: at(0) + steady, steady, took: Duration::ZERO }
}
