//! Conclusions drawn from the model. Nothing here does I/O or reads a clock.

pub mod load;
