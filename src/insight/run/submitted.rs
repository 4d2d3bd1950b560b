//! What a run's journal says was submitted.

use std::collections::{BTreeSet, HashMap};

use super::Slot;
use super::tag::Search;
use crate::model::id::JobId;
use crate::model::units::Timestamp;
use crate::plan::Plan;
use crate::plan::batch::Batch;
use crate::plan::run::{JournalEvent, Run};

/// The calls of `sbatch` in a journal, summed up.
#[derive(Default)]
pub struct Submissions<'a> {
    /// A retry replaces what went before it, unless it is certain that it made no job.
    pub latest: HashMap<Slot, SentJob<'a>>,
    /// The tag and the time of each call that has no result, with the id that was found for it.
    pub unsettled: Vec<(String, Timestamp, Option<u32>)>,
    /// The tags and ids of the jobs that went in held, and have not been released.
    pub held: HashMap<String, u32>,
}

/// One job that `sbatch` was asked for.
#[derive(Debug)]
pub struct SentJob<'a> {
    /// `None` if it is in doubt whether a job came of the call.
    pub id: Option<JobId>,
    /// The number of the call's event in the journal, from 1.
    pub turn: usize,
    pub time: Timestamp,
    /// The name that it was given. `None` if a damaged journal names a spec that the plan lacks.
    pub name: Option<&'a str>,
    /// The path of its logs, without `.out` or `.err`.
    pub log: Option<&'a str>,
}

impl<'a> Submissions<'a> {
    /// Goes through the journal. `search` gets the tag and the time of each call that has no result.
    pub fn read(run: &'a Run, search: impl Fn(&str, Timestamp) -> Search) -> Self {
        let results: HashMap<&str, Search> = run.events.iter().filter_map(result_of).collect();
        let plan = &run.header.plan;
        let mut submissions = Self::default();
        for (turn, event) in (1..).zip(&run.events) {
            if *event == JournalEvent::Released {
                submissions.held.clear();
            }
            let JournalEvent::Intent { tag, time, batch, held, log, .. } = event else {
                continue;
            };
            let result = match results.get(tag.as_str()) {
                Some(result) => *result,
                None => {
                    let result = search(tag, *time);
                    submissions.unsettled.push((tag.clone(), *time, result.id()));
                    result
                }
            };
            if result == Search::Absent {
                continue;
            }
            if *held && let Search::Found(id) = result {
                submissions.held.insert(tag.clone(), id);
            }
            let name = name_at(run, batch.spec, turn);
            for (slot, id) in jobs_of(plan, batch, result.id()) {
                let sent = SentJob { id, turn, time: *time, name, log: log.as_deref() };
                submissions.latest.insert(slot, sent);
            }
        }
        submissions
    }

    /// Lists, in order, every job that the run is to have, whether it was submitted or not.
    pub fn slots(&self, plan: &Plan) -> Vec<Slot> {
        let mut slots = Vec::new();
        for (index, spec) in plan.specs.iter().enumerate() {
            if plan.dask().is_some() {
                // A Dask cluster plans no number of jobs, so it has those that it has submitted.
                let numbers: BTreeSet<_> = self.latest.keys().map(|&(_, number)| number).collect();
                slots.extend(numbers.into_iter().map(|number| (index, number)));
            } else if let Some(points) = spec.point_set() {
                slots.extend(points.iter().map(|point| (index, Some(point))));
            } else {
                slots.push((index, None));
            }
        }
        slots
    }
}

fn result_of(event: &JournalEvent) -> Option<(&str, Search)> {
    match event {
        JournalEvent::Submitted { tag, id } => Some((tag, Search::Found(*id))),
        JournalEvent::Refused { tag, .. } => Some((tag, Search::Absent)),
        _ => None,
    }
}

fn name_at(run: &Run, spec: usize, turn: usize) -> Option<&str> {
    if spec < run.header.plan.specs.len() { Some(&run.spec_at(spec, turn).name) } else { None }
}

/// Gives the slot and the id of each job of a batch, to which `sbatch` gave the id `base`.
fn jobs_of(
    plan: &Plan,
    batch: &Batch,
    base: Option<u32>,
) -> impl Iterator<Item = (Slot, Option<JobId>)> {
    batch.jobs().into_iter().map(move |job| match job {
        Some((point, task)) => {
            ((batch.spec, Some(point)), base.map(|base| JobId::task(base, task)))
        }
        // The offset holds the number of a job of Dask workers.
        None if plan.dask().is_some() => ((batch.spec, Some(batch.offset)), base.map(JobId::whole)),
        None => ((batch.spec, None), base.map(JobId::whole)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::insight::run::tests::{intent, intent_for, run, submitted};
    use crate::plan::Work;
    use crate::plan::dask::{DaskCluster, Manager};
    use crate::testing::at;

    const ONLY: Slot = (0, None);

    /// Reads a journal in which every call has its result.
    fn settled(run: &Run) -> Submissions<'_> {
        Submissions::read(run, |tag, _| panic!("{tag} was searched for"))
    }

    fn held(tag: &str) -> JournalEvent {
        let mut event = intent(tag);
        if let JournalEvent::Intent { held, .. } = &mut event {
            *held = true;
        }
        event
    }

    #[test]
    fn a_retry_replaces_the_job_before_it() {
        let run = run(vec![intent("a"), submitted("a", 7), intent("b"), submitted("b", 9)]);
        let sent = &settled(&run).latest[&ONLY];
        assert_eq!((&sent.id, sent.turn), (&Some(JobId::whole(9)), 3));
    }

    #[test]
    fn a_refused_retry_leaves_the_job_before_it() {
        let refused = JournalEvent::Refused { tag: "b".into(), message: String::new() };
        let run = run(vec![intent("a"), submitted("a", 7), intent("b"), refused]);
        assert_eq!(settled(&run).latest[&ONLY].id, Some(JobId::whole(7)));
    }

    #[test]
    fn a_call_with_no_result_goes_by_the_search_for_its_tag() {
        let run = run(vec![intent("a"), submitted("a", 7), intent("b")]);
        for (result, id) in
            [(Search::Found(9), Some(9)), (Search::Absent, Some(7)), (Search::InDoubt, None)]
        {
            let submissions = Submissions::read(&run, |_, _| result);
            assert_eq!(submissions.latest[&ONLY].id, id.map(JobId::whole), "{result:?}");
            assert_eq!(submissions.unsettled, [("b".into(), at(0), result.id())]);
        }
    }

    #[test]
    fn a_point_is_its_task_plus_the_offset_of_its_array() {
        let batch = Batch { spec: 0, tasks: Some("0-1".into()), offset: 1000 };
        let run = run(vec![intent_for("a", batch), submitted("a", 7)]);
        assert_eq!(settled(&run).latest[&(0, Some(1001))].id, Some(JobId::task(7, 1)));
    }

    #[test]
    fn only_jobs_held_since_the_last_release_are_held() {
        let released = JournalEvent::Released;
        let run = run(vec![held("a"), submitted("a", 7), released, held("b"), submitted("b", 9)]);
        assert_eq!(settled(&run).held, [("b".to_owned(), 9)].into());
    }

    #[test]
    fn a_dask_cluster_has_the_jobs_that_it_submitted() {
        let workers = |tag, offset| intent_for(tag, Batch { spec: 0, tasks: None, offset });
        let mut run =
            run(vec![workers("a", 4), submitted("a", 7), workers("b", 2), submitted("b", 9)]);
        run.header.plan.work =
            Work::Dask(DaskCluster { manager: Some(Manager::Slurm), script: String::new() });
        assert_eq!(settled(&run).slots(&run.header.plan), [(0, Some(2)), (0, Some(4))]);
    }

    #[test]
    fn a_spec_that_the_plan_lacks_gets_no_slot() {
        let batch = Batch { spec: 5, tasks: None, offset: 0 };
        let run = run(vec![intent_for("a", batch), submitted("a", 7)]);
        assert_eq!(settled(&run).slots(&run.header.plan), [ONLY]);
    }
}
