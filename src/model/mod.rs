//! What a cluster is made of: jobs, nodes, ids and quantities.
//! Nothing here does I/O or reads a clock.

pub mod cluster;
pub mod filter;
pub mod hostlist;
pub mod id;
pub mod job;
pub mod listing;
pub mod node;
pub mod reason;
pub mod state;
pub mod tasks;
pub mod units;
