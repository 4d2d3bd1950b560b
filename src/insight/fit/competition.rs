//! Whether a job would get the room that there is, ahead of those that wait.

use super::calendar::Calendar;
use super::footprint::{Footprint, NodeSlot};
use super::{FitVerdict, Ruling, Surveyor};
use crate::insight::limits::Terms;
use crate::model::backlog::Backlog;
use crate::model::limits::{FairShare, Qos};
use crate::model::node::Node;
use crate::model::policy::PartitionRules;
use crate::model::units::Timestamp;
use crate::query::Query;
use crate::text::plural;

impl<'a> Surveyor<'a> {
    /// Rules on a job for which the `roomy` nodes are enough.
    pub fn competition(
        &self,
        footprint: &Footprint<'_>,
        terms: &Terms<'_>,
        calendar: &Calendar<'_>,
        roomy: &[NodeSlot<'_>],
    ) -> Ruling {
        let room = format!("room on {}", plural(roomy.len() as u64, "node"));
        let Some(backlog) = self.backlog else {
            return Ruling::of_room(FitVerdict::Now, format!("{room}, unless others wait for it"));
        };
        // The jobs of a lower tier come after this one, and only those in a reservation can have its nodes.
        let contending: Vec<&PartitionRules> = self
            .partitions
            .iter()
            .filter(|rules| {
                rules.tier >= footprint.rules.tier && backlog.contending_in(&rules.name) > 0
            })
            .collect();
        let is_wanted = |node: &Node| {
            let is_planned =
                backlog.planned_on(&node.name).is_some_and(|start| start < calendar.end);
            contending.iter().any(|rules| node.is_in(&rules.name))
                && (calendar.own.is_none() || is_planned)
        };
        if roomy.iter().filter(|slot| !is_wanted(slot.node)).count() >= footprint.nodes() {
            return Ruling::of_room(FitVerdict::Now, room);
        }
        let rivals: Vec<&PartitionRules> = contending
            .iter()
            .copied()
            .filter(|rules| roomy.iter().any(|slot| slot.node.is_in(&rules.name)))
            .collect();
        let waiting = plural(
            rivals.iter().map(|rules| backlog.contending_in(&rules.name)).sum(),
            "waiting job",
        );
        let now = self.readings.now;
        let window = free_until(footprint, roomy, &rivals, backlog);
        if window == Window::Endless {
            return Ruling::of_room(
                FitVerdict::Likely,
                format!("{room}, not set aside for the {waiting}"),
            );
        }
        let due = match window {
            Window::Until(time) if time > now => Some((time, self.readings.zone.brief(time, now))),
            _ => None,
        };
        if let Some((time, due)) = &due
            && calendar.end <= *time
        {
            return Ruling::of_room(
                FitVerdict::Likely,
                format!("{room}, until about {due}, ahead of {waiting}"),
            );
        }
        if self.outranks(terms, &rivals, backlog) {
            return Ruling::of_room(
                FitVerdict::Likely,
                format!("{room}, with a higher priority than {waiting}"),
            );
        }
        let unless =
            due.map(|(_, due)| format!(" unless it ends by about {due}")).unwrap_or_default();
        Ruling::of_room(FitVerdict::Queue, format!("{room}, but behind {waiting}{unless}"))
    }

    fn outranks(&self, terms: &Terms<'_>, rivals: &[&PartitionRules], backlog: &Backlog) -> bool {
        if rivals.iter().any(|rules| rules.tier > terms.partition.tier) {
            return false;
        }
        let top = rivals.iter().map(|rules| backlog.top_priority_in(&rules.name)).max();
        self.least_priority(terms).is_some_and(|own| Some(own) > top)
    }

    /// Adds up the parts of a new job's priority that do not depend on its size or its age.
    fn least_priority(&self, terms: &Terms<'_>) -> Option<u32> {
        let weights = self.settings?.priority_weights?;
        let share = |weight: u32, own: u32, highest: Option<u32>| match highest {
            Some(highest @ 1..) => f64::from(weight) * f64::from(own) / f64::from(highest),
            _ => 0.0,
        };
        let highest = self.partitions.iter().map(|rules| rules.priority).max();
        let mut priority = share(weights.partition, terms.partition.priority, highest);
        if let Some(qos) = terms.qos {
            let highest =
                self.readings.rows::<Qos>(Query::Qos)?.iter().map(|qos| qos.priority).max();
            priority += share(weights.qos, qos.priority, highest);
        }
        if weights.fair_share > 0 && terms.association.is_some() {
            let shares = self.readings.rows::<FairShare>(Query::FairShare)?;
            let own = shares.iter().filter(|share| Some(&share.account) == terms.account.as_ref());
            priority += f64::from(weights.fair_share)
                * own.filter_map(|share| share.factor).reduce(f64::min)?;
        }
        Some(priority as u32)
    }
}

/// How long enough nodes stay free of the jobs that wait. The order is from the shortest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Window {
    /// Slurm has no estimate for them.
    Unknown,
    Until(Timestamp),
    Endless,
}

/// Backfill sets whole nodes aside for the jobs that wait, from the time that it expects each to start.
fn free_until(
    footprint: &Footprint<'_>,
    roomy: &[NodeSlot<'_>],
    rivals: &[&PartitionRules],
    backlog: &Backlog,
) -> Window {
    let window = |node: &Node| {
        let own = rivals
            .iter()
            .filter(|rules| node.is_in(&rules.name) && !backlog.is_stranded(&rules.name));
        let estimates = own.map(|rules| {
            backlog.earliest_start_in(&rules.name).map_or(Window::Unknown, Window::Until)
        });
        match estimates.min() {
            Some(Window::Until(_)) if backlog.has_plans() => {
                backlog.planned_on(&node.name).map_or(Window::Endless, Window::Until)
            }
            earliest => earliest.unwrap_or(Window::Endless),
        }
    };
    let mut windows: Vec<Window> = roomy.iter().map(|slot| window(slot.node)).collect();
    windows.sort_unstable();
    windows.into_iter().rev().nth(footprint.nodes().saturating_sub(1)).unwrap_or(Window::Unknown)
}
