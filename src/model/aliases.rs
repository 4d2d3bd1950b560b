//! Stand-ins for names and paths, numbered in the order in which they are met. They say which names
//! are the same, and nothing else.

use std::collections::HashMap;

/// What a name is the name of. Each kind is numbered apart, and its word begins the alias.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum AliasKind {
    User,
    Account,
    Group,
    Job,
    Reservation,
    Path,
}

const ROOT_UID: u32 = 0;
const FIRST_UID: u32 = 1001;

/// The stand-ins that have been handed out so far.
#[derive(Debug, Default)]
pub struct Aliases {
    names: HashMap<AliasKind, HashMap<String, usize>>,
    uids: HashMap<u32, u32>,
}

impl Aliases {
    /// The stand-in for a name, such as `user1`.
    pub fn of(&mut self, kind: AliasKind, name: &str) -> String {
        let known = self.names.entry(kind).or_default();
        let next = known.len() + 1;
        format!("{kind:?}{}", known.entry(name.to_owned()).or_insert(next)).to_lowercase()
    }

    /// The stand-in for a user id. Root's id is kept.
    pub fn uid(&mut self, uid: u32) -> u32 {
        if uid == ROOT_UID {
            return ROOT_UID;
        }
        let next = FIRST_UID + self.uids.len() as u32;
        *self.uids.entry(uid).or_insert(next)
    }

    /// Replaces each part of a path. Slurm's default names for logs are kept, because a replay must
    /// tell them from names that a user chose.
    pub fn path(&mut self, path: &str) -> String {
        let alias = |part: &str| {
            if part.is_empty() || is_default_log_name(part) {
                part.into()
            } else {
                self.of(AliasKind::Path, part)
            }
        };
        path.split('/').map(alias).collect::<Vec<String>>().join("/")
    }
}

fn is_default_log_name(name: &str) -> bool {
    let id = name.strip_prefix("slurm-").and_then(|rest| rest.strip_suffix(".out"));
    id.is_some_and(|id| matches!(id, "%j" | "%A_%a") || id.parse::<u32>().is_ok())
}
