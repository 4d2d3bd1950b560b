//! Decides what became of one job of a run, and what the journal should keep of that.

use std::time::Duration;

use super::submitted::SentJob;
use crate::model::cluster::User;
use crate::model::detail::LogPatterns;
use crate::model::id::JobId;
use crate::model::job::{Exit, Job};
use crate::model::state::{JobState, Phase};
use crate::plan::run::KeptOutcome;

/// What each source has on one job, the most trusted first.
#[derive(Default)]
pub struct JobEvidence<'a> {
    pub queued: Option<&'a Job>,
    pub recorded: Option<&'a Job>,
    pub kept: Option<&'a KeptOutcome>,
    /// The job is a task, and accounting has some record of its array.
    pub array_is_on_record: bool,
}

impl JobEvidence<'_> {
    /// Gives the job as it stands now. If no source says how it ended, its state is `Gone`.
    pub fn job(&self, id: &JobId, sent: &SentJob<'_>, owner: &User) -> Job {
        let mut job = self.row(id).unwrap_or_else(|| self.without_row(id, sent, owner));
        // Accounting does not say where a job wrote, but the journal does.
        if let Some(log) = sent.log {
            job.detail.get_or_insert_default().logs.get_or_insert_with(|| LogPatterns {
                stdout: Some(format!("{log}.out").into()),
                stderr: Some(format!("{log}.err").into()),
            });
        }
        job
    }

    /// Gives the outcome of `job` to keep, if it has ended and the journal does not say so yet.
    pub fn new_outcome(&self, job: &Job) -> Option<KeptOutcome> {
        if !matches!(job.phase(), Phase::Completed | Phase::Failed) {
            return None;
        }
        // An outcome that was only inferred has no elapsed time. It is not kept, so that a late
        // record can still correct it.
        let elapsed = job.elapsed?;
        if self.kept.is_some_and(|kept| kept.state == job.state.word()) {
            return None;
        }
        Some(KeptOutcome {
            id: job.id.to_string(),
            state: job.state.word().to_owned(),
            elapsed_seconds: Some(elapsed.as_secs()),
            exit_code: if let Some(Exit::Code(code)) = job.exit { Some(code) } else { None },
            cancelled_by: job.cancelled_by,
            node_list: job.node_list.as_deref().map(Into::into),
        })
    }

    /// Takes the job from the queue, or else from accounting.
    fn row(&self, id: &JobId) -> Option<Job> {
        if let Some(queued) = self.queued {
            let cancelled_by = self.recorded.and_then(|record| record.cancelled_by);
            return Some(Job { id: id.clone(), cancelled_by, ..queued.clone() });
        }
        // Accounting may go on calling a job running after the queue has lost it.
        let record = self.recorded.filter(|record| record.is_finished())?;
        Some(Job { id: id.clone(), ..record.clone() })
    }

    /// Makes the job up from what the journal has.
    fn without_row(&self, id: &JobId, sent: &SentJob<'_>, owner: &User) -> Job {
        let mut job = Job {
            name: sent.name.unwrap_or_default().into(),
            uid: Some(owner.uid),
            user: owner.name.as_str().into(),
            ..Job::unknown(id.clone())
        };
        if let Some(kept) = self.kept {
            job.state = JobState::read(&kept.state);
            job.elapsed = kept.elapsed_seconds.map(Duration::from_secs);
            job.exit = kept.exit_code.map(Exit::Code);
            job.cancelled_by = kept.cancelled_by;
            job.node_list = kept.node_list.as_deref().map(Into::into);
        } else if self.was_dropped_from_array() {
            job.state = JobState::Cancelled;
        }
        job
    }

    /// Whether it is a task with no record of its own, in an array that has some. Slurm keeps no
    /// record of a task that is cancelled while it waits among others.
    fn was_dropped_from_array(&self) -> bool {
        self.array_is_on_record && self.recorded.is_none_or(|record| record.id.tasks().is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::insight::run::tests::kept;
    use crate::testing::{alice, at, job};

    /// What became of the task `7_1`.
    fn fate(evidence: &JobEvidence<'_>) -> Job {
        let sent = SentJob { id: None, turn: 1, time: at(0), name: Some("fit"), log: Some("/l/7") };
        evidence.job(&JobId::task(7, 1), &sent, &alice())
    }

    fn ended(state: &str) -> Job {
        Job { elapsed: Some(Duration::from_secs(60)), ..job("7_1", state) }
    }

    #[test]
    fn the_queue_comes_before_accounting_and_that_before_the_journal() {
        let mut evidence = JobEvidence {
            queued: Some(&job("7_1", "R")),
            recorded: Some(&ended("F")),
            kept: Some(&kept("7_1", "COMPLETED")),
            array_is_on_record: true,
        };
        assert_eq!(fate(&evidence).state.code(), "R");
        evidence.queued = None;
        assert_eq!(fate(&evidence).state.code(), "F");
        evidence.recorded = None;
        assert_eq!(fate(&evidence).state.code(), "CD");
    }

    #[test]
    fn a_job_that_no_source_knows_is_gone_but_keeps_its_name_and_logs() {
        let job = fate(&JobEvidence::default());
        assert_eq!((&job.state, job.name.as_str()), (&JobState::Gone, "fit"));
        assert_eq!(job.detail.unwrap().logs.unwrap().stderr, Some("/l/7.err".into()));
    }

    #[test]
    fn a_job_that_only_accounting_calls_running_is_gone() {
        let evidence = JobEvidence {
            recorded: Some(&job("7_1", "R")),
            array_is_on_record: true,
            ..JobEvidence::default()
        };
        assert_eq!(fate(&evidence).state, JobState::Gone);
    }

    #[test]
    fn accounting_says_who_cancelled_a_job_that_is_still_queued() {
        let evidence = JobEvidence {
            queued: Some(&ended("CA")),
            recorded: Some(&Job { cancelled_by: Some(0), ..ended("CA") }),
            ..JobEvidence::default()
        };
        assert_eq!(fate(&evidence).cancelled_by, Some(0));
    }

    #[test]
    fn a_task_with_no_record_of_its_own_was_cancelled_but_that_is_not_kept() {
        for recorded in [None, Some(&job("7_[0-3]", "PD"))] {
            let evidence =
                JobEvidence { recorded, array_is_on_record: true, ..JobEvidence::default() };
            let job = fate(&evidence);
            assert_eq!(job.state, JobState::Cancelled);
            assert_eq!(evidence.new_outcome(&job), None);
        }
    }

    #[test]
    fn an_outcome_is_kept_when_the_job_ends_and_again_only_if_it_changes() {
        let failed = kept("7_1", "FAILED");
        assert_eq!(JobEvidence::default().new_outcome(&ended("R")), None);
        assert_eq!(JobEvidence::default().new_outcome(&ended("F")).as_ref(), Some(&failed));
        let evidence = JobEvidence { kept: Some(&failed), ..JobEvidence::default() };
        assert_eq!(evidence.new_outcome(&ended("F")), None);
        assert_eq!(evidence.new_outcome(&ended("CD")), Some(kept("7_1", "COMPLETED")));
    }
}
