//! The jobs that the user has marked. An array's waiting tasks are marked by index, so a task
//! stays marked when it starts, and none is marked that was not there.

use foldhash::{HashMap, HashSet};

use crate::model::id::{JobId, JobKey};
use crate::model::job::Job;

#[derive(Debug, Default)]
pub struct Marks {
    singles: HashSet<JobKey>,
    /// By array.
    sets: HashMap<u32, Vec<JobId>>,
}

impl Marks {
    pub fn is_empty(&self) -> bool {
        self.singles.is_empty() && self.sets.is_empty()
    }

    pub fn clear(&mut self) {
        *self = Self::default();
    }

    /// The part of a row that is marked.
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
        for Job { id, .. } in jobs {
            match (unmark, id.tasks()) {
                (true, _) => self.remove(id),
                (false, Some(_)) => self.sets.entry(id.base).or_default().push(id.clone()),
                (false, None) => _ = self.singles.insert(id.key()),
            }
        }
    }

    fn remove(&mut self, id: &JobId) {
        self.singles.remove(&id.key());
        for index in id.tasks().iter().flat_map(|tasks| tasks.iter()) {
            self.singles.remove(&JobId::task(id.base, index).key());
        }
        let sets = self.sets.remove(&id.base).into_iter().flatten();
        let rest: Vec<JobId> =
            sets.filter_map(|set| set.retain(|task| !id.includes(task))).collect();
        self.sets.extend((!rest.is_empty()).then_some((id.base, rest)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::job;

    #[test]
    fn a_task_stays_marked_when_it_starts_and_can_be_unmarked_alone() {
        let (mut marks, started) = (Marks::default(), job("5_2", "R"));
        marks.toggle(&[&job("5_[2-4]", "PD")]);
        assert!(marks.part_of(&started).is_some() && marks.part_of(&job("5_1", "R")).is_none());
        marks.toggle(&[&started]);
        assert_eq!(marks.part_of(&job("5_[1-9]", "PD")).unwrap().to_string(), "5_[3-4]");
    }
}
