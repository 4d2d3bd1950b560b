//! What has the user launched, and where does it stand?

use super::Finding;
use crate::insight::run::{self, RunStatus};
use crate::model::filter::Scope;
use crate::query::readings::Readings;
use crate::query::{Failure, Local, NoAnswer, Query};

/// A run's id, with where it stands or why that cannot be told.
pub type ListedRun = (String, Result<RunStatus, NoAnswer>);

/// Where each job of one run stands.
pub fn run(id: &str, readings: &Readings<'_>) -> Result<RunStatus, NoAnswer> {
    run::status(run::load(id, readings)?, readings)
}

/// The ids of all the user's runs, the newest first.
pub fn run_ids<'a>(readings: &Readings<'a>) -> &'a [String] {
    readings.need::<Vec<String>>(Query::Local(Local::Runs)).map_or(&[], Vec::as_slice)
}

/// The latest runs, the newest first. Each may cost a call to accounting.
pub fn runs(most: usize, readings: &Readings<'_>) -> Result<Finding<Vec<ListedRun>>, Failure> {
    let ids = run_ids(readings);
    let listed = ids.iter().take(most).map(|id| (id.clone(), run(id, readings))).collect();
    if let Some(failure) = readings.store.error(&Query::Jobs(Scope::Mine)) {
        return Err(failure.clone().about("cannot list the runs"));
    }
    let mut warnings = Vec::new();
    if ids.len() > most {
        warnings.push(format!(
            "showing the latest {most} of {} runs; --all lists every one",
            ids.len()
        ));
    }
    Ok(Finding { value: listed, warnings })
}
