//! The `[notify]` table: what to tell the user of, and how.

use serde::Deserialize;

use crate::monitor::notifications::NotificationKind;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TerminalChannel {
    Bell,
    Osc9,
    Osc777,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NotifySettings {
    /// All of them, if not given.
    pub on: Option<Vec<NotificationKind>>,
    pub terminal: Option<Vec<TerminalChannel>>,
    pub command: Option<String>,
}
