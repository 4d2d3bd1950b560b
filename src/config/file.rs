//! The keys of a configuration file. docs/configuration.md describes each.

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use ratatui::style::Color;
use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer};

use super::notify;
use super::{JobColumn, Role};
use crate::insight::health::Pattern;
use crate::model::error::{BadRequest, bad_request};
use crate::model::units::parse_period;
use crate::scheduler::slurm::Tool;

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    pub interval: Option<Period>,
    pub min_interval: Option<Period>,
    pub command_timeout: Option<Period>,
    pub max_gpu_hours: Option<f64>,
    pub mouse: Option<bool>,
    pub columns: Option<Columns>,
    #[serde(default)]
    pub colors: HashMap<Role, Colour>,
    #[serde(default)]
    pub commands: HashMap<Tool, PathBuf>,
    #[serde(default)]
    pub progress: Progress,
    #[serde(default)]
    pub notify: notify::NotifySettings,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Progress {
    pub patterns: Vec<Pattern>,
    pub stall_after: Option<Period>,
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

#[derive(Debug, Deserialize)]
#[serde(try_from = "Vec<JobColumn>")]
pub struct Columns(pub Vec<JobColumn>);

impl TryFrom<Vec<JobColumn>> for Columns {
    type Error = &'static str;

    fn try_from(columns: Vec<JobColumn>) -> Result<Self, Self::Error> {
        if columns.is_empty() {
            return Err("columns must name at least one column");
        }
        let repeats =
            columns.iter().enumerate().any(|(index, column)| columns[..index].contains(column));
        if repeats { Err("columns names a column twice") } else { Ok(Self(columns)) }
    }
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Colour(pub Color);

impl TryFrom<String> for Colour {
    type Error = BadRequest;

    fn try_from(name: String) -> Result<Self, BadRequest> {
        let color = if name == "default" {
            Some(Color::Reset)
        } else {
            name.is_ascii().then(|| name.parse().ok()).flatten()
        };
        color.map(Self).ok_or_else(|| {
            bad_request!("{name:?} is not a colour; use a name such as \"blue\" or \"light-red\", \"0\" to \"255\", \"#rrggbb\" or \"default\"")
        })
    }
}
