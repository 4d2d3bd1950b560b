//! The user's end of a command that runs on another host.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::{Result, bail};
use tokio::time::timeout;

use crate::cli::args::{Cli, Command};
use crate::cli::context::Context;
use crate::cli::launch::Launched;
use crate::cli::prompt::{self, Consent};
use crate::host::debug_log::OrLog;
use crate::host::link::wire::Message;
use crate::host::link::{CallPatience, Link, LinkCall};
use crate::host::relayed::{FromCommand, RelayTerms, ToCommand};
use crate::host::signals::ExitSignals;
use crate::model::exit_status::ExitStatus;
use crate::model::sent_text::SentText;
use crate::output::{Abilities, note, print};
use crate::query::{Failure, FailureKind};
use crate::serve::command::{COMMAND, SentCommand};
use crate::text::log_line::harmless;

/// How long the far side gets to stop at a signal. A Dask cluster has jobs to cancel.
const TIME_TO_STOP: Duration = Duration::from_secs(15);

/// How the command has ended.
pub struct CommandEnd {
    pub status: ExitStatus,
    pub launched: Option<Launched>,
}

/// How far the command has come.
enum Stage {
    NothingDone,
    /// It was told to go ahead, with the run if it is a launch.
    UnderWay(Option<String>),
}

/// What ended the following of a command.
enum LastHeard {
    Exit(u8),
    /// Its status cannot be had.
    Failure(Failure),
}

/// A command that is under way on the far side.
struct Relayed {
    call: LinkCall,
    stage: Stage,
    launched: Option<Launched>,
    is_stopping: bool,
}

pub async fn run(
    context: &Context,
    link: &Link,
    cli: &Cli,
    words: Vec<SentText>,
) -> Result<CommandEnd> {
    let Abilities { colour, unicode, width } = Abilities::detect();
    let place = context.place.clone();
    let max_gpu_hours = context.config.max_gpu_hours;
    let terms =
        RelayTerms { place, colour, unicode, width, can_ask: prompt::can_ask(), max_gpu_hours };
    let command = SentCommand { words, needs_folder: cli.takes_paths(), terms };
    // These last only as long as their connection, so it is worth waiting for.
    let lasts = matches!(cli.command, Some(Command::Dask(_) | Command::Publish { .. }));
    let patience = if lasts { CallPatience::UntilClosed } else { CallPatience::UntilSilence };
    let mut signals = ExitSignals::listen()?;
    let call = link.call(patience, |id| Message::new(id, COMMAND, &command))?;
    let mut relayed =
        Relayed { call, stage: Stage::NothingDone, launched: None, is_stopping: false };
    let followed = tokio::select! {
        followed = relayed.follow() => followed?,
        status = signals.next() => {
            relayed.stop(status, link.host(), &mut signals).await;
            return Ok(CommandEnd { status, launched: None });
        }
    };
    let failure = match followed {
        LastHeard::Exit(status) => {
            return Ok(CommandEnd {
                status: ExitStatus::OfChild(status),
                launched: relayed.launched,
            });
        }
        LastHeard::Failure(failure) => failure,
    };
    let loss = failure.message.split(';').next().unwrap_or_default();
    let waits = cli.watch().until_empty || matches!(cli.command, Some(Command::Open(_)));
    let message = match relayed.stage {
        _ if failure.kind != FailureKind::Outage => bail!(failure),
        _ if lasts => format!("{loss}, which ends the command there"),
        Stage::NothingDone => format!("{loss}; nothing was changed"),
        Stage::UnderWay(Some(run)) if waits => {
            note(&format!(
                "{loss} while run {run} was being submitted; the launch goes on there, and so \
                 does this wait"
            ));
            return Ok(CommandEnd {
                status: ExitStatus::Done,
                launched: Some(Launched { run: Some(run), others: Vec::new() }),
            });
        }
        Stage::UnderWay(run) => format!("{loss}. {}", goes_on(run.as_deref())),
    };
    bail!(Failure { message, ..failure })
}

fn goes_on(run: Option<&str>) -> String {
    match run {
        Some(run) => format!(
            "The launch goes on there, so do not make it again: `slurmtop runs {run}` shows what \
             went in"
        ),
        None => "The change had been sent, and is most likely made; `slurmtop jobs` shows".into(),
    }
}

impl Relayed {
    /// Shows what the command says, and answers what it asks, until it ends or is out of reach.
    async fn follow(&mut self) -> io::Result<LastHeard> {
        loop {
            let event = match self.call.next().await {
                Ok((event, _)) => event,
                Err(failure) => return Ok(LastHeard::Failure(failure)),
            };
            match event {
                // A reader that has gone away does not stop a launch half-way.
                FromCommand::Output { text } if matches!(self.stage, Stage::UnderWay(_)) => {
                    print(&harmless(&text)).or_log("print")
                }
                FromCommand::Output { text } => print(&harmless(&text))?,
                FromCommand::Errors { text } => io::stderr()
                    .write_all(harmless(&text).as_bytes())
                    .or_log("write to standard error"),
                FromCommand::Confirm { .. } | FromCommand::Ready { .. } if self.is_stopping => {
                    self.call.send(&ToCommand::No)
                }
                FromCommand::Confirm { details, question } => {
                    let consent =
                        prompt::confirm(&harmless(&details), &harmless(&question)).await?;
                    let answer = match consent {
                        Consent::Given => ToCommand::Yes,
                        Consent::Refused | Consent::NoTerminal => ToCommand::No,
                    };
                    self.call.send(&answer);
                }
                FromCommand::Ready { run } => {
                    self.stage = Stage::UnderWay(run);
                    self.call.send(&ToCommand::Yes);
                }
                FromCommand::Launched { run, others } => {
                    self.launched = Some(Launched { run, others })
                }
                FromCommand::Ended { status } => return Ok(LastHeard::Exit(status)),
                FromCommand::Unknown => {}
            }
        }
    }

    /// Passes a signal on, and shows what the command says to it. A terminal that has closed stops no launch.
    async fn stop(&mut self, status: ExitStatus, host: &str, signals: &mut ExitSignals) {
        if status == ExitStatus::HungUp {
            return;
        }
        self.is_stopping = true;
        let request = match status {
            ExitStatus::Interrupted => ToCommand::Interrupt,
            _ => ToCommand::Terminate,
        };
        self.call.send(&request);
        let has_stopped = tokio::select! {
            followed = timeout(TIME_TO_STOP, self.follow()) => {
                matches!(followed, Ok(Ok(LastHeard::Exit(_))))
            }
            _ = signals.next() => false,
        };
        if !has_stopped && let Stage::UnderWay(run) = &self.stage {
            note(&format!(
                "{host} may not have heard that it is to stop. {}",
                goes_on(run.as_deref())
            ));
        }
    }
}
