//! What a retry does about the jobs and calls of earlier attempts: which it cancels, waits for,
//! releases or writes off.

use std::collections::HashMap;
use std::path::PathBuf;

use super::Retry;
use crate::insight::run::{CallResult, RunItem, SbatchCall, Slot};
use crate::launch::sending::{Sent, Unfinished};
use crate::model::job::Job;
use crate::model::marks;
use crate::model::state::JobState;
use crate::plan::run::JournalEvent;

impl Retry<'_> {
    /// The jobs that still wait for a parent's failed try, and are to be cancelled first.
    pub fn replaced(&self) -> Vec<Job> {
        self.taken_items()
            .filter(|item| !self.displaced.contains_key(&(item.spec, item.point)))
            .filter_map(RunItem::job)
            .filter(|job| !job.is_finished())
            .cloned()
            .collect()
    }

    /// The jobs that are cancelled once new ones stand ready, with those that a stopped retry left so.
    pub fn displaced(&self) -> HashMap<Slot, Job> {
        let all = self.status.displaced.iter().chain(&self.displaced);
        all.map(|(slot, job)| (*slot, job.clone())).collect()
    }

    /// The jobs that stay in the queue. One that has completed is not named, since Slurm forgets it
    /// and then rejects the dependency.
    pub fn unfinished(&self) -> Unfinished {
        let mut ids = Unfinished::new();
        for item in &self.status.items {
            if let Some(job) = item.job()
                && !job.is_finished()
                && !self.takes((item.spec, item.point))
            {
                ids.insert((item.spec, item.point), job.id.clone());
            }
        }
        ids
    }

    /// What an earlier attempt held and did not live to release, unless it is replaced.
    pub fn still_held(&self) -> Vec<Sent> {
        let stays = |item: &&RunItem| {
            self.status.is_held(item)
                && !self.takes((item.spec, item.point))
                && !self.cut_off.contains(&item.spec)
        };
        let mut calls: Vec<_> = self
            .status
            .items
            .iter()
            .filter(stays)
            .filter_map(|item| self.status.call_of(item))
            .collect();
        calls.dedup_by_key(|call| call.turn);
        let sent = |call: &SbatchCall| Sent {
            batch: call.batch.clone(),
            id: call.job.id.base,
            tag: call.tag.clone(),
            log: call.log.clone(),
            held: true,
            job: call.job.clone(),
        };
        calls.into_iter().map(sent).collect()
    }

    /// What has been learnt of the calls that have no result in the journal.
    pub fn settled(&self) -> Vec<JournalEvent> {
        let event = |call: &SbatchCall| {
            let tag = call.tag.clone();
            match call.result {
                CallResult::Made(id) => Some(JournalEvent::Submitted { tag, id, time: None }),
                CallResult::NoJob => {
                    Some(JournalEvent::Refused { tag, message: "no job carries this tag".into() })
                }
                CallResult::InDoubt => None,
            }
        };
        let found = self.status.calls.iter().filter(|call| !call.is_journalled).filter_map(event);
        found.chain(self.status.withdrawals.iter().cloned()).collect()
    }

    /// The marks of the jobs that are taken never to have started. Each is barred before anything is
    /// sent, so that a job which turns up after all does not run.
    pub fn marks_to_bar(&self) -> Vec<PathBuf> {
        let written_off = self
            .status
            .calls
            .iter()
            .filter(|call| !call.is_journalled && call.result == CallResult::NoJob);
        let mut marks: Vec<PathBuf> = written_off.flat_map(SbatchCall::marks).collect();
        for item in self.taken_items() {
            if let Some(job) = item.job()
                && job.state == JobState::Lost
                && let Some(mark) = self.status.call_of(item).and_then(|call| call.mark.as_ref())
            {
                marks.push(marks::path(mark, job.id.task_index()));
            }
        }
        marks
    }
}
