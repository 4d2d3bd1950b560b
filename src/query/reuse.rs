//! Which readings that others took will do in place of a call to Slurm.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::units::Timestamp;

/// What an asker accepts. By default that is only a call of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Reuse {
    /// The oldest reading that will do.
    pub age: Duration,
    /// When the wait began, for which nothing earlier may count.
    pub since: Option<Timestamp>,
    /// When the call for the asker's last reading began. It has no use for that one again.
    pub last: Option<Timestamp>,
    pub purpose: Purpose,
}

/// What a reading is for, which decides how far the site's publisher may stand in for the user's own call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// A command that asks once. It takes no published jobs, which lack some fields.
    #[default]
    Answer,
    /// A poll that decides something, and takes nothing from the publisher.
    Decision,
    /// A poll for changes. It takes the publisher's word that there has been none.
    Watch,
    /// A poll for the screen. It takes whatever is published.
    Display,
}

impl Reuse {
    pub fn within(age: Duration) -> Self {
        Self { age, ..Self::default() }
    }

    pub fn is_allowed(&self) -> bool {
        !self.age.is_zero()
    }
}
