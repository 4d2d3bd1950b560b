//! Asks the user a question, where there is one to ask.

use std::io::{self, IsTerminal, Write};

/// Shows `details`, and returns whether the answer is yes, or `None` without a terminal.
pub async fn confirm(details: &str, question: &str) -> io::Result<Option<bool>> {
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return Ok(None);
    }
    write!(io::stderr(), "{details}{question} [y/N] ")?;
    // On another thread, so that Ctrl-C is still noticed.
    let answer = tokio::task::spawn_blocking(|| io::stdin().lines().next().transpose()).await??;
    Ok(Some(
        answer.is_some_and(|answer| matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")),
    ))
}
