//! The jobs that the user has marked. An array's waiting tasks are marked by index, so a task
//! stays marked when it starts, and none is marked that was not there.

use std::collections::HashMap;

use crate::model::id::JobId;
use crate::model::job::Job;

#[derive(Debug, Default)]
pub struct Marks(HashMap<u32, Vec<JobId>>);

impl Marks {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// The part of a row that is marked.
    pub fn part_of(&self, job: &Job) -> Option<JobId> {
        let marked = self.0.get(&job.id.base)?;
        job.id.retain(|single| marked.iter().any(|id| id.includes(single)))
    }

    /// Marks all the jobs, or unmarks them if they all are.
    pub fn toggle(&mut self, jobs: &[&Job]) {
        let unmark = jobs.iter().all(|job| self.part_of(job).as_ref() == Some(&job.id));
        for job in jobs {
            let marked = self.0.entry(job.id.base).or_default();
            if unmark {
                *marked = marked
                    .iter()
                    .filter_map(|id| id.retain(|single| !job.id.includes(single)))
                    .collect();
            } else {
                marked.push(job.id.clone());
            }
        }
        self.0.retain(|_, marked| !marked.is_empty());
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
