//! Turns what a user asks for into a plan, and a plan into scripts. Nothing here does I/O.

pub mod layout;
mod own_script;
pub mod plan;
pub mod planner;
pub mod script;
pub mod settings;
pub mod shell;
pub mod site;
pub mod values;
