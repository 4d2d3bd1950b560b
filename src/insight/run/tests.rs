//! The steps of `status` taken together, and the builders that each step's own tests share.

use std::time::Duration;

use super::*;
use crate::model::cluster::User;
use crate::model::detail::Detail;
use crate::model::identity::tag;
use crate::model::marks::StartMarks;
use crate::model::units::Zone;
use crate::plan::batch::Batch;
use crate::plan::run::{FORMAT, JournalEvent, JournalHeader, KeptOutcome, Origin};
use crate::query::Answer;
use crate::query::readings::Depth;
use crate::query::store::{Store, Update};
use crate::scheduler::slurm::{self, Tool};
use crate::scheduler::{CommandExit, Output};
use crate::testing::{alice, answered, at, job, sweep_plan};

pub const MARKS: &str = "/w/slurm/.started-r1-1";

/// A run of one job, named `train`.
pub fn run(events: Vec<JournalEvent>) -> Run {
    let mut plan = sweep_plan(1);
    plan.specs[0].points = None;
    let header = JournalHeader {
        format: FORMAT,
        started: at(0),
        host: "login".into(),
        pid: 1,
        pid_started: None,
        origin: Origin::default(),
        needs: Vec::new(),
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
        edits: Vec::new(),
        busy: None,
        dask: None,
        unknown_settings: Vec::new(),
    }
}

/// The run's `call`th call of `sbatch`, at second 0, for its one job.
pub fn intent(call: u32) -> JournalEvent {
    intent_for(call, Batch { spec: 0, tasks: None, offset: 0 })
}

pub fn intent_for(call: u32, batch: Batch) -> JournalEvent {
    let script = format!("/w/slurm/{call}.slurm").into();
    JournalEvent::Intent {
        tag: tag("r1", 1, call),
        time: at(0),
        batch,
        script,
        log: Some("/l/7".into()),
        held: false,
        mark: None,
    }
}

/// The same intent, for a script that leaves the mark `1`.
pub fn marked(mut intent: JournalEvent) -> JournalEvent {
    if let JournalEvent::Intent { mark, .. } = &mut intent {
        *mark = Some(format!("{MARKS}/1").into());
    }
    intent
}

pub fn submitted(call: u32, id: u32) -> JournalEvent {
    JournalEvent::Submitted { tag: tag("r1", 1, call), id, time: Some(at(0)) }
}

pub fn tagged(job: Job, call: u32) -> Job {
    Job {
        detail: Some(
            Detail { comment: Some(tag("r1", 1, call).into()), ..Detail::default() }.into(),
        ),
        ..job
    }
}

/// The outcome of a job that ran for a minute.
fn kept(id: &str, state: &str) -> KeptOutcome {
    KeptOutcome {
        id: id.into(),
        tag: Some(tag("r1", 1, 1)),
        state: state.into(),
        elapsed_seconds: Some(60),
        exit_code: None,
        exit_code_is_cut: false,
        time_limit_seconds: None,
        cancelled_by: None,
        skipped: None,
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
    /// With the settings of a controller that started at this second, and keeps jobs for five minutes.
    pub fn booted_at(second: i64) -> Self {
        let text = format!(
            "ClusterName = lab\nMinJobAge = 300 sec\nBOOT_TIME = {}\n",
            at(second).timestamp()
        );
        let output =
            Output { ending: CommandExit::Exited(0), stdout: text.into(), stderr: String::new() };
        let mut answers = Self::default();
        answers.add(
            Query::Settings,
            slurm::parse(Tool::Scontrol, &Query::Settings, &Default::default(), output).unwrap(),
        );
        answers
    }

    pub fn add(&mut self, query: Query, answer: impl Into<Answer>) {
        let answered = answered(Ok(answer.into()), 1);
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

/// A run whose one job was given the id 7, and the cluster's answers about it.
struct Case {
    run: Run,
    queue: Vec<Job>,
    records: Vec<Job>,
    started: Option<Vec<&'static str>>,
}

impl Default for Case {
    fn default() -> Self {
        Self {
            run: run(vec![marked(intent(1)), submitted(1, 7)]),
            queue: Vec::new(),
            records: Vec::new(),
            started: Some(vec!["1"]),
        }
    }
}

impl Case {
    /// The controller started at second 100.
    fn read(&self) -> (RunStatus, Vec<Query>) {
        let mut answers = Answers::booted_at(100);
        answers.add(Query::Jobs(Scope::Mine), Listing::from(self.queue.clone()));
        answers.add(Query::Outcomes(vec![7]), Listing::from(self.records.clone()));
        let marks = self
            .started
            .as_ref()
            .map(|names| StartMarks(names.iter().map(|&name| name.into()).collect()));
        answers.add(Query::Local(Local::Marks(MARKS.into())), marks);
        let readings = answers.readings(9000);
        (status(&self.run, &readings).unwrap(), readings.asked())
    }

    fn states(&self) -> String {
        let state = |item: &RunItem| match &item.standing {
            Standing::Submitted(job) => job.state.word().to_owned(),
            other => format!("{other:?}"),
        };
        self.read().0.items.iter().map(state).collect::<Vec<_>>().join(" ")
    }

    fn keeping(mut self, outcome: KeptOutcome) -> Self {
        self.run.outcomes.push(outcome);
        self
    }

    fn asks_accounting(&self) -> bool {
        self.read().1.contains(&Query::Outcomes(vec![7]))
    }
}

fn ended(id: &str, state: &str) -> Job {
    Job { elapsed: Some(Duration::from_secs(60)), ..job(id, state) }
}

fn array(call: u32, tasks: &str) -> JournalEvent {
    intent_for(call, Batch { spec: 0, tasks: Some(tasks.into()), offset: 0 })
}

#[test]
fn each_point_stands_on_its_own() {
    let mut run = run(vec![array(1, "0-2"), submitted(1, 7), array(2, "3")]);
    run.header.plan.specs[0].points = Some("0-4".into());
    let case = Case {
        run,
        queue: vec![job("7_1", "R")],
        records: vec![ended("7_0", "CD")],
        started: None,
    };
    assert_eq!(case.states(), "COMPLETED RUNNING CANCELLED InDoubt NotSubmitted");
    assert_eq!(case.read().0.new_outcomes, [kept("7_0", "COMPLETED")]);
}

#[test]
fn a_task_that_left_its_mark_was_not_dropped_from_its_array() {
    let mut run = run(vec![marked(array(1, "0-2")), submitted(1, 7)]);
    run.header.plan.specs[0].points = Some("0-2".into());
    let case = Case {
        run,
        records: vec![ended("7_0", "CD")],
        started: Some(vec!["1_0", "1_1"]),
        ..Case::default()
    };
    assert_eq!(case.states(), "COMPLETED UNKNOWN CANCELLED");
}

#[test]
fn the_queue_comes_before_a_kept_outcome() {
    let case = Case::default().keeping(kept("7", "FAILED"));
    assert_eq!(case.states(), "FAILED");
    assert_eq!(Case { queue: vec![job("7", "R")], ..case }.states(), "RUNNING");
}

#[test]
fn a_job_that_no_source_knows_keeps_its_name_and_logs() {
    let (status, _) = Case::default().read();
    let job = status.jobs().next().unwrap().clone();
    assert_eq!((job.state.word(), job.name.as_str()), ("UNKNOWN", "train"));
    assert_eq!(job.detail.unwrap().logs.unwrap().stderr, Some("/l/7.err".into()));
}

#[test]
fn a_later_job_with_its_id_and_name_is_not_the_runs() {
    let later =
        |state| Job { submitted: Some(at(30)), detail: Some(Box::default()), ..ended("7", state) };
    let case = Case {
        queue: vec![later("R")],
        records: vec![ended("7", "CD"), later("F")],
        ..Case::default()
    };
    assert_eq!(case.states(), "COMPLETED");
}

#[test]
fn a_job_is_lost_only_if_its_marks_show_that_it_never_started() {
    assert_eq!(Case { started: Some(Vec::new()), ..Case::default() }.states(), "LOST");
    assert_eq!(Case { started: None, ..Case::default() }.states(), "UNKNOWN");
}

#[test]
fn a_job_that_went_in_after_the_queue_was_read_is_not_lost() {
    let late = JournalEvent::Submitted { tag: tag("r1", 1, 1), id: 7, time: Some(at(2)) };
    let case = Case {
        run: run(vec![marked(intent(1)), late]),
        started: Some(Vec::new()),
        ..Case::default()
    };
    assert_eq!(case.states(), "UNKNOWN");
}

#[test]
fn a_job_that_was_written_off_as_the_controller_started_is_lost() {
    let cancelled = |second| Case {
        records: vec![Job { ended: Some(at(second)), ..job("7", "CA") }],
        started: Some(Vec::new()),
        ..Case::default()
    };
    assert_eq!(cancelled(101).states(), "LOST");
    assert_eq!(cancelled(500).states(), "CANCELLED");
}

#[test]
fn a_job_that_failed_without_a_node_as_the_controller_started_has_no_known_outcome() {
    let failed = |second| Case {
        records: vec![Job { ended: Some(at(second)), ..job("7", "F") }],
        ..Case::default()
    };
    assert_eq!(failed(100).states(), "UNKNOWN");
    assert_eq!(failed(500).states(), "FAILED");
}

#[test]
fn an_outcome_is_not_lent_to_another_call_with_the_same_id() {
    let twice = || Case {
        run: run(vec![intent(1), submitted(1, 7), intent(2), submitted(2, 7)]),
        ..Case::default()
    };
    let untagged = || KeptOutcome { tag: None, ..kept("7", "FAILED") };
    assert_eq!(twice().keeping(kept("7", "FAILED")).states(), "UNKNOWN");
    assert_eq!(twice().keeping(untagged()).states(), "UNKNOWN");
    assert_eq!(Case::default().keeping(untagged()).states(), "FAILED");
}

#[test]
fn an_outcome_is_kept_when_the_job_ends_and_again_only_if_it_changes() {
    let queued = |state| Case { queue: vec![ended("7", state)], ..Case::default() };
    assert_eq!(queued("R").read().0.new_outcomes, []);
    assert_eq!(queued("F").keeping(kept("7", "FAILED")).read().0.new_outcomes, []);
    assert_eq!(
        queued("CD").keeping(kept("7", "FAILED")).read().0.new_outcomes,
        [kept("7", "COMPLETED")]
    );
}

#[test]
fn what_a_wait_saw_fills_in_for_a_forgotten_job() {
    let (mut status, _) = Case::default().read();
    status.recall(&[ended("7", "CD")]);
    assert_eq!(status.new_outcomes, [kept("7", "COMPLETED")]);
}

#[test]
fn accounting_is_asked_only_about_a_job_that_is_gone_or_cancelled() {
    assert!(Case::default().asks_accounting());
    assert!(!Case { queue: vec![job("7", "F")], ..Case::default() }.asks_accounting());
    assert!(!Case::default().keeping(kept("7", "COMPLETED")).asks_accounting());
    let records = vec![Job { cancelled_by: Some(0), ..job("7", "CA") }];
    let (status, _) = Case { queue: vec![job("7", "CA")], records, ..Case::default() }.read();
    assert_eq!(status.jobs().next().unwrap().cancelled_by, Some(0));
}
