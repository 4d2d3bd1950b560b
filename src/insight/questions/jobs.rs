//! Which jobs are in the queue?

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Chosen, Finding};
use crate::insight::arrays;
use crate::model::cluster::ClusterSettings;
use crate::model::filter::{Filter, Scope};
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::query::readings::Readings;
use crate::query::store::PRIVATE_JOBS;
use crate::query::{Failure, FailureKind, Query};

/// Jobs of the queue, in order of id.
pub type ChosenJobs = Chosen<Job>;

/// How much of each job the asker will show.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fields {
    /// The columns of the table, which `squeue` gives sooner.
    OfTable,
    All,
}

/// The jobs that a filter chooses. Those that have just ended count only if it asks for them.
pub fn jobs(
    filter: &Filter,
    fields: Fields,
    readings: &Readings<'_>,
) -> Result<Finding<ChosenJobs>, Failure> {
    let scope = filter.scope();
    let mut warnings = Vec::new();
    if matches!(scope, Scope::Everyone | Scope::Users(_))
        && readings.need::<ClusterSettings>(Query::Settings).is_some_and(|site| site.private_jobs)
    {
        warnings.push(format!("others are missing: {PRIVATE_JOBS}"));
    }
    let roster_will_do = scope == Scope::Everyone
        && !filter.asks_for_finished()
        && filter.accounts.is_empty()
        && filter.qos.is_empty();
    let mut list = if roster_will_do && fields == Fields::OfTable {
        from_roster(filter, readings)?
    } else {
        match matching(filter, readings) {
            // A recording of the table holds only the roster.
            Err(failure) if roster_will_do && failure.kind == FailureKind::NotRecorded => {
                warnings
                    .push("only the table's columns were recorded, so the rest is unknown".into());
                from_roster(filter, readings).or(Err(failure))?
            }
            listed => listed?,
        }
    };
    list.retain(|job| filter.asks_for_finished() || !job.is_finished());
    warnings.extend(add_forgotten_tasks(&mut list, filter, readings));
    let unreadable = list.listing().unreadable();
    let mut finding = Finding { value: list, warnings };
    finding.warn_of_unreadable(unreadable, "squeue");
    Ok(finding)
}

/// Completes the queued arrays that a filter names by id, and gives a warning for each that it cannot.
pub fn add_forgotten_tasks(
    list: &mut ChosenJobs,
    filter: &Filter,
    readings: &Readings<'_>,
) -> Vec<String> {
    if filter.ids.is_empty() || filter.run.is_some() {
        return Vec::new();
    }
    let is_queued = |task: &JobId| list.listing.rows.iter().any(|job| job.id.includes(task));
    let may_lack_tasks =
        |id: &&JobId| !id.is_array() || id.retain(|task| !is_queued(task)).is_some();
    let bases: BTreeSet<u32> = filter.ids.iter().filter(may_lack_tasks).map(|id| id.base).collect();
    if bases.is_empty() {
        return Vec::new();
    }
    // The reply for some tasks does not show whether the rest of their array is queued.
    let whole = Query::Jobs(Scope::Jobs(bases.iter().copied().map(JobId::whole).collect()));
    let rows = if filter.ids.iter().any(JobId::is_array) {
        readings.rows(whole).unwrap_or(&list.listing.rows)
    } else {
        &list.listing.rows
    };
    let mut queued = arrays::by_array(rows);
    queued.retain(|base, _| bases.contains(base));
    let accounting = Query::Outcomes(queued.keys().copied().collect());
    let mut warnings = Vec::new();
    let mut forgotten = Vec::new();
    for (&base, rows) in &queued {
        match arrays::forgotten(rows, accounting.clone(), readings) {
            Ok(tasks) => forgotten.extend(arrays::named(tasks, &filter.ids)),
            Err(why) => warnings.push(arrays::only_a_part(base, &why)),
        }
    }
    if !forgotten.is_empty() {
        let mut listing = Listing::clone(&list.listing);
        listing.rows.extend(forgotten);
        *list = chosen(Arc::new(listing), filter, readings);
    }
    warnings
}

/// Every job that a filter matches, those that have just ended included.
pub fn matching(filter: &Filter, readings: &Readings<'_>) -> Result<ChosenJobs, Failure> {
    listed(Query::Jobs(filter.scope()), filter, readings)
}

/// The settings decide which fields the roster needs, so they come first.
fn from_roster(filter: &Filter, readings: &Readings<'_>) -> Result<ChosenJobs, Failure> {
    if readings.store.reading(&Query::Settings).is_none() {
        return Err(readings.store.failure(&Query::Settings));
    }
    let gpu_requests = readings.store.settings().is_none_or(|site| site.has_untracked_gpus());
    listed(Query::Roster { gpu_requests }, filter, readings)
}

fn listed(query: Query, filter: &Filter, readings: &Readings<'_>) -> Result<ChosenJobs, Failure> {
    let queue = readings
        .shared::<Listing<Job>>(query)
        .map_err(|failure| failure.about("cannot list the jobs"))?;
    Ok(chosen(queue, filter, readings))
}

fn chosen(queue: Arc<Listing<Job>>, filter: &Filter, readings: &Readings<'_>) -> ChosenJobs {
    let filter = filter.among(&queue.rows, readings.me);
    let mut list = Chosen::of(queue, |job| filter.matches(job, readings.me));
    list.indices.sort_by_key(|&index| list.listing.rows[index].id.key());
    list
}
