//! Turns options and files into checked requests, for the command line and the dashboard alike.

pub mod pipeline;
pub mod resources;
pub mod sweep;
