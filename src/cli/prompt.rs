//! Asks the user a question, where there is one to ask.

use std::io::{self, IsTerminal, Write};

/// What came of asking for a yes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Consent {
    Given,
    Refused,
    NoTerminal,
}

/// Shows `details`, and asks.
pub async fn confirm(details: &str, question: &str) -> io::Result<Consent> {
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return Ok(Consent::NoTerminal);
    }
    write!(io::stderr(), "{details}{question} [y/N] ")?;
    // On another thread, so that Ctrl-C is still noticed.
    let answer = tokio::task::spawn_blocking(|| io::stdin().lines().next().transpose()).await??;
    match answer.unwrap_or_default().trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(Consent::Given),
        _ => Ok(Consent::Refused),
    }
}
