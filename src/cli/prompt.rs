//! Asks the user a question, where there is one to ask.

use std::io::{self, IsTerminal, Write};

use crate::host::relayed::{self, FromCommand};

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
