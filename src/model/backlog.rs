//! The jobs that wait, with only what it takes to tell a job's place in line and its chance to start.

use std::cmp::Reverse;

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};

use super::hostlist::Hostlist;
use super::job::Job;
use super::reason::Reason;
use super::state::Phase;
use super::units::Timestamp;

/// The jobs that wait in each partition. A job that names several counts in each.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Backlog {
    lines: HashMap<CompactString, WaitingLine>,
    /// When Slurm plans to give each node to waiting jobs, and to which. `None` if its plans were not read.
    plans: Option<HashMap<CompactString, Vec<(Timestamp, u32)>>>,
}

/// The jobs that wait in one partition.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
struct WaitingLine {
    waiting: u64,
    /// The rows that wait only for room. Once sorted, they are in the order of their ids.
    contenders: Vec<Contender>,
    /// The number of jobs that those rows stand for.
    contending: u64,
    earliest_start: Option<Timestamp>,
    top_priority: u32,
    /// Some contender has no estimate, although the nodes that it needs are there.
    awaits_estimate: bool,
}

/// A row of the queue that waits only for room.
#[derive(Debug, Clone, PartialEq, Eq)]
struct Contender {
    priority: u32,
    id: u32,
    /// Once the line is sorted: the jobs ahead of it.
    ahead: u64,
    jobs: u32,
    start: Option<Timestamp>,
    /// It has no estimate, although the nodes that it needs are there.
    awaits_estimate: bool,
}

impl WaitingLine {
    fn add(&mut self, job: &Job) {
        self.waiting += u64::from(job.id.job_count());
        if job.waits_for_room() {
            self.push(Contender {
                priority: job.priority.unwrap_or(0),
                id: job.id.base,
                ahead: 0,
                jobs: job.id.job_count(),
                start: job.expected_start,
                awaits_estimate: job.expected_start.is_none()
                    && !job.reason.as_ref().is_some_and(Reason::lacks_nodes),
            });
        }
    }

    fn push(&mut self, contender: Contender) {
        self.awaits_estimate |= contender.awaits_estimate;
        self.top_priority = self.top_priority.max(contender.priority);
        if let Some(start) = contender.start
            && self.earliest_start.is_none_or(|earliest| start < earliest)
        {
            self.earliest_start = Some(start);
        }
        self.contenders.push(contender);
    }

    /// Counts the jobs ahead of each contender, and then orders the contenders for look-up by id.
    fn sort(&mut self) {
        self.contenders.sort_unstable_by_key(|row| (Reverse(row.priority), row.id, row.jobs));
        for contender in &mut self.contenders {
            contender.ahead = self.contending;
            self.contending += u64::from(contender.jobs);
        }
        self.contenders.sort_by_key(|row| row.id);
    }
}

impl Backlog {
    /// Begins a backlog that will be told of Slurm's plans.
    pub fn with_plans() -> Self {
        Self { plans: Some(HashMap::default()), ..Self::default() }
    }

    /// Notes that Slurm plans to start a job on these nodes.
    pub fn plan(&mut self, id: u32, nodes: &Hostlist, start: Timestamp) {
        let Some(plans) = &mut self.plans else { return };
        for name in nodes.names() {
            plans.entry(name.into()).or_default().push((start, id));
        }
    }

    /// Leaves a waiting job out, to see what it is up against. If it `keeps_place`, so are those behind
    /// it in its partitions, since Slurm plans for them only after it.
    pub fn without(&self, job: &Job, keeps_place: bool) -> Self {
        let place = (Reverse(job.priority.unwrap_or(0)), job.id.base);
        let mut left_out = HashSet::from_iter([job.id.base]);
        let mut lines = HashMap::default();
        for (name, line) in &self.lines {
            let is_its_line = keeps_place && job.partitions().any(|own| own == name);
            let mut rest = WaitingLine::default();
            for row in &line.contenders {
                if row.id == job.id.base || (is_its_line && (Reverse(row.priority), row.id) > place)
                {
                    left_out.insert(row.id);
                } else {
                    rest.push(row.clone());
                }
            }
            lines.insert(name.clone(), rest);
        }
        let mut plans = self.plans.clone();
        for starts in plans.iter_mut().flat_map(HashMap::values_mut) {
            starts.retain(|(_, id)| !left_out.contains(id));
        }
        Self { lines, plans }.sorted()
    }

    pub fn has_plans(&self) -> bool {
        self.plans.is_some()
    }

    /// When Slurm plans to give the node to a waiting job.
    pub fn planned_on(&self, node: &str) -> Option<Timestamp> {
        self.plans.as_ref()?.get(node)?.iter().map(|(start, _)| *start).min()
    }

    /// Whether its contenders all lack nodes that are out of service, so that none is set aside for them.
    pub fn is_stranded(&self, partition: &str) -> bool {
        self.lines
            .get(partition)
            .is_some_and(|line| line.earliest_start.is_none() && !line.awaits_estimate)
    }

    /// The highest priority among the jobs that wait only for room.
    pub fn top_priority_in(&self, partition: &str) -> u32 {
        self.lines.get(partition).map_or(0, |line| line.top_priority)
    }

    /// Counts a job, if it is waiting.
    pub fn add(&mut self, job: &Job) {
        if job.phase() != Phase::Waiting {
            return;
        }
        for partition in job.partitions() {
            self.lines.entry(partition.into()).or_default().add(job);
        }
    }

    /// Works out each job's place in line. Call it once, after every job has been added.
    pub fn sorted(mut self) -> Self {
        for line in self.lines.values_mut() {
            line.sort();
        }
        self
    }

    pub fn of(jobs: &[Job]) -> Self {
        let mut backlog = Self::default();
        for job in jobs {
            backlog.add(job);
        }
        backlog.sorted()
    }

    pub fn waiting_in(&self, partition: &str) -> u64 {
        self.lines.get(partition).map_or(0, |line| line.waiting)
    }

    /// Counts the jobs that would take room as soon as there is some. Those that are held, or at a
    /// limit, would not.
    pub fn contending_in(&self, partition: &str) -> u64 {
        self.lines.get(partition).map_or(0, |line| line.contending)
    }

    /// Slurm's earliest estimate of a start, among the jobs that wait only for room.
    pub fn earliest_start_in(&self, partition: &str) -> Option<Timestamp> {
        self.lines.get(partition)?.earliest_start
    }

    /// Counts the jobs ahead of this one, or gives `None` if it was not in line when the backlog
    /// was read.
    pub fn ahead_of(&self, job: &Job, partition: &str) -> Option<u64> {
        let contenders = &self.lines.get(partition)?.contenders;
        let first = contenders.partition_point(|row| row.id < job.id.base);
        contenders.get(first).filter(|row| row.id == job.id.base).map(|row| row.ahead)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::reason::Reason;
    use crate::testing::job;

    #[test]
    fn only_jobs_that_wait_for_room_are_ahead() {
        let waiting = |id, priority, reason| Job {
            priority: Some(priority),
            reason: Reason::read(reason),
            ..job(id, "PD")
        };
        let mine = waiting("5", 50, "Priority");
        let others = [
            waiting("9_[1-3]", 60, "Resources"),
            waiting("2", 90, "Dependency"),
            waiting("4", 50, "Priority"),
            waiting("6", 50, "Priority"),
        ];
        let backlog = Backlog::of(&[&others[..], std::slice::from_ref(&mine)].concat());
        assert_eq!(
            (
                backlog.ahead_of(&mine, "gpu"),
                backlog.contending_in("gpu"),
                backlog.waiting_in("gpu")
            ),
            (Some(4), 6, 7)
        );
    }
}
