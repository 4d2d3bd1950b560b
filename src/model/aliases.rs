//! Stand-ins for names and paths, numbered in the order in which they are met. They say which names
//! are the same, and nothing else.

use std::collections::HashMap;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum AliasKind {
    User,
    Account,
    Group,
    Job,
    Reservation,
    Path,
}

const FIRST_UID: u32 = 1001;

#[derive(Debug, Default)]
pub struct Aliases {
    names: HashMap<AliasKind, HashMap<String, usize>>,
    uids: HashMap<u32, u32>,
}

impl Aliases {
    pub fn of(&mut self, kind: AliasKind, name: &str) -> String {
        let known = self.names.entry(kind).or_default();
        let next = known.len() + 1;
        format!("{kind:?}{}", known.entry(name.to_owned()).or_insert(next)).to_lowercase()
    }

    pub fn uid(&mut self, uid: u32) -> u32 {
        let next = FIRST_UID + self.uids.len() as u32;
        if uid == 0 { 0 } else { *self.uids.entry(uid).or_insert(next) }
    }

    /// Slurm's default names for logs stay, since they are told from those that a user chose.
    pub fn path(&mut self, path: &str) -> String {
        let is_default = |part: &str| {
            let middle = part.strip_prefix("slurm-").and_then(|rest| rest.strip_suffix(".out"));
            middle.is_some_and(|middle| {
                ["%j", "%A_%a"].contains(&middle) || middle.parse::<u32>().is_ok()
            })
        };
        let alias = |part: &str| {
            if part.is_empty() || is_default(part) {
                part.into()
            } else {
                self.of(AliasKind::Path, part)
            }
        };
        path.split('/').map(alias).collect::<Vec<String>>().join("/")
    }
}
