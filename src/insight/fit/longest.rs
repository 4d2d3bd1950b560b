//! The longest time limit with which a request would start now, for each count of GPUs.

use std::time::Duration;

use super::admission::Ways;
use super::footprint::Footprint;
use super::survey::{gpu_room, is_chosen};
use super::{FitVerdict, Surveyor, spread_evenly};
use crate::model::backlog::Backlog;
use crate::model::interned::Interned;
use crate::model::node::Node;
use crate::model::policy::PartitionRules;
use crate::model::request::ResourceRequest;
use crate::model::units::MINUTE;
use crate::query::Query;
use crate::query::readings::Readings;

/// The numbers of GPUs that are tried.
pub const GPU_COUNTS: [u32; 7] = [1, 2, 4, 8, 16, 32, 64];
/// The longest limit that is tried in a partition that has no limit.
const MOST_MINUTES: u32 = 30 * 24 * 60;

/// The longest that a job could ask for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Longest {
    pub time: Duration,
    /// The partition's own limit, or as long as was tried.
    pub ceiling: Duration,
    /// The start rests on an estimate.
    pub is_likely: bool,
}

/// For each partition that has GPUs, an answer for each of `GPU_COUNTS` that it has. `None` is for a
/// count that would not start now with any limit.
pub fn longest(
    request: &ResourceRequest,
    readings: &Readings<'_>,
) -> Vec<(Interned, Vec<Option<Longest>>)> {
    let backlog = readings.need::<Backlog>(Query::Backlog);
    let Ok(mut surveyor) = Surveyor::new(readings) else { return Vec::new() };
    if !surveyor.settings.is_some_and(|settings| settings.private_jobs) {
        surveyor.backlog = backlog;
    }
    let mut rows = Vec::new();
    for rules in surveyor.partitions.iter().filter(|rules| is_chosen(rules, request)) {
        let members = surveyor.members(rules);
        let total: u64 =
            gpu_room(members.iter().copied(), None).values().map(|room| room.total).sum();
        let counts = GPU_COUNTS.into_iter().filter(|count| u64::from(*count) <= total);
        let of_count = |gpus| {
            surveyor.longest(
                &ResourceRequest { gpus: Some(gpus), least_time: None, ..request.clone() },
                rules,
                &members,
            )
        };
        if total > 0 {
            rows.push((rules.name.clone(), counts.map(of_count).collect()));
        }
    }
    rows
}

impl<'a> Surveyor<'a> {
    /// A longer job never starts more readily than a shorter one, so halving finds the edge.
    fn longest(
        &self,
        request: &ResourceRequest,
        rules: &'a PartitionRules,
        members: &[&'a Node],
    ) -> Option<Longest> {
        let verdict = |minutes: u32| {
            let timed = ResourceRequest { time: Some(minutes * MINUTE), ..request.clone() };
            let demand = spread_evenly(&timed, members);
            let footprint = Footprint::new(demand, rules, self.settings, members.to_vec());
            let verdict = self.assess(&footprint, Ways::Any).ruling.verdict;
            if verdict.starts() { Some(verdict) } else { None }
        };
        let most = rules
            .max_time
            .duration()
            .map_or(MOST_MINUTES, |limit| (limit.as_secs() / 60) as u32)
            .max(1);
        let found = |minutes, verdict| Longest {
            time: minutes * MINUTE,
            ceiling: most * MINUTE,
            is_likely: verdict == FitVerdict::Likely,
        };
        let mut best = found(1, verdict(1)?);
        // It starts with a limit of `starts` minutes, and does not with one of `waits`.
        let mut starts = 1;
        let mut waits = most + 1;
        let mut next = most;
        while next > starts {
            match verdict(next) {
                Some(verdict) => {
                    starts = next;
                    best = found(next, verdict);
                }
                None => waits = next,
            }
            next = starts.midpoint(waits);
        }
        Some(best)
    }
}
