//! `slurmtop serve`, which only `-H` runs.

use std::ffi::OsString;

use anyhow::{Context as _, Result, bail};
use clap::{Args, Parser};

use crate::cli::args::{Cli, Command};
use crate::cli::door::Door;
use crate::cli::shell;
use crate::config::Config;
use crate::host::link::start::SPEAKS;
use crate::host::link::wire::PROTOCOL;
use crate::model::exit_status::ExitStatus;
use crate::model::place::Place;
use crate::output::{note, print};
use crate::serve;
use crate::session::shell::{RemoteShell, from_word};
use crate::session::viewing::Viewing;

/// The options of `serve`. With none, it serves a link.
#[derive(Debug, Args)]
pub struct ServeArgs {
    /// Only say whether this protocol is known
    #[arg(long, value_name = "N")]
    speaks: Option<u32>,
    /// Open a shell on the terminal
    #[arg(long, value_name = "REQUEST")]
    attach: Option<String>,
    /// Open a log in the pager or the editor
    #[arg(long, value_name = "REQUEST")]
    view: Option<String>,
}

pub async fn run(args: &ServeArgs) -> Result<ExitStatus> {
    if let Some(request) = &args.view {
        let viewing: Viewing = from_word(request).context("cannot read the request for a log")?;
        return Ok(ExitStatus::OfChild(viewing.run().await?));
    }
    if let Some(protocol) = args.speaks {
        let version = env!("CARGO_PKG_VERSION");
        if protocol != PROTOCOL {
            bail!("this is slurmtop {version}, whose protocol is {PROTOCOL}, not {protocol}");
        }
        print(&format!("{SPEAKS}\n"))?;
        return Ok(ExitStatus::Done);
    }
    if let Some(request) = &args.attach {
        let shell = from_word(request).context("cannot read the request for a shell")?;
        return attach(shell).await;
    }
    serve::run(Config::load(None)?).await?;
    Ok(ExitStatus::Done)
}

async fn attach(RemoteShell { words, cluster, folder }: RemoteShell) -> Result<ExitStatus> {
    let words =
        [OsString::from("slurmtop")].into_iter().chain(words.into_iter().map(OsString::from));
    let cli = Cli::try_parse_from(words)?;
    let Some(Command::Shell(args)) = &cli.command else {
        bail!("only a shell is given the terminal")
    };
    if let Err(error) = serve::enter(folder.as_deref()) {
        note(&format!("{error:#}"));
    }
    let config = Config::load(None)?;
    let context = Door::to(Place { host: None, cluster }, &cli, &config).enter().await?;
    shell::run(&context, args).await
}
