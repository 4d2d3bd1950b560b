//! Whether a job would get room by pre-empting others.

use std::time::Duration;

use super::admission::WayIn;
use super::calendar::Calendar;
use super::footprint::{CountedNodes, Footprint, NodeSlot};
use super::vacancy::Taken;
use super::{FitVerdict, Ruling, Surveyor};
use crate::insight::allocation::Share;
use crate::insight::limits::Terms;
use crate::model::cluster::{ClusterSettings, PreemptBy};
use crate::model::job::Job;
use crate::model::limits::{PreemptMode, Qos, Yielding};
use crate::model::units::brief;
use crate::query::Query;
use crate::query::store::PRIVATE_JOBS;

/// A node that would have room once some of its jobs had given way.
struct Clearing<'a> {
    slot: NodeSlot<'a>,
    /// The longest that one of them may take to stop.
    grace: Duration,
    /// It is known what they would give up, and not only estimated.
    is_sure: bool,
}

impl<'a> Surveyor<'a> {
    /// Rules on a job that has too little room, if it may pre-empt enough jobs on the `open` nodes.
    pub fn by_preempting(
        &self,
        footprint: &Footprint<'a>,
        way: &WayIn<'_>,
        calendar: &Calendar<'_>,
        open: &[NodeSlot<'_>],
    ) -> Option<Ruling> {
        let settings = self.settings?;
        let terms = &way.limits.terms;
        let may_preempt = match settings.preemption? {
            PreemptBy::Partition => {
                self.partitions.iter().any(|other| other.tier < terms.partition.tier)
            }
            PreemptBy::Qos => !terms.qos?.preempts.is_empty(),
        };
        if !may_preempt {
            return None;
        }
        if settings.private_jobs {
            self.readings.note_gap("the jobs that it could pre-empt", PRIVATE_JOBS);
        }
        let clearing = |slot| self.clearing(footprint, slot, terms, calendar, settings);
        let mut clearings: Vec<Clearing<'_>> = open.iter().filter_map(clearing).collect();
        clearings.sort_by_key(|each| (!each.is_sure, each.grace));
        let needed = clearings.get(..footprint.nodes())?;
        let ruling =
            Ruling::of_room(FitVerdict::Now, "by pre-empting jobs of lower priority".into());
        let slots: Vec<NodeSlot<'_>> = clearings.iter().map(|each| each.slot).collect();
        if let Some(limited) = self.by_limits_on(footprint, way, &slots, &ruling) {
            return Some(limited);
        }
        // While it looks for victims, Slurm counts even memory that it does not schedule.
        let with_memory = |slot: &NodeSlot<'a>| NodeSlot {
            share: Share { memory: slot.share.nominal_memory, ..slot.share },
            ..*slot
        };
        let slots: Vec<NodeSlot<'_>> = footprint.slots.iter().map(with_memory).collect();
        let dearest = way.claim_on(footprint, &slots, CountedNodes::Dearest);
        if !settings.schedules_memory
            && let Some(limit) = self.worst_limit(&way.limits, &dearest)
        {
            return Some(
                ruling.doubted(&format!("unless its memory counts: then {}", limit.reason)),
            );
        }
        let grace = needed.iter().map(|each| each.grace).max()?;
        if !grace.is_zero() {
            return Some(ruling.doubted(&format!("which have {} to stop", brief(grace))));
        }
        if needed.iter().any(|each| !each.is_sure) {
            return Some(ruling.doubted("if they hold enough of each node"));
        }
        Some(ruling)
    }

    fn clearing<'s>(
        &self,
        footprint: &Footprint<'_>,
        slot: &NodeSlot<'s>,
        terms: &Terms<'_>,
        calendar: &Calendar<'_>,
        settings: &ClusterSettings,
    ) -> Option<Clearing<'s>> {
        let mut taken = Taken::of(slot.node, footprint);
        let mut clearing = Clearing { slot: *slot, grace: Duration::ZERO, is_sure: true };
        let tenants = self.all_tenants().on(slot.node);
        let mut staying = tenants.len();
        for job in tenants {
            let Some(yielding) = self.yielding_of(job, terms, settings) else { continue };
            let held = Taken::by(job);
            taken.cpus = taken.cpus.saturating_sub(held.cpus);
            if yielding.mode == Some(PreemptMode::Stop) {
                taken.memory = taken.memory.saturating_sub(held.memory);
                taken.gpus = taken.gpus.saturating_sub(held.gpus);
                clearing.grace = clearing.grace.max(yielding.grace);
                staying -= 1;
            }
            clearing.is_sure &= job.resources.nodes == Some(1);
        }
        if staying == 0 && !tenants.is_empty() && !settings.private_jobs {
            taken = Taken::default();
            clearing.is_sure = true;
        }
        let fits = taken.leaves_room(slot, footprint)
            && calendar.blocker(slot, taken.cpus).is_none()
            && !self.is_kept_for_others(footprint, slot.node);
        if fits { Some(clearing) } else { None }
    }

    /// How a running job would give way to one on these terms, if it would.
    fn yielding_of(
        &self,
        job: &Job,
        terms: &Terms<'_>,
        settings: &ClusterSettings,
    ) -> Option<Yielding> {
        let qos = job.qos.as_ref().and_then(|name| {
            self.readings.rows::<Qos>(Query::Qos)?.iter().find(|qos| qos.name == *name)
        });
        let own = match settings.preemption? {
            PreemptBy::Partition => {
                let rules = self.partitions.iter().find(|rules| rules.name == job.partition)?;
                if rules.tier >= terms.partition.tier {
                    return None;
                }
                rules.yielding
            }
            PreemptBy::Qos if terms.qos?.preempts.contains(&qos?.name) => qos?.yielding,
            PreemptBy::Qos => return None,
        };
        let mode = own.mode.or(settings.yielding.mode)?;
        let exempt = qos.and_then(|qos| qos.yielding.exempt).or(settings.yielding.exempt);
        let is_exempt = mode == PreemptMode::Stop && job.elapsed < exempt;
        if mode == PreemptMode::Off || is_exempt {
            return None;
        }
        Some(Yielding { mode: Some(mode), ..own })
    }
}
