//! A terminal dashboard for Slurm clusters.
//!
//! Data flows one way: `exec`, then the parsers in `scheduler`, then `model` and `insight`,
//! then `ui` or `output`. docs/architecture.md has the map.

mod act;
mod allocator;
mod bridge;
mod cli;
mod config;
mod exec;
mod files;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod history;
mod insight;
mod journal;
mod launch;
mod logs;
mod model;
mod monitor;
mod notify;
mod output;
mod poll;
mod resources;
mod scheduler;
mod shells;
mod signals;
mod source;
mod store;
mod submit;
#[cfg(test)]
mod testing;
mod text;
mod ui;
mod wait;

pub use cli::run;
