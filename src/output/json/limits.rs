//! The JSON of `limits`.

use serde::Serialize;

use super::Time;
use crate::insight::budgets;
use crate::insight::limits::{Bound, LimitHolder};
use crate::insight::questions::{ComingReservation, Coverage, Enforcement, Section, UserLimits};
use crate::model::limits::{self, Among, Measure, Reach};

/// The answer of `limits`. A list that could not be read at all is `None`.
#[derive(Serialize)]
pub struct Limits<'a> {
    enforcement: &'static str,
    budgets: Option<Vec<Budget<'a>>>,
    limits: Vec<Limit<'a>>,
    fair_share: Option<Vec<FairShare<'a>>>,
    reservations: Option<Vec<Reservation<'a>>>,
    unchecked: &'a [String],
}

impl<'a> Limits<'a> {
    pub fn new(answer: &'a UserLimits) -> Self {
        let bounds = answer.limits.rows.iter().flat_map(|holder| &holder.bounds);
        Self {
            enforcement: match answer.enforcement {
                Enforcement::Off => "off",
                Enforcement::Waits => "wait",
                Enforcement::Kills => "kill",
            },
            budgets: list(&answer.budgets, Budget::new),
            limits: bounds.map(Limit::new).collect(),
            fair_share: answer.fair_share.as_ref().ok().map(|shares| FairShare::list(&shares.rows)),
            reservations: list(&answer.reservations, Reservation::new),
            unchecked: &answer.unchecked,
        }
    }
}

fn list<'a, T, J>(section: &'a Section<T>, convert: impl Fn(&'a T) -> J) -> Option<Vec<J>> {
    match section.coverage {
        Coverage::Unread(_) => None,
        Coverage::Whole | Coverage::Partial(_) => Some(section.rows.iter().map(convert).collect()),
    }
}

#[derive(Serialize)]
struct Holder<'a> {
    scope: &'static str,
    name: &'a str,
    partition: Option<&'a str>,
}

impl<'a> Holder<'a> {
    fn new(holder: &'a LimitHolder) -> Self {
        let (scope, name, partition) = match holder {
            LimitHolder::Partition(name) => ("partition", name, None),
            LimitHolder::Qos(name) => ("qos", name, None),
            LimitHolder::Account(name) => ("account", name, None),
            LimitHolder::Association { account, partition, .. } => {
                ("user", account, partition.as_deref())
            }
        };
        Self { scope, name, partition }
    }
}

#[derive(Serialize)]
struct Budget<'a> {
    #[serde(flatten)]
    holder: Holder<'a>,
    resource: &'a str,
    limit_minutes: u64,
    used_minutes: Option<u64>,
    held_minutes: Option<u64>,
    left_minutes: u64,
    half_life_seconds: Option<u64>,
    reset: Option<&'a str>,
}

impl<'a> Budget<'a> {
    fn new(budget: &'a budgets::Budget) -> Self {
        Self {
            holder: Holder::new(&budget.bound.holder),
            resource: budget.resource(),
            limit_minutes: budget.limit_minutes(),
            used_minutes: budget.bound.rule.used,
            held_minutes: budget.held_minutes(),
            left_minutes: budget.left_minutes(),
            half_life_seconds: budget.renewal.half_life.map(|time| time.as_secs()),
            reset: budget.renewal.reset.as_deref(),
        }
    }
}

#[derive(Serialize)]
struct Limit<'a> {
    #[serde(flatten)]
    holder: Holder<'a>,
    resource: &'a str,
    kind: &'static str,
    per: &'static str,
    limit: u64,
    used: Option<u64>,
    description: String,
}

impl<'a> Limit<'a> {
    fn new(bound: &'a Bound) -> Self {
        let rule = &bound.rule;
        let sharers = |among| match among {
            Among::User => "user",
            Among::Account => "account",
            Among::Group => "group",
        };
        let (kind, per) = match rule.reach {
            Reach::Job => ("maximum", "job"),
            Reach::JobMinimum => ("minimum", "job"),
            Reach::Node => ("maximum", "node"),
            Reach::JobMinutes => ("minutes", "job"),
            Reach::Held(among) => ("maximum", sharers(among)),
            Reach::Booked(among) => ("minutes", sharers(among)),
            Reach::Budget => ("minutes", "group"),
        };
        Self {
            holder: Holder::new(&bound.holder),
            resource: match &rule.measure {
                Measure::Tres(name) => name,
                Measure::Jobs => "running_jobs",
                Measure::Submitted => "queued_jobs",
                Measure::Wall => "wall",
            },
            kind,
            per,
            limit: rule.limit,
            used: rule.used,
            description: bound.describe(),
        }
    }
}

/// The user's fair-share factor in one account.
#[derive(Serialize)]
pub(super) struct FairShare<'a> {
    account: &'a str,
    factor: Option<f64>,
}

impl<'a> FairShare<'a> {
    pub(super) fn list(shares: &'a [limits::FairShare]) -> Vec<Self> {
        shares.iter().map(|share| Self { account: &share.account, factor: share.factor }).collect()
    }
}

#[derive(Serialize)]
struct Reservation<'a> {
    name: &'a str,
    start_time: Time,
    end_time: Time,
    node_list: Option<&'a str>,
    nodes: u64,
    maintenance: bool,
    usable: Option<bool>,
    repeats: Option<&'a str>,
    floating: bool,
}

impl<'a> Reservation<'a> {
    fn new(ComingReservation { reservation, is_usable, .. }: &'a ComingReservation) -> Self {
        Self {
            name: &reservation.name,
            start_time: Time(reservation.start),
            end_time: Time(reservation.end),
            node_list: reservation.node_list.as_deref(),
            nodes: reservation.nodes.count(),
            maintenance: reservation.is_maintenance,
            usable: *is_usable,
            repeats: reservation.repeats.as_deref(),
            floating: reservation.floats,
        }
    }
}
