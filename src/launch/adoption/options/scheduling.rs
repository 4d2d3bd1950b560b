//! Takes from a job's record all but its size: what it waits for, its tasks, where and how long it
//! runs, and its logs.

use std::path::Path;

use super::{Options, demand_of};
use crate::launch::adoption::recovery::{Remarks, Traces};
use crate::model::detail::{Condition, Detail};
use crate::model::error::BadRequest;
use crate::model::identity::without_tag;
use crate::model::job::Job;
use crate::model::state::Phase;
use crate::model::tasks::TaskSet;
use crate::plan::values::Minutes;
use crate::scheduler::slurm::directives::Directives;
use crate::scheduler::slurm::directives::submit_line::SbatchOption;
use crate::scheduler::slurm::job_request;

impl Options {
    pub(super) fn take_dependency(
        &mut self,
        job: &Job,
        detail: &Detail,
        asked: &Directives,
        remarks: &mut Remarks,
    ) {
        let text = asked.get("dependency").unwrap_or_default();
        if text.contains("singleton") {
            self.set(SbatchOption::new("dependency", "singleton"));
        }
        let lost = if job.phase() == Phase::Waiting {
            let Some(dependencies) = &detail.dependencies else { return };
            self.dependency = job_request::open_conditions(dependencies);
            let failed = dependencies.conditions.iter().filter(|condition| condition.failed);
            let named = |condition: &Condition| {
                Some(format!("{}:{}", condition.kind, condition.parent.as_ref()?))
            };
            failed.filter_map(named).collect::<Vec<_>>().join(",")
        } else if job.has_run() {
            return;
        } else {
            detail.dependencies.as_ref().map_or(text, |known| &known.text).to_owned()
        };
        if lost.contains(':') {
            remarks.guesses.push(format!(
                "it never started, and the new job does not wait for {lost}; --after names a job \
                 to wait for"
            ));
        }
    }

    pub(super) fn take_array(
        &mut self,
        traces: &Traces<'_>,
        asked: &Directives,
    ) -> Result<(), BadRequest> {
        let seen = traces.rows.iter().flat_map(|row| {
            row.id.tasks().into_iter().flat_map(TaskSet::iter).chain(row.id.task_index())
        });
        let seen = TaskSet::of(seen);
        let written = asked.get("array").and_then(|text| Some(TaskSet::parse(text).ok()?.1));
        let is_array = traces.request.as_ref().is_some_and(|request| request.is_array);
        let tasks = match (&written, seen) {
            (Some(written), Some(seen)) if !seen.iter().all(|task| written.contains(task)) => seen,
            (Some(written), _) => written.clone(),
            (None, Some(seen)) => seen,
            (None, None) if is_array => {
                return Err("it is an array, and Slurm no longer says which tasks it had".into());
            }
            (None, None) => return Ok(()),
        };
        let most_running = match &traces.request {
            Some(request) => request.most_running,
            None => written.as_ref().and_then(TaskSet::throttle),
        };
        let list = tasks.to_string();
        let list = list.split('%').next().unwrap_or_default();
        let throttle = most_running.map(|most| format!("%{most}")).unwrap_or_default();
        self.set_unless_asked(asked, "array", Some(format!("{list}{throttle}")));
        Ok(())
    }

    /// Takes where the job runs, on whose account, and for how long.
    pub(super) fn take_placement(
        &mut self,
        traces: &Traces<'_>,
        detail: &Detail,
        asked: &Directives,
    ) {
        let job = traces.job;
        let demand = demand_of(asked);
        // A job that has started shows only the partition that it got.
        let is_asked = job.partitions().all(|name| demand.partitions.iter().any(|own| own == name));
        if !job.partition.is_empty() && (!is_asked || job.phase() == Phase::Waiting) {
            self.set_unless_asked(asked, "partition", Some(&job.partition));
        }
        self.set_unless_asked(asked, "account", job.account.as_deref());
        self.set_unless_asked(asked, "qos", job.qos.as_deref());
        if traces.has_reservation {
            self.set_unless_asked(asked, "reservation", detail.reservation.as_deref());
        }
        let wanted = demand.time.and_then(|time| time.duration());
        let expected = if demand.time.is_some() { wanted } else { traces.default_time };
        let may_be_cut = demand.least_time.is_some() && job.has_run();
        if let Some(limit) = job.time_limit.duration()
            && expected != Some(limit)
            && !(may_be_cut && wanted > Some(limit))
        {
            self.set(SbatchOption::new("time", Minutes::of(limit).0.max(1)));
        }
    }

    /// Takes what only the queue shows.
    pub(super) fn take_from_queue(
        &mut self,
        traces: &Traces<'_>,
        detail: &Detail,
        asked: &Directives,
    ) {
        if detail.least_time != demand_of(asked).least_time {
            let minutes = detail.least_time.map(|time| Minutes::of(time).0);
            self.set_unless_asked(asked, "time-min", minutes);
        }
        self.set_unless_asked(asked, "constraint", detail.constraint.as_deref());
        self.set_unless_asked(asked, "licenses", detail.licenses.as_deref());
        let comment = detail.comment.as_deref().map(without_tag);
        self.set_unless_asked(asked, "comment", comment.filter(|comment| !comment.is_empty()));
        if traces.job.phase() == Phase::Waiting
            && let Some(begin) = detail.eligible.filter(|time| *time > traces.now)
        {
            self.set(SbatchOption::new("begin", format!("uts{}", begin.timestamp())));
        }
        if traces.submit_line.is_some() {
            return;
        }
        if detail.is_exclusive && !asked.has("exclusive") {
            self.set(SbatchOption::flag("exclusive"));
        }
        if let Some(logs) = &detail.logs {
            for (name, path) in [("output", &logs.stdout), ("error", &logs.stderr)] {
                let is_asked = |path: &&Path| {
                    asked
                        .get(name)
                        .is_some_and(|own| detail.work_dir.join(own) == detail.work_dir.join(path))
                };
                let path = path.as_deref().filter(|path| !is_asked(path));
                self.set_unless_asked(asked, name, path.map(|path| path.display()));
            }
        }
    }
}
