//! The `[notify]` table: what to tell the user of, and how.

use serde::Deserialize;

use crate::monitor::notifications::NotificationKind;

/// A way to make the terminal call for attention.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TerminalChannel {
    Bell,
    Osc9,
    Osc777,
}

impl TerminalChannel {
    pub const ALL: [Self; 3] = [Self::Bell, Self::Osc9, Self::Osc777];
}

/// The keys of the `[notify]` table.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NotifySettings {
    /// All of them, if not given.
    pub on: Option<Vec<NotificationKind>>,
    pub terminal: Option<Vec<TerminalChannel>>,
    pub command: Option<String>,
}

impl NotifySettings {
    /// Takes the keys that a later file sets.
    pub(super) fn overlay(&mut self, newer: Self) {
        self.on = newer.on.or(self.on.take());
        self.terminal = newer.terminal.or(self.terminal.take());
        self.command = newer.command.or(self.command.take());
    }
}
