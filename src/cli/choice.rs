//! Finds the jobs that an action names by id, by run or by filter.

use std::slice;

use anyhow::{Result, bail};

use super::context::Context;
use super::filter::{FilterArgs, NameMatchArg};
use crate::insight::questions;
use crate::model::error::bad_request;
use crate::model::fate::RowIndex;
use crate::model::filter::{Filter, Owner};
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::output::note;
use crate::query::Failure;
use crate::query::readings::Readings;
use crate::session::questions::{Subject, narrow};

/// The jobs that a command line chooses, those that have just ended included.
#[derive(Default)]
pub struct Choice {
    pub jobs: Vec<Job>,
    /// The ids that the user typed.
    pub named: Vec<JobId>,
    /// Those of them that the queue lacks.
    pub unknown: Vec<JobId>,
    pub runs: Vec<String>,
    /// A run was given by its name or as `last`, and may be another than was meant.
    pub has_alias: bool,
    /// Some rows of the queue could not be read.
    is_partial: bool,
}

impl Choice {
    /// Finds the jobs that `words` and `args` choose. `verb` is for the message if neither does.
    pub async fn of(
        context: &Context,
        verb: &str,
        words: &[String],
        args: &FilterArgs,
    ) -> Result<Self> {
        let mut runs = Vec::new();
        let mut ids = Vec::new();
        let mut has_alias = false;
        for word in words {
            // A list of ids, such as `12,13`.
            if word.contains(',') && word.starts_with(|c: char| c.is_ascii_digit()) {
                ids.push(word.clone());
                continue;
            }
            let meaning = context.meaning(word.trim()).await?;
            has_alias |= meaning.alias.is_some();
            match meaning.subject {
                Subject::Job(_) => ids.push(word.clone()),
                Subject::Run(id) => runs.push(id),
            }
        }
        if let Some(word) = &args.run {
            runs.push(context.run_id(word).await.map_err(|error| error.of_option("run"))?);
        }
        let filter = args.to_filter_with(NameMatchArg::Whole, &ids)?;
        let named = filter.ids.clone();
        if runs.is_empty() && !filter.narrows() && filter.owner == Owner::Unspecified {
            bail!(bad_request!(
                "name the jobs to {verb}, by id or with a filter; --me is all of yours"
            ));
        }
        let mut filters = Vec::new();
        for run in &runs {
            filters.push(of_run(context, run, &filter).await?);
        }
        if runs.is_empty() || !named.is_empty() {
            filters.push(filter);
        }
        let matches = context.session.ask(|readings| Self::matching(&filters, readings)).await?;
        Ok(Self { named, runs, has_alias, ..matches })
    }

    fn matching(filters: &[Filter], readings: &Readings<'_>) -> Result<Self, Failure> {
        let mut choice = Self::default();
        for filter in filters {
            let matching = questions::matching(filter, readings)?;
            let earlier = RowIndex::of(&choice.jobs);
            let new = |job: &Job| Some(Job { id: earlier.lacks(job)?, ..job.clone() });
            let new: Vec<Job> = matching.rows().into_iter().filter_map(new).collect();
            choice.jobs.extend(new);
            let queue = matching.listing();
            choice.is_partial |= queue.broken_rows > 0;
            if filter.run.is_none() {
                let is_queued = |id: &JobId| {
                    queue.rows.iter().any(|job| job.named_by(slice::from_ref(id)).is_some())
                };
                choice.unknown.extend(filter.ids.iter().filter(|id| !is_queued(id)).cloned());
            }
        }
        Ok(choice)
    }

    /// Says what was not found, and tells whether all was.
    pub fn note_misses(&self) -> bool {
        for id in &self.unknown {
            note(&format!("there is no job {id} in the queue"));
        }
        if self.is_partial {
            note("some rows from squeue could not be read, so jobs may have been missed");
        }
        self.unknown.is_empty() && !self.is_partial
    }
}

async fn of_run(context: &Context, id: &str, filter: &Filter) -> Result<Filter> {
    let status = context.session.run_status(id).await?;
    if let Some(writer) = &status.run.busy
        && status.run.dask.is_none()
    {
        note(&format!("{writer} is still submitting run {id}; stop it, or it will send more jobs"));
    }
    Ok(narrow(filter.clone(), &status)?)
}
