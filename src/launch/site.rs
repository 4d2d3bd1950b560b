//! A site's own rules for launching. They are data: see assets/sites.

use std::collections::HashMap;

use serde::Deserialize;

/// Each profile's name and text.
pub const BUILT_IN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/sites.rs"));

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Site {
    /// The values of `ClusterName` for which it is chosen.
    pub clusters: Vec<String>,
    pub log_name: Option<String>,
    pub default_partition: Option<String>,
    pub max_gpus: Option<u32>,
    pub allow_mem: Option<bool>,
    pub purge_modules: bool,
    pub container_module: Option<String>,
    pub directives: Vec<String>,
    pub cpus_per_gpu: HashMap<String, u32>,
    pub accounts: Vec<Account>,
}

/// What comes with an account whose name ends in `suffix`.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Account {
    pub suffix: String,
    pub partition: Option<String>,
    pub constraint: Option<String>,
    pub module: Option<String>,
}

impl Site {
    pub fn account(&self, name: Option<&str>) -> Option<&Account> {
        self.accounts
            .iter()
            .find(|account| name.is_some_and(|name| name.ends_with(&account.suffix)))
    }
}
