//! What every subcommand starts from: the configuration, and a source of answers.

use std::env;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::options::GlobalArgs;
use crate::config::Config;
use crate::output::note;
use crate::query::schedule::Timing;
use crate::scheduler::slurm::Target;
use crate::source::{Live, Recording, Replay, Source};
use crate::submit::Launcher;

pub struct Context {
    pub config: Config,
    pub source: Arc<Source>,
    pub json: bool,
    site: Option<String>,
}

impl Context {
    /// `check` may find the live cluster wanting, before a recording is begun.
    pub fn new(args: &GlobalArgs, target: Target, check: fn(&Live) -> Result<()>) -> Result<Self> {
        // clap does not see a conflict between options on either side of a subcommand.
        let given = [("--demo", args.demo), ("--replay", args.replay.is_some())];
        let live_only =
            [("--record", args.record.is_some()), ("--clusters", args.clusters.is_some())];
        if let Some((first, _)) = given.iter().find(|(_, given)| *given) {
            let other =
                given.iter().chain(&live_only).find(|(name, given)| *given && name != first);
            ensure!(
                other.is_none(),
                "{first} cannot be used with {}",
                other.map_or("", |(name, _)| name)
            );
        }
        ensure!(!args.redact || args.record.is_some(), "--redact needs --record DIR");
        let config = Config::load(args.config.as_deref())?;
        let source = match &args.replay {
            Some(folder) => Source::replay(Replay::open(folder)?),
            None if args.demo => Source::replay(Replay::demo()?),
            None => {
                let target = Target { cluster: cluster(args)?, ..target };
                let live = Live::new(&config, target);
                check(&live)?;
                let folder = args.record.as_deref();
                Source::live(
                    live,
                    folder.map(|folder| Recording { folder, redacted: args.redact }),
                )?
            }
        };
        Ok(Self { config, source: Arc::new(source), json: args.json, site: args.site.clone() })
    }

    pub fn timing(&self, asked: Option<Duration>) -> Timing {
        let floor = self.config.floor();
        if asked.is_some_and(|asked| asked < floor) {
            note(&format!(
                "the interval is raised to {}s, the min_interval here",
                floor.as_secs_f64()
            ));
        }
        Timing { interval: asked.unwrap_or(self.config.interval).max(floor), floor }
    }

    pub fn launcher(&self) -> Launcher {
        Launcher::new(Arc::clone(&self.source), self.site.clone(), self.config.max_gpu_hours)
    }
}

/// `sacct` ignores `SLURM_CLUSTERS`, so the variable is turned into an option for every command.
fn cluster(args: &GlobalArgs) -> Result<Option<String>> {
    let from_environment = || env::var("SLURM_CLUSTERS").ok().filter(|name| !name.is_empty());
    let Some(name) = args.clusters.clone().or_else(from_environment) else {
        return Ok(None);
    };
    ensure!(
        !name.is_empty() && name != "all" && !name.contains(','),
        "cannot show the clusters {name:?}: slurmtop shows one at a time; name it with -M"
    );
    Ok(Some(name))
}
