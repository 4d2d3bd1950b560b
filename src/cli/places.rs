//! Which clusters a command is for: those of `-H` and `-M`, or else those of the configuration.

use std::env;

use super::args::{Cli, Command};
use super::options::GlobalArgs;
use super::several::WhichClusters;
use crate::config::{Config, hosts};
use crate::host::{exec, relayed};
use crate::model::error::{BadRequest, bad_request};
use crate::model::place::{LOCAL, Place};
use crate::scheduler::slurm::Tool;

/// Lists the command's clusters: at least one, and none twice.
pub fn of(cli: &Cli, config: &Config) -> Result<Vec<Place>, BadRequest> {
    let args = &cli.global;
    if args.demo || args.replay.is_some() {
        return Ok(vec![Place::default()]);
    }
    let mut places = Vec::new();
    for host in hosts(cli, config)? {
        let is_here = host.as_deref().is_none_or(|host| host == LOCAL);
        for cluster in clusters(args, is_here)? {
            let place = Place { host: host.clone(), cluster };
            if !places.contains(&place) {
                places.push(place);
            }
        }
    }
    if args.folder.is_some() && places.iter().all(|place| place.remote_host().is_none()) {
        return Err(bad_request!(
            "--folder is for a host that -H names; here, change to the folder"
        )
        .of_option("folder"));
    }
    if args.record.is_some() && places.len() > 1 {
        return Err(bad_request!("a recording is of one cluster; {}", name_one(&places))
            .of_option("record"));
    }
    Ok(places)
}

/// Says how to choose among some clusters.
pub fn name_one(places: &[Place]) -> String {
    let options: Vec<String> = places.iter().map(Place::options).collect();
    format!("name it with {}", options.join(" or "))
}

fn hosts(cli: &Cli, config: &Config) -> Result<Vec<Option<String>>, BadRequest> {
    let named = &cli.global.host;
    let serves_this_machine = matches!(cli.command, Some(Command::PythonBridge));
    if serves_this_machine && !named.is_empty() {
        return Err(bad_request!("the Python package works on the cluster itself, not over ssh")
            .of_option("host"));
    }
    if !named.is_empty() {
        let names = named.iter().flat_map(|list| list.split(',')).map(str::trim);
        let checked = |name: &str| hosts::check_name(name).map(|()| Some(name.to_owned()));
        return names
            .map(checked)
            .collect::<Result<_, _>>()
            .map_err(|problem| problem.of_option("host"));
    }
    let usual = config.hosts.0.iter().filter(|(_, settings)| settings.default);
    let mut usual: Vec<Option<String>> = usual.map(|(name, _)| Some(name.clone())).collect();
    if usual.is_empty() || serves_this_machine || relayed::get().is_some() {
        return Ok(vec![None]);
    }
    if exec::locate(config.commands.path(Tool::Squeue)).is_some() {
        if cli.global.clusters.is_some() || cli.reach() == WhichClusters::One {
            return Ok(vec![None]);
        }
        usual.insert(0, Some(LOCAL.into()));
    }
    Ok(usual)
}

/// Lists the clusters of `-M`. `sacct` ignores `SLURM_CLUSTERS`, so on this machine the variable is
/// turned into that option.
fn clusters(args: &GlobalArgs, is_here: bool) -> Result<Vec<Option<String>>, BadRequest> {
    let from_environment = match env::var("SLURM_CLUSTERS") {
        Ok(list) if is_here && !list.is_empty() => Some(list),
        _ => None,
    };
    let Some(list) = args.clusters.clone().or(from_environment) else { return Ok(vec![None]) };
    let names: Vec<&str> = list.split(',').map(str::trim).collect();
    if names.iter().any(|name| name.is_empty() || *name == "all") {
        return Err(bad_request!(
            "cannot show the clusters {list:?}: name each one, as in -M north,south"
        )
        .of_option("clusters"));
    }
    Ok(names.into_iter().map(|name| Some(name.to_owned())).collect())
}
