//! Lets each row of a node wait only for the same row of its parents.
//!
//! Slurm's `aftercorr` pairs the tasks of two arrays by index. A task whose index the parent lacks
//! waits for that whole array instead, so an array only holds rows whose parents are in the same arrays.

use std::collections::{BTreeMap, HashMap};

use super::{Sent, Unfinished};
use crate::model::id::JobId;
use crate::plan::Plan;
use crate::plan::batch::Batch;

/// What a row waits for in one parent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum RowParent {
    /// It has completed.
    Nothing,
    /// The same task of this attempt's batch with this number.
    Batch(usize),
    /// The same task of an array that is in the queue.
    Array(u32),
    /// A task with another index, since the cluster's largest array has changed.
    Task(u32, u32),
}

impl RowParent {
    fn in_queue(id: Option<&JobId>, task: u32) -> Self {
        match id.and_then(|id| Some((id.base, id.task_index()?))) {
            Some((base, index)) if index == task => Self::Array(base),
            Some((base, index)) => Self::Task(base, index),
            None => Self::Nothing,
        }
    }
}

/// Divides each batch among the arrays that its rows wait for.
pub fn divide(batches: Vec<Batch>, plan: &Plan, unfinished: &Unfinished) -> Vec<Batch> {
    if batches.iter().all(|batch| plan.row_parents_of(batch.spec).is_empty()) {
        return batches;
    }
    let mut divided: Vec<Batch> = Vec::new();
    let mut numbers = HashMap::new();
    for batch in batches {
        let mut groups: BTreeMap<Vec<RowParent>, Vec<u32>> = BTreeMap::new();
        for (point, task) in batch.jobs().into_iter().flatten() {
            let in_parent = |&parent: &usize| match numbers.get(&(parent, Some(point))) {
                Some(&number) => RowParent::Batch(number),
                None => RowParent::in_queue(unfinished.get(&(parent, Some(point))), task),
            };
            let parents = plan.row_parents_of(batch.spec).iter().map(in_parent).collect();
            groups.entry(parents).or_default().push(point);
        }
        let parts = match groups.len() {
            0 | 1 => vec![batch],
            _ => groups.values().flat_map(|points| batch.with_points(points)).collect(),
        };
        for part in parts {
            numbers.extend(part.slots().map(|(slot, _)| (slot, divided.len())));
            divided.push(part);
        }
    }
    divided
}

/// Gives the condition by which a divided batch waits for its rows of one parent, if it has to.
/// `sent` are that parent's arrays of this attempt.
pub fn condition(
    batch: &Batch,
    parent: usize,
    sent: &[Sent],
    unfinished: &Unfinished,
) -> Option<String> {
    let task = batch.task_set()?.first();
    let has_row = |sent: &&Sent| {
        sent.batch.offset == batch.offset
            && sent.batch.task_set().is_some_and(|tasks| tasks.contains(task))
    };
    if let Some(sent) = sent.iter().find(has_row) {
        return Some(format!("aftercorr:{}", sent.id));
    }
    match RowParent::in_queue(unfinished.get(&(parent, Some(batch.offset + task))), task) {
        RowParent::Array(base) => Some(format!("aftercorr:{base}")),
        RowParent::Task(base, index) => Some(format!("afterok:{base}_{index}")),
        RowParent::Nothing | RowParent::Batch(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::Work;
    use crate::testing::pipeline_plan;

    #[test]
    fn rows_whose_parents_are_in_different_arrays_go_in_apart() {
        let mut plan = pipeline_plan(&[&[], &[0]]);
        let Work::Pipeline(pipeline) = &mut plan.work else { unreachable!() };
        pipeline.nodes[1].row_parents = vec![0];
        let array = |spec, tasks: &str| Batch { spec, tasks: Some(tasks.into()), offset: 0 };
        let unfinished = Unfinished::from([((0, Some(7)), JobId::task(40, 7))]);
        let divided = divide(vec![array(0, "3-4"), array(1, "1,3-4,7")], &plan, &unfinished);
        assert_eq!(divided, [array(0, "3-4"), array(1, "1"), array(1, "3-4"), array(1, "7")]);
        assert_eq!(condition(&divided[1], 0, &[], &unfinished), None);
        assert_eq!(condition(&divided[3], 0, &[], &unfinished).unwrap(), "aftercorr:40");
    }
}
