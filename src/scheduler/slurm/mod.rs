//! Slurm, 20.11 to 26.05, through the text that its commands print.
//! Its `--json` is not used, because that schema changes with every release.

/// Declares `Columns`, which finds each named column once for all the rows of a reply.
macro_rules! columns {
    ($($field:ident $name:literal,)*) => {
        struct Columns {
            $($field: super::frame::Column,)*
        }

        impl Columns {
            fn of(layout: &super::frame::Layout) -> Self {
                Self { $($field: layout.column($name),)* }
            }
        }
    };
}

mod command;
mod failure;
mod frame;
mod gres;
mod node_state;
mod sacct;
mod scontrol;
mod sinfo;
mod squeue;
mod values;

use std::sync::Arc;

pub use self::command::{
    POLL_ENVIRONMENT, Target, Tool, Version, command, depends_on_version, is_filter_variable, tool,
};
pub use self::frame::Layout;
use super::{Answer, Cause, Failure, Output, Query};
use crate::model::filter::Scope;
use crate::model::listing::Listing;

/// Turns a live or recorded reply into the answer to `query`.
pub fn parse(query: &Query, layout: &Layout, output: &Output) -> Result<Answer, Failure> {
    let tool = tool(query);
    if failure::is_unknown_job(output) && matches!(query, Query::Jobs(Scope::Jobs(_))) {
        return Ok(Answer::Jobs(Arc::default()));
    }
    failure::check(tool, output)?;
    let stdout = &output.stdout[..];
    let garbled = || Failure {
        cause: Cause::Outage,
        message: format!(
            "{} did not print the format it was asked for, but {:?}; if it is a wrapper, name the real one under [commands]",
            tool.name(),
            String::from_utf8_lossy(&stdout[..stdout.len().min(60)])
        ),
    };
    Ok(match query {
        Query::Jobs(scope) => {
            let mut jobs = readable(squeue::jobs(layout, stdout)).ok_or_else(garbled)?;
            if let Scope::Jobs(ids) = scope {
                jobs.rows.retain_mut(|job| job.named_by(ids).map(|part| job.id = part).is_some());
            }
            Answer::Jobs(Arc::new(jobs))
        }
        Query::Backlog => {
            Answer::Backlog(Arc::new(squeue::backlog(layout, stdout).ok_or_else(garbled)?))
        }
        Query::Partitions => Answer::Partitions(Arc::new(
            readable(sinfo::groups(layout, stdout)).ok_or_else(garbled)?,
        )),
        Query::Outcomes(_) => {
            Answer::Jobs(Arc::new(readable(sacct::jobs(layout, stdout)).ok_or_else(garbled)?))
        }
        Query::Settings => {
            Answer::Settings(Arc::new(scontrol::settings(stdout).ok_or_else(garbled)?))
        }
    })
}

/// A reply of which nothing can be read is a failure, not an empty list.
fn readable<T>(listing: Listing<T>) -> Option<Listing<T>> {
    (!listing.rows.is_empty() || listing.unreadable() == 0).then_some(listing)
}
