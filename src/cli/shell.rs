//! `slurmtop shell`

use std::io::{self, IsTerminal};

use anyhow::{Result, bail, ensure};
use clap::Args;

use super::context::Context;
use crate::insight::fit;
use crate::model::error::bad_request;
use crate::model::exit_status::ExitStatus;
use crate::model::id::JobId;
use crate::model::request::ResourceRequest;
use crate::model::state::JobState;
use crate::output::{self, print};
use crate::query::store::Store;
use crate::request::resources::ResourceArgs;
use crate::scheduler::slurm::GpuOption;
use crate::session::Performed;
use crate::session::act::rehearsal;
use crate::session::shell::ShellPlace;
use crate::text::printable;

/// The options of `shell`.
#[derive(Debug, Args)]
pub struct ShellArgs {
    /// A running job to enter; without one, a new allocation is made
    pub job: Option<JobId>,
    #[command(flatten)]
    resources: ResourceArgs,
}

pub async fn run(context: &Context, args: &ShellArgs) -> Result<ExitStatus> {
    let request = args.resources.to_request()?;
    let Some(id) = &args.job else {
        let mut gpu_option = GpuOption::default();
        if request.gpu_count() > 0 {
            gpu_option = context.launcher().site().await?.gpu_option;
        }
        let warnings = context.session.ask(|readings| fit::shell_warnings(&request, readings));
        for warning in warnings.await {
            output::note(&warning);
        }
        return attach(context, ShellPlace::NewAllocation(&request, gpu_option)).await;
    };
    if request != ResourceRequest::default() {
        bail!(bad_request!("give a job to enter or resources to allocate, not both"));
    }
    let rows = context.session.find(id, &mut Store::default()).await?;
    let running_first =
        rows.iter().min_by_key(|job| (job.state != JobState::Running, job.id.key()));
    let job = running_first.ok_or_else(|| bad_request!("there is no job {id}"))?;
    attach(context, ShellPlace::Inside(job)).await
}

/// Fails if a shell would have no terminal.
pub fn check_terminal() -> Result<()> {
    ensure!(output::is_terminal() || io::stdin().is_terminal(), "a shell needs a terminal");
    Ok(())
}

async fn attach(context: &Context, place: ShellPlace<'_>) -> Result<ExitStatus> {
    match context.session.attach(place, check_terminal).await? {
        Performed::Done(status) => Ok(ExitStatus::OfChild(status)),
        Performed::Rehearsed(line) => {
            print(&format!("{}\n", printable(&rehearsal(&[line]))))?;
            Ok(ExitStatus::Done)
        }
    }
}
