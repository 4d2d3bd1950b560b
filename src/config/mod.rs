//! Settings from the system's file, then the site's, then the user's. Every file is optional.

mod file;
pub mod hosts;
pub mod notify;
pub mod sites;
pub mod toml_file;

use std::collections::HashMap;
use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use etcetera::BaseStrategy;
use ratatui::style::Color;
use serde::Deserialize;

use self::file::{ColumnList, ConfigFile, Period};
use crate::insight::health::{Patience, Pattern};
use crate::scheduler::slurm::Tool;

const SYSTEM_FILE: &str = "/etc/slurmtop/config.toml";
/// For sites that install with environment modules. It adds to the system's file, so it cannot
/// be used to escape that file's floor.
const SITE_FILE_VARIABLE: &str = "SLURMTOP_SITE_CONFIG";
/// The floor where no file sets one.
const DEFAULT_FLOOR: Duration = Duration::from_secs(1);

/// A column of the dashboard's job list.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum JobColumn {
    Id,
    Name,
    Partition,
    User,
    Account,
    Qos,
    State,
    Nodes,
    Cpus,
    Memory,
    Gpus,
    Time,
    Where,
    Comment,
}

/// What a colour stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Accent,
    Running,
    Waiting,
    Completed,
    Failed,
    Warning,
    Low,
    High,
    Full,
}

/// Where Slurm's commands are. One that is not listed is looked up in `PATH`.
#[derive(Debug, Clone, Default)]
pub struct Commands(HashMap<Tool, PathBuf>);

impl Commands {
    pub fn path(&self, tool: Tool) -> &Path {
        self.0.get(&tool).map_or(Path::new(tool.name()), PathBuf::as_path)
    }
}

/// Where `slurmtop publish` writes, and as whom.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with folder and owner")]
pub struct PublishedFolder {
    #[serde(deserialize_with = "file::absolute")]
    pub folder: PathBuf,
    pub owner: String,
}

/// The settings in force, once every file has been read.
#[derive(Debug, Clone)]
pub struct Config {
    pub interval: Duration,
    /// Whether the user's own file sets it.
    pub is_interval_chosen: bool,
    min_interval: Option<Duration>,
    pub command_timeout: Duration,
    pub mouse: bool,
    /// The lowest that any file sets.
    pub max_gpu_hours: Option<f64>,
    /// `None` leaves the choice to the width of the screen.
    pub columns: Option<Vec<JobColumn>>,
    pub colors: HashMap<Role, Color>,
    pub commands: Commands,
    pub patterns: Vec<Pattern>,
    pub patience: Patience,
    pub notify: notify::NotifySettings,
    pub published: Option<PublishedFolder>,
    pub hosts: hosts::Hosts,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            interval: Duration::from_secs(5),
            is_interval_chosen: false,
            min_interval: None,
            command_timeout: Duration::from_secs(60),
            mouse: true,
            max_gpu_hours: None,
            columns: None,
            colors: HashMap::new(),
            commands: Commands::default(),
            patterns: Vec::new(),
            patience: Patience {
                stall_after: Duration::from_secs(600),
                idle_after: Duration::from_secs(1200),
            },
            notify: notify::NotifySettings::default(),
            published: None,
            hosts: hosts::Hosts::default(),
        }
    }
}

impl Config {
    /// Reads every file. `chosen` takes the place of the user's own, and must exist.
    pub fn load(chosen: Option<&Path>) -> Result<Self> {
        let mut config = Self::default();
        let system = Path::new(SYSTEM_FILE);
        if system.exists() {
            config.overlay(toml_file::read(system)?);
        }
        if let Some(site) = env::var_os(SITE_FILE_VARIABLE)
            && !site.is_empty()
        {
            config.overlay(toml_file::read(Path::new(&site))?);
        }
        let own: ConfigFile = match (chosen, user_folder().map(|folder| folder.join("config.toml")))
        {
            (Some(chosen), _) => toml_file::read_for_option(chosen, "config")?,
            (None, Some(own)) if own.exists() => toml_file::read(&own)?,
            (None, _) => ConfigFile::default(),
        };
        config.is_interval_chosen = own.interval.is_some();
        config.overlay(own);
        Ok(config)
    }

    /// Returns the shortest interval allowed: the highest that any file sets.
    pub fn floor(&self) -> Duration {
        self.min_interval.unwrap_or(DEFAULT_FLOOR)
    }

    /// Returns the floor that a file has set, unless that only allows more than the default does.
    pub fn configured_floor(&self) -> Option<Duration> {
        self.min_interval.filter(|floor| *floor >= DEFAULT_FLOOR)
    }

    /// Takes another ceiling on the cost of a launch, if that is lower.
    pub fn lower_ceiling(&mut self, gpu_hours: Option<f64>) {
        if let Some(hours) = gpu_hours {
            self.max_gpu_hours = Some(self.max_gpu_hours.map_or(hours, |most| most.min(hours)));
        }
    }

    fn overlay(&mut self, file: ConfigFile) {
        if let Some(Period(interval)) = file.interval {
            self.interval = interval;
        }
        if let Some(Period(floor)) = file.min_interval {
            self.min_interval = self.min_interval.max(Some(floor));
        }
        if let Some(Period(timeout)) = file.command_timeout {
            self.command_timeout = timeout;
        }
        self.lower_ceiling(file.max_gpu_hours);
        if let Some(mouse) = file.mouse {
            self.mouse = mouse;
        }
        if let Some(ColumnList(columns)) = file.columns {
            self.columns = Some(columns);
        }
        if let Some(Period(stall_after)) = file.progress.stall_after {
            self.patience.stall_after = stall_after;
        }
        if let Some(Period(idle_after)) = file.progress.idle_after {
            self.patience.idle_after = idle_after;
        }
        self.colors.extend(file.colors.into_iter().map(|(role, colour)| (role, colour.0)));
        self.commands.0.extend(file.commands);
        // A later file's patterns are tried first.
        self.patterns.splice(0..0, file.progress.patterns);
        self.notify.overlay(file.notify);
        self.published = file.published.or(self.published.take());
        for (name, settings) in file.hosts.0 {
            self.hosts.add(name, settings);
        }
    }
}

/// Finds the folder of the user's own files, which is usually `~/.config/slurmtop`.
fn user_folder() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.config_dir().join("slurmtop"))
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;
    use crate::model::error::{BadRequest, FilePlace};

    fn layered(files: &[&str]) -> Config {
        let mut config = Config::default();
        for text in files {
            config.overlay(toml::from_str(text).unwrap());
        }
        config
    }

    #[test]
    fn a_later_file_overrides_only_the_keys_it_sets() {
        let config = layered(&[
            "interval = '30s'\ncommands.sinfo = '/opt/sinfo'",
            "interval = 7.5\ncommands.sacct = '/opt/sacct'",
        ]);
        assert_eq!(config.interval, Duration::from_millis(7500));
        assert_eq!(config.commands.path(Tool::Sinfo), Path::new("/opt/sinfo"));
        assert_eq!(config.commands.path(Tool::Squeue), Path::new("squeue"));
    }

    #[test]
    fn a_chosen_file_that_is_not_there_blames_the_option() {
        let folder = TempDir::new().unwrap();
        let error = Config::load(Some(&folder.path().join("absent.toml"))).unwrap_err();
        assert_eq!(error.downcast::<BadRequest>().unwrap().option.as_deref(), Some("config"));
    }

    #[test]
    fn a_pattern_that_does_not_compile_blames_its_line() {
        let folder = TempDir::new().unwrap();
        let file = folder.path().join("config.toml");
        std::fs::write(&file, "mouse = false\nprogress.patterns = ['(']").unwrap();
        let problem: BadRequest = Config::load(Some(&file)).unwrap_err().downcast().unwrap();
        assert_eq!((problem.option, problem.place), (None, Some(FilePlace { file, line: 2 })));
    }

    #[test]
    fn a_later_file_cannot_lower_the_floor() {
        assert_eq!(
            layered(&["min_interval = 20", "min_interval = 1"]).floor(),
            Duration::from_secs(20)
        );
        assert_eq!(
            layered(&["min_interval = 20", "min_interval = '1m'"]).floor(),
            Duration::from_secs(60)
        );
    }
}
