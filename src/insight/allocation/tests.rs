//! The rules that the lab's random requests seldom or never meet.

use super::{Allocation, Unbounded, resolve};
use crate::model::demand::CountRange;
use crate::model::listing::Listing;
use crate::model::node::{Gpus, Node, NodeState};
use crate::model::policy::PartitionRules;
use crate::model::units::{Bytes, Limit, MINUTE, Zone};
use crate::query::readings::{Depth, Readings};
use crate::query::store::{Store, Update};
use crate::query::{Answer, Query};
use crate::scheduler::slurm::directives::Directives;
use crate::testing::{alice, answered, at};

fn node(name: &str, partition: &str, gpus: u32) -> Node {
    Node {
        name: name.into(),
        state: NodeState::Idle,
        state_text: "idle".into(),
        partitions: vec![partition.into(), "cloud".into()],
        features: "".into(),
        cpus: 16,
        cores: 16,
        sockets: 2,
        cpus_used: 0,
        memory: Bytes(64 << 30),
        memory_used: Bytes(0),
        gpus: vec![Gpus { kind: None, total: gpus, used: 0 }],
        ..Node::default()
    }
}

/// Resolves options on a cluster whose partition `cloud` has more nodes than can be seen.
fn resolved(options: &str) -> Result<Allocation, Unbounded> {
    let partition = |name: &str, node_count| PartitionRules {
        name: name.into(),
        is_default: name == "small",
        node_count: Some(node_count),
        max_time: Limit::Of(60 * MINUTE),
        most_memory_per_cpu: Some(Bytes(1 << 30)),
        ..PartitionRules::default()
    };
    let partitions = vec![partition("small", 2), partition("large", 1), partition("cloud", 100)];
    let nodes = vec![node("a", "small", 4), node("b", "small", 4), node("c", "large", 8)];
    let answers: [(Query, Answer); 2] = [
        (Query::PartitionRules, Listing::from(partitions).into()),
        (Query::Nodes, Listing::from(nodes).into()),
    ];
    let mut store = Store::default();
    for (query, answer) in answers {
        store.apply(Update { query, answered: answered(Ok(answer), 0), fresh_for: None });
    }
    let demand = Directives::of(&format!("#SBATCH {options}")).first().demand().unwrap();
    resolve(&demand, &Readings::new(&store, &alice(), at(0), Zone::Local, Depth::Full))
}

fn gpus(options: &str) -> (u32, u32) {
    let CountRange { least, most } = resolved(options).unwrap().size.gpus;
    (least, most)
}

#[test]
fn nodes_that_cannot_be_seen_do_not_lower_the_bound() {
    assert_eq!(gpus("-p small -n10 --gres=gpu:2"), (2, 4));
    assert_eq!(gpus("-p cloud -n10 --gres=gpu:2"), (2, 20));
    assert_eq!(resolved("-p cloud --exclusive"), Err(Unbounded::NodesUnseen("cloud".into())));
}

#[test]
fn a_reservation_may_take_the_job_to_any_partition() {
    assert_eq!(gpus("--gres=gpu:8 -n2 --reservation=course"), (8, 16));
}

#[test]
fn cpus_that_no_task_needs_may_bring_gpus_with_them() {
    assert_eq!(gpus("-p large -n2 --gpus-per-task=1 --mem=1G"), (2, 2));
    assert_eq!(gpus("-p large -n2 --gpus-per-task=1 --mem=6G"), (2, 8));
    assert_eq!(gpus("-p large -n2 --gpus-per-task=1 --mincpus=6"), (2, 8));
    assert_eq!(gpus("-p small,large -n2 --gpus-per-task=1"), (2, 8));
}

#[test]
fn a_total_of_gpus_can_grow_with_the_nodes() {
    assert_eq!(gpus("-p cloud -n4 -G4"), (4, 4));
    assert_eq!(gpus("-p cloud -n8 -G1"), (1, 8));
    assert_eq!(gpus("-p cloud -n8 -G1 -N1"), (1, 1));
    assert_eq!(gpus("-p small -G3 --spread-job"), (3, 6));
}

#[test]
fn on_nodes_with_several_sockets_the_tasks_for_each_node_are_only_a_maximum() {
    assert_eq!(gpus("-p small -n3 --ntasks-per-node=3 --gres=gpu:2"), (2, 4));
    assert_eq!(gpus("-p small --ntasks-per-node=3 --gres=gpu:2"), (2, 4));
}

#[test]
fn the_spellings_of_newer_releases_count() {
    assert_eq!(gpus("-p cloud -N 2,8,4 --gres=gpu:1"), (2, 8));
    assert_eq!(gpus("-p cloud -N 1-9:2 --gres=gpu:1"), (1, 9));
    assert_eq!(gpus("-p cloud -n3 --tres-per-task=cpu=2,gres/gpu=2"), (6, 6));
}

#[test]
fn a_time_that_would_come_from_an_unread_qos_is_no_bound() {
    assert_eq!(resolved("-G1").unwrap().gpu_hours(), Err(Unbounded::TimeUnknown));
    assert_eq!(resolved("-n1").unwrap().gpu_hours(), Ok(0.0));
}
