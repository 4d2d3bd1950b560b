//! Explains a job that a maintenance or a reservation keeps waiting.

use super::Explanation;
use super::Outlook::{NeedsAction, WillStart};
use super::waiting::target;
use crate::insight::fit::{Closure, Queued};
use crate::insight::limits::partition_rules;
use crate::insight::reservations;
use crate::model::job::Job;
use crate::model::reservation::Reservation;
use crate::model::units::Limit;
use crate::query::Query;
use crate::query::readings::Readings;

fn in_each_partition<'a>(job: &'a Job, readings: &'a Readings<'a>) -> Vec<Queued<'a>> {
    let rules = job.partitions().filter_map(|name| partition_rules(name, readings));
    rules.map(|rules| Queued::new(job, rules, readings)).collect()
}

/// Explains a job that reservations keep out of all its partitions, if it is one.
pub fn shut_out(job: &Job, readings: &Readings<'_>) -> Option<Explanation> {
    let closures: Option<Vec<_>> =
        in_each_partition(job, readings).iter().map(Queued::closure).collect();
    let closure = closures?.into_iter().max_by_key(|closure| closure.longest)?;
    Some(explain(job, closure, readings))
}

/// Explains a job whose only nodes with room are reserved, if it is one.
pub fn kept_from_room(job: &Job, readings: &Readings<'_>) -> Option<Explanation> {
    let closure = in_each_partition(job, readings).iter().find_map(Queued::closure_of_room)?;
    Some(explain(job, closure, readings))
}

fn explain(job: &Job, closure: Closure<'_>, readings: &Readings<'_>) -> Explanation {
    let reservation = closure.reservation;
    let outlook = if reservation.floats { NeedsAction } else { WillStart };
    let short = if reservation.is_maintenance { "after maintenance" } else { "nodes reserved" };
    let mut advice = closure.longest.map(|time| {
        let has_least = readings.detail(job).is_some_and(|detail| detail.least_time.is_some());
        let option = if has_least { "--time-min" } else { "--time" };
        format!(
            "If that is enough, lower it with `slurmtop edit {} {option} {}`.",
            target(job),
            time.as_secs() / 60
        )
    });
    if readings.is_mine(job)
        && !reservation.is_maintenance
        && reservations::is_usable(reservation, readings) == Some(true)
    {
        let own = format!(
            "That reservation is open to you: `slurmtop edit {} --reservation {}` moves the job \
             into it.",
            target(job),
            reservation.name
        );
        advice = Some(advice.map_or(own.clone(), |lower| format!("{lower} {own}")));
    }
    Explanation { advice, ..Explanation::new(outlook, closure.describe(readings)) }.short(short)
}

/// Explains a job that waits for the reservation that it names.
pub fn for_own(job: &Job, readings: &Readings<'_>) -> Explanation {
    let own = in_each_partition(job, readings).first().and_then(Queued::own_reservation);
    let predicate = match own {
        Some(own) if own.is_active(readings.now) => {
            format!("waits for room in {}", reservations::describe(own, readings))
        }
        Some(own) => format!("waits for {}", reservations::describe(own, readings)),
        None => "waits for its reservation to begin, or to have room".to_owned(),
    };
    Explanation::new(WillStart, predicate)
}

/// Points to a reservation of the job's owner in which it would start now, if there is one.
pub fn with_forgotten(explanation: Explanation, job: &Job, readings: &Readings<'_>) -> Explanation {
    let Some(own) = in_each_partition(job, readings).iter().find_map(Queued::forgotten_reservation)
    else {
        return explanation;
    };
    let name = &own.name;
    let but = reservations::ends_first(own, job.time_limit, readings)
        .map(|words| format!(", but {words}"))
        .unwrap_or_default();
    let whose = if readings.is_mine(job) { "Your" } else { "Its owner's" };
    explanation.short(format!("not in reservation {name}")).advice(format!(
        "{whose} reservation {name} has room for it, but it was submitted without --reservation. \
         Move it there with `slurmtop edit {} --reservation {name}`{but}.",
        target(job)
    ))
}

/// Says that a running job's reservation ends before its time limit does, if that is so.
pub fn cut_short(job: &Job, readings: &Readings<'_>) -> Option<String> {
    let name = job.detail.as_ref()?.reservation.as_ref()?;
    let own = readings
        .rows::<Reservation>(Query::Reservations)?
        .iter()
        .find(|each| each.name == *name)?;
    let left = match job.time_limit {
        Limit::Of(limit) => Limit::Of(limit.saturating_sub(job.elapsed?)),
        other => other,
    };
    reservations::ends_first(own, left, readings)
}
