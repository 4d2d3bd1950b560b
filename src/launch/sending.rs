//! The rules of sending: which jobs go in next, how an array shrinks under a submit limit, and what
//! each job waits for.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use super::rows;
use crate::insight::run::Slot;
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::model::tasks::TaskSet;
use crate::plan::batch::Batch;
use crate::plan::{Plan, Work};

/// A batch that went in.
#[derive(Debug, Clone, PartialEq)]
pub struct Sent {
    pub batch: Batch,
    pub id: u32,
    /// What the job carries in its comment, and the journal knows the call by.
    pub tag: String,
    /// The path of its logs, without their ending, unless the user's own script names them.
    pub log: Option<String>,
    pub held: bool,
    /// What the job is known by.
    pub job: Job,
}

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

/// The jobs of earlier attempts that have yet to complete.
pub type Unfinished = BTreeMap<Slot, JobId>;

/// Lists those of one spec.
pub fn unfinished_of(unfinished: &Unfinished, spec: usize) -> impl Iterator<Item = &JobId> {
    unfinished.range((spec, None)..(spec + 1, None)).map(|(_, id)| id)
}

/// What a batch may have to wait for.
#[derive(Debug, Clone, Copy)]
pub struct Order<'a> {
    pub plan: &'a Plan,
    /// What this attempt has sent, in the order of the specs.
    pub sent: &'a [Sent],
    /// The jobs of `--after` that have yet to complete.
    pub after: &'a [JobId],
    /// For each node, the jobs of other runs that it comes after, and that have yet to complete.
    pub awaited: &'a HashMap<usize, Vec<JobId>>,
    pub unfinished: &'a Unfinished,
}

impl Order<'_> {
    /// Whether a spec's jobs go in held. Those of a pipeline do until all of it is in, since Slurm
    /// would start one whose parent it had lost meanwhile. So does a job whose folder of logs is
    /// named after its id: before 23.02 Slurm makes no folder for a log.
    pub fn holds(&self, spec: usize) -> bool {
        let has_own_folder = matches!(self.plan.work_of(spec), Work::Line { logs: Some(_) });
        // A federation starts a job that is released at once on a sibling, whatever it depends on.
        let follows_in_federation = self
            .plan
            .parents_of(spec)
            .iter()
            .flat_map(|&parent| self.sent_of(parent))
            .any(|sent| JobId::is_federated(sent.id));
        has_own_folder || (self.plan.pipeline().is_some() && !follows_in_federation)
    }

    /// The options of `sbatch` that hold a batch back. They take in the user's own dependency.
    pub fn options(&self, batch: &Batch) -> Vec<String> {
        let spec = batch.spec;
        let needed = self.must_complete(spec);
        let turns: Vec<String> = self.arrays_before(spec).iter().map(u32::to_string).collect();
        let mut conditions = Vec::new();
        if !needed.is_empty() {
            conditions.push(format!("afterok:{}", needed.join(":")));
        }
        for &parent in self.plan.row_parents_of(spec) {
            conditions.extend(rows::condition(
                batch,
                parent,
                self.sent_of(parent),
                self.unfinished,
            ));
        }
        let has_parents = !conditions.is_empty();
        if !turns.is_empty() {
            conditions.push(format!("afterany:{}", turns.join(":")));
        }
        let mut options = Vec::new();
        if !conditions.is_empty() {
            if let Some(own) = self.plan.directives(spec).get("dependency") {
                conditions.push(own.to_owned());
            }
            options.push(format!("--dependency={}", conditions.join(",")));
        }
        if has_parents {
            options.push("--kill-on-invalid-dep=yes".into());
        }
        if self.holds(spec) {
            options.push("--hold".into());
        }
        options
    }

    /// A job that waits for a whole parent of this attempt comes after `--after` through that parent.
    fn must_complete(&self, spec: usize) -> Vec<String> {
        let by_row = self.plan.row_parents_of(spec);
        let parents =
            || self.plan.parents_of(spec).iter().filter(|parent| !by_row.contains(parent));
        let earlier = parents().flat_map(|&parent| unfinished_of(self.unfinished, parent));
        let awaited = self.awaited.get(&spec).into_iter().flatten();
        let mut ids: Vec<String> = earlier.chain(awaited).map(JobId::to_string).collect();
        let sent: Vec<&Sent> = parents().flat_map(|&parent| self.sent_of(parent)).collect();
        if sent.is_empty() {
            ids.extend(self.after.iter().map(JobId::to_string));
        }
        ids.extend(sent.iter().map(|sent| sent.id.to_string()));
        ids
    }

    /// This attempt's batches of one spec.
    fn sent_of(&self, spec: usize) -> &[Sent] {
        let start = self.sent.partition_point(|sent| sent.batch.spec < spec);
        let end = self.sent.partition_point(|sent| sent.batch.spec <= spec);
        &self.sent[start..end]
    }

    /// Slurm throttles each array alone, so they take turns, those of earlier attempts first.
    fn arrays_before(&self, spec: usize) -> BTreeSet<u32> {
        if self.plan.throttle(spec).is_none() {
            return BTreeSet::new();
        }
        let shares_limit = |other: usize| self.plan.pipeline().is_none() || other == spec;
        if let Some(last) = self.sent.last()
            && shares_limit(last.batch.spec)
        {
            return [last.id].into();
        }
        let earlier = self.unfinished.iter().filter(|((other, _), _)| shares_limit(*other));
        earlier.map(|(_, id)| id.base).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{pipeline_plan, sweep_plan};

    fn array(tasks: &str) -> Batch {
        Batch { spec: 0, tasks: Some(tasks.into()), offset: 0 }
    }

    fn sent(spec: usize, id: u32) -> Sent {
        Sent {
            batch: Batch { spec, tasks: None, offset: 0 },
            id,
            tag: String::new(),
            log: None,
            held: false,
            job: Job::unknown(JobId::whole(id)),
        }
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

    #[test]
    fn nodes_go_in_held_and_a_child_depends_on_its_parent() {
        let plan = pipeline_plan(&[&[], &[0]]);
        let order = Order {
            plan: &plan,
            sent: &[],
            after: &[JobId::whole(5)],
            awaited: &HashMap::new(),
            unfinished: &Unfinished::new(),
        };
        assert_eq!(
            order.options(&sent(0, 0).batch),
            ["--dependency=afterok:5", "--kill-on-invalid-dep=yes", "--hold"]
        );
        let later = Order { sent: &[sent(0, 8)], ..order };
        assert_eq!(
            later.options(&sent(1, 0).batch),
            ["--dependency=afterok:8", "--kill-on-invalid-dep=yes", "--hold"]
        );
    }

    #[test]
    fn a_retried_node_waits_for_a_parent_of_an_earlier_attempt() {
        let plan = pipeline_plan(&[&[], &[], &[0, 1]]);
        let unfinished = Unfinished::from([((0, Some(1)), JobId::task(3, 1))]);
        let order = Order {
            plan: &plan,
            sent: &[sent(1, 9)],
            after: &[],
            awaited: &HashMap::new(),
            unfinished: &unfinished,
        };
        assert_eq!(order.options(&sent(2, 0).batch)[0], "--dependency=afterok:3_1:9");
    }

    #[test]
    fn throttled_arrays_take_turns_and_keep_the_users_dependency() {
        let mut plan = sweep_plan(20);
        plan.settings.max_running = Some(2);
        plan.specs[0].options.push("--dependency=singleton".into());
        let order = Order {
            plan: &plan,
            sent: &[],
            after: &[],
            awaited: &HashMap::new(),
            unfinished: &Unfinished::new(),
        };
        assert_eq!(order.options(&sent(0, 0).batch), [""; 0]);
        assert_eq!(
            Order { sent: &[sent(0, 7)], ..order }.options(&sent(0, 0).batch),
            ["--dependency=afterany:7,singleton"]
        );
    }
}
