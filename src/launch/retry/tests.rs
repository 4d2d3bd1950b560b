//! What a retry takes, leaves out and settles, for runs in given states.

use std::path::PathBuf;

use super::{Retry, RetryChoice};
use crate::insight::failures::{FailureCause, FailureGroup};
use crate::insight::run::{CallResult, RunItem, RunStatus, SbatchCall, Standing};
use crate::launch::sending::Unfinished;
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::model::reason::Reason;
use crate::model::state::JobState;
use crate::plan::batch::Batch;
use crate::plan::run::JournalEvent;
use crate::plan::settings::LaunchSettings;
use crate::plan::values::Minutes;
use crate::plan::{Plan, Work};
use crate::testing::{alice, at, job, pipeline_plan, run_status, sweep_plan};

/// A run whose items stand as `states` say: Slurm's codes, `-` for not submitted, `?` for in doubt.
/// The jobs' ids count from 1.
fn standing(plan: Plan, states: &str) -> RunStatus {
    let is_pipeline = plan.pipeline().is_some();
    let item = |(index, state): (usize, &str)| RunItem {
        spec: if is_pipeline { index } else { 0 },
        point: if is_pipeline { None } else { Some(index as u32) },
        standing: match state {
            "-" => Standing::NotSubmitted,
            "?" => Standing::InDoubt,
            _ => Standing::Submitted(Box::new(job(&(index + 1).to_string(), state))),
        },
        turn: 1,
        skipped_for: None,
    };
    RunStatus { items: states.split(' ').enumerate().map(item).collect(), ..run_status(plan) }
}

fn job_mut(status: &mut RunStatus, index: usize) -> &mut Job {
    let Standing::Submitted(job) = &mut status.items[index].standing else { panic!() };
    job
}

fn choose<'a>(status: &'a RunStatus, choice: &RetryChoice) -> Retry<'a> {
    Retry::choose(status, choice, &[], alice().uid).unwrap()
}

/// The indices of the items that are taken.
fn taken(retry: &Retry<'_>) -> Vec<usize> {
    let items = retry.status.items.iter().enumerate();
    items.filter(|(_, item)| retry.takes((item.spec, item.point))).map(|(index, _)| index).collect()
}

#[test]
fn only_what_failed_or_never_went_in_is_taken() {
    let status = standing(sweep_plan(8), "CD R PD F TO - CA ?");
    let retry = choose(&status, &RetryChoice::default());
    assert_eq!(taken(&retry), [3, 4, 5]);
    assert!(retry.left_out[0].starts_with("leaving out 1 job cancelled by you"));
    assert!(retry.left_out[1].starts_with("leaving out 1 job whose outcome is unknown"));
}

#[test]
fn cancelled_and_unknown_jobs_are_each_taken_on_request() {
    let mut status = standing(sweep_plan(3), "CA ? R");
    job_mut(&mut status, 2).state = JobState::Gone;
    assert_eq!(
        taken(&choose(&status, &RetryChoice { cancelled: true, ..RetryChoice::default() })),
        [0]
    );
    assert_eq!(
        taken(&choose(&status, &RetryChoice { unknown: true, ..RetryChoice::default() })),
        [1, 2]
    );
}

#[test]
fn a_job_that_an_administrator_or_a_dependency_cancelled_is_taken() {
    let mut status = standing(sweep_plan(3), "CA CA CA");
    job_mut(&mut status, 0).cancelled_by = Some(0);
    job_mut(&mut status, 1).reason = Reason::read("DependencyNeverSatisfied");
    job_mut(&mut status, 2).cancelled_by = Some(alice().uid);
    assert_eq!(taken(&choose(&status, &RetryChoice::default())), [0, 1]);
}

#[test]
fn a_cause_takes_its_own_jobs_and_an_unknown_one_is_refused() {
    let status = standing(sweep_plan(3), "F F -");
    let cause = FailureCause { cause: "exit_3".into(), label: String::new() };
    let failures = [FailureGroup { cause, count: 1, common: Vec::new(), jobs: vec!["2".into()] }];
    let with = |cause: &str| {
        let choice = RetryChoice { causes: vec![cause.into()], ..RetryChoice::default() };
        Retry::choose(&status, &choice, &failures, alice().uid)
    };
    assert_eq!(taken(&with("exit_3").unwrap()), [1]);
    assert!(with("oom").unwrap_err().message.ends_with("its causes are exit_3"));
}

#[test]
fn nothing_is_taken_that_comes_after_a_node_that_is_left_out() {
    let status = standing(pipeline_plan(&[&[], &[0], &[1], &[]]), "CA - - F");
    let retry = choose(&status, &RetryChoice::default());
    assert_eq!(taken(&retry), [3]);
    assert_eq!(
        retry.left_out[1],
        "leaving out 2 jobs that would have to come after one that is left out"
    );
}

#[test]
fn a_node_that_waits_on_a_failure_is_replaced_and_keeps_its_resources() {
    let mut status = standing(pipeline_plan(&[&[], &[], &[], &[0, 1, 2]]), "F R CD PD");
    status.items[3].skipped_for = Some(0);
    let retry = choose(&status, &RetryChoice::default());
    assert_eq!(retry.replaced(), [job("4", "PD")]);
    assert_eq!(retry.unfinished(), Unfinished::from([((1, None), JobId::whole(2))]));
    let changes = LaunchSettings { time: Some(Minutes(90)), ..LaunchSettings::default() };
    let (Work::Pipeline(pipeline), _) = retry.changed(changes) else { panic!() };
    let times: Vec<_> = pipeline.nodes.iter().map(|node| node.settings.time).collect();
    assert_eq!(times, [Some(Minutes(90)), None, None, None]);
}

#[test]
fn after_is_dropped_once_a_job_has_run() {
    let mut status = standing(sweep_plan(1), "F");
    status.run.header.plan.settings.after = vec!["5".into()];
    let after = |status: &RunStatus| {
        choose(status, &RetryChoice::default()).changed(LaunchSettings::default()).1.after
    };
    assert_eq!(after(&status), ["5"]);
    job_mut(&mut status, 0).node_list = Some("gpu1".into());
    assert_eq!(after(&status), [""; 0]);
}

fn call(turn: usize, result: CallResult) -> SbatchCall {
    SbatchCall {
        turn,
        tag: turn.to_string(),
        batch: Batch { spec: 0, tasks: None, offset: 0 },
        log: None,
        mark: Some(format!("marks/{turn}").into()),
        asked: at(0),
        answered: None,
        result,
        is_journalled: false,
        went_in_held: false,
        awaits_release: false,
        replaces: Vec::new(),
        withdrawn: Default::default(),
        job: job("1", "PD"),
    }
}

#[test]
fn a_call_is_written_off_only_with_proof_and_its_job_is_then_barred() {
    let mut status = standing(sweep_plan(2), "LOST ?");
    status.calls = vec![
        call(1, CallResult::Made(1)),
        call(2, CallResult::InDoubt),
        call(3, CallResult::NoJob),
    ];
    let retry = choose(&status, &RetryChoice::default());
    assert!(
        matches!(&retry.settled()[..], [JournalEvent::Submitted { id: 1, .. }, JournalEvent::Refused { tag, .. }] if tag == "3")
    );
    assert_eq!(retry.marks_to_bar(), ["marks/3", "marks/1"].map(PathBuf::from));
}

#[test]
fn a_job_that_was_cancelled_before_its_launch_released_it_is_taken() {
    let mut status = standing(pipeline_plan(&[&[], &[0]]), "CA -");
    status.calls = vec![SbatchCall { awaits_release: true, ..call(1, CallResult::Made(1)) }];
    assert_eq!(taken(&choose(&status, &RetryChoice::default())), [0, 1]);
}

#[test]
fn a_held_job_is_not_released_if_its_parent_is_left_out() {
    let held = |states| {
        let mut status = standing(pipeline_plan(&[&[], &[0]]), states);
        status.calls = vec![SbatchCall { awaits_release: true, ..call(1, CallResult::Made(1)) }];
        choose(&status, &RetryChoice::default()).still_held().len()
    };
    assert_eq!((held("CD PD"), held("? PD")), (1, 0));
}
