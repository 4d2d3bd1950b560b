//! Finds the row of the queue, or of accounting, that stands for a single job.

use std::collections::{HashMap, HashSet};

use crate::model::id::{JobId, Part};
use crate::model::job::Job;

/// Rows, by the ids of the single jobs that they stand for.
#[derive(Default)]
pub struct RowIndex<'a> {
    singles: HashMap<JobId, &'a Job>,
    /// Sets of tasks and the components of heterogeneous jobs, by the number that they share.
    others: HashMap<u32, Vec<&'a Job>>,
    bases: HashSet<u32>,
}

impl<'a> RowIndex<'a> {
    pub fn of(jobs: impl IntoIterator<Item = &'a Job>) -> Self {
        let mut rows = Self::default();
        for job in jobs {
            rows.bases.insert(job.id.base);
            if job.components.is_some()
                || matches!(job.id.part, Part::Tasks(_) | Part::Component(_))
            {
                rows.others.entry(job.id.base).or_default().push(job);
            } else {
                rows.singles.insert(job.id.clone(), job);
            }
        }
        rows
    }

    /// Finds a job's own row, or else the set that it is in. A heterogeneous job stands or falls
    /// with the component that is furthest from success.
    pub fn find(&self, id: &JobId) -> Option<&'a Job> {
        if let Some(job) = self.singles.get(id) {
            return Some(job);
        }
        let others = self.others.get(&id.base)?.iter().copied();
        others
            .filter(|job| job.id.includes(id) || id.includes(&job.id))
            .min_by_key(|job| job.phase())
    }

    /// Whether any row is a part of the array or job with this number.
    pub fn has_base(&self, base: u32) -> bool {
        self.bases.contains(&base)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::job;

    fn found(rows: &[Job], id: &str) -> Option<String> {
        RowIndex::of(rows).find(&id.parse().unwrap()).map(|job| job.id.to_string())
    }

    #[test]
    fn a_task_is_found_in_its_own_row_before_its_set() {
        let rows = [job("5_[1-3]", "PD"), job("5_1", "R")];
        assert_eq!(found(&rows, "5_1").unwrap(), "5_1");
        assert_eq!(found(&rows, "5_2").unwrap(), "5_[1-3]");
        assert_eq!(found(&rows, "5_4"), None);
    }

    #[test]
    fn a_heterogeneous_job_falls_with_one_component() {
        assert_eq!(found(&[job("5+0", "CD"), job("5+1", "F")], "5").unwrap(), "5+1");
    }
}
