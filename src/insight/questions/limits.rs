//! What may this user still use, and what is set aside?

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use super::Finding;
use crate::insight::budgets::{self, Budget};
use crate::insight::limits::{self, Bound, LimitHolder, associations};
use crate::insight::{open_partitions, reservations};
use crate::model::cluster::ClusterSettings;
use crate::model::interned::Interned;
use crate::model::limits::{Association, FairShare, Reach};
use crate::model::listing::Listing;
use crate::model::policy::PartitionRules;
use crate::model::reservation::Reservation;
use crate::query::readings::Readings;
use crate::query::{Failure, Query};
use crate::text;

const PRIVATE_USAGE: &str = "this site shows only your own share of each account";

/// The budgets and limits that bind the user, their fair share, and the reservations to come.
#[derive(Debug)]
pub struct UserLimits {
    pub enforcement: Enforcement,
    /// The one with the smallest part left comes first.
    pub budgets: Section<Budget>,
    /// The fullest come first, then those of a job that names no account or QoS, and partitions last.
    pub limits: Section<HolderLimits>,
    /// Maintenances come first, then those that the user may use, and each kind in order of time.
    pub reservations: Section<ComingReservation>,
    pub fair_share: Result<Arc<Listing<FairShare>>, Failure>,
    pub unchecked: Vec<String>,
}

/// What the site does about a job that a budget does not cover.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Enforcement {
    /// Nothing: it enforces no budget, and no limit of an account or a QoS.
    Off,
    Waits,
    Kills,
}

/// A list, and how much of it could be read.
#[derive(Debug)]
pub struct Section<T> {
    pub rows: Vec<T>,
    pub coverage: Coverage,
}

/// How much of a list is known, with the reason where that is not all of it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Coverage {
    Whole,
    Partial(String),
    Unread(String),
}

/// The limits that one account, QoS or partition sets, without its budgets.
#[derive(Debug)]
pub struct HolderLimits {
    pub holder: LimitHolder,
    pub bounds: Vec<Bound>,
    /// For a QoS: the partitions where it holds for every job.
    pub partitions: Vec<Interned>,
}

/// A reservation that has not ended.
#[derive(Debug)]
pub struct ComingReservation {
    pub reservation: Reservation,
    /// `None` if that cannot be told.
    pub is_usable: Option<bool>,
    /// How far ahead it stays, if it floats.
    pub floats_by: Option<Duration>,
}

impl HolderLimits {
    /// How much is in use of the limit that is fullest, if any is one that jobs share.
    pub fn percent_used(&self) -> Option<u64> {
        let percent = |bound: &Bound| match bound.rule.reach {
            Reach::Held(_) | Reach::Booked(_) => {
                bound.rule.used?.saturating_mul(100).checked_div(bound.rule.limit)
            }
            _ => None,
        };
        self.bounds.iter().filter_map(percent).max()
    }

    pub fn is_in_use(&self) -> bool {
        self.bounds.iter().any(|bound| bound.rule.used > Some(0))
    }

    pub fn is_of_partition(&self) -> bool {
        matches!(self.holder, LimitHolder::Partition(_))
    }
}

/// Gathers what binds the user, under any of their accounts and qualities of service.
pub fn limits(readings: &Readings<'_>) -> Result<Finding<UserLimits>, Failure> {
    let settings = readings.require::<ClusterSettings>(Query::Settings);
    let reservations = coming_reservations(readings);
    let fair_share = readings.shared(Query::FairShare);
    let partitions = open_partitions::of_user(readings);
    let settings = settings?;

    let bounds = limits::of_user(readings);
    let mut budgets = budgets::among(&bounds, readings);
    budgets.sort_by_key(|budget| budgets::percent_left(&budget.bound.rule));
    let mut own = None;
    if settings.enforces_limits {
        own = associations(&readings.me.name, readings);
    }
    let limits = by_holder(bounds, &partitions, own.as_deref().unwrap_or_default());

    let unchecked = readings.gaps();
    let mut warnings = Vec::from_iter(text::unchecked(&unchecked));
    if own.is_some_and(|own| own.is_empty()) {
        warnings.push("You have no account on this cluster, so it takes no job of yours.".into());
    }
    let coverage = budget_coverage(settings, readings);
    let value = UserLimits {
        enforcement: enforcement(settings),
        limits: Section { rows: limits, coverage: limit_coverage(&coverage, readings) },
        budgets: Section { rows: budgets, coverage },
        reservations,
        fair_share,
        unchecked,
    };
    Ok(Finding { value, warnings })
}

fn enforcement(settings: &ClusterSettings) -> Enforcement {
    if !settings.enforces_limits {
        Enforcement::Off
    } else if settings.has_safe_budgets {
        Enforcement::Waits
    } else {
        Enforcement::Kills
    }
}

/// Tells how much of a query's answer is known.
fn coverage_of(query: &Query, readings: &Readings<'_>) -> Coverage {
    match readings.store.reading(query) {
        Some(reading) if reading.asked.is_some() => Coverage::Whole,
        _ => Coverage::Unread(readings.store.why_missing(query).to_owned()),
    }
}

fn budget_coverage(settings: &ClusterSettings, readings: &Readings<'_>) -> Coverage {
    if !settings.enforces_limits {
        return Coverage::Whole;
    }
    let me = &readings.me.name;
    if let unread @ Coverage::Unread(_) = coverage_of(&Query::GroupLimits(me.clone()), readings) {
        return unread;
    }
    for query in [Query::Associations(me.clone()), Query::Qos] {
        if let Coverage::Unread(why) = coverage_of(&query, readings) {
            return Coverage::Partial(why);
        }
    }
    if settings.private_usage {
        return Coverage::Partial(PRIVATE_USAGE.into());
    }
    Coverage::Whole
}

/// Limits come from where budgets do, and from the partitions.
fn limit_coverage(of_budgets: &Coverage, readings: &Readings<'_>) -> Coverage {
    match (of_budgets, coverage_of(&Query::PartitionRules, readings)) {
        (Coverage::Partial(why) | Coverage::Unread(why), _) => Coverage::Partial(why.clone()),
        (Coverage::Whole, Coverage::Unread(why)) => Coverage::Partial(why),
        (Coverage::Whole, _) => Coverage::Whole,
    }
}

fn by_holder(
    mut bounds: Vec<Bound>,
    partitions: &[&PartitionRules],
    own: &[&Association],
) -> Vec<HolderLimits> {
    bounds.retain(|bound| bound.rule.reach != Reach::Budget);
    bounds.extend(partitions.iter().flat_map(|rules| open_partitions::bounds(rules)));
    let mut holders: Vec<HolderLimits> = Vec::new();
    for bound in bounds {
        if let Some(known) = holders.iter_mut().find(|known| known.holder == bound.holder) {
            known.bounds.push(bound);
            continue;
        }
        let mut served = Vec::new();
        if let LimitHolder::Qos(name) = &bound.holder {
            let has_it = partitions.iter().filter(|rules| rules.own_qos.as_ref() == Some(name));
            served.extend(has_it.map(|rules| rules.name.clone()));
        }
        let holder = bound.holder.clone();
        holders.push(HolderLimits { holder, bounds: vec![bound], partitions: served });
    }
    holders.sort_by_key(|each| {
        let fullness = (each.is_in_use(), each.percent_used().unwrap_or(0));
        (each.is_of_partition(), Reverse(fullness), !is_default(&each.holder, own))
    });
    holders
}

/// Whether it is the default account, or a QoS that a job gets there without asking.
fn is_default(holder: &LimitHolder, own: &[&Association]) -> bool {
    own.iter().filter(|association| association.is_default).any(|default| match holder {
        LimitHolder::Partition(_) => false,
        LimitHolder::Qos(name) => name.as_str() == default.default_qos(),
        LimitHolder::Account(account) | LimitHolder::Association { account, .. } => {
            *account == default.account
        }
    })
}

fn coming_reservations(readings: &Readings<'_>) -> Section<ComingReservation> {
    let mut rows = Vec::new();
    for reservation in reservations::all(readings).unwrap_or_default() {
        rows.push(ComingReservation {
            is_usable: reservations::is_usable(reservation, readings),
            floats_by: reservations::floats_by(reservation, readings),
            reservation: reservation.clone(),
        });
    }
    rows.sort_by_key(|each| (!each.reservation.is_maintenance, each.is_usable != Some(true)));
    let mut coverage = coverage_of(&Query::Reservations, readings);
    if coverage == Coverage::Whole && reservations::are_private(readings) {
        coverage = Coverage::Partial(reservations::PRIVATE.into());
    }
    Section { rows, coverage }
}
