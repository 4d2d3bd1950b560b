//! The way from a cluster's name to a session with it, which may lead through a login.

use anyhow::{Context as _, Result, bail};

use super::args::{Cli, Command};
use super::context::Context;
use super::filter::FilterArgs;
use crate::config::Config;
use crate::host::link::wire::Message;
use crate::host::link::{Destination, Link, LoginFailure, LoginObstacle, Way};
use crate::host::relayed;
use crate::model::place::Place;
use crate::output::note;
use crate::plan::dask::Manager;
use crate::query::schedule::Timing;
use crate::query::{Failure, FailureKind};
use crate::scheduler::slurm::Target;
use crate::session::Session;
use crate::source::remote::{Greeting, OPEN, Opening};
use crate::source::{Live, Recording, Replay, Source};

/// The user pressed Ctrl-C at one of ssh's prompts.
#[derive(Debug, thiserror::Error)]
#[error("the login was interrupted")]
pub struct Interrupted;

/// One cluster of a command. Making it begins the login, so that several go on side by side.
pub struct Door<'a> {
    cli: &'a Cli,
    config: &'a Config,
    pub place: Place,
    pub link: Option<Link>,
    pub is_one_of_several: bool,
}

impl<'a> Door<'a> {
    pub fn to(place: Place, cli: &'a Cli, config: &'a Config) -> Self {
        let link = place.remote_host().map(|host| {
            Link::to(Destination {
                host: host.to_owned(),
                program: config.hosts.get(host).program,
                deadline: config.command_timeout,
                opening: Message::new(0, OPEN, &opening(&place, cli, config)),
            })
        });
        Self { cli, config, place, link, is_one_of_several: false }
    }

    pub fn config(&self) -> &'a Config {
        self.config
    }

    /// Whether the command prints JSON.
    pub fn prints_json(&self) -> bool {
        self.cli.global.json
    }

    /// Opens the session. It fails if the first login does.
    pub async fn enter(&self) -> Result<Context> {
        let Some(link) = &self.link else { return self.context(None) };
        match link.first_login().await {
            Ok(way) => self.context(Some((link, way))),
            Err(LoginFailure { obstacle: LoginObstacle::Interrupted, .. }) => bail!(Interrupted),
            Err(LoginFailure { obstacle, message }) => {
                let kind = if obstacle == LoginObstacle::Network {
                    FailureKind::Outage
                } else {
                    FailureKind::Setup
                };
                bail!(Failure { kind, message })
            }
        }
    }

    /// Opens the session once a login works, however long that takes.
    pub async fn enter_in_time(&self) -> Result<Context> {
        let Some(link) = &self.link else { return self.context(None) };
        self.context(Some((link, link.until_up().await)))
    }

    fn context(&self, login: Option<(&Link, Way)>) -> Result<Context> {
        let Self { cli, config, place, .. } = self;
        let args = &cli.global;
        let needs = Needs::of(cli);
        let recording =
            args.record.as_deref().map(|folder| Recording { folder, redacted: args.redact });
        let mut greeting = None;
        let mut source = if let Some((link, way)) = login {
            let read = Greeting::read(&way.greeting)
                .with_context(|| format!("cannot read what slurmtop on {place} opened with"))?;
            Source::remote(link.clone(), greeting.insert(read), recording)?
        } else if let Some(folder) = &args.replay {
            Source::replay(Replay::open(folder)?)
        } else if args.demo {
            Source::replay(Replay::demo()?)
        } else {
            let target = Target {
                cluster: place.cluster.clone(),
                hidden_partitions: needs.hidden_partitions,
                ..Target::default()
            };
            Source::live(Live::new(config, target), recording)?
        };
        if needs.slurm {
            source.require(Manager::Slurm)?;
        }
        if self.is_one_of_several {
            source.name = Some(place.to_string().into());
        }
        let session = Session::new(source, timing(cli, config, greeting.as_ref()), config.patience)
            .warning_with(note);
        let session = if cli.only_looks() { session.for_display() } else { session };
        Ok(Context::new(cli, (*config).clone(), place.clone(), session))
    }
}

/// What the far side needs of this command's options and of the user's settings.
pub fn opening(place: &Place, cli: &Cli, config: &Config) -> Opening {
    let host = config.hosts.get(place.remote_host().unwrap_or_default());
    Opening {
        cluster: place.cluster.clone(),
        hidden_partitions: Needs::of(cli).hidden_partitions,
        site: cli.global.site.clone(),
        folder: cli.global.folder.clone().or(host.folder),
        patterns: config.patterns.iter().map(|pattern| pattern.text().to_owned()).collect(),
        max_gpu_hours: config.max_gpu_hours,
    }
}

/// Decides how often to poll. A remote site's floor holds as a local one does, and so does its
/// interval unless the user has chosen one.
fn timing(cli: &Cli, config: &Config, site: Option<&Greeting>) -> Timing {
    let floor = config.floor().max(site.map(|site| site.floor).unwrap_or_default());
    let usual = match site {
        Some(site) if !config.is_interval_chosen => site.interval,
        _ => config.interval,
    };
    let asked = cli.watch().interval;
    if asked.is_some_and(|asked| asked < floor) && relayed::get().is_none() {
        note(&format!("the interval is raised to {}s, the min_interval here", floor.as_secs_f64()));
    }
    // A replay costs nobody anything.
    let is_replay = cli.global.demo || cli.global.replay.is_some();
    Timing {
        interval: asked.unwrap_or(usual).max(floor),
        floor,
        is_floor_set: config.configured_floor().is_some()
            || site.is_some_and(|site| site.is_floor_set),
        keeps_interval: asked.is_some() || config.is_interval_chosen || is_replay,
    }
}

/// What a subcommand needs of the cluster.
struct Needs {
    /// Whether it is of no use without Slurm's commands.
    slurm: bool,
    hidden_partitions: bool,
}

impl Needs {
    fn of(cli: &Cli) -> Self {
        let hidden_partitions = match &cli.command {
            Some(
                Command::Free(_)
                | Command::Check(_)
                | Command::Submit(_)
                | Command::Sweep(_)
                | Command::Pipeline(_)
                | Command::Retry(_)
                | Command::Open(_)
                | Command::Publish { .. }
                | Command::PythonBridge,
            ) => true,
            _ => cli.filter().is_some_and(FilterArgs::wants_hidden_partitions),
        };
        // The bridge also serves Dask on OAR, and `doctor` says itself what is missing.
        let slurm = !matches!(
            cli.command,
            Some(Command::PythonBridge | Command::Dask(_) | Command::Doctor)
        );
        Self { slurm, hidden_partitions }
    }
}
