//! `slurmtop check`

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use clap::Args;

use super::context::Context;
use crate::launch::check::Severity;
use crate::model::exit_status::ExitStatus;
use crate::output::{self, json, print};
use crate::request::resources::ResourceArgs;
use crate::submit::own_script;

/// The options of `check`.
#[derive(Debug, Args)]
#[command(after_help = "\
Exit status:
  0    nothing was found, or only notes
  1    there are errors or warnings
  2    the script could not be checked")]
pub struct CheckArgs {
    /// A batch script; the options below override its directives
    script: PathBuf,
    #[command(flatten)]
    resources: ResourceArgs,
}

pub async fn run(context: &Context, args: &CheckArgs) -> Result<ExitStatus> {
    let settings = args.resources.to_settings()?;
    let text = own_script(&args.script)?;
    let file = args.script.display().to_string();
    let checked = context.launcher().check(&file, &text, &settings).await;
    let checked = checked.with_context(|| format!("cannot check {file}"))?;
    if context.json {
        json::print(&json::check::Check::new(&file, &checked))?;
    } else {
        print(&output::check::text(&file, &checked))?;
    }
    let is_sound = checked.findings.iter().all(|finding| finding.severity == Severity::Note);
    Ok(if is_sound { ExitStatus::Done } else { ExitStatus::Findings })
}
