//! Looks for the smallest changes with which a job would start now, or at all.

use std::collections::BTreeSet;
use std::time::Duration;

use super::Outlook;
use super::fixes::{Fix, FixAction, Start};
use crate::insight::fit::{Amended, FitVerdict, Prospect};
use crate::insight::limits::{association_in, associations};
use crate::insight::{edit, reservations};
use crate::model::edit::{Change, shortest_time};
use crate::model::job::Job;
use crate::model::node::Node;
use crate::model::policy::PartitionRules;
use crate::model::units::{MINUTE, brief};
use crate::query::Query;
use crate::query::readings::Readings;

const MOST_FIXES: usize = 4;
/// No limit is offered that is shorter than this, or than that part of the job's own.
const SHORTEST_MINUTES: u32 = 5;
const SMALLEST_PART: u32 = 20;
/// A window shrinks while the command is typed, and backfill plans in whole minutes.
const MINUTES_IN_HAND: u32 = 2;
/// A job with no time limit is tried with limits up to this.
const YEAR_IN_MINUTES: u32 = 365 * 24 * 60;

/// Lists edits for one of the user's jobs, the best first.
pub fn edits(job: &Job, outlook: Outlook, readings: &Readings<'_>) -> Vec<Fix> {
    let Some(amended) = Amended::new(job, readings) else { return Vec::new() };
    let Some(present) = amended.with(&[]) else { return Vec::new() };
    // It is about to start, or something that cannot be read holds it up. No change is known to help.
    if present.starts() {
        return Vec::new();
    }
    let is_stuck = outlook != Outlook::WillStart && present.verdict == FitVerdict::Never;
    let search = EditSearch { job, amended, is_stuck, readings };
    let mut found = search.shorter(&[]);
    let in_place = found.first().cloned();
    // A move that also cuts the job's time must gain something over the cut alone.
    let gains = |moved: &HelpfulEdit| {
        in_place.as_ref().is_none_or(|cut| {
            let is_sooner = !cut.starts_now() && moved.starts_now();
            is_sooner || shortest_time(&moved.changes) > shortest_time(&cut.changes)
        })
    };
    for moves in search.places() {
        // The first way into each partition that helps is the smallest.
        let helps = moves.iter().find_map(|changes| search.if_helpful(changes));
        let with_less_time = |changes: &Vec<Change>| search.shorter(changes).into_iter().next();
        found.extend(helps.or_else(|| moves.iter().filter_map(with_less_time).find(gains)));
    }
    let all = found.clone();
    found.retain(|edit| !all.iter().any(|smaller| smaller.makes_needless(edit)));
    // A move that keeps the job's time comes before one that cuts it.
    found.sort_by_key(|edit| {
        let is_other_account =
            edit.changes.iter().any(|change| matches!(change, Change::Account(_)));
        (!edit.starts_now(), is_other_account, edit.changes.len(), edit.cuts_time() && !is_stuck)
    });
    if found.iter().any(|edit| edit.starts_now() && !edit.cuts_time()) {
        found.retain(HelpfulEdit::starts_now);
    }
    found.truncate(MOST_FIXES);
    found.into_iter().map(|edit| search.fix(edit)).collect()
}

/// Gives the changes with which a job that failed can have more of something: in its own partition, or
/// else in another or with another QoS. Where no place allows so much time, it is the most that its own does.
pub fn way_to_more(job: &Job, more: Change, readings: &Readings<'_>) -> Option<Vec<Change>> {
    let Some(amended) = Amended::new(job, readings) else { return Some(vec![more]) };
    let search = EditSearch { job, amended, is_stuck: false, readings };
    let is_allowed = |changes: &[Change]| {
        search.amended.with(changes).is_none_or(|prospect| prospect.objection.is_none())
    };
    let ways = [Vec::new()].into_iter().chain(search.places().into_iter().flatten());
    let mut ways = ways.map(|moves| [moves, vec![more.clone()]].concat());
    if let Some(changes) = ways.find(|changes| is_allowed(changes)) {
        return Some(changes);
    }
    let Change::Time(wanted) = more else { return None };
    let minutes = |time: Duration| u32::try_from(time.as_secs() / 60).ok();
    let had = minutes(job.time_limit.duration()?)?;
    let longest = last_that_holds(had, minutes(wanted)?, |minutes| {
        is_allowed(&[Change::Time(MINUTE * minutes)])
    });
    if longest > had { Some(vec![Change::Time(MINUTE * longest)]) } else { None }
}

/// Finds the last number for which something holds, between one for which it does and one for which
/// it does not.
fn last_that_holds(mut low: u32, mut high: u32, holds: impl Fn(u32) -> bool) -> u32 {
    while high > low + 1 {
        let middle = low.midpoint(high);
        if holds(middle) { low = middle } else { high = middle }
    }
    low
}

/// Some changes that would help a job, and when it would then start.
#[derive(Clone)]
struct HelpfulEdit {
    changes: Vec<Change>,
    start: Start,
}

impl HelpfulEdit {
    fn starts_now(&self) -> bool {
        self.start != Start::Later
    }

    fn cuts_time(&self) -> bool {
        shortest_time(&self.changes).is_some()
    }

    /// Whether it makes only some of the other's changes, and starts the job as soon.
    fn makes_needless(&self, other: &Self) -> bool {
        self.changes.len() < other.changes.len()
            && self.start <= other.start
            && self.changes.iter().all(|change| other.changes.contains(change))
    }
}

/// Tries changes on one job.
struct EditSearch<'a> {
    job: &'a Job,
    amended: Amended<'a>,
    /// As it is, the job will never start, so a change that only lets it wait its turn is a help too.
    is_stuck: bool,
    readings: &'a Readings<'a>,
}

impl EditSearch<'_> {
    fn start_of(&self, prospect: &Prospect) -> Option<Start> {
        match prospect.verdict {
            FitVerdict::Now | FitVerdict::Likely if self.amended.names_some_nodes() => {
                if self.is_stuck { Some(Start::Later) } else { None }
            }
            FitVerdict::Now if self.readings.gaps().is_empty() => Some(Start::Now),
            FitVerdict::Now | FitVerdict::Likely => Some(Start::LikelyNow),
            FitVerdict::Queue | FitVerdict::Full | FitVerdict::Limit if self.is_stuck => {
                Some(Start::Later)
            }
            _ => None,
        }
    }

    /// Tries just these changes, and gives them back if they help.
    fn if_helpful(&self, changes: &[Change]) -> Option<HelpfulEdit> {
        let start = self.start_of(&self.amended.with(changes)?)?;
        Some(HelpfulEdit { changes: changes.to_vec(), start })
    }

    /// Adds to some changes the longest time limit that helps, and then that time as a least time.
    fn shorter(&self, changes: &[Change]) -> Vec<HelpfulEdit> {
        let own = self.job.time_limit.duration().map(|limit| limit.as_secs() / 60);
        let own = own.and_then(|own| u32::try_from(own).ok()).unwrap_or(YEAR_IN_MINUTES);
        // Slurm refuses a limit below the least time, which its owner has said is the least that will do.
        let least = self.job.detail.as_ref().and_then(|detail| detail.least_time);
        let with = |minutes: u32| [changes, &[Change::Time(MINUTE * minutes)]].concat();
        let shortest = match least {
            Some(least) => u32::try_from(least.as_secs() / 60).unwrap_or(own),
            None if self.is_stuck && changes.is_empty() => 1,
            None if own == YEAR_IN_MINUTES => SHORTEST_MINUTES,
            None => SHORTEST_MINUTES.max(own / SMALLEST_PART),
        };
        let helps = |minutes: u32| self.if_helpful(&with(minutes)).is_some();
        if shortest >= own || !helps(shortest) {
            return Vec::new();
        }
        let longest = last_that_holds(shortest, own, helps);
        let is_fixed = self.amended.with(&with(longest + 1)).is_some_and(|next| next.is_fixed);
        let minutes = if is_fixed { longest } else { with_time_in_hand(longest) };
        if minutes < shortest {
            return Vec::new();
        }
        let mut found = Vec::from_iter(self.if_helpful(&with(minutes)));
        if !is_fixed && least.is_none() {
            let with_least = [changes, &[Change::LeastTime(MINUTE * minutes)]].concat();
            found.extend(self.if_helpful(&with_least));
        }
        found
    }

    /// Lists, for each place that the job could move to, the ways to get there, the smallest first.
    fn places(&self) -> Vec<Vec<Vec<Change>>> {
        let partitions =
            self.readings.rows::<PartitionRules>(Query::PartitionRules).unwrap_or_default();
        let mut places = Vec::new();
        if let Some(own) = partitions.iter().find(|rules| self.is_in(rules)) {
            places.push(self.other_terms(own));
        }
        for rules in partitions.iter().filter(|rules| self.may_move_to(rules)) {
            let moved = Change::Partitions(rules.name.to_string());
            let mut ways = vec![vec![moved.clone()]];
            for terms in self.other_terms(rules) {
                ways.push([vec![moved.clone()], terms].concat());
            }
            places.push(ways);
        }
        if self.job.detail.as_ref().is_some_and(|detail| detail.reservation.is_none()) {
            for each in reservations::all(self.readings).unwrap_or_default() {
                if each.is_active(self.readings.now) && !each.is_maintenance {
                    places.push(vec![vec![Change::Reservation(each.name.to_string())]]);
                }
            }
        }
        places
    }

    fn is_in(&self, rules: &PartitionRules) -> bool {
        self.job.partitions().any(|name| name == rules.name)
    }

    /// Sites do not want a job without GPUs on the nodes that have them. One with GPUs is not sent
    /// to hidden nodes that may have none.
    fn may_move_to(&self, rules: &PartitionRules) -> bool {
        if rules.hidden || self.is_in(rules) {
            return false;
        }
        let nodes = self.readings.rows::<Node>(Query::Nodes).unwrap_or_default();
        let mut members = nodes.iter().filter(|node| node.is_in(&rules.name));
        if self.job.resources.gpus > Some(0) {
            return rules.gpu_count > Some(0) || members.any(|node| !node.gpus.is_empty());
        }
        members.any(|node| node.gpus.is_empty())
    }

    /// Lists the user's other QoS in a partition. Another account is other people's money, so it is
    /// offered only to a job that cannot start otherwise.
    fn other_terms(&self, rules: &PartitionRules) -> Vec<Vec<Change>> {
        let own = self.readings.optionally(|| associations(&self.job.user, self.readings));
        let own = own.unwrap_or_default();
        let mut terms = Vec::new();
        for &association in &own {
            let is_same_account = self.job.account.as_ref() == Some(&association.account);
            let applies =
                association_in(&own, Some(&association.account), &rules.name) == Some(association);
            if !applies || !(is_same_account || self.is_stuck) {
                continue;
            }
            for qos in &association.qos {
                let mut changes = Vec::new();
                if self.job.qos.as_ref() != Some(qos) {
                    changes.push(Change::Qos(qos.to_string()));
                }
                if !is_same_account {
                    changes.push(Change::Account(association.account.to_string()));
                }
                if !changes.is_empty() {
                    terms.push((!is_same_account, changes));
                }
            }
        }
        terms.sort_by_key(|(is_other_account, changes)| (*is_other_account, changes.len()));
        terms.into_iter().map(|(_, changes)| changes).collect()
    }

    fn fix(&self, HelpfulEdit { changes, start }: HelpfulEdit) -> Fix {
        let subject = if self.job.id.job_count() > 1 { "its first task" } else { "it" };
        let mut effect = match start {
            Start::Now => format!("{subject} starts now"),
            Start::LikelyNow => format!("{subject} is likely to start now"),
            Start::Later => format!("{subject} can then start, once its turn has come"),
        };
        for change in &changes {
            match change {
                Change::LeastTime(time) => {
                    effect +=
                        &format!(", with all the time that is free, and at least {}", brief(*time));
                }
                Change::Partitions(name) => effect += &self.other_gpus(name).unwrap_or_default(),
                _ => {}
            }
        }
        for note in edit::prices(self.job, &changes, self.readings) {
            effect += &format!("; {note}");
        }
        Fix::new(self.job, FixAction::Edit(changes), effect, Some(start))
    }

    /// Names the GPUs of a partition, if the job takes any type and they are not those that it waits for.
    fn other_gpus(&self, partition: &str) -> Option<String> {
        if self.job.resources.gpus <= Some(0) || self.job.resources.gpu_type.is_some() {
            return None;
        }
        let nodes = self.readings.rows::<Node>(Query::Nodes)?;
        let kinds_in = |name: &str| {
            let gpus = nodes.iter().filter(|node| node.is_in(name)).flat_map(|node| &node.gpus);
            gpus.filter_map(|gpus| gpus.kind.as_deref()).collect::<BTreeSet<_>>()
        };
        let kinds = kinds_in(partition);
        if kinds.is_empty() || self.job.partitions().any(|own| kinds_in(own) == kinds) {
            return None;
        }
        Some(format!(", on {} GPUs", Vec::from_iter(kinds).join(" or ")))
    }
}

/// Takes a little off a window, and rounds a long one down to five minutes.
fn with_time_in_hand(minutes: u32) -> u32 {
    let minutes = minutes.saturating_sub(MINUTES_IN_HAND);
    if minutes < 60 { minutes } else { minutes - minutes % 5 }
}
