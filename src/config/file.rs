//! The keys of a configuration file. docs/configuration.md describes each.

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use ratatui::style::Color;
use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer};

use super::hosts::Hosts;
use super::notify::NotifySettings;
use super::{JobColumn, PublishedFolder, Role};
use crate::insight::health::Pattern;
use crate::model::error::{BadRequest, bad_request};
use crate::model::units::parse_period;
use crate::scheduler::slurm::Tool;

/// What one file sets.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConfigFile {
    pub interval: Option<Period>,
    pub min_interval: Option<Period>,
    pub command_timeout: Option<Period>,
    pub max_gpu_hours: Option<f64>,
    pub mouse: Option<bool>,
    pub columns: Option<ColumnList>,
    #[serde(default)]
    pub colors: HashMap<Role, Colour>,
    #[serde(default)]
    pub commands: HashMap<Tool, PathBuf>,
    #[serde(default)]
    pub progress: ProgressTable,
    #[serde(default)]
    pub notify: NotifySettings,
    pub published: Option<PublishedFolder>,
    #[serde(default)]
    pub hosts: Hosts,
}

/// Reads the path of a folder, which must be absolute.
pub fn absolute<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
    let path = PathBuf::deserialize(deserializer)?;
    if path.is_relative() {
        return Err(de::Error::custom(format!("the folder {path:?} must begin with /")));
    }
    Ok(path)
}

/// The keys of the `[progress]` table. `expecting` is what an error calls it.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "struct Progress")]
pub struct ProgressTable {
    pub patterns: Vec<Pattern>,
    pub stall_after: Option<Period>,
    pub idle_after: Option<Period>,
}

/// A time with its unit, or a number of seconds.
#[derive(Debug)]
pub struct Period(pub Duration);

impl<'de> Deserialize<'de> for Period {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(PeriodVisitor)
    }
}

struct PeriodVisitor;

impl Visitor<'_> for PeriodVisitor {
    type Value = Period;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a time such as \"10s\", or a number of seconds")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Period, E> {
        parse_period(text).map(Period).map_err(E::custom)
    }

    fn visit_i64<E: de::Error>(self, seconds: i64) -> Result<Period, E> {
        self.visit_str(&seconds.to_string())
    }

    fn visit_f64<E: de::Error>(self, seconds: f64) -> Result<Period, E> {
        self.visit_str(&seconds.to_string())
    }
}

/// The columns of the job list: at least one, and none twice.
#[derive(Debug, Deserialize)]
#[serde(try_from = "Vec<JobColumn>")]
pub struct ColumnList(pub Vec<JobColumn>);

impl TryFrom<Vec<JobColumn>> for ColumnList {
    type Error = BadRequest;

    fn try_from(columns: Vec<JobColumn>) -> Result<Self, BadRequest> {
        if columns.is_empty() {
            return Err("columns must name at least one column".into());
        }
        let repeats =
            columns.iter().enumerate().any(|(index, column)| columns[..index].contains(column));
        if repeats {
            return Err("columns names a column twice".into());
        }
        Ok(Self(columns))
    }
}

/// A colour, by its name, its number or its hexadecimal code.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Colour(pub Color);

impl TryFrom<String> for Colour {
    type Error = BadRequest;

    fn try_from(name: String) -> Result<Self, BadRequest> {
        if name == "default" {
            return Ok(Self(Color::Reset));
        }
        if name.is_ascii()
            && let Ok(color) = name.parse()
        {
            return Ok(Self(color));
        }
        Err(bad_request!(
            "{name:?} is not a colour; use a name such as \"blue\" or \"light-red\", \"0\" to \
             \"255\", \"#rrggbb\" or \"default\""
        ))
    }
}
