//! The real binary, from outside. Tests under `live` need the lab that `tests/run` starts;
//! the others never reach a Slurm, even where one is installed.
#![allow(clippy::unwrap_used, clippy::expect_used, reason = "a failed step should fail the test")]

mod answers;
mod config;
mod faults;
mod live;
mod recordings;
mod scripts;
mod support;
mod terminal;
