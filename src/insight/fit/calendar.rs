//! Which nodes reservations keep a job off, for as long as it would run.

use std::cmp::Reverse;
use std::time::Duration;

use super::Surveyor;
use super::footprint::{Footprint, NodeSlot};
use crate::insight::reservations;
use crate::model::node::Node;
use crate::model::reservation::Reservation;
use crate::model::units::{Limit, MINUTE, Timestamp, between, brief};
use crate::query::Query;
use crate::query::readings::Readings;
use crate::text::did_you_mean;

/// How long Slurm takes a job with no time limit to run.
const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);

/// The reservations that a job would meet if it started now.
pub struct Calendar<'a> {
    /// The one that it runs in.
    pub own: Option<&'a Reservation>,
    /// The others that begin before it would end, the earliest first.
    others: Vec<&'a Reservation>,
    /// The visible reservations that explain why a node is marked as reserved. It is `None` where
    /// all can be seen.
    known: Option<Vec<&'a Reservation>>,
    now: Timestamp,
    pub end: Timestamp,
}

/// A reservation that keeps a job from the nodes that it needs.
#[derive(Debug, Clone, Copy)]
pub struct Closure<'a> {
    pub reservation: &'a Reservation,
    /// The longest time limit, in whole minutes, with which it could start now and end in time.
    pub longest: Option<Duration>,
}

impl Closure<'_> {
    /// Finishes a sentence that begins with the job.
    pub fn describe(&self, readings: &Readings<'_>) -> String {
        let what = reservations::describe(self.reservation, readings);
        match self.longest {
            Some(time) => {
                format!("would run into {what}; a limit of {} would fit before it", brief(time))
            }
            None => format!("needs nodes that are held by {what}"),
        }
    }
}

impl<'a> Surveyor<'a> {
    /// Finds the reservations that a job with this time limit would meet if it started now.
    pub fn calendar(&self, own: Option<&'a Reservation>, time: Limit) -> Calendar<'a> {
        let now = self.readings.now;
        let end = now + time.duration().unwrap_or(YEAR).min(YEAR);
        let is_in_the_way = |other: &&Reservation| {
            let may_overlap = own.is_some_and(|own| {
                own.name == other.name
                    || own.is_maintenance
                    || (own.overlaps && !other.is_maintenance)
            });
            other.start < end && !may_overlap
        };
        let all = self.reservations.iter().copied();
        let is_read = self.readings.rows::<Reservation>(Query::Reservations).is_some();
        let mut known = None;
        if !is_read || reservations::are_private(self.readings) {
            known = Some(all.clone().filter(|each| each.is_active(now) || each.floats).collect());
        }
        Calendar { own, others: all.filter(is_in_the_way).collect(), known, now, end }
    }

    /// Says that there is no such reservation, if that is so.
    pub fn unknown_reservation(&self, name: &str) -> Option<String> {
        if self.reservation_named(name).is_some() {
            return None;
        }
        let hint = did_you_mean(name, self.reservations.iter().map(|each| each.name.as_str()));
        let or_hidden =
            if reservations::are_private(self.readings) { ", or is not for you" } else { "" };
        Some(format!("reservation {name:?} does not exist{or_hidden}{hint}"))
    }
}

impl<'a> Calendar<'a> {
    /// Whether the job's own reservation lets it use the node.
    pub fn includes(&self, node: &Node) -> bool {
        self.own.is_none_or(|own| {
            own.is_flexible || own.takes_any_nodes || own.nodes.contains(&node.name)
        })
    }

    /// Whether a reservation that cannot be seen holds the node.
    pub fn is_held_unseen(&self, node: &Node) -> bool {
        let Some(known) = &self.known else { return false };
        node.is_reserved && !known.iter().any(|each| each.nodes.contains(&node.name))
    }

    /// Counts the node's CPUs that the job may not use, because of reservations that hold only some cores.
    pub fn cpus_set_aside(&self, node: &Node) -> u32 {
        let in_cpus = |cores: u32| cores.saturating_mul((node.cpus / node.cores.max(1)).max(1));
        match self.own {
            Some(own) if !own.is_flexible => {
                own.cores_on(&node.name).map_or(0, |cores| node.cpus.saturating_sub(in_cpus(cores)))
            }
            _ => in_cpus(
                self.others
                    .iter()
                    .filter_map(|other| other.cores_on(&node.name))
                    .fold(0, u32::saturating_add),
            ),
        }
    }

    /// Finds the first reservation that keeps the job off a node of which `cpus_used` are taken.
    pub fn blocker(&self, slot: &NodeSlot<'_>, cpus_used: u32) -> Option<&'a Reservation> {
        let NodeSlot { node, share } = slot;
        let on_node =
            || self.others.iter().copied().filter(|other| other.nodes.contains(&node.name));
        let left = node.cpus.saturating_sub(cpus_used).saturating_sub(self.cpus_set_aside(node));
        if self.own.is_none() && left < share.cpus {
            return on_node().next();
        }
        on_node().find(|other| other.cores_on(&node.name).is_none())
    }

    /// Finds the reservation that leaves too few of these nodes, where there are enough without it.
    /// `cpus_used` gives what is taken of a node.
    pub fn closure(
        &self,
        footprint: &Footprint<'_>,
        slots: &[NodeSlot<'_>],
        cpus_used: impl Fn(&Node) -> u32,
    ) -> Option<Closure<'a>> {
        let mut blockers: Vec<_> =
            slots.iter().map(|slot| self.blocker(slot, cpus_used(slot.node))).collect();
        // The nodes that stay open longest come first.
        blockers.sort_by_key(|blocker| blocker.map(|reservation| Reverse(reservation.start)));
        let reservation = (*blockers.get(footprint.nodes().checked_sub(1)?)?)?;
        let minutes =
            u32::try_from(between(self.now, reservation.start).as_secs() / 60).unwrap_or(u32::MAX);
        // A minute is kept in hand, so that the limit still fits when it has been typed.
        let longest = if minutes > 1 { Some(MINUTE * (minutes - 1)) } else { None };
        Some(Closure { reservation, longest })
    }
}
