//! Runs a whole command line for a user on another host, in a process of its own, and passes on what it says.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Exchange;
use crate::host::debug_log::OrLog;
use crate::host::exec::relay::{RelayedChild, Utterance};
use crate::host::relayed::{FromCommand, RelayTerms};
use crate::model::exit_status::ExitStatus;
use crate::model::sent_text::SentText;

/// The kind of its call.
pub const COMMAND: &str = "command";

/// A command line, as it was typed on the other host.
#[derive(Debug, Serialize, Deserialize)]
pub struct SentCommand {
    pub words: Vec<SentText>,
    /// Whether its paths are taken from the current folder.
    pub needs_folder: bool,
    pub terms: RelayTerms,
}

pub(super) async fn run(command: SentCommand, bad_folder: Option<String>, mut exchange: Exchange) {
    let status = match bad_folder {
        Some(why) if command.needs_folder => Err(why),
        _ => pass_on(command, &mut exchange)
            .await
            .map_err(|error| format!("cannot run slurmtop there: {error}")),
    };
    if let Err(why) = &status {
        exchange.send(&FromCommand::Errors { text: format!("slurmtop: {why}\n") }).await;
    }
    exchange
        .send(&FromCommand::Ended { status: status.unwrap_or(ExitStatus::Trouble.code()) })
        .await;
}

async fn pass_on(command: SentCommand, exchange: &mut Exchange) -> std::io::Result<u8> {
    let words: Vec<OsString> = command.words.into_iter().map(OsString::from).collect();
    let mut child = RelayedChild::start(&words)?;
    child.tell(&serde_json::json!(command.terms)).await?;
    loop {
        tokio::select! {
            utterance = child.next() => match utterance? {
                Utterance::Output(text) => exchange.send(&FromCommand::Output { text }).await,
                Utterance::Errors(text) => exchange.send(&FromCommand::Errors { text }).await,
                Utterance::Event(event) => exchange.send(&event).await,
                Utterance::Ended(status) => return Ok(status),
            },
            Some(message) = exchange.more.recv() => {
                let said: Value = message.body()?;
                child.tell(&said).await.or_log("tell a command what its user has said");
            }
        }
    }
}
