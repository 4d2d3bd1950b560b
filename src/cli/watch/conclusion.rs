//! The end of a wait: its summary, and the status to exit with.

use anyhow::{Result, bail};

use super::Watch;
use crate::insight::failures::Member;
use crate::insight::run::{MoreResources, RunStatus, Standing};
use crate::model::exit_status::ExitStatus;
use crate::model::job::Tally;
use crate::model::state::Phase;
use crate::monitor::Monitor;
use crate::monitor::wait::WaitReport;
use crate::output::{self, note};

impl Watch<'_> {
    /// Prints how a wait has ended, and gives the status to exit with.
    pub(super) async fn conclude(
        &self,
        monitors: &[Monitor],
        stopped: Option<ExitStatus>,
        run: Option<&RunStatus>,
    ) -> Result<ExitStatus> {
        let mut reports = Vec::new();
        let mut named = Vec::new();
        let mut failures = Vec::new();
        for (context, monitor) in self.contexts.iter().zip(monitors) {
            let session = &context.session;
            if let Some(failure) = monitor.fatal_error() {
                let place = if monitors.len() > 1 {
                    format!(" of {}", context.place)
                } else {
                    String::new()
                };
                bail!(failure.clone().about(&format!("cannot list the jobs{place}")));
            }
            let Some(mut report) = monitor.report() else { continue };
            if stopped.is_none() {
                if let (Some(run), Some(wait)) = (run, &monitor.wait) {
                    for line in session.absent_outputs(run).await {
                        note(&line);
                    }
                    note_what_is_left(run);
                    wait.complete(&mut report, run.jobs());
                }
                let members = match run {
                    Some(run) => Member::of_run(run),
                    None => report.jobs.iter().map(Member::of_job).collect(),
                };
                failures.extend(session.failures(&members).await);
            }
            named.extend(session.point_names(&report.jobs).await.all_named(&report.jobs));
            reports.push(report);
        }
        let Some(report) = reports.into_iter().reduce(WaitReport::join) else {
            return Ok(stopped.unwrap_or(ExitStatus::Done));
        };
        let status = stopped.unwrap_or_else(|| self.verdict(&report, run));
        let session = &self.context().session;
        let printed = self.printer().summary(
            &report,
            &named,
            &failures,
            status,
            session.clock().uptime(),
            session.now(),
        );
        // After a hang-up there is no terminal left to print on.
        if status != ExitStatus::HungUp {
            printed?;
        }
        Ok(status)
    }

    fn verdict(&self, report: &WaitReport, run: Option<&RunStatus>) -> ExitStatus {
        let tally: Tally = report.jobs.iter().collect();
        let nothing_matched = self.require_match && report.jobs.is_empty();
        if nothing_matched || run.is_some_and(|run| run.not_submitted() > 0) {
            ExitStatus::Trouble
        } else if tally.get(Phase::Failed) > 0 {
            ExitStatus::JobFailed
        } else if tally.get(Phase::Unknown) > 0 || !report.unknown_ids.is_empty() {
            ExitStatus::OutcomeUnknown
        } else {
            ExitStatus::Done
        }
    }
}

/// Says what is left to do about a run whose jobs have all ended.
fn note_what_is_left(run: &RunStatus) {
    let id = &run.run.id;
    let count = |standing| run.items.iter().filter(|item| item.standing == standing).count();
    if let unsent @ 1.. = count(Standing::NotSubmitted) {
        note(&format!(
            "{unsent} of the run's jobs were never submitted; `slurmtop retry {id}` sends them"
        ));
    }
    if let doubtful @ 1.. = count(Standing::InDoubt) {
        note(&format!("{doubtful} of the run's jobs may or may not have been submitted"));
    }
    if let lost @ 1.. = run.tally().lost {
        note(&format!(
            "{lost} of the run's jobs left the queue without starting; `slurmtop retry {id}` \
             sends them again"
        ));
    }
    for line in output::runs::skipped(run) {
        note(&line);
    }
    if let Some(more) = MoreResources::of(run) {
        note(&more.to_string());
    }
}
