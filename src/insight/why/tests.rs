//! Cases that the lab cannot provoke, or that need a site with other rules. The facts are generated.

use std::time::Duration;

use super::*;
use crate::model::cluster::ClusterSettings;
use crate::model::detail::{Detail, Usage};
use crate::model::filter::Scope;
use crate::model::job::{Exit, Resources};
use crate::model::limits::{Among, Association, Measure, Qos, Reach, Rule};
use crate::model::listing::Listing;
use crate::model::node::{Gpus, Node};
use crate::model::policy::{DefaultMemory, PartitionRules};
use crate::model::reason::Reason;
use crate::model::units::{Bytes, HOUR, Limit, Zone};
use crate::query::readings::Depth;
use crate::query::store::{Store, Update};
use crate::query::{Answer, Query};
use crate::testing::{alice, answered, at, job};

fn put(store: &mut Store, query: Query, answer: impl Into<Answer>) {
    store.apply(Update { query, answered: answered(Ok(answer.into()), 0), fresh_for: None });
}

fn gpu_rule(reach: Reach, limit: u64) -> Rule {
    Rule::new(reach, Measure::Tres("gres/gpu".into()), limit)
}

/// The partition `gpu` allows 10 h and has the QoS `part`; `long` has no limits. The account allows 1 GPU per job.
fn site(job_qos: Qos, partition_qos: Vec<Rule>) -> Store {
    let mut store = Store::default();
    let settings = ClusterSettings {
        name: "c".into(),
        private_jobs: false,
        has_gpus: true,
        accounts_for_gpus: true,
        measures_jobs: true,
        enforces_limits: true,
        enforces_associations: true,
        has_submit_filter: false,
        schedules_memory: true,
        default_memory: DefaultMemory::Unset,
        selects_whole_nodes: false,
        overtime: None,
        most_memory_per_cpu: None,
        largest_array: 1001,
        booted: None,
        keeps_jobs_for: Duration::ZERO,
        ..ClusterSettings::default()
    };
    let gpu = PartitionRules {
        name: "gpu".into(),
        max_time: Limit::Of(10 * HOUR),
        own_qos: Some("part".into()),
        ..PartitionRules::default()
    };
    let association = Association {
        cluster: "c".into(),
        account: "lab".into(),
        rules: vec![gpu_rule(Reach::Job, 1)],
        ..Association::default()
    };
    put(&mut store, Query::Settings, settings);
    put(
        &mut store,
        Query::PartitionRules,
        Listing::from(vec![
            gpu,
            PartitionRules { name: "long".into(), ..PartitionRules::default() },
        ]),
    );
    put(
        &mut store,
        Query::Qos,
        Listing::from(vec![
            job_qos,
            Qos { name: "part".into(), rules: partition_qos, ..Qos::default() },
        ]),
    );
    put(&mut store, Query::Associations("alice".into()), Listing::from(vec![association]));
    put(&mut store, Query::Jobs(Scope::Mine), Listing::<Job>::default());
    store
}

fn qos(flags: &[&str], rules: Vec<Rule>) -> Qos {
    Qos {
        name: "normal".into(),
        flags: flags.iter().map(|&flag| flag.into()).collect(),
        rules,
        ..Qos::default()
    }
}

fn waiting(reason: &str, gpus: u32, hours: u32) -> Job {
    Job {
        reason: Reason::read(reason),
        qos: Some("normal".into()),
        account: Some("lab".into()),
        resources: Resources { gpus: Some(gpus), nodes: Some(1), ..Resources::default() },
        time_limit: Limit::Of(hours * HOUR),
        ..job("7", "PD")
    }
}

fn why(job: &Job, store: &Store) -> Explanation {
    explain(job, &Readings::new(store, &alice(), at(0), Zone::Local, Depth::Full))
}

#[test]
fn a_job_behind_others_is_still_compared_with_its_limits() {
    let explanation = why(&waiting("Priority", 2, 1), &site(qos(&[], vec![]), vec![]));
    assert_eq!(
        explanation.predicate,
        "can never start: it asks for 2 GPUs, and account lab allows 1 GPU per job"
    );
}

#[test]
fn a_qos_overrides_the_account_and_the_partitions_qos_overrides_both() {
    let (job, generous) = (waiting("Priority", 4, 1), vec![gpu_rule(Reach::Job, 8)]);
    assert_eq!(why(&job, &site(qos(&[], generous.clone()), vec![])).outlook, Outlook::WillStart);
    assert!(
        why(&job, &site(qos(&[], generous.clone()), vec![gpu_rule(Reach::Job, 2)]))
            .predicate
            .contains("QoS part allows 2 GPUs")
    );
    assert_eq!(
        why(&job, &site(qos(&["OverPartQOS"], generous), vec![gpu_rule(Reach::Job, 2)])).outlook,
        Outlook::WillStart
    );
}

#[test]
fn a_qos_or_a_second_partition_can_lift_the_time_limit() {
    let blamed = waiting("PartitionTimeLimit", 0, 20);
    assert_eq!(why(&blamed, &site(qos(&[], vec![]), vec![])).outlook, Outlook::Never);
    let in_both = Job { partition: "gpu,long".into(), ..blamed };
    assert_eq!(why(&in_both, &site(qos(&[], vec![]), vec![])).outlook, Outlook::WillStart);
    let job = waiting("BeginTime", 0, 20);
    assert_eq!(why(&job, &site(qos(&[], vec![]), vec![])).outlook, Outlook::Unknown);
    assert_eq!(
        why(&job, &site(qos(&["PartitionTimeLimit"], vec![]), vec![])).outlook,
        Outlook::WillStart
    );
    assert_eq!(
        why(&Job { partition: "gpu,long".into(), ..job }, &site(qos(&[], vec![]), vec![])).outlook,
        Outlook::WillStart
    );
}

#[test]
fn running_jobs_are_counted_where_the_controller_gives_no_figure() {
    let mut store =
        site(qos(&[], vec![Rule::new(Reach::Held(Among::User), Measure::Jobs, 2)]), vec![]);
    let endless =
        |id| Job { qos: Some("normal".into()), time_limit: Limit::Unlimited, ..job(id, "R") };
    put(&mut store, Query::Jobs(Scope::Mine), Listing::from(vec![endless("1"), endless("2")]));
    let explanation = why(&waiting("Priority", 0, 1), &store);
    assert!(
        explanation.predicate.ends_with("2 running jobs used by jobs 1, 2"),
        "{}",
        explanation.predicate
    );
}

#[test]
fn a_job_can_be_too_small() {
    let explanation = why(
        &waiting("QOSMinGRES", 0, 1),
        &site(qos(&[], vec![gpu_rule(Reach::JobMinimum, 1)]), vec![]),
    );
    assert!(explanation.predicate.ends_with("QoS normal needs at least 1 GPU per job"));
}

#[test]
fn a_limit_without_figures_is_unknown_unless_its_code_settles_it() {
    assert_eq!(
        why(&waiting("QOSMaxGRESPerUser", 4, 1), &Store::default()).outlook,
        Outlook::Unknown
    );
    assert_eq!(why(&waiting("QOSMaxGRESPerJob", 4, 1), &Store::default()).outlook, Outlook::Never);
    assert_eq!(why(&waiting("SomethingNew", 4, 1), &Store::default()).outlook, Outlook::Unknown);
}

#[test]
fn a_memory_kill_is_known_from_the_job_or_from_a_step() {
    let resources = Resources { memory: Some(Bytes(8 << 30)), ..Resources::default() };
    let killed = Job { resources, detail: Some(Box::<Detail>::default()), ..job("7", "OOM") };
    let usage = Usage { step_ran_out_of_memory: true, ..Usage::default() };
    let step_killed = Job {
        state: JobState::Failed,
        exit: Some(Exit::Code(1)),
        usage: Some(Box::new(usage)),
        ..killed.clone()
    };
    for job in [killed, step_killed] {
        assert!(
            why(&job, &Store::default())
                .predicate
                .ends_with("it ran out of host memory, of which it had 8G")
        );
    }
}

#[test]
fn a_step_that_ran_out_of_memory_is_mentioned_though_the_job_completed() {
    let usage = Usage { step_ran_out_of_memory: true, ..Usage::default() };
    let completed = Job { usage: Some(Box::new(usage)), ..job("7", "CD") };
    let explanation = why(&completed, &Store::default());
    assert!(explanation.predicate.ends_with("but one of its steps ran out of host memory"));
    assert_eq!(explanation.cause, None);
}

#[test]
fn a_signal_is_named_even_through_a_shells_exit_code() {
    let explanation = why(&Job { exit: Some(Exit::Code(139)), ..job("7", "F") }, &Store::default());
    assert_eq!(explanation.short.as_deref(), Some("killed by SIGSEGV"));
}

#[test]
fn a_budget_for_one_type_of_gpu_is_blamed_only_for_jobs_of_that_type() {
    let budget = Rule::new(Reach::JobMinutes, Measure::Tres("gres/gpu:a100".into()), 60);
    let store = site(qos(&[], vec![budget]), vec![]);
    for (kind, cause) in [("a100", "budget"), ("v100", "stopped_early")] {
        let mut stopped =
            Job { state: JobState::Timeout, elapsed: Some(HOUR), ..waiting("None", 1, 5) };
        stopped.resources.gpu_type = Some(kind.into());
        assert_eq!(why(&stopped, &store).cause.as_deref(), Some(cause), "{kind}");
    }
}

#[test]
fn a_job_with_gpus_is_sent_to_hidden_nodes_only_if_they_have_some() {
    let mut store = site(qos(&[], vec![]), vec![]);
    let full = Node {
        name: "a".into(),
        partitions: vec!["gpu".into()],
        cpus: 8,
        gpus: vec![Gpus { kind: None, used: 1, total: 1 }],
        ..Node::default()
    };
    put(&mut store, Query::Nodes, Listing::from(vec![full]));
    let settings = ClusterSettings {
        hides_cloud_nodes: true,
        ..ClusterSettings::clone(store.settings().unwrap())
    };
    put(&mut store, Query::Settings, settings);
    for (gpu_count, commands) in
        [(None, vec![]), (Some(4), vec!["slurmtop edit 7 --partition cloud"])]
    {
        let up = PartitionRules { state: "up".into(), ..PartitionRules::default() };
        let gpu = PartitionRules { name: "gpu".into(), ..up.clone() };
        let cloud = PartitionRules { name: "cloud".into(), node_count: Some(2), gpu_count, ..up };
        put(&mut store, Query::PartitionRules, Listing::from(vec![gpu, cloud]));
        let me = alice();
        let readings = Readings::new(&store, &me, at(0), Zone::Local, Depth::Full);
        let fixes = sooner::edits(&waiting("Resources", 1, 1), Outlook::WillStart, &readings);
        assert_eq!(Vec::from_iter(fixes.iter().map(|fix| &fix.command)), commands);
    }
}
