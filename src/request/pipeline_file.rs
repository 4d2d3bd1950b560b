//! Takes a pipeline's file apart, and keeps the line at which each thing is written.

use std::path::Path;

use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{params_table, sets};
use crate::config::toml_file::TomlFile;
use crate::launch::own_script::defaults_for_script;
use crate::model::error::BadRequest;
use crate::plan::Work;
use crate::plan::node_files::RowSet;
use crate::plan::pipeline::{Draft, Mention, PipelineNode};
use crate::plan::settings::LaunchSettings;
use crate::plan::values::{Param, one_or_many};
use crate::submit::own_script;
use crate::text::did_you_mean;

const NODE_KEYS: [&str; 7] = ["name", "command", "script", "args", "after", "inputs", "outputs"];
const GRID_KEYS: [&str; 3] = ["params", "for_each", "max_running"];
const NOT_A_NODE: &str = "write each node under [[node]]";

/// What a pipeline's file holds.
pub struct PipelineFile {
    pub name: Option<String>,
    /// Its `[defaults]`, with the overrides.
    pub defaults: LaunchSettings,
    pub sets: Vec<RowSet>,
    pub drafts: Vec<Draft>,
    pub warnings: Vec<String>,
}

impl PipelineFile {
    /// Reads the file. Its scripts are taken from `folder`, and `overrides` go over its `[defaults]`.
    pub fn read(path: &Path, folder: &Path, overrides: LaunchSettings) -> Result<Self, BadRequest> {
        let file = TomlFile::open(path)?;
        let mut reader = PipelineReader::new(&file, folder);
        let mut top = file.table()?.into_inner();
        file.check_keys(&top, &["name", "defaults", "sets", "node"])?;
        let name = top.remove("name").map(|name| reader.name(name)).transpose()?;
        let defaults = reader.defaults(top.remove("defaults"))?.overridden_by(overrides);
        if let Some(table) = top.remove("sets") {
            reader.sets = sets::read(&file, table, folder, &mut reader.warnings)?;
        }
        let drafts = reader.drafts(top.remove("node"), &defaults)?;
        Ok(Self { name, defaults, sets: reader.sets, drafts, warnings: reader.warnings })
    }
}

/// A list of strings, or one string in its place.
#[derive(Deserialize)]
struct StringList(#[serde(deserialize_with = "one_or_many")] Vec<String>);

/// The keys of a node that say what it runs.
struct WorkKeys {
    command: Option<String>,
    script: Option<String>,
    args: Vec<String>,
}

struct PipelineReader<'a> {
    file: &'a TomlFile,
    folder: &'a Path,
    /// The settings that a node and `[defaults]` both take.
    shared_keys: Vec<String>,
    sets: Vec<RowSet>,
    warnings: Vec<String>,
}

impl<'a> PipelineReader<'a> {
    fn new(file: &'a TomlFile, folder: &'a Path) -> Self {
        let mut shared_keys = LaunchSettings::file_keys();
        shared_keys.retain(|key| {
            let key = key.as_str();
            key != "commands" && !NODE_KEYS.contains(&key) && !GRID_KEYS.contains(&key)
        });
        shared_keys.push("module".into());
        Self { file, folder, shared_keys, sets: Vec::new(), warnings: Vec::new() }
    }

    /// Refuses any key that is neither one of the table's `own` nor shared.
    fn check_keys(&self, table: &DeTable<'_>, own: &[&str]) -> Result<(), BadRequest> {
        let mut valid = own.to_vec();
        valid.extend(self.shared_keys.iter().map(String::as_str));
        self.file.check_keys(table, &valid)
    }

    fn name(&self, value: Spanned<DeValue<'_>>) -> Result<String, BadRequest> {
        let start = value.span().start;
        let name: String = self.file.value(value)?;
        if name.trim().is_empty() || name.len() > 1024 || name.contains(char::is_control) {
            return Err(self.file.error(start, "a name must be one line of 1 to 1024 bytes"));
        }
        Ok(name)
    }

    fn defaults(&self, value: Option<Spanned<DeValue<'_>>>) -> Result<LaunchSettings, BadRequest> {
        let Some(value) = value else { return Ok(LaunchSettings::default()) };
        let table = self.file.as_table(value, "write [defaults] as a table")?;
        self.check_keys(table.get_ref(), &[])?;
        self.file.value(Spanned::new(table.span(), DeValue::Table(table.into_inner())))
    }

    fn drafts(
        &mut self,
        nodes: Option<Spanned<DeValue<'_>>>,
        defaults: &LaunchSettings,
    ) -> Result<Vec<Draft>, BadRequest> {
        let Some(nodes) = nodes else {
            return Err(self.file.error(0, "there is no [[node]], so there is nothing to run"));
        };
        let start = nodes.span().start;
        match nodes.into_inner() {
            DeValue::Array(tables) if !tables.is_empty() => {
                tables.into_iter().map(|table| self.draft(table, defaults)).collect()
            }
            _ => Err(self.file.error(start, NOT_A_NODE)),
        }
    }

    fn draft(
        &mut self,
        value: Spanned<DeValue<'_>>,
        defaults: &LaunchSettings,
    ) -> Result<Draft, BadRequest> {
        let file = self.file;
        let span = value.span();
        let mut table = file.as_table(value, NOT_A_NODE)?.into_inner();
        self.check_keys(&table, &[&NODE_KEYS[..], &GRID_KEYS].concat())?;
        let Some(name) = table.remove("name") else {
            return Err(file.error(span.start, "this node has no name"));
        };
        let place = file.place(name.span().start);
        let name = self.name(name)?;
        let work_keys = self.take_work_keys(&mut table)?;
        // A fault in what the node runs is told before one in these three.
        let after = self.take_mentions(&mut table, "after");
        let inputs = self.take_mentions(&mut table, "inputs");
        let outputs = self.take_mentions(&mut table, "outputs");

        let (for_each, params) = self.take_points(&mut table)?;

        // The keys that are left are its settings.
        let written: Vec<String> = table.keys().map(|key| key.get_ref().to_string()).collect();
        let own: LaunchSettings = file.value(Spanned::new(span, DeValue::Table(table)))?;
        let own = LaunchSettings { params, paired: for_each.is_some(), ..own };
        let (work, inherited) = self
            .work(work_keys, &own, defaults)
            .map_err(|problem| problem.about(&format!("node {name:?}")).at(place.clone()))?;
        let is_written = |key: &str| {
            written.iter().any(|own| own == key || (own == "module" && key == "modules"))
        };
        let mut settings = inherited.overridden_by_keys(own, is_written);
        // The default memory for each GPU is meant for the nodes that have some.
        let has_gpus = settings.gpus.iter().any(|&gpus| gpus > 0) || settings.gpu_type.is_some();
        let is_command = matches!(work, Work::Line { .. });
        if is_command && !has_gpus && !is_written("mem_per_gpu") {
            settings.mem_per_gpu = None;
        }
        let node = PipelineNode {
            place: Some(place),
            for_each,
            ..PipelineNode::new(name, work, settings)
        };
        Ok(Draft { node, after: after?, inputs: inputs?, outputs: outputs? })
    }

    /// Gives the name of a node's set, if it has one, and its parameters.
    fn take_points(
        &mut self,
        table: &mut DeTable<'_>,
    ) -> Result<(Option<String>, Vec<Param>), BadRequest> {
        let grid = table.remove("params");
        let Some(value) = table.remove("for_each") else {
            let Some(grid) = grid else { return Ok((None, Vec::new())) };
            return Ok((None, params_table::params(self.file, grid, &mut self.warnings)?));
        };
        let start = value.span().start;
        if grid.is_some() {
            let problem = "give only one of for_each and params; a set can have several columns";
            return Err(self.file.error(start, problem));
        }
        let name: String = self.file.value(value)?;
        let Some(set) = self.sets.iter().find(|set| set.name == name) else {
            let hint = did_you_mean(&name, self.sets.iter().map(|set| set.name.as_str()));
            return Err(self.file.error(start, &format!("[sets] has no {name:?}{hint}")));
        };
        Ok((Some(name), set.table.columns.clone()))
    }

    fn take_work_keys(&self, table: &mut DeTable<'_>) -> Result<WorkKeys, BadRequest> {
        let command = table.remove("command").map(|value| self.file.value(value)).transpose()?;
        let script = table.remove("script").map(|value| self.file.value(value)).transpose()?;
        let args = match table.remove("args") {
            Some(value) => self.file.value::<StringList>(value)?.0,
            None => Vec::new(),
        };
        Ok(WorkKeys { command, script, args })
    }

    fn take_mentions(
        &self,
        table: &mut DeTable<'_>,
        key: &str,
    ) -> Result<Vec<Mention>, BadRequest> {
        let Some(value) = table.remove(key) else { return Ok(Vec::new()) };
        let starts: Vec<usize> = match value.get_ref() {
            DeValue::Array(items) => items.iter().map(|item| item.span().start).collect(),
            _ => vec![value.span().start],
        };
        let StringList(texts) = self.file.value(value)?;
        let mut mentions = Vec::new();
        for (text, start) in texts.into_iter().zip(starts) {
            if text.is_empty() {
                return Err(self.file.error(start, &format!("{key} holds an empty string")));
            }
            mentions.push(Mention { text, place: Some(self.file.place(start)) });
        }
        Ok(mentions)
    }

    /// Works out what a node runs, and the settings that its `own` will go over.
    fn work(
        &self,
        WorkKeys { command, script, args }: WorkKeys,
        own: &LaunchSettings,
        defaults: &LaunchSettings,
    ) -> Result<(Work, LaunchSettings), BadRequest> {
        match (command, script) {
            (Some(_), None) if !args.is_empty() => {
                Err("args are for a script; put them in the command".into())
            }
            (Some(command), None) => {
                let inherited = LaunchSettings { commands: vec![command], ..defaults.clone() };
                Ok((Work::Line { logs: None }, inherited))
            }
            (None, Some(_)) if !own.params.is_empty() => Err(
                "a script goes in unchanged, so it takes no params or for_each; use its --array"
                    .into(),
            ),
            (None, Some(file_name)) => {
                let text = own_script(&self.folder.join(&file_name))?;
                let inherited = defaults_for_script(&text, defaults);
                Ok((Work::Script { file_name, text, args }, inherited))
            }
            _ => Err("give it either a command or a script".into()),
        }
    }
}
