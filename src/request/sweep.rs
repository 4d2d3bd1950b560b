//! A sweep as it is asked for: on the command line, in the dashboard's form, or in a file.

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use clap::{Args, Parser};

use super::pipeline::{PipelineRequest, is_pipeline};
use crate::config::toml_file;
use crate::plan::settings::LaunchSettings;
use crate::plan::values::Param;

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
    settings: LaunchSettings,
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
            .map_err(|error| anyhow!(crate::request::resources::first_line(&error)))
    }

    /// The dashboard's one form takes either kind of file.
    pub fn as_pipeline(&self) -> Result<Option<PipelineRequest>> {
        let Some(file) = self.file.clone().filter(|file| is_pipeline(file)) else {
            return Ok(None);
        };
        ensure!(
            self.commands.is_empty() && self.params.is_empty(),
            "{} is a pipeline, so leave the command and the grid empty",
            file.display()
        );
        Ok(Some(PipelineRequest {
            file,
            selection: Default::default(),
            settings: self.settings.clone(),
        }))
    }

    pub fn to_settings(&self) -> Result<LaunchSettings> {
        let given = LaunchSettings {
            commands: self.commands.clone(),
            params: self.params.clone(),
            max_running: self.max_running,
            ..self.settings.clone()
        };
        Ok(match &self.file {
            Some(path) => toml_file::read::<LaunchSettings>(path)?.overridden_by(given),
            None => given,
        })
    }
}
