//! A pipeline as it is asked for: a file, and the part of it to run.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use clap::Args;

use super::pipeline_file::PipelineFile;
use crate::config::toml_file::TomlFile;
use crate::host::caller::Caller;
use crate::launch::options::stem;
use crate::model::error::{BadRequest, bad_request};
use crate::plan::Work;
use crate::plan::pipeline::{Pipeline, Selection, link};
use crate::plan::settings::LaunchSettings;
use crate::submit::{Launcher, Prepared};

/// The options of `slurmtop pipeline` that say what to run.
#[derive(Debug, Args)]
pub struct PipelineRequest {
    /// The pipeline's file
    #[arg(value_name = "FILE.toml")]
    pub file: PathBuf,
    #[command(flatten)]
    pub selection: Selection,
    #[command(flatten)]
    pub settings: LaunchSettings,
}

/// Whether a file has nodes, which a sweep's file never has.
pub fn is_pipeline(path: &Path) -> bool {
    TomlFile::open(path).is_ok_and(|file| {
        file.may_have_key("node")
            && file.table().is_ok_and(|top| top.get_ref().contains_key("node"))
    })
}

impl PipelineRequest {
    pub async fn prepare(&self, launcher: &Launcher) -> Result<Prepared> {
        let folder = self.folder()?;
        let (pipeline, whole) = self.read(&folder)?;
        let caller = Arc::new(Caller { folder, ..(*launcher.caller).clone() });
        Launcher { caller, ..launcher.clone() }.launch(Work::Pipeline(pipeline), whole).await
    }

    /// Finds the file's folder, from which its paths are taken and in which its jobs run.
    fn folder(&self) -> Result<PathBuf, BadRequest> {
        let folder = self.file.parent().filter(|folder| *folder != Path::new(""));
        fs::canonicalize(folder.unwrap_or(Path::new(".")))
            .map_err(|error| bad_request!("cannot read {}: {error}", self.file.display()))
    }

    /// Reads the chosen part of the pipeline, and the settings that belong to the run as a whole.
    pub fn read(&self, folder: &Path) -> Result<(Pipeline, LaunchSettings)> {
        let given = &self.settings;
        let for_nodes = LaunchSettings { name: None, after: Vec::new(), ..given.clone() };
        let PipelineFile { name, defaults, drafts } =
            PipelineFile::read(&self.file, folder, for_nodes)?;
        let linked = link(drafts, &self.selection, folder)?;
        for (path, problem) in linked.needed {
            if !path.exists() {
                return Err(problem.into());
            }
        }
        let whole = LaunchSettings {
            name: given.name.clone(),
            after: given.after.clone(),
            force: given.force,
            snapshot: defaults.snapshot || linked.nodes.iter().any(|node| node.settings.snapshot),
            ..LaunchSettings::default()
        };
        let name = name.unwrap_or_else(|| stem(&self.file.to_string_lossy()));
        Ok((Pipeline { name, nodes: linked.nodes }, whole))
    }
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;
    use crate::model::error::FilePlace;

    const FIRST_NODE: &str = "[[node]]\nname = 'a'\ncommand = 'true'\n";

    fn request(file: PathBuf) -> PipelineRequest {
        PipelineRequest { file, selection: Selection::default(), settings: Default::default() }
    }

    fn refusal(request: &PipelineRequest) -> BadRequest {
        request.read(request.file.parent().unwrap()).unwrap_err().downcast().unwrap()
    }

    #[test]
    fn a_fault_in_the_file_is_blamed_on_its_line() {
        let folder = TempDir::new().unwrap();
        let file = folder.path().join("train.toml");
        for (rest, line) in [
            ("gpu = 1", 4),
            ("time = 'soon'", 4),
            ("after = [\n'',\n]", 5),
            ("after = [\n'b',\n]", 5),
            ("inputs = 'absent'", 4),
            ("args = 'x'", 2),
            ("[[node]]\nname = ''", 5),
            ("[[node]]\nname = 'b'\nscript = 'absent.sh'", 5),
            ("[[node]]\nname = 'a'\ncommand = 'true'", 5),
        ] {
            fs::write(&file, format!("{FIRST_NODE}{rest}")).unwrap();
            let problem = refusal(&request(file.clone()));
            assert_eq!(problem.place, Some(FilePlace { file: file.clone(), line }), "{rest}");
            assert_eq!(problem.option, None, "{rest}");
        }
    }

    #[test]
    fn an_unknown_node_is_blamed_on_the_option_that_names_it() {
        let folder = TempDir::new().unwrap();
        let mut request = request(folder.path().join("train.toml"));
        fs::write(&request.file, FIRST_NODE).unwrap();
        request.selection.only = vec!["ab".into()];
        assert_eq!(
            refusal(&request),
            BadRequest::from("--only: there is no node \"ab\" (did you mean \"a\"?)")
                .of_option("only")
        );
        request.selection.from = vec!["ab".into()];
        assert_eq!(refusal(&request).option.as_deref(), Some("from"));
    }

    #[test]
    fn a_file_that_is_not_there_is_a_bad_request() {
        let folder = TempDir::new().unwrap();
        let request = request(folder.path().join("absent/train.toml"));
        assert!(refusal(&request).message.starts_with("cannot read "));
        assert_eq!(request.folder().unwrap_err(), refusal(&request));
    }
}
