//! Finds the site profile: the one that is named, or else the one for this cluster.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{toml_file, user_folder};
use crate::launch::site::{BUILT_IN, Site};
use crate::model::error::{BadRequest, bad_request};
use crate::text::did_you_mean;

const SYSTEM_FOLDER: &str = "/etc/slurmtop/sites";

struct NamedSite {
    name: String,
    site: Site,
}

/// Finds the profile to launch with. `named` is a profile's name, or the path of its file.
pub fn choose(named: Option<&str>, cluster: &str) -> Result<Site> {
    if let Some(path) = named
        && (path.contains('/') || path.to_lowercase().ends_with(".toml"))
    {
        return Ok(toml_file::read_for_option(Path::new(path), "site")?);
    }
    Ok(pick(&all_profiles()?, named, cluster)?)
}

fn pick(profiles: &[NamedSite], named: Option<&str>, cluster: &str) -> Result<Site, BadRequest> {
    let Some(name) = named else {
        let mut sites = profiles.iter().map(|profile| &profile.site);
        let own = sites.find(|site| site.clusters.iter().any(|name| name == cluster));
        return Ok(own.cloned().unwrap_or_default());
    };
    if let Some(profile) = profiles.iter().find(|profile| profile.name == name) {
        return Ok(profile.site.clone());
    }
    let hint = did_you_mean(name, profiles.iter().map(|profile| profile.name.as_str()));
    Err(bad_request!("there is no site profile {name:?}{hint}").of_option("site"))
}

/// Reads the user's profiles, then the system's, then those built in. The first that suits is used.
fn all_profiles() -> Result<Vec<NamedSite>, BadRequest> {
    let mut profiles = match user_folder() {
        Some(folder) => profiles_in(&folder.join("sites"))?,
        None => Vec::new(),
    };
    profiles.extend(profiles_in(Path::new(SYSTEM_FOLDER))?);
    profiles.extend(built_in()?);
    Ok(profiles)
}

fn profiles_in(folder: &Path) -> Result<Vec<NamedSite>, BadRequest> {
    let mut profiles = Vec::new();
    let mut paths = files_in(folder);
    // The same profile must win everywhere, if two of them name one cluster.
    paths.sort();
    for path in paths {
        if path.extension().is_some_and(|extension| extension == "toml") {
            let name = path.file_stem().unwrap_or_default().display().to_string();
            profiles.push(NamedSite { name, site: toml_file::read(&path)? });
        }
    }
    Ok(profiles)
}

/// Lists a folder that need not exist.
fn files_in(folder: &Path) -> Vec<PathBuf> {
    match fs::read_dir(folder) {
        Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
        Err(error) => {
            log::debug!("no site profiles are read from {}: {error}", folder.display());
            Vec::new()
        }
    }
}

fn built_in() -> Result<Vec<NamedSite>, BadRequest> {
    let mut profiles = Vec::new();
    for &(name, text) in BUILT_IN {
        let site = toml_file::parse(&format!("assets/sites/{name}.toml"), text)?;
        profiles.push(NamedSite { name: name.to_owned(), site });
    }
    Ok(profiles)
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;
    use crate::model::error::FilePlace;
    use crate::model::request::Constraint;
    use crate::scheduler::slurm::directives::Directives;

    #[test]
    fn every_built_in_profile_parses() {
        let profiles = built_in().unwrap();
        assert!(profiles.iter().any(|profile| profile.name == "jean-zay"));
        for NamedSite { name, site } in profiles {
            for directive in &site.directives {
                assert_eq!(Directives::extra(directive), Ok(vec![directive.clone()]), "{name}");
            }
            for constraint in site.accounts.iter().filter_map(|own| own.constraint.as_ref()) {
                assert!(constraint.parse::<Constraint>().is_ok(), "{name}: {constraint}");
            }
        }
    }

    #[test]
    fn of_two_profiles_for_one_cluster_the_first_by_name_is_used() {
        let folder = TempDir::new().unwrap();
        // A folder is listed in an order of its own, which so many names are sure to show.
        for number in (10..30).chain(0..10) {
            let text = format!("clusters = ['lab']\ndirectives = ['--comment={number}']");
            fs::write(folder.path().join(format!("{number:02}.toml")), text).unwrap();
        }
        let site = pick(&profiles_in(folder.path()).unwrap(), None, "lab").unwrap();
        assert_eq!(site.directives, ["--comment=0"]);
    }

    #[test]
    fn an_unknown_site_blames_the_option() {
        let message = "there is no site profile \"jean-zai\" (did you mean \"jean-zay\"?)";
        assert_eq!(
            pick(&built_in().unwrap(), Some("jean-zai"), "lab").unwrap_err(),
            BadRequest::from(message).of_option("site")
        );
    }

    #[test]
    fn a_profile_that_is_not_there_blames_the_option() {
        let folder = TempDir::new().unwrap();
        let error = choose(folder.path().join("absent.toml").to_str(), "lab").unwrap_err();
        assert_eq!(error.downcast::<BadRequest>().unwrap().option.as_deref(), Some("site"));
    }

    #[test]
    fn a_fault_in_a_profile_blames_its_line() {
        let folder = TempDir::new().unwrap();
        let file = folder.path().join("lab.toml");
        fs::write(&file, "clusters = ['lab']\nmax_gpus = 'many'").unwrap();
        let problem: BadRequest = choose(file.to_str(), "lab").unwrap_err().downcast().unwrap();
        assert_eq!(profiles_in(folder.path()).err().as_ref(), Some(&problem));
        assert_eq!((problem.option, problem.place), (None, Some(FilePlace { file, line: 2 })));
    }
}
