//! `slurmtop logs --follow`: waits for a job to start, and prints its log until it ends.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};

use super::reader::LogPrinter;
use crate::model::cluster::ClusterSettings;
use crate::model::filter::Scope;
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::monitor::rest::Rest;
use crate::query::schedule::Want;
use crate::query::store::Update;
use crate::query::{Answer, FailureKind, Query};
use crate::session::Session;
use crate::session::follow::{Flow, Follower, NO_DEADLINE};

pub const BETWEEN_READS: Duration = Duration::from_millis(500);

/// Returns once `is_over` holds of the job's rows, and meanwhile prints what `printer` finds.
pub async fn until(
    session: &Session,
    id: &JobId,
    is_over: fn(&[Job]) -> bool,
    printer: Option<&mut LogPrinter<'_>>,
) -> Result<()> {
    let query = Query::Jobs(Scope::Jobs(vec![id.clone()]));
    let mut follower = LogFollower {
        session,
        query,
        is_over,
        printer,
        next_read: Duration::ZERO,
        rest: Rest::default(),
        settings: None,
    };
    session.follow(&mut follower, NO_DEADLINE).await?;
    Ok(())
}

struct LogFollower<'a, 'p> {
    session: &'a Session,
    query: Query,
    is_over: fn(&[Job]) -> bool,
    printer: Option<&'a mut LogPrinter<'p>>,
    next_read: Duration,
    rest: Rest,
    settings: Option<Arc<ClusterSettings>>,
}

impl Follower for LogFollower<'_, '_> {
    fn wants(&self) -> Vec<Want> {
        let pace = self.rest.pace(self.settings.as_deref());
        [Want(self.query.clone(), pace)].into_iter().chain(self.rest.wants()).collect()
    }

    fn vital(&self) -> Option<Query> {
        Some(self.query.clone())
    }

    fn receive(&mut self, update: Update, uptime: Duration) -> Result<Flow> {
        match update.answered.result {
            Ok(Answer::Settings(settings)) => {
                self.settings = Some(settings);
                Ok(Flow::GoOn)
            }
            Err(_) if update.query == Query::Settings => Ok(Flow::GoOn),
            Ok(Answer::Jobs(jobs)) => {
                self.rest.observe(jobs.rows.iter(), uptime);
                // A row that could not be read may be the job's.
                Ok(Flow::done_if(jobs.broken_rows == 0 && (self.is_over)(&jobs.rows)))
            }
            // Unlike a wait, this has no --timeout, and nothing is lost by stopping.
            Err(failure) if failure.kind != FailureKind::Outage => {
                bail!(failure.about("cannot tell when the job ends"))
            }
            _ => Ok(Flow::GoOn),
        }
    }

    async fn wake(&mut self, _: Option<Duration>) {
        if self.printer.is_none() {
            return std::future::pending().await;
        }
        self.session.clock().sleep_until(self.next_read).await;
    }

    async fn attend(&mut self) -> Result<Flow> {
        if let Some(printer) = &mut self.printer {
            printer.print_while_running().await?;
            let (path, size) = printer.extent();
            let log = (path, size.cast_signed());
            self.rest.observe_logs([log].into_iter(), self.session.clock().uptime());
        }
        self.next_read = self.session.clock().uptime() + BETWEEN_READS;
        Ok(Flow::GoOn)
    }
}
