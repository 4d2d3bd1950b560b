//! The jobs that the user has marked. An array's waiting tasks are marked by index, so a task
//! stays marked when it starts, and none is marked that was not there.

use foldhash::{HashMap, HashSet};

use crate::model::id::{JobId, JobKey};
use crate::model::job::Job;

/// The marks of one list of jobs.
#[derive(Debug, Default)]
pub struct Marks {
    singles: HashSet<JobKey>,
    /// Sets of tasks that were waiting when they were marked, by the number of their array.
    sets: HashMap<u32, Vec<JobId>>,
}

impl Marks {
    pub fn is_empty(&self) -> bool {
        self.singles.is_empty() && self.sets.is_empty()
    }

    pub fn clear(&mut self) {
        *self = Self::default();
    }

    /// Returns the part of a row of the queue that is marked.
    pub fn part_of(&self, job: &Job) -> Option<JobId> {
        if self.is_empty() {
            return None;
        }
        let sets = self.sets.get(&job.id.base).map_or(&[][..], Vec::as_slice);
        if sets.contains(&job.id) {
            return Some(job.id.clone());
        }
        job.id.retain(|single| {
            self.singles.contains(&single.key()) || sets.iter().any(|set| set.includes(single))
        })
    }

    /// Marks all the jobs, or unmarks them if they all are.
    pub fn toggle(&mut self, jobs: &[&Job]) {
        let unmark = jobs.iter().all(|job| self.part_of(job).as_ref() == Some(&job.id));
        for job in jobs {
            if unmark {
                self.remove(&job.id);
            } else {
                self.add(&job.id);
            }
        }
    }

    fn add(&mut self, id: &JobId) {
        if id.tasks().is_some() {
            self.sets.entry(id.base).or_default().push(id.clone());
        } else {
            self.singles.insert(id.key());
        }
    }

    fn remove(&mut self, id: &JobId) {
        self.singles.remove(&id.key());
        if let Some(tasks) = id.tasks() {
            for index in tasks.iter() {
                self.singles.remove(&JobId::task(id.base, index).key());
            }
        }
        let Some(sets) = self.sets.remove(&id.base) else {
            return;
        };
        let rest: Vec<JobId> =
            sets.into_iter().filter_map(|set| set.retain(|task| !id.includes(task))).collect();
        if !rest.is_empty() {
            self.sets.insert(id.base, rest);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::job;

    #[test]
    fn a_task_stays_marked_when_it_starts_and_can_be_unmarked_alone() {
        let mut marks = Marks::default();
        let started = job("5_2", "R");
        marks.toggle(&[&job("5_[2-4]", "PD")]);
        assert!(marks.part_of(&started).is_some() && marks.part_of(&job("5_1", "R")).is_none());
        marks.toggle(&[&started]);
        assert_eq!(marks.part_of(&job("5_[1-9]", "PD")).unwrap().to_string(), "5_[3-4]");
    }
}
