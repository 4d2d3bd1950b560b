//! Turns options and files into checked requests, for the command line and the dashboard alike.

pub mod edit;
pub mod pipeline;
mod pipeline_file;
pub mod resources;
pub mod sweep;
pub mod words;
