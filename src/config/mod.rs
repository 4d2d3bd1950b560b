//! Settings from the system's file, then the site's, then the user's. Every file is optional.

mod file;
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

use self::file::File;
use crate::insight::health::Pattern;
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

#[derive(Debug, Clone)]
pub struct Config {
    pub interval: Duration,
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
    pub stall_after: Duration,
    pub notify: notify::NotifySettings,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            interval: Duration::from_secs(5),
            min_interval: None,
            command_timeout: Duration::from_secs(60),
            mouse: true,
            max_gpu_hours: None,
            columns: None,
            colors: HashMap::new(),
            commands: Commands::default(),
            patterns: Vec::new(),
            stall_after: Duration::from_secs(600),
            notify: notify::NotifySettings::default(),
        }
    }
}

impl Config {
    /// `chosen` takes the place of the user's own file, and must exist.
    pub fn load(chosen: Option<&Path>) -> Result<Self> {
        let system = Some(PathBuf::from(SYSTEM_FILE)).filter(|path| path.exists());
        let site =
            env::var_os(SITE_FILE_VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from);
        let user = chosen.map(Path::to_owned).or_else(|| {
            let folder = etcetera::choose_base_strategy().ok()?.config_dir();
            Some(folder.join("slurmtop/config.toml")).filter(|path| path.exists())
        });
        let mut config = Self::default();
        for path in [system, site, user].into_iter().flatten() {
            config.overlay(toml_file::read(&path)?);
        }
        Ok(config)
    }

    /// The shortest interval allowed: the highest that any file sets.
    pub fn floor(&self) -> Duration {
        self.min_interval.unwrap_or(DEFAULT_FLOOR)
    }

    fn overlay(&mut self, file: File) {
        self.interval = file.interval.map_or(self.interval, |period| period.0);
        self.min_interval = self.min_interval.max(file.min_interval.map(|period| period.0));
        self.command_timeout = file.command_timeout.map_or(self.command_timeout, |period| period.0);
        self.max_gpu_hours =
            self.max_gpu_hours.into_iter().chain(file.max_gpu_hours).reduce(f64::min);
        self.mouse = file.mouse.unwrap_or(self.mouse);
        self.columns = file.columns.map(|columns| columns.0).or(self.columns.take());
        self.colors.extend(file.colors.into_iter().map(|(role, colour)| (role, colour.0)));
        self.commands.0.extend(file.commands);
        self.patterns.splice(0..0, file.progress.patterns);
        self.stall_after = file.progress.stall_after.map_or(self.stall_after, |period| period.0);
        let (earlier, newer) = (std::mem::take(&mut self.notify), file.notify);
        self.notify = notify::NotifySettings {
            on: newer.on.or(earlier.on),
            terminal: newer.terminal.or(earlier.terminal),
            command: newer.command.or(earlier.command),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layered(files: &[&str]) -> Config {
        let mut config = Config::default();
        files.iter().for_each(|text| config.overlay(toml::from_str(text).unwrap()));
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
