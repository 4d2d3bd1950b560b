//! The questions that take several steps, because what one reading shows decides what is read next,
//! or because not all of the logs fit in memory at once. The others are in `insight::questions`.

mod health;
mod history;
mod latest;
mod naming;
mod pipelines;
mod runs;
mod subject;
mod why;

pub use self::health::JobProgress;
pub use self::latest::LatestOf;
pub use self::naming::Meaning;
pub use self::runs::{ArrayDetail, RunDetail, WantedMetrics, narrow};
pub use self::subject::Subject;
pub use self::why::Why;
