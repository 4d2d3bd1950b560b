//! A sweep as it is asked for: on the command line, in the dashboard's form, or in a file.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::pipeline::{PipelineRequest, is_pipeline};
use super::words;
use crate::config::toml_file::{self, TomlFile};
use crate::model::error::bad_request;
use crate::plan::MOST_JOBS;
use crate::plan::settings::LaunchSettings;
use crate::plan::values::Param;

/// No sweep that is within the limit on jobs comes near this.
const MOST_VALUES: u64 = 2 * MOST_JOBS;

/// The options of `slurmtop sweep` that say what to run.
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
    pub fn from_words(typed: &[String]) -> Result<Self> {
        Ok(words::parse(typed)?)
    }

    /// Makes it a pipeline's request if its file is one, since the dashboard's one form takes both.
    pub fn as_pipeline(&self) -> Result<Option<PipelineRequest>> {
        let Some(file) = self.file.clone().filter(|file| is_pipeline(file)) else {
            return Ok(None);
        };
        if !self.commands.is_empty() || !self.params.is_empty() {
            let file = file.display();
            let problem =
                bad_request!("{file} is a pipeline, so leave the command and the grid empty");
            return Err(problem.into());
        }
        Ok(Some(PipelineRequest {
            file,
            selection: Default::default(),
            settings: self.settings.clone(),
        }))
    }

    /// Gathers the file's settings, if there is a file, with the options over them.
    pub fn to_settings(&self) -> Result<LaunchSettings> {
        let given = LaunchSettings {
            commands: self.commands.clone(),
            params: self.params.clone(),
            max_running: self.max_running,
            ..self.settings.clone()
        };
        let Some(path) = &self.file else { return Ok(given) };
        // A file that cannot be read is told of below, with its option.
        if let Ok(file) = TomlFile::open(path) {
            file.check_lists(MOST_VALUES)?;
        }
        Ok(toml_file::read_for_option::<LaunchSettings>(path, "file")?.overridden_by(given))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use tempfile::TempDir;

    use super::*;
    use crate::model::error::{BadRequest, FilePlace};

    fn refusal(typed: &[&str]) -> BadRequest {
        let typed: Vec<String> = typed.iter().map(|word| word.to_string()).collect();
        let read = SweepRequest::from_words(&typed).and_then(|request| {
            request.as_pipeline()?;
            request.to_settings()
        });
        read.unwrap_err().downcast().unwrap()
    }

    #[test]
    fn a_bad_value_blames_its_option() {
        assert_eq!(refusal(&["--gpus-per-task", "x"]).option.as_deref(), Some("gpus-per-task"));
        assert_eq!(refusal(&["--param", "lr"]).option.as_deref(), Some("param"));
    }

    #[test]
    fn a_file_that_is_not_there_blames_the_option() {
        let folder = TempDir::new().unwrap();
        let problem = refusal(&["--file", folder.path().join("absent").to_str().unwrap()]);
        assert_eq!((problem.option.as_deref(), problem.place), (Some("file"), None));
    }

    #[test]
    fn a_fault_in_the_file_blames_its_line() {
        let folder = TempDir::new().unwrap();
        let file = folder.path().join("sweep.toml");
        fs::write(&file, "gpus = 1\ngpu_tpye = 'a100'").unwrap();
        let problem = refusal(&["--file", file.to_str().unwrap()]);
        assert_eq!((problem.option, problem.place), (None, Some(FilePlace { file, line: 2 })));
    }

    #[test]
    fn a_list_that_no_sweep_can_have_is_refused_before_it_is_parsed() {
        let folder = TempDir::new().unwrap();
        let file = folder.path().join("sweep.toml");
        // The list is never closed, which parsing would have found.
        fs::write(&file, format!("[params]\na = [{}", "1,".repeat(300_000))).unwrap();
        let problem = refusal(&["--file", file.to_str().unwrap()]);
        assert!(problem.message.contains("more than 200000 values"), "{problem}");
        assert_eq!(problem.place, Some(FilePlace { file, line: 2 }));
    }

    #[test]
    fn a_pipeline_takes_no_command() {
        let folder = TempDir::new().unwrap();
        let file = folder.path().join("train.toml");
        fs::write(&file, "[[node]]").unwrap();
        let problem = refusal(&["--file", file.to_str().unwrap(), "true"]);
        assert!(problem.message.ends_with("so leave the command and the grid empty"));
    }
}
