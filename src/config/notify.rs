//! The `[notify]` table: what to tell the user of, and how.

use serde::Deserialize;

use crate::monitor::notifications::Occasion;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Channel {
    Bell,
    Osc9,
    Osc777,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// All of them, if not given.
    pub on: Option<Vec<Occasion>>,
    pub terminal: Option<Vec<Channel>>,
    pub command: Option<String>,
}
