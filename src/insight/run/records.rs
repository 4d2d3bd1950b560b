//! Finds what the queue, accounting and the journal have on each job of a run. Slurm hands ids out
//! again, so a row with the right id may still be another job.

use std::collections::HashMap;

use super::STILL_IN_QUEUE;
use super::outcome::JobEvidence;
use super::rows::RowIndex;
use super::submitted::{SentJob, Submissions};
use super::tag::run_of;
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::model::state::JobState;
use crate::model::units::between;
use crate::plan::run::{KeptOutcome, Run};
use crate::query::Query;
use crate::query::readings::Readings;

/// Keeps the command line of `sacct` short.
const IDS_PER_CALL: usize = 1000;

/// Every row and kept outcome that may be about a run's jobs.
pub struct RunRecords<'a> {
    run_id: &'a str,
    queue: RowIndex<'a>,
    accounting: RowIndex<'a>,
    kept: HashMap<&'a str, &'a KeptOutcome>,
}

impl<'a> RunRecords<'a> {
    /// Gathers the records, and asks accounting only for what the queue and the journal do not say.
    pub fn gather(
        run: &'a Run,
        submissions: &Submissions<'_>,
        queue: &'a [Job],
        readings: &Readings<'a>,
    ) -> Self {
        let mut records = Self {
            run_id: &run.id,
            queue: RowIndex::of(queue),
            accounting: RowIndex::default(),
            kept: run.outcomes.iter().map(|outcome| (outcome.id.as_str(), outcome)).collect(),
        };
        let ids = records.ids_for_accounting(submissions);
        let replies = ids
            .chunks(IDS_PER_CALL)
            .filter_map(|ids| readings.rows::<Job>(Query::Outcomes(ids.to_vec())));
        records.accounting = RowIndex::of(replies.flatten().filter(|job| readings.is_mine(job)));
        records
    }

    /// Picks out what is about the job that got this id.
    pub fn about(&self, id: &JobId, sent: &SentJob<'_>) -> JobEvidence<'a> {
        JobEvidence {
            queued: self.queued(id, sent),
            recorded: self.recorded(id, sent),
            kept: self.kept(id),
            array_is_on_record: id.is_array() && self.accounting.has_base(id.base),
        }
    }

    fn ids_for_accounting(&self, submissions: &Submissions<'_>) -> Vec<u32> {
        let mut ids = Vec::new();
        for sent in submissions.latest.values() {
            if let Some(id) = &sent.id
                && self.needs_accounting(id, sent)
            {
                ids.push(id.base);
            }
        }
        ids.sort_unstable();
        ids.dedup();
        ids
    }

    fn needs_accounting(&self, id: &JobId, sent: &SentJob<'_>) -> bool {
        match self.queued(id, sent) {
            // Only accounting says who cancelled a job.
            Some(job) => job.state == JobState::Cancelled,
            None => self.kept(id).is_none(),
        }
    }

    /// Finds the job in the queue. A row that is much younger than the submission has a reused id,
    /// unless it has the run's tag or the job's name: a job that was requeued is younger too.
    fn queued(&self, id: &JobId, sent: &SentJob<'_>) -> Option<&'a Job> {
        self.queue.find(id).filter(|job| {
            job.submitted.is_none_or(|submitted| between(sent.time, submitted) < STILL_IN_QUEUE)
                || run_of(job) == Some(self.run_id)
                || sent.name == Some(job.name.as_str())
        })
    }

    /// Finds the job in accounting. A record that is much older than the submission is that of an
    /// earlier job with this id. One that is a little older is not, as clocks differ between hosts.
    fn recorded(&self, id: &JobId, sent: &SentJob<'_>) -> Option<&'a Job> {
        self.accounting.find(id).filter(|job| {
            job.submitted.is_none_or(|submitted| between(submitted, sent.time) < STILL_IN_QUEUE)
        })
    }

    fn kept(&self, id: &JobId) -> Option<&'a KeptOutcome> {
        self.kept.get(id.to_string().as_str()).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::insight::run::tag::Search;
    use crate::insight::run::tests::{Answers, TAG, intent, kept, run, submitted, tagged};
    use crate::testing::{at, job};

    /// What is made of the rows, for a run that submitted job 7 at second 0.
    struct Taken {
        queued: bool,
        recorded: bool,
        asked: Vec<Query>,
    }

    fn taken(queue: &[Job], accounting: &[Job], outcomes: &[KeptOutcome]) -> Taken {
        let run = Run { outcomes: outcomes.to_vec(), ..run(vec![intent(TAG), submitted(TAG, 7)]) };
        let submissions = Submissions::read(&run, |_, _| Search::InDoubt);
        let mut answers = Answers::default();
        answers.add(Query::Outcomes(vec![7]), accounting.to_vec());
        let readings = answers.readings(9000);
        let records = RunRecords::gather(&run, &submissions, queue, &readings);
        let evidence = records.about(&JobId::whole(7), &submissions.latest[&(0, None)]);
        Taken {
            queued: evidence.queued.is_some(),
            recorded: evidence.recorded.is_some(),
            asked: readings.asked(),
        }
    }

    fn row(name: &str, submitted: i64) -> Job {
        Job { name: name.into(), submitted: Some(at(submitted)), ..job("7", "R") }
    }

    #[test]
    fn a_renamed_job_is_known_by_the_time_of_its_submission() {
        assert!(taken(&[row("renamed", 5)], &[], &[]).queued);
    }

    #[test]
    fn a_later_job_with_the_same_id_is_not_the_runs() {
        assert!(!taken(&[row("other", 5000)], &[], &[]).queued);
        assert!(!taken(&[tagged(row("other", 5000), "slurmtop:other:1")], &[], &[]).queued);
    }

    #[test]
    fn a_requeued_job_is_known_by_its_tag_or_its_name() {
        assert!(taken(&[tagged(row("renamed", 5000), TAG)], &[], &[]).queued);
        assert!(taken(&[row("train", 5000)], &[], &[]).queued);
    }

    #[test]
    fn a_record_may_be_only_a_little_older_than_the_submission() {
        assert!(taken(&[], &[row("train", -60)], &[]).recorded);
        assert!(!taken(&[], &[row("train", -5000)], &[]).recorded);
    }

    #[test]
    fn another_users_record_is_not_the_runs() {
        assert!(!taken(&[], &[Job { uid: Some(5), ..job("7", "CD") }], &[]).recorded);
    }

    #[test]
    fn accounting_is_not_asked_about_a_job_that_is_queued_or_kept() {
        assert_eq!(taken(&[job("7", "F")], &[], &[]).asked, []);
        assert_eq!(taken(&[], &[], &[kept("7", "COMPLETED")]).asked, []);
    }

    #[test]
    fn accounting_is_asked_about_a_job_that_is_gone_or_cancelled() {
        assert_eq!(taken(&[], &[], &[]).asked, [Query::Outcomes(vec![7])]);
        assert_eq!(taken(&[job("7", "CA")], &[], &[]).asked, [Query::Outcomes(vec![7])]);
    }
}
