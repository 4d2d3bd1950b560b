//! Turns what a user asks for into a plan, and a plan into scripts. Nothing here does I/O.

pub mod batch;
pub mod dask;
pub mod layout;
pub mod own_script;
pub mod pipeline;
pub mod plan;
pub mod planner;
pub mod script;
pub mod settings;
mod shape;
pub mod shell;
pub mod site;
pub mod values;
