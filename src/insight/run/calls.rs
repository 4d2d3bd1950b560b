//! The calls of `sbatch` in a run's journal, and which of them stands for each of its jobs.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use super::Slot;
use crate::model::cluster::User;
use crate::model::detail::LogPatterns;
use crate::model::id::JobId;
use crate::model::identity::Birth;
use crate::model::job::Job;
use crate::model::marks;
use crate::model::tasks::TaskSet;
use crate::model::units::Timestamp;
use crate::plan::Plan;
use crate::plan::batch::Batch;
use crate::plan::run::{JournalEvent, Run};

/// One call of `sbatch`, and what came of it.
#[derive(Debug, Clone, PartialEq)]
pub struct SbatchCall {
    /// The number of its event in the journal, from 1.
    pub turn: usize,
    pub tag: String,
    pub batch: Batch,
    pub log: Option<String>,
    pub mark: Option<PathBuf>,
    pub asked: Timestamp,
    pub answered: Option<Timestamp>,
    pub result: CallResult,
    /// Whether the journal has the result. If not, it was searched for.
    pub is_journalled: bool,
    pub went_in_held: bool,
    /// It went in held, and no attempt has got as far as letting it go, or a crash has undone that.
    pub awaits_release: bool,
    /// The waiting jobs whose place its jobs were to take.
    pub replaces: Vec<JobId>,
    /// The tasks that were cancelled while held, and do not count.
    pub withdrawn: BTreeSet<u32>,
    /// What its job is known by. The id is 0 until there is one.
    pub job: Job,
}

/// Whether a call of `sbatch` made a job.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CallResult {
    Made(u32),
    /// It is certain that it made none that has run, or still can.
    NoJob,
    InDoubt,
}

impl SbatchCall {
    pub fn id(&self) -> Option<u32> {
        if let CallResult::Made(id) = self.result { Some(id) } else { None }
    }

    pub fn settle(&mut self, result: CallResult) {
        self.result = result;
        if let CallResult::Made(id) = result {
            self.job.id = JobId::whole(id);
            self.job.raw_id = id;
        }
    }

    /// Makes its job one that has no tag, and is known by its owner and the time of its submission.
    fn know_by_time(&mut self, logs: Option<LogPatterns>) {
        self.job.submitted = Some(self.asked);
        let detail = self.job.detail.get_or_insert_default();
        detail.comment = None;
        detail.command = None;
        detail.logs = logs.map(Box::new);
        detail.submitted_within = Some((self.asked, self.answered.unwrap_or(self.asked)));
    }

    /// Whether its jobs were to replace others, and its attempt did not live to see that through.
    pub fn is_replacing(&self) -> bool {
        self.awaits_release && !self.replaces.is_empty()
    }

    /// The paths at which its jobs note that they have started.
    pub fn marks(&self) -> Vec<PathBuf> {
        let Some(mark) = &self.mark else { return Vec::new() };
        let tasks = self.batch.jobs().into_iter().map(|job| job.map(|(_, task)| task));
        tasks.map(|task| marks::path(mark, task)).collect()
    }
}

/// Lists a journal's calls in order. Those that have no result there are in doubt.
pub fn read(run: &Run, owner: &User) -> Vec<SbatchCall> {
    let mut calls: Vec<SbatchCall> = Vec::new();
    let mut places: HashMap<&str, usize> = HashMap::new();
    let last_release = run.events.iter().rposition(|event| *event == JournalEvent::Released);
    let mut replaces: HashMap<&str, Vec<JobId>> = HashMap::new();
    for (index, event) in run.events.iter().enumerate() {
        let (tag, result) = match event {
            JournalEvent::Intent { tag, time, batch, script, log, held, mark } => {
                let birth = Birth {
                    owner,
                    name: name_at(run, batch.spec, index + 1),
                    tag,
                    script,
                    work_dir: &run.header.origin.work_dir,
                    log: log.as_deref(),
                    asked: *time,
                    answered: answer_to(tag, run.events.get(index + 1)),
                };
                let replaces = replaces.remove(tag.as_str()).unwrap_or_default();
                let held = *held || !replaces.is_empty();
                places.insert(tag, calls.len());
                calls.push(SbatchCall {
                    turn: index + 1,
                    tag: tag.clone(),
                    batch: batch.clone(),
                    log: log.clone(),
                    mark: mark.clone(),
                    asked: *time,
                    answered: birth.answered,
                    result: CallResult::InDoubt,
                    is_journalled: false,
                    went_in_held: held,
                    awaits_release: held && last_release < Some(index),
                    replaces,
                    withdrawn: BTreeSet::new(),
                    job: birth.job(0),
                });
                continue;
            }
            JournalEvent::Submitted { tag, id, .. } => (tag, CallResult::Made(*id)),
            JournalEvent::Refused { tag, .. } => (tag, CallResult::NoJob),
            JournalEvent::Replacing { tag, jobs } => {
                replaces.insert(tag, jobs.iter().filter_map(|id| id.parse().ok()).collect());
                continue;
            }
            JournalEvent::Adopted { tag, logs } => {
                if let Some(&place) = places.get(tag.as_str()) {
                    calls[place].know_by_time(logs.clone());
                }
                continue;
            }
            JournalEvent::Withdrawn { tag, tasks, .. } => {
                if let (Some(&place), Ok((_, tasks))) =
                    (places.get(tag.as_str()), TaskSet::parse(tasks))
                {
                    calls[place].withdrawn.extend(tasks.iter());
                }
                continue;
            }
            _ => continue,
        };
        if let Some(&place) = places.get(tag.as_str()) {
            calls[place].settle(result);
            calls[place].is_journalled = true;
        }
    }
    calls
}

/// When a call returned. The event after its intent says so, unless its launch was stopped first.
fn answer_to(call: &str, next: Option<&JournalEvent>) -> Option<Timestamp> {
    match next? {
        JournalEvent::Submitted { tag, time, .. } if tag == call => *time,
        _ => None,
    }
}

/// A damaged journal may name a spec that the plan lacks.
fn name_at(run: &Run, spec: usize, turn: usize) -> &str {
    if spec < run.header.plan.specs.len() { &run.spec_at(spec, turn).name } else { "" }
}

/// The latest try at one of a run's jobs.
#[derive(Debug)]
pub struct Try<'a> {
    pub call: &'a SbatchCall,
    /// Its index, if the call was for an array.
    pub task: Option<u32>,
}

impl Try<'_> {
    /// `None` while the call is in doubt.
    pub fn id(&self) -> Option<JobId> {
        let base = self.call.id()?;
        Some(self.task.map_or(JobId::whole(base), |task| JobId::task(base, task)))
    }

    pub fn mark(&self) -> Option<PathBuf> {
        Some(marks::path(self.call.mark.as_ref()?, self.task))
    }
}

/// Finds each job's latest try. A retry replaces what went before it, unless it made no job.
pub fn latest_tries<'a>(
    plan: &Plan,
    calls: impl IntoIterator<Item = &'a SbatchCall>,
) -> HashMap<Slot, Try<'a>> {
    let mut tries = HashMap::new();
    for call in calls.into_iter().filter(|call| call.result != CallResult::NoJob) {
        let Batch { spec, offset, .. } = call.batch;
        for job in call.batch.jobs() {
            let (point, task) = match job {
                Some((point, task)) => (Some(point), Some(task)),
                // The offset holds the number of a job of Dask workers.
                None if plan.dask().is_some() => (Some(offset), None),
                None => (None, None),
            };
            if task.is_none_or(|task| !call.withdrawn.contains(&task)) {
                tries.insert((spec, point), Try { call, task });
            }
        }
    }
    tries
}

/// The event which says that some of a call's jobs were cancelled while held, if there are any.
pub fn withdrawal(tag: &str, batch: &Batch, tasks: &[Option<u32>]) -> Option<JournalEvent> {
    let tag = tag.to_owned();
    if tasks.len() as u64 == batch.job_count() {
        let message =
            "it was cancelled while held, in favour of the job that it was to replace".into();
        return Some(JournalEvent::Refused { tag, message });
    }
    let tasks = TaskSet::of(tasks.iter().flatten().copied())?.to_string();
    Some(JournalEvent::Withdrawn { tag, tasks, needed: true })
}

/// Lists, in order, every job that the run is to have, whether it was submitted or not.
pub fn slots(plan: &Plan, tries: &HashMap<Slot, Try<'_>>) -> Vec<Slot> {
    let mut slots = Vec::new();
    for (index, spec) in plan.specs.iter().enumerate() {
        if plan.dask().is_some() {
            // A Dask cluster plans no number of jobs, so it has those that it has submitted.
            let numbers: BTreeSet<_> = tries.keys().map(|&(_, number)| number).collect();
            slots.extend(numbers.into_iter().map(|number| (index, number)));
        } else if let Some(points) = spec.point_set() {
            slots.extend(points.iter().map(|point| (index, Some(point))));
        } else {
            slots.push((index, None));
        }
    }
    slots
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::insight::run::tests::{intent, intent_for, run, submitted};
    use crate::plan::Work;
    use crate::plan::dask::{DaskCluster, Manager};
    use crate::testing::alice;

    const ONLY: Slot = (0, None);

    fn latest_id(run: &Run, slot: Slot) -> Option<JobId> {
        latest_tries(&run.header.plan, &read(run, &alice()))[&slot].id()
    }

    fn slots_of(run: &Run) -> Vec<Slot> {
        slots(&run.header.plan, &latest_tries(&run.header.plan, &read(run, &alice())))
    }

    fn held(call: u32) -> JournalEvent {
        let mut event = intent(call);
        if let JournalEvent::Intent { held, .. } = &mut event {
            *held = true;
        }
        event
    }

    #[test]
    fn a_retry_replaces_the_job_before_it() {
        let run = run(vec![intent(1), submitted(1, 7), intent(2), submitted(2, 9)]);
        assert_eq!(latest_id(&run, ONLY), Some(JobId::whole(9)));
    }

    #[test]
    fn a_refused_retry_leaves_the_job_before_it() {
        let refused =
            JournalEvent::Refused { tag: "slurmtop:r1:1:2".into(), message: String::new() };
        let run = run(vec![intent(1), submitted(1, 7), intent(2), refused]);
        assert_eq!(latest_id(&run, ONLY), Some(JobId::whole(7)));
    }

    #[test]
    fn a_retry_with_no_result_puts_its_job_in_doubt() {
        assert_eq!(latest_id(&run(vec![intent(1), submitted(1, 7), intent(2)]), ONLY), None);
    }

    #[test]
    fn a_point_is_its_task_plus_the_offset_of_its_array() {
        let batch = Batch { spec: 0, tasks: Some("0-1".into()), offset: 1000 };
        let run = run(vec![intent_for(1, batch), submitted(1, 7)]);
        assert_eq!(latest_id(&run, (0, Some(1001))), Some(JobId::task(7, 1)));
    }

    #[test]
    fn only_jobs_held_since_the_last_release_await_one() {
        let run = run(vec![held(1), submitted(1, 7), JournalEvent::Released, held(2), intent(3)]);
        let awaiting: Vec<bool> =
            read(&run, &alice()).iter().map(|call| call.awaits_release).collect();
        assert_eq!(awaiting, [false, true, false]);
    }

    #[test]
    fn a_dask_cluster_has_the_jobs_that_it_submitted() {
        let workers = |call, offset| intent_for(call, Batch { spec: 0, tasks: None, offset });
        let mut run = run(vec![workers(1, 4), submitted(1, 7), workers(2, 2), submitted(2, 9)]);
        run.header.plan.work =
            Work::Dask(DaskCluster { manager: Some(Manager::Slurm), script: String::new() });
        assert_eq!(slots_of(&run), [(0, Some(2)), (0, Some(4))]);
    }

    #[test]
    fn a_spec_that_the_plan_lacks_gets_no_slot() {
        let batch = Batch { spec: 5, tasks: None, offset: 0 };
        assert_eq!(slots_of(&run(vec![intent_for(1, batch), submitted(1, 7)])), [ONLY]);
    }
}
