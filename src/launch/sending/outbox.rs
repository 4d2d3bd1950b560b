//! Which jobs go in next, and how an array shrinks under a submit limit or on a full cluster.

use std::collections::VecDeque;

use crate::model::tasks::TaskSet;
use crate::plan::Plan;
use crate::plan::batch::Batch;

/// The batches that have yet to go in.
#[derive(Debug)]
pub struct Outbox {
    waiting: VecDeque<Batch>,
    /// How many tasks of an array there is thought to be room for.
    room: usize,
    /// How many to try next, while a submit limit is being felt out.
    shrunk_to: Option<usize>,
    /// How many more jobs it may put on a cluster that is nearly full.
    places: Option<u64>,
}

/// The share of a cluster's places that a launch leaves to others, once it cannot go in whole.
const ONE_IN_SPARE: u64 = 10;

/// How many more jobs a launch may put on a cluster that can hold `most`, and has `present`.
pub fn places_for_a_launch(most: u64, present: u64) -> u64 {
    (most - most.div_ceil(ONE_IN_SPARE)).saturating_sub(present)
}

/// Whether a launch is large enough to be worth counting the cluster's jobs for.
pub fn may_fill_cluster(jobs: u64, most: u64) -> bool {
    jobs > most.div_ceil(ONE_IN_SPARE)
}

/// What to do when Slurm has refused a batch for a submit limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AtLimit {
    /// `Outbox::next` now gives half as many tasks.
    TryFewer,
    AwaitRoom,
    /// It is an array of the user's own script, which goes in whole. If the user has nothing in the
    /// queue, it will never fit.
    AwaitRoomForAll {
        tasks: usize,
    },
}

impl Outbox {
    pub fn new(batches: &[Batch]) -> Self {
        Self {
            waiting: batches.iter().cloned().collect(),
            room: usize::MAX,
            shrunk_to: None,
            places: None,
        }
    }

    /// The next batch, or as many of its tasks as there may be room for.
    pub fn next(&self, plan: &Plan) -> Option<Batch> {
        let whole = self.waiting.front()?;
        let tasks = tasks_of(whole);
        let size = self.size(plan, whole);
        Some(if size == tasks.len() { whole.clone() } else { part(whole, &tasks[..size]) })
    }

    /// Notes that what `next` gave went in.
    pub fn went_in(&mut self, plan: &Plan) {
        let Some(whole) = self.waiting.pop_front() else { return };
        let tasks = tasks_of(&whole);
        let size = self.size(plan, &whole);
        self.places = self.places.map(|places| places.saturating_sub(size.max(1) as u64));
        self.room = match self.shrunk_to.take() {
            Some(size) => (size / 2).max(1),
            None => self.room.saturating_mul(2),
        };
        if size < tasks.len() {
            self.waiting.push_front(part(&whole, &tasks[size..]));
        }
    }

    /// Notes that what `next` gave was over a submit limit.
    pub fn hit_limit(&mut self, plan: &Plan) -> AtLimit {
        let Some(whole) = self.waiting.front() else { return AtLimit::AwaitRoom };
        let size = self.size(plan, whole);
        if size <= 1 {
            self.shrunk_to = None;
            return AtLimit::AwaitRoom;
        }
        if !is_divisible(plan, whole) {
            return AtLimit::AwaitRoomForAll { tasks: size };
        }
        self.shrunk_to = Some(size / 2);
        AtLimit::TryFewer
    }

    /// Notes that this many of the user's jobs have left the queue.
    pub fn make_room(&mut self, freed: u64) {
        self.room = freed.max(1) as usize;
    }

    /// Notes how many jobs the cluster has places for.
    pub fn keep_to(&mut self, places: u64) {
        self.places = Some(places);
        self.room = usize::MAX;
    }

    /// Whether the cluster has been found nearly full.
    pub fn is_rationed(&self) -> bool {
        self.places.is_some()
    }

    /// Whether the next batch has to wait for places. One that cannot be divided is left to Slurm.
    pub fn lacks_places(&self, plan: &Plan) -> bool {
        self.places == Some(0)
            && self.waiting.front().is_some_and(|batch| is_divisible(plan, batch))
    }

    fn size(&self, plan: &Plan, whole: &Batch) -> usize {
        let all = whole.task_set().map_or(0, |tasks| tasks.count() as usize);
        if !is_divisible(plan, whole) {
            return all;
        }
        let places = self.places.map_or(usize::MAX, |places| places.max(1) as usize);
        self.shrunk_to.unwrap_or(all.min(self.room)).min(places)
    }
}

/// The user's own script may count its tasks, and a pipeline goes in whole or not at all.
fn is_divisible(plan: &Plan, batch: &Batch) -> bool {
    plan.specs[batch.spec].layout.is_some() && plan.pipeline().is_none()
}

fn tasks_of(batch: &Batch) -> Vec<u32> {
    batch.task_set().iter().flat_map(TaskSet::iter).collect()
}

fn part(whole: &Batch, tasks: &[u32]) -> Batch {
    Batch {
        tasks: TaskSet::of(tasks.iter().copied()).map(|tasks| tasks.to_string()),
        ..whole.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::sweep_plan;

    fn array(tasks: &str) -> Batch {
        Batch { spec: 0, tasks: Some(tasks.into()), offset: 0 }
    }

    /// Sends all that fits in a queue with `room` places, and returns the arrays that went in.
    fn fill(outbox: &mut Outbox, plan: &Plan, mut room: u64) -> Vec<String> {
        let mut went_in = Vec::new();
        while let Some(batch) = outbox.next(plan) {
            if batch.job_count() <= room {
                room -= batch.job_count();
                went_in.push(batch.tasks.unwrap());
                outbox.went_in(plan);
            } else if outbox.hit_limit(plan) != AtLimit::TryFewer {
                break;
            }
        }
        went_in
    }

    #[test]
    fn an_array_is_halved_until_it_fits_and_no_task_is_lost_or_sent_twice() {
        let plan = sweep_plan(20);
        let mut outbox = Outbox::new(&[array("0-19")]);
        assert_eq!(fill(&mut outbox, &plan, 8), ["0-4", "5-6", "7"]);
        outbox.make_room(4);
        assert_eq!(fill(&mut outbox, &plan, 100), ["8-11", "12-19"]);
        assert_eq!(outbox.next(&plan), None);
    }

    #[test]
    fn a_launch_leaves_a_tenth_of_a_full_cluster_to_others() {
        let plan = sweep_plan(10_000);
        let mut outbox = Outbox::new(&[array("0-9999")]);
        outbox.keep_to(places_for_a_launch(10_000, 500));
        assert_eq!(outbox.next(&plan), Some(array("0-8499")));
        outbox.went_in(&plan);
        assert!(outbox.lacks_places(&plan));
    }

    #[test]
    fn an_array_of_the_users_own_script_is_never_divided() {
        let mut plan = sweep_plan(20);
        plan.specs[0].layout = None;
        let mut outbox = Outbox::new(&[array("0-19")]);
        assert_eq!(outbox.hit_limit(&plan), AtLimit::AwaitRoomForAll { tasks: 20 });
        outbox.make_room(1);
        assert_eq!(outbox.next(&plan), Some(array("0-19")));
    }
}
