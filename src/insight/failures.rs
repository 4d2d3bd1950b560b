//! Groups many failures by their cause, and finds what the jobs of each group have in common.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::run::{RunItem, RunStatus};
use super::why::{causes, explain};
use crate::model::id::JobId;
use crate::model::job::{Exit, Job};
use crate::model::state::Phase;
use crate::query::readings::Readings;
use crate::text::plural;

/// What made a job fail, as failures are grouped.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FailureCause {
    /// What `retry --cause` takes.
    pub cause: String,
    pub label: String,
}

/// The causes that have been found so far. Reading a log is not free, so each is found once.
pub type Causes = HashMap<JobId, FailureCause>;

/// Finds the cause that a failed job is grouped under.
pub fn cause(job: &Job, readings: &Readings<'_>) -> FailureCause {
    let why = explain(job, readings);
    let Some(cause) = why.cause else {
        return cause_from_exit(job.exit);
    };
    let label = match (cause.as_str(), why.short) {
        (causes::PYTHON_EXCEPTION, Some(line)) => match exception_class(&line) {
            Some(class) => return FailureCause { cause: class.into(), label: class.into() },
            None => "Python exception".into(),
        },
        // The few words for these differ from job to job, so they cannot label a group.
        (causes::CANCELLED | causes::SIGNAL | causes::DEPENDENCY, _) | (_, None) => {
            cause.replace('_', " ")
        }
        (_, Some(short)) => short,
    };
    FailureCause { cause, label }
}

fn cause_from_exit(exit: Option<Exit>) -> FailureCause {
    match exit {
        Some(exit @ (Exit::Code(code) | Exit::CutCode(code))) => {
            FailureCause { cause: format!("exit_{code}"), label: exit.to_string() }
        }
        _ => FailureCause { cause: "unknown".into(), label: "of unknown cause".into() },
    }
}

/// Finds `KeyError` in a line such as `[rank0]: KeyError: 'lr'`.
fn exception_class(line: &str) -> Option<&str> {
    let without_rank = line.rsplit("]: ").next()?;
    without_rank.split(':').next().filter(|class| !class.is_empty() && !class.contains(' '))
}

/// A job, with what tells it from the others of its run.
pub struct Member<'a> {
    pub job: &'a Job,
    /// Such as `with batch=512` and `on octo3`.
    pub traits: Vec<String>,
}

impl<'a> Member<'a> {
    /// Takes a job by itself, whose only trait is where it ran.
    pub fn of_job(job: &'a Job) -> Self {
        Self::with_traits(job, Vec::new())
    }

    /// Lists the jobs of a run.
    pub fn of_run(status: &'a RunStatus) -> Vec<Self> {
        items_of_run(status).filter_map(|item| Self::of_item(item, status)).collect()
    }

    fn of_item(item: &'a RunItem, status: &'a RunStatus) -> Option<Self> {
        let job = item.job()?;
        let mut traits = Vec::new();
        if let Some(point) = item.point {
            for (name, value) in status.run.header.plan.values(item.spec, point) {
                traits.push(format!("with {name}={value}"));
            }
        }
        if let Some(gpus) = status.gpus(item) {
            traits.push(format!("with {}", plural(gpus.into(), "GPU")));
        }
        Some(Self::with_traits(job, traits))
    }

    /// Takes a job with these traits, and adds where it ran.
    fn with_traits(job: &'a Job, mut traits: Vec<String>) -> Self {
        if let Some(nodes) = &job.node_list {
            traits.push(format!("on {nodes}"));
        }
        Self { job, traits }
    }

    pub fn has_failed(&self) -> bool {
        self.job.phase() == Phase::Failed
    }
}

/// The jobs of a run that may have a cause of their own.
pub fn jobs_of_run(status: &RunStatus) -> impl Iterator<Item = &Job> {
    items_of_run(status).filter_map(RunItem::job)
}

/// Nodes that were skipped are not failures of their own, and nor are Dask's workers.
fn items_of_run(status: &RunStatus) -> impl Iterator<Item = &RunItem> {
    let is_dask = status.run.header.plan.dask().is_some();
    status.items.iter().filter(move |item| !is_dask && item.skipped_for.is_none())
}

/// The jobs that failed of one cause.
#[derive(Debug, Clone, PartialEq)]
pub struct FailureGroup {
    pub cause: FailureCause,
    pub count: u64,
    /// What all of them share, and no job that completed does.
    pub common: Vec<String>,
    pub jobs: Vec<String>,
}

/// Groups the failed members, the largest group first. A job whose cause has not been found yet is
/// left out.
pub fn groups(members: &[Member<'_>], causes: &Causes) -> Vec<FailureGroup> {
    let mut by_cause: Vec<(&FailureCause, Vec<&Member<'_>>)> = Vec::new();
    for member in members.iter().filter(|member| member.has_failed()) {
        let Some(cause) = causes.get(&member.job.id) else { continue };
        match by_cause.iter_mut().find(|(known, _)| known.cause == cause.cause) {
            Some((known, alike)) => {
                // `exit code 1 or 129` is true of them all, and `exit code 1` may not be.
                if cause.label.starts_with(&known.label) {
                    *known = cause;
                }
                alike.push(member);
            }
            None => by_cause.push((cause, vec![member])),
        }
    }
    let mut groups = Vec::with_capacity(by_cause.len());
    for (cause, alike) in by_cause {
        groups.push(FailureGroup {
            cause: cause.clone(),
            count: alike.iter().map(|member| u64::from(member.job.id.job_count())).sum(),
            common: telling_traits(&alike, members),
            jobs: alike.iter().map(|member| member.job.id.to_string()).collect(),
        });
    }
    groups.sort_by_key(|group| Reverse(group.count));
    groups
}

/// Finds the traits that set several jobs apart from those that completed. With none of those to
/// compare, what the failures share may be chance.
fn telling_traits(alike: &[&Member<'_>], all: &[Member<'_>]) -> Vec<String> {
    let [first, _, ..] = alike else { return Vec::new() };
    let completed: Vec<&Member<'_>> =
        all.iter().filter(|member| member.job.phase() == Phase::Completed).collect();
    if completed.is_empty() {
        return Vec::new();
    }
    first
        .traits
        .iter()
        .filter(|word| alike.iter().all(|member| member.traits.contains(word)))
        .filter(|word| !completed.iter().any(|member| member.traits.contains(word)))
        .cloned()
        .collect()
}

/// Sums the groups up in a line, such as
/// `288 CUDA out of memory (all with batch=512), 12 node failure (all on octo3)`.
pub fn summary(groups: &[FailureGroup]) -> String {
    groups.iter().map(FailureGroup::summary).collect::<Vec<_>>().join(", ")
}

impl FailureGroup {
    fn summary(&self) -> String {
        let mut text = format!("{} {}", self.count, self.cause.label);
        if !self.common.is_empty() {
            text += &format!(" (all {})", self.common.join(", "));
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::job;

    /// What two failures on the node `a` have in common, beside these other jobs.
    fn common(others: &[(&str, &str)]) -> Vec<String> {
        let jobs: Vec<Job> = [("F", "a"), ("F", "a")]
            .iter()
            .chain(others)
            .enumerate()
            .map(|(id, (state, node))| Job {
                node_list: Some((*node).into()),
                ..job(&(id + 1).to_string(), state)
            })
            .collect();
        let members: Vec<_> = jobs.iter().map(Member::of_job).collect();
        let causes = jobs.iter().map(|job| (job.id.clone(), cause_from_exit(None))).collect();
        groups(&members, &causes).remove(0).common
    }

    #[test]
    fn a_node_is_named_if_the_jobs_that_completed_ran_elsewhere() {
        assert_eq!(common(&[("CD", "b")]), ["on a"]);
    }

    #[test]
    fn a_node_where_a_job_completed_is_not_named() {
        assert!(common(&[("CD", "b"), ("CD", "a")]).is_empty());
    }

    #[test]
    fn nothing_is_named_before_a_job_has_completed() {
        assert!(common(&[("R", "b")]).is_empty());
    }
}
