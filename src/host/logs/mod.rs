//! Job logs: where they are, and reading a few lines of them safely.

pub mod digest;
pub mod path_cache;
pub mod read;
pub mod search;
