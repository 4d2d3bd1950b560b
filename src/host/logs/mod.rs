//! Job logs: where they are, and reading a few lines of them safely.

mod command;
pub mod digest;
pub mod path_cache;
pub mod read;
mod sample;
pub mod script;
pub mod search;
