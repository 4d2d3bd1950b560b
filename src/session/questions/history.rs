//! Which jobs have finished?

use std::time::Duration;

use super::health::LOGS_AT_A_TIME;
use crate::insight::failures;
use crate::insight::past_causes::PastCauses;
use crate::insight::questions::Finding;
use crate::model::filter::Scope;
use crate::model::job::Job;
use crate::model::state::Phase;
use crate::model::units::Timestamp;
use crate::monitor::health::timed_out;
use crate::monitor::history::History;
use crate::query::readings::{Depth, Readings};
use crate::query::store::Store;
use crate::query::{Answer, Failure, Query};
use crate::session::Session;
use crate::text;

/// On a slow file system, no more logs are begun after this.
const TIME_FOR_LOGS: Duration = Duration::from_secs(10);

impl Session {
    /// What accounting has since a time, or since as near to it as the site allows.
    pub async fn history(
        &self,
        scope: Scope,
        since: Timestamp,
    ) -> Result<Finding<History>, Failure> {
        let now = self.now();
        let mut history = History::new(scope, since);
        while let Some(query) = history.due(now) {
            let was_too_wide = history.apply(self.read(query).await, now);
            if !was_too_wide {
                break;
            }
        }
        if let Some(failure) = &history.reading.error {
            return Err(failure.clone().about("there is no history to show"));
        }
        let mut warnings = Vec::new();
        for query in history.missing_records() {
            match self.read(query).await.answered.result {
                Ok(Answer::Jobs(records)) => history.add_missing(&records.rows),
                Ok(_) => {}
                Err(failure) => {
                    warnings.push(format!("requeued jobs may lack some of their runs: {failure}"));
                    break;
                }
            }
        }
        let logs = self.logs_of(&timed_out(history.finished(|_| true), self.user()), None).await;
        for job in history.jobs_mut() {
            logs.note_time_needed(job);
        }
        if history.shortened {
            let start = self.zone().brief(history.since, now);
            warnings.push(format!(
                "this site limits how far back one may ask, so the list starts at {start}"
            ));
        }
        if let Some(warning) = text::unreadable(history.unreadable, "sacct") {
            warnings.push(warning);
        }
        Ok(Finding { value: history, warnings })
    }

    /// Why the failures among these jobs failed. They must be listed with the newest first.
    pub async fn past_causes(&self, jobs: &[&Job]) -> Finding<PastCauses> {
        let mut causes = PastCauses::default();
        let mut store = Store::default();
        causes.add_from_states(jobs, &self.readings(&store, Depth::Free));
        let deadline = self.clock().uptime() + TIME_FOR_LOGS;
        for some in causes.to_read(jobs.iter().copied(), self.user()).chunks(LOGS_AT_A_TIME) {
            let find = |readings: &Readings<'_>| -> Vec<_> {
                some.iter().map(|job| failures::cause(job, readings)).collect()
            };
            for (job, cause) in some.iter().zip(self.ask_to(Depth::Glance, &mut store, find).await)
            {
                causes.add_from_log(job, cause);
            }
            store.retain(|query| !matches!(query, Query::Local(_)));
            if self.clock().uptime() > deadline {
                break;
            }
        }
        let is_unread = |job: &&&Job| {
            job.phase() == Phase::Failed
                && job.uid == Some(self.user().uid)
                && causes.of(job).is_none()
        };
        let mut warnings = Vec::new();
        if let unread @ 1.. = jobs.iter().filter(is_unread).count() {
            warnings.push(format!(
                "the logs of {} were not read for a cause; a filter or `slurmtop why` reaches \
                 those",
                text::plural(unread as u64, "older failure")
            ));
        }
        Finding { value: causes, warnings }
    }
}
