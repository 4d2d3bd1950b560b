//! A sweep as it is asked for: on the command line, in the dashboard's form, or in a file.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use clap::{Args, Parser};

use crate::config::toml_file;
use crate::launch::settings::Settings;
use crate::launch::values::Param;

#[derive(Debug, Args)]
pub struct SweepRequest {
    /// Shell lines, each quoted as one argument
    #[arg(value_name = "COMMAND")]
    commands: Vec<String>,
    /// Read the settings from a TOML file; options override it
    #[arg(long, value_name = "SWEEP.toml")]
    file: Option<PathBuf>,
    /// Run every value in the place of {KEY}; several make a grid
    #[arg(long = "param", value_name = "KEY=A,B")]
    params: Vec<Param>,
    /// Run at most this many jobs of the grid at once
    #[arg(long, value_name = "N")]
    max_running: Option<u32>,
    #[command(flatten)]
    settings: Settings,
}

impl SweepRequest {
    pub fn from_words(words: &[String]) -> Result<Self> {
        #[derive(Parser)]
        #[command(no_binary_name = true, disable_help_flag = true)]
        struct Line {
            #[command(flatten)]
            request: SweepRequest,
        }
        Line::try_parse_from(words)
            .map(|line| line.request)
            .map_err(|error| anyhow!(crate::resources::first_line(&error)))
    }

    pub fn to_settings(&self) -> Result<Settings> {
        let given = Settings {
            commands: self.commands.clone(),
            params: self.params.clone(),
            max_running: self.max_running,
            ..self.settings.clone()
        };
        Ok(match &self.file {
            Some(path) => toml_file::read::<Settings>(path)?.overridden_by(given),
            None => given,
        })
    }
}
