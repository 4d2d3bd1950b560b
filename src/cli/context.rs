//! What every subcommand starts from: the configuration, and a source of answers.

use std::env;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use tokio::task::JoinSet;

use super::args::GlobalArgs;
use crate::config::Config;
use crate::insight::facts::{Depth, Facts, Lookup};
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::output::note;
use crate::poll::Timing;
use crate::scheduler::Query;
use crate::scheduler::slurm::Target;
use crate::source::{Live, Replay, Source};
use crate::store::{Store, Update};

pub struct Context {
    pub config: Config,
    pub source: Arc<Source>,
    pub json: bool,
}

impl Context {
    pub fn new(args: &GlobalArgs, target: Target) -> Result<Self> {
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
        let config = Config::load(args.config.as_deref())?;
        let source = match &args.replay {
            Some(folder) => Source::replay(Replay::open(folder)?),
            None if args.demo => Source::replay(Replay::demo()?),
            None => {
                let target = Target { cluster: cluster(args)?, ..target };
                Source::live(
                    Live::new(config.commands.clone(), config.command_timeout, target)?,
                    args.record.as_deref(),
                )?
            }
        };
        Ok(Self { config, source: Arc::new(source), json: args.json })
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

    /// Works out an answer, fetching whatever it turns out to need.
    pub async fn answer<T>(&self, store: &mut Store, work_out: impl Fn(&Facts<'_>) -> T) -> T {
        let source = &self.source;
        source.clock.skip_sleeps();
        loop {
            let facts =
                Facts::new(store, &source.user, source.clock.now(), source.zone, Depth::Full);
            let answer = work_out(&facts);
            let missing: Vec<Query> =
                facts.asked().into_iter().filter(|query| store.reading(query).is_none()).collect();
            if missing.is_empty() {
                return answer;
            }
            self.fetch(store, missing).await;
        }
    }

    /// The rows of a job, from the queue or else from accounting. There is at least one.
    pub async fn find(&self, store: &mut Store, id: &JobId) -> Result<Vec<Job>> {
        let find = |facts: &Facts<'_>| match facts.find(id) {
            Lookup::Found(rows) => Ok(rows),
            Lookup::Unknown => Err(anyhow!("there is no job {id}, in the queue or in accounting")),
            Lookup::Unavailable(why)
                if facts.store.reading(&Query::Record(id.clone())).is_some() =>
            {
                Err(anyhow!("job {id} is not in the queue, and accounting cannot be asked: {why}"))
            }
            Lookup::Unavailable(why) => Err(anyhow!("cannot look for job {id}: {why}")),
        };
        self.answer(store, find).await
    }

    /// Asks each query once, all at the same time.
    pub async fn fetch(&self, store: &mut Store, queries: impl IntoIterator<Item = Query>) {
        // A recording is then read at its first moment, however long the reading takes.
        self.source.clock.skip_sleeps();
        let mut calls = JoinSet::new();
        for query in queries {
            let source = Arc::clone(&self.source);
            calls.spawn(async move {
                Update { answered: source.ask(&query).await, query, fresh_for: None }
            });
        }
        calls.join_all().await.into_iter().for_each(|update| store.apply(update));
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
