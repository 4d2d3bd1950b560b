//! Finds the site profile: the one that is named, or else the one for this cluster.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use etcetera::BaseStrategy;

use crate::config::toml_file;
use crate::launch::site::{BUILT_IN, Site};
use crate::text::did_you_mean;

/// The user's profiles come first, then the system's, then those built in.
pub fn choose(named: Option<&str>, cluster: &str) -> Result<Site> {
    if let Some(path) =
        named.filter(|name| name.contains('/') || name.to_lowercase().ends_with(".toml"))
    {
        return toml_file::read(Path::new(path));
    }
    let own = etcetera::choose_base_strategy()
        .ok()
        .map(|folders| folders.config_dir().join("slurmtop/sites"));
    let folders = own.into_iter().chain([PathBuf::from("/etc/slurmtop/sites")]);
    let files = folders
        .filter_map(|folder| fs::read_dir(folder).ok())
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let mut sites: Vec<(String, Site)> = Vec::new();
    for path in files.filter(|path| path.extension().is_some_and(|extension| extension == "toml")) {
        sites.push((
            path.file_stem().unwrap_or_default().display().to_string(),
            toml_file::read(&path)?,
        ));
    }
    for (name, text) in BUILT_IN {
        sites.push(((*name).to_owned(), toml::from_str(text)?));
    }
    let chosen = sites.iter().find(|(name, site)| {
        named.map_or_else(|| site.clusters.iter().any(|own| own == cluster), |named| named == name)
    });
    match (chosen, named) {
        (Some((_, site)), _) => Ok(site.clone()),
        (None, Some(named)) => Err(anyhow!(
            "there is no site profile {named:?}{}",
            did_you_mean(named, sites.iter().map(|(name, _)| name.as_str()))
        )),
        (None, None) => Ok(Site::default()),
    }
}
