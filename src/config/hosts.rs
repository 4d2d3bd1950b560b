//! The `[hosts]` table: the clusters that are reached over ssh.

use std::fmt;

use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::host::link::start;
use crate::model::error::{BadRequest, bad_request};

/// The keys of one host.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table with folder, program or default")]
pub struct HostSettings {
    /// Where launches are made.
    pub folder: Option<String>,
    #[serde(deserialize_with = "program")]
    pub program: Option<String>,
    /// Whether it is used when `-H` is not given.
    pub default: bool,
}

impl Default for HostSettings {
    fn default() -> Self {
        Self { folder: None, program: None, default: true }
    }
}

fn program<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    let path = String::deserialize(from)?;
    if !start::can_hold(&path) {
        return Err(de::Error::custom(
            "program is the path of slurmtop there, such as \"~/bin/slurmtop\", with no variable, \
             quote, backslash or !",
        ));
    }
    Ok(Some(path))
}

/// Refuses what ssh could take for an option, or pass to a shell through the user's configuration.
pub fn check_name(name: &str) -> Result<(), BadRequest> {
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || "._-@:/[]%+".contains(c));
    let has_option = name.split(['@', '/']).any(|part| part.starts_with('-'));
    if name.is_empty() || has_option || !is_plain {
        return Err(bad_request!(
            "{name:?} is not a host; give it as ssh takes it, such as jz or alice@login.example.org"
        ));
    }
    Ok(())
}

/// The hosts of a file, in its order. They are tables, or a list of names alone.
#[derive(Debug, Clone, Default)]
pub struct Hosts(pub Vec<(String, HostSettings)>);

impl Hosts {
    pub fn get(&self, name: &str) -> HostSettings {
        self.0
            .iter()
            .find(|(own, _)| own == name)
            .map(|(_, settings)| settings.clone())
            .unwrap_or_default()
    }

    pub(super) fn add(&mut self, name: String, settings: HostSettings) {
        self.0.retain(|(own, _)| *own != name);
        self.0.push((name, settings));
    }
}

impl<'de> Deserialize<'de> for Hosts {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for Hosts {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of hosts, or a table such as [hosts.jz] for each")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut names: A) -> Result<Self, A::Error> {
        while let Some(name) = names.next_element::<String>()? {
            check_name(&name).map_err(de::Error::custom)?;
            self.add(name, HostSettings::default());
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut hosts: A) -> Result<Self, A::Error> {
        while let Some((name, settings)) = hosts.next_entry::<String, _>()? {
            check_name(&name).map_err(de::Error::custom)?;
            self.add(name, settings);
        }
        Ok(self)
    }
}
