//! Acts on exactly the jobs given, and learns what became of each.

use crate::model::action::Verb;
use crate::model::filter::Scope;
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::model::state::JobState;
use crate::query::{Payload, Query};
use crate::scheduler::slurm::{SlurmCommand, Target, control};
use crate::source::Source;

#[derive(Debug, Clone, PartialEq)]
pub struct ActionReport {
    pub verb: Verb,
    /// A row of an array is split where its tasks fared differently.
    pub results: Vec<(Job, ActionOutcome)>,
    /// Under a replay: the commands that would have run.
    pub rehearsed: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ActionOutcome {
    Done,
    AlreadyEnded,
    Refused(String),
    NotRun,
}

impl ActionReport {
    pub fn count(&self, wanted: impl Fn(&ActionOutcome) -> bool) -> u64 {
        self.results
            .iter()
            .filter(|(_, outcome)| wanted(outcome))
            .map(|(job, _)| u64::from(job.id.job_count()))
            .sum()
    }

    pub fn any_refused(&self) -> bool {
        self.count(|outcome| matches!(outcome, ActionOutcome::Refused(_))) > 0
    }
}

pub async fn perform(source: &Source, verb: Verb, jobs: Vec<Job>) -> ActionReport {
    let ids = control::exact_ids(&jobs);
    let Some(cluster) = source.cluster() else {
        let rehearsed = control::batches(verb, &ids, &Target::default())
            .iter()
            .map(|(command, _)| SlurmCommand::line(command))
            .collect();
        return ActionReport {
            verb,
            results: jobs.into_iter().map(|job| (job, ActionOutcome::NotRun)).collect(),
            rehearsed,
        };
    };
    let mut exceptions: Vec<(JobId, ActionOutcome)> = Vec::new();
    for (command, ids) in control::batches(verb, &ids, &cluster.target) {
        exceptions.extend(control::refusals(&cluster.run(&command).await, ids).into_iter().map(
            |(id, words)| {
                let over = verb == Verb::Cancel
                    && (words.contains("already complet") || words.contains("Invalid job id"));
                (id, if over { ActionOutcome::AlreadyEnded } else { ActionOutcome::Refused(words) })
            },
        ));
    }
    // scancel is silent about a task that had ended, if another that it was named with had not.
    if verb == Verb::Cancel && ids.iter().any(|id| id.tasks().is_some()) {
        let arrays = ids.iter().filter(|id| id.tasks().is_some()).cloned().collect();
        let answer = source.ask(&Query::Jobs(Scope::Jobs(arrays))).await.result.ok();
        let rows = answer
            .as_ref()
            .and_then(Listing::<Job>::within)
            .into_iter()
            .flat_map(|jobs| &jobs.rows);
        exceptions.extend(
            rows.filter(|job| job.is_finished() && job.state != JobState::Cancelled)
                .map(|job| (job.id.clone(), ActionOutcome::AlreadyEnded)),
        );
    }
    ActionReport {
        verb,
        results: jobs.iter().flat_map(|job| split(job, &exceptions)).collect(),
        rehearsed: Vec::new(),
    }
}

/// What is said in place of acting, under a replay.
pub fn rehearsal(commands: &[String]) -> String {
    format!("This is a replay, so nothing was run. The command would be: {}", commands.join("; "))
}

pub fn target(source: &Source) -> Target {
    source.cluster().map(|cluster| cluster.target.clone()).unwrap_or_default()
}

fn split(job: &Job, exceptions: &[(JobId, ActionOutcome)]) -> Vec<(Job, ActionOutcome)> {
    let mut results = Vec::new();
    let mut rest = Some(job.id.clone());
    for (id, outcome) in
        exceptions.iter().filter(|(id, _)| id.base == job.id.base || id.base == job.raw_id)
    {
        let named = |single: &JobId| {
            id.includes(single) || (*id == JobId::whole(job.raw_id) && job.id.tasks().is_none())
        };
        if let Some(part) = rest.as_ref().and_then(|rest| rest.retain(named)) {
            results.push((Job { id: part, ..job.clone() }, outcome.clone()));
            rest = rest.and_then(|rest| rest.retain(|single| !named(single)));
        }
    }
    results.extend(rest.map(|id| (Job { id, ..job.clone() }, ActionOutcome::Done)));
    results
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::job;

    #[test]
    fn tasks_that_fared_differently_are_reported_apart() {
        let exceptions = [
            ("5_[2-3]".parse().unwrap(), ActionOutcome::Refused("no".into())),
            ("6".parse().unwrap(), ActionOutcome::AlreadyEnded),
        ];
        let results: Vec<_> = split(&job("5_[1-4]", "PD"), &exceptions)
            .into_iter()
            .map(|(job, outcome)| (job.id.to_string(), outcome))
            .collect();
        assert_eq!(
            results,
            [
                ("5_[2-3]".into(), ActionOutcome::Refused("no".into())),
                ("5_[1,4]".into(), ActionOutcome::Done)
            ]
        );
    }
}
