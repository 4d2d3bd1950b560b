//! What every subcommand starts from: the configuration, and a session.

use std::{env, io};

use anyhow::Result;
use serde::Serialize;

use super::args::{Cli, Command};
use super::filter::FilterArgs;
use super::options::GlobalArgs;
use crate::config::Config;
use crate::insight::questions::Finding;
use crate::model::error::{BadRequest, bad_request};
use crate::model::filter::Filter;
use crate::model::id::JobId;
use crate::model::units::brief;
use crate::output::json::{self, Dated, Time};
use crate::output::note;
use crate::plan::dask::Manager;
use crate::query::NoAnswer;
use crate::query::schedule::Timing;
use crate::scheduler::slurm::Target;
use crate::session::Session;
use crate::session::questions::{Among, Meaning, Subject, narrow};
use crate::source::{Live, Recording, Replay, Source};
use crate::submit::Launcher;

/// The configuration and the session of one run of the program.
pub struct Context {
    pub config: Config,
    pub session: Session,
    pub json: bool,
    site: Option<String>,
}

/// What a subcommand needs of the cluster.
pub struct Needs {
    /// Whether it is of no use without Slurm's commands.
    slurm: bool,
    hidden_partitions: bool,
}

impl Needs {
    pub fn of(cli: &Cli) -> Self {
        let hidden_partitions = match &cli.command {
            Some(
                Command::Free(_)
                | Command::Check(_)
                | Command::Submit(_)
                | Command::Sweep(_)
                | Command::Pipeline(_)
                | Command::Retry(_)
                | Command::Publish { .. }
                | Command::PythonBridge,
            ) => true,
            _ => cli.filter().is_some_and(FilterArgs::wants_hidden_partitions),
        };
        // The bridge also serves Dask on OAR, and `doctor` says itself what is missing.
        let slurm = !matches!(cli.command, Some(Command::PythonBridge | Command::Doctor));
        Self { slurm, hidden_partitions }
    }
}

impl Context {
    pub fn new(cli: &Cli, needs: Needs) -> Result<Self> {
        let args = &cli.global;
        refuse_conflicts(args)?;
        // A filter that is wrong is said to be so even where there is no cluster.
        if let Some(filter) = cli.filter() {
            filter.to_filter()?;
        }
        let config = Config::load(args.config.as_deref())?;
        let source = open_source(args, &config, &needs)?;
        let session =
            Session::new(source, timing(cli, &config), config.patience).warning_with(note);
        let session = if cli.only_looks() { session.for_display() } else { session };
        Ok(Self { config, session, json: args.json, site: args.site.clone() })
    }

    /// Prints an answer as JSON, with the time at which Slurm gave the oldest part of it.
    pub fn print_json(&self, body: &impl Serialize) -> io::Result<()> {
        let read_time = self.session.oldest_reading().map(|(time, _)| Time(time));
        json::print(&Dated { body, read_time })
    }

    /// Says so, if the floor has made an answer in text older than it looks.
    pub fn note_age(&self) {
        if let Some(floor) = self.config.set_floor()
            && let Some((_, age)) = self.session.oldest_reading()
            && age.as_secs() > 0
            && !self.json
        {
            note(&format!(
                "this was read {} ago; min_interval is {} here",
                brief(age),
                brief(floor)
            ));
        }
    }

    pub fn launcher(&self) -> Launcher {
        Launcher::new(self.session.clone(), self.site.clone(), self.config.max_gpu_hours)
    }

    /// What a typed word stands for. If it is `last` or a name, this says which run that is.
    pub async fn meaning(&self, word: &str) -> Result<Meaning, NoAnswer> {
        let meaning = self.session.meaning(word).await?;
        if let Some(alias) = &meaning.alias {
            note(&alias.to_string());
        }
        Ok(meaning)
    }

    /// What a typed word stands for, or with no word the user's latest job, which this then names.
    pub async fn subject(&self, word: Option<&str>, among: Among) -> Result<Subject, NoAnswer> {
        if let Some(word) = word {
            return Ok(self.meaning(word).await?.subject);
        }
        let latest = self.session.latest_job(among).await?;
        let id = JobId::whole(latest.value.id.base);
        note(&format!("taking job {id} ({}), your latest", latest.value.name));
        noted(latest);
        Ok(Subject::Job(id))
    }

    /// The id of the run that a typed word stands for.
    pub async fn run_id(&self, word: &str) -> Result<String, NoAnswer> {
        match self.meaning(word).await?.subject {
            Subject::Run(id) => Ok(id),
            Subject::Job(id) => {
                Err(bad_request!("there is no run {word:?}: {id} is a job's id").into())
            }
        }
    }

    /// The filter that the options describe. That of `--run` takes a look at the run.
    pub async fn filter(&self, args: &FilterArgs) -> Result<Filter> {
        let filter = args.to_filter()?;
        let Some(run) = &args.run else { return Ok(filter) };
        let run = self.run_id(run).await.map_err(|error| error.of_option("run"))?;
        let status = self.session.run_status(&run).await.map_err(|error| error.of_option("run"))?;
        Ok(narrow(filter, &status)?)
    }
}

/// Says a finding's warnings on standard error, and gives its value.
pub fn noted<T>(finding: Finding<T>) -> T {
    for warning in &finding.warnings {
        note(warning);
    }
    finding.value
}

/// clap does not see a conflict between options on either side of a subcommand.
pub fn refuse_conflicts(args: &GlobalArgs) -> Result<(), BadRequest> {
    let sources = [
        ("demo", args.demo),
        ("replay", args.replay.is_some()),
        ("record", args.record.is_some()),
        ("clusters", args.clusters.is_some()),
    ];
    let given: Vec<&str> =
        sources.iter().filter(|(_, is_given)| *is_given).map(|(name, _)| *name).collect();
    if let [first @ ("demo" | "replay"), second, ..] = given[..] {
        return Err(bad_request!("--{first} cannot be used with --{second}").of_option(second));
    }
    if args.redact && args.record.is_none() {
        return Err(bad_request!("--redact needs --record DIR").of_option("redact"));
    }
    Ok(())
}

fn open_source(args: &GlobalArgs, config: &Config, needs: &Needs) -> Result<Source> {
    if let Some(folder) = &args.replay {
        return Ok(Source::replay(Replay::open(folder)?));
    }
    if args.demo {
        return Ok(Source::replay(Replay::demo()?));
    }
    let target = Target {
        cluster: cluster(args)?,
        hidden_partitions: needs.hidden_partitions,
        ..Target::default()
    };
    let live = Live::new(config, target);
    if needs.slurm {
        live.require(Manager::Slurm)?;
    }
    let recording =
        args.record.as_deref().map(|folder| Recording { folder, redacted: args.redact });
    Source::live(live, recording)
}

fn timing(cli: &Cli, config: &Config) -> Timing {
    let floor = config.floor();
    let asked = cli.watch().interval;
    if asked.is_some_and(|asked| asked < floor) {
        note(&format!("the interval is raised to {}s, the min_interval here", floor.as_secs_f64()));
    }
    // A replay costs nobody anything.
    let is_replay = cli.global.demo || cli.global.replay.is_some();
    Timing {
        interval: asked.unwrap_or(config.interval).max(floor),
        floor,
        is_floor_set: config.set_floor().is_some(),
        keeps_interval: asked.is_some() || config.is_interval_chosen || is_replay,
    }
}

/// `sacct` ignores `SLURM_CLUSTERS`, so the variable is turned into an option for every command.
pub fn cluster(args: &GlobalArgs) -> Result<Option<String>, BadRequest> {
    let from_environment = || env::var("SLURM_CLUSTERS").ok().filter(|name| !name.is_empty());
    let Some(name) = args.clusters.clone().or_else(from_environment) else {
        return Ok(None);
    };
    if name.is_empty() || name == "all" || name.contains(',') {
        let problem = bad_request!(
            "cannot show the clusters {name:?}: slurmtop shows one at a time; name it with -M"
        );
        return Err(problem.of_option("clusters"));
    }
    Ok(Some(name))
}
