//! Turns options and files into checked requests, for the command line and the dashboard alike.

mod draws;
pub mod edit;
mod params_table;
pub mod pipeline;
mod pipeline_file;
pub mod resources;
mod sets;
mod space;
pub mod sweep;
mod sweep_file;
pub mod table_file;
pub mod words;
