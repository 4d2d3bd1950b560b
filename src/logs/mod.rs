//! Job logs: where they are, and reading a few lines of them safely.

pub mod clean;
pub mod digest;
pub mod path;
pub mod read;
pub mod search;
pub mod seen;
