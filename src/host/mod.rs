//! This machine: its processes, files, logs and signals, and the writer of journals.

pub mod allocator;
pub mod caller;
pub mod debug_log;
pub mod exec;
pub mod files;
pub mod journal;
pub mod logs;
pub mod signals;
