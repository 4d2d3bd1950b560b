//! A pipeline as it is asked for: a file, and the part of it to run.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use clap::Args;

use super::pipeline_file::PipelineFile;
use crate::config::toml_file::TomlFile;
use crate::host::caller::Caller;
use crate::launch::earlier_work::{EarlierWork, check_settled};
use crate::launch::missing::{self, WorkDone};
use crate::launch::options::stem;
use crate::launch::slips;
use crate::model::error::{BadRequest, bad_request};
use crate::plan::Work;
use crate::plan::pipeline::{NodeInputs, Pipeline, Selection, link};
use crate::plan::settings::LaunchSettings;
use crate::submit::{Launcher, Prepared, unrecorded_variables};

/// A file that a script wrote may have the same slip in every node.
const MOST_SLIPS: usize = 10;

/// The options of `slurmtop pipeline` that say what to run.
#[derive(Debug, Args)]
pub struct PipelineRequest {
    /// The pipeline's file
    #[arg(value_name = "FILE.toml")]
    pub file: PathBuf,
    #[command(flatten)]
    pub selection: Selection,
    /// Run only what has absent, stale or half-written outputs, and all that comes after it
    #[arg(long)]
    pub missing: bool,
    #[command(flatten)]
    pub settings: LaunchSettings,
}

/// The chosen part of a pipeline's file.
#[derive(Debug)]
pub struct ChosenPipeline {
    pub pipeline: Pipeline,
    /// The settings that belong to the run as a whole.
    pub whole: LaunchSettings,
    inputs: Vec<NodeInputs>,
    warnings: Vec<String>,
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
        let ChosenPipeline { mut pipeline, whole, inputs, mut warnings } = self.read(&folder)?;
        let mut queued = Vec::new();
        if self.missing {
            if whole.snapshot {
                let problem = bad_request!(
                    "--missing looks for outputs here, and a snapshot's are in its copy"
                );
                bail!(problem.of_option("missing"));
            }
            let runs = launcher.session.pipelines_from(&folder).await?;
            let name = pipeline.name.clone();
            let modified = |path: &Path| Some(path.metadata().ok()?.modified().ok()?.into());
            check_settled(&runs)?;
            let earlier = &EarlierWork::of(&runs);
            let evidence = WorkDone { folder: &folder, earlier, modified: &modified };
            let chosen = missing::choose(pipeline, &inputs, &evidence)?;
            pipeline = Pipeline { name, nodes: chosen.nodes };
            queued = chosen.queued;
            warnings.extend(chosen.warnings);
        }
        let slips = pipeline.nodes.iter().flat_map(|node| {
            let slips = slips::unfilled_braces(&node.settings).into_iter();
            slips.map(|slip| node.blame(slip).to_string())
        });
        warnings.extend(slips.take(MOST_SLIPS));
        let settings = pipeline.nodes.iter().map(|node| &node.settings);
        warnings.extend(unrecorded_variables(settings, &launcher.caller));
        let caller = Arc::new(Caller { folder, ..(*launcher.caller).clone() });
        let launcher = Launcher { caller, ..launcher.clone() };
        let mut prepared = launcher.launch(Work::Pipeline(pipeline), whole).await?;
        prepared.warnings.splice(..0, warnings);
        prepared.left_to_others = queued;
        Ok(prepared)
    }

    /// Finds the file's folder, from which its paths are taken and in which its jobs run.
    fn folder(&self) -> Result<PathBuf, BadRequest> {
        let folder = self.file.parent().filter(|folder| *folder != Path::new(""));
        fs::canonicalize(folder.unwrap_or(Path::new(".")))
            .map_err(|error| bad_request!("cannot read {}: {error}", self.file.display()))
    }

    pub fn read(&self, folder: &Path) -> Result<ChosenPipeline> {
        let given = &self.settings;
        let for_nodes = LaunchSettings { name: None, after: Vec::new(), ..given.clone() };
        let PipelineFile { name, defaults, sets, drafts, warnings } =
            PipelineFile::read(&self.file, folder, for_nodes)?;
        let linked = link(drafts, &sets, &self.selection, folder)?;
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
        let pipeline = Pipeline { name, nodes: linked.nodes };
        Ok(ChosenPipeline { pipeline, whole, inputs: linked.inputs, warnings })
    }
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;
    use crate::model::error::FilePlace;

    const FIRST_NODE: &str = "[[node]]\nname = 'a'\ncommand = 'true'\n";

    fn request(file: PathBuf) -> PipelineRequest {
        PipelineRequest {
            file,
            selection: Selection::default(),
            missing: false,
            settings: Default::default(),
        }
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
            ("for_each = 'absent'", 4),
            ("[sets]\nrows = 'absent.csv'", 5),
            ("[sets]\nrows = [\n{ a = 1 },\n{ b = 2 },\n]", 7),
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
