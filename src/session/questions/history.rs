//! Which jobs have finished?

use crate::insight::questions::Finding;
use crate::model::filter::Scope;
use crate::model::units::Timestamp;
use crate::monitor::health::timed_out;
use crate::monitor::history::History;
use crate::query::{Answer, Failure};
use crate::session::Session;
use crate::text;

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
}
