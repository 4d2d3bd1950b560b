//! Turns what a user asks for into a plan, and a plan into scripts. Nothing here does I/O.

pub mod bash;
pub mod dask;
mod directives;
pub mod layout;
pub mod options;
pub mod own_script;
pub mod planner;
pub mod script;
mod shape;
pub mod site;
