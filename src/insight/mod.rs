//! Conclusions drawn from the model. Nothing here does I/O or reads a clock.

pub mod allocation;
pub mod arrays;
pub mod budgets;
pub mod cautions;
pub mod doctor;
pub mod edit;
pub mod efficiency;
pub mod failures;
pub mod fit;
pub mod health;
pub mod limits;
pub mod load;
pub mod locate;
mod log_patterns;
pub mod open_partitions;
pub mod past_causes;
pub mod publishing;
pub mod questions;
pub mod reservations;
pub mod run;
pub mod spending;
pub mod time_out;
pub mod timeline;
pub mod users;
pub mod why;
pub mod workers;
