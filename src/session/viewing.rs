//! Hands the terminal to the user's pager or editor, with a job's log.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::shell::as_word;
use super::{Performed, Session};
use crate::host::exec;
use crate::launch::bash::quote;

/// A program of the user's choice.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Viewer {
    Pager,
    Editor,
}

impl Viewer {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pager => "pager ($PAGER, or less)",
            Self::Editor => "editor ($VISUAL, $EDITOR, or vi)",
        }
    }

    /// The program, for a shell to expand. The variables may hold options too.
    fn line(self) -> &'static str {
        match self {
            Self::Pager => "${PAGER:-less}",
            Self::Editor => "${VISUAL:-${EDITOR:-vi}}",
        }
    }
}

/// A file to open.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Viewing {
    pub viewer: Viewer,
    #[serde(with = "crate::model::sent_text::path")]
    pub path: PathBuf,
}

impl Viewing {
    /// Runs the program on this machine, and returns its exit status.
    pub async fn run(&self) -> Result<u8> {
        let line = format!("eval \"exec {} \\\"\\$1\\\"\"", self.viewer.line());
        // A relative path could be taken for an option.
        let path = std::path::absolute(&self.path)?;
        let words = ["/bin/sh".into(), "-c".into(), line.into(), "sh".into(), path.into()];
        exec::wrapped(&words, &BTreeMap::new()).await
    }
}

impl Session {
    /// Opens the file where it lies, which may be on another host. `hand_over` is called just before.
    pub async fn view(
        &self,
        viewing: &Viewing,
        hand_over: impl FnOnce() -> Result<()>,
    ) -> Result<Performed<u8>> {
        if self.rehearses() {
            let path = quote(viewing.path.display().to_string());
            return Ok(Performed::Rehearsed(format!("{} {path}", viewing.viewer.line())));
        }
        let Some(link) = self.link() else {
            hand_over()?;
            return Ok(Performed::Done(viewing.run().await?));
        };
        link.way()?;
        hand_over()?;
        Ok(Performed::Done(link.attach(&format!("--view={}", as_word(viewing)?)).await?))
    }
}
