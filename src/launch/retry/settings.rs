//! The settings with which a retry's jobs go in: the run's own, then any edits, then the user's.

use std::collections::HashSet;

use super::Retry;
use crate::insight::run::{RunItem, RunStatus};
use crate::model::error::{BadRequest, bad_request};
use crate::model::job::Job;
use crate::model::state::Phase;
use crate::plan::Work;
use crate::plan::settings::LaunchSettings;

/// Refuses new settings that cannot apply to a run.
pub fn check_changes(status: &RunStatus, changes: &LaunchSettings) -> Result<(), BadRequest> {
    let earlier = &status.run.header.plan.settings;
    if !changes.gpus.is_empty() && changes.gpus.len() != earlier.gpus.len().max(1) {
        return Err(
            bad_request!("--gpus must give one count for each that the run has").of_option("gpus")
        );
    }
    if changes.snapshot && !earlier.snapshot {
        let problem = bad_request!(
            "a retry runs from the same folder as its run, so it cannot begin a snapshot"
        );
        return Err(problem.of_option("snapshot"));
    }
    Ok(())
}

impl Retry<'_> {
    /// What to plan again: the run's work and settings, with the user's changes.
    pub fn changed(&self, changes: LaunchSettings) -> (Work, LaunchSettings) {
        // A job that has run shows that `--after` was met, by jobs that Slurm may have forgotten since.
        let after_is_met = changes.after.is_empty() && self.status.jobs().any(has_started);
        let changes = self.edited().unwrap_or_default().overridden_by(changes);
        // An adopted job has the conditions that it still waited for as a directive.
        let drops_dependency =
            self.status.run.is_adopted() && (after_is_met || !changes.after.is_empty());
        let typed = changes.directives.clone();
        let (work, mut settings) = self.overridden_by(changes);
        if drops_dependency {
            settings
                .directives
                .retain(|line| typed.contains(line) || !line.contains("--dependency="));
        }
        if after_is_met {
            settings.after.clear();
        }
        (work, settings)
    }

    /// Gives what was changed of the jobs while they waited, or `None` if that differs among them.
    pub(super) fn edited(&self) -> Option<LaunchSettings> {
        let status = self.status;
        let of_item = |item: &RunItem| {
            let (job, call) = item.job().zip(status.call_of(item))?;
            let edits = status.run.edits.iter().filter(|edit| edit.is_of(&call.tag, &job.id));
            Some(edits.fold(LaunchSettings::default(), |all, edit| {
                all.overridden_by(edit.settings.clone())
            }))
        };
        let mut each = self
            .taken_items()
            .filter(|item| item.skipped_for.is_none() && !self.followers.contains(&item.spec))
            .filter_map(of_item);
        let first = each.next().unwrap_or_default();
        if each.all(|other| other == first) { Some(first) } else { None }
    }

    /// In a pipeline, new resources go to the nodes that failed, and not to those that they held up.
    fn overridden_by(&self, changes: LaunchSettings) -> (Work, LaunchSettings) {
        let plan = &self.status.run.header.plan;
        let Some(mut pipeline) = plan.pipeline().cloned() else {
            return (plan.work.clone(), plan.settings.clone().overridden_by(changes));
        };
        let has_failed = |item: &RunItem| {
            item.skipped_for.is_none()
                && item.job().is_some()
                && !self.followers.contains(&item.spec)
        };
        let none_failed = !self.taken_items().any(has_failed);
        let changed = self.taken_items().filter(|item| none_failed || has_failed(item));
        let of_nodes = LaunchSettings { name: None, after: Vec::new(), ..changes.clone() };
        for index in changed.map(|item| item.spec).collect::<HashSet<_>>() {
            let settings = &mut pipeline.nodes[index].settings;
            *settings = std::mem::take(settings).overridden_by(of_nodes.clone());
        }
        // As for `--after`, a job that has run shows that what its node awaited has completed.
        for item in self.status.items.iter().filter(|item| item.job().is_some_and(has_started)) {
            pipeline.nodes[item.spec].settings.after.clear();
        }
        let of_run = LaunchSettings {
            name: changes.name,
            after: changes.after,
            force: changes.force,
            ..LaunchSettings::default()
        };
        (Work::Pipeline(pipeline), plan.settings.clone().overridden_by(of_run))
    }
}

/// Unlike `Job::has_run`, it does not count a job that has been requeued and waits again.
fn has_started(job: &Job) -> bool {
    job.node_list.is_some() && job.phase() != Phase::Waiting
}
