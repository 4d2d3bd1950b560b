//! What each batch waits for, as the options of `sbatch` that hold it back.

use std::collections::{BTreeSet, HashMap};

use super::{Sent, Unfinished, rows, unfinished_of};
use crate::model::id::JobId;
use crate::plan::batch::Batch;
use crate::plan::{Plan, Work};

/// What a batch may have to wait for.
#[derive(Debug, Clone, Copy)]
pub struct Order<'a> {
    pub plan: &'a Plan,
    /// What this attempt has sent, in the order of the specs.
    pub sent: &'a [Sent],
    /// The jobs of `--after` that have yet to complete.
    pub after: &'a [JobId],
    /// For each node, the jobs of other runs that it comes after, and that have yet to complete.
    pub awaited: &'a HashMap<usize, Vec<JobId>>,
    pub unfinished: &'a Unfinished,
}

impl Order<'_> {
    /// Whether a spec's jobs go in held. Those of a pipeline do until all of it is in, since Slurm
    /// would start one whose parent it had lost meanwhile. So does a job whose folder of logs is
    /// named after its id: before 23.02 Slurm makes no folder for a log.
    pub fn holds(&self, spec: usize) -> bool {
        let has_own_folder = matches!(self.plan.work_of(spec), Work::Line { logs: Some(_) });
        // A federation starts a job that is released at once on a sibling, whatever it depends on.
        let follows_in_federation = self
            .plan
            .parents_of(spec)
            .iter()
            .flat_map(|&parent| self.sent_of(parent))
            .any(|sent| JobId::is_federated(sent.id));
        has_own_folder || (self.plan.pipeline().is_some() && !follows_in_federation)
    }

    /// The options of `sbatch` that hold a batch back. They take in the user's own dependency.
    pub fn options(&self, batch: &Batch) -> Vec<String> {
        let spec = batch.spec;
        let needed = self.must_complete(spec);
        let turns: Vec<String> = self.arrays_before(spec).iter().map(u32::to_string).collect();
        let mut conditions = Vec::new();
        if !needed.is_empty() {
            conditions.push(format!("afterok:{}", needed.join(":")));
        }
        for &parent in self.plan.row_parents_of(spec) {
            conditions.extend(rows::condition(
                batch,
                parent,
                self.sent_of(parent),
                self.unfinished,
            ));
        }
        let has_parents = !conditions.is_empty();
        if !turns.is_empty() {
            conditions.push(format!("afterany:{}", turns.join(":")));
        }
        let mut options = Vec::new();
        if !conditions.is_empty() {
            if let Some(own) = self.plan.directives(spec).get("dependency") {
                conditions.push(own.to_owned());
            }
            options.push(format!("--dependency={}", conditions.join(",")));
        }
        if has_parents {
            options.push("--kill-on-invalid-dep=yes".into());
        }
        if self.holds(spec) {
            options.push("--hold".into());
        }
        options
    }

    /// A job that waits for a whole parent of this attempt comes after `--after` through that parent.
    fn must_complete(&self, spec: usize) -> Vec<String> {
        let by_row = self.plan.row_parents_of(spec);
        let parents =
            || self.plan.parents_of(spec).iter().filter(|parent| !by_row.contains(parent));
        let earlier = parents().flat_map(|&parent| unfinished_of(self.unfinished, parent));
        let awaited = self.awaited.get(&spec).into_iter().flatten();
        let mut ids: Vec<String> = earlier.chain(awaited).map(JobId::to_string).collect();
        let sent: Vec<&Sent> = parents().flat_map(|&parent| self.sent_of(parent)).collect();
        if sent.is_empty() {
            ids.extend(self.after.iter().map(JobId::to_string));
        }
        ids.extend(sent.iter().map(|sent| sent.id.to_string()));
        ids
    }

    /// This attempt's batches of one spec.
    fn sent_of(&self, spec: usize) -> &[Sent] {
        let start = self.sent.partition_point(|sent| sent.batch.spec < spec);
        let end = self.sent.partition_point(|sent| sent.batch.spec <= spec);
        &self.sent[start..end]
    }

    /// Slurm throttles each array alone, so they take turns, those of earlier attempts first.
    fn arrays_before(&self, spec: usize) -> BTreeSet<u32> {
        if self.plan.throttle(spec).is_none() {
            return BTreeSet::new();
        }
        let shares_limit = |other: usize| self.plan.pipeline().is_none() || other == spec;
        if let Some(last) = self.sent.last()
            && shares_limit(last.batch.spec)
        {
            return [last.id].into();
        }
        let earlier = self.unfinished.iter().filter(|((other, _), _)| shares_limit(*other));
        earlier.map(|(_, id)| id.base).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::job::Job;
    use crate::testing::{pipeline_plan, sweep_plan};

    fn sent(spec: usize, id: u32) -> Sent {
        Sent {
            batch: Batch { spec, tasks: None, offset: 0 },
            id,
            tag: String::new(),
            log: None,
            held: false,
            job: Job::unknown(JobId::whole(id)),
        }
    }

    #[test]
    fn nodes_go_in_held_and_a_child_depends_on_its_parent() {
        let plan = pipeline_plan(&[&[], &[0]]);
        let order = Order {
            plan: &plan,
            sent: &[],
            after: &[JobId::whole(5)],
            awaited: &HashMap::new(),
            unfinished: &Unfinished::new(),
        };
        assert_eq!(
            order.options(&sent(0, 0).batch),
            ["--dependency=afterok:5", "--kill-on-invalid-dep=yes", "--hold"]
        );
        let later = Order { sent: &[sent(0, 8)], ..order };
        assert_eq!(
            later.options(&sent(1, 0).batch),
            ["--dependency=afterok:8", "--kill-on-invalid-dep=yes", "--hold"]
        );
    }

    #[test]
    fn a_retried_node_waits_for_a_parent_of_an_earlier_attempt() {
        let plan = pipeline_plan(&[&[], &[], &[0, 1]]);
        let unfinished = Unfinished::from([((0, Some(1)), JobId::task(3, 1))]);
        let order = Order {
            plan: &plan,
            sent: &[sent(1, 9)],
            after: &[],
            awaited: &HashMap::new(),
            unfinished: &unfinished,
        };
        assert_eq!(order.options(&sent(2, 0).batch)[0], "--dependency=afterok:3_1:9");
    }

    #[test]
    fn throttled_arrays_take_turns_and_keep_the_users_dependency() {
        let mut plan = sweep_plan(20);
        plan.settings.max_running = Some(2);
        plan.specs[0].options.push("--dependency=singleton".into());
        let order = Order {
            plan: &plan,
            sent: &[],
            after: &[],
            awaited: &HashMap::new(),
            unfinished: &Unfinished::new(),
        };
        assert_eq!(order.options(&sent(0, 0).batch), [""; 0]);
        assert_eq!(
            Order { sent: &[sent(0, 7)], ..order }.options(&sent(0, 0).batch),
            ["--dependency=afterany:7,singleton"]
        );
    }
}
