//! Slurm, 20.11 to 26.05, through the text that its commands print.
//! Its `--json` is not used, because that schema changes with every release.

/// Declares `Columns`, which finds each named column once for all the rows of a reply.
macro_rules! columns {
    ($($field:ident $name:literal,)*) => {
        struct Columns {
            $($field: super::frame::ReplyColumn,)*
        }

        impl Columns {
            fn of(layout: &super::frame::ReplyLayout) -> Self {
                Self { $($field: layout.column($name),)* }
            }
        }
    };
}

pub mod allocation;
pub mod batch_script;
mod body;
mod command;
pub mod control;
pub mod dependency;
pub mod directives;
mod failure;
mod frame;
mod gpu_option;
mod gres;
pub mod job_request;
pub mod jobstats;
pub mod log_path;
mod node_state;
pub mod public;
pub mod reasons;
pub mod redact;
mod sacct;
mod sacctmgr;
pub mod sbatch;
mod scontrol;
mod sinfo;
mod squeue;
pub mod srun;
mod usage;
mod values;
mod version;

pub use self::command::{
    POLL_ENVIRONMENT, SlurmCommand, Target, Tool, asks_about_federation, command,
    depends_on_version, is_filter_variable, is_job_variable, show_federation, tool,
};
pub use self::frame::ReplyLayout;
pub use self::gpu_option::GpuOption;
pub use self::version::Version;
use super::Output;
use crate::model::filter::Scope;
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::plan::script_text::ScriptText;
use crate::query::{Answer, Failure, Query};

/// Turns a live or recorded reply from `tool` into the answer to `query`.
pub fn parse(
    tool: Tool,
    query: &Query,
    layout: &ReplyLayout,
    output: Output,
) -> Result<Answer, Failure> {
    if failure::is_unknown_job(&output)
        && matches!(query, Query::Jobs(Scope::Jobs(_)) | Query::Detail(_) | Query::Tasks(_))
    {
        return Ok(Listing::<Job>::default().into());
    }
    if !(*query == Query::Settings && failure::is_only_of_the_ping(&output)) {
        failure::check(tool, &output)?;
    }
    match query {
        Query::Script(_) => return Ok(ScriptText::from(output.stdout).into()),
        Query::StoredScript(_) => {
            return Ok(ScriptText::from(job_request::stored_script(&output.stdout)).into());
        }
        Query::Request(_) => {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned().into());
        }
        Query::Allocation(_) => {
            return Ok(allocation::held(&String::from_utf8_lossy(&output.stdout)).into());
        }
        _ => {}
    }
    let length = body::of(tool, layout, &output.stdout)?.len();
    let mut rows = output.stdout;
    rows.drain(..rows.len() - length);
    let foreign = body::foreign(tool, &rows);
    answer(query, layout, rows).ok_or(foreign)
}

fn answer(query: &Query, layout: &ReplyLayout, rows: Vec<u8>) -> Option<Answer> {
    let stdout = &rows[..];
    let narrowed = |mut jobs: Listing<Job>| {
        if let Query::Jobs(Scope::Jobs(ids)) | Query::History(Scope::Jobs(ids), _) = query {
            jobs.rows.retain_mut(|job| {
                let Some(part) = job.named_by(ids) else { return false };
                job.id = part;
                true
            });
        }
        jobs
    };
    Some(match query {
        Query::Jobs(_)
        | Query::PublicJobs
        | Query::Roster { .. }
        | Query::Detail(_)
        | Query::Tasks(_)
        | Query::Siblings(_) => narrowed(readable(squeue::jobs(layout, rows))?).into(),
        Query::Backlog => squeue::backlog(layout, stdout)?.into(),
        Query::Partitions => readable(sinfo::groups(layout, stdout))?.into(),
        Query::PartitionRules => readable(scontrol::partitions(stdout))?.into(),
        Query::Nodes => readable(scontrol::nodes(stdout))?.into(),
        Query::Outcomes(_) | Query::Record(_) | Query::History(..) | Query::Ended(_) => {
            narrowed(readable(sacct::jobs(layout, rows))?).into()
        }
        Query::Qos => readable(sacctmgr::qos(layout, stdout))?.into(),
        Query::Associations(_) => readable(sacctmgr::associations(layout, stdout))?.into(),
        Query::Privileges(_) => {
            readable(sacctmgr::privileges(layout, stdout))?.rows.concat().into()
        }
        Query::GroupLimits(_) => readable(scontrol::groups(stdout))?.into(),
        Query::Reservations => readable(scontrol::reservations(stdout))?.into(),
        Query::FairShare => readable(sacctmgr::shares(layout, stdout))?.into(),
        Query::Settings => scontrol::settings(stdout)?.into(),
        Query::Steps(_) => readable(usage::steps(stdout))?.into(),
        Query::Gpus(..) => readable(usage::gpus(stdout))?.into(),
        Query::Script(_)
        | Query::StoredScript(_)
        | Query::Request(_)
        | Query::Allocation(_)
        | Query::OarJobs(_)
        | Query::Local(_) => {
            return None;
        }
    })
}

/// A reply of which nothing can be read is a failure, not an empty list.
fn readable<T>(listing: Listing<T>) -> Option<Listing<T>> {
    if listing.rows.is_empty() && listing.unreadable() > 0 {
        return None;
    }
    Some(listing)
}
