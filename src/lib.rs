//! A terminal dashboard for Slurm clusters.
//!
//! The modules are layers, and each imports only from those below it. docs/architecture.md has the map.

mod bridge;
mod cli;
mod config;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod host;
mod insight;
mod launch;
mod model;
mod monitor;
mod output;
mod plan;
mod query;
mod request;
mod scheduler;
mod serve;
mod session;
mod source;
mod submit;
mod task;
#[cfg(test)]
mod testing;
mod text;
mod ui;

pub use cli::run;
