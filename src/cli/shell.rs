//! `slurmtop shell`

use anyhow::{Result, bail, ensure};
use clap::Args;

use super::context::Context;
use crate::model::exit_status::ExitStatus;
use crate::model::id::JobId;
use crate::model::request::ResourceRequest;
use crate::model::state::JobState;
use crate::output::{is_terminal, print};
use crate::query::store::Store;
use crate::request::resources::ResourceArgs;
use crate::session::act;
use crate::session::shell;
use crate::text::printable;

#[derive(Debug, Args)]
pub struct ShellArgs {
    /// A running job to enter; without one, a new allocation is made
    job: Option<JobId>,
    #[command(flatten)]
    resources: ResourceArgs,
}

pub async fn run(context: &Context, args: &ShellArgs) -> Result<ExitStatus> {
    let request = args.resources.to_request()?;
    let command = match &args.job {
        Some(id) => {
            ensure!(
                request == ResourceRequest::default(),
                "give a job to enter or resources to allocate, not both"
            );
            let rows = context.source.find(&mut Store::default(), id).await?;
            let Some(job) =
                rows.iter().min_by_key(|job| (job.state != JobState::Running, job.id.key()))
            else {
                bail!("there is no job {id}");
            };
            shell::inside(&context.source, job).await.map_err(anyhow::Error::msg)?
        }
        None => shell::allocation(&context.source, &request),
    };
    let Some(cluster) = context.source.cluster() else {
        print(&format!("{}\n", printable(&act::rehearsal(&[command.line()]))))?;
        return Ok(ExitStatus::Done);
    };
    ensure!(
        is_terminal() || std::io::IsTerminal::is_terminal(&std::io::stdin()),
        "a shell needs a terminal"
    );
    Ok(ExitStatus::OfChild(cluster.attach(&command).await?))
}
