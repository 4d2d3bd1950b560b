//! Judges a request in one partition: by its rules, then its nodes, then the jobs that wait.

use super::admission::{WayIn, Ways};
use super::calendar::{Calendar, Closure};
use super::footprint::{CountedNodes, Footprint, NodeSlot};
use super::vacancy::{Taken, shortage};
use super::{FitVerdict, Grounds, Ruling, Surveyor};
use crate::insight::budgets;
use crate::insight::limits::Claim;
use crate::insight::reservations::{self, ends_first};
use crate::model::limits::{Measure, Reach};
use crate::model::node::Service;
use crate::model::reservation::Reservation;
use crate::model::units::{Limit, brief};
use crate::text::plural;

/// How a request fares in a partition.
pub struct Assessment<'a> {
    pub ruling: Ruling,
    /// `None` if the partition is closed to the user.
    pub way: Option<WayIn<'a>>,
    pub nodes_with_room: usize,
}

impl<'a> Surveyor<'a> {
    /// Judges a request in the partition that it is laid out on.
    pub fn assess(&self, footprint: &Footprint<'a>, ways: Ways) -> Assessment<'a> {
        let own = self.reservation_of(&footprint.demand);
        let admission = self.admission(footprint, ways);
        let time = admission.as_ref().map_or(footprint.rules.max_time, |way| way.claim.time);
        let calendar = self.calendar(own, time);
        let nodes_with_room =
            self.roomy(footprint, &calendar, &open_slots(footprint, &calendar)).len();
        let way = match admission {
            Ok(way) => way,
            Err(ruling) => return Assessment { ruling, way: None, nodes_with_room },
        };
        let mut ruling = self.rule(footprint, &way, own);
        if own.is_none() && !ruling.starts() && ruling.verdict != FitVerdict::Never {
            ruling = self.with_own_reservations(footprint, &way, ruling);
        }
        if let Some(doubt) = &way.doubt {
            ruling = ruling.doubted(doubt);
        }
        if ruling.starts() {
            for caveat in self.caveats(&way, own) {
                ruling.reason += &format!("; {caveat}");
            }
        }
        if let Some(why) = &way.instead_of
            && ruling.verdict != FitVerdict::Never
        {
            ruling.reason += &format!("; otherwise, {why}");
        }
        Assessment { ruling, way: Some(way), nodes_with_room }
    }

    /// Rules on a partition that is open to the user.
    fn rule(
        &self,
        footprint: &Footprint<'a>,
        way: &WayIn<'a>,
        own: Option<&'a Reservation>,
    ) -> Ruling {
        let calendar = self.calendar(own, way.claim.time);
        if let Some(never) = too_large(footprint, &calendar) {
            return never;
        }
        if footprint.slots.len() < footprint.nodes() {
            self.note_hidden_nodes(footprint);
        }
        if let Some(limit) = &way.limit {
            return self
                .on_shared_nodes(footprint, way, &calendar)
                .unwrap_or_else(|| limit.clone());
        }
        if let Some(own) = own
            && own.start > self.readings.now
            && !own.is_flexible
        {
            let reason = format!("it waits for {}", reservations::describe(own, self.readings));
            return Ruling::new(FitVerdict::Full, Grounds::Reservation, reason);
        }
        let ruling = self.place(footprint, way, &calendar);
        let Some(least) = way.claim.least_time else { return ruling };
        let in_full = Claim { least_time: None, ..way.claim.clone() };
        if ruling.starts() && self.worst_limit(&way.limits, &in_full).is_none() {
            return ruling;
        }
        // Only backfill lowers a time limit.
        let shortened = self.place(footprint, way, &self.calendar(own, Limit::Of(least)));
        shortened.doubted(&format!("with its limit lowered, as far as {}", brief(least)))
    }

    /// Rules on whether the nodes have room now, and the job would get it.
    fn place(&self, footprint: &Footprint<'a>, way: &WayIn<'a>, calendar: &Calendar<'a>) -> Ruling {
        let open = open_slots(footprint, calendar);
        let roomy = self.roomy(footprint, calendar, &open);
        if roomy.len() < footprint.nodes() {
            return self.without_room(footprint, way, calendar, &open, roomy.len());
        }
        let ruling = self.competition(footprint, &way.limits.terms, calendar, &roomy);
        let (ready, passing): (Vec<NodeSlot<'_>>, Vec<NodeSlot<'_>>) =
            roomy.iter().partition(|slot| slot.node.service == Service::Ready);
        if let Some(limited) = self.by_limits_on(footprint, way, &roomy, &ruling) {
            limited
        } else if ready.len() < footprint.nodes() {
            let node = passing[0].node;
            ruling.doubted(&format!("once {} is no longer {}", node.name, node.state_text))
        } else if calendar.own.is_some_and(|own| !own.cores.is_empty())
            && ready.iter().any(|slot| slot.node.cpus_used > 0)
        {
            ruling.doubted("unless other jobs hold the reservation's cores")
        } else {
            ruling
        }
    }

    /// Amends a ruling if a limit would stop the job on some or all of the nodes that it can have now.
    pub fn by_limits_on(
        &self,
        footprint: &Footprint<'_>,
        way: &WayIn<'_>,
        slots: &[NodeSlot<'_>],
        ruling: &Ruling,
    ) -> Option<Ruling> {
        let limit_on =
            |choice| self.worst_limit(&way.limits, &way.claim_on(footprint, slots, choice));
        if let Some(limit) = limit_on(CountedNodes::Cheapest) {
            // Nodes that cost less may come free.
            return Some(Ruling { verdict: FitVerdict::Limit, ..limit });
        }
        let doubt = format!(
            "unless Slurm picks a larger node: then {}",
            limit_on(CountedNodes::Dearest)?.reason
        );
        Some(ruling.clone().doubted(&doubt))
    }

    /// Picks the `open` nodes that have room for the job now, and that no reservation keeps it off.
    fn roomy(
        &self,
        footprint: &Footprint<'_>,
        calendar: &Calendar<'_>,
        open: &[NodeSlot<'a>],
    ) -> Vec<NodeSlot<'a>> {
        let is_roomy = |slot: &&NodeSlot<'_>| {
            self.has_room(footprint, slot) && calendar.blocker(slot, slot.node.cpus_used).is_none()
        };
        open.iter().filter(is_roomy).copied().collect()
    }

    /// Rules on a job for which only `roomy` of the `open` nodes have room, which is too few.
    fn without_room(
        &self,
        footprint: &Footprint<'a>,
        way: &WayIn<'a>,
        calendar: &Calendar<'a>,
        open: &[NodeSlot<'a>],
        roomy: usize,
    ) -> Ruling {
        if let Some(ruling) = self.by_preempting(footprint, way, calendar, open) {
            return ruling;
        }
        let shares_cpus = |slot: &&NodeSlot<'_>| {
            Taken { cpus: 0, ..Taken::of(slot.node, footprint) }.leaves_room(slot, footprint)
                && calendar.blocker(slot, 0).is_none()
        };
        if footprint.rules.shares_cpus
            && !footprint.sizer().is_whole
            && open.iter().filter(shares_cpus).count() >= footprint.nodes()
        {
            return Ruling::of_room(
                FitVerdict::Likely,
                "on CPUs that it shares with other jobs".into(),
            );
        }
        if let Some(closure) = self.closure_now(footprint, calendar, open) {
            let reason = format!("it {}", closure.describe(self.readings));
            return Ruling::new(FitVerdict::Full, Grounds::Reservation, reason);
        }
        let hidden = footprint.hidden_nodes();
        if hidden > 0 && roomy + hidden >= footprint.nodes() {
            return self.on_hidden_nodes(footprint, hidden);
        }
        if open.len() < footprint.nodes() {
            let reason = "too few of the nodes that suit it are in service and not reserved";
            return Ruling::new(FitVerdict::Full, Grounds::Withheld, reason.into());
        }
        match self.rule_against_sharing(footprint, open) {
            Some(reason) if roomy == 0 => Ruling::new(FitVerdict::Full, Grounds::Withheld, reason),
            _ => Ruling::of_room(FitVerdict::Full, shortage(footprint, open, roomy)),
        }
    }

    /// Finds the reservation that leaves too few nodes, or else too few of those that have room now.
    fn closure_now(
        &self,
        footprint: &Footprint<'a>,
        calendar: &Calendar<'a>,
        open: &[NodeSlot<'a>],
    ) -> Option<Closure<'a>> {
        let with_room: Vec<NodeSlot<'_>> =
            open.iter().copied().filter(|slot| self.has_room(footprint, slot)).collect();
        calendar
            .closure(footprint, &with_room, |node| node.cpus_used)
            .or_else(|| calendar.closure(footprint, open, |_| 0))
    }

    fn note_hidden_nodes(&self, footprint: &Footprint<'_>) {
        let why = format!("partition {} has nodes that Slurm does not list", footprint.rules.name);
        self.readings.note_gap("hidden nodes", &why);
    }

    fn on_hidden_nodes(&self, footprint: &Footprint<'_>, hidden: usize) -> Ruling {
        self.note_hidden_nodes(footprint);
        let nodes = plural(hidden as u64, "hidden node");
        if self.settings.is_some_and(|settings| settings.hides_cloud_nodes) {
            return Ruling::of_room(
                FitVerdict::Likely,
                format!("on {nodes}, if Slurm can switch on ones that suit it"),
            );
        }
        Ruling::of_room(FitVerdict::Full, format!("it could only use {nodes}, not yet in service"))
    }

    /// A limit on the nodes that jobs hold between them counts each once, so a job may still join them there.
    fn on_shared_nodes(
        &self,
        footprint: &Footprint<'a>,
        way: &WayIn<'a>,
        calendar: &Calendar<'a>,
    ) -> Option<Ruling> {
        let roomy = self.roomy(footprint, calendar, &open_slots(footprint, calendar));
        for breach in way.limits.breaches(&way.claim, self.readings) {
            let rule = &breach.bound.rule;
            let counts_nodes = matches!(rule.reach, Reach::Held(_))
                && rule.measure == Measure::Tres("node".into());
            if !counts_nodes || breach.asked > rule.limit {
                return None;
            }
            let hosts: Vec<_> = way
                .limits
                .fillers(&breach.bound, self.readings)
                .iter()
                .filter_map(|job| job.hosts())
                .collect();
            let held = roomy
                .iter()
                .filter(|slot| hosts.iter().any(|hosts| hosts.contains(&slot.node.name)));
            let new_nodes = footprint.nodes().saturating_sub(held.count());
            if breach.used.saturating_add(new_nodes as u64) > rule.limit {
                return None;
            }
        }
        if roomy.len() < footprint.nodes() {
            return None;
        }
        let ruling = self.competition(footprint, &way.limits.terms, calendar, &roomy);
        Some(ruling.doubted("if Slurm puts it on nodes that already count against your limit"))
    }

    /// Looks for a reservation of the user's that would start a job which must otherwise wait.
    fn with_own_reservations(
        &self,
        footprint: &Footprint<'a>,
        way: &WayIn<'a>,
        ruling: Ruling,
    ) -> Ruling {
        let now = self.readings.now;
        for &own in self.reservations.iter().filter(|each| each.is_active(now)) {
            if !reservations::admits(own, &way.limits.terms, self.readings) {
                continue;
            }
            let within = self.rule(footprint, way, Some(own));
            if !within.starts() {
                continue;
            }
            let is_too_long = self.settings.is_some_and(|settings| settings.magnets_mind_the_end)
                && self.calendar(None, way.claim.time).end > own.end;
            let ends_early = ends_first(own, way.claim.time, self.readings)
                .map(|words| format!(", but {words}"))
                .unwrap_or_default();
            if own.is_magnetic && !is_too_long {
                return within
                    .doubted(&format!("drawn into your reservation {}{ends_early}", own.name));
            }
            let reason = format!(
                "{}; with --reservation={} it would start now{ends_early}",
                ruling.reason, own.name
            );
            return Ruling { reason, ..ruling };
        }
        ruling
    }

    /// Lists what would end a job that starts before its time limit does.
    pub fn caveats(&self, way: &WayIn<'_>, own: Option<&Reservation>) -> Vec<String> {
        let mut caveats = Vec::new();
        if self.settings.is_some_and(|settings| !settings.has_safe_budgets) {
            for budget in budgets::among(&way.limits.bounds, self.readings) {
                if let Some(cost) = budget.cost_of(&way.claim, &way.limits.terms)
                    && cost > budget.left_minutes()
                {
                    let cost = budget.bound.amount(cost);
                    caveats.push(format!(
                        "it may be killed before its time is up: it needs {cost}, and {}",
                        budget.describe()
                    ));
                }
            }
        }
        caveats.extend(own.and_then(|own| ends_first(own, way.claim.time, self.readings)));
        caveats
    }
}

/// Rules out a job that the partition, or its reservation, could not hold even if it were empty.
fn too_large(footprint: &Footprint<'_>, calendar: &Calendar<'_>) -> Option<Ruling> {
    if footprint.slots.len() + footprint.hidden_nodes() < footprint.nodes() {
        return Some(Ruling::new(FitVerdict::Never, Grounds::Size, footprint.why_too_large()));
    }
    let own = calendar.own?;
    let fits = |slot: &&NodeSlot<'_>| {
        calendar.includes(slot.node)
            && slot.share.cpus <= slot.node.cpus.saturating_sub(calendar.cpus_set_aside(slot.node))
    };
    let inside = footprint.slots.iter().filter(fits).count();
    if inside + footprint.hidden_nodes() >= footprint.nodes() {
        return None;
    }
    let reason = format!(
        "it needs {} with {}, and the partition has {inside} for the reservation {}",
        plural(footprint.nodes() as u64, "node"),
        footprint.describe(),
        own.name
    );
    Some(Ruling::new(FitVerdict::Never, Grounds::Access("reservation"), reason))
}

/// Lists the nodes that suit the job, are in service, and are not plainly someone else's.
pub fn open_slots<'a>(footprint: &Footprint<'a>, calendar: &Calendar<'_>) -> Vec<NodeSlot<'a>> {
    let is_open = |slot: &&NodeSlot<'_>| {
        let node = slot.node;
        node.service != Service::Out
            && calendar.includes(node)
            && !calendar.is_held_unseen(node)
            && (calendar.own.is_none()
                || slot.share.cpus <= node.cpus.saturating_sub(calendar.cpus_set_aside(node)))
    };
    footprint.slots.iter().filter(is_open).copied().collect()
}
