//! A pipeline as it is asked for: a file, and the part of it to run.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::config::toml_file::TomlFile;
use crate::host::caller::Caller;
use crate::launch::options::stem;
use crate::launch::own_script::defaults_for_script;
use crate::model::error::bad_request;
use crate::plan::Work;
use crate::plan::pipeline;
use crate::plan::pipeline::{Draft, Mention, Pipeline, PipelineNode, Selection};
use crate::plan::settings::LaunchSettings;
use crate::plan::values::one_or_many;
use crate::submit::{Launcher, Prepared, own_script};

const NODE_KEYS: [&str; 7] = ["name", "command", "script", "args", "after", "inputs", "outputs"];
const GRID_KEYS: [&str; 2] = ["params", "max_running"];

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

#[derive(Deserialize)]
struct Texts(#[serde(deserialize_with = "one_or_many")] Vec<String>);

pub fn is_pipeline(path: &Path) -> bool {
    TomlFile::open(path)
        .is_ok_and(|file| file.table().is_ok_and(|top| top.get_ref().contains_key("node")))
}

impl PipelineRequest {
    pub async fn prepare(&self, launcher: &Launcher) -> Result<Prepared> {
        let folder = self.file.parent().filter(|folder| *folder != Path::new(""));
        let folder = fs::canonicalize(folder.unwrap_or(Path::new(".")))
            .with_context(|| format!("cannot read {}", self.file.display()))?;
        let (pipeline, whole) = self.read(&folder)?;
        let caller = Arc::new(Caller { folder, ..(*launcher.caller).clone() });
        Launcher { caller, ..launcher.clone() }.launch(Work::Pipeline(pipeline), whole).await
    }

    /// Also returns the settings that belong to the run as a whole.
    pub fn read(&self, folder: &Path) -> Result<(Pipeline, LaunchSettings)> {
        let file = TomlFile::open(&self.file)?;
        let reader = Reader::new(&file, folder);
        let mut top = file.table()?.into_inner();
        file.check_keys(&top, &["name", "defaults", "node"])?;
        let name = top.remove("name").map(|name| reader.name(name)).transpose()?;
        let mut defaults = LaunchSettings::default();
        if let Some(table) = top.remove("defaults") {
            let table = file.as_table(table, "write [defaults] as a table")?;
            file.check_keys(table.get_ref(), &reader.keys(&[]))?;
            defaults =
                file.value(Spanned::new(table.span(), DeValue::Table(table.into_inner())))?;
        }
        let given = &self.settings;
        let defaults = defaults.overridden_by(LaunchSettings {
            name: None,
            after: Vec::new(),
            ..given.clone()
        });
        let tables = match top.remove("node").map(|nodes| (nodes.span(), nodes.into_inner())) {
            Some((_, DeValue::Array(tables))) if !tables.is_empty() => tables,
            Some((span, _)) => return Err(file.error(span.start, "write each node under [[node]]")),
            None => return Err(file.error(0, "there is no [[node]], so there is nothing to run")),
        };
        let drafts = tables.into_iter().map(|table| reader.draft(table, &defaults));
        let linked = pipeline::link(drafts.collect::<Result<_>>()?, &self.selection, folder)?;
        if let Some((_, problem)) = linked.needed.iter().find(|(path, _)| !path.exists()) {
            bail!(problem.clone());
        }
        let whole = LaunchSettings {
            name: given.name.clone(),
            after: given.after.clone(),
            snapshot: defaults.snapshot || linked.nodes.iter().any(|node| node.settings.snapshot),
            ..LaunchSettings::default()
        };
        let name = name.unwrap_or_else(|| stem(&self.file.to_string_lossy()));
        Ok((Pipeline { name, nodes: linked.nodes }, whole))
    }
}

struct Reader<'a> {
    file: &'a TomlFile,
    folder: &'a Path,
    /// The settings that a node and `[defaults]` both take.
    shared_keys: Vec<String>,
}

impl<'a> Reader<'a> {
    fn new(file: &'a TomlFile, folder: &'a Path) -> Self {
        let is_shared = |key: &String| {
            key != "commands" && !NODE_KEYS.iter().chain(&GRID_KEYS).any(|own| own == key)
        };
        let shared_keys =
            LaunchSettings::keys().into_iter().filter(is_shared).chain(["module".into()]);
        Self { file, folder, shared_keys: shared_keys.collect() }
    }

    fn keys<'k>(&'k self, more: &[&'k str]) -> Vec<&'k str> {
        more.iter().copied().chain(self.shared_keys.iter().map(String::as_str)).collect()
    }

    fn name(&self, value: Spanned<DeValue<'_>>) -> Result<String> {
        let (start, name) = (value.span().start, self.file.value::<String>(value)?);
        let usable =
            !name.trim().is_empty() && name.len() <= 1024 && !name.contains(char::is_control);
        ensure!(usable, self.file.error(start, "a name must be one line of 1 to 1024 bytes"));
        Ok(name)
    }

    fn mentions(&self, table: &mut DeTable<'_>, key: &str) -> Result<Vec<Mention>> {
        let Some(value) = table.remove(key) else { return Ok(Vec::new()) };
        let starts: Vec<usize> = match value.get_ref() {
            DeValue::Array(items) => items.iter().map(|item| item.span().start).collect(),
            _ => vec![value.span().start],
        };
        let Texts(texts) = self.file.value(value)?;
        let mention = |(text, start): (String, usize)| {
            ensure!(
                key == "args" || !text.is_empty(),
                self.file.error(start, &format!("{key} holds an empty string"))
            );
            Ok(Mention { text, place: Some(self.file.place(start)) })
        };
        texts.into_iter().zip(starts).map(mention).collect()
    }

    fn draft(&self, table: Spanned<DeValue<'_>>, defaults: &LaunchSettings) -> Result<Draft> {
        let (file, span) = (self.file, table.span());
        let mut table = file.as_table(table, "write each node under [[node]]")?.into_inner();
        file.check_keys(&table, &self.keys(&[&NODE_KEYS[..], &GRID_KEYS].concat()))?;
        let name =
            table.remove("name").ok_or_else(|| file.error(span.start, "this node has no name"))?;
        let place = file.place(name.span().start);
        let name = self.name(name)?;
        let mut text = |key| table.remove(key).map(|value| file.value::<String>(value)).transpose();
        let (command, script) = (text("command")?, text("script")?);
        let [args, after, inputs, outputs] =
            ["args", "after", "inputs", "outputs"].map(|key| self.mentions(&mut table, key));
        let args: Vec<String> = args?.into_iter().map(|arg| arg.text).collect();
        let given: Vec<String> = table.keys().map(|key| key.get_ref().to_string()).collect();
        let own: LaunchSettings = file.value(Spanned::new(span, DeValue::Table(table)))?;
        let blame =
            |problem: &str| anyhow!(bad_request!("node {name:?}: {problem}").at(place.clone()));
        let (work, base) = match (command, script) {
            (Some(command), None) if args.is_empty() => (
                Work::Line { logs: None },
                LaunchSettings { commands: vec![command], ..defaults.clone() },
            ),
            (Some(_), None) => return Err(blame("args are for a script; put them in the command")),
            (None, Some(_)) if !own.params.is_empty() => {
                return Err(blame(
                    "a script goes in unchanged, so it takes no params; use its --array",
                ));
            }
            (None, Some(script)) => {
                let text = own_script(&self.folder.join(&script))
                    .map_err(|error| blame(&format!("{error:#}")))?;
                let base = defaults_for_script(&text, defaults);
                (Work::Script { file_name: script, text, args }, base)
            }
            _ => return Err(blame("give it either a command or a script")),
        };
        let settings = base.with(own, |key| given.iter().any(|own| own == key));
        let node = PipelineNode { name, work, settings, parents: Vec::new(), place: Some(place) };
        Ok(Draft { node, after: after?, inputs: inputs?, outputs: outputs? })
    }
}
