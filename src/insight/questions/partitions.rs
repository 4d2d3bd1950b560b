//! How full is each partition?

use std::collections::HashSet;
use std::sync::Arc;

use super::{ChosenJobs, Finding, add_forgotten_tasks, matching};
use crate::insight::fit::unknown_partition;
use crate::insight::load::{self, PartitionLoad, Totals};
use crate::model::backlog::Backlog;
use crate::model::cluster::ClusterSettings;
use crate::model::filter::Filter;
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::model::node::NodeGroup;
use crate::query::readings::Readings;
use crate::query::store::PRIVATE_JOBS;
use crate::query::{NoAnswer, Query};

/// The load of some partitions.
#[derive(Debug)]
pub struct ChosenPartitions {
    pub loads: Vec<PartitionLoad>,
    pub totals: Totals,
    /// The jobs that wait, if they can all be seen.
    pub backlog: Option<Arc<Backlog>>,
    pub unreadable_rows: usize,
}

/// What the dashboard opens with.
#[derive(Debug)]
pub struct Overview {
    /// The jobs are worth having even where these cannot be read.
    pub partitions: Option<ChosenPartitions>,
    pub jobs: ChosenJobs,
}

/// The partitions that a filter names or, if it describes jobs, those that hold such jobs.
pub fn partitions(
    filter: &Filter,
    readings: &Readings<'_>,
) -> Result<Finding<ChosenPartitions>, NoAnswer> {
    if !filter.describes_jobs() && !filter.owner.is_named() {
        return loads(filter, readings, |_| true);
    }
    let jobs = matching(filter, readings);
    let rows = jobs.as_ref().map(ChosenJobs::rows).unwrap_or_default();
    let current = rows.into_iter().filter(|job| filter.asks_for_finished() || !job.is_finished());
    let used: HashSet<&str> = current.flat_map(Job::partitions).collect();
    let mut finding = loads(filter, readings, |name| used.contains(name))?;
    let unreadable = jobs?.listing().unreadable();
    finding.value.unreadable_rows += unreadable;
    finding.warn_of_unreadable(unreadable, "squeue");
    Ok(finding)
}

/// The partitions that a filter names, and the jobs that it matches.
pub fn overview(filter: &Filter, readings: &Readings<'_>) -> Result<Finding<Overview>, NoAnswer> {
    let (partitions, mut warnings) = match loads(filter, readings, |_| true) {
        Ok(Finding { value, warnings }) => (Some(value), warnings),
        Err(why) => (None, vec![why.to_string()]),
    };
    let mut jobs = matching(filter, readings)?;
    warnings.extend(add_forgotten_tasks(&mut jobs, filter, readings));
    let unreadable = jobs.listing().unreadable();
    let mut finding = Finding { value: Overview { partitions, jobs }, warnings };
    finding.warn_of_unreadable(unreadable, "squeue");
    Ok(finding)
}

fn loads(
    filter: &Filter,
    readings: &Readings<'_>,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<Finding<ChosenPartitions>, NoAnswer> {
    let listing = readings.require::<Listing<NodeGroup>>(Query::Partitions);
    let backlog = readings.shared::<Backlog>(Query::Backlog);
    let settings = readings.need::<ClusterSettings>(Query::Settings);
    let listing = listing.map_err(|failure| failure.about("cannot list the partitions"))?;
    let names = || listing.rows.iter().map(|group| group.partition.name.as_str());
    if let Some(unknown) =
        filter.partitions.iter().find(|wanted| !names().any(|name| name == *wanted))
    {
        return Err(unknown_partition(unknown, names()).into());
    }
    let mut groups = filter.partitions_of(&listing.rows);
    groups.retain(|group| is_wanted(&group.partition.name));
    let value = ChosenPartitions {
        loads: load::by_partition(groups.iter().copied()),
        totals: load::totals(groups.iter().copied()),
        backlog: None,
        unreadable_rows: listing.unreadable(),
    };
    let mut finding = Finding { value, warnings: Vec::new() };
    match backlog {
        _ if settings.is_some_and(|site| site.private_jobs) => {
            finding.warnings.push(format!("cannot count the waiting jobs: {PRIVATE_JOBS}"));
        }
        Ok(backlog) => finding.value.backlog = Some(backlog),
        Err(failure) => finding.warnings.push(format!("cannot count the waiting jobs: {failure}")),
    }
    finding.warn_of_unreadable(listing.unreadable(), "sinfo");
    Ok(finding)
}
