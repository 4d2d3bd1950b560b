//! Tests on a real Slurm. They are ignored unless asked for, and reach only the lab that
//! `tests/run` has started. The binary and the jobs run as ordinary users; only the
//! administrator's part is played as root.

mod acting;
mod checking;
mod cost;
mod editing;
mod endings;
mod faults;
mod fixes;
mod forgotten;
mod held_up;
mod history;
mod identity;
mod idle;
mod in_doubt;
mod lab;
mod launch_faults;
mod launch_settings;
mod launching;
mod limits;
mod logs;
mod notifying;
mod own_scripts;
mod parameters;
mod pipelines;
mod privacy;
mod publishing;
mod queue;
mod reading_logs;
mod retrying;
mod room;
mod samples;
mod searches;
mod several_partitions;
mod sharing;
mod site;
mod site_rules;
mod submit_filter;
mod submit_limits;
mod tasks;
mod time_limits;
mod trials;
mod waiting;
mod watching;
mod why;
mod workflows;
