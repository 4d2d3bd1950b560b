//! A site's own rules for launching. They are data: see assets/sites.

use std::collections::HashMap;

use serde::Deserialize;

use super::layers::directives_ask_for_memory;
use crate::model::error::{BadRequest, bad_request};
use crate::plan::settings::LaunchSettings;
use crate::scheduler::slurm::GpuOption;
use crate::scheduler::slurm::directives::{MEMORY_OPTIONS, words_without};

/// Each profile's name and text.
pub const BUILT_IN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/sites.rs"));

/// A site profile: the defaults and the rules of one computing centre.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Site {
    /// The values of `ClusterName` for which it is chosen.
    pub clusters: Vec<String>,
    pub log_name: Option<String>,
    pub default_partition: Option<String>,
    pub max_gpus: Option<u32>,
    pub allow_mem: Option<bool>,
    pub gpu_option: GpuOption,
    pub purge_modules: bool,
    pub container_module: Option<String>,
    pub directives: Vec<String>,
    pub cpus_per_gpu: HashMap<String, u32>,
    pub accounts: Vec<Account>,
}

/// The defaults that come with an account whose name ends in `suffix`.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Account {
    pub suffix: String,
    pub partition: Option<String>,
    pub constraint: Option<String>,
    pub module: Option<String>,
}

impl Site {
    pub fn takes_mem(&self) -> bool {
        self.allow_mem != Some(false)
    }

    /// Whether its directives give every job its memory.
    pub fn sets_memory(&self) -> bool {
        directives_ask_for_memory(&self.directives)
    }

    /// Lists its directives for a job. The memory that the job asks for replaces any of theirs.
    pub fn directives_for(&self, settings: &LaunchSettings) -> Vec<String> {
        let replaced: &[&str] = if settings.asks_for_memory() { &MEMORY_OPTIONS } else { &[] };
        words_without(&self.directives, replaced)
    }

    /// Checks the settings against the site's rules, and adds the site's defaults to them.
    pub fn apply_to(&self, given: &LaunchSettings) -> Result<LaunchSettings, BadRequest> {
        if !given.force {
            self.check(given)?;
        }
        let mut settings = given.clone();
        if let Some(name) = &given.account
            && let Some(account) = self.accounts.iter().find(|own| own.takes_in(name))
        {
            account.apply_to(&mut settings);
        }
        if given.image.is_some()
            && let Some(module) = &self.container_module
        {
            settings.modules.push(module.clone());
        }
        Ok(settings)
    }

    fn check(&self, given: &LaunchSettings) -> Result<(), BadRequest> {
        if let Some(most) = self.max_gpus
            && given.gpus.iter().any(|&gpus| gpus > most)
        {
            let problem = bad_request!("this site allows at most {most} GPUs for a job");
            return Err(problem.of_option("gpus"));
        }
        if given.mem.is_some() && !self.takes_mem() {
            let problem = bad_request!(
                "this site does not take --mem: memory follows the CPUs, so ask for more of those"
            );
            return Err(problem.of_option("mem"));
        }
        Ok(())
    }
}

impl Account {
    /// Slurm takes an account's name in any case.
    fn takes_in(&self, name: &str) -> bool {
        name.to_lowercase().ends_with(&self.suffix.to_lowercase())
    }

    fn apply_to(&self, settings: &mut LaunchSettings) {
        if settings.partition.is_none() {
            settings.partition = self.partition.clone();
        }
        if let Some(needed) = &self.constraint {
            settings.constraint = Some(match &settings.constraint {
                Some(own) if own != needed => format!("({own})&{needed}"),
                _ => needed.clone(),
            });
        }
        if let Some(module) = &self.module {
            settings.modules.insert(0, module.clone());
        }
    }
}
