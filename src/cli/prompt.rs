//! Asks the user a question, where there is one to ask.

use std::io::{self, IsTerminal, Write};

use anyhow::{Result, bail};

use crate::host::relayed::{self, FromCommand};
use crate::model::error::bad_request;

/// What came of asking for a yes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Consent {
    Given,
    Refused,
    NoTerminal,
}

pub fn can_ask() -> bool {
    match relayed::get() {
        Some(relay) => relay.terms.can_ask,
        None => io::stdin().is_terminal() && io::stdout().is_terminal(),
    }
}

/// Shows `details`, and asks.
pub async fn confirm(details: &str, question: &str) -> io::Result<Consent> {
    if !can_ask() {
        return Ok(Consent::NoTerminal);
    }
    if let Some(relay) = relayed::get() {
        let question = format!("{}: {question}", relay.terms.place);
        let is_given =
            relay.ask(&FromCommand::Confirm { details: details.to_owned(), question }).await;
        return Ok(if is_given { Consent::Given } else { Consent::Refused });
    }
    write!(io::stderr(), "{details}{question} [y/N] ")?;
    // On another thread, so that Ctrl-C is still noticed.
    let answer = tokio::task::spawn_blocking(|| io::stdin().lines().next().transpose()).await??;
    match answer.unwrap_or_default().trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(Consent::Given),
        _ => Ok(Consent::Refused),
    }
}

/// Shows `details`, and asks. Anything but a yes is an error, which says that nothing was `done`.
pub async fn require_yes(details: &str, question: &str, done: &str) -> Result<()> {
    match confirm(details, question).await? {
        Consent::Given => Ok(()),
        Consent::Refused => bail!("nothing was {done}"),
        Consent::NoTerminal => {
            let problem = bad_request!(
                "nothing was {done}. {question} There is no terminal to ask on, so add --yes"
            );
            bail!(problem.of_option("yes"))
        }
    }
}
