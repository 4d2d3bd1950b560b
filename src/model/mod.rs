//! What a cluster is made of: jobs, nodes, ids and quantities.
//! Nothing here does I/O or reads a clock.

pub mod action;
pub mod activity;
pub mod aliases;
pub mod backlog;
pub mod cluster;
pub mod demand;
pub mod detail;
pub mod digest;
pub mod edit;
pub mod error;
pub mod exit_status;
pub mod fate;
pub mod filter;
pub mod gpu_kind;
pub mod hostlist;
pub mod id;
pub mod identity;
pub mod interned;
pub mod job;
pub mod limits;
pub mod listing;
pub mod log;
pub mod marks;
pub mod node;
pub mod policy;
pub mod reason;
pub mod request;
pub mod reservation;
pub mod restarts;
pub mod state;
pub mod steps;
pub mod tasks;
pub mod units;
pub mod usage;
pub mod workflow;
