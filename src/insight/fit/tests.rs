//! Cases that the lab's own nodes cannot show. The facts are generated.

use super::{Fit, FitVerdict, survey};
use crate::model::backlog::Backlog;
use crate::model::cluster::{ClusterSettings, Grain};
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::model::node::Node;
use crate::model::policy::{DefaultMemory, PartitionRules};
use crate::model::reason::Reason;
use crate::model::request::ResourceRequest;
use crate::model::reservation::Reservation;
use crate::model::units::{Bytes, HOUR, Limit, Zone};
use crate::query::readings::{Depth, Readings};
use crate::query::store::{Store, Update};
use crate::query::{Answer, Query};
use crate::testing::{alice, answered, at, job};

/// The partition `gpu`, with nodes of 16 cores and two threads each.
struct Site {
    settings: ClusterSettings,
    rules: PartitionRules,
    nodes: Vec<Node>,
    backlog: Backlog,
}

impl Site {
    fn of(names: &[&str]) -> Self {
        let node = |name: &&str| Node {
            name: (*name).into(),
            partitions: vec!["gpu".into()],
            cpus: 32,
            cores: 16,
            sockets: 2,
            memory: Bytes(64 << 30),
            ..Node::default()
        };
        Self {
            settings: ClusterSettings {
                schedules_memory: true,
                default_memory: DefaultMemory::PerCpu(Bytes(1 << 30)),
                ..ClusterSettings::default()
            },
            rules: PartitionRules {
                name: "gpu".into(),
                state: "up".into(),
                max_time: Limit::Unlimited,
                ..PartitionRules::default()
            },
            nodes: names.iter().map(node).collect(),
            backlog: Backlog::with_plans(),
        }
    }

    /// Gives the fit, and what was left unchecked.
    fn free(&self, cpus: u32, nodes: u32, hours: u32) -> (Fit, Vec<String>) {
        let answers: [(Query, Answer); 5] = [
            (Query::Settings, self.settings.clone().into()),
            (Query::PartitionRules, Listing::from(vec![self.rules.clone()]).into()),
            (Query::Nodes, Listing::from(self.nodes.clone()).into()),
            (Query::Reservations, Listing::<Reservation>::default().into()),
            (Query::Backlog, self.backlog.clone().sorted().into()),
        ];
        let mut store = Store::default();
        for (query, answer) in answers {
            store.apply(Update { query, answered: answered(Ok(answer), 0), fresh_for: None });
        }
        let me = alice();
        let readings = Readings::new(&store, &me, at(0), Zone::Local, Depth::Full);
        let request = ResourceRequest {
            cpus: Some(cpus),
            nodes: Some(nodes),
            time: Some(hours * HOUR),
            ..ResourceRequest::default()
        };
        (survey(&request, &readings).unwrap().fits.remove(0), readings.gaps())
    }

    fn verdict(&self, cpus: u32, nodes: u32, hours: u32) -> FitVerdict {
        self.free(cpus, nodes, hours).0.verdict
    }
}

#[test]
fn cpus_and_their_memory_are_rounded_up_to_what_slurm_hands_out() {
    for (grain, cpus) in [(Grain::Cpu, 3), (Grain::Core, 4), (Grain::Socket, 16)] {
        let mut site = Site::of(&["a"]);
        site.settings.grain = grain;
        let grant = site.free(3, 1, 1).0.grant;
        assert_eq!(
            (grant.cpus, grant.memory),
            (Some(cpus), Some(Bytes(u64::from(cpus) << 30))),
            "{grain:?}"
        );
    }
}

#[test]
fn hidden_nodes_rule_nothing_out_unless_the_partitions_totals_do() {
    let mut site = Site::of(&[]);
    site.settings.hides_cloud_nodes = true;
    site.rules.node_count = Some(2);
    site.rules.cpu_count = Some(64);
    let (fit, unchecked) = site.free(8, 2, 1);
    assert_eq!(fit.verdict, FitVerdict::Likely);
    assert!(unchecked[0].starts_with("hidden nodes"), "{unchecked:?}");
    assert_eq!(site.verdict(8, 3, 1), FitVerdict::Never);
    assert_eq!(site.verdict(65, 1, 1), FitVerdict::Never);
}

#[test]
fn each_node_is_free_until_the_start_that_slurm_plans_on_it() {
    let mut site = Site::of(&["a", "b"]);
    let start = at(2 * 3600);
    site.backlog.add(&Job {
        reason: Reason::read("Resources"),
        expected_start: Some(start),
        ..job("9", "PD")
    });
    site.backlog.plan(1, &"a".parse().unwrap(), start);
    assert_eq!(site.verdict(8, 1, 5), FitVerdict::Likely);
    assert_eq!(site.verdict(8, 2, 1), FitVerdict::Likely);
    assert_eq!(site.verdict(8, 2, 5), FitVerdict::Queue);
}

#[test]
fn a_waiting_job_with_no_estimate_may_take_any_node_unless_it_lacks_some() {
    let lacks = "Nodes required for job are DOWN, DRAINED or reserved for jobs in higher priority partitions";
    for (reason, verdict) in [("Resources", FitVerdict::Queue), (lacks, FitVerdict::Likely)] {
        let mut site = Site::of(&["a"]);
        site.backlog.add(&Job { reason: Reason::read(reason), ..job("9", "PD") });
        assert_eq!(site.verdict(8, 1, 1), verdict, "{reason}");
    }
}
