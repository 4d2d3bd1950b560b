//! Which reservations there are, who may use them, and the words for them.

use std::time::Duration;

use super::limits::{Terms, associations, lineage};
use crate::model::cluster::ClusterSettings;
use crate::model::limits::LimitGroup;
use crate::model::policy::Access;
use crate::model::reservation::Reservation;
use crate::model::units::{Limit, between, brief};
use crate::query::readings::Readings;
use crate::query::{Local, Query};

pub const PRIVATE: &str = "this site shows only those that you may use";

/// Lists the reservations that have not ended, the earliest first. Gives `None` if they cannot be read.
pub fn all<'a>(readings: &Readings<'a>) -> Option<Vec<&'a Reservation>> {
    let rows = readings.rows::<Reservation>(Query::Reservations);
    if are_private(readings) {
        readings.note_gap(Query::Reservations.subject(), PRIVATE);
    }
    let mut coming: Vec<&Reservation> =
        rows?.iter().filter(|each| each.end > readings.now).collect();
    coming.sort_by_key(|each| each.start);
    Some(coming)
}

pub fn are_private(readings: &Readings<'_>) -> bool {
    readings
        .need::<ClusterSettings>(Query::Settings)
        .is_some_and(|settings| settings.private_reservations)
}

/// Whether the user may use it, with any of their accounts. Gives `None` if that cannot be told.
pub fn is_usable(reservation: &Reservation, readings: &Readings<'_>) -> Option<bool> {
    let me = &readings.me.name;
    if !admits_user(reservation, me, readings) {
        return Some(false);
    }
    if me == "root" || (reservation.accounts == Access::All && reservation.qos == Access::All) {
        return Some(true);
    }
    let settings = readings.need::<ClusterSettings>(Query::Settings)?;
    // Without associations, a job may name any account.
    if !settings.enforces_associations {
        return None;
    }
    let is_admitted = associations(me, readings)?.iter().any(|association| {
        admits_account(reservation, &association.account, me, readings)
            && association.qos.iter().any(|qos| reservation.qos.admits(qos))
    });
    // It may name an account above the user's, which such a site does not show.
    if settings.private_usage && !is_admitted && matches!(reservation.accounts, Access::Only(_)) {
        return None;
    }
    Some(is_admitted)
}

/// How far ahead a floating reservation stays. Slurm gives its start as of the time of asking.
pub fn floats_by(reservation: &Reservation, readings: &Readings<'_>) -> Option<Duration> {
    if !reservation.floats {
        return None;
    }
    let asked = readings.store.reading(&Query::Reservations).and_then(|reading| reading.asked);
    let seconds = between(asked.unwrap_or(readings.now), reservation.start).as_secs();
    Some(Duration::from_secs((seconds + 30) / 60 * 60))
}

/// Whether a job on these terms may use it.
pub fn admits(reservation: &Reservation, terms: &Terms<'_>, readings: &Readings<'_>) -> bool {
    admits_user(reservation, &terms.user, readings)
        && terms
            .account
            .as_ref()
            .is_none_or(|account| admits_account(reservation, account, &terms.user, readings))
        && terms.qos.is_none_or(|qos| reservation.qos.admits(&qos.name))
        && reservation.partitions.admits(&terms.partition.name)
}

fn admits_user(reservation: &Reservation, user: &str, readings: &Readings<'_>) -> bool {
    if reservation.floats {
        return false;
    }
    if user == "root" {
        return true;
    }
    if reservation.groups == Access::All {
        return reservation.users.admits(user);
    }
    let groups = readings.need::<Vec<String>>(Query::Local(Local::Groups));
    user == readings.me.name
        && groups.is_some_and(|own| own.iter().any(|group| reservation.groups.admits(group)))
}

fn admits_account(
    reservation: &Reservation,
    account: &str,
    user: &str,
    readings: &Readings<'_>,
) -> bool {
    if reservation.accounts == Access::All || user == "root" {
        return true;
    }
    let groups = readings.rows::<LimitGroup>(Query::GroupLimits(user.to_owned()));
    reservation.accounts.admits_lineage(&lineage(account, groups.unwrap_or_default()))
}

/// Names it with its times, as in `a maintenance (upgrade) from 14:00 to 16:00`.
pub fn describe(reservation: &Reservation, readings: &Readings<'_>) -> String {
    let Readings { now, zone, .. } = *readings;
    let name = &reservation.name;
    let what = if reservation.is_maintenance {
        format!("a maintenance ({name})")
    } else {
        format!("reservation {name}")
    };
    let end = zone.brief(reservation.end, now);
    if let Some(lead) = floats_by(reservation, readings) {
        format!("{what}, which always begins in {}", brief(lead))
    } else if reservation.is_active(now) {
        format!("{what} until {end}")
    } else {
        format!("{what} from {} to {end}", zone.brief(reservation.start, now))
    }
}

/// Says that a reservation ends, and kills its jobs, before a job with this much time left would.
pub fn ends_first(own: &Reservation, time: Limit, readings: &Readings<'_>) -> Option<String> {
    let Readings { now, zone, .. } = *readings;
    let lasts = between(own.start.max(now), own.end);
    if own.is_flexible
        || time == Limit::Unknown
        || time.duration().is_some_and(|time| time <= lasts)
    {
        return None;
    }
    Some(format!(
        "it will be stopped at {}, when reservation {} ends",
        zone.brief(own.end, now),
        own.name
    ))
}
