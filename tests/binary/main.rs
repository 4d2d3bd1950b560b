//! The real binary, from outside. Tests under `live` need the lab that `tests/run` starts;
//! the others never reach a Slurm, even where one is installed.
#![allow(clippy::unwrap_used, clippy::expect_used, reason = "a failed step should fail the test")]

mod answers;
mod config;
mod debug_log;
mod docs;
mod errors;
mod faults;
mod gpus;
mod journals;
mod json_types;
mod layers;
mod live;
mod manual;
mod recordings;
mod releases;
mod scripts;
#[expect(dead_code, reason = "the benchmarks use the rest")]
mod support;
mod terminal;
mod views;
