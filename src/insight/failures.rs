//! Groups many failures by their cause, and finds what the jobs of each group have in common.

use std::collections::HashMap;

use serde::Serialize;

use super::run::RunStatus;
use super::why::explain;
use crate::model::id::JobId;
use crate::model::job::{Exit, Job};
use crate::model::state::Phase;
use crate::query::readings::Readings;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct FailureCause {
    /// What `retry --cause` takes.
    pub cause: String,
    pub label: String,
}

/// Reading a log is not free, so a job's cause is found once.
pub type Causes = HashMap<JobId, FailureCause>;

pub fn cause(job: &Job, readings: &Readings<'_>) -> FailureCause {
    let why = explain(job, readings);
    let named = |cause: String, label: String| FailureCause { cause, label };
    match (why.cause, why.short, job.exit) {
        (Some(cause), Some(short), _) if cause == "python_exception" => {
            let line = short.rsplit("]: ").next().unwrap_or_default();
            let kind =
                line.split(':').next().filter(|kind| !kind.is_empty() && !kind.contains(' '));
            kind.map_or(named(cause, "Python exception".into()), |kind| {
                named(kind.into(), kind.into())
            })
        }
        (Some(cause), Some(short), _)
            if !["cancelled", "signal", "dependency"].contains(&cause.as_str()) =>
        {
            named(cause, short)
        }
        (Some(cause), ..) => named(cause.clone(), cause.replace('_', " ")),
        (None, _, Some(Exit::Code(code))) => {
            named(format!("exit_{code}"), format!("exit code {code}"))
        }
        (None, ..) => named("unknown".into(), "of unknown cause".into()),
    }
}

/// A job, with what tells it from the others of its run.
pub struct Member<'a> {
    pub job: &'a Job,
    pub traits: Vec<String>,
}

impl<'a> Member<'a> {
    pub fn of_job(job: &'a Job) -> Self {
        Self { job, traits: job.node_list.iter().map(|nodes| format!("on {nodes}")).collect() }
    }

    /// Nodes that were skipped are not failures of their own.
    pub fn of_run(status: &'a RunStatus) -> Vec<Self> {
        let plan = &status.run.header.plan;
        let own =
            status.items.iter().filter(|item| item.skipped_for.is_none() && plan.dask().is_none());
        let member = |item: &'a super::run::RunItem| {
            let mut member = Self::of_job(item.job()?);
            let values = item.point.iter().flat_map(|point| plan.values(item.spec, *point));
            let traits = values.map(|(name, value)| format!("with {name}={value}"));
            let gpus = status
                .gpus(item)
                .map(|gpus| format!("with {}", crate::text::plural(gpus.into(), "GPU")));
            member.traits.splice(0..0, traits.chain(gpus));
            Some(member)
        };
        own.filter_map(member).collect()
    }

    pub fn has_failed(&self) -> bool {
        self.job.phase() == Phase::Failed
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct FailureGroup {
    #[serde(flatten)]
    pub cause: FailureCause,
    pub count: u64,
    /// What all of them share, and some of the other jobs do not.
    pub common: Vec<String>,
    pub jobs: Vec<String>,
}

/// The largest first. A job whose cause has not been found yet is left out.
pub fn groups(members: &[Member<'_>], causes: &Causes) -> Vec<FailureGroup> {
    let mut by_cause: Vec<(&FailureCause, Vec<&Member<'_>>)> = Vec::new();
    for (cause, member) in members
        .iter()
        .filter(|member| member.has_failed())
        .filter_map(|member| Some((causes.get(&member.job.id)?, member)))
    {
        match by_cause.iter_mut().find(|(known, _)| known.cause == cause.cause) {
            Some((_, alike)) => alike.push(member),
            None => by_cause.push((cause, vec![member])),
        }
    }
    let group = |(cause, alike): (&FailureCause, Vec<&Member<'_>>)| {
        let is_telling = |word: &&String| {
            let is_without = |member: &Member<'_>| {
                !member.traits.contains(word) && member.job.node_list.is_some()
            };
            alike.len() > 1
                && alike.iter().all(|member| member.traits.contains(word))
                && members.iter().any(is_without)
        };
        FailureGroup {
            cause: cause.clone(),
            count: alike.iter().map(|member| u64::from(member.job.id.job_count())).sum(),
            common: alike[0].traits.iter().filter(is_telling).cloned().collect(),
            jobs: alike.iter().map(|member| member.job.id.to_string()).collect(),
        }
    };
    let mut groups: Vec<FailureGroup> = by_cause.into_iter().map(group).collect();
    groups.sort_by_key(|group| std::cmp::Reverse(group.count));
    groups
}

/// `288 CUDA out of memory (all with batch=512), 12 node failure (all on octo3)`
pub fn summary(groups: &[FailureGroup]) -> String {
    let part = |group: &FailureGroup| {
        let common = Some(group.common.join(", ")).filter(|common| !common.is_empty());
        format!(
            "{} {}{}",
            group.count,
            group.cause.label,
            common.map(|common| format!(" (all {common})")).unwrap_or_default()
        )
    };
    groups.iter().map(part).collect::<Vec<_>>().join(", ")
}
