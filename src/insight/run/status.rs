//! A run together with its jobs, and the ways in which they are named and arranged.

use std::collections::{BTreeMap, HashMap};

use super::outcome::{outcome, was_revived};
use super::{RunItem, SbatchCall, Slot, Standing, graph};
use crate::model::fate::RowIndex;
use crate::model::identity::KnownJobs;
use crate::model::job::{Job, Tally};
use crate::model::state::{JobState, Phase};
use crate::model::units::Timestamp;
use crate::plan::Spec;
use crate::plan::run::{JournalEvent, KeptOutcome, Run};

/// A run, and where each of its jobs stood at one moment.
#[derive(Debug, Clone, PartialEq)]
pub struct RunStatus {
    pub run: Run,
    pub read: Timestamp,
    /// In the order of their specs, and then of their points.
    pub items: Vec<RunItem>,
    /// Of all attempts, in order.
    pub calls: Vec<SbatchCall>,
    /// Where an item's job is held to replace another, that other.
    pub displaced: HashMap<Slot, Job>,
    /// What the journal does not say yet of held jobs that were cancelled before they replaced another.
    pub withdrawals: Vec<JournalEvent>,
    /// The outcomes that the journal does not have yet.
    pub new_outcomes: Vec<KeptOutcome>,
}

impl RunStatus {
    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.items.iter().filter_map(RunItem::job)
    }

    /// What tells the run's jobs from others with their ids.
    pub fn known_jobs(&self) -> KnownJobs {
        self.calls.iter().filter(|call| call.id().is_some()).map(|call| &call.job).collect()
    }

    /// The tags of the calls that made a job, which change whenever the run gains or gives up one.
    pub fn jobs_made(&self) -> Vec<&str> {
        self.calls.iter().filter(|call| call.id().is_some()).map(|call| call.tag.as_str()).collect()
    }

    /// The call that last submitted an item, if any has.
    pub fn call_of(&self, item: &RunItem) -> Option<&SbatchCall> {
        call_at(&self.calls, item.turn)
    }

    /// Whether an item's job is in the queue, held by a launch that did not live to release it.
    pub fn is_held(&self, item: &RunItem) -> bool {
        item.job().is_some_and(|job| !job.is_finished())
            && self.call_of(item).is_some_and(|call| call.awaits_release)
    }

    pub fn tally(&self) -> Tally {
        self.jobs().collect()
    }

    /// Counts the items that have no known job, those in doubt included.
    pub fn not_submitted(&self) -> usize {
        self.items.len() - self.jobs().count()
    }

    /// Names an item by what tells it from the others with as many GPUs: its node, the number of
    /// its command, or the values of its parameters.
    pub fn label(&self, item: &RunItem) -> String {
        let plan = &self.run.header.plan;
        let node = plan.node_name(item.spec);
        let Some(point) = item.point else {
            return node.unwrap_or(&plan.specs[item.spec].command).to_owned();
        };
        if plan.dask().is_some() {
            return format!("workers {point}");
        }
        let values = plan.values_text(item.spec, point);
        let own = values.clone().unwrap_or_else(|| format!("task {point}"));
        let commands = plan.settings.commands.len();
        if let Some(node) = node {
            format!("{node} {own}")
        } else if commands > 1 && values.is_some() {
            format!("#{} {own}", item.spec % commands + 1)
        } else {
            own
        }
    }

    /// Says what became of the parent for which an item is skipped, as in `fit failed`.
    pub fn why_skipped(&self, item: &RunItem) -> Option<String> {
        let parent = item.skipped_for?;
        let plan = &self.run.header.plan;
        let (from, to) = if plan.row_parents_of(item.spec).contains(&parent) {
            (item.point, item.point)
        } else {
            (None, Some(u32::MAX))
        };
        let first = self.items.partition_point(|item| (item.spec, item.point) < (parent, from));
        let end = self.items.partition_point(|item| (item.spec, item.point) <= (parent, to));
        let name = plan.node_name(parent)?;
        Some(format!("{name} {}", fate_of_parent(&self.items[first..end])))
    }

    /// Takes newer rows for the jobs that have been submitted.
    pub fn update<'a>(&mut self, rows: impl IntoIterator<Item = &'a Job>) {
        self.take_rows(rows, |job, row| !job.is_finished() || row.phase() != Phase::Unknown);
    }

    /// Takes the outcomes that were seen earlier, for the jobs that Slurm has forgotten since.
    pub fn recall<'a>(&mut self, rows: impl IntoIterator<Item = &'a Job>) {
        // Only a job that no source has an outcome for lacks the time that it took.
        self.take_rows(rows, |job, row| {
            job.is_finished() && job.elapsed.is_none() && row.is_finished() && row.elapsed.is_some()
        });
    }

    fn take_rows<'a>(
        &mut self,
        rows: impl IntoIterator<Item = &'a Job>,
        is_better: impl Fn(&Job, &Job) -> bool,
    ) {
        let rows = RowIndex::of(rows);
        for item in &mut self.items {
            if let Standing::Submitted(job) = &mut item.standing
                && let Some(call) = call_at(&self.calls, item.turn)
                && let Some(row) = rows.find(&call.job, &job.id)
                && is_better(job, row)
                && !was_revived(row)
            {
                let has_changed = job.state != row.state;
                **job = Job { id: job.id.clone(), ..row.clone() };
                if has_changed {
                    self.new_outcomes.extend(outcome(job, call));
                }
            }
        }
        self.mark_skipped();
    }

    pub(super) fn mark_skipped(&mut self) {
        if let Some(pipeline) = self.run.header.plan.pipeline() {
            graph::mark_skipped(&pipeline.nodes, &mut self.items);
        }
    }

    /// Arranges the items in rows of one command and point, and columns of one GPU count. For a
    /// pipeline, a row is a node, and the columns are its points.
    pub fn grid(&self) -> Vec<Vec<&RunItem>> {
        if self.run.header.plan.pipeline().is_some() {
            let nodes = self.items.chunk_by(|left, right| left.spec == right.spec);
            return nodes.map(|items| items.iter().collect()).collect();
        }
        let commands = self.run.header.plan.settings.commands.len().max(1);
        let mut rows: BTreeMap<(usize, Option<u32>), Vec<&RunItem>> = BTreeMap::new();
        for item in &self.items {
            rows.entry((item.spec % commands, item.point)).or_default().push(item);
        }
        rows.into_values().collect()
    }

    /// Gives an item's spec as it stood when the item was submitted.
    pub fn spec(&self, item: &RunItem) -> &Spec {
        self.run.spec_at(item.spec, item.turn)
    }

    pub fn gpus(&self, item: &RunItem) -> Option<u32> {
        let spec = self.spec(item);
        spec.layout.map(|layout| layout.gpus()).or(spec.gpus)
    }
}

fn call_at(calls: &[SbatchCall], turn: usize) -> Option<&SbatchCall> {
    calls.binary_search_by_key(&turn, |call| call.turn).ok().map(|index| &calls[index])
}

/// Says what became of a node that keeps its children from running.
fn fate_of_parent(items: &[RunItem]) -> &'static str {
    let jobs = || items.iter().filter_map(RunItem::job);
    let is_skipped = |item: &RunItem| {
        item.is_skipped()
            || (item.skipped_for.is_some() && item.job().is_some_and(|job| !job.is_finished()))
    };
    if items.iter().any(is_skipped) {
        "was skipped"
    } else if items.iter().any(|item| item.standing == Standing::NotSubmitted) {
        "was withdrawn"
    } else if jobs().any(|job| job.state == JobState::Lost) {
        "was lost"
    } else if jobs().any(|job| job.phase() == Phase::Failed && job.state != JobState::Cancelled) {
        "failed"
    } else if jobs().any(|job| job.phase() == Phase::Failed) {
        "was cancelled"
    } else {
        // It has been submitted again since.
        "failed at first"
    }
}
