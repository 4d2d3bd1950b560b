//! The options that choose jobs, and their translation into a `Filter`.

use clap::Args;

use crate::model::error::{BadRequest, bad_request};
use crate::model::filter::{Filter, NamePattern, Owner, States};
use crate::model::hostlist::Hostlist;
use crate::model::id::JobId;
use crate::model::state::JobState;
use crate::text::did_you_mean;

/// The options that choose jobs.
#[derive(Debug, Default, Args)]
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
    pub jobs: Vec<String>,
    /// Jobs on these nodes, such as gpu[01-04]
    #[arg(short = 'w', long, value_name = "NODES")]
    nodelist: Vec<String>,
    /// The jobs of this run: its id, its name, or `last`
    #[arg(long, conflicts_with_all = ["jobs", "user", "all"])]
    pub run: Option<String>,
}

/// How `--name` compares, unless `--exact` is given.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NameMatchArg {
    Loose,
    /// Whole names or patterns, so that `run1` never means `run10`.
    Whole,
}

impl FilterArgs {
    /// Like `sinfo`, hidden partitions show only when they are asked for.
    pub fn wants_hidden_partitions(&self) -> bool {
        self.all || !self.partition.is_empty()
    }

    pub fn to_filter(&self) -> Result<Filter, BadRequest> {
        self.to_filter_with(NameMatchArg::Loose, &[])
    }

    /// `more_ids` count as if they had been given to `--jobs`.
    pub fn to_filter_with(
        &self,
        names: NameMatchArg,
        more_ids: &[String],
    ) -> Result<Filter, BadRequest> {
        let mut ids =
            job_ids(&list("jobs", &self.jobs)?).map_err(|problem| problem.of_option("jobs"))?;
        ids.extend(job_ids(&items(more_ids).ok_or("a job id is empty")?)?);
        Ok(Filter {
            owner: self.owner(&ids)?,
            names: self.names(names)?,
            partitions: list("partition", &self.partition)?,
            states: states(&list("states", &self.states)?)?,
            accounts: list("account", &self.account)?,
            qos: list("qos", &self.qos)?,
            ids,
            run: None,
            nodes: self.nodes()?,
        })
    }

    fn owner(&self, ids: &[JobId]) -> Result<Owner, BadRequest> {
        let users = list("user", &self.user)?;
        Ok(if !users.is_empty() {
            Owner::Users(users)
        } else if self.me {
            Owner::Me
        } else if self.all || !ids.is_empty() {
            Owner::Everyone
        } else {
            Owner::Unspecified
        })
    }

    fn nodes(&self) -> Result<Option<Hostlist>, BadRequest> {
        if self.nodelist.is_empty() {
            return Ok(None);
        }
        let nodes = list("nodelist", &self.nodelist)?.join(",").parse::<Hostlist>();
        Ok(Some(nodes.map_err(|problem| problem.about("--nodelist").of_option("nodelist"))?))
    }

    fn names(&self, mode: NameMatchArg) -> Result<Vec<NamePattern>, BadRequest> {
        let is_exact =
            |text: &str| self.exact || (mode == NameMatchArg::Whole && !text.contains(['*', '?']));
        let pattern = |text: &str| {
            if is_exact(text) { NamePattern::exact(text) } else { NamePattern::loose(text) }
        };
        let mut names = Vec::new();
        for value in &self.name {
            let pieces: Vec<&str> = value.split(',').filter(|piece| !piece.is_empty()).collect();
            if pieces.is_empty() {
                return Err(empty("name"));
            }
            if !value.contains(',') {
                names.push(pattern(value));
                continue;
            }
            // A name may hold commas itself.
            let whole =
                if value.contains(['*', '?']) { pattern(value) } else { NamePattern::exact(value) };
            names.extend(pieces.into_iter().map(|piece| pattern(piece).cut_from(whole.clone())));
            names.push(whole);
        }
        Ok(names)
    }
}

/// An empty value is usually an unset shell variable, and would widen the filter to everything.
fn empty(option: &str) -> BadRequest {
    bad_request!("--{option} is empty").of_option(option)
}

fn list(option: &str, values: &[String]) -> Result<Vec<String>, BadRequest> {
    items(values).ok_or_else(|| empty(option))
}

/// Splits each value at the commas outside brackets. `None` if any of them holds nothing.
fn items(values: &[String]) -> Option<Vec<String>> {
    let mut items = Vec::new();
    for value in values {
        let mut inside = false;
        let pieces = value.split(|c| {
            inside = (inside || c == '[') && c != ']';
            c == ',' && !inside
        });
        let before = items.len();
        items.extend(pieces.map(str::trim).filter(|piece| !piece.is_empty()).map(str::to_owned));
        if items.len() == before {
            return None;
        }
    }
    Some(items)
}

fn job_ids(texts: &[String]) -> Result<Vec<JobId>, BadRequest> {
    texts.iter().map(|text| text.parse()).collect()
}

fn states(names: &[String]) -> Result<States, BadRequest> {
    if names.is_empty() {
        return Ok(States::Unspecified);
    }
    if names.iter().any(|name| name.eq_ignore_ascii_case("all")) {
        return Ok(States::All);
    }
    let state = |name: &String| {
        JobState::named(name).ok_or_else(|| {
            let hint = did_you_mean(name, JobState::KNOWN.iter().map(JobState::word));
            bad_request!("--states: {name:?} is not a job state{hint}").of_option("states")
        })
    };
    names.iter().map(state).collect::<Result<_, _>>().map(States::Only)
}
