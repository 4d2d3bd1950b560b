//! Commands for a cluster on another host. Questions and waits are worked out here, from what that host
//! answers. Whatever changes something, or reads the user's files, is run there as a whole.

mod command;
pub mod serve;

use std::env;
use std::future::pending;
use std::io::{self, IsTerminal};
use std::time::Duration;

use anyhow::{Result, bail};
use tokio::sync::oneshot;

use super::args::{Cli, Command};
use super::context::Context;
use super::launch::{self, Launched};
use super::{door, open, shell};
use crate::host::exec::is_in_foreground;
use crate::host::link::Link;
use crate::model::error::bad_request;
use crate::model::exit_status::ExitStatus;
use crate::model::sent_text::SentText;
use crate::output::note;
use crate::session::shell::RemoteShell;

const BETWEEN_LOOKS: Duration = Duration::from_millis(500);

impl Cli {
    /// Whether it has to run on the cluster's own host.
    pub(super) fn runs_on_the_cluster(&self) -> bool {
        match &self.command {
            Some(Command::Logs(args)) => args.paths,
            Some(Command::Doctor | Command::Shell(_)) => true,
            _ => self.changes_jobs() || self.takes_paths(),
        }
    }

    fn changes_jobs(&self) -> bool {
        matches!(
            self.command,
            Some(
                Command::Cancel(_)
                    | Command::Hold(_)
                    | Command::Release(_)
                    | Command::Requeue(_)
                    | Command::Edit(_)
                    | Command::Retry(_)
            )
        )
    }

    fn takes_paths(&self) -> bool {
        match &self.command {
            Some(Command::Logs(args)) => args.paths,
            Some(
                Command::Submit(_) | Command::Sweep(_) | Command::Pipeline(_) | Command::Open(_),
            ) => true,
            Some(Command::Check(_) | Command::Dask(_) | Command::Publish { .. }) => true,
            _ => false,
        }
    }
}

/// Runs this process's own command line on the far side, and then any wait here.
pub async fn run(context: &Context, link: &Link, cli: &Cli) -> Result<ExitStatus> {
    if cli.global.record.is_some() {
        bail!(
            bad_request!("this command runs on {}, so record it there", link.host())
                .of_option("record")
        );
    }
    let words: Vec<SentText> = env::args_os().skip(1).map(|word| word.as_os_str().into()).collect();
    if let Some(Command::Shell(_)) = cli.command {
        shell::check_terminal()?;
        let folder = door::opening(&context.place, cli, &context.config).folder;
        let shell = RemoteShell { words, cluster: context.place.cluster.clone(), folder };
        return Ok(ExitStatus::OfChild(shell.run(link).await?));
    }
    let ending = command::run(context, link, cli, words).await?;
    match (&cli.command, ending.launched) {
        (Some(Command::Open(args)), Some(Launched { run: Some(run), .. })) => {
            open::attend(context, args, &run).await
        }
        (_, Some(launched)) if cli.watch().until_empty => {
            launch::await_launched(context, cli.watch(), launched).await
        }
        _ => Ok(ending.status),
    }
}

/// Does some work. If that is a wait without the dashboard, the user can log in again whenever a link needs them.
pub async fn offering_logins<T>(
    contexts: &[Context],
    cli: &Cli,
    work: impl Future<Output = T>,
) -> T {
    let waits_plainly = match &cli.command {
        Some(Command::Logs(args)) => args.follow,
        Some(Command::Open(_)) => true,
        _ => cli.watch().until_empty && !cli.watch().has_dashboard(cli.global.json),
    };
    let links: Vec<Link> =
        contexts.iter().filter_map(|context| context.session.link().cloned()).collect();
    let can_offer = waits_plainly && !links.is_empty() && io::stdin().is_terminal();
    tokio::select! {
        done = work => done,
        never = offer_logins(&links), if can_offer => never,
    }
}

async fn offer_logins<T>(links: &[Link]) -> T {
    for link in links {
        link.offer("press r and Enter to log in");
    }
    loop {
        tokio::time::sleep(BETWEEN_LOOKS).await;
        // Reading the terminal from the background would stop the wait.
        if !links.iter().any(Link::needs_user) || !is_in_foreground() {
            continue;
        }
        let (sender, line) = oneshot::channel();
        std::thread::spawn(|| {
            sender.send(io::stdin().lines().next().is_some_and(|line| line.is_ok()))
        });
        if line.await != Ok(true) {
            return pending().await;
        }
        for link in links.iter().filter(|link| link.needs_user()) {
            link.log_in().await;
            if let Err(failure) = link.way() {
                note(&failure.message);
            }
        }
    }
}
