//! The options that choose jobs, and their translation into a `Filter`.

use anyhow::{Result, anyhow, ensure};
use clap::Args;

use crate::model::error::BadRequest;
use crate::model::filter::{Filter, NamePattern, Owner, States};
use crate::model::state::JobState;
use crate::text::did_you_mean;

#[derive(Debug, Args)]
#[command(next_help_heading = "Choosing jobs (each takes a comma list)")]
pub struct FilterArgs {
    /// Names that contain this text, in any case; with * or ?, a pattern for the whole name
    #[arg(short, long, value_name = "TEXT")]
    name: Vec<String>,
    /// Compare whole names, exactly
    #[arg(long, requires = "name")]
    exact: bool,
    /// These users' jobs
    #[arg(short, long, value_name = "USER")]
    user: Vec<String>,
    /// Your own jobs (the default, unless --all, --user or --jobs is given)
    #[arg(long, conflicts_with = "user")]
    me: bool,
    /// Everyone's jobs, and hidden partitions too
    #[arg(short, long, conflicts_with_all = ["user", "me"])]
    all: bool,
    /// Jobs in these partitions
    #[arg(short, long, value_name = "NAME")]
    partition: Vec<String>,
    /// Jobs in these states, such as R,PD or FAILED; "all" includes those that just ended
    #[arg(short = 't', long, value_name = "STATE")]
    states: Vec<String>,
    /// Jobs charged to these accounts
    #[arg(short = 'A', long, value_name = "NAME")]
    account: Vec<String>,
    /// Jobs with these qualities of service
    #[arg(short, long, value_name = "NAME")]
    qos: Vec<String>,
    /// These jobs, such as 123, 123_4, 123_[1-9] or 123+1
    #[arg(short, long, value_name = "ID")]
    jobs: Vec<String>,
    /// Jobs on these nodes, such as gpu[01-04]
    #[arg(short = 'w', long, value_name = "NODES")]
    nodelist: Vec<String>,
    /// The jobs of this run
    #[arg(long, conflicts_with_all = ["jobs", "user", "all"])]
    pub run: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Names {
    Loose,
    /// Whole names or patterns, so that `run1` never means `run10`.
    Whole,
}

impl FilterArgs {
    /// Like `sinfo`, hidden partitions show only when they are asked for.
    pub fn wants_hidden_partitions(&self) -> bool {
        self.all || !self.partition.is_empty()
    }

    pub fn to_filter(&self) -> Result<Filter> {
        self.to_filter_with(Names::Loose, &[])
    }

    /// `more_ids` count as if they had been given to `--jobs`.
    pub fn to_filter_with(&self, names: Names, more_ids: &[String]) -> Result<Filter> {
        let ids = [list("--jobs", &self.jobs)?, list("a job id", more_ids)?].concat();
        let ids: Vec<_> = ids.iter().map(|id| id.parse()).collect::<Result<_, BadRequest>>()?;
        let users = list("--user", &self.user)?;
        let nodes =
            Some(list("--nodelist", &self.nodelist)?.join(",")).filter(|nodes| !nodes.is_empty());
        Ok(Filter {
            owner: if !users.is_empty() {
                Owner::Users(users)
            } else if self.me {
                Owner::Me
            } else if self.all || !ids.is_empty() {
                Owner::Everyone
            } else {
                Owner::Unspecified
            },
            names: self.names(names)?,
            partitions: list("--partition", &self.partition)?,
            states: states(&list("--states", &self.states)?)?,
            accounts: list("--account", &self.account)?,
            qos: list("--qos", &self.qos)?,
            ids,
            of_a_run: false,
            nodes: nodes
                .map(|nodes| nodes.parse())
                .transpose()
                .map_err(|problem| anyhow!("--nodelist: {problem}"))?,
        })
    }

    fn names(&self, mode: Names) -> Result<Vec<NamePattern>> {
        let is_exact =
            |text: &str| self.exact || (mode == Names::Whole && !text.contains(['*', '?']));
        let pattern = |text: &str| {
            if is_exact(text) { NamePattern::exact(text) } else { NamePattern::loose(text) }
        };
        let mut names = Vec::new();
        for value in &self.name {
            let pieces: Vec<&str> = value.split(',').filter(|piece| !piece.is_empty()).collect();
            ensure!(!pieces.is_empty(), "--name is empty");
            // A name may hold commas itself.
            names.extend(
                (value.contains(',') && is_exact(value)).then(|| NamePattern::exact(value)),
            );
            names.extend(pieces.into_iter().map(pattern));
        }
        Ok(names)
    }
}

/// Splits each value at the commas outside brackets. An empty value is refused: it is usually an
/// unset shell variable, and would widen the filter to everything.
fn list(option: &str, values: &[String]) -> Result<Vec<String>> {
    let mut items = Vec::new();
    for value in values {
        let mut inside = false;
        let pieces = value.split(|c| {
            inside = (inside || c == '[') && c != ']';
            c == ',' && !inside
        });
        let before = items.len();
        items.extend(pieces.map(str::trim).filter(|piece| !piece.is_empty()).map(str::to_owned));
        ensure!(items.len() > before, "{option} is empty");
    }
    Ok(items)
}

fn states(names: &[String]) -> Result<States> {
    if names.is_empty() {
        return Ok(States::Unspecified);
    }
    if names.iter().any(|name| name.eq_ignore_ascii_case("all")) {
        return Ok(States::All);
    }
    let state = |name: &String| {
        JobState::named(name).ok_or_else(|| {
            anyhow!(
                "--states: {name:?} is not a job state{}",
                did_you_mean(name, JobState::KNOWN.iter().map(JobState::word))
            )
        })
    };
    names.iter().map(state).collect::<Result<_>>().map(States::Only)
}
