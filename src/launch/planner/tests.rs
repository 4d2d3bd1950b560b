//! What the planner blames when it refuses a launch.

use super::plan;
use crate::launch::site::Site;
use crate::model::cluster::ClusterSettings;
use crate::model::error::{BadRequest, FilePlace};
use crate::model::listing::Listing;
use crate::model::node::{Gpus, Node, NodeState};
use crate::model::policy::{Access, DefaultMemory, PartitionRules};
use crate::model::units::{Bytes, Limit, MINUTE, Zone};
use crate::plan::Work;
use crate::plan::pipeline::{Pipeline, PipelineNode};
use crate::plan::settings::LaunchSettings;
use crate::query::readings::{Depth, Readings};
use crate::query::store::{Store, Update};
use crate::query::{Answer, NoAnswer, Query};
use crate::testing::{alice, answered, at};

/// Two nodes of four GPUs, each in the partitions `short` and `long`. Neither is the default.
fn cluster() -> Store {
    let settings = ClusterSettings {
        name: "lab".into(),
        private_jobs: false,
        has_gpus: true,
        accounts_for_gpus: true,
        measures_jobs: true,
        enforces_limits: false,
        enforces_associations: false,
        has_submit_filter: false,
        schedules_memory: true,
        default_memory: DefaultMemory::Unset,
        selects_whole_nodes: false,
        overtime: None,
        booted: None,
        keeps_jobs_for: std::time::Duration::ZERO,
        most_memory_per_cpu: None,
        largest_array: 1000,
        ..ClusterSettings::default()
    };
    let partition = |name: &str, minutes: u32| PartitionRules {
        name: name.into(),
        state: "up".into(),
        accounts: Access::Except(vec!["guests".into()]),
        max_time: Limit::Of(minutes * MINUTE),
        ..PartitionRules::default()
    };
    let node = |name: &str| Node {
        name: name.into(),
        state: NodeState::Idle,
        state_text: "idle".into(),
        partitions: vec!["short".into(), "long".into()],
        features: "".into(),
        cpus: 16,
        cores: 8,
        sockets: 1,
        cpus_used: 0,
        memory: Bytes(64 << 30),
        memory_used: Bytes(0),
        gpus: vec![Gpus { kind: Some("a100".into()), total: 4, used: 0 }],
        ..Node::default()
    };
    let partitions = vec![partition("short", 60), partition("long", 600)];
    let answers: [(Query, Answer); 3] = [
        (Query::Settings, settings.into()),
        (Query::PartitionRules, Listing::from(partitions).into()),
        (Query::Nodes, Listing::from(vec![node("a"), node("b")]).into()),
    ];
    let mut store = Store::default();
    for (query, answer) in answers {
        store.apply(Update { query, answered: answered(Ok(answer), 0), fresh_for: None });
    }
    store
}

/// The command `true` in the partition `short`, with these keys of a sweep file over that.
fn settings(keys: &str) -> LaunchSettings {
    let usual: LaunchSettings = toml::from_str("command = 'true'\npartition = 'short'").unwrap();
    usual.overridden_by(toml::from_str(keys).unwrap())
}

fn refusal(work: &Work, settings: &LaunchSettings, site: &Site) -> BadRequest {
    let store = cluster();
    let me = alice();
    let readings = Readings::new(&store, &me, at(0), Zone::Local, Depth::Full);
    match plan(work, settings, site, &readings) {
        Err(NoAnswer::BadRequest(problem)) => problem,
        _ => panic!("not refused: {settings:?}"),
    }
}

fn blamed(work: &Work, keys: &str) -> Option<String> {
    refusal(work, &settings(keys), &Site::default()).option
}

#[test]
fn a_sweep_blames_the_one_option_at_fault() {
    for (keys, option) in [
        ("gpus = 6", "gpus"),
        ("gpus = 3\nnodes = 2", "gpus"),
        ("gpus = 4\ngpus_per_task = 3", "gpus-per-task"),
        ("partition = 'short,lnog'", "partition"),
        ("account = 'guests'", "account"),
        ("time = 2\nsignal = 'USR1@300'", "signal"),
        ("directives = 'nice'", "directive"),
        ("params.lr = [1, 2]", "param"),
    ] {
        assert_eq!(blamed(&Work::Sweep, keys).as_deref(), Some(option), "{keys}");
    }
}

#[test]
fn a_shape_that_several_options_make_blames_none() {
    assert_eq!(blamed(&Work::Sweep, "gpus = 4\ncpus = 5"), None);
}

#[test]
fn a_choice_of_partitions_asks_for_the_option() {
    let settings = LaunchSettings { partition: None, ..settings("") };
    let message = "several partitions fit, so choose one with --partition: short, long";
    assert_eq!(
        refusal(&Work::Sweep, &settings, &Site::default()),
        BadRequest::from(message).of_option("partition")
    );
}

#[test]
fn a_rule_of_the_site_blames_the_option_that_breaks_it() {
    let site = Site { max_gpus: Some(2), allow_mem: Some(false), ..Site::default() };
    for (keys, option) in [("gpus = 4", "gpus"), ("mem = '1G'", "mem")] {
        assert_eq!(refusal(&Work::Sweep, &settings(keys), &site).option.as_deref(), Some(option));
    }
}

#[test]
fn an_own_script_blames_an_option_but_never_for_its_directives() {
    let text = "#!/bin/sh\n#SBATCH --nodes=2 --time=90\n".to_owned().into();
    let script = Work::Script { file_name: "job.sh".into(), text, args: Vec::new() };
    for (keys, option) in [
        ("image = 'a.sif'", Some("image")),
        ("image = 'a.sif'\nverbose = true", None),
        ("gpus = [2, 4]", Some("gpus")),
        ("gpus = 3", Some("gpus")),
        ("time = 61", Some("time")),
        ("", None),
    ] {
        assert_eq!(blamed(&script, keys).as_deref(), option, "{keys}");
    }
}

#[test]
fn a_node_of_a_pipeline_is_blamed_at_its_line_with_the_option() {
    let place = FilePlace { file: "train.toml".into(), line: 7 };
    let node = PipelineNode {
        place: Some(place.clone()),
        ..PipelineNode::new("fit".into(), Work::Line { logs: None }, settings("gpus = [1, 2]"))
    };
    let work = Work::Pipeline(Pipeline { name: "train".into(), nodes: vec![node] });
    assert_eq!(
        refusal(&work, &LaunchSettings::default(), &Site::default()),
        BadRequest::from("node \"fit\": gpus takes a list only in a sweep")
            .of_option("gpus")
            .at(place)
    );
}
