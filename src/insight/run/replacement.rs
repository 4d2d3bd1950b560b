//! What stands when a retry was stopped after it had submitted held jobs in the place of waiting ones.

use std::collections::{BTreeMap, HashMap};

use super::calls::{self, SbatchCall, Try, withdrawal};
use super::outcome::Evidence;
use super::{RunStatus, Slot};
use crate::model::state::JobState;
use crate::plan::Plan;

/// Finds the tries that were being replaced.
pub fn old_tries<'a>(
    plan: &Plan,
    calls: &'a [SbatchCall],
    latest: &HashMap<Slot, Try<'a>>,
) -> HashMap<Slot, Try<'a>> {
    if !calls.iter().any(SbatchCall::is_replacing) {
        return HashMap::new();
    }
    let mut tries = calls::latest_tries(plan, calls.iter().filter(|call| !call.is_replacing()));
    tries.retain(|slot, old| {
        let Some((new, id)) = latest.get(slot).zip(old.id()) else { return false };
        new.call.is_replacing() && new.call.replaces.iter().any(|named| named.includes(&id))
    });
    tries
}

/// Notes the old job of each new one that is still held. Where the new one is gone without having
/// started, the old one is the latest try again.
pub fn weigh<'a>(
    status: &mut RunStatus,
    latest: &mut HashMap<Slot, Try<'a>>,
    old_tries: HashMap<Slot, Try<'a>>,
    evidence: &Evidence<'_, '_>,
) {
    let mut gone: BTreeMap<usize, (&SbatchCall, Vec<Option<u32>>)> = BTreeMap::new();
    for (slot, old) in old_tries {
        let Some(new) = latest.get(&slot) else { continue };
        let (Some(new_id), Some(old_id)) = (new.id(), old.id()) else { continue };
        let job = evidence.job(&new_id, new);
        if matches!(job.state, JobState::Cancelled | JobState::Lost) && job.node_list.is_none() {
            gone.entry(new.call.turn).or_insert((new.call, Vec::new())).1.push(new.task);
            latest.insert(slot, old);
        } else if !job.is_finished() {
            status.displaced.insert(slot, evidence.job(&old_id, &old));
        }
    }
    let events =
        gone.values().filter_map(|(call, tasks)| withdrawal(&call.tag, &call.batch, tasks));
    status.withdrawals = events.collect();
}
