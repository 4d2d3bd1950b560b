//! The commands that print the cluster once: `jobs`, `partitions`, and plain `slurmtop`.

use std::collections::HashSet;

use anyhow::{Result, anyhow, bail};

use super::context::Context;
use crate::insight::load;
use crate::model::exit_status::ExitStatus;
use crate::model::filter::{Filter, Scope};
use crate::model::job::Job;
use crate::model::node::NodeGroup;
use crate::output::health::{self, WatchedJob};
use crate::output::json::{self, Snapshot};
use crate::output::{Abilities, describe, note, print, table, tables};
use crate::query::Query;
use crate::query::store::{PRIVATE_JOBS, Store, Update};
use crate::text;
use crate::text::did_you_mean;

const PARTITION_QUERIES: [Query; 3] = [Query::Partitions, Query::Backlog, Query::Settings];

pub async fn jobs(context: &Context, filter: &Filter) -> Result<ExitStatus> {
    let mut store = Store::default();
    let (source, query) = (&context.source, Query::Jobs(filter.scope()));
    if matches!(filter.scope(), Scope::Everyone | Scope::Users(_)) {
        source.fetch(&mut store, [Query::Settings]).await;
    }
    let needs_every_field = context.json
        || !source.is_unrecorded()
        || filter.asks_for_finished()
        || !(filter.accounts.is_empty() && filter.qos.is_empty());
    let answered = if filter.scope() == Scope::Everyone && !needs_every_field {
        let gpu_requests = store.settings().is_none_or(|site| site.has_untracked_gpus());
        source.ask(&Query::Roster { gpu_requests }).await
    } else {
        source.ask(&query).await
    };
    store.apply(Update { query, answered, fresh_for: None });
    if store.hides_jobs() {
        note(&format!("others are missing: {PRIVATE_JOBS}"));
    }
    let mut jobs = matching_jobs(context, &store, filter)?;
    jobs.retain(|job| filter.asks_for_finished() || !job.is_finished());
    show(context, &store, filter, Shown::Jobs(&jobs))
}

pub async fn progress(context: &Context, filter: &Filter) -> Result<ExitStatus> {
    let (source, mut store) = (&context.source, Store::default());
    // Everyone's jobs come without the paths of their logs.
    let detailed = if filter.scope() == Scope::Everyone { Scope::Mine } else { filter.scope() };
    let queries = HashSet::from([Query::Jobs(filter.scope()), Query::Jobs(detailed.clone())]);
    source.fetch(&mut store, queries).await;
    let mut jobs = matching_jobs(context, &store, filter)?;
    jobs.retain(|job| filter.asks_for_finished() || !job.is_finished());
    let own = store.jobs(&detailed).ok_or_else(|| {
        anyhow!("cannot list the jobs: {}", store.why_missing(&Query::Jobs(detailed.clone())))
    })?;
    let listed: HashSet<_> = jobs.iter().map(|job| job.id.key()).collect();
    let own: Vec<&Job> = own.rows.iter().filter(|job| listed.contains(&job.id.key())).collect();
    let tracker = source.look_over(&own, context.config.stall_after, true).await;
    tracker.gaps().iter().for_each(|gap| note(gap));
    let unreadable = store.jobs(&filter.scope()).map_or(0, |jobs| jobs.unreadable());
    text::unreadable(unreadable, "squeue").inspect(|message| note(message));
    let jobs: Vec<_> = jobs.into_iter().map(|job| (job, tracker.health(job))).collect();
    if context.json {
        #[derive(serde::Serialize)]
        struct Answer<'a> {
            jobs: Vec<WatchedJob<'a>>,
            unreadable_rows: usize,
        }
        let jobs = jobs
            .iter()
            .map(|(job, health)| WatchedJob::new(job, *health, source.clock.now()))
            .collect();
        json::print(&Answer { jobs, unreadable_rows: unreadable })?;
    } else {
        let (table, alerts) = health::table(&jobs);
        print(&(table.render(Abilities::detect()) + &alerts))?;
    }
    Ok(ExitStatus::Done)
}

pub async fn partitions(context: &Context, filter: &Filter) -> Result<ExitStatus> {
    let by_jobs = filter.describes_jobs() || filter.owner.is_named();
    let mut store = Store::default();
    context
        .source
        .fetch(
            &mut store,
            PARTITION_QUERIES.into_iter().chain(by_jobs.then(|| Query::Jobs(filter.scope()))),
        )
        .await;
    let mut groups = chosen_groups(&store, filter)?;
    if by_jobs {
        let mut jobs = matching_jobs(context, &store, filter)?;
        jobs.retain(|job| filter.asks_for_finished() || !job.is_finished());
        let used: HashSet<&str> = jobs.iter().flat_map(|job| job.partitions()).collect();
        groups.retain(|group| used.contains(group.partition.name.as_str()));
    }
    show(context, &store, filter, Shown::Partitions(&groups))
}

/// What the dashboard would show, once. Without partitions, the jobs are still worth having.
pub async fn overview(context: &Context, filter: &Filter) -> Result<ExitStatus> {
    let mut store = Store::default();
    context
        .source
        .fetch(&mut store, PARTITION_QUERIES.into_iter().chain([Query::Jobs(filter.scope())]))
        .await;
    let jobs = matching_jobs(context, &store, filter)?;
    let groups = chosen_groups(&store, filter).inspect_err(|error| note(&error.to_string())).ok();
    show(context, &store, filter, Shown::Both(groups.as_deref(), &jobs))
}

pub fn matching_jobs<'a>(
    context: &Context,
    store: &'a Store,
    filter: &Filter,
) -> Result<Vec<&'a Job>> {
    let scope = filter.scope();
    let listing = store.jobs(&scope).ok_or_else(|| {
        anyhow!("cannot list the jobs: {}", store.why_missing(&Query::Jobs(scope)))
    })?;
    let mut jobs: Vec<&Job> =
        listing.rows.iter().filter(|job| filter.matches(job, &context.source.user)).collect();
    jobs.sort_by_key(|job| job.id.key());
    Ok(jobs)
}

fn chosen_groups<'a>(store: &'a Store, filter: &Filter) -> Result<Vec<&'a NodeGroup>> {
    let listing = store.partitions().ok_or_else(|| {
        anyhow!("cannot list the partitions: {}", store.why_missing(&Query::Partitions))
    })?;
    let names = || listing.rows.iter().map(|group| group.partition.name.as_str());
    if let Some(unknown) =
        filter.partitions.iter().find(|wanted| !names().any(|name| name == *wanted))
    {
        bail!("partition {unknown:?} does not exist{}", did_you_mean(unknown, names()));
    }
    Ok(filter.partitions_of(&listing.rows))
}

#[derive(Clone, Copy)]
enum Shown<'a> {
    Jobs(&'a [&'a Job]),
    Partitions(&'a [&'a NodeGroup]),
    Both(Option<&'a [&'a NodeGroup]>, &'a [&'a Job]),
}

fn show(context: &Context, store: &Store, filter: &Filter, shown: Shown<'_>) -> Result<ExitStatus> {
    let (groups, jobs) = match shown {
        Shown::Jobs(jobs) => (None, Some(jobs)),
        Shown::Partitions(groups) => (Some(groups), None),
        Shown::Both(groups, jobs) => (groups, Some(jobs)),
    };
    let loads = groups.map(|groups| {
        (load::by_partition(groups.iter().copied()), load::totals(groups.iter().copied()))
    });
    let backlog = loads.as_ref().and_then(|_| {
        store
            .visible_backlog()
            .inspect_err(|why| note(&format!("cannot count the waiting jobs: {why}")))
            .ok()
    });
    let unreadable = [
        (store.jobs(&filter.scope()).map_or(0, |jobs| jobs.unreadable()), "squeue"),
        (store.partitions().map_or(0, |groups| groups.unreadable()), "sinfo"),
    ];
    unreadable
        .iter()
        .filter_map(|(count, tool)| text::unreadable(*count, tool))
        .for_each(|message| note(&message));
    if context.json {
        let partitions =
            loads.as_ref().map(|(loads, totals)| json::Partitions::new(loads, totals, backlog));
        json::print(&Snapshot {
            partitions: partitions
                .or(matches!(shown, Shown::Both(..)).then_some(json::Partitions::UNKNOWN)),
            jobs: jobs.map(json::Jobs),
            unreadable_rows: unreadable.iter().map(|(count, _)| count).sum(),
        })?;
    } else {
        let abilities = Abilities::detect();
        let partitions = loads.map(|(loads, totals)| {
            let free = describe::free_in_total(&totals).join(", ");
            let footer = if free.is_empty() {
                free
            } else {
                format!("Free, counting each node once: {free}\n")
            };
            tables::partitions(&loads, backlog).render(abilities) + &footer
        });
        let tables: Vec<String> = partitions
            .into_iter()
            .chain(jobs.map(|jobs| {
                table::render(tables::JOBS, jobs.iter().map(|job| tables::job_row(job)), abilities)
            }))
            .collect();
        for (index, table) in tables.iter().enumerate() {
            print(if index > 0 { "\n" } else { "" })?;
            print(table)?;
        }
    }
    Ok(ExitStatus::Done)
}
