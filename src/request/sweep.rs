//! A sweep as it is asked for: on the command line, in the dashboard's form, or in a file.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::Args;

use super::pipeline::{PipelineRequest, is_pipeline};
use super::space::Space;
use super::sweep_file::SweepFile;
use super::words;
use crate::launch::bash::quote;
use crate::launch::slips;
use crate::model::error::{BadRequest, bad_request};
use crate::plan::Work;
use crate::plan::points::PointTable;
use crate::plan::settings::LaunchSettings;
use crate::session::questions::Subject;
use crate::submit::{Asking, Launcher, Prepared, unrecorded_variables};

/// The options of `slurmtop sweep` that say what to run.
#[derive(Debug, Args)]
pub struct SweepRequest {
    /// Shell lines, each quoted as one argument
    #[arg(value_name = "COMMAND")]
    commands: Vec<String>,
    /// Read the settings from a TOML file; options override it
    #[arg(long, value_name = "SWEEP.toml")]
    file: Option<PathBuf>,
    /// Add points to this run, with its command and settings, and skip those that it has
    #[arg(long, value_name = "RUN")]
    extend: Option<String>,
    /// Run at most this many jobs of the sweep at once
    #[arg(long, value_name = "N")]
    max_running: Option<u32>,
    #[command(flatten)]
    pub space: Space,
    #[command(flatten)]
    pub settings: LaunchSettings,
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
        if !self.commands.is_empty() || self.space != Space::default() {
            let file = file.display();
            let problem =
                bad_request!("{file} is a pipeline, so leave the command and the grid empty");
            return Err(problem.into());
        }
        Ok(Some(PipelineRequest {
            file,
            selection: Default::default(),
            missing: false,
            settings: self.settings.clone(),
        }))
    }

    /// Refuses the words of one command that were given as several. `typed` is the whole command line.
    pub fn check_quoting(&self, typed: &[String]) -> Result<(), BadRequest> {
        let Some(word) = slips::stray_word(&self.commands) else { return Ok(()) };
        let mut options = typed.to_vec();
        for word in self.commands.iter().map(String::as_str).rev().chain(["--"]) {
            if let Some(at) = options.iter().rposition(|own| own == word) {
                options.remove(at);
            }
        }
        options.push(slips::joined(&self.commands));
        Err(bad_request!(
            "each argument is a command of its own, and {word:?} cannot be one; put the command in \
             quotes: slurmtop {}",
            options.iter().map(quote).collect::<Vec<_>>().join(" ")
        ))
    }

    /// Gathers what the file has, if there is a file, with the options over it.
    pub fn read(&self) -> Result<SweepFile, BadRequest> {
        let mut given = self.settings.clone();
        given.commands.extend_from_slice(&self.commands);
        given.max_running = self.max_running;
        let file = match &self.file {
            Some(path) => SweepFile::read(path).map_err(|problem| problem.or_option("file"))?,
            None => SweepFile::default(),
        };
        Ok(SweepFile {
            settings: file.settings.overridden_by(given),
            space: file.space.overridden_by(self.space.clone()),
            warnings: file.warnings,
        })
    }

    /// Plans the sweep, or what it adds to a run. `work` says how a new run's commands are started.
    pub async fn prepare(&self, launcher: &Launcher, work: Work) -> Result<Prepared> {
        let SweepFile { mut settings, space, mut warnings } = self.read()?;
        let mut prepared = if let Some(word) = &self.extend {
            extend(launcher, word, settings, space).await?
        } else {
            warnings.extend(space.fill(&mut settings)?);
            warnings.extend(slips::unfilled_braces(&settings));
            warnings.extend(unrecorded_variables([&settings], &launcher.caller));
            launcher.launch(work, settings).await?
        };
        prepared.warnings.splice(..0, warnings);
        Ok(prepared)
    }
}

async fn extend(
    launcher: &Launcher,
    word: &str,
    mut changes: LaunchSettings,
    space: Space,
) -> Result<Prepared> {
    let meaning =
        launcher.session.meaning(word).await.map_err(|error| error.of_option("extend"))?;
    let Subject::Run(id) = &meaning.subject else {
        bail!(bad_request!("--extend takes a run, and {word} is a job's id").of_option("extend"));
    };
    let mut warnings = Vec::from_iter(meaning.alias.as_ref().map(ToString::to_string));
    let with_points = |own: &LaunchSettings| {
        warnings.extend(space.continuing(own.search.as_ref())?.fill(&mut changes)?);
        changes.check_params()?;
        if !changes.paired {
            let axes: Vec<PointTable> = changes.params.drain(..).map(PointTable::from).collect();
            changes.params = PointTable::product(&axes)?.columns;
        }
        Ok(changes)
    };
    let prepared = launcher.extend(id, with_points).await;
    let mut prepared = prepared.with_context(|| format!("run {id}"))?;
    prepared.warnings.splice(..0, warnings);
    if meaning.alias.is_some() {
        prepared.asking = Asking::Always;
    }
    Ok(prepared)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use tempfile::TempDir;

    use super::*;
    use crate::model::error::FilePlace;

    fn refusal(typed: &[&str]) -> BadRequest {
        let typed: Vec<String> = typed.iter().map(|word| word.to_string()).collect();
        let read = SweepRequest::from_words(&typed).and_then(|request| {
            request.as_pipeline()?;
            Ok(request.read()?)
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

    /// Gives the points that a file and some options come to, and the warnings.
    fn points(file: &str, options: &str) -> (Vec<String>, Vec<String>) {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("sweep.toml");
        fs::write(&path, file).unwrap();
        fs::write(folder.path().join("rows.csv"), "a,b\n1,x\n2,y\n").unwrap();
        let typed = shlex::split(&format!("--file {} {options}", path.display())).unwrap();
        let SweepFile { mut settings, space, warnings } =
            SweepRequest::from_words(&typed).unwrap().read().unwrap();
        space.fill(&mut settings).unwrap();
        let table = PointTable::of(&settings);
        let names = table.names().collect::<Vec<_>>();
        ([names].into_iter().chain(table.rows()).map(|row| row.join(" ")).collect(), warnings)
    }

    #[test]
    fn a_table_and_a_range_multiply_with_the_lists() {
        let file = "points = 'rows.csv'\n[range]\nseed = '0..1'\n[params]\nmodel.lr = [5]";
        assert_eq!(
            points(file, "").0,
            ["a b model.lr seed", "1 x 5 0", "1 x 5 1", "2 y 5 0", "2 y 5 1"]
        );
    }

    #[test]
    fn an_option_replaces_a_parameter_of_any_kind() {
        let file =
            "samples = 3\nrandom_seed = 1\n[random]\nlr = '0.1..0.9'\n[range]\nseed = '0..9'";
        assert_eq!(points(file, "--param lr=1 --param seed=2").0, ["lr seed", "1 2"]);
        assert_eq!(points(file, "").0, points(file, "").0);
        assert_ne!(points(file, "").0, points(file, "--random-seed 2").0);
    }

    #[test]
    fn a_number_that_loses_a_zero_keeps_its_text_and_is_warned_of() {
        let (rows, warnings) = points("[params]\npy = [3.9, 3.10, 1.0, 1e-10, '3.20']", "");
        assert_eq!(rows, ["py", "3.9", "3.1", "1.0", "1e-10", "3.20"]);
        assert!(
            matches!(&warnings[..], [only] if only.contains(":2: 3.10 reaches the job as 3.1"))
        );
    }

    #[test]
    fn a_command_without_its_quotes_is_shown_with_them() {
        let typed = shlex::split("sweep --param lr=1,2 -- python t.py lr={lr}").unwrap();
        let request = SweepRequest::from_words(&typed[1..]).unwrap();
        let message = request.check_quoting(&typed).unwrap_err().message;
        assert!(message.ends_with("slurmtop sweep --param lr=1,2 'python t.py lr={lr}'"));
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
