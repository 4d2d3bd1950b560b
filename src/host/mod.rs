//! This machine: its processes, files, logs and signals, and the writer of journals.

pub mod allocator;
pub mod apart;
pub mod caller;
pub mod debug_log;
pub mod exec;
pub mod files;
pub mod hurried;
pub mod journal;
pub mod launch_folders;
pub mod link;
pub mod logs;
pub mod looks;
pub mod marks;
pub mod private;
pub mod relayed;
pub mod sealed;
pub mod servers;
pub mod shared_folder;
pub mod signals;
pub mod system;
