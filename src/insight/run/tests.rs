//! The steps of `status` taken together, and the builders that each step's own tests share.

use super::*;
use crate::model::cluster::User;
use crate::model::detail::Detail;
use crate::model::units::Zone;
use crate::plan::batch::Batch;
use crate::plan::run::{FORMAT, JournalEvent, JournalHeader, KeptOutcome, Origin};
use crate::plan::settings::LaunchSettings;
use crate::plan::{Plan, Spec, Work};
use crate::query::readings::Depth;
use crate::query::store::{Store, Update};
use crate::testing::{alice, answered, at, job};

/// A tag of the run that `run` makes.
pub const TAG: &str = "slurmtop:r1:1";

/// A run of one job, named `train`.
pub fn run(events: Vec<JournalEvent>) -> Run {
    let spec = Spec {
        name: "train".into(),
        command: "python train.py".into(),
        layout: None,
        gpus: None,
        partition: None,
        time: None,
        own_ranks: false,
        options: Vec::new(),
        purge_modules: false,
        modules: Vec::new(),
        points: None,
    };
    let plan = Plan {
        work: Work::Sweep,
        settings: LaunchSettings::default(),
        cluster: "lab".into(),
        log_name: String::new(),
        specs: vec![spec],
    };
    let header = JournalHeader {
        format: FORMAT,
        started: at(0),
        host: "login".into(),
        pid: 1,
        pid_started: None,
        origin: Origin::default(),
        plan,
    };
    Run {
        id: "r1".into(),
        header,
        launched: at(0),
        attempts: 1,
        events,
        earlier: Vec::new(),
        outcomes: Vec::new(),
        busy: None,
        dask: None,
        unknown_settings: Vec::new(),
    }
}

/// A call of `sbatch` at second 0, for the run's one job.
pub fn intent(tag: &str) -> JournalEvent {
    intent_for(tag, Batch { spec: 0, tasks: None, offset: 0 })
}

pub fn intent_for(tag: &str, batch: Batch) -> JournalEvent {
    let script = "job.sh".into();
    JournalEvent::Intent { tag: tag.into(), time: at(0), batch, script, log: None, held: false }
}

pub fn submitted(tag: &str, id: u32) -> JournalEvent {
    JournalEvent::Submitted { tag: tag.into(), id }
}

pub fn tagged(job: Job, tag: &str) -> Job {
    Job { detail: Some(Detail { comment: Some(tag.into()), ..Detail::default() }.into()), ..job }
}

/// The outcome of a job that ran for a minute.
pub fn kept(id: &str, state: &str) -> KeptOutcome {
    KeptOutcome {
        id: id.into(),
        state: state.into(),
        elapsed_seconds: Some(60),
        exit_code: None,
        cancelled_by: None,
        node_list: None,
    }
}

/// What the cluster has answered to alice.
pub struct Answers {
    store: Store,
    me: User,
}

impl Default for Answers {
    fn default() -> Self {
        Self { store: Store::default(), me: alice() }
    }
}

impl Answers {
    pub fn add(&mut self, query: Query, jobs: Vec<Job>) {
        let answered = answered(Ok(Listing::from(jobs).into()), 0);
        self.store.apply(Update { query, answered, fresh_for: None });
    }

    pub fn readings(&self, now: i64) -> Readings<'_> {
        Readings::new(&self.store, &self.me, at(now), Zone::Local, Depth::Full)
    }
}

#[test]
fn there_is_no_status_without_the_queue() {
    assert!(status(&run(Vec::new()), &Answers::default().readings(0)).is_err());
}

#[test]
fn each_point_stands_on_its_own() {
    let array =
        |tag, tasks: &str| intent_for(tag, Batch { spec: 0, tasks: Some(tasks.into()), offset: 0 });
    let mut run = run(vec![array("a", "0-2"), submitted("a", 7), array("b", "3")]);
    run.header.plan.specs[0].points = Some("0-4".into());
    let mut answers = Answers::default();
    answers.add(Query::Jobs(Scope::Mine), vec![job("7_1", "R")]);
    let completed = Job { elapsed: Some(Duration::from_secs(60)), ..job("7_0", "CD") };
    answers.add(Query::Outcomes(vec![7]), vec![completed]);

    let status = status(&run, &answers.readings(9000)).unwrap();
    let standings = status.items.iter().map(|item| match &item.standing {
        Standing::Submitted(job) => job.state.code(),
        Standing::InDoubt => "in doubt",
        Standing::NotSubmitted => "not submitted",
    });
    assert_eq!(standings.collect::<Vec<_>>(), ["CD", "R", "CA", "in doubt", "not submitted"]);
    assert_eq!(status.new_outcomes, [kept("7_0", "COMPLETED")]);
}
