//! Commands for several clusters at once. Each logs in and answers by itself, so a slow one holds up no other.

mod listings;
mod locate;

use std::ops::ControlFlow::{Break, Continue};

use anyhow::{Result, bail};
use futures_util::future::join_all;

use super::args::{Cli, Command};
use super::context::Context;
use super::door::Door;
use super::places::name_one;
use super::remote::offering_logins;
use super::{interruptible, reported, run_in, unless_signalled, watch};
use crate::config::Config;
use crate::model::error::bad_request;
use crate::model::exit_status::ExitStatus;
use crate::model::place::Place;
use crate::output::section::{self, Manner};

/// Which of several clusters a command is for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum WhichClusters<'a> {
    Each,
    /// The one that has these jobs or runs.
    Holder(Vec<&'a str>),
    /// The one that the user names, or else this machine's.
    One,
}

impl Cli {
    pub(super) fn reach(&self) -> WhichClusters<'_> {
        let words: Vec<&String> = match &self.command {
            Some(Command::Why { job }) => job.iter().collect(),
            Some(Command::Logs(args)) => args.job.iter().collect(),
            Some(Command::Shell(args)) => {
                // Its id is parsed already, so `locate::holder` adds it to the words.
                return if args.job.is_some() {
                    WhichClusters::Holder(Vec::new())
                } else {
                    WhichClusters::One
                };
            }
            Some(Command::Retry(args)) => vec![&args.target],
            Some(Command::Edit(args)) => args.ids.iter().collect(),
            Some(
                Command::Cancel(args)
                | Command::Hold(args)
                | Command::Release(args)
                | Command::Requeue(args),
            ) => args.ids.iter().chain(&args.filter.run).collect(),
            Some(Command::Runs(args)) if args.run.is_some() => args.run.iter().collect(),
            Some(
                Command::Runs(_) | Command::Free(_) | Command::Limits { .. } | Command::Doctor,
            ) => return WhichClusters::Each,
            _ => match self.filter() {
                // The exit status must not take in another cluster's job of the same id.
                Some(filter) if self.watch.until_empty && !filter.jobs.is_empty() => {
                    filter.jobs.iter().collect()
                }
                Some(filter) if filter.run.is_none() => return WhichClusters::Each,
                Some(filter) => filter.run.iter().collect(),
                None => Vec::new(),
            },
        };
        if words.is_empty() {
            WhichClusters::One
        } else {
            WhichClusters::Holder(words.into_iter().map(String::as_str).collect())
        }
    }
}

pub async fn run(places: Vec<Place>, cli: &Cli, config: &Config) -> Result<ExitStatus> {
    let reach = cli.reach();
    if reach == WhichClusters::One {
        bail!(bad_request!("this is for one cluster; {}", name_one(&places)).of_option("host"));
    }
    let mut doors: Vec<Door<'_>> =
        places.into_iter().map(|place| Door::to(place, cli, config)).collect();
    for door in &mut doors {
        door.is_one_of_several = reach == WhichClusters::Each;
    }
    match reach {
        WhichClusters::Holder(words) => match unless_signalled(locate::holder(doors, cli, &words))
            .await?
        {
            Continue(context) => {
                section::about(&context.place, Manner::Alone, reported(cli, run_in(&context, cli)))
                    .await
            }
            Break(status) => Ok(status),
        },
        _ if cli.command.is_none() && cli.watch.until_empty => {
            match unless_signalled(enter_all(&doors)).await? {
                Continue(contexts) => {
                    offering_logins(&contexts, cli, watch::run_on_all(&contexts, cli)).await
                }
                Break(status) => Ok(status),
            }
        }
        _ if cli.command.is_none() && cli.watch.has_dashboard(cli.global.json) => {
            watch::dashboard_of(&doors, cli).await
        }
        _ => interruptible(listings::run(&doors, cli)).await,
    }
}

/// Opens a session with every cluster, since a wait cannot end without all of them.
async fn enter_all(doors: &[Door<'_>]) -> Result<Vec<Context>> {
    let entered =
        join_all(doors.iter().map(|door| section::about(&door.place, Manner::Named, door.enter())))
            .await;
    let mut contexts = Vec::new();
    for (door, context) in doors.iter().zip(entered) {
        match context {
            Ok(context) => contexts.push(context),
            Err(error) => bail!(
                error.context(format!("cannot wait without {}; -H can leave it out", door.place))
            ),
        }
    }
    Ok(contexts)
}
