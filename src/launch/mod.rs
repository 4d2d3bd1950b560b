//! Turns what a user asks for into a plan, and a plan into scripts. Nothing here does I/O.

pub mod absence;
pub mod adoption;
pub mod bash;
pub mod changes;
pub mod check;
pub mod cost;
pub mod dask;
mod directives;
pub mod earlier_work;
pub mod jupyter;
mod layers;
pub mod layout;
pub mod missing;
pub mod options;
pub mod outlook;
pub mod own_script;
pub mod planner;
pub mod retry;
pub mod script;
pub mod sending;
mod shape;
pub mod site;
pub mod slips;
pub mod starter;
