//! Why the failed jobs of a history failed. It may hold a hundred thousand, so only the logs of the
//! user's latest failures are read.

use std::collections::HashMap;

use super::failures::{self, FailureCause};
use crate::model::cluster::User;
use crate::model::job::Job;
use crate::model::state::{JobState, Phase};
use crate::model::units::Timestamp;
use crate::query::readings::Readings;

/// The logs of at most this many jobs are read for one history.
const MOST_READ: usize = 200;

/// The causes that have been found. Ids are reused, so a job is known by its time of submission too.
#[derive(Debug, Default)]
pub struct PastCauses {
    from_logs: HashMap<PastJobKey, FailureCause>,
    from_states: HashMap<PastJobKey, FailureCause>,
}

type PastJobKey = (u32, Option<Timestamp>);

fn key(job: &Job) -> PastJobKey {
    (job.raw_id, job.submitted)
}

impl PastCauses {
    /// `None` for a job that did not fail, or whose cause is in a log that has not been read.
    pub fn of(&self, job: &Job) -> Option<&FailureCause> {
        self.from_logs.get(&key(job)).or_else(|| self.from_states.get(&key(job)))
    }

    /// Notes the causes that need no log. The `readings` must ask for nothing.
    pub fn add_from_states(&mut self, jobs: &[&Job], readings: &Readings<'_>) {
        for job in jobs {
            if job.phase() == Phase::Failed && job.state != JobState::Failed {
                self.from_states.entry(key(job)).or_insert_with(|| failures::cause(job, readings));
            }
        }
    }

    pub fn add_from_log(&mut self, job: &Job, cause: FailureCause) {
        self.from_logs.insert(key(job), cause);
    }

    /// Picks the jobs whose logs are yet to be read, from a list with the newest first.
    pub fn to_read<'a>(&self, jobs: impl IntoIterator<Item = &'a Job>, me: &User) -> Vec<&'a Job> {
        let has_telling_log = |job: &&Job| {
            job.uid == Some(me.uid) && matches!(job.state, JobState::Failed | JobState::Timeout)
        };
        let latest = jobs.into_iter().filter(has_telling_log).take(MOST_READ);
        latest.filter(|job| !self.from_logs.contains_key(&key(job))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::units::Zone;
    use crate::query::readings::Depth;
    use crate::query::store::Store;
    use crate::testing::{alice, at, job};

    #[test]
    fn only_the_users_latest_failures_have_their_logs_read() {
        let mut jobs =
            vec![job("900", "CD"), job("899", "CA"), Job { uid: Some(7), ..job("898", "F") }];
        jobs.extend((1..=500).rev().map(|id| job(&id.to_string(), "F")));
        let mut causes = PastCauses::default();
        causes.add_from_log(&jobs[3], FailureCause { cause: "a".into(), label: "a".into() });
        let ids: Vec<u32> = causes.to_read(&jobs, &alice()).iter().map(|job| job.raw_id).collect();
        assert_eq!(ids, Vec::from_iter((301..500).rev()));
    }

    #[test]
    fn a_failure_whose_log_was_not_read_has_no_cause() {
        let (store, me) = (Store::default(), alice());
        let readings = Readings::new(&store, &me, at(0), Zone::Local, Depth::Free);
        let jobs = [job("1", "NF"), job("2", "OOM"), job("3", "F"), job("4", "CD")];
        let mut causes = PastCauses::default();
        causes.add_from_states(&Vec::from_iter(&jobs), &readings);
        let found = jobs.each_ref().map(|job| causes.of(job).map(|found| found.cause.as_str()));
        assert_eq!(found, [Some("node_failure"), Some("host_memory"), None, None]);
    }
}
