//! What every subcommand starts from: the configuration, and a session.

use std::cell::RefCell;
use std::io;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use super::args::Cli;
use super::filter::FilterArgs;
use crate::config::Config;
use crate::insight::questions::Finding;
use crate::model::error::bad_request;
use crate::model::filter::Filter;
use crate::model::id::JobId;
use crate::model::place::Place;
use crate::model::units::brief;
use crate::output::json::{self, Dated, Time};
use crate::output::note;
use crate::query::NoAnswer;
use crate::session::Session;
use crate::session::questions::{LatestOf, Meaning, Subject, narrow};
use crate::source::OldestReading;
use crate::submit::Launcher;

/// The configuration, and the session with one cluster.
pub struct Context {
    pub config: Config,
    pub session: Session,
    pub json: bool,
    pub place: Place,
    site: Option<String>,
    /// Where a listing goes that is to be merged with those of other clusters.
    kept: Option<RefCell<Option<Value>>>,
}

impl Context {
    pub fn new(cli: &Cli, config: Config, place: Place, session: Session) -> Self {
        Self {
            config,
            session,
            json: cli.global.json,
            place,
            site: cli.global.site.clone(),
            kept: None,
        }
    }

    /// Makes `print_json` keep its answer, for `kept_json`.
    pub fn keeping_json(self) -> Self {
        Self { kept: Some(RefCell::default()), ..self }
    }

    pub fn kept_json(self) -> Option<Value> {
        self.kept?.into_inner()
    }

    /// Prints an answer as JSON, with the time at which Slurm gave the oldest part of it.
    pub fn print_json(&self, body: &impl Serialize) -> io::Result<()> {
        let read_time = self.session.oldest_reading().map(|oldest| Time(oldest.time));
        let dated = Dated { body, read_time };
        let Some(kept) = &self.kept else { return json::print(&dated) };
        kept.replace(Some(serde_json::to_value(dated)?));
        Ok(())
    }

    /// Says so, if the floor has made an answer in text older than it looks.
    pub fn note_age(&self) {
        let timing = self.session.timing();
        if timing.is_floor_set
            && let Some(OldestReading { age, .. }) = self.session.oldest_reading()
            && age.as_secs() > 0
            && !self.json
        {
            note(&format!(
                "this was read {} ago; min_interval is {} here",
                brief(age),
                brief(timing.floor)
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
    pub async fn subject(&self, word: Option<&str>, among: LatestOf) -> Result<Subject, NoAnswer> {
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
